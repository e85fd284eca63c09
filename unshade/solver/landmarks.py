"""The grid of points at which the comparison matrix is sampled (§3.2)."""

import torch
from torch import Tensor

LANDMARK_COUNT = 64
_FAR_POSITION = 1e6


def create_grid(width: float, height: float, count: int = LANDMARK_COUNT) -> Tensor:
    """Return the (K, 2) x, y centres of at most `count` cells that follow the aspect ratio."""
    points, cell_count = _create_padded_grid(torch.tensor([width, height]), count)
    return points[: int(cell_count)]


def choose_landmarks(centres: Tensor, area: Tensor) -> Tensor:
    """Return `LANDMARK_COUNT` indices: the nodes nearest to a grid over the non-empty nodes."""
    is_present = (area > 0)[:, None]
    centres, negated = (x.where(is_present, _FAR_POSITION) for x in (centres, -centres))
    low, high = centres.amin(0), -negated.amin(0)
    x, y = (_create_padded_grid(high - low + 1, LANDMARK_COUNT)[0] + low).T[..., None]
    return torch.argmin((x - centres[:, 0]).square_() + (y - centres[:, 1]).square_(), dim=1)


def _create_padded_grid(size: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return exactly `count` points, and the number of cells, after which the points repeat."""
    columns = (count * size[0] / size[1]).sqrt().round().clamp(1, count).long()
    rows = count // columns
    index = torch.arange(count, device=size.device) % (columns * rows)
    fractions = torch.stack([(index // rows + 0.5) / columns, (index % rows + 0.5) / rows], dim=1)
    return fractions * size, columns * rows
