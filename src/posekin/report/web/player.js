// What is being shown, the clock that moves it on, and the controls that change it.

const STILLS_PER_SECOND = 2;
const USUAL_FPS = 30;
const [LEAST_SPAN, USUAL_SPAN, MOST_SPAN] = [30, 400, 3200]; // moments that the charts show

class Player {
  constructor(recording) {
    const { marks, length } = recording;
    Object.assign(this, { recording, moment: 0, who: 0, stage: "Both", hypothesis: null });
    this.window = [0, length <= 1.5 * USUAL_SPAN ? length : USUAL_SPAN];
    this.runs = {
      repairs: runsOf(marks.repairs ?? [], marks.severity),
      unfamiliar: runsOf(marks.unfamiliar ?? []),
    };
    this.parts = []; // each has `draw(bodies, chosen)`
    this.charts = [];
    this.isPlaying = false;
    this.footage = new Footage(recording, () => this.change());
    recording.onload = () => this.change();
    new ResizeObserver(() => this.change()).observe($("#views"));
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
    const { isVideo, fps, pace, length } = this.recording;
    const rate = isVideo ? (fps ?? USUAL_FPS) / pace : STILLS_PER_SECOND;
    const seconds = Math.min((time - (this.time ?? time)) / 1000, 0.25);
    this.time = time;
    this.position = (this.position + seconds * rate * $("#speed").value) % length;
    this.moment = Math.floor(this.position);
    this.reveal(0.6);
  }

  play(isPlaying = !this.isPlaying) {
    this.change(() => Object.assign(this, { isPlaying, position: this.moment, time: null }));
  }

  go(moment) {
    this.moment = clamp(moment, 0, this.recording.length - 1);
    this.play(false);
    this.reveal();
  }

  /** Go to a marked moment, and choose the individual that the mark is about. */
  visit(moment) {
    this.who = this.recording.marks.who[moment];
    this.go(moment);
  }

  /** Go to the start of the next run of a mark, or with a `direction` of -1, of the one before. */
  jump(name, direction) {
    const starts = this.runs[name].map((run) => run.start);
    const ahead = starts.filter((start) => (start - this.moment) * direction > 0);
    if (starts.length) this.visit((ahead.length ? ahead : starts).at(direction > 0 ? 0 : -1));
  }

  pick(who, layer, k) {
    this.who = who;
    this.change(() => plotKeypoint(this.charts, layer, k));
  }

  /** Centre the charts on the playhead if it has left them, or scroll once it is past `most`. */
  reveal(most = 1, span = this.window[1] - this.window[0]) {
    let [start, stop] = this.window;
    const isInside = start <= this.moment && this.moment < stop && span === stop - start;
    start = isInside ? Math.max(start, this.moment - most * span) : this.moment - span / 2;
    start = clamp(Math.round(start), 0, this.recording.length - span);
    this.window = [start, start + span];
  }

  zoom(factor) {
    const span = clamp(Math.round((this.window[1] - this.window[0]) * factor), LEAST_SPAN, MOST_SPAN);
    this.change(() => this.reveal(1, Math.min(span, this.recording.length)));
  }

  draw() {
    const { recording, moment, isPlaying, footage } = this;
    $("#play").ariaLabel = isPlaying ? "Pause" : "Play";
    recording.keep(...this.window);
    const bodies = recording.bodies(moment);
    if (!bodies) return; // the last picture stays until the block has been unpacked
    footage.follow(recording.seconds(moment), isPlaying * $("#speed").value);
    // While the chosen individual is out of view, the most prominent one stands in.
    const chosen = recording.body(moment, this.who) ?? bodies[0];
    for (const part of this.parts) part.draw(bodies, chosen);
  }
}

/** The buttons under the views, and the keyboard. */
class Transport {
  constructor(player) {
    const { recording } = player;
    this.player = player;
    $("#play").onclick = () => player.play();
    $("#back").onclick = () => player.go(player.moment - 1);
    $("#forward").onclick = () => player.go(player.moment + 1);
    $("#frame").onchange = ({ target }) => player.go(recording.momentOf(+target.value, player.moment));
    $("#zoom").hidden = recording.length <= LEAST_SPAN;
    $("#zoom :first-child").onclick = () => player.zoom(2);
    $("#zoom :last-child").onclick = () => player.zoom(0.5);
    $("#overview canvas").ariaValueMax = recording.length - 1;

    const menu = $("#individual");
    menu.hidden = recording.individuals.length < 2 || recording.individuals.length > 2000;
    if (!menu.hidden) menu.append(...recording.individuals.map((name) => make("option", {}, name)));
    menu.onchange = () => player.change(() => (player.who = menu.selectedIndex));

    for (const { name, label, colour } of MARKS.filter(({ name }) => player.runs[name].length)) {
      const button = (direction, ariaLabel, text) =>
        make("button", { ariaLabel, onclick: () => player.jump(name, direction) }, text);
      const previous = button(-1, `Previous ${label.toLowerCase()}`, "‹");
      const next = button(1, `Next ${label.toLowerCase()}`, key(colour, `${label} ›`));
      $("#jumps").append(make("span", { className: "group" }, previous, next));
    }
    onkeydown = (event) => this.press(event);
    // After a click the space bar should play, not press that button again.
    onclick = ({ target, detail }) => detail && target.closest("button")?.blur();
  }

  press(event) {
    const { player } = this;
    const { key: pressed, target, shiftKey } = event;
    const isTheirs = target.matches(pressed === " " ? "input, select, button, summary" : "input, select");
    const stride = shiftKey ? 10 : 1;
    const action = {
      " ": () => player.play(),
      arrowleft: () => player.go(player.moment - stride),
      arrowright: () => player.go(player.moment + stride),
      home: () => player.go(0),
      end: () => player.go(Infinity),
      b: () => (player.stage = STAGES[(STAGES.indexOf(player.stage) + 1) % STAGES.length]),
      ...Object.fromEntries(
        MARKS.map(({ name, shortcut }) => [shortcut, () => player.jump(name, shiftKey ? -1 : 1)]),
      ),
    }[pressed.toLowerCase()];
    if (!action || isTheirs || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    player.change(action);
  }

  draw() {
    const { recording, moment, who } = this.player;
    const { frame, clip } = recording.marks;
    const seconds = recording.seconds(moment);
    $("#overview canvas").ariaValueNow = moment;
    if (document.activeElement !== $("#frame")) $("#frame").value = frame[moment];
    $("#individual").selectedIndex = who;
    $("#clock").textContent = [
      Number.isFinite(seconds) && clockText(seconds, 2),
      recording.clips && `clip ${recording.clips[clip[moment]]}`,
      recording.images?.[moment],
    ]
      .filter(Boolean)
      .join(" · ");
  }
}
