// What is being shown, and the clock that moves it on.

const [LEAST_SPAN, USUAL_SPAN, MOST_SPAN] = [20, 240, 3200]; // usual steps that the charts show

class Player {
  constructor(recording) {
    const [from, to] = recording.extent;
    Object.assign(this, {
      recording,
      footage: new Footage(recording, () => this.change()),
      parts: [], // each has `draw(bodies, chosen)`
      views: [],
      charts: [],
      moment: 0,
      who: 0,
      isPlaying: false,
      window: [from, to - from < 1.5 * USUAL_SPAN ? to : from + USUAL_SPAN], // of the axis
      view: null, // the one that a small screen shows
      stage: "Both",
      hypothesis: "all", // or "none", or its number from 1
      showsErrors: true,
      picked: null, // a keypoint to plot and name: `{layer, k, isNew}`
      pointed: null, // what the tip is about: `{part, subject, at}`
      visited: null, // such as "repair 3 of 52", after a jump
    });
    recording.onload = () => this.change();
    new ResizeObserver(() => this.change()).observe($("#views"));
    for (const type of ["pointerdown", "keydown", "scroll"]) {
      addEventListener(type, () => this.pointed && this.change(() => (this.pointed = null)), true);
    }
  }

  get span() {
    return this.window[1] - this.window[0];
  }

  /** Do something, and draw the outcome at the screen's next refresh. */
  change(action) {
    action?.();
    this.isStale = true;
    this.request ??= requestAnimationFrame((time) => this.refresh(time));
  }

  refresh(time) {
    const { isStale, moment } = this;
    this.isStale = false;
    this.request = this.isPlaying ? requestAnimationFrame((next) => this.refresh(next)) : null;
    if (this.isPlaying) this.advance(time);
    if (isStale || moment !== this.moment) this.draw();
  }

  advance(time) {
    const { period, axis, extent } = this.recording;
    const seconds = Math.min((time - (this.time ?? time)) / 1000, 0.25);
    this.time = time;
    this.position =
      (this.position + (seconds * $("#speed").value) / period) % (extent[1] - extent[0]);
    this.moment = firstWhere(axis.length, (m) => axis[m] > this.position) - 1;
    this.reveal(0.6);
  }

  play(isPlaying = !this.isPlaying) {
    const position = this.recording.axis[this.moment];
    this.change(() => Object.assign(this, { isPlaying, position, time: null, visited: null }));
  }

  go(moment) {
    this.moment = clamp(moment, 0, this.recording.length - 1);
    this.play(false);
    this.reveal();
  }

  /** Choose an individual, and go to them if they are not in this frame. */
  choose(who) {
    const moment = this.recording.nearestWith(who, this.moment);
    this.change(() => Object.assign(this, { who, visited: null }));
    if (moment !== this.moment) this.go(moment);
  }

  pick(who, layer, k) {
    this.change(() => Object.assign(this, { who, picked: { layer, k, isNew: true } }));
  }

  /** Go to a run, and choose its individual. A repair's keypoint is plotted. */
  visit(run, moment) {
    this.who = run.who;
    this.go(moment);
    if (run.cause) this.pick(run.who, this.recording.layers[0], run.keypoint);
  }

  /** Go to where the next run of a kind begins, or with a `direction` of -1, the one before. */
  jump({ name, noun }, direction) {
    const runs = this.recording.runs[name];
    const order = (i) => runs[i].start - this.moment || runs[i].who - this.who;
    const next = firstWhere(runs.length, (i) => (direction > 0 ? order(i) > 0 : order(i) >= 0));
    const index = (next - (direction < 0) + runs.length) % runs.length;
    this.visit(runs[index], runs[index].start);
    this.visited = `${noun} ${(index + 1).toLocaleString("en")} of ${runs.length.toLocaleString("en")}`;
  }

  /** Centre the charts on the playhead if it has left them, or scroll once it is past `most`. */
  reveal(most = 1) {
    const {
      span,
      window: [from, to],
    } = this;
    const position = this.recording.axis[this.moment];
    const isInside = from <= position && position <= to;
    this.showTime(isInside ? Math.max(from, position - most * span) : position - span / 2, span);
  }

  /** Magnify the charts about a place on the axis. */
  zoomTime(factor, about = this.recording.axis[this.moment]) {
    const span = clamp(this.span / factor, LEAST_SPAN, MOST_SPAN);
    this.change(() => this.showTime(about - ((about - this.window[0]) * span) / this.span, span));
  }

  showTime(from, span) {
    const [first, last] = this.recording.extent;
    from = clamp(from, first, last - span);
    this.window = [from, Math.min(from + span, last)];
  }

  draw() {
    const { recording, moment, isPlaying, footage, picked, pointed } = this;
    $("#play").ariaLabel = isPlaying ? "Pause" : "Play";
    const [start, stop] = recording.between(this.window);
    recording.keep(Math.min(start, moment), Math.max(stop, moment));
    const bodies = recording.bodies(moment);
    if (!bodies) return; // the last picture stays until the block has been unpacked
    footage.follow(recording.marks.seconds[moment], isPlaying * $("#speed").value);
    // Among stills, or with one body at a time, the choice passes to whoever is shown.
    const passes = !recording.isVideo || recording.crowd === 1;
    const chosen = recording.body(moment, this.who) ?? (passes ? bodies[0] : undefined);
    this.who = chosen?.who ?? this.who;
    if (picked?.isNew && chosen) plotKeypoint(this.charts, picked, chosen);
    for (const part of this.parts) part.draw(bodies, chosen);
    if (picked) picked.isNew = false;
    showTip(pointed?.at, pointed?.subject && pointed.part.describe(pointed.subject));
  }
}
