"""Pixel samplers (§4.2). Each returns (K, 2) integer x, y for an (H, W) mask and K ≤ `count`."""

from collections.abc import Callable

import numpy as np

from unshade.evaluation.metrics import Mask
from unshade.ordering.energy import Integers
from unshade.solver.landmarks import create_grid

CANDIDATES_PER_POINT = 20
RADIUS_DECAY = 0.95


def sample_grid(rng: np.random.Generator, valid_mask: Mask, count: int) -> Integers:
    """Return the cell centres of the solver's landmark grid. The mask gives only the size."""
    return create_grid(valid_mask.shape[1], valid_mask.shape[0], count).long().numpy()


def sample_uniform(rng: np.random.Generator, valid_mask: Mask, count: int) -> Integers:
    """Sample pixels of the mask uniformly, without replacement."""
    pixels = np.flatnonzero(valid_mask)
    selected = rng.choice(pixels, min(count, len(pixels)), replace=False)
    return np.stack(np.unravel_index(selected, valid_mask.shape)[::-1], axis=1)


def sample_poisson_disk(rng: np.random.Generator, valid_mask: Mask, count: int) -> Integers:
    """Sample by dart throwing, and reduce the minimum distance whenever no candidate meets it."""
    candidates = sample_uniform(rng, valid_mask, CANDIDATES_PER_POINT * count)
    radius, distances = np.sqrt(valid_mask.sum() / count), np.full(len(candidates), np.inf)
    selected = []
    for _ in range(min(count, len(candidates))):
        while distances.max() < radius:
            radius *= RADIUS_DECAY
        selected.append(np.argmax(distances >= radius))
        distances = np.minimum(distances, np.hypot(*(candidates - candidates[selected[-1]]).T))
    return candidates[selected]


SAMPLERS: dict[str, Callable[[np.random.Generator, Mask, int], Integers]] = {
    "grid": sample_grid,
    "random": sample_uniform,
    "poisson": sample_poisson_disk,
}
