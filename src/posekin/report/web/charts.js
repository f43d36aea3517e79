// Plots along time for the chosen individual: joint angles, error bars and coordinates.
// A subject has a `label`, `text(value)`, and `series`: each a `name`, a `colour`, `value(body)`,
// and perhaps a `band(body)` of offsets from it or `isMarked(body)`.

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

function angleSubjects(layer) {
  const subjects = new Map();
  layer.angles.forEach((name, a) => {
    const [side, ...words] = name.split("_");
    const label = capitalised(words.join(" "));
    const text = (value) => `${Math.round(value)}°`;
    if (!subjects.has(label)) subjects.set(label, { label, text, series: [] });
    subjects.get(label).series.push({
      name: side,
      colour: COLOURS[side] ?? COLOURS.middle,
      value: (body) => body.get(layer, "angles")[a],
      band: layer.hasErrors && ((body) => [body.get(layer, "low")[a], body.get(layer, "high")[a]]),
    });
  });
  return [...subjects.values()];
}

function errorSubject(layer) {
  const value = (body) => {
    const std = body.get(layer, "std");
    return Math.sqrt(std.reduce((sum, each) => sum + each * each, 0) / layer.keypoints.length);
  };
  const series = [{ name: "RMS", colour: COLOURS.error, value }];
  return { label: "Expected error", text: (each) => distanceText(each, layer), series };
}

function coordinateSubjects(layer) {
  return layer.keypoints.flatMap((name, k) =>
    [..."xyz".slice(0, layer.dims)].map((axis, c) => {
      const i = k * layer.dims + c;
      const value = (body) => (body.get(layer, "missing")[k] ? NaN : body.get(layer, "points")[i]);
      const isChanged = (body) => body.get(layer, "cause")?.[k] > 0;
      const old = (body) => {
        const stored = body.get(layer, "before")[i];
        return isChanged(body) || !Number.isNaN(stored) ? stored : value(body);
      };
      const band = (body) => [-Z90, Z90].map((z) => z * body.get(layer, "std")[i]);
      const now = {
        name: layer.hasBefore ? "after" : axis,
        colour: SIDE_COLOURS[layer.sides[k]],
        value,
        band: layer.hasErrors && band,
        isMarked: !layer.hasBefore && isChanged,
      };
      const before = { name: "before", colour: COLOURS.repair, value: old };
      const digits = clamp(Math.ceil(2 - Math.log10(layer.size)), 0, 8);
      return {
        label: `${name}, ${axis}`,
        text: (each) => `${each.toFixed(digits)} ${layer.units}`,
        series: layer.hasBefore ? [before, now] : [now],
        place: [layer.index, k, c].join(),
      };
    }),
  );
}

/** The subjects, in groups by heading. */
function subjectsOf({ layers }) {
  const last = layers.at(-1);
  return [
    ["Joint angles", angleSubjects(last)],
    ["Trust", last.hasErrors ? [errorSubject(last)] : []],
    ...layers.map((layer) => [layer.title, coordinateSubjects(layer)]),
  ].filter(([, subjects]) => subjects.length);
}

class Chart extends Strip {
  constructor(player, groups, subject) {
    const canvas = make("canvas", { role: "img" });
    super(player, canvas, () => player.window);
    this.subjects = groups.flatMap(([, subjects]) => subjects);
    const options = (subjects) => subjects.map(({ label }) => make("option", {}, label));
    this.menu = make(
      "select",
      { ariaLabel: "What to plot", onchange: () => player.change() },
      ...groups.map(([label, subjects]) => make("optgroup", { label }, ...options(subjects))),
    );
    this.subject = subject;
    this.readout = make("small", {});
    const label = make("span", {}, this.menu, this.readout);
    $("#strips").append(make("div", { className: "strip chart" }, label, canvas));
  }

  get subject() {
    return this.subjects[this.menu.selectedIndex];
  }

  set subject(subject) {
    this.menu.selectedIndex = this.subjects.indexOf(subject);
  }

  draw(_, chosen) {
    const { pen, subject } = this;
    const { recording, window: [start, stop] } = this.player;
    const { clip } = recording.marks;
    pen.clear();
    if (!pen.width) return;
    const samples = [];
    for (let m = start; m < stop; m++) {
      if (m > start && clip[m] !== clip[m - 1]) samples.push([NaN]);
      samples.push([this.x(m + 0.5), recording.body(m, chosen.who)]);
    }
    const curves = subject.series.map(({ value }) =>
      samples.map(([, body]) => (body ? value(body) : NaN)),
    );
    const ends = subject.series.flatMap(({ band }, s) =>
      band ? samples.flatMap(([, body], i) => (body ? band(body).map((d) => curves[s][i] + d) : [])) : [],
    );
    const known = [...curves.flat(), ...ends].filter(Number.isFinite);
    const [least, most] = [Math.min(...known), Math.max(...known)];
    const step = roundStep((most - least || Math.abs(most) || 1) / 12);
    const [low, high] = [Math.floor(least / step) * step, (Math.floor(most / step) + 1) * step];
    const y = (value) => pen.height - 5 - ((value - low) / (high - low)) * (pen.height - 10);

    if (low < 0 && high > 0) pen.box(0, y(0), pen.width, 1, COLOURS.line);
    subject.series.forEach(({ colour, band, isMarked }, s) => {
      const path = samples.map(([x], i) => [x, y(curves[s][i])]);
      if (band && recording.isVideo) this.drawBand(samples, curves[s], band, y, colour);
      if (recording.isVideo) pen.lines([path], colour, colour === COLOURS.repair ? 1 : 1.6);
      path.forEach((point, i) => {
        const isAlone = !Number.isFinite(curves[s][i - 1]) && !Number.isFinite(curves[s][i + 1]);
        if (!Number.isFinite(point[1])) return;
        if (isMarked && isMarked(samples[i][1])) pen.circle(point, 2.2, COLOURS.repair);
        else if (isAlone || !recording.isVideo) pen.circle(point, 1.8, colour);
      });
    });
    if (known.length) {
      pen.text(subject.text(high), 5, 12);
      pen.text(subject.text(low), 5, pen.height - 4);
    }
    this.drawPlayhead();
    this.showValues(chosen);
  }

  drawBand(samples, values, band, y, colour) {
    for (const { start, stop } of runsOf(values.map(Number.isFinite))) {
      const ends = samples.slice(start, stop).map(([x, body], i) =>
        band(body).map((offset) => [x, y(values[start + i] + offset)]),
      );
      const outline = [...ends.map(([low]) => low), ...ends.map(([, high]) => high).reverse()];
      this.pen.polygon(outline, colour, 0.12);
    }
  }

  showValues(body) {
    const { label, series, text } = this.subject;
    this.pen.canvas.ariaLabel = label;
    this.readout.replaceChildren(
      ...series.map(({ name, colour, value }) => {
        const now = value(body);
        return Object.assign(key(colour, Number.isNaN(now) ? "–" : text(now)), { title: name });
      }),
    );
  }
}

/** The first charts: angles where there are any, and the most repaired keypoint. */
function makeCharts(player) {
  const groups = subjectsOf(player.recording);
  const all = groups.flatMap(([, subjects]) => subjects);
  const { byKeypoint = [0] } = player.recording.layers[0];
  const k = byKeypoint.indexOf(Math.max(...byKeypoint));
  const coordinates = all.filter(({ place }) => place?.startsWith(`0,${k},`));
  const others = all.filter(({ place }) => !place).slice(0, byKeypoint[k] ? 1 : 2);
  return [...others, ...coordinates].slice(0, 2).map((subject) => new Chart(player, groups, subject));
}

/** Plot a keypoint: on the charts that show coordinates, or else on the last. */
function plotKeypoint(charts, layer, k) {
  const showing = charts.filter((chart) => chart.subject.place);
  (showing.length ? showing : charts.slice(-1)).forEach((chart, c) => {
    chart.subject = chart.subjects.find(({ place }) => place === [layer.index, k, c].join());
  });
}
