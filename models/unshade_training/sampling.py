"""Random parameters for a batch of images, drawn on the batch's device."""

import torch
from torch import Tensor


class Sampler:
    """Each method returns one value per image of `images`, shaped (B, 1, 1, 1) to broadcast."""

    def __init__(self, images: Tensor) -> None:
        self._shape, self._device = (len(images), 1, 1, 1), images.device

    def draw_uniform(self, low: float = 0.0, high: float = 1.0) -> Tensor:
        return low + (high - low) * torch.rand(self._shape, device=self._device)

    def draw_normal(self, std: float) -> Tensor:
        return std * torch.randn(self._shape, device=self._device)

    def draw_bernoulli(self, probability: float) -> Tensor:
        return self.draw_uniform() < probability

    def draw_sparse(self, probability: float, high: float) -> Tensor:
        """Draw uniformly from 0 to `high` with this `probability`, and otherwise return zero."""
        return self.draw_uniform(0, high) * self.draw_bernoulli(probability)
