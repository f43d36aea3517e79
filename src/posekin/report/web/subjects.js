// What a chart can plot. A subject has a `label`, a `unit`, `digits`, a `note`, perhaps fixed
// `limits`, and `series`. A series has a `name`, a `colour` and `value(body)`. It may have
// `band(body)`, its 90 % interval, `isMarked(body)` for a dot, and `isUnsure(body)` for a hollow one.

const BAND_NOTE = "Bands: 90 % intervals";

function angleSubjects(layer) {
  const subjects = new Map();
  layer.angles.forEach((name, a) => {
    const [, side, joint] = name.match(/^(?:(left|right)_)?(.*)/);
    const label = spaced(joint);
    const note = layer.has.low ? BAND_NOTE : "";
    if (!subjects.has(label))
      subjects.set(label, { label, unit: "°", digits: 0, note, series: [] });
    subjects.get(label).series.push({
      name: side ?? label.toLowerCase(),
      colour: COLOURS[side ?? "middle"],
      value: (body) => body.get(layer, "angles")[a],
      band: layer.has.low && ((body) => [body.get(layer, "low")[a], body.get(layer, "high")[a]]),
    });
  });
  return [...subjects.values()];
}

function errorSubject(layer) {
  const [scale, unit] = layer.units === "m" && layer.size < 10 ? [1000, "mm"] : [1, layer.units];
  const value = (body) =>
    (scale * Math.hypot(...body.get(layer, "std"))) / Math.sqrt(layer.keypoints.length);
  return {
    label: "Expected error",
    unit: ` ${unit}`,
    digits: digitsFor(scale * layer.size),
    note: "RMS of all points",
    series: [{ name: "expected", colour: COLOURS.error, value }],
  };
}

/** How likely it is that a side of the body touches the floor: 1 is left, and 2 right. */
function contactOf(body, layer, side) {
  return Math.max(...body.get(layer, "contact").filter((_, k) => layer.sides[k] === side));
}

function contactSubject(layer) {
  const series = ["left", "right"].map((name, i) => {
    return { name, colour: COLOURS[name], value: (body) => 100 * contactOf(body, layer, i + 1) };
  });
  return {
    label: "Floor contact",
    unit: " %",
    digits: 0,
    limits: [0, 100],
    note: "How likely",
    series,
  };
}

function coordinateSubject(layer, k, c, words) {
  const now = {
    name: layer.has.oldPoints ? words.after.toLowerCase() : "xyz"[c],
    colour: SIDE_COLOURS[layer.sides[k]],
    value: (body) => body.place(layer, k)[c],
    isUnsure: (body) => body.isMissing(layer, k),
    band:
      layer.has.std &&
      ((body) =>
        [-Z90, Z90].map((z) => now.value(body) + z * body.get(layer, "std")[k * layer.dims + c])),
    isMarked: (body) => !layer.has.oldPoints && body.cause(layer, k),
  };
  const before = {
    name: "before",
    colour: COLOURS.repair,
    value: (body) => body.place(layer, k, true)[c],
    isMarked: (body) => body.cause(layer, k),
    isUnsure: (body) => body.isMissing(layer, k, true),
  };
  return {
    label: `${layer.keypoints[k]}, ${"xyz"[c]}`,
    unit: ` ${layer.units}`,
    digits: digitsFor(layer.size),
    note: layer.has.std ? BAND_NOTE : layer.reasons ? `Dots: ${words.done}` : "",
    series: layer.has.oldPoints ? [before, now] : [now],
    place: { layer, k, c },
  };
}

function trustSubject(layer, k) {
  const confidence = (body) => body.confidence(layer, k, layer.has.oldPoints);
  const series = [
    layer.has.logConfidence && { name: "confidence", colour: COLOURS.middle, value: confidence },
    layer.has.suspicion && {
      name: "suspicion",
      colour: COLOURS.suspicion,
      value: (body) => body.get(layer, "suspicion")[k],
    },
  ].filter(Boolean);
  const [label, note] = [
    `${layer.keypoints[k]}, trust`,
    layer.has.oldPoints ? "As it came in" : "",
  ];
  return {
    label,
    unit: "",
    text: rounded,
    limits: [0, 1],
    note,
    series,
    place: { layer, k, c: "trust" },
  };
}

/** The subjects, in groups by heading. */
function subjectsOf(recording) {
  const [last, words] = [recording.layers.at(-1), repairWords(recording)];
  const ofKeypoint = (layer, k) => [
    ...Array.from({ length: layer.dims }, (_, c) => coordinateSubject(layer, k, c, words)),
    trustSubject(layer, k),
  ];
  const hasSides = last.sides.some(Boolean);
  return [
    ["Joint angles", angleSubjects(last)],
    [
      "Whole body",
      [last.has.contact && hasSides && contactSubject(last), last.has.std && errorSubject(last)],
    ],
    ...recording.layers.map((layer) => [
      layer.title,
      layer.keypoints.flatMap((_, k) => ofKeypoint(layer, k)),
    ]),
  ]
    .map(([heading, subjects]) => [heading, subjects.filter((subject) => subject?.series?.length)])
    .filter(([, subjects]) => subjects.length);
}

/** Each series' value for a body, such as "left 57° (30 to 84)". */
function readings({ series, unit, digits, text = (value) => fixed(value, digits) }, body) {
  return series.map(({ name, colour, value, band, isUnsure }) => {
    const [now, ends] = [value(body), band && band(body)];
    if (!Number.isFinite(now)) return key(colour, `${name} missing`);
    const interval = ends && ends.every(Number.isFinite) && ` (${ends.map(text).join(" to ")})`;
    return key(
      colour,
      `${name} `,
      bold(`${text(now)}${unit}`.trim()),
      isUnsure?.(body) ? " (unsure)" : interval,
    );
  });
}
