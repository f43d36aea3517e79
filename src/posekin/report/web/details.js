// The words: facts about the recording, its worst stretches, and what happened in this frame.

const MOST_LISTED = 6;
const EPISODE = 0.5; // seconds; one individual's repairs that lie closer are one episode

function showFacts(recording) {
  const { title, length, stride, isVideo, isTimed, fps, duration, individuals, clips, layers } =
    recording;
  const { nRows, nUnfamiliar, notes, isProposal } = recording;
  const { keypoints, reasons, byReason } = layers[0];
  const facts = [
    [bold(counted(length, isVideo ? "frame" : "still")), stride > 1 && `, one in ${stride}`],
    isTimed && [
      bold(duration < 60 ? `${rounded(duration)} s` : clockText(duration, 0)),
      fps && ` at ${+fps.toFixed(2)} fps`,
    ],
    clips && [bold(counted(clips.length, "clip"))],
    individuals.length > 1 &&
      recording.isNamed && [bold(counted(individuals.length, "individual"))],
    [bold(counted(keypoints.length, "keypoint"))],
  ];
  if (reasons) {
    const total = byReason.reduce((sum, n) => sum + n, 0);
    const text = `${counted(total, "point")} ${repairWords(recording).done}`;
    const caveat = isProposal ? "; proposed only, and no file is changed" : "";
    facts.push([
      key(COLOURS.repair, bold(text), ` (${percent(total / (nRows * keypoints.length))}${caveat})`),
    ]);
  }
  if (nUnfamiliar !== null) {
    facts.push([
      key(
        COLOURS.doubt,
        bold(counted(nUnfamiliar, "unfamiliar pose")),
        ` (${percent(nUnfamiliar / nRows)})`,
      ),
    ]);
  }
  document.title = `${title} · posekin`;
  $("#title").textContent = $("#title").title = title;
  $("#facts").append(...facts.filter(Boolean).map((parts) => make("li", {}, ...parts)));
  $("#notes").hidden = !notes.length;
  $("#notes ul").append(...notes.map((note) => make("li", {}, note)));
}

/** The worst runs, leaving out those that belong to the episode of a worse one. */
function worstEpisodes(runs, rank, { marks: { seconds, clip }, isVideo }) {
  const episodes = [];
  for (const run of [...runs].sort((a, b) => rank(b) - rank(a))) {
    const [from, to] = [seconds[run.start], seconds[run.last]];
    const episode = episodes.find(
      (other) =>
        isVideo &&
        other.run.who === run.who &&
        clip[other.run.start] === clip[run.start] &&
        from < other.to + EPISODE &&
        to > other.from - EPISODE,
    );
    if (episode)
      Object.assign(episode, { from: Math.min(from, episode.from), to: Math.max(to, episode.to) });
    else if (episodes.push({ run, from, to }) === MOST_LISTED) break;
  }
  return episodes.map(({ run }) => run);
}

/** The largest repairs and the longest doubts, as buttons that go there, and the reasons' counts. */
function showWorst(player) {
  const { recording } = player;
  const { keypoints, reasons, byReason } = recording.layers[0];
  const { noun } = repairWords(recording);
  const name = ({ who }) => make("small", {}, nameOf(recording, who));
  const list = (heading, runs, rank, cells) => {
    const buttons = worstEpisodes(runs, rank, recording).map((run) => {
      const onclick = () => {
        player.visit(run, run.peak);
        $("#player").scrollIntoView({ block: "nearest" });
      };
      return row("button", { onclick }, ...cells(run), frameText(recording, run.peak));
    });
    if (buttons.length) $("#worst").append(make("h2", {}, heading), ...buttons);
  };
  list(
    `Largest ${noun}s`,
    recording.runs.repairs,
    (run) => run.severity,
    (run) => [key(COLOURS.repair, keypoints[run.keypoint], " ", name(run)), reasons[run.cause - 1]],
  );
  const length = ({ start, last }) => last - start + 1;
  list("Longest doubts", recording.runs.doubts, length, (run) => [
    key(COLOURS.doubt, counted(length(run), "frame"), " ", name(run)),
  ]);
  const counts = byReason.flatMap((n, i) =>
    n
      ? [
          row("div", {}, capitalised(reasons[i]), counted(n, "point")),
          make("small", {}, EXPLANATIONS[reasons[i]]),
        ]
      : [],
  );
  $("#reasons").hidden = !counts.length;
  $("#reasons").append(...counts);
}

/** The meaning of each mark that this page has. */
function showMarks(recording) {
  const has = (name) => recording.layers.some((layer) => layer.has[name]);
  const hollow = Object.assign(key(COLOURS.middle, "Hollow: a confidence too low to use."), {
    className: "key hollow",
  });
  const marks = [
    has("cause") && key(COLOURS.repair, `Ring, dot or bar: points ${repairWords(recording).done}.`),
    has("suspicion") &&
      key(COLOURS.suspicion, "Glow: suspicion, the chance that the point came in far off."),
    has("logConfidence") && hollow,
    has("unfamiliar") &&
      key(COLOURS.doubt, "Doubt: a pose unlike anything in the model's library."),
    has("hypotheses") && key(COLOURS.hypothesis, "Hypothesis: another pose that fits the picture."),
    has("std") &&
      key(COLOURS.error, "Error bar: the 90 % interval on each axis, about the body's root."),
    has("contact") &&
      key(COLOURS.contact, "Disc: on the floor. Bars under a chart: each side's contact."),
    recording.runs.events.length &&
      key(COLOURS.contact, "▼ a foot strike or landing, ▲ a foot off or take-off."),
    key(COLOURS.quiet, "Grey on the timeline: missing or unsure points."),
    recording.individuals.length > 1 &&
      key(COLOURS.quiet, "Line under the timeline: where the chosen individual is."),
  ];
  $("#marks ul").append(...marks.filter(Boolean).map((mark) => make("li", {}, mark)));
}

const listed = (names) =>
  names.slice(0, MOST_LISTED).join(", ") +
  (names.length > MOST_LISTED ? ` and ${names.length - MOST_LISTED} more` : "");

class Details {
  constructor(player) {
    this.player = player;
  }

  draw(_, body) {
    const { recording, moment, who, visited } = this.player;
    const state = [moment, who, visited].join();
    if (state === this.state) return;
    this.state = state;
    const heading = joined(capitalised(frameText(recording, moment)), nameOf(recording, who));
    const when = recording.isVideo ? whenText(recording, moment) : "";
    $("#now").replaceChildren(
      row("h2", { title: heading }, heading, visited ?? when),
      ...(body ? this.findings(body) : [this.absence()]),
    );
  }

  absence() {
    const { player } = this;
    const { recording, moment, who } = player;
    const text = `Go to ${frameText(recording, recording.nearestWith(who, moment))}`;
    return make(
      "p",
      {},
      `${absenceText(recording, who)}.`,
      make("button", { onclick: () => player.choose(who) }, text),
    );
  }

  findings(body) {
    const { recording, moment } = this.player;
    const [layer, last] = [recording.layers[0], recording.layers.at(-1)];
    const line = (...children) => make("p", {}, ...children);
    const where = (test, own = layer) => own.keypoints.filter((_, k) => test(k));
    const repairs = (layer.reasons ?? []).map((reason) => this.repairs(body, layer, reason));
    const suspicion = body.get(layer, "suspicion") ?? [];
    const suspects = layer.keypoints.flatMap((name, k) =>
      suspicion[k] >= SUSPECT && !body.cause(layer, k)
        ? [`${name} (${percent(suspicion[k])})`]
        : [],
    );
    const resting = where((k) => body.get(last, "contact")?.[k] > 0.5, last);
    const missing = where((k) => body.isMissing(layer, k));
    const found = [
      recording.images && line(recording.images[moment]),
      ...repairs,
      ...recording.events(body.who, moment).map((event) => {
        const measures = event.measures.filter(([name]) => name !== "time").map(measureRow);
        return make("div", {}, key(COLOURS.contact, bold(eventName(event))), ...measures);
      }),
      body.get(last, "unfamiliar")?.[0] &&
        line(key(COLOURS.doubt, "Unlike anything in the library: trust it less.")),
      suspects.length &&
        line(key(COLOURS.suspicion, `Suspect, but left alone: ${listed(suspects)}.`)),
      layer.reasons && !repairs.some(Boolean) && line(`No ${repairWords(recording).noun}s here.`),
      line(
        missing.length ? `Missing or unsure: ${listed(missing)}.` : "Every keypoint is present.",
      ),
      resting.length && line(key(COLOURS.contact, `On the floor: ${listed(resting)}.`)),
      body.get(last, "weights")?.[0] >= 0 &&
        line(key(COLOURS.hypothesis, this.weights(body, last))),
    ];
    return found.filter(Boolean);
  }

  /** The points that were changed for one reason, each a button that plots it. */
  repairs(body, layer, reason) {
    const { player } = this;
    const words = repairWords(player.recording);
    const rows = layer.keypoints.flatMap((name, k) => {
      if (body.cause(layer, k) !== reason) return [];
      const [old, now] = [layer.has.oldPoints, false].map((isOld) => body.place(layer, k, isOld));
      const moved = Math.hypot(...now.map((value, c) => value - old[c]));
      const did = Number.isNaN(now[0])
        ? "blank"
        : Number.isNaN(moved)
          ? words.filled
          : `${words.moved} ${distanceText(moved, layer)}`;
      const onclick = () => player.pick(body.who, layer, k);
      const trust = trustText(body, layer, k, layer.has.oldPoints);
      return [
        row("button", { onclick }, name, layer.has.oldPoints && did),
        trust && make("small", {}, trust),
      ];
    });
    const heading = key(COLOURS.repair, bold(`${capitalised(reason)}. `), EXPLANATIONS[reason]);
    return rows.length && make("div", {}, make("p", {}, heading), ...rows);
  }

  weights(body, layer) {
    const weights = [...body.get(layer, "weights")];
    const drawn = weights.length < layer.nWeights ? `; ${weights.length} are drawn` : "";
    return weights.every((weight) => Math.abs(weight - 1 / layer.nWeights) < 0.002)
      ? `${layer.nWeights} equally likely hypotheses${drawn}.`
      : `Weights of the hypotheses: ${weights.map((weight) => Math.round(100 * weight)).join(", ")} %.`;
  }
}

/** The gait and the ranges of motion of the chosen individual's track. */
class Summary {
  constructor(player) {
    this.player = player;
  }

  draw() {
    const { recording, moment, who } = this.player;
    const own = recording.tracks
      .filter((track) => track.who === who)
      .sort((a, b) => a.start - b.start);
    const track = own.findLast(({ start }) => start <= moment) ?? own[0] ?? null;
    if (track === this.track) return;
    this.track = track;
    const isRange = ([name]) => name.endsWith("_range");
    const joint = ([name]) => name.replace(/^(left|right)_/, "");
    const measures = track?.summary ?? [];
    for (const [id, heading, rows] of [
      ["#movement", "Movement", measures.filter((measure) => !isRange(measure))],
      [
        "#ranges",
        "Ranges of motion",
        measures.filter(isRange).sort((a, b) => joint(a).localeCompare(joint(b))),
      ],
    ]) {
      const note = rows[0]?.length > 3 && make("small", {}, "In brackets: 90 % intervals");
      $(id).hidden = !rows.length;
      $(id).replaceChildren(
        make("summary", {}, joined(heading, nameOf(recording, who))),
        ...rows.map(measureRow),
        note || "",
      );
    }
  }
}
