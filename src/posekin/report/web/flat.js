// The 2D view: points over their picture, or over a grid.

const WIDEST_SCENE = 12; // in body radii

class FlatView extends View {
  /** It follows a body that is alone on the grid, or that would be tiny in the whole scene. */
  static camera({ bounds: [low, high], size }, { crowd, pictures, isVideo }) {
    const isTiny = isVideo && Math.max(high[0] - low[0], high[1] - low[1]) > WIDEST_SCENE * size;
    return { ...UNMOVED, follows: isTiny || (crowd === 1 && !pictures.length) };
  }

  constructor(player, layer, camera, stage) {
    super(player, layer, camera, stage);
    const { isTimed, pictures, length, clips } = player.recording;
    this.down = layer.isYUp ? -1 : 1;
    this.addButtons(".camera", ["Follow", () => this.follow(), () => camera.follows]);
    if (stage !== "Before" && isTimed && !clips && pictures.length < length && window === top) {
      this.addButtons(".shown", ["Open video…", () => player.footage.choose()]);
    }
  }

  /** Switch between the chosen body and the whole scene. Either fills the view again. */
  follow() {
    Object.assign(this.camera, UNMOVED, { follows: !this.camera.follows });
  }

  drag(_, shift) {
    this.pan(shift);
  }

  project([x, y]) {
    const { pen, camera, centre, scale, down } = this;
    const [dx, dy] = [(x - centre[0]) * scale, (y - centre[1]) * scale * down];
    return [pen.width / 2 + camera.x + dx, pen.height / 2 + camera.y + dy, 0];
  }

  /** What to show along an axis: a body, a whole photograph, or all of the action. */
  range(axis, body) {
    const { bounds, size } = this.layer;
    const focus = body.get(this.layer, "focus");
    if (this.camera.follows) return [-1.35, 1.35].map((side) => focus[axis] + side * focus[2]);
    const [low, high] = [bounds[0][axis] - 0.3 * size, bounds[1][axis] + 0.3 * size];
    if (!this.picture) return [low, high];
    const whole = this.pictureSize[axis];
    const span = this.player.recording.isVideo ? clamp(high - low, whole / 2, whole) : whole;
    const start = clamp((low + high - span) / 2, 0, whole - span);
    return [start, start + span];
  }

  aim(body) {
    const { pen, layer, camera, player } = this;
    this.picture = player.footage.at(player.moment);
    this.pictureSize = layer.imageSize ?? this.picture?.size;
    const [[left, right], [low, high]] = [0, 1].map((axis) => this.range(axis, body));
    this.scale = camera.zoom * Math.min(pen.width / (right - left), pen.height / (high - low));
    this.centre = [(left + right) / 2, (low + high) / 2];
  }

  drawScene(bodies, chosen) {
    if (this.picture) this.drawPicture();
    else this.drawGrid();
    for (const body of [...bodies].sort((a, b) => (a === chosen) - (b === chosen))) {
      this.drawBody(body, body.get(this.layer, "focus")[2] * this.scale, body === chosen);
    }
  }

  drawPicture() {
    const {
      pen,
      player,
      scale,
      picture,
      pictureSize: [width, height],
    } = this;
    // A picture of another frame is faint, lest the points be judged against it.
    const isLeftOut =
      picture.moment !== player.moment && !player.footage.decoded.has(player.moment);
    const [x, y] = this.project([0, this.down > 0 ? 0 : height]);
    pen.picture(picture.image, x, y, width * scale, height * scale, isLeftOut ? 0.3 : 0.72);
    if (isLeftOut) this.remark(`picture of ${frameText(player.recording, picture.moment)}`);
  }

  drawGrid() {
    const { pen, scale, layer } = this;
    const step = roundStep(45 / scale);
    const gap = step * scale;
    const [left, top] = this.project([0, 0]);
    if (!(gap > 0)) return;
    const lines = [];
    for (let x = left % gap; x < pen.width; x += gap)
      lines.push([
        [x, 0],
        [x, pen.height],
      ]);
    for (let y = top % gap; y < pen.height; y += gap)
      lines.push([
        [0, y],
        [pen.width, y],
      ]);
    pen.lines(lines, COLOURS.line, 1, 0.4);
    if (layer.imageSize) {
      const [right, bottom] = this.project(layer.imageSize);
      const corners = [
        [left, top],
        [right, top],
        [right, bottom],
        [left, bottom],
        [left, top],
      ];
      pen.lines([corners], COLOURS.quiet, 1, 0.4);
    }
    this.remark(`grid ${distanceText(step, layer)}`);
  }
}
