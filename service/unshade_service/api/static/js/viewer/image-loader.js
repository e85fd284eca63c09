// Loads the image for the latest request, with at most one request in flight.

import { decodeImage } from "../utils.js";

const MAX_CACHED_IMAGES = 24;

/** Request key → Blob, in least recently used order. All loaders share it. */
const cache = new Map();

export class ImageLoader {
  /** The error of the latest request, or null. */
  error = null;
  #jobs;
  #onImage;
  #onStateChange;
  #target = null;
  #shown = null;
  #inFlight = null;

  /** `onImage(image)` receives an <img> element, or null if the image must be removed. */
  constructor({ jobs, onImage, onStateChange }) {
    this.#jobs = jobs;
    this.#onImage = onImage;
    this.#onStateChange = onStateChange;
  }

  get isLoading() {
    return this.#inFlight !== null;
  }

  /** Whether the displayed image shows the target's content, at any resolution. */
  get isCurrent() {
    return this.#shown?.contentKey === this.#target?.contentKey;
  }

  /**
   * `target` is null or `{request, subjectKey, contentKey, isInterruptible}`.
   *
   * A request in flight for the same `subjectKey` completes and is displayed before the latest
   * one starts. So a drag gets continuous previews, always in order. Any other is aborted.
   */
  setTarget(target) {
    const key = target && JSON.stringify(target.request);
    if (key === (this.#target?.key ?? null)) return;
    this.#target = target && { ...target, key };
    this.error = null;
    if (this.#shown && this.#shown.subjectKey !== target?.subjectKey) this.#show(null, null);
    const running = this.#inFlight?.target;
    const isObsolete = running?.subjectKey !== target?.subjectKey || running?.isInterruptible;
    if (isObsolete || cache.has(key)) this.#abort();
    this.#loadTarget();
  }

  retry() {
    this.error = null;
    this.#loadTarget();
  }

  cancel() {
    if (!this.#inFlight) return;
    this.#abort();
    this.error = new DOMException("The preview was cancelled.", "AbortError");
    this.#onStateChange();
  }

  #abort() {
    this.#inFlight?.controller.abort();
    this.#inFlight = null;
  }

  #show(target, image) {
    this.#shown = target;
    this.#onImage(image);
  }

  async #loadTarget() {
    const target = this.#target;
    if (this.#inFlight || this.error || !target || target.key === this.#shown?.key) {
      this.#onStateChange();
      return;
    }
    const controller = new AbortController();
    this.#inFlight = { target, controller };
    this.#onStateChange();
    try {
      const image = await decodeImage(await this.#fetchBlob(target, controller.signal));
      if (controller.signal.aborted) return;
      this.#show(target, image);
    } catch (error) {
      if (controller.signal.aborted) return;
      if (target.key === this.#target.key) this.error = error;
    }
    this.#inFlight = null;
    this.#loadTarget();
  }

  async #fetchBlob({ key, request }, signal) {
    const blob = cache.get(key) ?? (await this.#jobs.fetchOutput(request, signal)).blob;
    cache.delete(key);
    cache.set(key, blob);
    if (cache.size > MAX_CACHED_IMAGES) cache.delete(cache.keys().next().value);
    return blob;
  }
}
