// Keyboard input in the viewer: a cursor that stands in for the pointer, and zoom keys.

import { announce, formatPercent, getElement } from "../utils.js";
import { positionElement } from "./overlay.js";

export const ZOOM_STEP = 1.5;
// In CSS pixels; the second applies with Shift.
const [CURSOR_STEP, FINE_CURSOR_STEP] = [24, 2];
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Arrow keys move the cursor. Enter taps, or starts a drag that the next Enter ends. */
export function bindKeyboardInput(app) {
  const { store, viewport } = app;
  let cursor = null;
  let drag = null;

  const getCursor = () => {
    const { clientWidth, clientHeight } = viewport.element;
    return cursor ?? viewport.locatePixel([clientWidth / 2, clientHeight / 2]).point;
  };

  const drawCursor = () => {
    cursor = viewport.clampPoint(getCursor());
    positionElement(getElement("cursor"), cursor, store.project.photo);
    viewport.element.classList.add("keyboard-active");
  };

  const moveCursor = (direction, step) => {
    const distance = Math.max(1, Math.round(step / viewport.scale));
    cursor = getCursor().map((value, axis) => value + direction[axis] * distance);
    drawCursor();
    viewport.revealPoint(cursor);
    drag?.move(cursor);
    const { width, height } = store.project.photo;
    announce(
      `${formatPercent(cursor[0] / width)} across, ${formatPercent(cursor[1] / height)} down`,
    );
  };

  const finishDrag = (method) => {
    drag?.[method]();
    drag = null;
  };

  const activateCursor = (isAlternate) => {
    drawCursor();
    if (drag) {
      finishDrag("end");
    } else if (store.tool.startDrag) {
      drag = store.tool.startDrag(app, cursor);
      announce("Move with the arrow keys, then press Enter to finish or Escape to cancel");
    } else {
      store.tool.onTap?.(app, cursor, isAlternate);
    }
  };

  const zoomActions = {
    "+": () => viewport.zoomBy(ZOOM_STEP),
    "=": () => viewport.zoomBy(ZOOM_STEP),
    "-": () => viewport.zoomBy(1 / ZOOM_STEP),
    0: () => viewport.fit(),
    1: () => viewport.zoomToActualSize(),
  };

  viewport.element.addEventListener("keydown", (event) => {
    if (event.target !== viewport.element || event.ctrlKey || event.metaKey || event.altKey) return;
    const { key, shiftKey } = event;
    if (key in DIRECTIONS) moveCursor(DIRECTIONS[key], shiftKey ? FINE_CURSOR_STEP : CURSOR_STEP);
    else if (key === "Enter" || key === " ") activateCursor(shiftKey);
    else if (key === "Escape") finishDrag("abort");
    else if (key in zoomActions) zoomActions[key]();
    else return;
    event.preventDefault();
  });
  viewport.element.addEventListener("keyup", (event) => {
    if (event.key === "Tab" && event.target === viewport.element) drawCursor();
  });
  for (const type of ["blur", "pointerdown"]) {
    const hideCursor = () => {
      finishDrag("end");
      viewport.element.classList.remove("keyboard-active");
    };
    viewport.element.addEventListener(type, hideCursor, { capture: true });
  }
}
