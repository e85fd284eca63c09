import { getStaticFileId } from "../state/storage.js";
import { createElement, formatPercent } from "../utils.js";
import { SELECTION_OPTIONS, createSelectionControls, selectionBehaviour } from "./selection.js";

const SWATCH_LABELS = ["Oak", "Walnut", "Marble", "Tiles", "Terrazzo", "Brick", "Ceramic", "Wool"];
const SWATCHES = SWATCH_LABELS.map((label) => {
  const path = `swatches/${label.toLowerCase()}.jpg`;
  // In a custom property, a relative URL would resolve against the style sheet.
  const url = new URL(`static/${path}`, location);
  return { value: getStaticFileId(path), label, background: `url("${url}")` };
});

export const retexture = {
  ...selectionBehaviour,
  label: "Retexture",
  icon: "retexture",
  description: "Lay a new material on a floor, a wall or a table top.",
  repeatLabel: "Retexture another surface",
  fileSuffix: "retextured",
  defaultOptions: { ...SELECTION_OPTIONS, swatch_scale: 1, swatch_rotation: 0 },

  isComplete: ({ options, fileId }) => Boolean(options.points.length && fileId),

  summarise: ({ fileId }, { files }) =>
    SWATCHES.find(({ value }) => value === fileId)?.label ?? files.getName(fileId),

  getHint({ store }) {
    const { options, fileId } = store.activeEdit;
    if (!options.points.length) return "Click a floor, a wall or a table top";
    return fileId ? null : "Now pick a material";
  },

  createControls(app, form) {
    const { store, opener } = app;
    const materials = form.createChoice("New material", {
      className: "swatches materials",
      choices: SWATCHES,
      getValue: () => store.activeEdit.fileId,
      setValue: (fileId) => store.updateEdit({ fileId }, { ui: { isSelectionVisible: false } }),
    });
    const scale = form.bindOption("swatch_scale");
    const placement = createElement(
      "div",
      { class: "stack" },
      form.createSlider("Size", {
        ...scale,
        getValue: () => Math.log2(scale.getValue()),
        setValue: (stops) => scale.setValue(Number((2 ** stops).toPrecision(3))),
        min: -2,
        max: 2,
        step: 0.1,
        format: (stops) => formatPercent(2 ** stops),
      }),
      form.createSlider("Rotation", {
        ...form.bindOption("swatch_rotation"),
        min: -90,
        max: 90,
        step: 1,
        format: (degrees) => `${degrees}°`,
      }),
    );
    return [
      materials,
      form.createButton("Use my own material", () => opener.chooseFile("swatch"), "upload"),
      form.showWhen(placement, () => this.isComplete(store.activeEdit)),
      createSelectionControls(app, form),
    ];
  },
};
