"""Training batches: each view twice, under two lightings and in two crops."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unshade_training.camera import simulate_camera
from unshade_training.lighting import sample_light_field
from unshade_training.sampling import Sampler

# The second crop is shifted by these rows and columns, which no stride of the network divides.
PAIR_OFFSET = (5, 11)
CANVAS_MARGIN = 16
GREYSCALE_PROBABILITY = 0.025


class Canvas(NamedTuple):
    """Square images of V views, `CANVAS_MARGIN` pixels larger than the training crop."""

    diffuse: Tensor
    """(2V, 3, S, S) linear radiance. Images 2i and 2i + 1 show view i."""
    specular: Tensor
    """(2V, 3, S, S)."""
    albedo: Tensor
    """(V, 3, S, S)."""
    valid_mask: Tensor
    """(V, 1, S, S), 1 where the albedo is known."""
    material: Tensor
    """(V, 1, S, S) material index, or 0 if unknown."""
    geometry: Tensor
    """(V, 6, S, S): normal, log depth, background and gloss."""


class TrainingBatch(NamedTuple):
    """2V photos, and the fields of `Canvas` for each."""

    photos: Tensor
    specular_fraction: Tensor
    albedo: Tensor
    valid_mask: Tensor
    material: Tensor
    geometry: Tensor


class BatchSource(Protocol):
    """A data set of views."""

    digest: str
    has_geometry: bool

    def load_views(self, step: int, rng: np.random.Generator) -> None:
        """Move the data that `step` needs to the device."""

    def create_batch(self) -> TrainingBatch:
        """Return a new batch of the loaded views."""

    def create_validation_batches(self) -> list[TrainingBatch]:
        """Return batches of held-out views."""


def photograph_canvas(canvas: Canvas) -> TrainingBatch:
    """Crop each view twice, perturb its light, and simulate a camera."""
    truth = (_crop_pair(x, x) for x in canvas[2:])
    diffuse, specular = (_crop_pair(x[::2], x[1::2]) for x in canvas[:2])
    albedo, valid_mask, material, geometry = truth
    field = sample_light_field(diffuse)
    # The albedo is saturated too, or the network learns to push colour into the shading.
    sampler = Sampler(canvas.albedo)
    saturation = torch.where(
        sampler.draw_bernoulli(GREYSCALE_PROBABILITY), -1, sampler.draw_sparse(0.35, 0.25)
    )
    saturation = repeat_per_photo(saturation)
    diffuse, specular, albedo = (
        x.lerp(x.mean(1, keepdim=True), -saturation).relu()
        for x in (diffuse * field, specular * field, albedo)
    )
    photos, fraction = simulate_camera(diffuse, specular, valid_mask, saturation > -1)
    return TrainingBatch(photos, fraction, albedo, valid_mask, material, geometry)


def repeat_per_photo(values: Tensor) -> Tensor:
    """Return (V, ...) `values` of views as (2V, ...) values of their photos."""
    return torch.stack([values, values], dim=1).flatten(0, 1)


def align_pairs(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the parts of each view's two (2V, C, H, W) `images` that show the same points."""
    rows, columns = PAIR_OFFSET
    return images[::2, :, rows:, columns:], images[1::2, :, :-rows, :-columns]


def downsample_mask(mask: Tensor, stride: int) -> Tensor:
    """Return 1 for each `stride` × `stride` block in which all of `mask` is 1."""
    return (functional.avg_pool2d(mask, stride) > 0.999).float()


def _crop_pair(first: Tensor, second: Tensor) -> Tensor:
    size, (top, left) = first.shape[-1] - CANVAS_MARGIN, PAIR_OFFSET
    crops = first[..., :size, :size], second[..., top : top + size, left : left + size]
    return torch.stack(crops, dim=1).flatten(0, 1)
