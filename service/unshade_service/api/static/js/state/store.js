// The editor's state. A project is what undo restores and what a download renders:
//   {photo: {fileId, name, width, height, hasAlpha}, strokes, edits}
// An edit is {id, type, isEnabled, options, fileId}, with `options` spelled as in the API.

import { MAX_EDITS, fitsSwatchLimit } from "../server/requests.js";
import { TOOLS } from "../tools/index.js";
import { announce, createId } from "../utils.js";
import { UndoHistory } from "./history.js";

const DEFAULT_UI = {
  toolName: "recolour",
  editId: null,
  view: "result",
  isComparing: false,
  isSelectionVisible: true,
  selectionField: "points",
  lightIndex: 0,
  strokeKind: "same_reflectance",
};

export class Store {
  history = new UndoHistory();
  /** State that undo does not restore. */
  ui = DEFAULT_UI;
  /** The arguments of a photo that is being opened, saved so that a reload resumes it. */
  pendingPhoto = null;
  #listeners = [];
  #onLimit;

  /** `onLimit(message)` is called instead of applying a change that exceeds an API limit. */
  constructor(onLimit) {
    this.#onLimit = onLimit;
  }

  get project() {
    return this.history.project;
  }

  get tool() {
    return TOOLS[this.ui.toolName];
  }

  /** The edit that the panel shows. It joins the project at its first change. */
  get activeEdit() {
    return this.#findEdit(this.ui.editId) ?? createEdit(this.ui.toolName, this.ui.editId);
  }

  subscribe(listener) {
    this.#listeners.push(listener);
  }

  notify() {
    for (const listener of this.#listeners) listener();
  }

  updateUi(changes) {
    this.ui = { ...this.ui, ...changes };
    this.notify();
  }

  setPendingPhoto(pendingPhoto) {
    this.pendingPhoto = pendingPhoto;
    this.notify();
  }

  /** Starts a project for `photo`. Undo returns to the previous one. */
  openProject(photo, edits, ui) {
    this.history.push({ photo, strokes: [], edits }, `Open ${photo.name}`);
    this.pendingPhoto = null;
    this.ui = { ...DEFAULT_UI, ...ui };
    this.selectTool(this.ui.toolName);
  }

  /** `editId` defaults to the tool's last edit. An id that no edit has starts a new one. */
  selectTool(toolName, editId = this.#getDefaultEditId(toolName)) {
    const { view = "result" } = TOOLS[toolName];
    const isSelectionVisible = !this.#findEdit(editId);
    const ui = { view, isSelectionVisible, selectionField: "points", lightIndex: 0 };
    this.updateUi({ toolName, editId, ...ui });
  }

  /** Changes the active edit. `mergeKey` joins the changes of one gesture into one undo step. */
  updateEdit({ options, ...changes }, { mergeKey, ui } = {}) {
    const previous = this.activeEdit;
    const merged = { ...previous.options, ...options };
    const edit = { ...previous, ...changes, options: merged, isEnabled: true };
    const edits = this.#findEdit(edit.id)
      ? this.project.edits.map((other) => (other.id === edit.id ? edit : other))
      : this.project.edits.toSpliced(this.tool.isAppliedFirst ? 0 : Infinity, 0, edit);
    const key = mergeKey && `${edit.id}/${mergeKey}`;
    this.updateProject({ edits }, this.tool.label, {
      mergeKey: key,
      ui: { view: "result", ...ui },
    });
  }

  updateProject(changes, label, { mergeKey, ui } = {}) {
    const project = { ...this.project, ...changes };
    if (project.edits.length > MAX_EDITS) {
      this.#onLimit(`A photo can have ${MAX_EDITS} edits. Delete one to add another.`);
    } else if (!fitsSwatchLimit(project)) {
      this.#onLimit("This photo has reached its limit of different materials. Reuse one of them.");
    } else {
      this.history.push(project, label, mergeKey);
      this.ui = { ...this.ui, ...ui };
    }
    this.notify();
  }

  endGesture() {
    this.history.endMerge();
  }

  /** Reverts the changes of the current gesture, such as a drag that became a pinch. */
  abortGesture() {
    this.history.abortMerge();
    this.notify();
  }

  undo() {
    if (!this.history.undoLabel) return;
    announce(`Undone: ${this.history.undoLabel}`);
    this.history.undo();
    this.#reconcileActiveEdit();
  }

  redo() {
    if (!this.history.redoLabel) return;
    announce(`Redone: ${this.history.redoLabel}`);
    this.history.redo();
    this.#reconcileActiveEdit();
  }

  serialise() {
    return { history: this.history.serialise(), ui: this.ui, pendingPhoto: this.pendingPhoto };
  }

  /** With no argument, resets the store. */
  restore({ history, ui, pendingPhoto = null } = {}) {
    this.history = new UndoHistory(history);
    this.pendingPhoto = pendingPhoto;
    this.ui = { ...DEFAULT_UI, ...ui };
    this.notify();
  }

  #findEdit(editId) {
    return this.project?.edits.find((edit) => edit.id === editId);
  }

  #getDefaultEditId(toolName) {
    return this.project.edits.findLast((edit) => edit.type === toolName)?.id ?? createId();
  }

  #reconcileActiveEdit() {
    const isPresent = Boolean(this.#findEdit(this.ui.editId));
    this.updateUi(isPresent ? {} : { editId: this.#getDefaultEditId(this.ui.toolName) });
  }
}

export function createEdit(type, id = createId()) {
  return { id, type, isEnabled: true, options: TOOLS[type].defaultOptions, fileId: null };
}
