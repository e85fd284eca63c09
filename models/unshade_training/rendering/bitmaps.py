"""8-bit sRGB bitmaps. Separate from `unshade.images`, so that render processes need no libvips."""

from pathlib import Path

import numpy as np
from PIL import Image

from unshade.errors import InputError
from unshade_training.rendering.geometry import Array

_CODES = np.arange(256, dtype=np.float32) / 255
SRGB_TO_LINEAR = np.where(_CODES <= 0.04045, _CODES / 12.92, ((_CODES + 0.055) / 1.055) ** 2.4)
_LINEAR_LEVELS = 8191
_LINEAR_TO_SRGB = np.searchsorted(
    (SRGB_TO_LINEAR[1:] + SRGB_TO_LINEAR[:-1]) / 2, np.linspace(0, 1, _LINEAR_LEVELS + 1)
).astype(np.uint8)


def decode_srgb(codes: Array) -> Array:
    """Convert uint8 sRGB to float32 linear values."""
    return np.asarray(SRGB_TO_LINEAR[codes])


def encode_srgb(linear: Array) -> Array:
    """Convert linear values to uint8 sRGB, clipping them to [0, 1]."""
    return np.asarray(_LINEAR_TO_SRGB[(linear.clip(0, 1) * _LINEAR_LEVELS + 0.5).astype(np.uint16)])


def reduce_bitmap(image: Image.Image, max_size: int) -> Array:
    """Return (H, W, 3) uint8 pixels, with neither side above `max_size`."""
    image = image.convert("RGB")
    image.thumbnail((max_size, max_size))
    return np.asarray(image)


def find_bitmaps(directory: Path) -> list[Path]:
    """Return the JPEG and PNG files under `directory`, sorted. There must be at least one."""
    paths = [p for p in directory.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png"}]
    if not paths:
        raise InputError(f"{directory} contains no .jpg or .png images to texture scenes with.")
    return sorted(paths)
