// Strips along time, which scrub when dragged, and the marks on them.

const MARKS = [
  { name: "repairs", label: "Repair", plural: "repairs", colour: COLOURS.repair, shortcut: "r" },
  { name: "unfamiliar", label: "Doubt", plural: "doubts", colour: COLOURS.doubt, shortcut: "d" },
];
const MISSING = { name: "missing", plural: "gaps", colour: COLOURS.quiet };

/**
 * Each unbroken run of marked moments: its `start`, `stop`, and `peak` by `severity`.
 * Where a count rises, another fault has begun, and so does another run.
 */
function runsOf(values, severity = values) {
  const runs = [];
  values.forEach((value, moment) => {
    if (!value) return;
    if (value > (values[moment - 1] ?? 0)) runs.push({ start: moment, peak: moment });
    const run = runs.at(-1);
    run.stop = moment + 1;
    if (severity[moment] > severity[run.peak]) run.peak = moment;
  });
  return runs;
}

/** A canvas that spans the moments `range()`. */
class Strip {
  constructor(player, canvas, range) {
    Object.assign(this, { player, range, pen: new Pen(canvas) });
    const scrub = (event) => {
      const [start, stop] = range();
      const along = clamp(event.offsetX / canvas.clientWidth, 0, 0.99999);
      player.go(start + Math.floor(along * (stop - start)));
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      scrub(event);
    };
    canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && scrub(event);
  }

  /** Where a moment's left edge is. */
  x(moment) {
    const [start, stop] = this.range();
    return ((moment - start) / (stop - start)) * this.pen.width;
  }

  drawPlayhead() {
    this.pen.box(this.x(this.player.moment + 0.5) - 1, 0, 2, this.pen.height, COLOURS.text);
  }
}

/** Repairs as bars, unfamiliar frames as a band, and missing points in grey. */
class MarkStrip extends Strip {
  constructor(player, canvas, range) {
    super(player, canvas, range);
    this.backing = new Pen(make("canvas", {}));
  }

  draw() {
    const { pen, backing, player } = this;
    pen.clear();
    if (!pen.width) return;
    const state = [pen.width, devicePixelRatio, ...this.range()].join();
    if (state !== this.state) this.drawMarks(); // for an hour, too slow to do at every frame
    this.state = state;
    pen.picture(backing.canvas, 0, 0, pen.width, pen.height);
    const [left, right] = player.window.map((moment) => this.x(moment));
    if (right - left < pen.width - 1) pen.box(left, 0, right - left, pen.height, COLOURS.text, 0.13);
    this.drawPlayhead();
  }

  drawMarks() {
    const { backing: pen } = this;
    const { repairs, missing, unfamiliar, clip } = this.player.recording.marks;
    const [start, stop] = this.range();
    pen.clear(this.pen.width, this.pen.height);
    const n = Math.min(stop - start, Math.floor(pen.width / 2));
    const wide = pen.width / n;
    const edge = (i) => start + Math.floor((i * (stop - start)) / n);
    const means = (values) =>
      Array.from({ length: values ? n : 0 }, (_, i) => {
        const part = values.subarray(edge(i), edge(i + 1));
        return part.reduce((sum, value) => sum + value) / part.length;
      });
    const [floor, room] = [pen.height - 6, pen.height - 21];
    const bars = (heights, colour, alpha, least) => {
      const most = Math.max(least, ...heights);
      heights.forEach((value, i) => {
        const tall = 2 + (room - 2) * Math.sqrt(value / most);
        if (value) pen.box(i * wide, floor - tall, wide - (wide > 4), tall, colour, alpha);
      });
    };
    bars(means(missing), MISSING.colour, 0.3, this.player.recording.layers[0].keypoints.length);
    bars(means(repairs), COLOURS.repair, 0.9, 1);
    means(unfamiliar).forEach((value, i) => {
      if (value) pen.box(i * wide, floor + 1, wide, 5, COLOURS.doubt, 0.5 + Math.min(value, 0.5));
    });
    for (let i = 1; i < n && clip[stop - 1] - clip[start] < n / 3; i++) {
      if (clip[edge(i)] !== clip[edge(i - 1)]) pen.box(i * wide, 14, 1, floor - 8, COLOURS.quiet, 0.6);
    }
    this.drawTicks();
  }

  /** Times where they are known and run on; else frame numbers. */
  drawTicks() {
    const { backing: pen } = this;
    const { recording } = this.player;
    const { frame, clip } = recording.marks;
    const [start, stop] = this.range();
    const isOneClip = clip[start] === clip[stop - 1];
    const isTimed = recording.seconds(stop - 1) > recording.seconds(start);
    const value = (m) => (!isOneClip ? m : isTimed ? recording.seconds(m) : frame[m]);
    const least = ((value(stop - 1) - value(start)) * 110) / pen.width;
    let step = roundStep(Math.max(least, isOneClip && isTimed ? 0.1 : 1));
    if (isOneClip && isTimed && least > 10) step = least > 30 ? 60 * Math.ceil(roundStep(least / 60)) : 30;
    for (let i = Math.ceil(value(start) / step); i * step <= value(stop - 1); i++) {
      const m = start + firstWhere(stop - start - 1, (j) => value(start + j) >= i * step - 1e-4);
      let label = isTimed ? clockText(i * step, step < 1 ? 1 : 0) : String(frame[m]);
      if (!isOneClip) label = `clip ${recording.clips[clip[m]]}`.slice(0, 16);
      pen.box(this.x(m + 0.5), 0, 1, 11, COLOURS.quiet, 0.6);
      pen.text(label, this.x(m + 0.5) + 4, 11);
    }
  }
}
