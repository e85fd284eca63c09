// The active tool's handles and strokes, drawn over the photo.

import { createElement, createIcon, createSvgElement, getElement } from "../utils.js";

/** Centres `element` on the photo pixel `point`. */
export function positionElement(element, [x, y], { width, height }) {
  element.style.left = `${((x + 0.5) / width) * 100}%`;
  element.style.top = `${((y + 0.5) / height) * 100}%`;
}

/** Draws `tool.listHandles(app)`, a list of `{point, icon, className}`, and the tool's strokes. */
export function drawOverlay(app) {
  const { project, tool } = app.store;
  const container = getElement("handles");
  const handles = tool.listHandles?.(app) ?? [];
  // Elements are reused, because removing the target of a touch ends its event stream.
  while (container.children.length > handles.length) container.lastChild.remove();
  for (const [index, { point, icon, className }] of handles.entries()) {
    const element =
      container.children[index] ??
      container.appendChild(createElement("span", { "data-handle": index }));
    element.className = `handle ${className}`;
    if (element.dataset.icon !== icon) element.replaceChildren(createIcon(icon));
    element.dataset.icon = icon;
    positionElement(element, point, project.photo);
  }
  drawStrokes(tool.hasStrokes ? project.strokes : [], project.photo);
}

export function drawStrokes(strokes, { width, height }) {
  const svg = getElement("strokes");
  svg.setAttribute("viewBox", `-0.5 -0.5 ${width} ${height}`);
  const createLines = ({ kind, points }) =>
    ["casing", kind].map((name) =>
      createSvgElement("polyline", { class: name, points: points.join(" ") }),
    );
  svg.replaceChildren(...strokes.flatMap(createLines));
}
