"""Resolving a file's colour metadata to one colour space, and converting from it to sRGB.

Readers only report what a file declares. The precedence for every format is in this module.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from unshade.errors import ImageError
from unshade.images import icc
from unshade.images.colour import (
    SRGB_CHROMATICITIES,
    Chromaticities,
    Linear,
    Pixels,
    compute_matrix_to_srgb,
    to_depth,
    to_fraction,
    to_srgb,
)
from unshade.images.exif import ExifTags
from unshade.images.transfer import Transfer, apply_hlg_ootf, decode_transfer
from unshade.utils.strips import iterate_strips

MAX_LINEAR = 1e12  # far above any real radiance, and sums of such values still fit in float32

D65 = (0.3127, 0.3290)
XYZ_PRIMARIES = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0)
_ILLUMINANT_C = (0.310, 0.316)
_P3_PRIMARIES = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
_SMPTE_C = (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, *D65)
ADOBE_RGB = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *D65)
BT2020 = (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65)
DISPLAY_P3 = (*_P3_PRIMARIES, *D65)
CIE_XYZ = (*XYZ_PRIMARIES, 1 / 3, 1 / 3)
ADOBE_RGB_GAMMA = 563 / 256

# The code points of ITU-T H.273.
_UNSPECIFIED = 2
_CICP_CHROMATICITIES: dict[int, Chromaticities] = {
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, *_ILLUMINANT_C),
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, *D65),
    6: _SMPTE_C,
    7: _SMPTE_C,
    8: (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, *_ILLUMINANT_C),
    9: BT2020,
    10: CIE_XYZ,
    11: (*_P3_PRIMARIES, 0.314, 0.351),
    12: DISPLAY_P3,
    22: (0.630, 0.340, 0.295, 0.605, 0.155, 0.077, *D65),
}
# The video camera curves (1, 6, 7, 11, 12, 14 and 15) are absent: browsers show stills that have
# them as sRGB, and so does unshade.
_CICP_TRANSFERS: dict[int, Transfer] = {4: 2.2, 5: 2.8, 8: "linear", 16: "pq", 17: 2.6, 18: "hlg"}
_CICP_LOG_TRANSFERS = (9, 10)
_HDR_TRANSFERS = ("pq", "hlg")
_NARROW_RANGE_BLACK, _NARROW_RANGE_SPAN = 16, 219  # in 8-bit codes

_EXIF_SRGB, _EXIF_ADOBE_RGB = 1, 2
_CHROMATICITY_TOLERANCE = 0.001
# Encoders write a gamma of 2.2 beside sRGB primaries to mean sRGB.
_SRGB_GAMMA, _SRGB_GAMMA_TOLERANCE = 2.2, 0.05


class Cicp(NamedTuple):
    """The coding-independent code points of ITU-T H.273."""

    primaries: int
    transfer: int
    is_full_range: bool = True


@dataclass(frozen=True)
class ColourMetadata:
    """Everything that a file declares about its colour space. None means that it doesn't."""

    cicp: Cicp | None = None
    cicp_overrides_profile: bool = False
    """True in PNG. In HEIF and AVIF the profile has precedence."""
    profile: bytes | None = None
    transfer: Transfer | None = None
    chromaticities: Chromaticities | None = None


@dataclass(frozen=True)
class ColourSpace:
    """How to interpret samples: by a profile, or by a transfer function and chromaticities."""

    transfer: Transfer | None = None
    """None means the profile's curves or sRGB for integers, and linear for floats."""
    chromaticities: Chromaticities | None = None
    profile: bytes | None = None
    is_full_range: bool = True


def resolve_colour_space(
    metadata: ColourMetadata, exif: ExifTags, channel_count: int
) -> ColourSpace:
    """Return the colour space from the declaration that has precedence.

    The order is CICP (in PNG, or if it is HDR), the ICC profile, CICP, the transfer function and
    chromaticities, EXIF's Adobe RGB marker, and finally sRGB.
    """
    profile, cicp = metadata.profile, metadata.cicp
    if profile is not None and icc.get_channel_count(profile) != channel_count:
        profile = None  # left over from another colour mode; viewers ignore it too
    if cicp is not None and cicp[:2] == (_UNSPECIFIED, _UNSPECIFIED):
        cicp = None
    if cicp is not None and (not profile or metadata.cicp_overrides_profile or _is_hdr(cicp)):
        return _convert_cicp(cicp)
    if profile:
        # An HDR profile's own curves are a tone-mapped fallback; its `cicp` tag is exact.
        code_points = icc.find_code_points(profile)
        if code_points is not None and _is_hdr(Cicp(*code_points)):
            return _convert_cicp(Cicp(*code_points))
        return ColourSpace(profile=profile)
    if metadata.transfer is not None or metadata.chromaticities is not None:
        return _convert_primaries(metadata.transfer, metadata.chromaticities)
    if channel_count == 3 and _declares_adobe_rgb(exif):
        return ColourSpace(ADOBE_RGB_GAMMA, ADOBE_RGB)
    return ColourSpace()


def convert_to_srgb(samples: Pixels, space: ColourSpace, is_linear: bool = False) -> Pixels:
    """Convert (H, W, 1) grey, (H, W, 3) RGB or (H, W, 4) CMYK samples to (H, W, 3) sRGB.

    Args:
        samples: uint8, uint16 or float32.
        space: The samples' colour space.
        is_linear: The caller declares the samples linear. This overrides any SDR curve.

    Returns:
        float32 linear light for float, linear, PQ and HLG samples; otherwise sRGB codes.
    """
    is_float, profile = samples.dtype.kind == "f", space.profile
    if samples.shape[2] == 4:
        inks = to_depth(samples, np.uint16) if is_float else samples
        return icc.transform_to_srgb(inks, profile) if profile else _convert_cmyk_to_rgb(inks)
    transfer = space.transfer or ("linear" if is_float else None)
    if is_linear and transfer not in _HDR_TRANSFERS:
        transfer = "linear"
    if profile and transfer is None and not icc.is_srgb(profile):
        return icc.transform_to_srgb(samples, profile)
    matrix = None
    if samples.shape[2] == 3 and profile and not icc.is_srgb(profile):
        matrix = icc.compute_matrix_to_srgb(profile)
    elif samples.shape[2] == 3 and space.chromaticities is not None:
        matrix = _get_matrix_to_srgb(space.chromaticities)
    if transfer in (None, "srgb") and matrix is None and space.is_full_range and not is_float:
        return np.ascontiguousarray(np.broadcast_to(samples, (*samples.shape[:2], 3)))
    keeps_float = is_float or transfer in ("linear", *_HDR_TRANSFERS)
    converted = np.empty((*samples.shape[:2], 3), np.float32 if keeps_float else np.uint16)
    for rows in iterate_strips(converted.shape):
        linear = _linearise_samples(samples[rows], transfer or "srgb", space.is_full_range)
        if matrix is not None:
            linear = (linear.reshape(-1, 3) @ matrix).reshape(linear.shape)
        if transfer == "hlg":
            linear = apply_hlg_ootf(linear)
        converted[rows] = linear.clip(0, MAX_LINEAR) if keeps_float else to_srgb(linear, np.uint16)
    return converted


def _is_hdr(cicp: Cicp) -> bool:
    return _CICP_TRANSFERS.get(cicp.transfer) in _HDR_TRANSFERS


def _convert_cicp(cicp: Cicp) -> ColourSpace:
    if cicp.transfer in _CICP_LOG_TRANSFERS:
        raise ImageError(
            f"The image uses a logarithmic transfer function (H.273 code {cicp.transfer}), which "
            "unshade doesn't read. Export it as sRGB, or as linear EXR."
        )
    return ColourSpace(
        _CICP_TRANSFERS.get(cicp.transfer, "srgb"),
        _CICP_CHROMATICITIES.get(cicp.primaries),
        is_full_range=cicp.is_full_range,
    )


def _convert_primaries(
    transfer: Transfer | None, chromaticities: Chromaticities | None
) -> ColourSpace:
    if chromaticities is not None and _get_matrix_to_srgb(chromaticities) is not None:
        return ColourSpace(transfer, chromaticities)
    if isinstance(transfer, float) and abs(transfer - _SRGB_GAMMA) < _SRGB_GAMMA_TOLERANCE:
        return ColourSpace("srgb")
    return ColourSpace(transfer)


def _declares_adobe_rgb(exif: ExifTags) -> bool:
    """DCF marks Adobe RGB with the interoperability index R03; some cameras use ColorSpace 2."""
    colour_space, index = exif.get("ColorSpace"), exif.get("InteropIndex")
    return bool(colour_space == _EXIF_ADOBE_RGB or (index == "R03" and colour_space != _EXIF_SRGB))


@lru_cache(maxsize=16)
def _get_matrix_to_srgb(chromaticities: Chromaticities) -> Linear | None:
    """Return None for sRGB's chromaticities, and for degenerate ones, which viewers ignore."""
    if np.allclose(chromaticities, SRGB_CHROMATICITIES, rtol=0, atol=_CHROMATICITY_TOLERANCE):
        return None
    if np.allclose(chromaticities, CIE_XYZ, rtol=0, atol=_CHROMATICITY_TOLERANCE):
        # The equal-energy white only makes the samples X, Y and Z. It isn't the scene's white.
        return compute_matrix_to_srgb(CIE_XYZ, adapt_white=False)
    try:
        with np.errstate(all="raise"):
            matrix = compute_matrix_to_srgb(chromaticities)
    except (np.linalg.LinAlgError, FloatingPointError):
        return None
    return matrix if np.abs(matrix).max() < MAX_LINEAR else None


def _linearise_samples(samples: Pixels, transfer: Transfer, is_full_range: bool) -> Linear:
    """Return finite linear values. Negative ones are kept: a matrix may bring them into gamut."""
    if samples.dtype.kind != "f":
        return _build_table(transfer, is_full_range, samples.dtype.itemsize)[samples]
    is_finite = np.isfinite(samples)
    if not is_finite.all():  # an overflowed highlight becomes as bright as the strip's maximum
        samples = np.nan_to_num(samples, posinf=samples.max(where=is_finite, initial=1), neginf=0)
    with np.errstate(over="ignore"):
        return decode_transfer(samples, transfer).clip(-MAX_LINEAR, MAX_LINEAR)


@lru_cache(maxsize=8)
def _build_table(transfer: Transfer, is_full_range: bool, sample_bytes: int) -> Linear:
    """Return the linear value of every integer code."""
    code_count = 256**sample_bytes
    encoded = np.linspace(0, 1, code_count)
    if not is_full_range:
        codes_8bit = np.arange(code_count) / (code_count / 256)
        encoded = ((codes_8bit - _NARROW_RANGE_BLACK) / _NARROW_RANGE_SPAN).clip(0, 1)
    return decode_transfer(encoded, transfer)


def _convert_cmyk_to_rgb(inks: Pixels) -> Pixels:
    """Apply the naive formula, as browsers do for CMYK without a profile."""
    codes = np.empty((*inks.shape[:2], 3), np.uint16)
    for rows in iterate_strips(inks.shape):
        transmittance = 1 - to_fraction(inks[rows])
        codes[rows] = to_depth(transmittance[..., :3] * transmittance[..., 3:], np.uint16)
    return codes
