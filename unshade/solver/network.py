"""The interface between the solver and a network."""

from typing import Protocol

import torch
from torch import Tensor

from unshade_models.surface import Surface


class Analysis(Protocol):
    """A network's outputs for one (3, h, w) working photo."""

    @property
    def estimate(self) -> Tensor | None:
        """(3, h, w) log reflectance, from a network that has a learned unary."""

    @property
    def features(self) -> Tensor | None:
        """(C, ⌈h / 4⌉, ⌈w / 4⌉): a lightness and then the embedding, if the network has them."""

    @property
    def pattern(self) -> Tensor | None:
        """(1, ⌈h / 4⌉, ⌈w / 4⌉), from 0 where `estimate` varies by light to 1 where by pattern."""

    @property
    def surface(self) -> Surface | None:
        """Geometry and gloss, from a network that has a surface head."""

    def describe(self, points: Tensor) -> Tensor:
        """(N, C) features of (N, 2) integer x, y positions in the working photo."""

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """(..., K, N, 3) probabilities that each of (..., K, C) is the same as, darker than, or
        brighter than each of (..., N, C)."""


class Network(Protocol):
    """A loaded model. `architecture` selects its `SolverConfig`."""

    name: str
    version: str
    device: torch.device
    architecture: str

    def __hash__(self) -> int: ...

    def analyse(self, linear: Tensor) -> Analysis:
        """Analyse a (3, h, w) photo in linear light."""
