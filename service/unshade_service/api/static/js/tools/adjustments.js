// The tools that adjust the whole photo: one main option, with presets and a slider.

import { formatPercent } from "../utils.js";

/** `presets` maps a label to a value of the API option `field`. The first changes nothing. */
function createAdjustmentTool({ field, presets, sliderLabel, max = 1, fixedOptions, ...tool }) {
  const [neutralValue] = Object.values(presets);
  return {
    ...tool,
    defaultOptions: { [field]: neutralValue, exposure: 0, ...fixedOptions },

    isComplete: ({ options }) => options[field] !== neutralValue || options.exposure !== 0,

    summarise: ({ options }) => formatPercent(options[field]),

    createControls(app, form) {
      const binding = form.bindOption(field);
      const choices = Object.entries(presets).map(([label, value]) => ({ label, value }));
      return [
        form.createChoice("Preset", { className: "segmented", choices, ...binding }),
        form.createSlider(sliderLabel, { ...binding, max }),
        form.createSlider("Brightness", {
          ...form.bindOption("exposure"),
          min: -2,
          max: 2,
          step: 0.1,
          format: (stops) => `${stops > 0 ? "+" : ""}${stops.toFixed(1)}`,
        }),
      ];
    },
  };
}

export const removeShadows = createAdjustmentTool({
  label: "Remove shadows",
  icon: "shadows",
  description: "Even out the light, so that every surface shows its own colour.",
  fileSuffix: "shadows-removed",
  field: "delight",
  sliderLabel: "Amount",
  presets: { Keep: 0, Soften: 0.6, Remove: 1 },
  fixedOptions: { keep_brightness: true },
});

export const whiteBalance = createAdjustmentTool({
  label: "White balance",
  icon: "thermometer",
  description: "Take out the colour cast, even where daylight and lamps mix.",
  fileSuffix: "white-balanced",
  field: "white_balance",
  sliderLabel: "Amount",
  presets: { Keep: 0, Reduce: 0.6, Neutral: 1 },
});

export const highlights = createAdjustmentTool({
  label: "Highlights",
  icon: "sparkle",
  description: "Reduce the glare on glossy surfaces, or make them shine.",
  fileSuffix: "highlights-adjusted",
  field: "specular",
  sliderLabel: "Shine",
  max: 3,
  presets: { Keep: 1, Reduce: 0.5, Remove: 0, Boost: 2 },
});
