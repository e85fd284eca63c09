// Pointer input in the viewer: tap, drag, pan, pinch and wheel.

const TAP_TOLERANCE = 6;
const WHEEL_ZOOM_RATE = 0.002;
// Browsers report a touchpad pinch as a wheel event with ctrlKey and much smaller deltas.
const PINCH_ZOOM_RATE = 0.01;
const PIXELS_PER_WHEEL_LINE = 16;
const MIDDLE_BUTTON = 1;

const subtractVectors = (first, second) => first.map((value, axis) => value - second[axis]);

/**
 * Routes pointer input to the active tool. `tool.onTap(app, point, isAlternate)` receives taps.
 * `tool.startDrag(app, point, handleIndex)` returns `{move(point), end(), abort()}`. A drag pans
 * if the tool has no `startDrag`, or with the middle button or Shift.
 */
export function bindPointerInput(app) {
  const { store, viewport } = app;
  const { element } = viewport;
  /** Pointer id → its last position. */
  const positions = new Map();
  let gesture = null;

  element.addEventListener("pointerdown", (event) => {
    if (event.button > MIDDLE_BUTTON || event.target.closest("#wipe")) return;
    element.setPointerCapture(event.pointerId);
    const position = viewport.getPosition(event);
    positions.set(event.pointerId, position);
    if (positions.size > 1) {
      gesture.drag?.abort();
      gesture = { hasMoved: true };
      return;
    }
    const { point, isInside } = viewport.locatePixel(position);
    const handleIndex = event.target.closest("[data-handle]")?.dataset.handle;
    const isPan = event.button === MIDDLE_BUTTON || event.shiftKey || !(isInside || handleIndex);
    const drag = isPan
      ? null
      : store.tool.startDrag?.(app, point, handleIndex && Number(handleIndex));
    gesture = { start: position, hasMoved: false, drag, handleIndex };
  });

  element.addEventListener("pointermove", (event) => {
    const previous = positions.get(event.pointerId);
    if (!previous) return;
    const position = viewport.getPosition(event);
    gesture.hasMoved ||= Math.hypot(...subtractVectors(position, gesture.start)) > TAP_TOLERANCE;
    if (!gesture.hasMoved) return;
    positions.set(event.pointerId, position);
    const other = [...positions].find(([id]) => id !== event.pointerId)?.[1];
    if (other) applyPinch(viewport, other, previous, position);
    else if (gesture.drag) gesture.drag.move(viewport.locatePixel(position).point);
    else viewport.panBy(subtractVectors(position, previous));
  });

  element.addEventListener("pointerup", (event) => {
    if (!positions.delete(event.pointerId) || positions.size) return;
    const { point, isInside } = viewport.locatePixel(viewport.getPosition(event));
    if (gesture.drag) gesture.drag.end();
    else if (gesture.hasMoved || event.button) return;
    else if (gesture.handleIndex) store.tool.onHandleTap?.(app, Number(gesture.handleIndex));
    else if (isInside) store.tool.onTap?.(app, point, event.shiftKey || event.altKey);
  });

  element.addEventListener("pointercancel", (event) => {
    if (positions.delete(event.pointerId)) gesture.drag?.abort();
  });

  const onWheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? PIXELS_PER_WHEEL_LINE : 1);
    const rate = event.ctrlKey ? PINCH_ZOOM_RATE : WHEEL_ZOOM_RATE;
    viewport.zoomBy(Math.exp(-pixels * rate), viewport.getPosition(event));
  };
  element.addEventListener("wheel", onWheel, { passive: false });
}

/** Zooms about the midpoint of two pointers, of which one moved from `previous` to `current`. */
function applyPinch(viewport, fixed, previous, current) {
  const getDistance = (position) => Math.max(Math.hypot(...subtractVectors(position, fixed)), 1);
  const midpoint = fixed.map((value, axis) => (value + previous[axis]) / 2);
  viewport.zoomBy(getDistance(current) / getDistance(previous), midpoint);
  viewport.panBy(subtractVectors(current, previous).map((value) => value / 2));
}
