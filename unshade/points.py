"""Point queries: pairwise comparison of reflectance (§2.1), and global ordering (§2.2)."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from unshade.errors import InputError
from unshade.images import Photo, Size, Source, read_photo
from unshade.images.coordinates import require_inside
from unshade.ordering.energy import Energy, Floats, Integers
from unshade.ordering.graph import choose_edges
from unshade.ordering.graphcut import solve_graph_cut
from unshade.progress import Progress, Stages
from unshade.registry import load_model
from unshade.solver.network import Analysis, Network
from unshade.solver.preprocess import WorkingPhoto, create_working_photo

PAIR_BATCH_SIZE = 16384


@torch.inference_mode()
def compare(
    source: Source | Photo,
    pairs: ArrayLike,
    *,
    model: str | os.PathLike[str] | Network = "default",
    device: str | None = None,
    progress: Progress | None = None,
) -> Floats:
    """Compare the reflectance at pairs of points.

    Args:
        source: The photo: a path, a file's bytes, an array, or the result of `read_photo`.
        pairs: (N, 2, 2): [[[x1, y1], [x2, y2]], …] in pixels of the upright photo.
        model: `default`, `zhou2015`, or the path of a weights file.
        device: `cpu`, `cuda` or `cuda:N`; by default, CUDA if it is available.
        progress: Called with a stage's name and the fraction done. Raise from it to cancel.

    Returns:
        (N, 3) probabilities that the first point's reflectance is the same, darker or brighter.
    """
    stages = Stages(progress)
    coordinates = _parse_coordinates(pairs, (2, 2), "pairs as [[[x1, y1], [x2, y2]], …]")
    points = _extract_features(source, coordinates, load_model(model, device), stages)
    with stages.run("compare", 0.9, 1.0):
        return points.compare(torch.arange(len(coordinates)).reshape(-1, 2)).cpu().numpy()


@torch.inference_mode()
def order(
    source: Source | Photo,
    points: ArrayLike,
    *,
    model: str | os.PathLike[str] | Network = "default",
    device: str | None = None,
    progress: Progress | None = None,
) -> Integers:
    """Rank points by reflectance.

    Args:
        source: The photo, as for `compare`, which also describes the keyword arguments.
        points: (N, 2): [[x, y], …] in pixels of the upright photo.

    Returns:
        (N,) integer ranks: 0 for the darkest points, and equal for points of one reflectance.
    """
    stages = Stages(progress)
    coordinates = _parse_coordinates(points, (2,), "points as [[x, y], …]")
    described = _extract_features(source, coordinates, load_model(model, device), stages)
    with stages.run("order", 0.9, 1.0) as report:
        return described.order(report)


@dataclass(frozen=True)
class PointFeatures:
    """Points of a working photo, with a network's features at each."""

    analysis: Analysis
    positions: Tensor
    """(N, 2) integer x, y."""
    features: Tensor

    def __getitem__(self, index: slice | Tensor) -> "PointFeatures":
        return PointFeatures(self.analysis, self.positions[index], self.features[index])

    def compare(self, pairs: Tensor) -> Tensor:
        """Return the (P, 3) same/darker/brighter scores of (P, 2) pairs of point indices."""
        parts = (self.features[batch.T, None] for batch in pairs.split(PAIR_BATCH_SIZE))
        return torch.cat([self.analysis.compare(*part)[:, 0, 0] for part in parts])

    def order(self, report: Callable[[float], None] = lambda fraction: None) -> Integers:
        """Return each point's level (N,), which is invariant to repeating or shuffling points."""
        _, unique_indices, inverse_indices = np.unique(
            self.positions.cpu().numpy(), return_index=True, return_inverse=True, axis=0
        )
        distinct = self[torch.from_numpy(unique_indices)]
        edges = choose_edges(distinct.positions, distinct.features)
        # The paper's network is not symmetric in the two points, so both orders are averaged.
        scores = (distinct.compare(edges) + distinct.compare(edges.flip(1))[:, [0, 2, 1]]) / 2
        energy = Energy.from_scores(len(unique_indices), edges.cpu().numpy(), scores.cpu().numpy())
        return solve_graph_cut(energy, report)[inverse_indices.ravel()]


def compute_working_positions(pixels: Integers, size: Size, working: WorkingPhoto) -> Tensor:
    """Map (N, 2) x, y pixels of a photo of `size` to integer pixels of its working copy."""
    scaled = (pixels + 0.5) * working.mask.shape[::-1] / size
    return torch.tensor(scaled.astype(np.int64), device=working.mask.device)


def _extract_features(
    source: Source | Photo, coordinates: Floats, network: Network, stages: Stages
) -> PointFeatures:
    with stages.run("read", 0.0, 0.1):
        photo = source if isinstance(source, Photo) else read_photo(source)
        pixels = _convert_to_pixels(coordinates, photo)
    with stages.run("features", 0.1, 0.9):
        working = create_working_photo(photo, network.device)
        analysis = network.analyse(working.linear)
        positions = compute_working_positions(pixels, photo.size, working)
        return PointFeatures(analysis, positions, analysis.describe(positions))


def _parse_coordinates(values: ArrayLike, shape: tuple[int, ...], expected_format: str) -> Floats:
    """(N, 2) x, y from one or more items of `shape`."""
    try:
        array = np.asarray(values, np.float64)
    except (ValueError, TypeError, OverflowError):
        array = np.empty(0)
    if array.shape[1:] != shape or not array.size:
        raise InputError(f"Give one or more {expected_format}, in pixels.")
    return array.reshape(-1, 2)


def _convert_to_pixels(coordinates: Floats, photo: Photo) -> Integers:
    require_inside(coordinates.tolist(), photo.size)
    pixels = coordinates.astype(np.int64)
    if photo.mask is not None and not (visible := photo.mask[pixels[:, 1], pixels[:, 0]]).all():
        x, y = coordinates[visible.argmin()]
        raise InputError(
            f"The point [{x:g}, {y:g}] is transparent or masked out. Choose a visible one."
        )
    return pixels
