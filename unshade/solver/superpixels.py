"""Superpixels (SLIC, Achanta et al. 2012): the CRF's nodes, with borders on the image's edges."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from unshade.solver.sums import sum_by

ITERATIONS = 2
COLOUR_SCALE = 0.25  # the difference in log colour that equals one cell of distance
INVERSE_TEMPERATURE = 5.0  # of the soft assignment that `interpolate` uses
EDGES_PER_NODE = 5  # a planar graph has at most 3, but superpixels can be disconnected
_EDGE_SLOTS = 13  # a node itself, and the nodes after it in a 5×5 window of cells


@dataclass(frozen=True)
class Superpixels:
    """One node for each cell of a grid, in row-major order. Every shape depends on (h, w) alone."""

    index: Tensor
    """(h, w), each pixel's node."""
    weight: Tensor
    """(h, w), 1 where the pixel is included, otherwise 0."""
    area: Tensor
    """(N,), the number of included pixels. It is 0 for some nodes."""
    centres: Tensor
    """(N, 2) x, y."""
    cell_size: int
    _candidates: Tensor  # (N, 9): the nodes that the pixels of each cell can belong to
    _memberships: Tensor  # (N, 9, cell_size²): one-hot, and 0 for excluded pixels
    _soft_memberships: Tensor  # (N, 9, cell_size²)

    @property
    def grid_shape(self) -> tuple[int, int]:
        """The rows and columns of cells."""
        height, width = self.index.shape
        return -(-height // self.cell_size), -(-width // self.cell_size)

    def average(self, image: Tensor) -> Tensor:
        """Return the (N, C) means of a (C, h, w) image."""
        cells = _split_into_cells(image, self.cell_size)
        totals = _sum_by_node(self._candidates, self._memberships, cells)
        return totals / self.area[:, None].clamp(min=1)

    def interpolate(self, values: Tensor) -> Tensor:
        """Return a (C, h, w) image of (N, C) `values`, smooth in a material and sharp at edges."""
        cells = _gather_rows(values, self._candidates).mT @ self._soft_memberships
        return _merge_cells(cells, self.cell_size, self.index.shape)

    def find_borders(self) -> tuple[Tensor, Tensor]:
        """Return (2, E) pairs of adjacent nodes and the (E,) lengths of their borders.

        E is `EDGES_PER_NODE` × N: the longest borders, padded with borders of length 0.
        """
        count, columns, device = len(self.area), self.grid_shape[1], self.index.device
        slots = torch.arange(_EDGE_SLOTS, device=device) + 2
        offsets = slots // 5 * columns + slots % 5 - 2
        # Any other offset maps to slot 0, which holds the pixel pairs inside one node.
        all_offsets = torch.arange(3 * columns + 4, device=device)
        slot_of_offset = (all_offsets[:, None] == offsets).byte().argmax(1)
        lengths = self.area.new_zeros(count * _EDGE_SLOTS)
        for axis, side in enumerate(self.index.shape):
            first, second = (self.index.narrow(axis, start, side - 1) for start in (0, 1))
            weights = self.weight.narrow(axis, 0, side - 1) * self.weight.narrow(axis, 1, side - 1)
            offset = (first - second).abs_().clamp_(max=len(all_offsets) - 1)
            slot = slot_of_offset.index_select(0, offset.flatten())
            slot.add_(first.minimum(second).flatten(), alpha=_EDGE_SLOTS)
            lengths.scatter_add_(0, slot, weights.flatten())  # integers add exactly in any order
        lengths[::_EDGE_SLOTS].zero_()
        order = lengths.int().neg_().argsort(stable=True)[: EDGES_PER_NODE * count]
        first = order // _EDGE_SLOTS
        second = (first + offsets[order % _EDGE_SLOTS]).clamp_(0, count - 1)
        return torch.stack([first, second]), lengths[order]


def compute_superpixels(guide: Tensor, weight: Tensor, cell_size: int) -> Superpixels:
    """Cluster the pixels of a (C, h, w) log image whose (h, w) `weight` is 1."""
    shape, device = weight.shape, guide.device
    axes = [torch.arange(side, device=device) / cell_size for side in shape]
    y, x = torch.meshgrid(axes, indexing="ij")
    planes = torch.cat([x[None], y[None], guide / COLOUR_SCALE, weight[None]])
    cells = _split_into_cells(planes, cell_size)
    features, weights = cells[:, :-1], cells[:, -1:]
    weighted = cells * weights
    count, rows = len(cells), -(-shape[0] // cell_size)
    grid = torch.arange(count, device=device, dtype=guide.dtype).reshape(1, 1, rows, -1)
    candidates = functional.unfold(functional.pad(grid, (1, 1, 1, 1), value=-1), 3)[0].T.long()
    is_outside, candidates = candidates < 0, candidates.clamp(min=0).contiguous()

    totals, slots = weighted.sum(2), torch.arange(9, device=device, dtype=guide.dtype)[:, None]
    for _ in range(ITERATIONS):
        centres = _gather_rows(totals[:, :-1] / totals[:, -1:].clamp(min=1), candidates)
        is_absent = is_outside | (totals[:, -1] == 0)[candidates]
        bias = (-0.5 * centres.square().sum(2)).masked_fill_(is_absent, -1e9)
        affinity = torch.baddbmm(bias[..., None], centres, features)
        # An argmax, in a third of the time.
        memberships = torch.empty_like(affinity)
        torch.eq(affinity, affinity.amax(1, keepdim=True), out=memberships)
        choice = memberships.mul_(slots).amax(1, keepdim=True)
        torch.eq(choice, slots, out=memberships)
        totals = _sum_by_node(candidates, memberships, weighted)

    area = totals[:, -1]
    index = _merge_cells(candidates.gather(1, choice[:, 0].long())[:, None], cell_size, shape)[0]
    bias = torch.zeros_like(bias).masked_fill_((area == 0)[candidates], -1e10)
    soft_memberships = bias[..., None].add(affinity, alpha=INVERSE_TEMPERATURE).softmax(1)
    centres = totals[:, :2] * cell_size / area[:, None].clamp(min=1)
    memberships.mul_(weights)
    return Superpixels(
        index, weight, area, centres, cell_size, candidates, memberships, soft_memberships
    )


def _gather_rows(values: Tensor, candidates: Tensor) -> Tensor:
    return values.index_select(0, candidates.flatten()).view(*candidates.shape, -1)


def _sum_by_node(candidates: Tensor, memberships: Tensor, cells: Tensor) -> Tensor:
    return sum_by(candidates.flatten(), (memberships @ cells.mT).flatten(0, 1), len(cells))


def _split_into_cells(image: Tensor, size: int) -> Tensor:
    """Rearrange (C, h, w) as (cells, C, size²), padded with zeros."""
    padded = functional.pad(image, (0, -image.shape[2] % size, 0, -image.shape[1] % size))
    blocks: Tensor = padded.unflatten(2, (-1, size)).unflatten(1, (-1, size))
    return blocks.permute(1, 3, 0, 2, 4).reshape(-1, len(image), size * size)


def _merge_cells(cells: Tensor, size: int, shape: torch.Size) -> Tensor:
    rows, channels = -(-shape[0] // size), cells.shape[1]
    blocks = cells.reshape(rows, -1, channels, size, size).permute(2, 0, 3, 1, 4)
    return blocks.reshape(channels, rows * size, -1)[:, : shape[0], : shape[1]].contiguous()
