// Draws a selection mask as an outline, and as a shade over the unselected area.

import { announce, formatPercent, getElement, readImageData } from "../utils.js";

const THRESHOLD = 128;
const OPAQUE_WHITE = [255, 255, 255, 255];
const TRANSLUCENT_BLACK = [0, 0, 0, 170];
// The outline is one pixel wide per this many pixels of the mask's long side.
const PIXELS_PER_OUTLINE_PIXEL = 700;

/** `image` is the server's grey mask, or null to remove the drawing. */
export function drawSelection(image) {
  getElement("selection").hidden = !image;
  if (!image) return;
  const { data: mask, width, height } = readImageData(image);
  const shade = new ImageData(width, height);
  const outline = new ImageData(width, height);
  const radius = Math.ceil(Math.max(width, height) / PIXELS_PER_OUTLINE_PIXEL);
  const isSelected = (x, y) => mask[(y * width + x) * 4] >= THRESHOLD;
  let selectedCount = 0;
  for (let y = 0; y < height; y++) {
    const [top, bottom] = [Math.max(y - radius, 0), Math.min(y + radius, height - 1)];
    for (let x = 0; x < width; x++) {
      const offset = (y * width + x) * 4;
      const isInside = isSelected(x, y);
      const isEdge =
        isSelected(Math.max(x - radius, 0), y) !== isInside ||
        isSelected(Math.min(x + radius, width - 1), y) !== isInside ||
        isSelected(x, top) !== isInside ||
        isSelected(x, bottom) !== isInside;
      shade.data[offset + 3] = 255 - mask[offset];
      if (isEdge) outline.data.set(isInside ? OPAQUE_WHITE : TRANSLUCENT_BLACK, offset);
      if (isInside) selectedCount++;
    }
  }
  for (const [id, pixels] of [
    ["selection-shade", shade],
    ["selection-outline", outline],
  ]) {
    Object.assign(getElement(id), { width, height }).getContext("2d").putImageData(pixels, 0, 0);
  }
  announce(`${formatPercent(selectedCount / (width * height))} of the photo is selected`);
}
