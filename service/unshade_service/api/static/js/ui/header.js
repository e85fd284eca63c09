// The header's buttons, their shortcuts, and the switch between start screen and editor.

import { getElement, setDisabled, setText } from "../utils.js";
import { showDialog } from "./dialogs.js";

export function bindHeader({ store, session }) {
  getElement("undo").onclick = () => store.undo();
  getElement("redo").onclick = () => store.redo();
  getElement("close-photo").onclick = async () => {
    if (!(await showDialog("close-dialog"))) return;
    const closing = session.close();
    getElement("choose-photo").focus();
    await closing;
  };

  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("[type=text], dialog *");
    if (!(event.ctrlKey || event.metaKey) || isTyping || !store.project) return;
    const key = event.key.toLowerCase();
    if (key === "z" && !event.shiftKey) store.undo();
    else if (key === "z" || key === "y") store.redo();
    else if (key === "s") getElement("download").click();
    else return;
    event.preventDefault();
  });

  store.subscribe(() => {
    const { project, history } = store;
    getElement("start").hidden = Boolean(project);
    getElement("editor").hidden = getElement("editor-actions").hidden = !project;
    document.body.classList.toggle("editing", Boolean(project));
    document.title = project ? `${project.photo.name} – unshade` : "unshade";
    setText(getElement("photo-name"), project?.photo.name ?? "");
    for (const [id, verb, label] of [
      ["undo", "Undo", history.undoLabel],
      ["redo", "Redo", history.redoLabel],
    ]) {
      setDisabled(getElement(id), !label);
      getElement(id).title = label ? `${verb}: ${label}` : verb;
    }
  });
}
