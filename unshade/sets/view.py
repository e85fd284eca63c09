"""A photo and its reflectance at the working size: all that matching needs of a decomposition."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from unshade.layers import Decomposition, Layers
from unshade.sets.filters import Image, average_channels, blur_image, resize_image
from unshade.solver.preprocess import get_working_shape
from unshade.utils.strips import iterate_strips

NOISE_FLOOR = 0.03  # of the photo's mean, added before the logarithm
REFLECTANCE_FLOOR = 0.003
STRUCTURE_SIGMA = 3.0  # pixels; coarser variation is mostly light
MIN_CONTRAST = 0.02  # in log units; weaker detail is mostly noise


@dataclass(frozen=True, eq=False)
class View:
    log_photo: Image
    """(h, w, 3), relative to the photo's mean."""
    log_reflectance: Image
    """(h, w, 3)"""
    weight: Image
    """(h, w): 1 where the pixel takes part in the solve, otherwise 0."""
    embedding: Image
    """(rows, columns, C) material embedding. C is 0 for a model without one."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.weight.shape[0], self.weight.shape[1]

    @cached_property
    def structure(self) -> Image:
        """(h, w) fine detail divided by local contrast, which light and exposure barely change."""
        brightness = average_channels(self.log_photo)
        detail = (
            blur_image(brightness, 0.7) - blur_image(brightness, STRUCTURE_SIGMA)
        ) * self.weight
        return detail / np.sqrt(blur_image(detail * detail, STRUCTURE_SIGMA) + MIN_CONTRAST**2)


def create_view(layers: Decomposition | Layers, mask: NDArray[np.bool_] | None = None) -> View:
    """Reduce `layers` to the working size. The (H, W) `mask` defaults to their alpha."""
    shape = get_working_shape(layers.size[1], layers.size[0])
    strips = [
        [resize_image(x, (len(x), shape[1])) for x in (reflectance, reflectance * shading)]
        for reflectance, shading in _iterate_layer_strips(layers)
    ]
    reflectance, photo = (resize_image(np.concatenate(x), shape) for x in zip(*strips, strict=True))
    if mask is None and layers.alpha is not None:
        mask = layers.alpha > layers.alpha.max() / 2
    weight = (photo.max(2) > 0).astype(np.float32)  # pure black says nothing about its material
    if mask is not None:
        weight *= cv2.resize(mask.astype(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST)
    mean = float(photo[weight > 0].mean()) if weight.any() else 1.0
    return View(
        np.log(photo / mean + NOISE_FLOOR),
        np.log(reflectance + REFLECTANCE_FLOOR),
        weight,
        np.zeros((1, 1, 0), np.float32) if layers.scene is None else layers.scene.embedding,
    )


def _iterate_layer_strips(layers: Decomposition | Layers) -> Iterator[tuple[Image, Image]]:
    if isinstance(layers, Layers):
        for rows in iterate_strips((layers.size[1], layers.size[0], 3)):
            yield layers.reflectance(rows), layers.shading(rows)
        return
    source = layers.get_source()
    for reflectance, shading in source.iterate_strips():
        yield (
            np.asarray(source.backend.to_pixels(reflectance, np.float32), np.float32),
            np.asarray(source.backend.to_pixels(shading, np.float32), np.float32),
        )
