// Error messages for people who have not read the API's field names.

const MESSAGES = {
  different_scenes:
    "The second photo shows a different scene. Choose a photo taken from the same spot, " +
    "or turn off “Align the photos”.",
};
const FIELD_LABELS = [
  [/^(image|swatch(_\d)?): /, ""],
  [/'shading_from'/g, "second photo"],
  [/'reflectance_from'/g, "photo"],
  [/\bVips\w+: /g, ""],
];
// Repeating a request cannot fix these.
const PERMANENT_CODES = [
  "different_scenes",
  "invalid_image",
  "invalid_input",
  "invalid_request",
  "missing_extra",
  "too_large",
];

export const isCancellation = (error) => error.name === "AbortError";

export const isRetryable = (error) => !PERMANENT_CODES.includes(error.code);

export function describeError(error) {
  if (isCancellation(error)) return "It was cancelled.";
  const replaceLabel = (text, [pattern, label]) => text.replace(pattern, label);
  return MESSAGES[error.code] ?? FIELD_LABELS.reduce(replaceLabel, error.message);
}
