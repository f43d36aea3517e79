// Canvases along time, which scrub when dragged, and the timeline of the whole recording.

const TICK_ROOM = 90; // pixels between labels, at least

/** Spans `range()` of the recording's axis, from `left` pixels to `right` short of its edge. */
class Strip {
  constructor(player, canvas, range) {
    Object.assign(this, { player, range, pen: new Pen(canvas), left: 0, right: 0 });
    listen(player, this);
  }

  get width() {
    return this.pen.width - this.left - this.right;
  }

  /** Where a moment is, or something `offset` usual steps from it. */
  x(moment, offset = 0) {
    const [from, to] = this.range();
    return (
      this.left + ((this.player.recording.axis[moment] + offset - from) / (to - from)) * this.width
    );
  }

  /** The place on the axis at a point. */
  position([x]) {
    const [from, to] = this.range();
    return from + clamp((x - this.left) / this.width, 0.0001, 0.9999) * (to - from);
  }

  at(point) {
    return { moment: nearest(this.player.recording.axis, this.position(point)) };
  }

  tap(point) {
    this.player.go(this.at(point).moment);
  }

  drag(point) {
    this.tap(point);
  }

  /** A box over the moments from `start` to `last`. */
  span(pen, { start, last }, y, height, colour) {
    const left = Math.floor(this.x(start, -0.5));
    pen.box(left, y, Math.ceil(this.x(last, 0.5)) - left, height, colour);
  }

  /** A triangle at each of the chosen individual's events, down for an arrival, if there is room. */
  drawEvents(pen, top) {
    const { recording, who } = this.player;
    const events = recording.events(who, ...recording.between(this.range()));
    for (const { start, kind, side } of events.length < this.width / 5 ? events : []) {
      const [base, tip] =
        kind === "foot_strike" || kind === "landing" ? [top, top + 7] : [top + 7, top];
      const x = this.x(start);
      pen.polygon(
        [
          [x - 4, base],
          [x + 4, base],
          [x, tip],
        ],
        COLOURS[side] ?? COLOURS.contact,
        1,
      );
    }
  }

  /** The heading of a tip. */
  when(moment) {
    const { recording } = this.player;
    return joined(capitalised(frameText(recording, moment)), whenText(recording, moment));
  }

  /** The x and label of round times where those are known, or else frames, or else clips. */
  ticks() {
    const { recording } = this.player;
    const { frame, seconds, clip } = recording.marks;
    const [start, stop] = recording.between(this.range());
    if (start >= stop) return [];
    const isOneClip = clip[start] === clip[stop - 1];
    const isTimed = isOneClip && recording.isTimed;
    const value = (m) => (isTimed ? seconds[m] : isOneClip ? frame[m] : m);
    const least = ((value(stop - 1) - value(start)) * TICK_ROOM) / this.width;
    let step = roundStep(Math.max(least, isTimed ? 0.01 : 1));
    if (isTimed && least > 10) step = least > 30 ? 60 * Math.ceil(roundStep(least / 60)) : 30;
    const ticks = [];
    for (let i = Math.ceil(value(start) / step); i * step <= value(stop - 1); i++) {
      const m = start + firstWhere(stop - start - 1, (j) => value(start + j) >= i * step - 1e-4);
      const early = isTimed ? (seconds[m] - i * step) / recording.period : 0;
      let label = isTimed
        ? clockText(i * step, step < 0.1 ? 2 : step < 1 ? 1 : 0)
        : String(frame[m]);
      if (!isOneClip) label = `clip ${recording.clips[clip[m]]}`.slice(0, 12);
      const x = this.x(m, -early);
      const isInPause = m > 0 && x < this.x(m - 1);
      if (!isInPause && !(x - ticks.at(-1)?.x < TICK_ROOM / 2)) ticks.push({ x, label });
    }
    return ticks;
  }
}

/** Repairs as bars over missing points in grey. Below: doubts, and where the chosen individual is. */
class Timeline extends Strip {
  constructor(player) {
    super(player, $("#timeline"), () => player.recording.extent);
    this.backing = new Pen(make("canvas", {}));
    const { frame } = player.recording.marks;
    this.pen.canvas.setAttribute(
      "aria-valuemin",
      frame.reduce((a, b) => Math.min(a, b)),
    );
    this.pen.canvas.setAttribute(
      "aria-valuemax",
      frame.reduce((a, b) => Math.max(a, b)),
    );
  }

  describe({ moment }) {
    const { recording } = this.player;
    const [repairs, doubts, missing] = ["repairs", "doubts", "missing"].map(
      (k) => recording.marks[k]?.[moment],
    );
    return [
      this.when(moment),
      repairs && key(COLOURS.repair, `${counted(repairs, "point")} ${repairWords(recording).done}`),
      doubts && key(COLOURS.doubt, counted(doubts, "unfamiliar pose")),
      missing && key(COLOURS.quiet, `${counted(missing, "point")} missing or unsure`),
      ...recording
        .events(this.player.who, moment)
        .map((event) => key(COLOURS.contact, eventName(event))),
    ];
  }

  draw() {
    const { pen, backing, player } = this;
    const { axis, extent, marks } = player.recording;
    pen.canvas.setAttribute("aria-valuenow", marks.frame[player.moment]);
    pen.clear();
    if (!pen.width) return;
    const state = [pen.width, pen.height, devicePixelRatio, player.who].join();
    if (state !== this.state) this.drawMarks(); // for an hour, too slow to do at every frame
    this.state = state;
    const [left, right] = player.window.map((end) => this.x(0, end - axis[0]));
    if (player.span < extent[1] - extent[0])
      pen.box(left, 0, right - left, pen.height, COLOURS.text, 0.09);
    const x = this.x(player.moment);
    pen.box(x - 1, 14, 2, pen.height, COLOURS.text); // under the marks, so that it hides none
    pen.picture(backing.canvas, 0, 0, pen.width, pen.height);
    pen.polygon(
      [
        [x - 5, 12],
        [x + 5, 12],
        [x, 19],
      ],
      COLOURS.text,
      1,
    );
  }

  drawMarks() {
    const { backing: pen } = this;
    const { recording, who } = this.player;
    const {
      marks,
      runs,
      extent: [from, to],
    } = recording;
    pen.clear(this.pen.width, this.pen.height);
    const isCrowded = to - from > pen.width / 2; // then moments share a bar
    const n = isCrowded ? Math.floor(pen.width / 2) : recording.length;
    const bins = Array.from({ length: n }, (_, i) =>
      isCrowded
        ? recording.between([i, i + 1].map((j) => from + ((to - from) * j) / n))
        : [i, i + 1],
    );
    const [floor, room] = [pen.height - 7, pen.height - 23];
    const wide = Math.max(pen.width / (to - from), 2);
    const bars = (values, colour, alpha, least) => {
      if (!values) return;
      const means = bins.map(([a, b]) =>
        values.subarray(a, b).reduce((sum, each) => sum + each / (b - a), 0),
      );
      const most = Math.max(least, ...means);
      means.forEach((mean, i) => {
        const tall = 3 + (room - 3) * Math.sqrt(mean / most);
        const x = isCrowded ? (i * pen.width) / n : this.x(i, -0.5);
        if (mean) pen.box(x, floor - tall, wide - (wide > 4), tall, colour, alpha);
      });
    };
    bars(
      marks.missing,
      COLOURS.quiet,
      0.22,
      recording.layers[0].keypoints.length * recording.crowd,
    );
    bars(marks.repairs, COLOURS.repair, 0.9, 1);
    this.drawEvents(pen, Math.min(19, floor - 8));
    for (const run of runs.doubts) this.span(pen, run, floor + 1, 3, COLOURS.doubt);
    for (const run of recording.individuals.length > 1 ? runs.presence : []) {
      if (run.who === who) this.span(pen, run, floor + 5, 2, COLOURS.quiet);
    }
    for (let m = 1; m < recording.length && marks.clip.at(-1) < pen.width / 6; m++) {
      if (marks.clip[m] !== marks.clip[m - 1])
        pen.box(this.x(m, -0.5), 14, 1, floor - 8, COLOURS.quiet, 0.6);
    }
    for (const { x, label } of this.ticks()) {
      if (x + 4 + pen.measure(label) > pen.width) continue;
      pen.box(x, 0, 1, 11, COLOURS.line);
      pen.text(label, x + 4, 11);
    }
  }
}
