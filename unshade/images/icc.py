"""ICC profiles, applied by Little CMS through libvips."""

__lazy_modules__ = ["PIL"]

import io
import struct
from functools import lru_cache

import numpy as np
import pyvips
from PIL import ImageCms

from unshade.errors import ImageError
from unshade.images.colour import Linear, Pixels, to_linear

_CHANNEL_COUNTS = {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}
_HEADER_BYTES = 128
_TAG_ENTRY = struct.Struct(">4sII")
_MAX_TAG_COUNT = 100  # Little CMS's own limit
_PROBE_CODES = np.array([0, 3, 10, 25, 60, 110, 170, 220, 255], np.uint16) * 257
_SRGB_ABSOLUTE_TOLERANCE, _SRGB_RELATIVE_TOLERANCE = 0.0005, 0.004
_INVALID_PROFILE = "The image's colour profile is damaged. Convert it to sRGB and save it again."


def get_channel_count(profile: bytes) -> int | None:
    """Return 1 for a grey profile, 3 for RGB, 4 for CMYK and None for any other."""
    return _CHANNEL_COUNTS.get(profile[16:20])


def find_code_points(profile: bytes) -> tuple[int, int, bool] | None:
    """Return the primaries, transfer and full-range flag in the profile's `cicp` tag, if any."""
    table_start = _HEADER_BYTES + 4
    tag_count = min(int.from_bytes(profile[_HEADER_BYTES:table_start]), _MAX_TAG_COUNT)
    tag_count = min(tag_count, max(0, len(profile) - table_start) // _TAG_ENTRY.size)
    table = profile[table_start : table_start + tag_count * _TAG_ENTRY.size]
    for signature, offset, _ in _TAG_ENTRY.iter_unpack(table):
        if signature == b"cicp" and len(values := profile[offset + 8 : offset + 12]) == 4:
            # With a YCbCr matrix, the range flag describes samples that are decoded already.
            return values[0], values[1], bool(values[2] or values[3])
    return None


def transform_to_srgb(samples: Pixels, profile: bytes) -> Pixels:
    """Return (H, W, 3) sRGB codes for (H, W, C) integer samples, at the same bit depth."""
    image = _attach_profile(samples, profile).icc_transform(
        "srgb", embedded=True, black_point_compensation=True, depth=8 * samples.itemsize
    )
    return np.asarray(image.numpy()).reshape(*samples.shape[:2], 3)


@lru_cache(maxsize=8)
def is_srgb(profile: bytes) -> bool:
    """Return whether a grey or RGB profile equals sRGB, so that converting only adds rounding."""
    channel_count = get_channel_count(profile) or 3
    grid = np.meshgrid(*[_PROBE_CODES] * channel_count)
    codes = np.stack(grid, -1).reshape(1, -1, channel_count)
    expected = to_linear(codes)
    tolerance = _SRGB_ABSOLUTE_TOLERANCE + _SRGB_RELATIVE_TOLERANCE * expected.max(2, keepdims=True)
    return bool(
        (np.abs(to_linear(transform_to_srgb(codes, profile)) - expected) <= tolerance).all()
    )


def is_linear(profile: bytes) -> bool:
    """Return whether a grey or RGB profile's curves are the identity."""
    codes = np.full((1, 1, get_channel_count(profile) or 3), 32_768, np.uint16)
    return bool(np.allclose(to_linear(transform_to_srgb(codes, profile)), 0.5, atol=0.01))


def compute_matrix_to_srgb(profile: bytes) -> Linear:
    """Return the matrix from an RGB profile's primaries to linear sRGB, ignoring its curves."""
    primaries = _attach_profile(np.eye(3, dtype=np.uint16)[None] * 65535, profile)
    matrix = primaries.icc_import(embedded=True, pcs="xyz").colourspace("scrgb").numpy()[0]
    if not (matrix.sum(0) > 0).all():
        raise ImageError(_INVALID_PROFILE)
    return np.asarray(matrix / matrix.sum(0), np.float32)


@lru_cache(maxsize=8)
def _validate_profile(profile: bytes) -> None:
    """libvips would silently assume sRGB for a profile that it cannot use."""
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[get_channel_count(profile) or 3]
    try:
        ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOOPTIMIZE,
        )
    except ImageCms.PyCMSError:
        raise ImageError(_INVALID_PROFILE) from None


def _attach_profile(samples: Pixels, profile: bytes) -> pyvips.Image:
    _validate_profile(profile)
    is_16bit = samples.dtype == np.uint16
    spaces = {1: "grey16" if is_16bit else "b-w", 3: "rgb16" if is_16bit else "srgb", 4: "cmyk"}
    image = pyvips.Image.new_from_array(samples).copy(interpretation=spaces[samples.shape[2]])
    image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return image
