"""How a dictionary is learned and how images are coded over it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from unshade.errors import InputError, LimitError
from unshade.faces.trilinear import MODE_NAMES

RECOGNITION_RIDGE = 0.3  # times each solve's mean Gram diagonal
MAX_ATOMS = 20_000  # the Gram tensor is quadratic in this: up to 400 MB
MAX_LABELS = 500  # per mode; the time of K-SVD is quartic in this


@dataclass(frozen=True)
class DictionaryConfig:
    """The options of `train`. Field names are stored in dictionary files."""

    dimensions: Sequence[int] | None = None
    """The lengths of the subject, pose and light codes. By default, the numbers of labels."""
    sparsity: Sequence[int] | None = None
    """The maximum number of non-zeros in each code. By default, no limit."""
    contrast: bool = True
    """Recognise from contrast-normalised images."""
    plain: bool = False
    """The paper's unmodified method: no ridge in the solves, and no whitening across poses."""

    @property
    def ridge(self) -> float:
        return 0.0 if self.plain else RECOGNITION_RIDGE

    def resolve_sizes(self, counts: Sequence[int]) -> tuple[list[int], list[int]]:
        """Return validated dimensions and sparsity for `counts` subjects, poses and lights."""
        dimensions = list(self.dimensions or counts)
        sparsity = list(self.sparsity or dimensions)
        for name, values in ("dimensions", dimensions), ("sparsity", sparsity):
            if len(values) != len(MODE_NAMES) or min(values) < 1:
                raise InputError(f"Give {name} as three positive numbers: subject, pose and light.")
        for name, dimension, count in zip(MODE_NAMES, dimensions, counts, strict=True):
            if count > MAX_LABELS:
                raise LimitError(
                    f"The training set has {count:,} {name}s; the limit is {MAX_LABELS}."
                )
            if dimension > count:
                raise InputError(
                    f"The {name} dimension is {dimension}, but cannot exceed the number of "
                    f"{name}s in the training set, which is {count}."
                )
        if (atoms := math.prod(dimensions)) > MAX_ATOMS:
            raise LimitError(
                f"Dimensions {'/'.join(map(str, dimensions))} make {atoms:,} atoms; the limit is "
                f"{MAX_ATOMS:,}. Give smaller dimensions: 9 is usually enough for light."
            )
        return dimensions, sparsity

    def clamp_dimensions(self, counts: Sequence[int]) -> Self:
        """Return this configuration with no dimension above its number of labels in `counts`."""
        return replace(self, dimensions=list(map(min, self.dimensions or counts, counts)))
