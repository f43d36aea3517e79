// The words: facts about the recording, what happened in this frame, and the worst stretches.

const MOST_LISTED = 6;

function showFacts(recording) {
  const { title, length, stride, isVideo, fps, pace, individuals, clips, layers, notes } = recording;
  const { nRows, nUnfamiliar } = recording;
  const { keypoints, reasons, byReason } = layers[0];
  const bold = (text) => make("b", {}, text);
  const facts = [
    [bold(counted(length, isVideo ? "frame" : "still")), stride > 1 ? `, one in ${stride}` : ""],
    fps && [bold(clockText((length * pace) / fps, 0)), ` at ${+fps.toFixed(2)} fps`],
    clips && [bold(counted(clips.length, "clip"))],
    individuals.length > 1 && [bold(counted(individuals.length, "individual"))],
    [bold(counted(keypoints.length, "keypoint"))],
  ];
  if (reasons) {
    const total = byReason.reduce((sum, n) => sum + n);
    const ofAll = share(total, nRows * keypoints.length);
    const kinds = reasons.map((reason, i) => byReason[i] && `${reason}: ${byReason[i]}`);
    const fact = key(COLOURS.repair, bold(`${counted(total, "point")} repaired`), ` (${ofAll})`);
    facts.push([Object.assign(fact, { title: kinds.filter(Boolean).join("\n") })]);
  }
  if (nUnfamiliar !== null) {
    const text = ` (${share(nUnfamiliar, nRows)})`;
    facts.push([key(COLOURS.doubt, bold(counted(nUnfamiliar, "unfamiliar pose")), text)]);
  }
  document.title = `${title} · posekin`;
  $("#title").textContent = $("#title").title = title;
  $("#facts").append(...facts.filter(Boolean).map((parts) => make("li", {}, ...parts)));
  $("#notes").hidden = !notes.length;
  $("#notes ul").append(...notes.map((note) => make("li", {}, note)));
}

function row(tag, properties, ...cells) {
  const spans = cells.map((cell) => (cell instanceof Node ? cell : make("span", {}, cell)));
  return make(tag, { className: "row", ...properties }, ...spans);
}

/** The largest repairs and the longest doubts, as buttons that go there. */
function showWorst(player) {
  const { marks, layers } = player.recording;
  const { keypoints, reasons } = layers[0];
  const list = (heading, runs, rank, cells) => {
    const worst = [...runs].sort((a, b) => rank(b) - rank(a)).slice(0, MOST_LISTED);
    const buttons = worst.map((run) => {
      const onclick = () => player.visit(run.peak);
      return row("button", { onclick }, ...cells(run), `frame ${marks.frame[run.peak]}`);
    });
    if (worst.length) $("#worst").append(make("h2", {}, heading), ...buttons);
  };
  list("Largest repairs", player.runs.repairs, ({ peak }) => marks.severity[peak], ({ peak }) => [
    key(COLOURS.repair, keypoints[marks.keypoint[peak]]),
    reasons[marks.cause[peak] - 1],
  ]);
  const length = ({ start, stop }) => stop - start;
  list("Longest doubts", player.runs.unfamiliar, length, (run) => [
    key(COLOURS.doubt, counted(length(run), "frame")),
  ]);
}

class Details {
  constructor(player) {
    this.player = player;
  }

  draw(_, body) {
    const { recording, moment, who } = this.player;
    if (this.shown === `${moment} ${who}`) return;
    this.shown = `${moment} ${who}`;
    const name = recording.individuals[body.who];
    const heading = ["This frame", recording.individuals.length > 1 && name].filter(Boolean);
    $("#now").replaceChildren(make("h2", {}, heading.join(" · ")), ...this.findings(body));
    $("#hypotheses").replaceChildren(...this.weights(body));
    this.player.hypothesis = null;
  }

  findings(body) {
    const { layers } = this.player.recording;
    const [layer] = layers;
    const [points, before] = [body.get(layer, "points"), body.get(layer, "before")];
    const found = [];
    if (body.get(layers.at(-1), "unfamiliar")?.[0]) {
      found.push(make("p", {}, key(COLOURS.doubt, "Unlike anything in the library: trust it less.")));
    }
    body.get(layer, "cause")?.forEach((cause, k) => {
      if (!cause) return;
      const own = (values) => values.subarray(k * layer.dims, (k + 1) * layer.dims);
      const moved = before && Math.hypot(...own(points).map((value, c) => value - own(before)[c]));
      const cells = [layer.reasons[cause - 1], ...(moved ? [distanceText(moved, layer)] : [])];
      found.push(row("div", {}, key(COLOURS.repair, layer.keypoints[k]), ...cells));
    });
    if (layer.reasons && !found.length) found.push(make("p", {}, "Nothing was repaired."));
    const missing = layer.keypoints.filter((_, k) => body.get(layer, "missing")[k]);
    const more = missing.length > MOST_LISTED ? ` and ${missing.length - MOST_LISTED} more` : "";
    const names = missing.slice(0, MOST_LISTED).join(", ");
    if (missing.length) found.push(make("p", {}, `Missing or unsure: ${names}${more}.`));
    return found.length ? found : [make("p", {}, "Every keypoint is present.")];
  }

  /** One bar, shared by weight. Pointing at a part singles out its hypothesis in the 3D view. */
  weights(body) {
    const { player } = this;
    const weights = body.get(player.recording.layers.at(-1), "weights");
    if (!(weights?.[0] >= 0)) return [];
    const parts = [...weights].map((weight, t) => {
      const percent = Math.round(100 * weight);
      const part = make("span", { style: `width: ${percent}%` }, percent >= 10 ? `${percent}` : "");
      part.title = `Hypothesis ${t + 1}: ${percent} %`;
      part.onpointerenter = () => player.change(() => (player.hypothesis = t));
      return part;
    });
    const onpointerleave = () => player.change(() => (player.hypothesis = null));
    const bar = make("div", { className: "weights", onpointerleave }, ...parts);
    return [make("h2", {}, "Hypotheses, weight in %"), bar];
  }
}
