// Helpers for the DOM, numbers and file names.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export const getElement = (id) => document.getElementById(id);

export const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

export const formatPercent = (fraction) => `${Math.round(fraction * 100)}%`;

export const getStem = (fileName) => fileName.replace(/\.[^.]*$/, "") || "photo";

/** `crypto.randomUUID` is unavailable over plain HTTP. */
export const createId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Creates an element. Keys that start with "on" are event handlers; string children stay text. */
export function createElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvgElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

/** Creates a decorative icon from a symbol in index.html. */
export function createIcon(name) {
  const symbol = createSvgElement("use", { href: `#icon-${name}` });
  return createSvgElement("svg", { class: "icon", "aria-hidden": "true" }, symbol);
}

/** Skips an unchanged value, which a live region would announce again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Uses `aria-disabled`, because a button with `disabled` loses the keyboard focus. */
export function setDisabled(element, isDisabled) {
  element.setAttribute("aria-disabled", isDisabled);
}

/** Writes `text` to the live region that screen readers announce. */
export function announce(text) {
  getElement("announcement").textContent = text;
}

/** Resolves to a loaded <img> element for `blob`. */
export async function decodeImage(blob) {
  const image = createElement("img", { alt: "", draggable: "false" });
  image.src = URL.createObjectURL(blob);
  try {
    await new Promise((resolve, reject) => {
      image.onload = resolve;
      image.onerror = () => reject(new Error("The browser cannot display this image."));
    });
    // Decoding in advance avoids a flicker, but browsers reject it for very large images.
    await image.decode().catch(() => {});
    return image;
  } finally {
    URL.revokeObjectURL(image.src);
  }
}

/** Returns the RGBA `ImageData` of a loaded image. */
export function readImageData(image) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, width, height);
}

/** Resolves to a file under `static/`. */
export async function fetchStaticFile(path) {
  const response = await fetch(`static/${path}`).catch(() => null);
  if (!response?.ok) throw new Error("The server cannot be reached.");
  return new File([await response.blob()], path.split("/").pop());
}
