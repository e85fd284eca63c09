"""Eq. 1 as a linear program."""

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array

from unshade.ordering.energy import Energy, Integers


def solve_linear_program(energy: Energy) -> Integers:
    """Solve Eq. 1 through its dual, a flow with one constraint a point in place of four a pair.

    The levels are that flow's multipliers. They are integers, as the margins are.
    """
    hinge_count = len(energy.weight)
    if not hinge_count:
        return np.zeros(energy.point_count, np.int64)
    matrix_indices = np.r_[energy.high, energy.low], np.tile(np.arange(hinge_count), 2)
    flow = linprog(
        -energy.margin,
        A_ub=coo_array(
            (np.repeat([1.0, -1.0], hinge_count), matrix_indices), (energy.point_count, hinge_count)
        ),
        b_ub=np.full(energy.point_count, energy.tie_break_weight),
        bounds=np.stack([np.zeros(hinge_count), energy.weight], axis=1),
        method="highs-ds",
        options={"presolve": False},
    )
    return np.asarray(np.rint(-flow.ineqlin.marginals), np.int64)
