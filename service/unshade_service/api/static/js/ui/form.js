// Form controls that read from and write to the store.

import { createElement, createIcon, createId, formatPercent, setText } from "../utils.js";

const HEX_COLOUR = /^#?([0-9a-f]{6})$/i;

/**
 * Creates the controls of one panel. Each takes a binding, `{getValue(), setValue(value)}`, and
 * is refreshed in place by `update`, so that it keeps the focus and any drag in progress.
 */
export class Form {
  #store;
  #updaters = [];

  constructor(store) {
    this.#store = store;
  }

  onUpdate(updater) {
    this.#updaters.push(updater);
  }

  update() {
    for (const updater of this.#updaters) updater();
  }

  /** Binds an option of the active edit. Each change also applies `ui` to the store. */
  bindOption(name, ui) {
    return {
      getValue: () => this.#store.activeEdit.options[name],
      setValue: (value) =>
        this.#store.updateEdit({ options: { [name]: value } }, { mergeKey: name, ui }),
    };
  }

  bindUi(name) {
    return {
      getValue: () => this.#store.ui[name],
      setValue: (value) => this.#store.updateUi({ [name]: value }),
    };
  }

  showWhen(element, isVisible) {
    this.onUpdate(() => {
      element.hidden = !isVisible();
    });
    return element;
  }

  createSection(title, ...children) {
    return createElement(
      "div",
      { class: "stack section" },
      createElement("h3", {}, title),
      ...children,
    );
  }

  createButton(label, onclick, icon) {
    return createElement("button", { onclick }, ...(icon ? [createIcon(icon)] : []), label);
  }

  createSlider(
    label,
    { getValue, setValue, min = 0, max = 1, step = 0.01, format = formatPercent },
  ) {
    const id = createId();
    const input = createElement("input", {
      id,
      type: "range",
      min,
      max,
      step,
      oninput: () => setValue(input.valueAsNumber),
      onchange: () => this.#store.endGesture(),
    });
    const output = createElement("span", { class: "value", "aria-hidden": "true" });
    this.onUpdate(() => {
      const value = getValue();
      input.value = value;
      input.ariaValueText = format(value);
      input.style.setProperty("--fill", formatPercent((value - min) / (max - min)));
      setText(output, format(value));
    });
    const caption = createElement("label", { for: id }, label);
    return createElement("div", { class: "slider" }, caption, output, input);
  }

  createCheckbox(label, { getValue, setValue }) {
    const onchange = () => this.#commit(setValue, input.checked);
    const input = createElement("input", { type: "checkbox", onchange });
    this.onUpdate(() => {
      input.checked = getValue();
    });
    return createElement("label", { class: "checkbox" }, input, label);
  }

  /** A radio group. A choice is `{value, label}` with optional `icon`, `detail`, `background`. */
  createChoice(legend, { className, choices, getValue, setValue }) {
    const name = createId();
    const createOption = ({ value, label, icon, detail, background, isVisible }) => {
      const onchange = () => this.#commit(setValue, value);
      const input = createElement("input", { type: "radio", name, onchange });
      const face = createElement("span", { class: "face" }, ...(icon ? [createIcon(icon)] : []));
      face.append(createElement("span", { class: "text" }, label));
      if (detail) face.append(createElement("small", {}, detail));
      if (background) face.style.setProperty("--swatch", background);
      const option = createElement("label", background ? { title: label } : {}, input, face);
      this.onUpdate(() => {
        input.checked = getValue() === value;
      });
      return isVisible ? this.showWhen(option, isVisible) : option;
    };
    const options = createElement("div", { class: "options" }, ...choices.map(createOption));
    return createElement(
      "fieldset",
      { class: className },
      createElement("legend", {}, legend),
      options,
    );
  }

  /** `palette` maps `#rrggbb` to a name. Any other colour can be picked or typed. */
  createColourPicker(legend, palette, binding) {
    const toChoice = ([value, label]) => ({ value, label, background: value });
    const choices = Object.entries(palette).map(toChoice);
    const fieldset = this.createChoice(legend, {
      className: "swatches colours",
      choices,
      ...binding,
    });
    const picker = createElement("input", {
      type: "color",
      "aria-label": "Custom colour",
      oninput: () => binding.setValue(picker.value),
      onchange: () => this.#store.endGesture(),
    });
    const showHexCode = () => {
      hexCode.value = binding.getValue() ?? "";
    };
    const hexCode = createElement("input", {
      type: "text",
      "aria-label": "Hex code",
      placeholder: "Hex code",
      spellcheck: "false",
      autocomplete: "off",
      oninput: () => {
        const match = HEX_COLOUR.exec(hexCode.value.trim());
        if (match) this.#commit(binding.setValue, `#${match[1].toLowerCase()}`);
      },
      onblur: showHexCode,
    });
    this.onUpdate(() => {
      picker.value = binding.getValue() ?? "#808080";
      if (document.activeElement !== hexCode) showHexCode();
    });
    fieldset.append(createElement("div", { class: "row custom-colour" }, picker, hexCode));
    return fieldset;
  }

  /** Applies a discrete change as one undo step. */
  #commit(setValue, value) {
    setValue(value);
    this.#store.endGesture();
  }
}
