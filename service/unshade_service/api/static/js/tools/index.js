// The tool registry. A tool's name is also the `type` of the edits that it creates.
//
// A tool has `label`, `icon`, `description`, `defaultOptions` and `createControls(app, form)`.
// A tool that creates edits also has `isComplete(edit)`, `summarise(edit, app)` and `fileSuffix`.
// The viewer calls these if present: `getHint`, `listHandles`, `onTap`, `onHandleTap`, `startDrag`.

import { highlights, removeShadows, whiteBalance } from "./adjustments.js";
import { lightTransfer } from "./light-transfer.js";
import { recolour } from "./recolour.js";
import { relight } from "./relight.js";
import { retexture } from "./retexture.js";
import { strokes } from "./strokes.js";

export const TOOLS = {
  recolour,
  retexture,
  relight,
  "light-transfer": lightTransfer,
  "remove-shadows": removeShadows,
  "white-balance": whiteBalance,
  highlights,
  strokes,
};

/** Whether `edit` changes the image, and so belongs in a request. */
export const isEffective = (edit) => edit.isEnabled && TOOLS[edit.type].isComplete(edit);
