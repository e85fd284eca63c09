"""A decoded image."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from unshade.images.colour import Pixels
from unshade.images.exif import CameraExif

Size = tuple[int, int]
"""Width, height."""


@dataclass(frozen=True, eq=False, repr=False)
class Photo:
    """An upright image with sRGB primaries."""

    pixels: Pixels
    """(H, W, 3): uint8 or uint16 sRGB codes, or float32 linear light, finite and at least 0."""
    alpha: Pixels | None = None
    """(H, W) uint8, uint16 or float32, not multiplied into the pixels."""
    mask: NDArray[np.bool_] | None = None
    """(H, W), true where the pixel takes part in the solve. None means all of them."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """unshade's own metadata, such as a layer's `scale`."""
    exif: CameraExif | None = None
    """The camera and lens. It is written to a file only on request."""

    @property
    def size(self) -> Size:
        return get_size(self.pixels)

    def __repr__(self) -> str:
        return f"<Photo {self.size[0]}×{self.size[1]} {self.pixels.dtype}>"


def get_size(array: Pixels) -> Size:
    """Return the width and height of an (H, W, …) array."""
    return array.shape[1], array.shape[0]
