// Mouse, pen and fingers on a canvas. An upright swipe is left to the browser, which scrolls.

const SLOP = 5; // pixels that a tap may stray

/** A page that scrolls far keeps the wheel for that, as a notebook does. Ctrl then zooms. */
const wheelZooms = () =>
  window === top && document.documentElement.scrollHeight < 1.3 * innerHeight;

/**
 * Report gestures on `part`'s canvas to its `tap(point)`, `drag(point, shift, isSecondary)`,
 * `zoom(point, factor, shift)` and `reset()`. What is `at(point)` becomes `player.pointed`.
 */
function listen(player, part) {
  const { canvas } = part.pen;
  const down = new Map(); // the pointers that are pressed, and where each last was
  let gesture; // "tap", "drag" or "pinch"

  const pointOf = ({ clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const point = (event) => {
    player.pointed = { part, subject: part.at(pointOf(event)), at: [event.clientX, event.clientY] };
  };
  const span = () => {
    const [a, b] = down.values();
    return {
      middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2],
      length: Math.hypot(a[0] - b[0], a[1] - b[1]),
    };
  };
  const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
  const on = (type, action) =>
    canvas.addEventListener(type, (event) => player.change(() => action(event)), {
      passive: false,
    });

  on("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    down.set(event.pointerId, pointOf(event));
    gesture = down.size > 1 ? "pinch" : "tap";
  });
  on("pointermove", (event) => {
    const [last, now] = [down.get(event.pointerId), pointOf(event)];
    if (!last) return point(event);
    const shift = minus(now, last);
    if (down.size > 1) {
      const before = span();
      down.set(event.pointerId, now);
      const { middle, length } = span();
      return part.zoom?.(before.middle, length / before.length || 1, minus(middle, before.middle));
    }
    const isScroll = event.pointerType === "touch" && Math.abs(shift[1]) > Math.abs(shift[0]);
    if (gesture === "tap" && Math.hypot(...shift) > SLOP && !isScroll) gesture = "drag";
    if (gesture === "tap") return;
    down.set(event.pointerId, now);
    if (gesture === "drag") part.drag(now, shift, event.shiftKey || event.buttons > 1);
  });
  on("pointerup", (event) => {
    const last = down.get(event.pointerId);
    down.delete(event.pointerId);
    if (!last || gesture !== "tap" || Math.hypot(...minus(pointOf(event), last)) > SLOP) return;
    point(event);
    part.tap(pointOf(event));
  });
  on("pointercancel", (event) => down.delete(event.pointerId));
  on("pointerleave", (event) => event.pointerType !== "touch" && (player.pointed = null));
  on(
    "touchmove",
    (event) => event.touches.length > 1 && event.cancelable && event.preventDefault(),
  );
  on("dblclick", () => part.reset?.());
  on("wheel", (event) => {
    if (!part.zoom || !(event.ctrlKey || wheelZooms())) return;
    event.preventDefault();
    // A trackpad's pinch comes as Ctrl and small steps.
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 4 : 1);
    part.zoom(pointOf(event), 0.998 ** clamp(pixels, -240, 240), [0, 0]);
  });
}
