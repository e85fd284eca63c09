// The viewer and its toolbar.

import { VIEWS } from "../views.js";
import { formatPercent, getElement, setText } from "../utils.js";
import { ZOOM_STEP, bindKeyboardInput } from "./keyboard.js";
import { drawOverlay } from "./overlay.js";
import { bindPointerInput } from "./pointer.js";
import { bindWipe } from "./wipe.js";

// From this zoom on, pixels are drawn as squares.
const PIXELATED_ZOOM = 3;

export function bindViewer(app) {
  const { store, viewport } = app;
  bindPointerInput(app);
  bindKeyboardInput(app);
  bindWipe(viewport);

  const viewSelect = getElement("view");
  viewSelect.append(...Object.entries(VIEWS).map(([name, label]) => new Option(label, name)));
  viewSelect.onchange = () => store.updateUi({ view: viewSelect.value });
  getElement("compare").onclick = () => store.updateUi({ isComparing: !store.ui.isComparing });
  getElement("zoom-in").onclick = () => viewport.zoomBy(ZOOM_STEP);
  getElement("zoom-out").onclick = () => viewport.zoomBy(1 / ZOOM_STEP);
  getElement("zoom-toggle").onclick = () =>
    viewport.isFitted ? viewport.zoomToActualSize() : viewport.fit();

  viewport.subscribe(() => {
    setText(getElement("zoom-level"), formatPercent(viewport.zoom));
    setText(getElement("zoom-toggle"), viewport.isFitted ? "1:1" : "Fit");
    const label = viewport.isFitted ? "1:1, zoom to 100%" : "Zoom to fit";
    Object.assign(getElement("zoom-toggle"), { ariaLabel: label, title: label });
    viewport.element.classList.toggle(
      "pixelated",
      viewport.zoom >= PIXELATED_ZOOM && !viewport.isFitted,
    );
  });

  store.subscribe(() => {
    const { project, ui, tool, activeEdit } = store;
    if (!project) return;
    viewport.setPhoto(project.photo);
    viewport.element.ariaLabel = `${VIEWS[ui.view]}: ${project.photo.name}`;
    viewport.element.classList.toggle("interactive", Boolean(tool.onTap ?? tool.startDrag));
    viewport.element.classList.toggle("transparent", project.photo.hasAlpha);
    viewSelect.value = ui.view;
    getElement("compare").ariaPressed = ui.isComparing;
    getElement("before").hidden = getElement("wipe").hidden = !ui.isComparing;
    viewport.element.classList.toggle("comparing", ui.isComparing);
    setText(
      getElement("after-caption"),
      ui.view === "result" ? "After" : VIEWS[ui.view].split(" (")[0],
    );
    getElement("selection-shade").hidden = Boolean(tool.isComplete?.(activeEdit));
    setText(getElement("hint"), tool.getHint?.(app) ?? "");
    drawOverlay(app);
  });
}
