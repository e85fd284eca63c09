// The download dialog: the image to export, its format and name, and the request as curl.

import { formatCurlScript } from "../server/curl.js";
import { describeError, isCancellation, isRetryable } from "../server/errors.js";
import { addFields, buildViewRequest } from "../server/requests.js";
import { TOOLS, isEffective } from "../tools/index.js";
import { announce, createElement, getElement, getStem, setText } from "../utils.js";
import { VIEWS, isLayer } from "../views.js";
import { showDialog } from "./dialogs.js";

const FORMATS = {
  jpeg: { label: "JPEG, for shops and sharing", suffix: ".jpg", isLossy: true },
  webp: { label: "WebP, small, keeps transparency", suffix: ".webp", isLossy: true },
  png8: { label: "PNG, lossless", suffix: ".png" },
  png: { label: "16-bit PNG, for more editing", suffix: ".png" },
  tiff: { label: "TIFF, linear float", suffix: ".tif" },
  exr: { label: "OpenEXR, linear float", suffix: ".exr" },
};
const OBJECT_URL_TTL_MS = 60_000;

/** Returns a name that says what was done, such as "sofa-recoloured-1f7a7a-relit.jpg". */
function getOutputName(project, view, format) {
  const describeEdit = ({ type, options }) =>
    TOOLS[type].fileSuffix + (options.colour ? options.colour.replace("#", "-") : "");
  const edits = project.edits.filter(isEffective);
  // One part per tool keeps the name within the limits of file systems.
  const editParts = new Map(edits.map((edit) => [TOOLS[edit.type].fileSuffix, describeEdit(edit)]));
  const parts =
    view !== "result" ? [view] : editParts.size ? [...editParts.values()] : ["original"];
  return [getStem(project.photo.name), ...parts].join("-") + FORMATS[format].suffix;
}

function saveBlob(blob, name) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_TTL_MS);
}

export function bindDownloadDialog({ store, jobs, files, notices, api }) {
  const viewSelect = getElement("download-view");
  const formatSelect = getElement("download-format");
  viewSelect.append(...Object.entries(VIEWS).map(([name, label]) => new Option(label, name)));
  formatSelect.append(
    ...Object.entries(FORMATS).map(([name, { label }]) => new Option(label, name)),
  );
  /** The last format chosen for photos, and for layers. */
  const chosenFormats = {};
  const getViewKind = () => (isLayer(viewSelect.value) ? "layer" : "photo");

  const getExport = () => ({
    request: addFields(buildViewRequest(store.project, viewSelect.value), {
      format: formatSelect.value,
    }),
    name: getOutputName(store.project, viewSelect.value, formatSelect.value),
  });

  const updateDialog = () => {
    const { width, height, hasAlpha } = store.project.photo;
    const kind = getViewKind();
    for (const option of formatSelect.options) {
      option.disabled = kind === "layer" && Boolean(FORMATS[option.value].isLossy);
    }
    const photoFormat = hasAlpha ? "png8" : "jpeg";
    formatSelect.value = chosenFormats[kind] ?? (kind === "layer" ? "png" : photoFormat);
    const { request, name } = getExport();
    setText(getElement("download-name"), name);
    setText(getElement("download-size"), `${width} × ${height} pixels`);
    const baseUrl = new URL(".", location).href.replace(/\/$/, "");
    const options = { files, baseUrl, hasKey: api.hasKey, outputName: name };
    getElement("curl-script").value = formatCurlScript(request, options);
    setText(getElement("copy-status"), "");
  };

  const download = async ({ request, name }) => {
    notices.hideError("download");
    const task = notices.startTask(`Preparing ${name}…`);
    try {
      const { blob, result } = await jobs.fetchPinnedOutput(request, task.signal);
      saveBlob(blob, name);
      announce(`${name} is downloaded`);
      if (result?.scale) {
        const equation = `photo = reflectance × shading × ${result.scale.toPrecision(6)}`;
        notices.showMessage("download", `To recombine the layers, in linear light: ${equation}`);
      }
    } catch (error) {
      if (isCancellation(error)) return;
      const actions = isRetryable(error) ? { "Try again": () => download({ request, name }) } : {};
      notices.showError("download", `${name} was not downloaded. ${describeError(error)}`, actions);
    } finally {
      task.finish();
    }
  };

  viewSelect.onchange = updateDialog;
  formatSelect.onchange = () => {
    chosenFormats[getViewKind()] = formatSelect.value;
    updateDialog();
  };

  getElement("copy-curl").onclick = async () => {
    const script = getElement("curl-script");
    script.hidden = false;
    script.select();
    script.scrollTop = 0;
    try {
      await navigator.clipboard.writeText(script.value);
      setText(getElement("copy-status"), "Copied. Run it in the directory that has your photos.");
    } catch {
      // The Clipboard API is unavailable over plain HTTP.
      setText(getElement("copy-status"), "Copy the selected text.");
    }
  };

  getElement("download").onclick = async () => {
    // The view of the Correct tool is an aid, not what the user came to export.
    viewSelect.value = store.ui.view === store.tool.view ? "result" : store.ui.view;
    getElement("curl-script").hidden = true;
    updateDialog();
    if (await showDialog("download-dialog")) download(getExport());
  };
}
