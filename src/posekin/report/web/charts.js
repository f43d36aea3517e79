// Plots along time for the chosen individual. Labels have margins of their own.

const [TOP, TICKS_HIGH, LANE] = [8, 22, 6]; // pixels

class Chart extends Strip {
  constructor(player, groups, subject) {
    const card = fromTemplate("#chart");
    super(player, $("canvas", card), () => player.window);
    Object.assign(this, { card, menu: $("select", card), left: 48, right: 12 });
    this.subjects = groups.flatMap(([, subjects]) => subjects);
    const options = (subjects) => subjects.map(({ label }) => new Option(label));
    this.menu.append(...groups.map(([label, subjects]) => make("optgroup", { label }, ...options(subjects))));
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
    const events = eventsAt(recording, moment, who).map(({ name }) => key(COLOURS.contact, name));
    return [joined(this.when(moment), nameOf(recording, who)), ...this.readings(moment), ...events];
  }

  draw() {
    const { pen, subject, player, card } = this;
    pen.canvas.ariaLabel = subject.label;
    $("small", card).textContent = subject.note;
    $(".readout", card).replaceChildren(...this.readings(player.moment));
    pen.clear();
    if (!pen.width) return;
    const last = player.recording.layers.at(-1);
    const lanes = last.has.contact ? 2 * LANE + 4 : 0;
    this.bottom = pen.height - TICKS_HIGH - lanes;
    const pieces = this.pieces();
    const samples = pieces.flat();
    this.drawAxes(samples);
    pen.within([this.left, 0, this.width, pen.height], () => {
      for (const { m, body } of samples) {
        const own = { start: m, last: m };
        if (body.get(last, "unfamiliar")?.[0]) this.span(pen, own, 0, 3, COLOURS.doubt);
        for (const side of lanes ? [1, 2] : []) {
          const y = this.bottom + 5 + (side - 1) * LANE;
          if (contactOf(body, last, side) > 0.5) this.span(pen, own, y, LANE - 2, SIDE_COLOURS[side]);
        }
      }
      this.drawEvents();
      // Under the curves, where it cannot hide a spike of one frame.
      pen.box(this.x(player.moment) - 0.5, 0, 1, this.bottom + lanes, COLOURS.text, 0.75);
      const pointed = player.pointed?.part instanceof Chart && player.pointed.subject.moment;
      if (pointed !== false) pen.box(this.x(pointed) - 0.5, 0, 1, this.bottom, COLOURS.text, 0.3);
      for (const series of subject.series) if (series.band) this.drawBand(series, pieces);
      for (const series of subject.series) this.drawCurve(series, pieces, [player.moment, pointed]);
    });
  }

  /** The chosen individual's moments in the window, cut where a line should not join them. */
  pieces() {
    const { recording, window } = this.player;
    const [start, stop] = recording.between(window);
    const pieces = [];
    for (let m = Math.max(start - 1, 0); m < Math.min(stop + 1, recording.length); m++) {
      const [body, earlier] = [this.body(m), pieces.at(-1)?.at(-1)];
      if (!body) continue;
      if (!earlier || !recording.isContinuous(earlier.m, m)) pieces.push([]);
      pieces.at(-1).push({ m, x: this.x(m), body });
    }
    return pieces;
  }

  /** Fit the scale to the values, other than unsure ones, and draw both axes. */
  drawAxes(samples) {
    const { pen, subject, bottom } = this;
    let [least, most] = subject.limits ?? [Infinity, -Infinity];
    for (const { value, band, isUnsure } of subject.series) {
      for (const { body } of samples.filter(({ body }) => !isUnsure?.(body))) {
        const known = [value(body), ...(band ? band(body) : [])].filter(Number.isFinite);
        [least, most] = [Math.min(least, ...known), Math.max(most, ...known)];
      }
    }
    const range = Math.max(most - least, 4 * 10 ** -(subject.digits ?? 2), 1e-9 * Math.abs(most));
    const [fine, step] = [roundStep(range / 25), roundStep((range * 22) / (bottom - TOP))];
    const low = Math.floor(((least + most) / 2 - range / 2) / fine + 1e-6) * fine;
    const high = Math.ceil(((least + most) / 2 + range / 2) / fine - 1e-6) * fine;
    this.y = (value) => clamp(bottom - ((value - low) / (high - low)) * (bottom - TOP), TOP - 3, bottom + 1);
    const levels = [];
    for (let i = Math.ceil(low / step); i * step <= high + fine / 99; i++) levels.push(i * step);
    const text = (level) => fixed(level, digitsFor(100 * step)) + (subject.unit === "°" ? "°" : "");
    this.left = Math.max(48, ...levels.map((level) => pen.measure(text(level)) + 12));
    for (const level of levels) {
      pen.box(this.left, Math.round(this.y(level)), this.width, 1, COLOURS.line, level ? 0.6 : 1);
      pen.text(text(level), this.left - 6, this.y(level) + 4, COLOURS.quiet, "right");
    }
    for (const sample of samples) sample.x = this.x(sample.m);
    for (const { x, label } of this.ticks()) {
      pen.box(Math.round(x), TOP, 1, bottom - TOP, COLOURS.line, 0.4);
      if (x + pen.measure(label) / 2 < pen.width) pen.text(label, x, pen.height - 7, COLOURS.quiet, "center");
    }
  }

  /** A line at each event, with a triangle that points down for a landing and up for a leaving. */
  drawEvents() {
    const { pen, bottom } = this;
    const { recording, who, window } = this.player;
    const [start, stop] = recording.between(window);
    for (const event of recording.runs.events) {
      if (event.who !== who || event.start < start || event.start >= stop) continue;
      const { side, isDown } = recording.events[event.number];
      const [x, colour] = [this.x(event.start), COLOURS[side] ?? COLOURS.contact];
      const [base, tip] = isDown ? [bottom - 4, bottom + 3] : [bottom + 3, bottom - 4];
      pen.polygon([[x - 4, base], [x + 4, base], [x, tip]], colour, 1);
    }
  }

  drawBand({ band, colour }, pieces) {
    const { pen } = this;
    for (const piece of pieces) {
      let [lows, highs] = [[], []];
      for (const { x, body } of [...piece, {}]) {
        const [low, high] = body ? band(body).map(this.y) : [];
        if (Number.isFinite(low + high)) {
          lows.push([x, low]);
          highs.push([x, high]);
          continue;
        }
        if (lows.length === 1) pen.lines([[lows[0], highs[0]]], colour, 1, 0.5);
        pen.lines([lows, highs], colour, 1, 0.45);
        pen.polygon([...lows, ...highs.reverse()], colour, 0.14);
        [lows, highs] = [[], []];
      }
    }
  }

  /** With a larger dot at each of the `current` moments. */
  drawCurve({ value, colour, isMarked, isUnsure }, pieces, current) {
    const { pen } = this;
    for (const piece of pieces) {
      const points = piece.map(({ x, body }) => [x, this.y(value(body))]);
      const path = points.map((point, i) => (isUnsure?.(piece[i].body) ? [NaN, NaN] : point));
      pen.lines([path], colour, isUnsure ? 1.2 : 2);
      piece.forEach(({ m, body }, i) => {
        const isAlone = !Number.isFinite(path[i - 1]?.[1]) && !Number.isFinite(path[i + 1]?.[1]);
        const [isCurrent, isHollow] = [current.includes(m), Boolean(isUnsure?.(body))];
        const tint = isMarked?.(body) ? COLOURS.repair : colour;
        if (isCurrent) pen.circle(points[i], 5, COLOURS.page);
        if (isCurrent || isMarked?.(body) || (isAlone && !isHollow)) {
          pen.circle(points[i], isCurrent ? 3.5 : 2.2, tint, 1, isHollow * 1.2);
        }
      });
    }
  }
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
  return wanted.filter(Boolean).slice(0, 2).map((subject) => new Chart(player, groups, subject));
}

/** Plot a keypoint on the charts that show one, or else on the last, first along its largest repair. */
function plotKeypoint(charts, { layer, k }, body) {
  const old = body.place(layer, k, layer.has.oldPoints);
  const moves = body.place(layer, k).map((value, c) => Math.abs(value - old[c]) || 0);
  const axes = [...moves.keys()].sort((a, b) => moves[b] - moves[a]);
  const showing = charts.filter((chart) => chart.subject.place);
  const plotting = showing.length ? showing : charts.slice(-1);
  const wanted = axes.slice(0, plotting.filter((chart) => chart.subject.place?.c !== undefined).length || 1).sort();
  for (const chart of plotting) {
    const c = chart.subject.place && chart.subject.place.c === undefined ? undefined : wanted.shift();
    chart.subject = chart.subjects.find(({ place }) => place?.layer === layer && place.k === k && place.c === c) ?? chart.subject;
  }
}
