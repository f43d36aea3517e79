// Colours, and strokes on a canvas.

const STYLE = getComputedStyle(document.body);
const COLOURS = Object.fromEntries(
  "page line text quiet middle left right repair doubt hypothesis error suspicion contact"
    .split(" ")
    .map((name) => [name, STYLE.getPropertyValue(`--${name}`).trim()]),
);
const SIDE_COLOURS = [COLOURS.middle, COLOURS.left, COLOURS.right];
const FONT = `11px ${STYLE.fontFamily}`;

/** The least of 1, 2, 5, 10, 20... that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999999);
}

/** Draws on a canvas in CSS pixels. Points are arrays that start with x and y. */
class Pen {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  /** Start a new picture, as sharp as the screen. */
  clear(width = this.canvas.clientWidth, height = this.canvas.clientHeight) {
    const { canvas, context } = this;
    Object.assign(this, { width, height });
    const [wide, high] = [width, height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== wide || canvas.height !== high)
      [canvas.width, canvas.height] = [wide, high];
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    Object.assign(context, { lineCap: "round", lineJoin: "round", font: FONT });
  }

  begin(colour, alpha) {
    const { context } = this;
    context.strokeStyle = context.fillStyle = colour;
    context.globalAlpha = alpha;
    context.beginPath();
    return context;
  }

  /** Lines through each list of points, broken where a point is missing. */
  lines(paths, colour, width, alpha = 1, dashes = []) {
    const context = this.begin(colour, alpha);
    for (const path of paths) {
      let isDown = false;
      for (const [x, y] of path) {
        if (isDown && Number.isFinite(x + y)) context.lineTo(x, y);
        else context.moveTo(x, y);
        isDown = Number.isFinite(x + y);
      }
    }
    context.lineWidth = width;
    context.setLineDash(dashes);
    context.stroke();
  }

  polygon(points, colour, alpha) {
    const context = this.begin(colour, alpha);
    for (const [x, y] of points) context.lineTo(x, y);
    context.fill();
  }

  /** A filled ellipse, or with `outline` only a line of that width around it. */
  ellipse([x, y], [wide, high, angle], colour, alpha = 1, outline = 0) {
    const context = this.begin(colour, alpha);
    context.ellipse(x, y, wide, high, angle, 0, 2 * Math.PI);
    if (!outline) return context.fill();
    context.lineWidth = outline;
    context.setLineDash([]);
    context.stroke();
  }

  circle(point, radius, ...style) {
    this.ellipse(point, [radius, radius, 0], ...style);
  }

  box(x, y, width, height, colour, alpha = 1) {
    this.begin(colour, alpha).fillRect(x, y, width, height);
  }

  picture(image, x, y, width, height, alpha = 1) {
    this.context.globalAlpha = alpha;
    this.context.drawImage(image, x, y, width, height);
  }

  text(text, x, y, colour = COLOURS.quiet, align = "left") {
    Object.assign(this.begin(colour, 1), { textAlign: align }).fillText(text, x, y);
  }

  measure(text) {
    return this.context.measureText(text).width;
  }

  /**
   * Labels on dark plates, inside the canvas. Each takes the first of its `places`, given its width,
   * that covers no earlier label and none of the `points`. If none is free, it is left out,
   * unless it `isNeeded`.
   */
  labels(labels, points) {
    const taken = points.map(([x, y]) => [x - 3, y - 3, 6, 6]);
    const isFree = ([x, y, wide, high]) =>
      !taken.some(([a, b, w, h]) => x < a + w && a < x + wide && y < b + h && b < y + high);
    for (const { text, places, colour, isNeeded } of labels) {
      const [wide, high] = [this.measure(text) + 12, 18];
      const boxes = places(wide).map(([x, y]) => [
        clamp(x - wide / 2, 6, this.width - wide - 6),
        clamp(y - high / 2, 6, this.height - high - 6),
        wide,
        high,
      ]);
      const box = boxes.find(isFree) ?? (isNeeded && boxes[0]);
      if (!box) continue;
      taken.push(box);
      this.begin(COLOURS.page, 0.85).roundRect(...box, 5);
      this.context.fill();
      this.text(text, box[0] + 6, box[1] + 13, colour);
    }
  }

  /** Do `draw` with everything outside a box left as it is. */
  within(box, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(...box);
    this.context.clip();
    draw();
    this.context.restore();
  }
}
