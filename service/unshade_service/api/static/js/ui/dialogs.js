// Modal prompts.

import { getElement, setText } from "../utils.js";

let pendingKey = null;

/** Opens a dialog, and resolves to the value of the button that closes it, or "". */
export function showDialog(id) {
  const dialog = getElement(id);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true });
  });
}

/** Resolves to the API key that the user enters. Concurrent callers share one prompt. */
export function promptForKey(wasRejected) {
  const readKey = async () => {
    const label = wasRejected
      ? "That key was not accepted. Enter another"
      : "This server needs a key";
    setText(getElement("key-label"), label);
    const input = getElement("key");
    input.value = "";
    while (!(await showDialog("key-dialog")));
    pendingKey = null;
    return input.value.trim();
  };
  return (pendingKey ??= readKey());
}
