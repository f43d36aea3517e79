// The keyboard. One table gives both the keys' actions and their list, so they cannot disagree.

const NUDGE = 40; // pixels that a key pans by

/** Rows of `[keys as shown, meaning, {key: action(isShifted)}]`, for those that act on this page. */
function keysOf(player) {
  const { recording, views } = player;
  const { nHypotheses } = recording.layers.at(-1);
  const after = (choices, now, back) =>
    choices.at((choices.indexOf(now) + (back ? -1 : 1)) % choices.length);
  const step = (direction) => (isShifted) =>
    player.go(player.moment + direction * (isShifted ? 10 : 1));

  /** Act on the view under the pointer, or else on each camera once. */
  const onViews = (action) => (isShifted) => {
    const shown = views.filter(({ pen }) => pen.width);
    const pointed = shown.filter(({ figure }) => figure.matches(":hover"));
    const cameras = new Map((pointed.length ? pointed : shown).map((view) => [view.camera, view]));
    for (const view of cameras.values()) action(view, isShifted);
  };
  const zoom = (factor) =>
    onViews((view) => view.zoom([view.pen.width / 2, view.pen.height / 2], factor, [0, 0]));
  const move = (x, y) =>
    onViews((view, isShifted) => view.drag(null, [x * NUDGE, y * NUDGE], !isShifted));

  const flat = views.find((view) => view instanceof FlatView);
  const isSolid = views.some((view) => view instanceof SolidView);
  const hypotheses = [
    "all",
    ...Array.from({ length: nHypotheses }, (_, t) => String(t + 1)),
    "none",
  ];
  return [
    ["Space", "Play or pause", { " ": () => player.play() }],
    ["← →", "One frame; ten with Shift", { arrowleft: step(-1), arrowright: step(1) }],
    [
      "Home End",
      "The first or last frame",
      { home: () => player.go(0), end: () => player.go(Infinity) },
    ],
    ...jumpsOf(recording).map((kind) => [
      kind.letter,
      `Next ${kind.noun}; back with Shift`,
      { [kind.letter.toLowerCase()]: (isShifted) => player.jump(kind, isShifted ? -1 : 1) },
    ]),
    recording.individuals.length > 1 && [
      "N",
      "Next individual",
      { n: (back) => player.choose(after([...recording.individuals.keys()], player.who, back)) },
    ],
    views.some((view) => view.layer.has.oldPoints && !view.fixedStage) && [
      "B",
      "Before, after or both",
      { b: (back) => (player.stage = after(STAGES, player.stage, back)) },
    ],
    nHypotheses && [
      "H",
      "Next hypothesis",
      { h: (back) => (player.hypothesis = after(hypotheses, player.hypothesis, back)) },
    ],
    flat && ["F", "Follow the body", { f: () => flat.follow() }],
    ["+ −", "Zoom a view", { "+": zoom(1.25), "=": zoom(1.25), "-": zoom(0.8) }],
    [
      "I J K L",
      `Move a view${isSolid ? "; with Shift, turn it" : ""}`,
      { i: move(0, -1), j: move(-1, 0), k: move(0, 1), l: move(1, 0) },
    ],
    ["0", "Reset a view", { 0: onViews((view) => view.reset()) }],
    player.charts.length && [
      "[ ]",
      "Chart more or less time",
      { "[": () => player.zoomTime(0.5), "]": () => player.zoomTime(2) },
    ],
  ].filter(Boolean);
}

function gesturesOf({ views }) {
  const isSolid = views.some((view) => view instanceof SolidView);
  return matchMedia("(pointer: coarse)").matches
    ? [
        ["Tap", "Read a keypoint or a chart"],
        ["Swipe", `Sideways, ${isSolid ? "turn or " : ""}move a view`],
        ["Pinch", "Zoom and move a view"],
      ]
    : [
        ["Click", "Choose and plot a keypoint"],
        ["Drag", isSolid ? "Turn a view; move it with Shift" : "Move a view"],
        ["Wheel", "Zoom; with Ctrl where the page scrolls"],
      ];
}

function listenToKeys(player) {
  const keys = keysOf(player);
  const actions = new Map(keys.flatMap(([, , own]) => Object.entries(own)));
  for (const [name, meaning] of [...gesturesOf(player), ...keys]) {
    $("#keys dl").append(make("dt", {}, name), make("dd", {}, meaning));
  }

  // A control that was used by pointer gives the keys back. One reached by Tab keeps its place.
  let isByPointer = false;
  addEventListener("pointerdown", () => (isByPointer = true));
  addEventListener(
    "click",
    ({ target }) => isByPointer && target.closest("button, summary")?.blur(),
  );
  addEventListener("change", ({ target }) => isByPointer && target.blur());

  addEventListener("keydown", (event) => {
    const { target, key: pressed } = event;
    const action = actions.get(pressed.toLowerCase());
    isByPointer = false;
    if (event.metaKey || ((event.ctrlKey || event.altKey) && !"[]".includes(pressed))) return;
    if (target === $("#frame")) {
      const isDone = [" ", "Enter", "Escape"].includes(pressed);
      if (pressed === "Escape") target.classList.remove("edited");
      if (!isDone && (target.matches(".edited") || !action || pressed === "0")) return;
      target.blur();
    }
    if (!action || (pressed === " " && target.matches("button, summary"))) return;
    event.preventDefault();
    player.change(() => action(event.shiftKey));
  });
}
