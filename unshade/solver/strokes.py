"""Strokes: polylines along which the reflectance or the shading is known to be constant.

A stroke constrains the whole feature that it crosses, not only the pixels under it. The guide is
corrected there, which changes the CRF's unary term and the target differences of IRLS. The nodes
there leave the pairwise prior, which had misjudged them, and continue their neighbours' shading.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unshade.options import Stroke
from unshade.solver.preprocess import WorkingPhoto

MAX_SAMPLES = 2048
NOISE_FLOOR = 0.01  # relative to the photo's mean


@dataclass(frozen=True)
class StrokeSamples:
    """Evenly spaced pixels under one stroke, in order."""

    same_reflectance: bool
    """Otherwise the shading is constant."""
    pixels: NDArray[np.int64]
    """(S, 2) x, y."""


def sample_stroke(stroke: Stroke, photo: WorkingPhoto, margins: tuple[int, int]) -> StrokeSamples:
    """Sample a `stroke` whose points are fractions of the width and height of `photo`.

    The x and y `margins` are added to the result, for use in a padded photo.
    """
    size = np.array(photo.mask.shape[::-1])
    points = np.array(stroke.points).clip(0, 1) * size
    distances = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    positions = np.linspace(0, distances[-1], min(1 + int(distances[-1]), MAX_SAMPLES))
    samples = np.stack([np.interp(positions, distances, axis) for axis in points.T], axis=1)
    pixels = samples.clip(0, size - 1).astype(np.int64) + margins
    return StrokeSamples(stroke.kind == "same_reflectance", pixels)


def apply_strokes(
    strokes: tuple[StrokeSamples, ...], guide: Tensor, photo: WorkingPhoto
) -> tuple[Tensor, Tensor]:
    """Return the (3, h, w) log `guide` after each of `strokes`, and a (1, h, w) constraint map."""
    from unshade.solver.stroke_mattes import find_stroke_feature  # OpenCV is slow to import

    log_photo = (photo.linear + NOISE_FLOOR * photo.linear.mean() + 1e-12).log()
    corrected, photo_pixels = (x.permute(1, 2, 0).cpu().numpy().copy() for x in (guide, log_photo))
    mask = photo.mask.cpu().numpy()
    constraint_map = np.zeros(mask.shape, np.float32)
    for stroke in strokes:
        layer = corrected if stroke.same_reflectance else corrected - photo_pixels
        if feature := find_stroke_feature(layer, photo_pixels, mask, stroke.pixels):
            corrected -= feature.offset
            constraint_map = np.maximum(constraint_map, feature.extent)
    planes = torch.tensor(np.dstack([corrected, constraint_map]), device=guide.device)
    planes = planes.permute(2, 0, 1).contiguous()
    return planes[:3], planes[3:]
