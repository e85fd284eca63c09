// The tool bar, and the active tool's controls.

import { TOOLS } from "../tools/index.js";
import { announce, createElement, createIcon, createId, getElement, setText } from "../utils.js";
import { Form } from "./form.js";

export function bindPanel(app) {
  const { store } = app;
  const buttons = createToolButtons(store);
  let form = null;
  let formToolName = null;

  store.subscribe(() => {
    if (!store.project) return;
    const { tool, ui } = store;
    if (ui.toolName !== formToolName) {
      formToolName = ui.toolName;
      form = new Form(store);
      getElement("tool-controls").replaceChildren(...createToolControls(app, form));
      scrollPanelToTop();
    }
    form.update();
    setText(getElement("tool-title"), TOOLS[tool.parentTool ?? ui.toolName].label);
    setText(getElement("tool-description"), tool.description);
    for (const [name, button] of buttons)
      button.ariaPressed = name === (tool.parentTool ?? ui.toolName);
  });
}

function scrollPanelToTop() {
  for (const id of ["panel", "tool-section"]) getElement(id).scrollTop = 0;
}

function createToolButtons(store) {
  const buttons = new Map();
  for (const [name, { label, icon, parentTool }] of Object.entries(TOOLS)) {
    if (parentTool) continue;
    const onclick = () => store.selectTool(name);
    buttons.set(
      name,
      createElement("button", { onclick }, createIcon(icon), createElement("span", {}, label)),
    );
  }
  getElement("tools").append(...buttons.values());
  return buttons;
}

function createToolControls(app, form) {
  const { store } = app;
  const { tool } = store;
  const controls = tool.createControls(app, form);
  if (!tool.repeatLabel) return controls;
  const startEdit = () => {
    store.selectTool(store.ui.toolName, createId());
    scrollPanelToTop();
    getElement("viewport").focus();
    announce(tool.getHint(app));
  };
  const button = form.createButton(tool.repeatLabel, startEdit, "plus");
  return [...controls, form.showWhen(button, () => tool.isComplete(store.activeEdit))];
}
