import { createElement, setText } from "../utils.js";
import { createLightSourceChoice } from "./relight.js";

export const lightTransfer = {
  label: "Light from a photo",
  icon: "photo",
  parentTool: "relight",
  isAppliedFirst: true,
  description: "Take the light from a second photo of the same scene, shot from the same spot.",
  fileSuffix: "relit",
  defaultOptions: { strength: 1, align: true },

  isComplete: ({ fileId }) => Boolean(fileId),

  summarise: ({ fileId }, { files }) => files.getName(fileId),

  createControls(app, form) {
    const { store, files, opener } = app;
    const fileName = createElement("p", { class: "file-name" });
    form.onUpdate(() =>
      setText(fileName, `Light from ${files.getName(store.activeEdit.fileId ?? "")}`),
    );
    const controls = createElement(
      "div",
      { class: "stack" },
      form.createSlider("Strength", form.bindOption("strength")),
      fileName,
      form.createCheckbox("Align the photos", form.bindOption("align")),
    );
    return [
      createLightSourceChoice(app, form),
      form.showWhen(controls, () => this.isComplete(store.activeEdit)),
      form.createButton("Choose a second photo", () => opener.chooseFile("light"), "upload"),
    ];
  },
};
