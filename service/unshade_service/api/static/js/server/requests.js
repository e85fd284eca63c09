// Maps a project to the fields of API requests. Previews, downloads and curl share these.

import { isEffective } from "../tools/index.js";

// The limits of POST /v1/relights.
export const MAX_EDITS = 16;
const SWATCH_FIELDS = ["swatch", "swatch_1", "swatch_2", "swatch_3", "swatch_4"];

/**
 * A request is `{path, fileName, fields, uploads, sources}`, and is JSON-serialisable:
 * `fileName` is the job's output, `uploads` maps a field to a file id, and `sources` maps a field
 * to the `{fileId, strokes}` of the decomposition whose job id it takes.
 */
export function buildRenderRequest(project) {
  const request = { ...buildOriginalRequest(project), fields: { edits: [] } };
  for (const edit of project.edits.filter(isEffective)) {
    if (edit.type === "light-transfer") {
      request.sources.shading_from = getLightSource(edit);
      Object.assign(request.fields, edit.options);
    } else {
      const swatch = edit.fileId ? { swatch: assignSwatchField(request.uploads, edit.fileId) } : {};
      request.fields.edits.push({ ...edit.options, ...swatch });
    }
  }
  if (!request.fields.edits.length) delete request.fields.edits;
  return request;
}

/** A relight with no edits gives the photo as the server decoded it. */
export function buildOriginalRequest(project) {
  const sources = { reflectance_from: getPhotoSource(project) };
  return { path: "v1/relights", fileName: "image", fields: {}, uploads: {}, sources };
}

export function buildSelectionRequest(project, edit) {
  const { points, exclude_points, connected, tolerance } = edit.options;
  const fields = { points, exclude_points, connected, tolerance };
  return { ...buildOriginalRequest(project), path: "v1/selections", fileName: "mask", fields };
}

/** `layer` is "reflectance", "shading", or a name that `extra_layers` accepts. */
export function buildLayerRequest(project, layer) {
  const request = buildDecompositionRequest(getPhotoSource(project));
  if (!["reflectance", "shading"].includes(layer)) request.fields.extra_layers = [layer];
  return { ...request, fileName: layer };
}

/** `view` is "result", "original" or a layer's name. */
export function buildViewRequest(project, view) {
  if (view === "result") return buildRenderRequest(project);
  return view === "original" ? buildOriginalRequest(project) : buildLayerRequest(project, view);
}

export function buildDecompositionRequest({ fileId, strokes }) {
  const fields = strokes.length ? { strokes } : {};
  return { path: "v1/decompositions", fields, uploads: { image: fileId }, sources: {} };
}

export function addFields(request, fields) {
  return { ...request, fields: { ...request.fields, ...fields } };
}

/** Returns every decomposition that `project` uses, including those of disabled edits. */
export function listSources(project) {
  const transfers = project.edits.filter((edit) => edit.type === "light-transfer" && edit.fileId);
  return [getPhotoSource(project), ...transfers.map(getLightSource)];
}

const getPhotoSource = ({ photo, strokes }) => ({ fileId: photo.fileId, strokes });

const getLightSource = ({ fileId }) => ({ fileId, strokes: [] });

/** Returns whether a request for `project` stays within the number of swatch fields. */
export function fitsSwatchLimit(project) {
  const swatches = project.edits.filter((edit) => edit.type === "retexture" && edit.fileId);
  return new Set(swatches.map((edit) => edit.fileId)).size <= SWATCH_FIELDS.length;
}

function assignSwatchField(uploads, fileId) {
  const field = SWATCH_FIELDS.find((name) => (uploads[name] ?? fileId) === fileId);
  uploads[field] = fileId;
  return field;
}
