// Keeps the viewer's three images (main, "before" and selection) in step with the store.

import { describeError, isRetryable } from "../server/errors.js";
import {
  addFields,
  buildOriginalRequest,
  buildSelectionRequest,
  buildViewRequest,
} from "../server/requests.js";
import { getElement } from "../utils.js";
import { ImageLoader } from "./image-loader.js";
import { drawSelection } from "./selection.js";

// A change is previewed at DRAFT_SIZE, then at the displayed size once changes have paused.
const DRAFT_SIZE = 1024;
const MEDIUM_SIZE = 2048;
const REFINE_DELAY_MS = 400;
const SLOW_PREVIEW_MS = 1500;
const JPEG_QUALITY = 92;

export class Previews {
  #store;
  #viewport;
  #notices;
  #loaders;
  #contentKey = null;
  #maxSize = DRAFT_SIZE;
  #refineTimer = null;
  #slowTask = null;

  constructor({ store, jobs, viewport, notices }) {
    this.#store = store;
    this.#viewport = viewport;
    this.#notices = notices;
    const createLoader = (onImage) =>
      new ImageLoader({ jobs, onImage, onStateChange: () => this.#updateStatus() });
    const setImage = (id, image) => getElement(id).replaceChildren(...(image ? [image] : []));
    this.#loaders = {
      main: createLoader((image) => setImage("main-image", image)),
      before: createLoader((image) => setImage("before-image", image)),
      selection: createLoader(drawSelection),
    };
    store.subscribe(() => this.#updateTargets());
    viewport.subscribe(() => this.#scheduleRefinement());
    addEventListener("online", () => this.#retry());
  }

  #updateTargets() {
    const { project, ui, tool, activeEdit } = this.#store;
    const { main, before, selection } = this.#loaders;
    if (!project) {
      for (const loader of [main, before, selection]) loader.setTarget(null);
      return;
    }
    const request = buildViewRequest(project, ui.view);
    const contentKey = JSON.stringify(request);
    if (contentKey !== this.#contentKey) {
      this.#contentKey = contentKey;
      this.#maxSize = DRAFT_SIZE;
      this.#scheduleRefinement();
    }
    main.setTarget(this.#createTarget(request, this.#maxSize));

    const original = buildOriginalRequest(project);
    before.setTarget(ui.isComparing ? this.#createTarget(original, this.#getDisplaySize()) : null);

    const hasSelection = tool.hasSelection && activeEdit.options.points.length;
    const maskRequest =
      hasSelection && ui.isSelectionVisible && buildSelectionRequest(project, activeEdit);
    const maskSize = Math.min(this.#maxSize, MEDIUM_SIZE);
    selection.setTarget(
      maskRequest ? this.#createTarget(maskRequest, maskSize, activeEdit.id) : null,
    );
  }

  #createTarget(request, maxSize, subjectKey = this.#store.project.photo.fileId) {
    const { width, height, hasAlpha } = this.#store.project.photo;
    const isReduced = maxSize < Math.max(width, height);
    const size = isReduced ? { max_size: maxSize } : {};
    const encoding = hasAlpha ? { format: "png8" } : { format: "jpeg", quality: JPEG_QUALITY };
    const fields = {
      "v1/relights": { ...size, ...encoding },
      "v1/selections": size,
      // A layer costs an upload and a solve, so it is requested once, at full size.
      "v1/decompositions": { format: "png8" },
    }[request.path];
    return {
      request: addFields(request, fields),
      subjectKey,
      contentKey: JSON.stringify(request),
      isInterruptible:
        request.path === "v1/decompositions" ||
        (maxSize > DRAFT_SIZE && Math.max(width, height) > DRAFT_SIZE),
    };
  }

  /** Returns the smallest preview size that has a pixel for each device pixel on screen. */
  #getDisplaySize() {
    const sizes = [DRAFT_SIZE, MEDIUM_SIZE, Infinity];
    return sizes.find((size) => size >= this.#viewport.displayedSize);
  }

  #scheduleRefinement() {
    clearTimeout(this.#refineTimer);
    this.#refineTimer = setTimeout(() => {
      const { main } = this.#loaders;
      if (main.error) return;
      if (!main.isCurrent) {
        this.#scheduleRefinement();
        return;
      }
      this.#maxSize = Math.max(this.#maxSize, this.#getDisplaySize());
      this.#updateTargets();
    }, REFINE_DELAY_MS);
  }

  #retry() {
    for (const loader of Object.values(this.#loaders)) if (loader.error) loader.retry();
    this.#scheduleRefinement();
  }

  #updateStatus() {
    const loaders = Object.values(this.#loaders);
    const isLoading = loaders.some((loader) => loader.isLoading);
    const viewport = getElement("viewport");
    viewport.setAttribute("aria-busy", isLoading);
    viewport.classList.toggle(
      "outdated",
      Boolean(this.#loaders.main.error) && !this.#loaders.main.isCurrent,
    );
    this.#updateSlowTask(loaders.some((loader) => loader.isLoading && !loader.isCurrent));

    const error = loaders.find((loader) => loader.error)?.error;
    if (!error) {
      this.#notices.hideError("preview");
      return;
    }
    const actions = {};
    if (isRetryable(error)) actions["Try again"] = () => this.#retry();
    if (this.#store.history.undoLabel) actions["Undo change"] = () => this.#store.undo();
    const message = `The preview is not up to date. ${describeError(error)}`;
    this.#notices.showError("preview", message, actions, { isDismissible: false });
  }

  #updateSlowTask(isWaiting) {
    if (isWaiting && !this.#slowTask) {
      const options = { delayMs: SLOW_PREVIEW_MS, isSecondary: true };
      this.#slowTask = this.#notices.startTask("Updating the preview…", options);
      this.#slowTask.signal.onabort = () => {
        for (const loader of Object.values(this.#loaders)) loader.cancel();
      };
    } else if (!isWaiting) {
      this.#slowTask?.finish();
      this.#slowTask = null;
    }
  }
}
