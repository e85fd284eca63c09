// The undo history: a list of immutable projects and an index into it.

const MAX_ENTRIES = 200;

export class UndoHistory {
  #entries;
  #index;
  #mergeKey = null;

  constructor({ entries = [], index = -1 } = {}) {
    this.#entries = entries;
    this.#index = index;
  }

  get project() {
    return this.#entries[this.#index]?.project ?? null;
  }

  /** The label of the change that `undo` would revert, or null. */
  get undoLabel() {
    return this.#index > 0 ? this.#entries[this.#index].label : null;
  }

  get redoLabel() {
    return this.#entries[this.#index + 1]?.label ?? null;
  }

  /** Consecutive changes with one `mergeKey` form one entry, until `endMerge` is called. */
  push(project, label, mergeKey = null) {
    const isMerged = mergeKey !== null && mergeKey === this.#mergeKey;
    const kept = this.#entries.slice(0, isMerged ? this.#index : this.#index + 1);
    this.#entries = [...kept, { project, label }].slice(-MAX_ENTRIES);
    this.#index = this.#entries.length - 1;
    this.#mergeKey = mergeKey;
  }

  endMerge() {
    this.#mergeKey = null;
  }

  /** Removes the entry that is still being merged into, if there is one. */
  abortMerge() {
    if (this.#mergeKey !== null) this.#entries = this.#entries.slice(0, this.#index--);
    this.endMerge();
  }

  undo() {
    if (this.undoLabel) this.#index--;
    this.endMerge();
  }

  redo() {
    if (this.redoLabel) this.#index++;
    this.endMerge();
  }

  /** Returns the id of every file that an entry refers to. */
  listFileIds() {
    const owners = this.#entries.flatMap(({ project }) => [project.photo, ...project.edits]);
    return [...new Set(owners.map(({ fileId }) => fileId).filter(Boolean))];
  }

  serialise() {
    return { entries: this.#entries, index: this.#index };
  }
}
