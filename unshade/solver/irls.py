"""L1 smoothing on a graph by iteratively reweighted least squares (§3)."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

DAMPING = 1e-4  # relative to a node's degree; keeps a graph without data terms non-singular
ERROR_REDUCTION = 10  # per round, of the error components that the linear solver can reach


def solve_irls(
    edges: Tensor,
    differences: Tensor,
    edge_weights: Tensor,
    data: Tensor,
    data_weights: Tensor,
    *,
    rounds: int = 4,
    linear_iterations: int = 14,
    tolerance: float = 0.02,
    huber_delta: float = 0.0,
) -> Tensor:
    """Minimise Σ edge_weights·|x[a] − x[b] − differences| + Σ data_weights·|x − data|.

    A norm is the RMS over the C channels. The iteration counts are fixed, so that a GPU never
    waits for the host to test convergence.

    Args:
        edges: (2, E) node indices a and b.
        differences: (E, C).
        edge_weights: (E,).
        data: (N, C), also the initial x.
        data_weights: (N,).
        rounds: The number of reweightings.
        linear_iterations: The number of linear solver iterations in each round.
        tolerance: Residuals below this have a quadratic cost.
        huber_delta: The same for edges only, which lets x follow a slope without staircasing.

    Returns:
        The (N, C) minimiser x.
    """
    # Both directions of each edge in CSR order, in which sums by node are deterministic.
    source, order = edges.flatten().sort(stable=True)
    target = edges.flip(0).flatten().index_select(0, order)
    differences = torch.cat([differences, -differences]).index_select(0, order)
    edge_weights = edge_weights.repeat(2).index_select(0, order)
    offsets = torch.searchsorted(source, torch.arange(len(data), device=source.device))
    edge_indices = torch.arange(len(source), device=source.device)
    sum_by_node = partial(embedding_bag, offsets=offsets, mode="sum")
    ones, norm_gain = torch.ones_like(data[:, :1]), math.sqrt(data.shape[1])

    def reweight(weights: Tensor, residuals: Tensor, floor: float) -> Tensor:
        norms: Tensor = torch.linalg.vector_norm(residuals, dim=1)
        return weights / norms.clamp_(min=floor * norm_gain)

    x = data.contiguous()
    for index in range(rounds):
        # Starting near least squares keeps early rounds from locking in the initial x.
        floor = tolerance ** min(1, 1.5 * (index + 1) / rounds)
        residuals = x.index_select(0, source).sub_(x.index_select(0, target)).sub_(differences)
        coupling = reweight(edge_weights, residuals, max(floor, huber_delta))
        screening = reweight(data_weights, x - data, floor)[:, None]
        degree = sum_by_node(target, ones, per_sample_weights=coupling)
        damping = DAMPING * degree + 1e-6
        diagonal = screening + degree + damping
        rhs = sum_by_node(edge_indices, differences, per_sample_weights=coupling)
        rhs = rhs.addcmul_(screening, data).addcmul_(damping, x).div_(diagonal)
        coupling /= diagonal[:, 0].index_select(0, source)
        multiply = partial(sum_by_node, target, per_sample_weights=coupling)
        x = _run_chebyshev_iteration(multiply, rhs, x, linear_iterations)
    return x


def _run_chebyshev_iteration(
    multiply: Callable[[Tensor], Tensor], rhs: Tensor, x: Tensor, iterations: int
) -> Tensor:
    """Approach the solution of x = multiply(x) + rhs, for eigenvalues between −1 and 1.

    The semi-iterative method (Golub and Varga 1961) has no inner products, and so takes a quarter
    of the operations of conjugate gradients.
    """
    squared_radius = math.cosh(math.acosh(ERROR_REDUCTION) / iterations) ** -2
    previous, x, weight = x, multiply(x).add_(rhs), 2.0
    for _ in range(iterations - 1):
        weight = 1 / (1 - squared_radius * weight / 4)
        previous, x = x, previous.lerp(multiply(x).add_(rhs), weight)
    return x
