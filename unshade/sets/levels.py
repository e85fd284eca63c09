"""The offset of every material cluster of a set, from one sparse least-squares problem."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import cg

from unshade.sets.filters import Image, compute_smoothstep
from unshade.sets.materials import Clusters, compute_material_affinity

LANDMARK_COUNT = 96
LANDMARK_COVERAGE = 0.4  # a cluster with this affinity to a landmark does not become one
AFFINITY_RANGE = (0.25, 0.6)
# Weights per unit of area, relative to 1 for pixels that two views share.
MATERIAL_WEIGHT = 0.2
RIGIDITY_WEIGHT = 0.1  # holds the clusters of a photo to one common gain
GAIN_WEIGHT = 0.002  # holds that gain to 1, which fixes the level of the whole set
SIMILARITY_WEIGHT = 0.3  # moves similar clusters of a photo together


class Constraints(NamedTuple):
    """Weighted equations x[first] − x[second] = differences."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    differences: Image
    """(E, 3)"""
    weights: Image


def create_constraints(
    weights: Image, differences: Image, first_start: int, second_start: int
) -> Constraints:
    """Convert (K, L) `weights` and (K, L, 3) `differences` between two runs of unknowns."""
    rows, columns = np.nonzero(weights > 1e-3 * weights.sum(1, keepdims=True) + 1e-9)
    return Constraints(
        first_start + rows,
        second_start + columns,
        differences[rows, columns],
        weights[rows, columns],
    )


def solve_levels(views: Sequence[Clusters], overlaps: Sequence[Constraints]) -> Image:
    """Return (views, K, 3) offsets to log reflectance. Cluster k of view i is unknown i·K + k.

    Besides the clusters, the unknowns are one gain for each view and one colour for each landmark.
    Landmarks are clusters sampled from the whole set, as in the Nyström method: linking every
    cluster to them relates all pairs of views at a cost linear in their number.
    """
    size = len(views[0].areas)
    gain_start = len(views) * size
    landmark_start = gain_start + len(views)
    landmarks = _choose_landmarks(views)
    constraints = list(overlaps)
    for index, view in enumerate(views):
        start, areas = index * size, view.areas[:, None] + 1e-6
        zeros = np.zeros((size, size, 3), np.float32)
        similarity = compute_material_affinity(view, view)
        affinity = _assign_to_landmarks(view, landmarks)
        # A landmark's unknown is an offset too, so the clusters' own differences remain to be met.
        constraints += [
            create_constraints(RIGIDITY_WEIGHT * areas, zeros, start, gain_start + index),
            create_constraints(
                SIMILARITY_WEIGHT * areas * areas.T * similarity, zeros, start, start
            ),
            create_constraints(
                MATERIAL_WEIGHT * areas * affinity,
                _compute_material_differences(view, landmarks, affinity * areas),
                start,
                landmark_start,
            ),
        ]
    damping = np.full(landmark_start + len(landmarks.areas), 1e-9)
    damping[gain_start:landmark_start] = GAIN_WEIGHT
    solution = _solve_least_squares(constraints, damping)
    return solution[:gain_start].reshape(len(views), size, 3)


def _assign_to_landmarks(view: Clusters, landmarks: Clusters) -> Image:
    """Return (K, L) weights. A cluster joins its best landmarks only, and none that is dissimilar.

    Otherwise a large surface would pull a small one of a similar material to its own level.
    """
    affinity = compute_material_affinity(view, landmarks)
    best = affinity.max(1, keepdims=True) + 1e-9
    weights = compute_smoothstep(affinity, *AFFINITY_RANGE) * compute_smoothstep(
        affinity / best, 0.5, 1
    )
    return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1))


def _compute_material_differences(view: Clusters, landmarks: Clusters, weights: Image) -> Image:
    """Return (K, L, 3): each landmark's colour minus the view's mean colour of that material.

    Using the mean rather than each cluster's colour keeps the variation within a material.
    """
    means = weights.T @ view.colours / (weights.sum(0)[:, None] + 1e-20)
    return np.broadcast_to(landmarks.colours - means, (*weights.shape, 3))


def _choose_landmarks(views: Sequence[Clusters]) -> Clusters:
    """Sample clusters greedily, each time the largest area that is least well represented."""
    everything = Clusters(*(np.concatenate(arrays) for arrays in zip(*views, strict=True)))
    coverage = np.zeros_like(everything.areas)
    chosen: list[int] = []
    while len(chosen) < LANDMARK_COUNT:
        index = int(np.argmax(everything.areas * (coverage < LANDMARK_COVERAGE) * (1 - coverage)))
        if index in chosen:
            break
        chosen.append(index)
        landmark = Clusters(*(array[index : index + 1] for array in everything))
        coverage = np.maximum(coverage, compute_material_affinity(everything, landmark)[:, 0])
    return Clusters(*(array[chosen] for array in everything))


def _solve_least_squares(constraints: Sequence[Constraints], damping: NDArray[np.float64]) -> Image:
    first, second, differences, weights = map(np.concatenate, zip(*constraints, strict=True))
    identity = sparse.eye_array(len(damping), format="csr")
    incidence = identity[first] - identity[second]
    weighted = incidence.T.multiply(weights).tocsr()
    matrix = weighted @ incidence + sparse.diags_array(damping)
    jacobi = sparse.diags_array(1 / matrix.diagonal())
    channels = [
        cg(matrix, rhs, rtol=1e-5, maxiter=2000, M=jacobi)[0] for rhs in (weighted @ differences).T
    ]
    return np.stack(channels, 1).astype(np.float32)
