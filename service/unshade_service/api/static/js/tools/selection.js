// Selection by click, shared by Recolour and Retexture.

import { announce, createElement } from "../utils.js";

// The API's limit on each of `points` and `exclude_points`.
const MAX_POINTS = 64;

export const SELECTION_OPTIONS = {
  points: [],
  exclude_points: [],
  connected: false,
  tolerance: 0.5,
};

// The wipe is closed, because its "before" side would hide the selection and its new colour.
const SHOW_SELECTION = { isSelectionVisible: true, isComparing: false };

/** The viewer callbacks of a tool that selects a surface. */
export const selectionBehaviour = {
  hasSelection: true,

  onTap({ store }, point, isAlternate) {
    const { options } = store.activeEdit;
    const isExcluded = isAlternate !== (store.ui.selectionField === "exclude_points");
    const field = isExcluded && options.points.length ? "exclude_points" : "points";
    const points = [...options[field], point].slice(-MAX_POINTS);
    store.updateEdit({ options: { [field]: points } }, { ui: SHOW_SELECTION });
  },

  /** Removes the point under the handle. */
  onHandleTap({ store }, index) {
    const { points, exclude_points } = store.activeEdit.options;
    const options =
      index < points.length
        ? { points: points.toSpliced(index, 1) }
        : { exclude_points: exclude_points.toSpliced(index - points.length, 1) };
    store.updateEdit({ options }, { ui: SHOW_SELECTION });
  },

  listHandles({ store }) {
    if (!store.ui.isSelectionVisible) return [];
    const { points, exclude_points } = store.activeEdit.options;
    return [
      ...points.map((point) => ({ point, icon: "plus", className: "included" })),
      ...exclude_points.map((point) => ({ point, icon: "minus", className: "excluded" })),
    ];
  },
};

export function createSelectionControls({ store }, form) {
  const clearSelection = () => {
    const options = { points: [], exclude_points: [] };
    store.updateEdit({ options }, { ui: { selectionField: "points" } });
    announce("Selection cleared");
    document.getElementById("viewport").focus();
  };
  const mode = form.createChoice("A click on the photo", {
    className: "segmented",
    choices: [
      { value: "points", label: "Add", icon: "plus" },
      { value: "exclude_points", label: "Remove", icon: "minus" },
    ],
    getValue: () => store.ui.selectionField,
    setValue: (selectionField) => store.updateUi({ selectionField, ...SHOW_SELECTION }),
  });
  const section = form.createSection(
    "Selection",
    createElement("div", { class: "row" }, mode, form.createButton("Clear", clearSelection)),
    form.createSlider("Similar surfaces", form.bindOption("tolerance", SHOW_SELECTION)),
    form.createCheckbox(
      "Only the part that I clicked",
      form.bindOption("connected", SHOW_SELECTION),
    ),
    form.createCheckbox("Show the selection", form.bindUi("isSelectionVisible")),
  );
  return form.showWhen(section, () => store.activeEdit.options.points.length > 0);
}
