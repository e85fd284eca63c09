"""The CRF's labels: soft k-means centres of the nodes' colours."""

import torch
from torch import Tensor

from unshade.solver.crf import compute_probabilities

ITERATIONS = 8


def cluster_colours(points: Tensor, areas: Tensor, count: int, bandwidth: float) -> Tensor:
    """Return (`count`, C) centres of (N, C) `points`, initialised at quantiles of the first axis.

    Centres within about `bandwidth` of each other share their points. With hard assignments, a
    rounding error can change the palette, and with it the colour of a whole material.
    The (N,) weights `areas` must be integers, so that their cumulative sum is deterministic.
    """
    order = points[:, 0].argsort(stable=True)
    points, areas = points[order], areas[order, None]
    weights = areas / areas.sum()
    quantiles = areas.cumsum(0) / areas.sum() * count - 0.5
    logits = -2 * (quantiles - torch.arange(count, device=points.device)).square()
    inverse_variance = bandwidth**-2
    for _ in range(1 + ITERATIONS):
        memberships = compute_probabilities(logits).mul_(weights)
        centres = memberships.T @ points / memberships.sum(0)[:, None]
        squared_norms = centres.square().sum(1)
        logits = torch.addmm(
            squared_norms, points, centres.T, beta=-inverse_variance / 2, alpha=inverse_variance
        )
    return centres
