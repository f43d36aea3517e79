// Elements, words and strokes. Text goes in as text nodes only, so names from files stay text.

const $ = (selector, within = document) => within.querySelector(selector);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

const COLOURS = Object.fromEntries(
  "page line text quiet middle left right repair doubt hypothesis error"
    .split(" ")
    .map((name) => [name, getComputedStyle(document.body).getPropertyValue(`--${name}`).trim()]),
);
const SIDE_COLOURS = [COLOURS.middle, COLOURS.left, COLOURS.right];
const FONT = `11px ${getComputedStyle(document.body).fontFamily}`;
const Z90 = 1.645; // standard deviations in a 90 % interval

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Text after a coloured dot. */
function key(colour, ...children) {
  const element = make("span", { className: "key" }, ...children);
  element.style.setProperty("--key", colour);
  return element;
}

const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const rounded = (value) => String(Math.abs(value) >= 100 ? Math.round(value) : +value.toPrecision(2));
const share = (part, whole) => `${rounded((100 * part) / whole)} %`;

function distanceText(value, { units, size }) {
  return units === "m" && size < 10 ? `${rounded(1000 * value)} mm` : `${rounded(value)} ${units}`;
}

function clockText(seconds, digits) {
  const rest = Math.abs(+seconds.toFixed(digits));
  const text = (rest % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return `${seconds < 0 ? "−" : ""}${Math.floor(rest / 60)}:${text}`;
}

/** The least of 1, 2, 5, 10, 20... that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999999);
}

function showTip(event, text) {
  const tip = $("#tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${Math.max(4, event.clientY - tip.offsetHeight - 10)}px`;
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
    if (canvas.width !== wide || canvas.height !== high) [canvas.width, canvas.height] = [wide, high];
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
    const context = this.begin(colour, 1);
    Object.assign(context, { textAlign: align, strokeStyle: "#0f131dcc", lineWidth: 3 });
    context.setLineDash([]);
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}
