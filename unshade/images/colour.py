"""The sRGB curve and primaries (IEC 61966-2-1). Integers are sRGB codes; floats are linear."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from unshade.utils.strips import iterate_strips

Linear = NDArray[np.float32]
Pixels = NDArray[Any]
"""uint8 or uint16 codes, or float32 values."""
Chromaticities = tuple[float, ...]
"""CIE x and y of red, green, blue and white."""

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
SRGB_CHROMATICITIES = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, 0.3127, 0.3290)

_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
# The curve is nearly straight in √linear, so this many uniform steps are exact to a fifth of a
# 16-bit code, and a look-up is three times as fast as a power.
_ROOT_STEPS = 1 << 18


def to_linear(pixels: Pixels) -> Linear:
    """Return linear light for sRGB codes of any shape. Floats pass through."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    table = _build_decoding_table(pixels.dtype)
    linear = np.empty(pixels.shape, np.float32)
    for rows in iterate_strips(pixels.shape):
        table.take(pixels[rows].astype(np.intp), out=linear[rows], mode="clip")
    return linear


def to_srgb(linear: NDArray[np.floating[Any]], dtype: DTypeLike = np.uint8) -> Pixels:
    """Return sRGB codes (uint8 or uint16) for linear light of any shape, clipped to 0–1."""
    table = _build_encoding_table(np.dtype(dtype))
    codes = np.empty(linear.shape, dtype)
    for rows in iterate_strips(linear.shape):
        steps = np.sqrt(linear[rows].clip(0, 1))
        steps *= _ROOT_STEPS
        table.take(steps.astype(np.intp), out=codes[rows], mode="clip")
    return codes


def to_fraction(values: Pixels) -> Linear:
    """Return values as fractions of their type's full scale, with no curve: for alpha and masks."""
    if values.dtype.kind == "f":
        return values.astype(np.float32, copy=False)
    return np.divide(values, np.iinfo(values.dtype).max, dtype=np.float32)


def to_depth(values: Pixels, dtype: DTypeLike) -> Pixels:
    """Return the same fractions of full scale in another type, with no curve. Integers clip."""
    if values.dtype == dtype:
        return values
    if np.dtype(dtype).kind == "f":
        return to_fraction(values)
    converted = np.empty(values.shape, dtype)
    full_scale = np.iinfo(converted.dtype).max
    for rows in iterate_strips(values.shape):
        converted[rows] = np.rint(to_fraction(values[rows]).clip(0, 1) * full_scale)
    return converted


def decode_srgb(encoded: NDArray[np.floating[Any]]) -> NDArray[np.floating[Any]]:
    """Return linear light for non-negative sRGB-encoded floats, by the standard's formula."""
    curve = ((encoded + 0.055) / 1.055) ** 2.4
    return np.asarray(np.where(encoded <= 0.04045, encoded / 12.92, curve))


def compute_matrix_to_srgb(chromaticities: Chromaticities, adapt_white: bool = True) -> Linear:
    """Return the matrix M for which `rgb @ M` is linear sRGB, with Bradford white adaptation."""
    compute = _compute_matrix_to_relative_lms if adapt_white else _compute_matrix_to_xyz
    matrix = np.linalg.solve(compute(SRGB_CHROMATICITIES), compute(chromaticities))
    return np.ascontiguousarray(matrix.T, np.float32)


def compute_luminance_weights(chromaticities: Chromaticities) -> Linear:
    """Return the contributions of red, green and blue to luminance."""
    return np.asarray(_compute_matrix_to_xyz(chromaticities)[1], np.float32)


def compute_blackbody_colour(kelvin: float) -> Linear:
    """Return a black body's colour in linear sRGB, where 6500 K is white (Krystek's 1985 fit)."""
    return (
        (_compute_planckian_rgb(kelvin) / _compute_planckian_rgb(6500)).clip(0).astype(np.float32)
    )


def _compute_planckian_rgb(kelvin: float) -> NDArray[np.float64]:
    powers = np.array([1, kelvin, kelvin**2])
    u = powers @ [0.860117757, 1.54118254e-4, 1.28641212e-7]
    u /= powers @ [1, 8.42420235e-4, 7.08145163e-7]
    v = powers @ [0.317398726, 4.22806245e-5, 4.20481691e-8]
    v /= powers @ [1, -2.89741816e-5, 1.61456053e-7]
    xyz = np.array([3 * u, 2 * v, 4 - u - 10 * v]) / (2 * v)
    return np.asarray(np.linalg.solve(_compute_matrix_to_xyz(SRGB_CHROMATICITIES), xyz), np.float64)


def _compute_matrix_to_xyz(chromaticities: Chromaticities) -> NDArray[np.float64]:
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    return np.asarray(xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3]), np.float64)


def _compute_matrix_to_relative_lms(chromaticities: Chromaticities) -> NDArray[np.float64]:
    lms = _BRADFORD @ _compute_matrix_to_xyz(chromaticities)
    return np.asarray(lms / lms.sum(1, keepdims=True), np.float64)


@cache
def _build_decoding_table(dtype: np.dtype[Any]) -> Linear:
    encoded = np.linspace(0, 1, np.iinfo(dtype).max + 1)
    return decode_srgb(encoded).astype(np.float32)


@cache
def _build_encoding_table(dtype: np.dtype[Any]) -> Pixels:
    linear = ((np.arange(_ROOT_STEPS + 1) + 0.5) / _ROOT_STEPS).clip(0, 1) ** 2
    encoded = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(encoded * np.iinfo(dtype).max), dtype)
