"""Recognise the subject, and estimate the pose and the light."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict

import torch
from torch import Tensor

from unshade.faces.crops import check_shape, read_crop
from unshade.faces.dictionary import Dictionary
from unshade.faces.faceset import FaceSet
from unshade.faces.trilinear import LIGHT, MODE_NAMES, POSE, SUBJECT, Codes, compute_cosines
from unshade.images import Source


class Analysis(TypedDict):
    """What one image shows. A mode that the training set left unlabelled is None."""

    subject: str | None
    pose: str | None
    light: str | None
    light_direction: dict[str, float] | None
    """`azimuth` and `elevation` in degrees, if the training lights had them."""
    scores: dict[str, float]
    """How well each of the three labels matches, from 0 to 1."""
    codes: dict[str, list[float]]


@dataclass(frozen=True)
class LabelEstimates:
    """A batch's codes and, for each mode, the index (N,) and score (N,) of the best label."""

    codes: Codes
    indices: list[Tensor]
    scores: list[Tensor]
    angles: Tensor | None


def analyze(
    dictionary: Dictionary, images: Iterable[Source], *, gallery: FaceSet | None = None
) -> list[Analysis]:
    """Return the subject, pose and light of each image.

    Args:
        dictionary: The result of `train` or `Dictionary.load`.
        images: Paths, bytes or arrays, aligned and sized like the training crops.
        gallery: Labelled crops of new subjects, which replace the dictionary's as candidates.
    """
    crops = [read_crop(image, dictionary.shape) for image in images]
    return analyze_crops(dictionary, crops, gallery)


def analyze_crops(
    dictionary: Dictionary, crops: list[Tensor], gallery: FaceSet | None
) -> list[Analysis]:
    """Run `analyze` on decoded crops, each (H, W) uint8."""
    if not crops:
        return []
    estimates = estimate_labels(dictionary, torch.stack(crops), gallery)
    labels = [(gallery or dictionary).labels[SUBJECT], *dictionary.labels[POSE:]]
    subjects, poses, lights = (
        [names[index] or None for index in indices.tolist()]
        for names, indices in zip(labels, estimates.indices, strict=True)
    )
    scores, codes = (
        [part.tolist() for part in parts] for parts in (estimates.scores, estimates.codes)
    )
    angles = None if estimates.angles is None else estimates.angles.tolist()
    return [
        Analysis(
            subject=subjects[row],
            pose=poses[row],
            light=lights[row],
            light_direction={"azimuth": angles[row][0], "elevation": angles[row][1]}
            if angles
            else None,
            scores={name: scores[mode][row] for mode, name in enumerate(MODE_NAMES)},
            codes={name: codes[mode][row] for mode, name in enumerate(MODE_NAMES)},
        )
        for row in range(len(crops))
    ]


def estimate_labels(
    dictionary: Dictionary, crops: Tensor, gallery: FaceSet | None = None
) -> LabelEstimates:
    """Return the codes and the best label indices of grey crops (N, H, W), 0–255."""
    crops = crops.to(dictionary.device)
    codes, reference_codes = dictionary.encode(crops), list(dictionary.features.codes)
    if gallery is not None:
        check_shape(gallery.shape, dictionary.shape, "Each crop of the gallery")
        reference_codes[SUBJECT] = dictionary.encode(gallery.crops.to(crops.device))[SUBJECT]
    similarities = [compute_cosines(*pair) for pair in zip(codes, reference_codes, strict=True)]
    # The light code is more accurate for training subjects, and the regression for unseen ones.
    light_scores, angles = dictionary.lighting(crops)
    similarities[LIGHT] = (similarities[LIGHT] + light_scores) / 2
    indices = [part.argmax(1) for part in similarities]
    if gallery is not None:
        indices[SUBJECT] = gallery.cells.to(crops.device)[indices[SUBJECT], SUBJECT]
    return LabelEstimates(
        codes, indices, [part.amax(1).clamp(0, 1) for part in similarities], angles
    )
