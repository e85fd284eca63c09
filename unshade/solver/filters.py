"""Filters for (C, h, w) images at the working size."""

import torch
from torch import Tensor
from torch.nn import functional

from unshade_models.image_ops import resize_image

INPAINTING_WEIGHT = 1e-4  # of the coarser pyramid level, relative to a known pixel


def blur_image(image: Tensor, radius: int = 1) -> Tensor:
    """Return the mean over a square of side 2 × `radius` + 1, with the border replicated."""
    side = 2 * radius + 1
    blurred = functional.pad(image, (radius,) * 4, mode="replicate")
    for axis in (1, 2):
        first, second, *others = (blurred.narrow(axis, i, image.shape[axis]) for i in range(side))
        blurred = first + second
        for shifted in others:
            blurred += shifted
    return blurred.div_(side * side)


def inpaint_push_pull(image: Tensor, weight: Tensor) -> Tensor:
    """Replace the pixels whose (1, h, w) `weight` is 0 by a smooth extension of the others."""
    return _inpaint_premultiplied(torch.cat([image * weight, weight]))


def _inpaint_premultiplied(planes: Tensor) -> Tensor:
    weighted, weight = planes[:-1], planes[-1:]
    if weight.numel() == 1:
        return weighted / weight.clamp(min=1e-12)
    coarse = _inpaint_premultiplied(functional.avg_pool2d(planes, 2, ceil_mode=True))
    prior = resize_image(coarse, weight.shape[1:])
    return weighted.add(prior, alpha=INPAINTING_WEIGHT) / (weight + INPAINTING_WEIGHT)
