// Progress and error notices. They lie over the top of the photo, never over a control.

import { createElement, getElement, setText } from "../utils.js";

export class Notices {
  /** Key → `{element, signature}`. */
  #errors = new Map();

  /**
   * Shows a task's progress after `delayMs`. Returns `{signal, update(text, fraction), cancel(),
   * finish()}`; the Cancel button aborts `signal`. A secondary task is hidden by any other.
   */
  startTask(text, { delayMs = 0, isSecondary = false } = {}) {
    const controller = new AbortController();
    const label = createElement("p", {}, text);
    const progress = createElement("progress", { max: 1, "aria-label": "Progress" });
    const finish = () => {
      clearTimeout(timer);
      removeNotice(element);
    };
    const cancel = () => {
      finish();
      controller.abort();
    };
    const element = createElement(
      "div",
      { class: `notice task ${isSecondary ? "secondary" : "foreground"}` },
      createElement("div", { class: "notice-body" }, label, progress),
      createElement("button", { onclick: cancel }, "Cancel"),
    );
    const timer = setTimeout(() => getElement("tasks").append(element), delayMs);
    const update = (newText, fraction) => {
      setText(label, newText);
      if (fraction) progress.value = fraction;
      else progress.removeAttribute("value");
    };
    return { signal: controller.signal, update, cancel, finish };
  }

  /** Replaces the error that has the same `key`. `actions` maps a button's label to its handler. */
  showError(key, message, actions = {}, { isDismissible = true, className = "error" } = {}) {
    const signature = JSON.stringify([message, Object.keys(actions)]);
    if (!isDismissible && this.#errors.get(key)?.signature === signature) return;
    this.hideError(key);
    const handlers = { ...actions, ...(isDismissible && { Dismiss: () => {} }) };
    const createButton = ([label, handler]) => {
      const onclick = () => {
        this.hideError(key);
        handler();
      };
      return createElement("button", { onclick }, label);
    };
    const element = createElement(
      "div",
      { class: `notice ${className}` },
      createElement("p", { class: "notice-body" }, message),
      createElement("div", { class: "row" }, ...Object.entries(handlers).map(createButton)),
    );
    this.#errors.set(key, { element, signature });
    getElement("errors").append(element);
  }

  /** Like `showError`, in a neutral style. */
  showMessage(key, message) {
    this.showError(key, message, {}, { className: "message" });
  }

  hideError(key) {
    if (this.#errors.has(key)) removeNotice(this.#errors.get(key).element);
    this.#errors.delete(key);
  }
}

function removeNotice(element) {
  if (element.contains(document.activeElement)) {
    getElement(getElement("editor").hidden ? "choose-photo" : "viewport").focus();
  }
  element.remove();
}
