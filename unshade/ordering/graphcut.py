"""Eq. 2 by graph cuts."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from unshade.ordering.energy import Energy, Integers

TYPICAL_LEVEL_COUNT = 10  # for progress reports: the true count is unknown until the end


def solve_graph_cut(
    energy: Energy, report_progress: Callable[[float], None] = lambda fraction: None
) -> Integers:
    """Return the lowest levels (N,) that minimise `energy`.

    Each step raises the best subset of points by one level. The energy is convex in the
    differences of levels, so this steepest descent ends at the global minimum (Kolmogorov and
    Shioura 2009), after one cut per level. `report_progress` gets the estimated fraction done.
    """
    levels = np.zeros(energy.point_count, np.int64)
    while len(raised := _find_best_move(energy, levels)):
        levels[raised] += 1
        report_progress(levels.max() / (levels.max() + TYPICAL_LEVEL_COUNT))
    return levels


def _find_best_move(energy: Energy, levels: Integers) -> Integers:
    """Return the indices of the smallest set of points whose raising lowers the energy most.

    A hinge is linear in the move above its kink, an edge of the graph at its kink, and else 0.
    """
    point_count = energy.point_count
    source, sink, points = point_count, point_count + 1, np.arange(point_count)
    arguments = energy.compute_hinge_arguments(levels)
    slopes, at_kink = energy.weight * (arguments > 0), arguments == 0
    gains = np.bincount(energy.high, slopes, point_count)
    gains -= np.bincount(energy.low, slopes, point_count)
    tails = np.r_[energy.low[at_kink], np.where(gains > 0, source, points)]
    heads = np.r_[energy.high[at_kink], np.where(gains > 0, points, sink)]
    capacities = np.r_[energy.weight[at_kink], np.abs(gains)].astype(np.int32)
    graph = csr_array((capacities, (tails, heads)), (point_count + 2, point_count + 2))
    residual = graph - maximum_flow(graph, source, sink).flow
    # What the source still reaches is the smallest source side of any minimum cut.
    source_side = breadth_first_order(residual > 0, source, return_predecessors=False)
    return source_side[1:].astype(np.int64)
