// What the 2D and 3D views share: their frame, their camera's zoom and pan, and the skeleton.

const STAGES = ["Before", "After", "Both"];
const UNMOVED = { zoom: 1, x: 0, y: 0 }; // the pan is in pixels
const SUSPECT = 0.2; // the suspicion from which a point is pointed out

class View {
  /** `stage` fixes the view on "Before" or "After". Views of one layer share a `camera`. */
  constructor(player, layer, camera, stage) {
    Object.assign(this, { player, layer, camera, fixedStage: stage, home: { ...camera } });
    Object.assign(this, { figure: fromTemplate("#view"), updates: [], drawn: [] });
    const words = repairWords(player.recording);
    const named = (name) => (name === "After" ? words.after : name);
    this.tab = stage ? named(stage) : `${layer.dims}D`;
    this.pen = new Pen($("canvas", this.figure));
    this.pen.canvas.ariaLabel = $("h2", this.figure).textContent = stage ? this.tab : layer.title;
    if (layer.has.oldPoints && !stage) {
      const button = (name) => [
        named(name),
        () => (player.stage = name),
        () => player.stage === name,
      ];
      this.addButtons(".shown", ...STAGES.map(button));
    }
    const keys = layer.sides.some(Boolean)
      ? [key(COLOURS.left, "left"), key(COLOURS.right, "right")]
      : [];
    if (layer.reasons) keys.push(key(COLOURS.repair, stage === "Before" ? "faulty" : words.done));
    $(".legend", this.figure).append(...keys);
    const reset = make("button", { onclick: () => player.change(() => this.reset()) }, "Reset");
    this.updates.push(
      () => (reset.disabled = Object.keys(camera).every((k) => camera[k] === this.home[k])),
    );
    $(".camera", this.figure).append(reset);
    $("#views").append(this.figure);
    listen(player, this);
  }

  get stage() {
    return this.fixedStage ?? (this.layer.has.oldPoints ? this.player.stage : "After");
  }

  /** A group of buttons, each given as `[label, action, isPressed]`, first in a part of the frame. */
  addButtons(place, ...buttons) {
    const group = make("span", { className: "group" });
    for (const [label, action, isPressed] of buttons) {
      const button = make("button", { onclick: () => this.player.change(action) }, label);
      if (isPressed) this.updates.push(() => button.setAttribute("aria-pressed", isPressed()));
      group.append(button);
    }
    $(place, this.figure).prepend(group);
  }

  reset() {
    Object.assign(this.camera, this.home);
  }

  pan([dx, dy]) {
    this.camera.x += dx;
    this.camera.y += dy;
  }

  /** Zoom so that what is at `point` stays there, and then pan by `shift`. */
  zoom([x, y], factor, shift) {
    const { camera, pen } = this;
    const growth = clamp(camera.zoom * factor, 0.1, 60) / camera.zoom - 1;
    camera.zoom *= 1 + growth;
    this.pan([(pen.width / 2 + camera.x - x) * growth, (pen.height / 2 + camera.y - y) * growth]);
    this.pan(shift);
  }

  /** The keypoint that is drawn nearest to a point, if one is within a finger's width. */
  at([atX, atY]) {
    let [found, least] = [null, 20];
    for (const { body, points } of this.drawn) {
      points.forEach(([x, y], k) => {
        const distance = Math.hypot(x - atX, y - atY);
        if (distance < least) [least, found] = [distance, { who: body.who, k }];
      });
    }
    return found;
  }

  tap(point) {
    const found = this.at(point);
    if (found) this.player.pick(found.who, this.layer, found.k);
  }

  describe({ who, k }) {
    const { layer } = this;
    const { recording, moment } = this.player;
    const [body, isOld] = [recording.body(moment, who), this.stage === "Before"];
    if (!body) return [];
    const place = [...body.place(layer, k, isOld)];
    const std = body.get(layer, "std")?.subarray(k * layer.dims, (k + 1) * layer.dims);
    const [cause, contact] = [body.cause(layer, k), body.get(layer, "contact")?.[k]];
    const was = this.stage === "Both" && cause ? body.confidence(layer, k, true) : NaN;
    return [
      joined(layer.keypoints[k], nameOf(recording, who)),
      !Number.isNaN(place[0]) &&
        `${place.map((x) => fixed(x, digitsFor(layer.size / 3))).join(", ")} ${layer.units}`,
      std && `± ${[...std].map((value) => distanceText(Z90 * value, layer)).join(", ")} (90 %)`,
      trustText(body, layer, k, isOld),
      contact > 0 && `on the floor: ${percent(contact)}`,
      cause && key(COLOURS.repair, joined(cause, was >= 0 && `confidence was ${rounded(was)}`)),
    ];
  }

  /** `chosen` is undefined where that individual is absent. The camera then follows another. */
  draw(bodies, chosen) {
    const { pen, player, layer } = this;
    this.figure.classList.toggle("current", player.view === this);
    for (const update of this.updates) update();
    pen.clear();
    [this.drawn, this.labels] = [[], []];
    if (!pen.width) return;
    if (!chosen) this.remark(absenceText(player.recording, player.who), COLOURS.text, [0, 0]);
    this.aim(chosen ?? bodies[0]);
    if (chosen && player.picked?.isNew && player.picked.layer === layer) this.reveal(chosen);
    this.drawScene(bodies, chosen);
    const middle = ([a, b]) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
    const labels = this.labels.sort((a, b) => Boolean(b.isNeeded) - Boolean(a.isNeeded));
    pen.labels(
      labels,
      this.drawn.flatMap(({ points }) => [...points, ...this.bones(points).map(middle)]),
    );
  }

  /** Pan to the picked keypoint if it is out of view. */
  reveal(body) {
    const { pen, layer, player } = this;
    const [x, y] = this.project(body.place(layer, player.picked.k));
    if (x < 0 || y < 0 || x > pen.width || y > pen.height)
      this.pan([pen.width / 2 - x, pen.height / 2 - y]);
  }

  /** A few words in a corner, by default the lower right. */
  remark(text, colour = COLOURS.quiet, corner = [Infinity, Infinity]) {
    this.labels.unshift({ text, colour, places: () => [corner], isNeeded: true });
  }

  /** Where a body's keypoints are on the screen. */
  onScreen(body, isOld) {
    return this.layer.keypoints.map((_, k) => this.project(body.place(this.layer, k, isOld)));
  }

  bones(points) {
    return this.layer.edges.map(([a, b]) => [points[a], points[b]]);
  }

  /** One body, with its repairs. `radius` is its size on the screen. */
  drawBody(body, radius, isChosen) {
    const { pen, layer, stage } = this;
    const isOld = stage === "Before";
    const points = this.onScreen(body, isOld);
    const changed = [...layer.keypoints.keys()].filter((k) => body.cause(layer, k));
    const width = clamp(radius / 42, 1.5, 7);
    const alpha = isChosen ? 1 : layer.dims === 2 ? 0.55 : 0.3;

    const suspect = stage === "Both" ? this.onScreen(body, true) : points; // as the points came in
    if (stage !== "After" || !layer.has.oldPoints) {
      body.get(layer, "suspicion")?.forEach((share, k) => {
        if (share >= SUSPECT)
          pen.circle(suspect[k], 2 * width + 7, COLOURS.suspicion, 0.4 * share * alpha);
      });
    }
    if (stage === "Both") {
      const faulty = layer.edges.filter((edge) => edge.some((k) => changed.includes(k)));
      pen.lines(
        faulty.map(([a, b]) => [suspect[a], suspect[b]]),
        COLOURS.repair,
        width / 2.5,
        0.45 * alpha,
      );
      pen.lines(
        changed.map((k) => [suspect[k], points[k]]),
        COLOURS.repair,
        1.3,
        alpha,
        [2, 4],
      );
      for (const k of changed) {
        pen.circle(
          suspect[k],
          width * 0.7 + 1,
          COLOURS.repair,
          0.8 * alpha,
          body.isMissing(layer, k, true),
        );
      }
    }
    const sizes = this.drawSkeleton(
      points,
      body.get(layer, isOld ? "oldMissing" : "missing"),
      width,
      alpha,
    );
    for (const k of changed) pen.circle(points[k], sizes[k] + 4, COLOURS.repair, alpha, 2);
    this.labelBody(body, points, isChosen);
    this.drawn.push({ body, points });
  }

  /** The picked keypoint's name beside that point, and the body's above or below it. */
  labelBody(body, points, isChosen) {
    const { pen, layer, labels } = this;
    const { recording, picked } = this.player;
    const isInside = ([x, y]) => x > 0 && y > 0 && x < pen.width && y < pen.height;
    const inside = points.filter(isInside).sort((a, b) => a[1] - b[1]);
    if (inside.length && recording.crowd > 1) {
      const [top, bottom] = [inside[0], inside.at(-1)];
      const places = () => [
        [top[0], top[1] - 22],
        [bottom[0], bottom[1] + 22],
      ];
      const label = {
        text: nameOf(recording, body.who),
        places,
        colour: isChosen ? COLOURS.text : COLOURS.quiet,
      };
      labels.splice(isChosen ? 0 : Infinity, 0, label);
    }
    if (!isChosen) return;
    if (picked?.layer === layer && isInside(points[picked.k])) {
      const [x, y] = points[picked.k];
      const places = (wide) => [
        [x, y + 24],
        [x - wide / 2 - 15, y],
        [x + wide / 2 + 15, y],
        [x, y - 24],
      ];
      labels.unshift({ text: layer.keypoints[picked.k], places, colour: COLOURS.text });
    }
    if (body.get(layer, "unfamiliar")?.[0]) this.remark("unfamiliar pose", COLOURS.doubt, [0, 0]);
  }

  /** Bones and joints, from the farthest. Returns each joint's radius. */
  drawSkeleton(points, missing, width, alpha) {
    const { pen } = this;
    const { edges, edgeSides, sides, trunk } = this.layer;
    const isSeen = (k) => Number.isFinite(points[k][0] + points[k][1]);
    const isSure = (k) => isSeen(k) && !missing[k];
    if (trunk.length && trunk.every(isSure)) {
      pen.polygon(
        trunk.map((k) => points[k]),
        COLOURS.middle,
        0.1 * alpha,
      );
    }
    // Fingers and faces get thinner lines and smaller joints than limbs.
    const sizes = points.map(() => width * (points.length > 60 ? 0.3 : 0.7));
    const parts = [];
    for (const [e, [a, b]] of edges.entries()) {
      if (!isSure(a) || !isSure(b)) continue;
      const [p, q] = [points[a], points[b]];
      const own = clamp(Math.hypot(p[0] - q[0], p[1] - q[1], p[2] - q[2]) / 5, width / 3.5, width);
      for (const k of [a, b]) sizes[k] = Math.max(sizes[k], own * 0.85);
      const colour = SIDE_COLOURS[edgeSides[e]];
      const draw = () => {
        pen.lines([[p, q]], COLOURS.page, own + 2, 0.55 * alpha);
        pen.lines([[p, q]], colour, edgeSides[e] ? own : 0.7 * own, alpha);
      };
      parts.push([Math.max(p[2], q[2]) + Math.abs(p[2] - q[2]) * 0.01, draw]);
    }
    points.forEach((point, k) => {
      const colour = SIDE_COLOURS[sides[k]];
      const draw = () => {
        if (missing[k]) return pen.circle(point, width * 0.6 + 1, colour, 0.8 * alpha, 1);
        pen.circle(point, sizes[k] + 1.5, COLOURS.page, 0.7 * alpha);
        pen.circle(point, sizes[k] + 0.5, colour, alpha);
      };
      if (isSeen(k)) parts.push([point[2] - 2 * width, draw]);
    });
    for (const [, draw] of parts.sort((a, b) => b[0] - a[0])) draw();
    return sizes;
  }
}
