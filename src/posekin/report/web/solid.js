// The 3D view: a camera that orbits the chosen body, above a floor.

const ANGLES = { Front: [0, 0.06], Side: [Math.PI / 2, 0.06], Top: [0, Math.PI / 2] };
const EYE_DISTANCE = 7; // in body radii
const TRAIL = 90; // moments

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const mixed = (s, a, t, b) => [0, 1, 2].map((i) => s * a[i] + t * b[i]);
const unit = (a) => mixed(1 / Math.hypot(...a), a, 0, a);
const cross = (a, b) => [1, 2, 0].map((i) => a[i] * b[(i + 1) % 3] - a[(i + 1) % 3] * b[i]);

class SolidView extends View {
  static camera({ tallness }) {
    return { ...UNMOVED, yaw: 0.6, pitch: tallness < 0.6 ? 0.5 : 0.24 };
  }

  constructor(player, layer, camera, stage) {
    super(player, layer, camera, stage);
    if (layer.has.std) {
      const toggle = () => (player.showsErrors = !player.showsErrors);
      this.addButtons(".shown", [
        key(COLOURS.error, "Error bars"),
        toggle,
        () => player.showsErrors,
      ]);
    }
    if (layer.nHypotheses) {
      const onchange = () => player.change(() => (player.hypothesis = menu.value));
      const menu = make(
        "select",
        { ariaLabel: "Hypotheses", onchange },
        new Option("Hypotheses", "all"),
      );
      for (let t = 1; t <= layer.nHypotheses; t++) menu.append(new Option(`Hypothesis ${t}`, t));
      menu.append(new Option("Pose alone", "none"));
      this.updates.push(() => menu.value !== player.hypothesis && (menu.value = player.hypothesis));
      $(".shown", this.figure).prepend(menu);
    }
    this.addButtons(
      ".camera",
      ...Object.entries(ANGLES).map(([name, [yaw, pitch]]) => [
        name,
        () => Object.assign(camera, { yaw, pitch, x: 0, y: 0 }),
        () => camera.yaw === yaw && camera.pitch === pitch,
      ]),
    );
  }

  drag(_, [dx, dy], isSecondary) {
    if (isSecondary) return this.pan([dx, dy]);
    this.camera.yaw -= dx / 120;
    this.camera.pitch = clamp(this.camera.pitch + dy / 120, -Math.PI / 2, Math.PI / 2);
  }

  /** Screen x and y, depth in pixels, and pixels per unit. NaN for a point behind the eye. */
  project(point) {
    const { pen, camera, centre, axes, scale, distance } = this;
    const offset = [point[0] - centre[0], point[1] - centre[1], point[2] - centre[2]];
    const depth = -dot(offset, axes[2]);
    const own = depth > -0.9 * distance ? (scale * distance) / (distance + depth) : NaN;
    const [x, y] = [dot(offset, axes[0]) * own, dot(offset, axes[1]) * own];
    return [pen.width / 2 + camera.x + x, pen.height / 2 + camera.y - y, depth * scale, own];
  }

  /** Point the camera at a body. At a yaw of 0, x runs to the right, as it does for a real camera. */
  aim(body) {
    const { pen, layer } = this;
    const { yaw, pitch, zoom } = this.camera;
    const [x, y, z, radius] = body.get(layer, "focus");
    const up = unit(body.get(layer, "up"));
    const across = Math.abs(up[0]) < 0.9 ? [1, 0, 0] : [0, 1, 0];
    const east = unit(mixed(1, across, -dot(across, up), up));
    const south = cross(east, up);
    const right = mixed(Math.cos(yaw), east, -Math.sin(yaw), south);
    const toEye = mixed(Math.cos(pitch), cross(right, up), Math.sin(pitch), up);
    this.ground = { east, south, up, height: body.get(layer, "floor")[0] };
    this.axes = [right, cross(toEye, right), toEye];
    this.centre = [x, y, z];
    this.radius = radius;
    const tall = clamp(layer.tallness + Math.abs(Math.sin(pitch)) / 2, 0.6, 1);
    this.scale = (zoom * Math.min(pen.width, (pen.height - 20) / tall)) / (2.8 * radius);
    this.distance = EYE_DISTANCE * radius;
  }

  onFloor(point) {
    const { up, height } = this.ground;
    return this.project(mixed(1, point, height - dot(point, up), up));
  }

  drawScene(bodies, chosen) {
    const { layer, player } = this;
    this.drawFloor();
    if (chosen) this.drawTrail(chosen.who);
    const placed = bodies.map((body) => [body, this.project(body.get(layer, "focus"))]);
    for (const [body] of placed) this.drawShadow(body);
    for (const [body, [, , , scale]] of placed.sort((a, b) => b[1][2] - a[1][2])) {
      if (!(scale > 0)) continue;
      if (body === chosen && layer.has.contact) this.drawContacts(body);
      if (body === chosen && layer.has.std && player.showsErrors) this.drawErrors(body);
      if (body === chosen && layer.nHypotheses && player.hypothesis !== "none")
        this.drawHypotheses(body);
      this.drawBody(body, body.get(layer, "focus")[3] * scale, body === chosen);
    }
  }

  /** A grid that stays put in the room, and fades with distance from the body. */
  drawFloor() {
    const { pen, layer } = this;
    const { east, south } = this.ground;
    const reach = (2.6 * this.radius) / Math.min(this.camera.zoom, 1);
    const step = roundStep(Math.max(layer.size / 5 / Math.min(this.camera.zoom, 1), reach / 24));
    const [u, v] = [dot(this.centre, east) / step, dot(this.centre, south) / step];
    const at = (i, j) => this.onFloor(mixed(i * step, east, j * step, south));
    const n = Math.ceil(reach / step);
    const rings = Array.from({ length: 8 }, () => []);
    for (let i = Math.round(u) - n; i <= u + n; i++) {
      for (let j = Math.round(v) - n; j <= v + n; j++) {
        for (const [di, dj] of [
          [1, 0],
          [0, 1],
        ]) {
          const away = (Math.hypot(i + di / 2 - u, j + dj / 2 - v) * step) / reach;
          rings[Math.floor(away * rings.length)]?.push([at(i, j), at(i + di, j + dj)]);
        }
      }
    }
    rings.forEach((lines, i) =>
      pen.lines(lines, COLOURS.quiet, 1, 0.3 * (1 - i / rings.length) ** 1.5),
    );
    this.remark(`grid ${distanceText(step, layer)}`);
  }

  drawTrail(who) {
    const { recording, moment } = this.player;
    const path = [];
    for (
      let m = moment, later = m;
      m >= Math.max(0, moment - TRAIL) && recording.isContinuous(m, later);
      m--
    ) {
      const body = recording.body(m, who);
      if (!body) continue;
      path.push(this.onFloor(body.get(this.layer, "focus")));
      later = m;
    }
    this.pen.lines([path], COLOURS.middle, 1.5, 0.3, [1, 5]);
  }

  drawShadow(body) {
    const points = this.layer.keypoints.map((_, k) => this.onFloor(body.place(this.layer, k)));
    this.pen.lines(this.bones(points), "#000", clamp((this.radius * this.scale) / 22, 2, 12), 0.38);
  }

  /** A disc under each point that rests on the floor, as strong as that is likely. */
  drawContacts(body) {
    const { layer, pen, camera } = this;
    body.get(layer, "contact").forEach((share, k) => {
      if (!(share > 0.1)) return;
      const point = this.onFloor(body.place(layer, k));
      const wide = 0.11 * this.radius * point[3];
      const shape = [wide, wide * Math.max(Math.abs(Math.sin(camera.pitch)), 0.3), 0];
      pen.ellipse(point, shape, COLOURS.contact, 0.22 * share);
      pen.ellipse(point, shape, COLOURS.contact, 0.6 * share, 1);
    });
  }

  drawHypotheses(body) {
    const { layer, pen, player } = this;
    const offsets = body.get(layer, "hypotheses");
    body.get(layer, "weights").forEach((weight, t) => {
      const own = layer.keypoints.map((_, k) => {
        const offset = offsets.subarray(3 * (t * layer.keypoints.length + k));
        return this.project(mixed(1, body.place(layer, k), 1, offset));
      });
      const isPicked = +player.hypothesis === t + 1;
      const alpha = isPicked ? 1 : player.hypothesis === "all" ? 0.25 + 0.7 * weight : 0.08;
      pen.lines(this.bones(own), COLOURS.hypothesis, isPicked ? 4 : 1.5, alpha);
      const text = `hypothesis ${t + 1} of ${layer.nWeights}, weight ${percent(weight)}`;
      if (isPicked && weight >= 0) this.remark(text, COLOURS.hypothesis, [0, Infinity]);
    });
  }

  /** The outline of each joint's ellipsoid, from its covariance on the screen. */
  drawErrors(body) {
    const { layer, pen } = this;
    const std = body.get(layer, "std");
    this.onScreen(body).forEach((point, k) => {
      const [x, y] = [0, 1].map((axis) => this.axes[axis].map((part, i) => part * std[3 * k + i]));
      const [xx, yy, xy] = [dot(x, x), dot(y, y), -dot(x, y)];
      const spread = Math.hypot((xx - yy) / 2, xy);
      const radii = [spread, -spread].map(
        (d) => Z90 * point[3] * Math.sqrt(Math.max(0, (xx + yy) / 2 + d)),
      );
      const shape = [...radii, Math.atan2(2 * xy, xx - yy) / 2];
      pen.ellipse(point, shape, COLOURS.error, 0.05);
      pen.ellipse(point, shape, COLOURS.error, 0.25, 1);
    });
  }
}
