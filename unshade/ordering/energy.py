"""The ordering's energy (Eq. 2), as a sum of hinges."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]

WEIGHT_SCALE = 1000  # integer weights make the minimum exact, so that both solvers agree


@dataclass(frozen=True)
class Energy:
    """Σ weight · max(r[low] − r[high] + margin, 0), over one level r ≥ 0 per point."""

    point_count: int
    low: Integers
    high: Integers
    margin: Integers
    weight: Integers

    @classmethod
    def from_scores(cls, point_count: int, edges: Integers, scores: Floats) -> Self:
        """Build the energy of (E, 2) point indices and their (E, 3) same/darker/brighter weights.

        As the paper prints it, making every point equal costs nothing. So darker and brighter
        have a margin of one level here, as the hinges in the authors' CRF do.
        """
        first, second = edges.T
        same, darker, brighter = np.rint(WEIGHT_SCALE * scores).astype(np.int64).T
        weight = np.concatenate([same, same, darker, brighter])
        low, high = np.tile(np.r_[first, second], 2), np.tile(np.r_[second, first], 2)
        margin = np.repeat([0, 1], 2 * len(edges))
        is_active = weight > 0
        return cls(
            point_count, low[is_active], high[is_active], margin[is_active], weight[is_active]
        )

    @property
    def tie_break_weight(self) -> float:
        """A cost per level that makes the linear program select the lowest minimiser.

        It adds less than 1 to any move, so it only breaks ties. It is a power of two, so sums
        stay exact.
        """
        return 0.5 ** self.point_count.bit_length()

    def compute_hinge_arguments(self, levels: Integers) -> Integers:
        """Return each hinge's argument, for one level per point."""
        return levels[self.low] - levels[self.high] + self.margin
