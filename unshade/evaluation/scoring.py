"""Scoring methods on the cases of a data set."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from unshade.datasets.augmentation import augment_judgements
from unshade.datasets.cases import Case, read_case_photo
from unshade.datasets.judgements import read_judgements
from unshade.errors import InputError
from unshade.evaluation import metrics
from unshade.evaluation.methods import ExternalOutputs, MethodRunner
from unshade.evaluation.metrics import Scores
from unshade.evaluation.names import METRICS, POINT_METHODS
from unshade.images import DEFAULT_LIMITS, Limits, Photo, encode_photo
from unshade.images.colour import Linear, to_linear, to_srgb
from unshade.images.resample import shrink
from unshade.ordering.energy import Floats
from unshade.solver.network import Network

MAX_SEQUENCE_PIXELS = 4_000_000  # longer sequences are scored on evenly spaced pixels
THUMBNAIL_SIZE = 320


@dataclass(frozen=True)
class CaseResult:
    name: str
    scores: dict[str, Scores] = field(default_factory=dict)
    """By method. Empty for a photo that has no usable judgement."""
    thumbnails: dict[str, bytes] = field(default_factory=dict)
    """Small JPEGs of the first photo's reflectance by method, and of the "truth"."""


@dataclass(frozen=True)
class Scorer:
    """Scores `methods`, which are keys of `METHODS`, on one case per call."""

    methods: Sequence[str]
    network: Network | None = None
    outputs: ExternalOutputs | None = None
    limits: Limits = DEFAULT_LIMITS

    @torch.inference_mode()
    def __call__(self, case: Case, with_thumbnails: bool = False) -> CaseResult:
        result = CaseResult(case.name)
        if case.judgements:
            self._score_judged(case, case.judgements, result, with_thumbnails)
        else:
            self._score_scene(case, result, with_thumbnails)
        return result

    def _score_judged(
        self, case: Case, path: Path, result: CaseResult, with_thumbnails: bool
    ) -> None:
        judged = read_judgements(path)
        if not len(judged.pairs):
            return
        implied = augment_judgements(judged)
        photo = read_case_photo(case.photos[case.name], limits=self.limits)
        pairs = np.r_[judged.pairs, implied.pairs]
        runner = MethodRunner(photo, self.network, judged)
        x, y = judged.to_pixel_coordinates(photo.size).T
        for method in self.methods:
            if method in POINT_METHODS:
                predicted = runner.predict_relations(method, pairs)
                result.scores[method] = metrics.compute_judgement_scores(predicted, judged, implied)
                continue
            reflectance = self._get_reflectance(method, runner, case.name, photo)
            log_reflectance = np.log(metrics.apply_floor(reflectance.mean(2))[y, x])
            predicted = metrics.compute_relations(
                log_reflectance, pairs, np.log1p(metrics.WHDR_THRESHOLD)
            )
            result.scores[method] = metrics.compute_judgement_scores(predicted, judged, implied)
            if judged.albedo is not None:
                result.scores[method]["log_rmse"] = float(
                    np.std(log_reflectance - np.log(judged.albedo))
                )
            if with_thumbnails:
                result.thumbnails[method] = _encode_thumbnail(reflectance)

    def _score_scene(self, case: Case, result: CaseResult, with_thumbnails: bool) -> None:
        first = read_case_photo(
            case.albedo or next(iter(case.photos.values())), case.mask, limits=self.limits
        )
        mask = np.ones(first.size[::-1], bool) if first.mask is None else first.mask
        albedo = to_linear(first.pixels) if case.albedo else None
        stride = -(-int(mask.sum()) * len(case.photos) // MAX_SEQUENCE_PIXELS)
        sample = np.unravel_index(np.flatnonzero(mask)[::stride], mask.shape)
        photos, dense = [], defaultdict[str, list[Scores]](list)
        reflectances = defaultdict[str, list[Floats]](list)
        for name, path in case.photos.items():
            photo = read_case_photo(path, limits=self.limits)
            if photo.size != first.size:
                raise InputError(f"{path} differs in size from the rest of {case.name}.")
            photos.append(to_linear(photo.pixels[sample]))
            runner = MethodRunner(photo, self.network)
            for method in self.methods:
                reflectance = self._get_reflectance(method, runner, name, photo)
                reflectances[method].append(reflectance[sample])
                if albedo is not None:
                    dense[method].append(metrics.compute_dense_scores(reflectance, albedo, mask))
                if with_thumbnails and len(photos) == 1:
                    result.thumbnails[method] = _encode_thumbnail(reflectance)
        for method, layers in reflectances.items():
            result.scores[method] = average_scores(dense[method])
            if len(photos) > 1:
                result.scores[method] |= metrics.compute_sequence_scores(
                    photos, layers, int(mask.sum())
                )
        if with_thumbnails and albedo is not None:
            result.thumbnails["truth"] = _encode_thumbnail(albedo)

    def _get_reflectance(
        self, method: str, runner: MethodRunner, name: str, photo: Photo
    ) -> Linear:
        if self.outputs and method == "outputs":
            return self.outputs.read(name, photo)
        return runner.compute_reflectance(method)


def average_scores(rows: Iterable[Scores], medians: Sequence[str] = ()) -> Scores:
    """Return each metric's mean over the rows that have it, or its median if in `medians`."""
    columns = defaultdict[str, list[float]](list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {
        name: float(np.median(columns[name]) if name in medians else np.mean(columns[name]))
        for name in METRICS
        if name in columns
    }


def summarise_results(results: Sequence[CaseResult]) -> dict[str, Scores]:
    """Return each method's scores, averaged over a data set."""
    scored = [result.scores for result in results if result.scores]
    if not scored:
        raise InputError("None of the photos has a usable judgement.")
    # A plain white object has almost no true gradients, and would dominate the mean of "detail".
    return {method: average_scores((s[method] for s in scored), ["detail"]) for method in scored[0]}


def _encode_thumbnail(linear: Linear) -> bytes:
    return encode_photo(shrink(Photo(to_srgb(linear)), THUMBNAIL_SIZE), "jpeg")
