"""Deterministic sums by group. They use fixed point, as CUDA's float atomics vary between runs."""

import torch
from torch import Tensor

FIXED_POINT_SCALE = 2.0**30


def sum_by(group: Tensor, values: Tensor, group_count: int) -> Tensor:
    """Add the rows of (N, C) `values` into (`group_count`, C), at the (N,) indices `group`."""
    total = torch.zeros(values.shape[1], group_count, dtype=torch.int64, device=values.device)
    total.scatter_add_(1, group.expand(len(total), -1), (values.T * FIXED_POINT_SCALE).long())
    return total.T.to(values.dtype) / FIXED_POINT_SCALE


def mean_by(
    group: Tensor, values: Tensor, weights: Tensor, group_count: int
) -> tuple[Tensor, Tensor]:
    """Return each group's weighted mean of `values` (0 if it is empty), and its total weight."""
    total = sum_by(group, torch.cat([values.T * weights, weights[None]]).T, group_count)
    return total[:, :-1] / total[:, -1:].clamp(min=1e-9), total[:, -1]
