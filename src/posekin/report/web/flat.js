// The 2D view: points over their picture, or over a grid.

class FlatView extends View {
  static camera(_, { crowd, pictures }) {
    return { zoom: 1, x: 0, y: 0, follows: crowd === 1 && !pictures.length };
  }

  constructor(player, layer, camera, stage) {
    super(player, layer, camera, stage);
    const { fps, pictures, length, clips } = player.recording;
    if (stage === "Before") return;
    this.addSwitch("Follow", "follows");
    if (fps && !clips && pictures.length < length && window === top) {
      this.addButtons(["Open video…", () => player.footage.choose()]);
    }
  }

  drag(dx, dy) {
    this.camera.x -= dx / this.scale;
    this.camera.y -= dy / this.scale;
  }

  project([x, y]) {
    const { pen, centre, scale } = this;
    return [pen.width / 2 + (x - centre[0]) * scale, pen.height / 2 + (y - centre[1]) * scale, 0];
  }

  /** What to show along an axis: the chosen body, a whole photograph, or all of the action. */
  range(axis, chosen, pictureSize) {
    const { bounds, size } = this.layer;
    const focus = chosen.get(this.layer, "focus");
    if (this.camera.follows) return [-1.42, 1.42].map((side) => focus[axis] + side * focus[2]);
    const [low, high] = [bounds[0][axis] - 0.4 * size, bounds[1][axis] + 0.4 * size];
    if (!pictureSize) return [low, high];
    const whole = pictureSize[axis];
    const span = this.player.recording.isVideo ? clamp(high - low, whole / 2, whole) : whole;
    const start = clamp((low + high - span) / 2, 0, whole - span);
    return [start, start + span];
  }

  drawScene(bodies, chosen) {
    const { pen, layer, camera, player } = this;
    const picture = player.footage.at(player.moment);
    const size = picture && (layer.imageSize ?? picture.size);
    const [across, down] = [0, 1].map((axis) => this.range(axis, chosen, size));
    const [wide, tall] = [across, down].map(([low, high]) => high - low);
    this.scale = camera.zoom * Math.min(pen.width / wide, pen.height / tall);
    this.centre = [across[0] + wide / 2 + camera.x, down[0] + tall / 2 + camera.y];

    if (picture) this.drawPicture(picture, size);
    else this.drawGrid();
    for (const body of [...bodies.filter((body) => body !== chosen), chosen]) {
      this.drawBody(body, body.get(layer, "focus")[2] * this.scale, body === chosen);
    }
  }

  drawPicture({ image, moment }, [width, height]) {
    const { pen, player, scale } = this;
    const { marks } = player.recording;
    // A picture of another frame is faint, lest the points be judged against it.
    const isLeftOut = moment !== player.moment && !player.footage.decoded.has(player.moment);
    const [x, y] = this.project([0, 0]);
    pen.picture(image, x, y, width * scale, height * scale, isLeftOut ? 0.3 : 0.72);
    if (isLeftOut) this.remark(`picture of frame ${marks.frame[moment]}`);
  }

  drawGrid() {
    const { pen, scale, layer } = this;
    const step = roundStep(45 / scale);
    const gap = step * scale;
    const [left, top] = this.project([0, 0]);
    if (!(gap > 0)) return;
    const lines = [];
    for (let x = left % gap; x < pen.width; x += gap) lines.push([[x, 0], [x, pen.height]]);
    for (let y = top % gap; y < pen.height; y += gap) lines.push([[0, y], [pen.width, y]]);
    pen.lines(lines, COLOURS.line, 1, 0.4);
    if (layer.imageSize) {
      const [right, bottom] = this.project(layer.imageSize);
      const corners = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];
      pen.lines([corners], COLOURS.quiet, 1, 0.4);
    }
    this.remark(`grid ${distanceText(step, layer)}`);
  }
}
