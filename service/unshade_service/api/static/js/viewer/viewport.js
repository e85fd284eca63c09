// Zoom and pan: the mapping between photo pixels and the viewport's CSS pixels.

import { clamp, getElement } from "../utils.js";

const MAX_ZOOM = 8;
const FIT_MARGIN_FRACTION = 0.025;
const REVEAL_MARGIN = 32;

export class Viewport {
  element = getElement("viewport");
  #listeners = [];
  #photo = { width: 1, height: 1 };
  /** CSS pixels per photo pixel. */
  #scale = 1;
  /** The photo's top left corner, in CSS pixels. */
  #origin = [0, 0];
  #isFitted = true;

  constructor() {
    new ResizeObserver(() => this.#apply()).observe(this.element);
  }

  /** Device pixels per photo pixel: 1 is 100%. */
  get zoom() {
    return this.#scale * devicePixelRatio;
  }

  get scale() {
    return this.#scale;
  }

  get isFitted() {
    return this.#isFitted;
  }

  /** The length of the photo's long side on screen, in device pixels. */
  get displayedSize() {
    return Math.max(this.#photo.width, this.#photo.height) * this.zoom;
  }

  subscribe(listener) {
    this.#listeners.push(listener);
  }

  setPhoto(photo) {
    if (photo.fileId === this.#photo.fileId) return;
    this.#photo = photo;
    this.fit();
  }

  fit() {
    this.#isFitted = true;
    this.#apply();
  }

  /** Multiplies the zoom by `factor`, keeping the photo fixed at `anchor`, in CSS pixels. */
  zoomBy(factor, anchor = this.#getSize().map((length) => length / 2)) {
    const fitScale = this.#getFitScale();
    const minimum = Math.min(fitScale, 1 / devicePixelRatio);
    const scale = clamp(
      this.#scale * factor,
      minimum,
      Math.max(fitScale * 2, MAX_ZOOM / devicePixelRatio),
    );
    const ratio = scale / this.#scale;
    this.#origin = this.#origin.map((value, axis) => anchor[axis] + (value - anchor[axis]) * ratio);
    this.#scale = scale;
    this.#isFitted = scale === fitScale;
    this.#apply();
  }

  zoomToActualSize() {
    this.zoomBy(1 / this.zoom);
  }

  panBy(delta) {
    this.#origin = this.#origin.map((value, axis) => value + delta[axis]);
    this.#apply();
  }

  /** Pans as little as is needed to show `point`, in photo pixels. */
  revealPoint(point) {
    const size = this.#getSize();
    const getDelta = (value, axis) => {
      const position = this.#origin[axis] + value * this.#scale;
      return clamp(position, REVEAL_MARGIN, size[axis] - REVEAL_MARGIN) - position;
    };
    this.panBy(point.map(getDelta));
  }

  /** Returns an event's position in the viewport, in CSS pixels. */
  getPosition({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** Returns `{point, isInside}`: the photo pixel nearest to a position in the viewport. */
  locatePixel(position) {
    const exact = position.map((value, axis) =>
      Math.floor((value - this.#origin[axis]) / this.#scale),
    );
    const point = this.clampPoint(exact);
    return { point, isInside: point.every((value, axis) => value === exact[axis]) };
  }

  clampPoint([x, y]) {
    return [clamp(x, 0, this.#photo.width - 1), clamp(y, 0, this.#photo.height - 1)];
  }

  #getSize() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  #getFitScale() {
    const [width, height] = this.#getSize();
    const margins = 2 * FIT_MARGIN_FRACTION * Math.min(width, height);
    return Math.min((width - margins) / this.#photo.width, (height - margins) / this.#photo.height);
  }

  #apply() {
    const size = this.#getSize();
    if (!size[0] || !size[1]) return;
    if (this.#isFitted) this.#scale = this.#getFitScale();
    const extent = [this.#photo.width * this.#scale, this.#photo.height * this.#scale];
    this.#origin = this.#origin.map((value, axis) => {
      const slack = size[axis] - extent[axis];
      return slack >= 0 ? slack / 2 : clamp(value, slack, 0);
    });
    const [left, top] = this.#origin.map(
      (value) => Math.round(value * devicePixelRatio) / devicePixelRatio,
    );
    for (const [name, value] of Object.entries({
      left,
      top,
      width: extent[0],
      height: extent[1],
    })) {
      this.element.style.setProperty(`--photo-${name}`, `${value}px`);
    }
    for (const listener of this.#listeners) listener();
  }
}
