"""A labelled set of aligned grey crops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from unshade.errors import LimitError
from unshade.faces.imputation import impute_missing_cells
from unshade.faces.trilinear import LIGHT, MODES

MAX_PIXELS = 250_000_000  # 1 GB as floats


@dataclass(frozen=True)
class FaceSet:
    """Aligned grey crops. A cell is one combination of subject, pose and light."""

    crops: Tensor
    """(N, H, W) uint8."""
    cells: Tensor
    """(N, 3): each crop's subject, pose and light, as indices into `labels`."""
    labels: list[list[str]]
    """The names of the subjects, poses and lights. An unlabelled mode has the one name ""."""
    angles: Tensor | None = None
    """(lights, 2): each light's azimuth and elevation in degrees, where they are known."""

    def __len__(self) -> int:
        return len(self.crops)

    @property
    def counts(self) -> list[int]:
        """The numbers of subjects, poses and lights."""
        return [len(names) for names in self.labels]

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of each crop."""
        return self.crops.shape[1], self.crops.shape[2]

    def to(self, device: torch.device) -> Self:
        """Return the set with its tensors on `device`."""
        angles = None if self.angles is None else self.angles.to(device)
        return replace(
            self, crops=self.crops.to(device), cells=self.cells.to(device), angles=angles
        )

    def select(self, mask: Tensor) -> "FaceSet":
        """Return the crops where `mask` (N,) is true, without the labels that no longer occur."""
        label_indices, cells = zip(
            *(c.unique(return_inverse=True) for c in self.cells[mask].T), strict=True
        )
        labels = [
            [self.labels[mode][index] for index in label_indices[mode].tolist()] for mode in MODES
        ]
        angles = None if self.angles is None else self.angles[label_indices[LIGHT]]
        return FaceSet(self.crops[mask], torch.stack(cells, 1), labels, angles)

    def count_crops_per_cell(self) -> Tensor:
        """Return the number of crops in each cell: (subjects, poses, lights)."""
        zeros = self.cells.new_zeros(self.counts)
        return zeros.index_put_(tuple(self.cells.T), self.cells.new_ones(()), accumulate=True)

    def build_grid(self) -> Tensor:
        """Return each cell's mean crop, or an imputed one: (subjects, poses, lights, H, W)."""
        check_total_pixels(math.prod(self.counts), self.shape)
        occupancy = self.count_crops_per_cell()
        grid = torch.zeros(*self.counts, *self.crops.shape[1:], device=self.crops.device)
        grid.index_put_(tuple(self.cells.T), self.crops.float(), accumulate=True)
        grid /= occupancy.clamp_min(1)[..., None, None]
        impute_missing_cells(grid.flatten(3), occupancy > 0)
        return grid


def check_total_pixels(image_count: int, shape: Sequence[int]) -> None:
    """Raise `LimitError` if `image_count` images of (height, width) exceed `MAX_PIXELS`."""
    if image_count * math.prod(shape) > MAX_PIXELS:
        raise LimitError(
            f"The set has {image_count:,} images of {shape[1]}×{shape[0]}; the limit is "
            f"{MAX_PIXELS:,} pixels in all. Use smaller crops or fewer labels."
        )
