"""Transfer functions, from encoded values to linear light with diffuse white at 1."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unshade.images.colour import LUMINANCE, Linear, decode_srgb

Transfer = Literal["srgb", "linear", "pq", "hlg"] | float
"""A named function, or the exponent of a power law."""

REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408

# ITU-R BT.2100.
_PQ_PEAK_NITS = 10_000
_PQ_M1, _PQ_M2 = 2610 / 16384, 2523 / 4096 * 128
_PQ_C1, _PQ_C2, _PQ_C3 = 3424 / 4096, 2413 / 4096 * 32, 2392 / 4096 * 32
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073
_HLG_PEAK_NITS, _HLG_SYSTEM_GAMMA = 1000, 1.2


def decode_transfer(encoded: NDArray[np.floating[Any]], transfer: Transfer) -> Linear:
    """Return linear light for encoded values of any shape. HLG still needs `apply_hlg_ootf`."""
    linear: NDArray[Any]
    match transfer:
        case "linear":
            linear = encoded
        case "srgb":
            linear = np.copysign(decode_srgb(np.abs(encoded)), encoded)
        case "pq":
            root = encoded.clip(0, 1) ** (1 / _PQ_M2)
            ratio = (root - _PQ_C1).clip(0) / (_PQ_C2 - _PQ_C3 * root)
            linear = ratio ** (1 / _PQ_M1) * (_PQ_PEAK_NITS / REFERENCE_WHITE_NITS)
        case "hlg":
            signal = encoded.clip(0, 1)
            highlights = (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12
            linear = np.where(signal <= 0.5, signal**2 / 3, highlights)
        case _:
            linear = np.copysign(np.abs(encoded) ** transfer, encoded)
    return linear.astype(np.float32, copy=False)


def apply_hlg_ootf(scene: Linear) -> Linear:
    """Return the light of HLG's 1000-nit reference display for (H, W, 1 or 3) scene light.

    `scene` has sRGB primaries. The result equals that of the same image graded in PQ.
    """
    luminance = scene if scene.shape[2] == 1 else scene @ LUMINANCE[:, None]
    gain = luminance.clip(0) ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / REFERENCE_WHITE_NITS)
    return np.asarray(scene * gain, np.float32)
