// The before/after divider: a slider across the viewport.

import { clamp, getElement } from "../utils.js";

const KEY_STEP = 5;
const KEY_DELTAS = {
  ArrowLeft: -KEY_STEP,
  ArrowDown: -KEY_STEP,
  ArrowRight: KEY_STEP,
  ArrowUp: KEY_STEP,
  Home: -Infinity,
  End: Infinity,
};

export function bindWipe(viewport) {
  const wipe = getElement("wipe");
  let percent = 50;

  const setPercent = (value) => {
    percent = clamp(value, 0, 100);
    wipe.setAttribute("aria-valuenow", Math.round(percent));
    viewport.element.style.setProperty("--wipe", `${percent}%`);
  };

  wipe.onpointerdown = (event) => wipe.setPointerCapture(event.pointerId);
  wipe.onpointermove = (event) => {
    if (!wipe.hasPointerCapture(event.pointerId)) return;
    setPercent((viewport.getPosition(event)[0] / viewport.element.clientWidth) * 100);
  };
  wipe.onkeydown = (event) => {
    if (!(event.key in KEY_DELTAS)) return;
    event.preventDefault();
    setPercent(percent + KEY_DELTAS[event.key]);
  };
  setPercent(percent);
}
