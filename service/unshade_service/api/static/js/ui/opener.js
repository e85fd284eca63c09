// Opens files: the photo, a second photo for its light, or a swatch.

import { describeError, isCancellation, isRetryable } from "../server/errors.js";
import { addFields, buildOriginalRequest } from "../server/requests.js";
import { createEdit } from "../state/store.js";
import { announce, decodeImage, getElement, readImageData, setText } from "../utils.js";
import { showDialog } from "./dialogs.js";

const ALPHA_PROBE_FIELDS = { max_size: 256, format: "png8" };
const OPAQUE = 255;

export class FileOpener {
  #store;
  #files;
  #jobs;
  #notices;
  #chooserRole = "photo";

  constructor({ store, files, jobs, notices }) {
    this.#store = store;
    this.#files = files;
    this.#jobs = jobs;
    this.#notices = notices;
    this.#bindEvents();
  }

  /** Shows the file chooser. `role` is "photo", "light" or "swatch". */
  chooseFile(role) {
    this.#chooserRole = role;
    getElement("file-input").click();
  }

  /**
   * Decomposes `pending.fileId`, then starts its project with `pending.edits` and `pending.ui`.
   * The current project stays editable until then, and stays if the photo is refused.
   */
  async openPhoto(pending) {
    const { fileId, edits = [], ui } = pending;
    const name = this.#files.getName(fileId);
    this.#notices.hideError("open");
    this.#store.setPendingPhoto(pending);
    try {
      const { width, height } = await this.#jobs.decompose({ fileId, strokes: [] });
      const hasAlpha = await this.#detectAlpha(fileId);
      if (this.#store.pendingPhoto !== pending) return;
      this.#store.openProject({ fileId, name, width, height, hasAlpha }, edits, ui);
      getElement("viewport").focus();
      announce(`${name} is open`);
    } catch (error) {
      if (this.#store.pendingPhoto !== pending) return;
      this.#store.setPendingPhoto(null);
      if (isCancellation(error)) return;
      const actions = isRetryable(error) ? { "Try again": () => this.openPhoto(pending) } : {};
      this.#notices.showError("open", `${name}: ${describeError(error)}`, actions);
    }
  }

  async #detectAlpha(fileId) {
    const request = buildOriginalRequest({ photo: { fileId }, strokes: [] });
    const { blob } = await this.#jobs.fetchOutput(addFields(request, ALPHA_PROBE_FIELDS));
    const { data } = readImageData(await decodeImage(blob));
    return data.some((value, index) => index % 4 === 3 && value < OPAQUE);
  }

  #openFile(file, role) {
    const store = this.#store;
    const fileId = this.#files.add(file);
    if (role === "photo") {
      this.openPhoto({ fileId });
      return;
    }
    const toolName = role === "light" ? "light-transfer" : "retexture";
    if (store.ui.toolName !== toolName) store.selectTool(toolName);
    const options = role === "light" ? store.tool.defaultOptions : {};
    store.updateEdit({ fileId, options }, { ui: { isSelectionVisible: false } });
  }

  /** Asks what dropped or pasted files are for, unless there is only one possibility. */
  async #receiveFiles(files) {
    if (!files.length || document.querySelector("dialog[open]")) return;
    if (files.length > 2) {
      const message = `Drop one photo, or two of the same scene, not ${files.length}.`;
      this.#notices.showError("open", message);
    } else if (files.length === 2) {
      await this.#openPair(files);
    } else if (this.#store.project) {
      setText(getElement("role-title"), `What is ${files[0].name} for?`);
      const role = await showDialog("role-dialog");
      if (role) this.#openFile(files[0], role);
    } else {
      this.#openFile(files[0], "photo");
    }
  }

  async #openPair(files) {
    for (const [index, { name }] of files.entries()) {
      setText(
        getElement(`pair-${index}`),
        `Edit ${name}, with the light of ${files[1 - index].name}`,
      );
    }
    const choice = await showDialog("pair-dialog");
    if (!choice) return;
    const [fileId, lightFileId] = (choice === "0" ? files : files.toReversed()).map((file) =>
      this.#files.add(file),
    );
    const edits = [{ ...createEdit("light-transfer"), fileId: lightFileId }];
    this.openPhoto({ fileId, edits, ui: { toolName: "light-transfer" } });
  }

  #bindEvents() {
    const input = getElement("file-input");
    input.onchange = () => {
      if (input.files.length) this.#openFile(input.files[0], this.#chooserRole);
      input.value = ""; // Otherwise choosing the same file again fires no event.
    };
    for (const id of ["choose-photo", "open-photo"]) {
      getElement(id).onclick = () => this.chooseFile("photo");
    }
    const setDropHighlight = (isActive) => document.body.classList.toggle("dragging", isActive);
    document.onpaste = (event) => this.#receiveFiles([...event.clipboardData.files]);
    document.ondragleave = (event) => event.relatedTarget || setDropHighlight(false);
    document.ondragover = (event) => {
      event.preventDefault();
      setDropHighlight(event.dataTransfer.types.includes("Files"));
    };
    document.ondrop = (event) => {
      event.preventDefault();
      setDropHighlight(false);
      this.#receiveFiles([...event.dataTransfer.files]);
    };
  }
}
