// The examples on the start screen. Each opens a bundled photo with an edit already applied.

import { getStaticFileId } from "../state/storage.js";
import { createEdit } from "../state/store.js";
import { createElement, fetchStaticFile, getElement } from "../utils.js";

export async function showExamples(opener) {
  const examples = JSON.parse(await (await fetchStaticFile("examples/examples.json")).text());
  const createCard = ({ name, title, photo, credit, tool, options, file }) => {
    const openExample = () => {
      const edit = createEdit(tool);
      edit.options = { ...edit.options, ...options };
      edit.fileId = file ? getStaticFileId(file) : null;
      const ui = { toolName: tool, isComparing: true };
      opener.openPhoto({ fileId: getStaticFileId(photo), edits: [edit], ui });
    };
    const thumbnail = createElement("img", {
      src: `static/examples/thumbnails/${name}.jpg`,
      alt: "",
    });
    const button = createElement(
      "button",
      { onclick: openExample, title: credit },
      thumbnail,
      title,
    );
    return createElement("li", {}, button);
  };
  getElement("examples").append(...examples.map(createCard));
}
