// Saves the editor's state after every change, and restores it when the page loads.

import { createElement, getElement } from "../utils.js";
import { SessionRepository } from "./storage.js";

export class Session {
  #repository = new SessionRepository();
  #store;
  #jobs;
  #onError;
  #isLoaded = false;
  #isSaveScheduled = false;

  constructor({ store, jobs, onError }) {
    this.#store = store;
    this.#jobs = jobs;
    this.#onError = onError;
    store.subscribe(() => this.scheduleSave());
  }

  /** Restores this tab's session, or lists those of other tabs on the start screen. */
  async load() {
    try {
      await this.#repository.collectGarbage();
      const { own, others } = await this.#repository.loadAll();
      if (own) this.#restore(own);
      else this.#showRecentSessions(others);
    } catch (error) {
      this.#onError(error);
    }
    this.#isLoaded = true;
  }

  /** Merges the changes of one event into one save. */
  scheduleSave() {
    if (!this.#isLoaded || this.#isSaveScheduled) return;
    this.#isSaveScheduled = true;
    queueMicrotask(() => {
      this.#isSaveScheduled = false;
      this.#save().catch(this.#onError);
    });
  }

  /** Removes this tab's photos from the browser and from the server. */
  async close() {
    this.#store.restore();
    await this.#save()
      .then(() => this.#repository.collectGarbage())
      .catch(this.#onError);
  }

  #save() {
    const { history, project, pendingPhoto } = this.#store;
    if (!project && !pendingPhoto) return this.#repository.delete();
    const pendingOwners = pendingPhoto ? [pendingPhoto, ...(pendingPhoto.edits ?? [])] : [];
    const fileIds = [...history.listFileIds(), ...pendingOwners.map(({ fileId }) => fileId)];
    const state = this.#store.serialise();
    return this.#repository.save({ state, jobs: this.#jobs.serialise(), fileIds });
  }

  #restore({ state, jobs }) {
    this.#jobs.restore(jobs);
    this.#store.restore(state);
  }

  #showRecentSessions(sessions) {
    const list = getElement("recent-sessions");
    for (const session of sessions) {
      const { entries, index } = session.state.history;
      if (index < 0) continue;
      const resumeSession = async () => {
        list.replaceChildren();
        this.#restore({ ...session, state: { ...session.state, pendingPhoto: null } });
        getElement("viewport").focus();
        await this.#save()
          .then(() => this.#repository.delete(session.id))
          .catch(this.#onError);
      };
      const label = createElement("span", {}, `Continue with ${entries[index].project.photo.name}`);
      list.append(createElement("button", { onclick: resumeSession }, label));
    }
  }
}
