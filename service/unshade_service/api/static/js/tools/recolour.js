import { SELECTION_OPTIONS, createSelectionControls, selectionBehaviour } from "./selection.js";

const PALETTE = {
  "#f2efe8": "White",
  "#e3d3b4": "Cream",
  "#d9a62e": "Mustard",
  "#d2691e": "Orange",
  "#b3262a": "Red",
  "#e0a3b0": "Pink",
  "#6b3f7a": "Plum",
  "#1f3358": "Navy",
  "#3f7fc1": "Blue",
  "#1f7a7a": "Teal",
  "#93a889": "Sage",
  "#2f5d3a": "Green",
  "#6f4a2f": "Brown",
  "#262626": "Black",
};

export const recolour = {
  ...selectionBehaviour,
  label: "Recolour",
  icon: "recolour",
  description: "Give a surface a new colour. Its shadows and shine stay.",
  repeatLabel: "Recolour another surface",
  fileSuffix: "recoloured",
  defaultOptions: { ...SELECTION_OPTIONS, colour: null, texture: 1 },

  isComplete: ({ options }) => Boolean(options.points.length && options.colour),

  summarise: ({ options }) => PALETTE[options.colour] ?? options.colour,

  getHint({ store }) {
    const { points, colour } = store.activeEdit.options;
    if (!points.length) return "Click the surface to recolour";
    return colour ? null : "Now pick a colour";
  },

  createControls(app, form) {
    const colour = form.bindOption("colour", { isSelectionVisible: false });
    const texture = form.createSlider("Keep its pattern", form.bindOption("texture"));
    return [
      form.createColourPicker("New colour", PALETTE, colour),
      form.showWhen(texture, () => this.isComplete(app.store.activeEdit)),
      createSelectionControls(app, form),
    ];
  },
};
