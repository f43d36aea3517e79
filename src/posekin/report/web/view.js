// What the 2D and 3D views share: their frame, the pointer, and how a skeleton is drawn.

const STAGES = ["Before", "After", "Both"];

class View {
  /** `stage` fixes the view on "Before" or "After". Views of one layer share a `camera`. */
  constructor(player, layer, camera, stage) {
    Object.assign(this, { player, layer, camera, fixedStage: stage, buttons: [], drawn: [] });
    this.figure = $("#view").content.firstElementChild.cloneNode(true);
    $("#views").append(this.figure);
    this.pen = new Pen($("canvas", this.figure));
    this.pen.canvas.ariaLabel = $("h2", this.figure).textContent = stage ?? layer.title;
    if (layer.hasBefore && !stage) {
      this.addButtons(
        ...STAGES.map((name) => [name, () => (player.stage = name), () => player.stage === name]),
      );
    }
    if (layer.sides.some(Boolean)) this.addKeys(key(COLOURS.left, "left"), key(COLOURS.right, "right"));
    if (layer.reasons) this.addKeys(key(COLOURS.repair, stage === "Before" ? "faulty" : "repaired"));
    this.listen();
  }

  get stage() {
    return this.fixedStage ?? (this.layer.hasBefore ? this.player.stage : "After");
  }

  /** A group of buttons, each given as `[label, action, isPressed]`. */
  addButtons(...buttons) {
    const group = make("span", { className: "group" });
    for (const [label, action, isPressed] of buttons) {
      const button = make("button", { onclick: () => this.player.change(action) }, label);
      if (isPressed) this.buttons.push([button, isPressed]);
      group.append(button);
    }
    $(".controls", this.figure).append(group);
  }

  addSwitch(label, name) {
    const { camera } = this;
    this.addButtons([label, () => (camera[name] = !camera[name]), () => camera[name]]);
  }

  addKeys(...keys) {
    $(".legend", this.figure).append(...keys);
  }

  listen() {
    const { canvas } = this.pen;
    const { player, camera } = this;
    const initial = { ...camera };
    let last = null;
    let travel = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      [last, travel] = [event, 0];
    };
    canvas.onpointermove = (event) => {
      if (!last) return showTip(event, this.describe(this.pointAt(event)));
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      [last, travel] = [event, travel + Math.hypot(dx, dy)];
      player.change(() => this.drag(dx, dy));
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      const found = travel < 4 && this.pointAt(event);
      if (found) player.pick(found.body.who, this.layer, found.k);
      last = null;
    };
    canvas.onpointerleave = (event) => showTip(event, "");
    canvas.ondblclick = () => player.change(() => Object.assign(camera, initial));
    canvas.onwheel = (event) => {
      if (window !== top && !event.ctrlKey) return; // let a notebook scroll
      event.preventDefault();
      player.change(() => (camera.zoom = clamp(camera.zoom * 0.998 ** event.deltaY, 0.05, 60)));
    };
  }

  pointAt({ offsetX, offsetY }) {
    let found = null;
    let least = 12;
    for (const { body, points } of this.drawn) {
      points.forEach(([x, y], k) => {
        const distance = Math.hypot(x - offsetX, y - offsetY);
        if (distance < least) [least, found] = [distance, { body, k }];
      });
    }
    return found;
  }

  describe(found) {
    if (!found) return "";
    const { layer } = this;
    const { body, k } = found;
    const own = (values) => [...values.subarray(k * layer.dims, (k + 1) * layer.dims)];
    const place = own(this.stage === "Before" ? body.before(layer) : body.get(layer, "points"));
    const digits = clamp(Math.ceil(2.5 - Math.log10(layer.size)), 0, 8);
    const [confidence, cause] = ["confidence", "cause"].map((name) => body.get(layer, name)?.[k]);
    const std = body.get(layer, "std");
    return [
      [layer.keypoints[k], this.player.recording.individuals[body.who]].filter(Boolean).join(" · "),
      `${place.map((value) => value.toFixed(digits)).join(", ")} ${layer.units}`,
      std && `± ${own(std).map((value) => distanceText(Z90 * value, layer)).join(", ")}`,
      confidence >= 0 && this.stage !== "Before" && `confidence ${confidence.toFixed(2)}`,
      cause && layer.reasons[cause - 1],
    ]
      .filter(Boolean)
      .join("\n");
  }

  draw(bodies, chosen) {
    for (const [button, isPressed] of this.buttons) button.ariaPressed = String(isPressed());
    this.pen.clear();
    this.drawn = [];
    this.drawScene(bodies, chosen);
  }

  /** A few words in the corner. */
  remark(text) {
    this.pen.text(text, this.pen.width - 12, this.pen.height - 14, COLOURS.quiet, "right");
  }

  /** The screen points of a flat array of coordinates. */
  onScreen(values) {
    const { dims, keypoints } = this.layer;
    return keypoints.map((_, k) => this.project(values.subarray(k * dims, (k + 1) * dims)));
  }

  bones(points) {
    return this.layer.edges.map(([a, b]) => [points[a], points[b]]);
  }

  /** One body, with its repairs. `radius` is its size on the screen. */
  drawBody(body, radius, isChosen) {
    const { pen, layer, stage } = this;
    const { recording } = this.player;
    const after = this.onScreen(body.get(layer, "points"));
    const before = stage === "After" ? null : this.onScreen(body.before(layer));
    const points = stage === "Before" ? before : after;
    const cause = body.get(layer, "cause") ?? [];
    const changed = layer.keypoints.map((_, k) => k).filter((k) => cause[k]);
    const width = clamp(radius / 42, 1.5, 7);
    const alpha = isChosen ? 1 : 0.55;

    if (stage === "Both") {
      const faulty = layer.edges.filter(([a, b]) => cause[a] || cause[b]);
      const paths = faulty.map(([a, b]) => [before[a], before[b]]);
      pen.lines(paths, COLOURS.repair, width / 2.5, 0.45 * alpha);
      pen.lines(changed.map((k) => [before[k], after[k]]), COLOURS.repair, 1.3, alpha, [2, 4]);
      for (const k of changed) pen.circle(before[k], width * 0.7, COLOURS.repair, 0.8 * alpha);
    }
    const sizes = this.drawSkeleton(points, body.get(layer, "missing"), width, alpha);
    for (const k of changed) pen.circle(points[k], sizes[k] + 4, COLOURS.repair, alpha, 2);

    const seen = points.filter(([x, y]) => Number.isFinite(x + y));
    const isUnfamiliar = body.get(layer, "unfamiliar")?.[0];
    const name = recording.crowd > 1 && recording.individuals[body.who];
    if (seen.length && (name || isUnfamiliar)) {
      const [x, y] = seen.reduce((highest, point) => (point[1] < highest[1] ? point : highest));
      const label = [name, isUnfamiliar && "unfamiliar pose"].filter(Boolean).join(" · ");
      const colour = isUnfamiliar ? COLOURS.doubt : isChosen ? COLOURS.text : COLOURS.quiet;
      pen.text(label, x, y - 16, colour, "center");
    }
    this.drawn.push({ body, points });
  }

  /** Bones and joints, from the farthest. Returns each joint's radius. */
  drawSkeleton(points, missing, width, alpha) {
    const { pen } = this;
    const { edges, edgeSides, sides, trunk } = this.layer;
    const isSeen = (k) => Number.isFinite(points[k][0] + points[k][1]);
    const isSure = (k) => isSeen(k) && !missing[k];
    if (trunk.length && trunk.every(isSure)) {
      pen.polygon(trunk.map((k) => points[k]), COLOURS.middle, 0.1 * alpha);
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
        if (missing[k]) return pen.circle(point, width * 0.6, colour, 0.6 * alpha, 1);
        pen.circle(point, sizes[k] + 1.5, COLOURS.page, 0.7 * alpha);
        pen.circle(point, sizes[k] + 0.5, colour, alpha);
      };
      if (isSeen(k)) parts.push([point[2] - 2 * width, draw]);
    });
    for (const [, draw] of parts.sort((a, b) => b[0] - a[0])) draw();
    return sizes;
  }
}
