import { clamp, createElement, formatPercent } from "../utils.js";

// The API's limit on `lights`.
const MAX_LIGHTS = 8;
// A sun's handle maps linearly to its direction: the photo's edges are at these many degrees.
const MAX_ANGLE = 80;
const DEFAULT_LIGHT = { intensity: 0.8, colour: "#ffffff", softness: 0.4, shadows: true };
const DEFAULT_DISTANCE = 0.5;
// As fractions of the photo's width and height.
const DEFAULT_POSITION = [0.25, 0.25];
const LIGHT_COLOURS = {
  "#ffffff": "Neutral",
  "#ffd9b0": "Warm",
  "#ffa04d": "Sunset",
  "#c9dcff": "Cool",
  "#ff6fb1": "Pink",
  "#5aa0ff": "Blue",
};

const isLamp = (light) => "distance" in light;

/** Returns the fields that put a lamp or a sun at `point`, in photo pixels. */
function getPlacement(kind, [x, y], { width, height }) {
  if (kind === "lamp") return { x, y };
  const toDegrees = (fraction) => Math.round((2 * fraction - 1) * MAX_ANGLE);
  return { azimuth: toDegrees(x / width), elevation: toDegrees(1 - y / height) };
}

/** The inverse of `getPlacement`. */
function getHandlePoint(light, { width, height }) {
  if (isLamp(light)) return [light.x, light.y];
  const toPixel = (degrees, length) =>
    clamp(Math.round(((degrees / MAX_ANGLE + 1) / 2) * length), 0, length - 1);
  return [toPixel(light.azimuth, width), toPixel(-light.elevation, height)];
}

const getKind = (light) => (isLamp(light) ? "lamp" : "sun");

function createLight(kind, point, photo, { intensity, colour, softness, shadows } = DEFAULT_LIGHT) {
  const distance = kind === "lamp" ? { distance: DEFAULT_DISTANCE } : {};
  return { ...getPlacement(kind, point, photo), ...distance, intensity, colour, softness, shadows };
}

function getActiveLight(store) {
  const { lights } = store.activeEdit.options;
  const index = Math.max(Math.min(store.ui.lightIndex, lights.length - 1), 0);
  return { lights, index, light: lights[index] };
}

function replaceActiveLight(store, light, mergeKey) {
  const { lights, index } = getActiveLight(store);
  const options = { lights: lights.toSpliced(index, 1, ...(light ? [light] : [])) };
  store.updateEdit({ options }, { mergeKey });
}

function addLight(store) {
  const { lights } = store.activeEdit.options;
  const { photo } = store.project;
  // Successive lights alternate sides, so that their handles do not overlap.
  const x = lights.length % 2 ? 1 - DEFAULT_POSITION[0] : DEFAULT_POSITION[0];
  const y = DEFAULT_POSITION[1] + Math.floor(lights.length / 2) / MAX_LIGHTS;
  const light = createLight("sun", [x * photo.width, y * photo.height], photo);
  store.updateEdit(
    { options: { lights: [...lights, light] } },
    { ui: { lightIndex: lights.length } },
  );
}

function createLightControls({ store }, form) {
  const getLight = () => getActiveLight(store).light ?? DEFAULT_LIGHT;
  const bindField = (name) => ({
    getValue: () => getLight()[name] ?? 0,
    setValue: (value) => replaceActiveLight(store, { ...getLight(), [name]: value }, name),
  });
  const kind = form.createChoice("Kind of light", {
    className: "segmented",
    choices: [
      { value: "sun", label: "Sun", icon: "sun" },
      { value: "lamp", label: "Lamp", icon: "lamp" },
    ],
    getValue: () => getKind(getLight()),
    setValue(value) {
      const { photo } = store.project;
      const point = getHandlePoint(getLight(), photo);
      replaceActiveLight(store, createLight(value, point, photo, getLight()));
    },
  });
  const removeLight = () => {
    replaceActiveLight(store, null);
    document.getElementById("viewport").focus();
  };

  const distance = form.createSlider("Distance", { ...bindField("distance"), min: 0.05 });
  const controls = createElement(
    "div",
    { class: "stack" },

    createElement("div", { class: "row" }, kind, form.createButton("Remove", removeLight)),
    form.createSlider("Brightness", { ...bindField("intensity"), max: 3, step: 0.05 }),
    form.showWhen(distance, () => isLamp(getLight())),
    form.createSlider("Softness", bindField("softness")),
    form.createSlider("Original light", { ...form.bindOption("ambient"), max: 1.5 }),
    form.createColourPicker("Light colour", LIGHT_COLOURS, bindField("colour")),
    form.createCheckbox("Cast shadows", bindField("shadows")),
  );
  return form.showWhen(controls, () => Boolean(getActiveLight(store).light));
}

function createLightSelector({ store }, form) {
  const getLightCount = () => getActiveLight(store).lights.length;
  const selector = form.createChoice("Light to adjust", {
    className: "segmented",
    choices: Array.from({ length: MAX_LIGHTS }, (_, index) => ({
      value: index,
      label: String(index + 1),
      isVisible: () => index < getLightCount(),
    })),
    getValue: () => getActiveLight(store).index,
    setValue: (lightIndex) => store.updateUi({ lightIndex }),
  });
  const addButton = form.createButton("Add a light", () => addLight(store), "plus");
  return createElement(
    "div",
    { class: "row wrapping" },
    form.showWhen(selector, () => getLightCount() > 1),
    form.showWhen(addButton, () => getLightCount() < MAX_LIGHTS),
  );
}

/** The switch between the two Relight tools. */
export function createLightSourceChoice({ store }, form) {
  return form.createChoice("Source of the light", {
    className: "segmented",
    choices: [
      { value: "relight", label: "New light" },
      { value: "light-transfer", label: "From a photo" },
    ],
    getValue: () => store.ui.toolName,
    setValue(toolName) {
      const hadFocus = Boolean(document.activeElement?.closest("#tool-controls"));
      store.selectTool(toolName);
      if (hadFocus) document.querySelector("#tool-controls input:checked").focus();
    },
  });
}

export const relight = {
  label: "Relight",
  icon: "sun",
  description: "Add a light, and drag it over the photo.",
  fileSuffix: "relit",
  defaultOptions: { lights: [], ambient: 0.4 },

  isComplete: ({ options }) => options.lights.length > 0,

  summarise: ({ options: { lights } }) =>
    lights.length > 1 ? `${lights.length} lights` : formatPercent(lights[0].intensity),

  getHint: ({ store }) => (getActiveLight(store).light ? null : "Drag over the photo to light it"),

  listHandles({ store }) {
    const { lights, index: activeIndex } = getActiveLight(store);
    return lights.map((light, index) => ({
      point: getHandlePoint(light, store.project.photo),
      icon: getKind(light),
      className: index === activeIndex ? "light active" : "light",
    }));
  },

  /** Moves the light under the pointer, or else the active light, which is created if absent. */
  startDrag({ store }, startPoint, handleIndex) {
    const { photo } = store.project;
    const move = (point) => {
      const light = getActiveLight(store).light ?? createLight("sun", point, photo);
      replaceActiveLight(
        store,
        { ...light, ...getPlacement(getKind(light), point, photo) },
        "drag",
      );
    };
    store.endGesture();
    if (handleIndex === undefined) move(startPoint);
    else store.updateUi({ lightIndex: handleIndex });
    return { move, end: () => store.endGesture(), abort: () => store.abortGesture() };
  },

  createControls(app, form) {
    return [
      createLightSourceChoice(app, form),
      createLightSelector(app, form),
      createLightControls(app, form),
    ];
  },
};
