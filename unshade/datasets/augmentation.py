"""More judgements from those given, by symmetry and transitivity (§4.1)."""

from dataclasses import replace

import numpy as np

from unshade.datasets.judgements import BRIGHTER, DARKER, SAME, Judgements
from unshade.errors import LimitError

MIN_CONFIDENCE = 0.5
MAX_POINTS = 4000  # the closure is quadratic in this


def augment_judgements(judgements: Judgements) -> Judgements:
    """Return the transitive closure of the confident judgements, symmetric, with weight 1.

    Each iteration decides the pairs that share a third point, unless such points conflict.
    """
    point_count = len(judgements.points)
    if point_count > MAX_POINTS:
        raise LimitError(f"A photo has {point_count} judged points; the limit is {MAX_POINTS}.")
    is_confident = judgements.weights >= MIN_CONFIDENCE
    evidence = np.zeros((3, point_count, point_count), bool)
    evidence[judgements.relations[is_confident], *judgements.pairs[is_confident].T] = True
    equal, less = evidence[SAME] | evidence[SAME].T, evidence[DARKER] | evidence[BRIGHTER].T

    same, darker = np.zeros((2, point_count, point_count), bool)
    is_undecided = ~np.eye(point_count, dtype=bool)
    while True:
        new_same = equal & ~less & ~less.T & is_undecided
        new_darker = less & ~equal & ~less.T & is_undecided
        is_undecided &= ~(equal | less | less.T)
        same |= new_same
        darker |= new_darker
        if not (new_same.any() or new_darker.any()):
            break
        # Count two-step paths. Those that aren't "same" in both steps contain a "darker".
        same_adjacency = same.astype(np.float32)
        not_brighter_adjacency = (same | darker).astype(np.float32)
        same_path_counts = same_adjacency @ same_adjacency.T
        equal = same_path_counts > 0
        less = not_brighter_adjacency @ not_brighter_adjacency > same_path_counts

    relations, *endpoints = np.nonzero([same, darker, darker.T])
    pairs, weights = np.stack(endpoints, axis=1), np.ones(len(relations), np.float32)
    return replace(judgements, pairs=pairs, relations=relations, weights=weights)
