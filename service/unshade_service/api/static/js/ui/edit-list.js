// The list of edits, each of which can be selected, disabled or deleted.

import { TOOLS } from "../tools/index.js";
import { announce, createElement, createIcon, getElement, setText } from "../utils.js";

export function bindEditList(app) {
  const { store } = app;
  /** Edit id → `{element, update(edit)}`. */
  const rows = new Map();

  store.subscribe(() => {
    const edits = store.project?.edits ?? [];
    getElement("edits").hidden = !edits.length;
    for (const [id, { element }] of rows) {
      if (edits.some((edit) => edit.id === id)) continue;
      element.remove();
      rows.delete(id);
    }
    const list = getElement("edit-list");
    for (const [index, edit] of edits.entries()) {
      if (!rows.has(edit.id)) {
        rows.set(edit.id, createRow(app, edit));
        list.insertBefore(rows.get(edit.id).element, list.children[index] ?? null);
      }
      rows.get(edit.id).update(edit);
    }
  });
}

function createRow(app, { id, type }) {
  const { store } = app;
  const tool = TOOLS[type];
  const summary = createElement("small");
  const selectButton = createElement(
    "button",
    { class: "select-edit", onclick: () => store.selectTool(type, id) },
    createIcon(tool.icon),
    createElement("span", {}, tool.label, " ", summary),
  );
  const toggleEdit = () => {
    const isEnabled = checkbox.checked;
    const edits = store.project.edits.map((edit) =>
      edit.id === id ? { ...edit, isEnabled } : edit,
    );
    store.updateProject({ edits }, `${isEnabled ? "Show" : "Hide"} ${tool.label}`);
  };
  const checkbox = createElement("input", {
    type: "checkbox",
    title: "Apply",
    onchange: toggleEdit,
  });
  const deleteEdit = () => {
    const edits = store.project.edits.filter((edit) => edit.id !== id);
    store.updateProject({ edits }, `Delete ${tool.label}`);
    getElement("tool-title").focus();
    announce(`${tool.label} deleted`);
  };
  const deleteButton = createElement(
    "button",
    { class: "icon-button", title: "Delete", onclick: deleteEdit },
    createIcon("trash"),
  );
  return {
    element: createElement("li", {}, checkbox, selectButton, deleteButton),
    update(edit) {
      setText(summary, tool.isComplete(edit) ? tool.summarise(edit, app) : "No change yet");
      const name = `${tool.label}, ${summary.textContent}`;
      checkbox.checked = edit.isEnabled;
      checkbox.ariaLabel = `Apply ${name}`;
      deleteButton.ariaLabel = `Delete ${name}`;
      selectButton.ariaCurrent = id === store.ui.editId;
    },
  };
}
