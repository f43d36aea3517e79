// Plots along time for the chosen individual. Labels have margins of their own.

const [TOP, TICKS_HIGH, LANE] = [8, 22, 5]; // pixels

class Chart extends Strip {
  constructor(player, groups, subject) {
    const card = fromTemplate("#chart");
    super(player, $("canvas", card), () => player.window);
    Object.assign(this, { card, menu: $("select", card), left: 48, right: 12 });
    this.subjects = groups.flatMap(([, subjects]) => subjects);
    const options = (subjects) => subjects.map(({ label }) => new Option(label));
    this.menu.append(
      ...groups.map(([label, subjects]) => make("optgroup", { label }, ...options(subjects))),
    );
    this.menu.onchange = () => player.change();
    this.subject = subject;
    const [more, less] = card.querySelectorAll("button");
    more.onclick = () => player.zoomTime(0.5);
    less.onclick = () => player.zoomTime(2);
    $("#charts").append(card);
  }

  get subject() {
    return this.subjects[this.menu.selectedIndex];
  }

  set subject(subject) {
    this.menu.selectedIndex = this.subjects.indexOf(subject);
  }

  zoom(point, factor) {
    this.player.zoomTime(factor, this.position(point));
  }

  /** The chosen individual at a moment. Stills of one specimen each make one series. */
  body(moment) {
    const { recording, who } = this.player;
    const { isVideo, crowd, individuals, nRows } = recording;
    const isAnybody = !isVideo && (crowd === 1 || individuals.length === nRows);
    return recording.body(moment, who) ?? (isAnybody ? recording.bodies(moment)?.[0] : undefined);
  }

  readings(moment) {
    const { recording, who } = this.player;
    const body = this.body(moment);
    return body ? readings(this.subject, body) : [absenceText(recording, who)];
  }

  describe({ moment }) {
    const { recording } = this.player;
    if (!recording.bodies(moment)) return [];
    const who = this.body(moment)?.who;
    const events = recording
      .events(who, moment)
      .map((event) => key(COLOURS.contact, eventName(event)));
    return [joined(this.when(moment), nameOf(recording, who)), ...this.readings(moment), ...events];
  }

  draw() {
    const { pen, subject, player, card } = this;
    pen.canvas.ariaLabel = subject.label;
    $("small", card).textContent = subject.note;
    $(".readout", card).replaceChildren(...this.readings(player.moment));
    pen.clear();
    if (!pen.width) return;
    if (this.sampled !== subject) [this.sampled, this.samples] = [subject, new WeakMap()];
    const { layers, runs } = player.recording;
    const [eventsHigh, contactsHigh] = [
      runs.events.length ? 10 : 0,
      layers.at(-1).has.contact ? 2 * LANE : 0,
    ];
    const lanes = eventsHigh + contactsHigh;
    this.bottom = pen.height - TICKS_HIGH - lanes;
    const pieces = this.pieces();
    const samples = pieces.flat();
    this.drawAxes(samples);
    pen.within([this.left, 0, this.width, pen.height], () => {
      this.drawLane(samples, ({ isDoubt }) => isDoubt, 0, 3, COLOURS.doubt);
      for (const side of contactsHigh ? [0, 1] : []) {
        const y = this.bottom + 3 + eventsHigh + side * LANE;
        this.drawLane(samples, ({ rests }) => rests[side], y, LANE - 2, SIDE_COLOURS[side + 1]);
      }
      // Under the curves, where it cannot hide a spike of one frame.
      pen.box(this.x(player.moment) - 0.5, 0, 1, this.bottom + lanes, COLOURS.text, 0.75);
      const pointed = player.pointed?.part instanceof Chart ? player.pointed.subject.moment : NaN;
      pen.box(this.x(pointed) - 0.5, 0, 1, this.bottom, COLOURS.text, 0.3);
      subject.series.forEach(({ band, colour }, s) => band && this.drawBand(pieces, s, colour));
      subject.series.forEach(({ colour }, s) =>
        this.drawCurve(pieces, s, colour, [player.moment, pointed]),
      );
      this.drawEvents(pen, this.bottom + 4);
    });
  }

  /** What there is to plot of a body. It is kept, since playing plots each body many times. */
  sample(m, body) {
    if (!this.samples.has(body)) {
      const last = this.player.recording.layers.at(-1);
      this.samples.set(body, {
        m,
        isDoubt: body.get(last, "unfamiliar")?.[0],
        rests: last.has.contact && [1, 2].map((side) => contactOf(body, last, side) > 0.5),
        series: this.sampled.series.map(({ value, band, isMarked, isUnsure }) => ({
          value: value(body),
          band: band ? band(body) : [],
          isMarked: isMarked?.(body),
          isUnsure: isUnsure?.(body),
        })),
      });
    }
    return this.samples.get(body);
  }

  /** The chosen individual's samples in the window, cut where a line should not join them. */
  pieces() {
    const { recording, window } = this.player;
    const [start, stop] = recording.between(window);
    const pieces = [];
    for (let m = Math.max(start - 1, 0); m < Math.min(stop + 1, recording.length); m++) {
      const [body, earlier] = [this.body(m), pieces.at(-1)?.at(-1)];
      if (!body) continue;
      if (!earlier || !recording.isContinuous(earlier.m, m)) pieces.push([]);
      pieces.at(-1).push(this.sample(m, body));
    }
    return pieces;
  }

  /** Fit the scale to the values, other than unsure ones, and draw both axes. */
  drawAxes(samples) {
    const { pen, subject, bottom } = this;
    let [least, most] = subject.limits ?? [Infinity, -Infinity];
    for (const { value, band, isUnsure } of samples.flatMap(({ series }) => series)) {
      for (const each of isUnsure ? [] : [value, ...band]) {
        if (each < least) least = each;
        if (each > most) most = each;
      }
    }
    const range = Math.max(most - least, 4 * 10 ** -(subject.digits ?? 2), 1e-9 * Math.abs(most));
    const [fine, step] = [roundStep(range / 25), roundStep((range * 22) / (bottom - TOP))];
    const low = Math.floor(((least + most) / 2 - range / 2) / fine + 1e-6) * fine;
    const high = Math.ceil(((least + most) / 2 + range / 2) / fine - 1e-6) * fine;
    this.y = (value) =>
      clamp(bottom - ((value - low) / (high - low)) * (bottom - TOP), TOP - 3, bottom + 1);
    const levels = [];
    for (let i = Math.ceil(low / step); i * step <= high + fine / 99; i++) levels.push(i * step);
    const text = (level) => fixed(level, digitsFor(100 * step)) + (subject.unit === "°" ? "°" : "");
    this.left = Math.max(48, ...levels.map((level) => pen.measure(text(level)) + 12));
    for (const level of levels) {
      pen.box(this.left, Math.round(this.y(level)), this.width, 1, COLOURS.line, level ? 0.6 : 1);
      pen.text(text(level), this.left - 6, this.y(level) + 4, COLOURS.quiet, "right");
    }
    for (const { x, label } of this.ticks()) {
      pen.box(Math.round(x), TOP, 1, bottom - TOP, COLOURS.line, 0.4);
      if (x + pen.measure(label) / 2 < pen.width)
        pen.text(label, x, pen.height - 7, COLOURS.quiet, "center");
    }
  }

  drawLane(samples, test, y, height, colour) {
    for (const run of runsOf(samples, test, (a, b) => b.m - a.m === 1)) {
      this.span(this.pen, { start: run[0].m, last: run.at(-1).m }, y, height, colour);
    }
  }

  drawBand(pieces, s, colour) {
    const { pen } = this;
    const isKnown = ({ series }) => series[s].band.every(Number.isFinite);
    for (const run of pieces.flatMap((piece) => runsOf(piece, isKnown))) {
      const edge = (end) => run.map(({ m, series }) => [this.x(m), this.y(series[s].band[end])]);
      const [lows, highs] = [edge(0), edge(1)];
      pen.lines(run.length > 1 ? [lows, highs] : [[lows[0], highs[0]]], colour, 1, 0.45);
      pen.polygon([...lows, ...highs.reverse()], colour, 0.14);
    }
  }

  /** With a larger dot at each of the `current` moments. */
  drawCurve(pieces, s, colour, current) {
    const { pen } = this;
    const point = ({ m, series }) => [this.x(m), this.y(series[s].value)];
    const isSure = ({ series }) => Number.isFinite(series[s].value) && !series[s].isUnsure;
    const runs = pieces.flatMap((piece) => runsOf(piece, isSure));
    pen.lines(
      runs.map((run) => run.map(point)),
      colour,
      colour === COLOURS.repair ? 1.2 : 2,
    );
    for (const run of runs) if (run.length === 1) pen.circle(point(run[0]), 2.2, colour);
    for (const sample of pieces.flat()) {
      const [{ isMarked, isUnsure }, isCurrent] = [sample.series[s], current.includes(sample.m)];
      if (isCurrent) pen.circle(point(sample), 5, COLOURS.page);
      if (!isCurrent && !isMarked) continue;
      pen.circle(
        point(sample),
        isCurrent ? 3.5 : 2.2,
        isMarked ? COLOURS.repair : colour,
        1,
        isUnsure ? 1.2 : 0,
      );
    }
  }
}

/** The unbroken runs of items that pass a test. */
function runsOf(items, test, isNext = () => true) {
  const runs = [];
  items.forEach((item, i) => {
    if (!test(item)) return;
    if (i && runs.at(-1)?.at(-1) === items[i - 1] && isNext(items[i - 1], item))
      runs.at(-1).push(item);
    else runs.push([item]);
  });
  return runs;
}

/** The first charts: angles where there are any, and else the most repaired keypoint. */
function makeCharts(player) {
  const groups = subjectsOf(player.recording);
  const all = groups.flatMap(([, subjects]) => subjects);
  const [first] = player.recording.layers;
  const k = first.byKeypoint.indexOf(Math.max(...first.byKeypoint));
  const isAngle = (start) => all.find(({ label, unit }) => unit === "°" && label.startsWith(start));
  const angles = first.dims === 3 && first.reasons ? [] : ["Knee", "Hip"].map(isAngle);
  const wanted = [...angles, ...all.filter(({ place }) => place?.layer === first && place.k === k)];
  return wanted
    .filter(Boolean)
    .slice(0, 2)
    .map((subject) => new Chart(player, groups, subject));
}

/**
 * Plot a keypoint on the charts that show one, or else on the last. Its coordinates are taken by
 * the size of their repair, and a chart of trust stays one.
 */
function plotKeypoint(charts, { layer, k }, body) {
  const old = body.place(layer, k, layer.has.oldPoints);
  const moves = body.place(layer, k).map((value, c) => Math.abs(value - old[c]) || 0);
  const showing = charts.filter((chart) => chart.subject.place);
  const plotting = showing.length ? showing : charts.slice(-1);
  const isTrust = (chart) => chart.subject.place?.c === "trust";
  const axes = [...moves.keys()].sort((a, b) => moves[b] - moves[a]);
  const wanted = axes.slice(0, plotting.filter((chart) => !isTrust(chart)).length).sort();
  for (const chart of plotting) {
    const own = chart.subjects.filter(({ place }) => place?.layer === layer && place.k === k);
    const c = isTrust(chart) ? "trust" : wanted.shift();
    chart.subject = own.find(({ place }) => place.c === c) ?? own[0];
  }
}
