"""The methods that are scored: a network's three uses, the solver's stages, and baselines."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unshade.datasets.cases import list_images, read_case_photo
from unshade.datasets.judgements import Judgements
from unshade.errors import InputError
from unshade.evaluation.bell import compute_bell_reflectance
from unshade.evaluation.metrics import compute_relations
from unshade.images import DEFAULT_LIMITS, Limits, Photo
from unshade.images.colour import Linear, to_linear
from unshade.images.resample import require_same_shape, resize
from unshade.ordering.energy import Integers
from unshade.points import PointFeatures, compute_working_positions
from unshade.registry import SOLVER_CONFIGS
from unshade.solver.guided_upsample import create_decomposition
from unshade.solver.landmarks import create_grid
from unshade.solver.network import Analysis, Network
from unshade.solver.nystrom import factorise_comparisons
from unshade.solver.preprocess import WorkingPhoto, create_working_photo
from unshade.solver.solve import Solution, create_strategy
from unshade.solver.strategy import Labelling, Strategy

NYSTROM_BATCH_SIZE = 4096


class ExternalOutputs:
    """Another method's `NAME-reflectance.*` or `NAME.*` files."""

    def __init__(
        self, directory: Path, linear: bool = False, limits: Limits = DEFAULT_LIMITS
    ) -> None:
        self.directory, self.linear, self._files = directory, linear, list_images(directory)
        self._limits = limits

    def get_path(self, name: str) -> Path:
        """Return the output file for the photo `name`, or raise `InputError`."""
        if path := self._files.get(f"{name}-reflectance") or self._files.get(name):
            return path
        raise InputError(f"{self.directory} has no {name}-reflectance.png or {name}.png.")

    def read(self, name: str, photo: Photo) -> Linear:
        """Return the output for the photo `name` as (H, W, 3) linear light at the photo's size."""
        output = read_case_photo(self.get_path(name), linear=self.linear, limits=self._limits)
        require_same_shape(f"output for {name}", output.size, photo.size)
        return resize(to_linear(output.pixels), photo.size)


def compute_nystrom_scores(
    landmarks: PointFeatures, points: PointFeatures, pairs: Tensor, eigenvalue_threshold: float
) -> Tensor:
    """Return (P, 3) scores of (P, 2) `pairs` of `points`, approximated from `landmarks`."""
    all_features = torch.cat([landmarks.features, points.features])
    rows = points.analysis.compare(landmarks.features, all_features)
    factors = factorise_comparisons(
        rows, torch.arange(len(rows), device=rows.device), eigenvalue_threshold
    )
    return torch.cat(
        [
            factors.compute_scores(*batch.T)
            for batch in (pairs + len(rows)).split(NYSTROM_BATCH_SIZE)
        ]
    )


class MethodRunner:
    """Runs methods on one photo, and caches the intermediate results that they share."""

    def __init__(
        self, photo: Photo, network: Network | None, judgements: Judgements | None = None
    ) -> None:
        self._photo, self._optional_network, self._judgements = photo, network, judgements

    def predict_relations(self, method: str, pairs: Integers) -> Integers:
        """Predict (P, 2) `pairs` of the judged points by "network", "nystrom" or "ordering"."""
        landmarks, points = self._points
        if method == "ordering":
            return compute_relations(points.order(), pairs, 0)
        if method == "network":
            scores = points.compare(torch.from_numpy(pairs))
        else:
            threshold = SOLVER_CONFIGS[self._network.architecture].eigenvalue_threshold
            scores = compute_nystrom_scores(landmarks, points, torch.from_numpy(pairs), threshold)
        return scores.argmax(1).cpu().numpy()

    def compute_reflectance(self, method: str) -> Linear:
        """Return (H, W, 3) linear light by "photo", "flat", "bell", "unary", "crf" or "full"."""
        if method == "photo":
            return to_linear(self._photo.pixels)
        if method == "flat":
            return np.full(self._photo.pixels.shape, 0.5, np.float32)
        if method == "bell":
            working_reflectance = compute_bell_reflectance(self._working)
        else:
            working_reflectance = self._strategy.render_reflectance(self._compute_levels(method))
        solution = Solution(working_reflectance)
        return create_decomposition(self._photo, self._working, solution).reflectance

    def _compute_levels(self, stage: str) -> Tensor:
        if stage == "full":
            return self._strategy.smooth_shading(self._labelling)
        return self._labelling.levels if stage == "crf" else self._strategy.compute_unary_levels()

    @property
    def _network(self) -> Network:
        assert self._optional_network, "only the baselines run without a network"
        return self._optional_network

    @cached_property
    def _working(self) -> WorkingPhoto:
        return create_working_photo(
            self._photo,
            self._optional_network.device if self._optional_network else torch.device("cpu"),
        )

    @cached_property
    def _analysis(self) -> Analysis:
        return self._network.analyse(self._working.linear)

    @cached_property
    def _points(self) -> tuple[PointFeatures, PointFeatures]:
        """The landmarks and the judged points, described in one pass."""
        assert self._judgements
        size = self._photo.size
        landmarks = create_grid(*size).long().numpy()
        pixels = np.concatenate([landmarks, self._judgements.to_pixel_coordinates(size)])
        positions = compute_working_positions(pixels, size, self._working)
        points = PointFeatures(self._analysis, positions, self._analysis.describe(positions))
        return points[: len(landmarks)], points[len(landmarks) :]

    @cached_property
    def _strategy(self) -> Strategy:
        config = SOLVER_CONFIGS[self._network.architecture]
        return create_strategy(self._working, self._analysis, config)

    @cached_property
    def _labelling(self) -> Labelling:
        return self._strategy.label_nodes(self._strategy.compute_factors())
