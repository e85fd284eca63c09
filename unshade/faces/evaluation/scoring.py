"""Run every method on a protocol's splits, and average over all their probes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from unshade.faces.analysis import estimate_labels
from unshade.faces.evaluation.baselines import BASELINES, Predictions, RecognitionTask
from unshade.faces.evaluation.compositions import (
    compose_frontal_images,
    compute_distances,
    create_contact_sheet,
)
from unshade.faces.evaluation.protocols import Protocol
from unshade.faces.evaluation.split_data import SplitData
from unshade.faces.faceset import FaceSet
from unshade.faces.features import extract_features, extract_grid_features
from unshade.faces.labels import get_label_index
from unshade.faces.lighting import compute_angular_distance
from unshade.faces.settings import DictionaryConfig
from unshade.faces.training import train
from unshade.faces.trilinear import LIGHT, MODE_NAMES, POSE, SUBJECT
from unshade.utils.devices import choose_device

INPUTS = {"raw": False, "normalised": True}


@dataclass(frozen=True)
class EvaluationReport:
    probes: int
    scores: dict[str, dict[str, dict[str, float]]]
    """By method, then input: the % of each mode's labels that are correct, and `light_degrees`."""
    composition: dict[str, float]
    """The mean distance from the real frontal image: `composed`, `unchanged` and `mean face`."""
    sheet: Tensor | None
    """A grey image of some of the first split's compositions."""


def evaluate(
    faces: FaceSet,
    protocol: Protocol,
    settings: DictionaryConfig | None = None,
    *,
    seeds: int = 3,
    frontal_pose: str | None = None,
    device: str | None = None,
) -> EvaluationReport:
    """Score a dictionary, called "CDL", and the baselines on the splits of `protocol`.

    Args:
        faces: The whole labelled set.
        protocol: A value of `PROTOCOLS` or `PAPER_PROTOCOLS`.
        settings: The dictionary's configuration. It runs with and without contrast normalisation.
        seeds: The number of splits of a random protocol.
        frontal_pose: The gallery's pose label; by default, the most symmetric pose.
        device: `cpu`, `cuda` or `cuda:N`; by default, CUDA if it is available.
    """
    settings = settings or DictionaryConfig()
    faces = faces.to(choose_device(device))
    if frontal_pose is not None:
        get_label_index(faces.labels, POSE, frontal_pose)
    all_scores: dict[tuple[str, str, str], list[Tensor]] = defaultdict(list)
    errors: dict[str, list[Tensor]] = defaultdict(list)
    probes, sheet = 0, None
    for split in protocol.create_splits(faces, seeds):
        data = SplitData.from_split(faces, split, frontal_pose)
        probes += len(data.probes)
        for kind, contrast in INPUTS.items():
            config = replace(settings.clamp_dimensions(data.training.counts), contrast=contrast)
            dictionary = train(data.training, config, device=faces.crops.device)
            estimates = estimate_labels(dictionary, data.probes.crops, data.gallery)
            probe_scores = {
                "CDL": dict(_score_predictions(data, estimates.indices, estimates.angles))
            }
            task = _create_task(data, contrast)
            probe_scores |= {
                name: dict(_score_predictions(data, predict(task)))
                for name, predict in BASELINES.items()
            }
            for method, metrics in probe_scores.items():
                for metric, values in metrics.items():
                    all_scores[method, kind, metric].append(values)
        if images := compose_frontal_images(dictionary, data):
            sheet = create_contact_sheet(images) if sheet is None else sheet
            for name, values in compute_distances(images).items():
                errors[name].append(values)

    scores: dict[str, dict[str, dict[str, float]]] = {}
    for (method, kind, metric), parts in all_scores.items():
        scores.setdefault(method, {}).setdefault(kind, {})[metric] = _compute_mean(parts)
    return EvaluationReport(
        probes, scores, {name: _compute_mean(parts) for name, parts in errors.items()}, sheet
    )


def _create_task(data: SplitData, contrast: bool) -> RecognitionTask:
    training, gallery = data.training, None
    if data.gallery is not None:
        by_subject = data.gallery.crops[data.gallery.cells[:, SUBJECT].argsort()]
        gallery = extract_features(by_subject, contrast)
    return RecognitionTask(
        extract_grid_features(training.build_grid(), contrast),
        extract_features(training.crops, contrast),
        training.cells[:, SUBJECT],
        gallery,
        extract_features(data.probes.crops, contrast),
        *data.paper.resolve_sizes(training.counts),
    )


def _score_predictions(
    data: SplitData, predictions: Predictions, angles: Tensor | None = None
) -> Iterator[tuple[str, Tensor]]:
    """Yield each metric's value per probe. Labels that are absent from training are not scored."""
    for mode, prediction in enumerate(predictions):
        choices = (data.gallery or data.training) if mode == SUBJECT else data.training
        truth = data.get_true_labels(mode, choices)
        if (mode == SUBJECT or choices.counts[mode] > 1) and (truth >= 0).any():
            yield MODE_NAMES[mode], 100.0 * (prediction == truth)[truth >= 0]
    training_angles, probe_angles = data.training.angles, data.probes.angles
    if len(predictions) > LIGHT and training_angles is not None and probe_angles is not None:
        predicted_angles = training_angles[predictions[LIGHT]] if angles is None else angles
        yield (
            "light_degrees",
            compute_angular_distance(predicted_angles, probe_angles[data.probes.cells[:, LIGHT]]),
        )


def _compute_mean(parts: list[Tensor]) -> float:
    return float(torch.cat(parts).mean())
