// Elements and wording. Text goes in as text nodes only, so names from files stay text.

const $ = (selector, within = document) => within.querySelector(selector);
const Z90 = 1.645; // standard deviations in a 90 % interval

const EXPLANATIONS = {
  "side swap": "Left and right had traded places.",
  "identity swap": "Two individuals had traded places.",
  stolen: "The point had been given to another individual.",
  jump: "The point had left the body or its path.",
  coincident: "The point lay on its twin of the other side.",
  gap: "The point was missing, or its confidence too low.",
  "head to tail": "The body had been reversed, end for end.",
  moved: "The two files place the point differently.",
  filled: "The first file lacks the point, or is unsure of it.",
  repaired: "The file marks the point as repaired, and does not say why.",
};

/** What repairs are called. Those of `posekin check` are only proposals. */
const repairWords = ({ isProposal }) =>
  isProposal
    ? {
        noun: "proposal",
        after: "Proposed",
        done: "to repair",
        moved: "would move",
        filled: "would be filled",
      }
    : { noun: "repair", after: "After", done: "repaired", moved: "moved", filled: "filled" };

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const bold = (text) => make("b", {}, text);
const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

/** Text after a coloured dot. */
const key = (colour, ...children) =>
  make("span", { className: "key", style: `--key: ${colour}` }, ...children);

/** Cells in a line: the first on the left, and the others on the right. */
function row(tag, properties, ...cells) {
  const spans = cells.filter(Boolean).map((cell) => make("span", {}, cell));
  return make(tag, { className: "row", ...properties }, ...spans);
}

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const rounded = (value) =>
  String(Math.abs(value) >= 100 ? Math.round(value) : +value.toPrecision(2));
const percent = (share) => `${rounded(100 * share)} %`;
const fixed = (value, digits) => (+value.toFixed(digits) + 0).toFixed(digits).replace("-", "−");

/** The decimals that tell apart two hundredths of `size`. */
const digitsFor = (size) => clamp(Math.ceil(2 - Math.log10(size)), 0, 8);

function distanceText(value, { units, size }) {
  return units === "m" && size < 10
    ? `${rounded(1000 * value)} mm`
    : `${rounded(value)} ${units}`.trim();
}

function clockText(seconds, digits) {
  const rest = Math.abs(+seconds.toFixed(digits));
  const text = (rest % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return `${seconds < 0 && rest ? "−" : ""}${Math.floor(rest / 60)}:${text}`;
}

const frameText = ({ isVideo, marks }, moment) =>
  `${isVideo ? "frame" : "still"} ${marks.frame[moment]}`;

/** A moment's time, clip and picture, as far as it has them. */
function whenText({ isTimed, period, marks, clips, images }, moment) {
  const clock = isTimed && clockText(marks.seconds[moment], period < 0.01 ? 3 : 2);
  return joined(clock, clips && `clip ${clips[marks.clip[moment]]}`, images?.[moment]);
}

const nameOf = ({ individuals }, who) => (individuals.length > 1 ? individuals[who] : "");
const absenceText = (recording, who) => `${nameOf(recording, who)} is not in this frame`;

/** What the detector and the repair made of a keypoint, before repair if `isOld`. */
function trustText(body, layer, k, isOld) {
  if (Number.isNaN(body.place(layer, k, isOld)[0])) return "";
  const confidence = body.confidence(layer, k, isOld);
  const suspicion = body.get(layer, "suspicion")?.[k];
  return joined(
    confidence >= 0 && `confidence ${rounded(confidence)}`,
    suspicion >= 0 && `suspicion ${percent(suspicion)}`,
  );
}

const spaced = (name) => capitalised(name.replaceAll("_", " "));
const eventName = ({ kind, side }) =>
  `${spaced(kind).replace("Take off", "Take-off")}, ${side === "both" ? "both feet" : side}`;

/** A line such as "Stride length 1.31 m (1.26 to 1.36)". With no unit, it is a share. */
function measureRow([name, unit, ...numbers]) {
  const digits = { m: 2, s: 2, "m/s": 2, "steps/min": 1 }[unit] ?? 0;
  const [value, ...ends] = numbers.map((number) => fixed(number * (unit ? 1 : 100), digits));
  const amount = bold(unit === "°" ? `${value}°` : `${value} ${unit || "%"}`);
  const label = spaced(name.replace(/_range$/, ""));
  return row(
    "div",
    { title: label },
    label,
    make("span", {}, amount, ends.length && ` (${ends.join(" to ")})`),
  );
}

/** Show `lines`, the first as a heading, above a place in the window. With none, hide the tip. */
function showTip(at, lines) {
  const tip = $("#tip");
  tip.hidden = !lines?.length;
  if (tip.hidden) return;
  tip.replaceChildren(
    ...lines.filter(Boolean).map((line, i) => make("div", {}, i ? line : bold(line))),
  );
  const { offsetWidth: wide, offsetHeight: high } = tip;
  tip.style.left = `${clamp(at[0] - wide / 2, 8, document.documentElement.clientWidth - wide - 8)}px`;
  tip.style.top = `${at[1] > high + 28 ? at[1] - high - 22 : at[1] + 28}px`;
}
