"""Quantising two layers so that their product stays within one 8-bit level of the photo.

The functions are element-wise and run on any `ArrayBackend`, so that a GPU sends only codes.
"""

import math
from typing import Any

import numpy as np

from unshade.images.colour import Pixels
from unshade.layers.source import ArrayBackend, Strip

# Up to this scale, rounding each 16-bit layer independently moves the product by under a quarter
# of an 8-bit level.
MAX_INDEPENDENT_SCALE = 64
MAX_8_BIT_SCALE = 256
# Shading multiplies the reflectance's rounding error. With 8 bits, the error is under one level
# for shading up to min(base + slope × photo, maximum).
SHADING_LIMIT_BASE, SHADING_LIMIT_SLOPE, SHADING_LIMIT_MAXIMUM = 1.6, 50.0, 4.4
# IEC 61966-2-1.
_TOE_END, _TOE_SLOPE, _GAMMA, _OFFSET = 0.0031308, 12.92, 2.4, 0.055


def get_stored_scale(scale: float, dtype: type[np.generic]) -> float:
    """Return the shading that white stands for in a file of `dtype` samples.

    It is `scale`, unless the darkest code would then be too bright. Brighter shading is clipped.
    """
    if dtype is np.float32:
        return 1.0
    return min(float(scale), MAX_8_BIT_SCALE * (_get_max_code(dtype) / 255) ** 2)


def quantise_layers(
    backend: ArrayBackend, reflectance: Strip, shading: Strip, scale: float, dtype: type[np.generic]
) -> tuple[Pixels, Pixels]:
    """Return both strips as samples of `dtype`: sRGB codes, or linear floats.

    `scale` is the result of `get_stored_scale`.
    """
    if dtype is np.float32:
        return backend.to_pixels(reflectance, dtype), backend.to_pixels(shading, dtype)
    xp, max_code = backend.namespace, _get_max_code(dtype)
    if dtype is np.uint16 and scale <= MAX_INDEPENDENT_SCALE:
        shading_codes = _encode_srgb(xp, shading, scale, max_code, bias=0.5)
    else:
        # The shading's codes are coarse, so round them up and let the reflectance compensate.
        photo = reflectance * shading
        limit = xp.clip(SHADING_LIMIT_BASE + SHADING_LIMIT_SLOPE * photo, 0, SHADING_LIMIT_MAXIMUM)
        shading = xp.minimum(shading, xp.maximum(limit * (max_code / 255), photo))
        shading_codes = xp.clip(xp.ceil(_encode_srgb(xp, shading, scale, max_code)), 1, max_code)
        reflectance = photo / (scale * _decode_srgb(xp, shading_codes / max_code))
    reflectance_codes = _encode_srgb(xp, reflectance, 1.0, max_code, bias=0.5)
    return backend.to_pixels(reflectance_codes, dtype), backend.to_pixels(shading_codes, dtype)


def _get_max_code(dtype: type[np.generic]) -> int:
    return (1 << 8 * np.dtype(dtype).itemsize) - 1


def _encode_srgb(xp: Any, linear: Strip, white: float, max_code: int, bias: float = 0.0) -> Strip:
    """Return the unrounded codes of `linear` / `white`, plus `bias`, from 0 to `max_code`."""
    codes = xp.clip(linear, _TOE_END * white, white)
    xp.log2(codes, out=codes)  # log2 and exp2 together are six times as fast as a power
    codes *= 1 / _GAMMA
    codes += math.log2((1 + _OFFSET) * max_code) - math.log2(white) / _GAMMA
    xp.exp2(codes, out=codes)
    codes += bias - (_OFFSET + _TOE_SLOPE * _TOE_END) * max_code
    toe = xp.clip(linear, 0, _TOE_END * white)
    toe *= _TOE_SLOPE * max_code / white
    codes += toe
    return codes


def _decode_srgb(xp: Any, encoded: Strip) -> Strip:
    power = xp.exp(_GAMMA * xp.log((encoded + _OFFSET) / (1 + _OFFSET)))
    return xp.where(encoded <= _TOE_END * _TOE_SLOPE, encoded / _TOE_SLOPE, power)
