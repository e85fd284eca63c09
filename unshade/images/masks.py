"""Interpreting an image as a mask."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from unshade.errors import InputError
from unshade.images.colour import Pixels, to_depth, to_fraction

# A mask counts as drawn in black and white if nearly all of its opaque pixels are within this
# distance of either, and both occur.
_BINARY_TOLERANCE = 0.02
_MIN_BINARY_FRACTION = 0.9
_MIN_TONE_FRACTION = 0.001


def compute_coverage(samples: Pixels, alpha: Pixels | None) -> Pixels:
    """Return the (H, W) uint8 or uint16 coverage of a mask with (H, W, C) colour samples.

    The alpha channel is the coverage of a cut-out. Otherwise the brightest channel is, and
    transparent pixels count as black.
    """
    is_cmyk = samples.shape[2] == 4
    coverage = _scale_coverage(reduce(np.maximum, np.moveaxis(samples, 2, 0)))
    if alpha is not None and alpha.min() < alpha.max():
        is_opaque = threshold_mask(alpha)
        # Alpha that is only slightly below opaque, as after resampling, selects nothing.
        is_cut_out = not is_opaque.all() or coverage.min() == coverage.max() > 0
        if is_cut_out and not _is_black_and_white(samples, coverage, is_opaque):
            coverage, is_cmyk = _scale_coverage(alpha), False
        else:
            coverage = to_depth(to_fraction(coverage) * to_fraction(alpha), coverage.dtype)
    if is_cmyk:
        raise InputError("The mask is a CMYK image. Save it as grey or RGB.")
    if not coverage.any():
        raise InputError("The mask is all black, so it selects nothing. Paint it white to select.")
    return coverage


def threshold_mask(coverage: Pixels) -> NDArray[np.bool_]:
    """Return where coverage is over half of its maximum, so uniform translucency selects all."""
    return np.asarray(coverage > coverage.max() / 2)


def _scale_coverage(values: Pixels) -> Pixels:
    if values.dtype.kind == "f" or values.max() == 1:  # segmentation tools write 0 and 1
        return to_depth(np.nan_to_num(values.astype(np.float32)), np.uint8)
    return values


def _is_black_and_white(samples: Pixels, brightest: Pixels, is_opaque: NDArray[np.bool_]) -> bool:
    darkest = _scale_coverage(reduce(np.minimum, np.moveaxis(samples, 2, 0)))
    is_black = brightest[is_opaque] <= _BINARY_TOLERANCE * np.iinfo(brightest.dtype).max
    is_white = darkest[is_opaque] >= (1 - _BINARY_TOLERANCE) * np.iinfo(darkest.dtype).max
    fractions = is_black.mean(), is_white.mean()
    return bool(sum(fractions) >= _MIN_BINARY_FRACTION and min(fractions) >= _MIN_TONE_FRACTION)
