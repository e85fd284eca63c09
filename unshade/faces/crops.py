"""Between image files and the grey uint8 crops that the rest of this package works on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unshade.errors import InputError, LimitError
from unshade.images import Photo, Source, encode_photo, get_format, read_header, read_photo
from unshade.images.colour import LUMINANCE, Pixels, to_fraction, to_linear, to_srgb

MAX_CROP_PIXELS = 512 * 512


def read_crop(source: Source, shape: Sequence[int] | None = None) -> Tensor:
    """Return an image's luminance over black as (H, W) uint8 sRGB, of `shape` if that is given."""
    _, width, height = read_header(source)
    if shape is not None:
        check_shape((height, width), shape, "The image")
    if height * width > MAX_CROP_PIXELS:
        raise LimitError(
            f"The image is {width}×{height}, over the limit of {MAX_CROP_PIXELS:,} pixels "
            "for a face. Crop it to the face, or shrink it."
        )
    photo = read_photo(source)
    luminance = to_linear(photo.pixels) @ LUMINANCE
    if photo.alpha is not None:
        luminance *= to_fraction(photo.alpha)
    crop = to_srgb(luminance, np.uint8)
    if crop.min() == crop.max():
        raise InputError("The image has a single grey level, so it shows no face.")
    return torch.from_numpy(crop)


def check_shape(shape: Sequence[int], expected: Sequence[int], description: str) -> None:
    """Raise `InputError` unless the (height, width) `shape` equals `expected`."""
    if tuple(shape) != tuple(expected):
        raise InputError(
            f"{description} is {shape[1]}×{shape[0]}, but the training crops are "
            f"{expected[1]}×{expected[0]}. "
            "Align and crop every face in the same way, to the same size."
        )


def encode_crop(grey: Pixels, path: Path) -> bytes:
    """Encode a grey image (H, W) in the format of the suffix of `path`. PNG gets 8 bits."""
    format = get_format(path)
    return encode_photo(convert_to_photo(grey), "png8" if format == "png" else format)


def convert_to_photo(grey: Pixels) -> Photo:
    """Convert a grey image (H, W) to the RGB `Photo` that `unshade.images` encodes."""
    return Photo(np.repeat(grey[..., None], 3, axis=2))
