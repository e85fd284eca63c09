// Correction strokes. They belong to the decomposition, so each one repeats it.

import { announce } from "../utils.js";
import { drawStrokes } from "../viewer/overlay.js";

// MAX_STROKES is the API's limit; MAX_STROKE_POINTS keeps that many strokes within its byte limit.
const MAX_STROKES = 200;
const MAX_STROKE_POINTS = 256;
// In CSS pixels.
const MIN_POINT_SPACING = 6;

const LABEL = "Correct";

export const strokes = {
  label: LABEL,
  icon: "brush",
  description: "If an edit mistakes a shadow for paint, or paint for a shadow, draw across it.",
  view: "reflectance",
  hasStrokes: true,
  defaultOptions: {},

  getHint: ({ store }) =>
    store.project.strokes.length ? null : "Draw across the edge of the mistake",

  startDrag({ store, viewport, notices }, startPoint) {
    const { photo, strokes: previous } = store.project;
    const stroke = { kind: store.ui.strokeKind, points: [startPoint] };
    return {
      move(point) {
        const [x, y] = stroke.points.at(-1);
        if (Math.hypot(point[0] - x, point[1] - y) * viewport.scale < MIN_POINT_SPACING) return;
        if (stroke.points.length === MAX_STROKE_POINTS) {
          stroke.points = stroke.points.filter((_, index) => index % 2 === 0);
        }
        stroke.points.push(point);
        drawStrokes([...previous, stroke], photo);
      },
      end() {
        if (stroke.points.length < 2) return;
        if (previous.length < MAX_STROKES) {
          store.updateProject({ strokes: [...previous, stroke] }, LABEL);
          announce("Stroke added");
        } else {
          notices.showError(
            "limit",
            `A photo can have ${MAX_STROKES} strokes. Undo or clear some.`,
          );
          this.abort();
        }
      },
      abort: () => drawStrokes(previous, photo),
    };
  },

  createControls({ store }, form) {
    const clearStrokes = () => {
      store.updateProject({ strokes: [] }, "Clear the strokes");
      document.getElementById("viewport").focus();
    };
    return [
      form.createChoice("What is wrong in this view?", {
        className: "cards",
        choices: [
          {
            value: "same_reflectance",
            label: "A shadow still shows",
            detail: "The line stays on one colour of surface.",
          },
          {
            value: "same_shading",
            label: "A pattern has faded",
            detail: "The line stays in even light.",
          },
        ],
        ...form.bindUi("strokeKind"),
      }),
      form.showWhen(
        form.createButton("Clear the strokes", clearStrokes, "trash"),
        () => store.project.strokes.length > 0,
      ),
    ];
  },
};
