"""Filters and resampling for float32 arrays of shape (h, w) or (channels, h, w)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unshade.images import Size
from unshade.images.colour import LUMINANCE
from unshade.layers.editable import Window

Planes = NDArray[Any]

EPSILON = 1e-12
_MAX_DIRECT_SIGMA = 4.0  # a wider Gaussian is computed at a reduced size
_COARSE_WEIGHT = 0.02  # in `fill_planes`, of each pyramid level relative to the next finer one


def map_planes(function: Callable[[Planes], Planes], planes: Planes) -> Planes:
    """Apply a function of one (h, w) plane to each plane."""
    return function(planes) if planes.ndim == 2 else np.stack([function(x) for x in planes])


def get_plane_size(planes: Planes) -> Size:
    return planes.shape[-1], planes.shape[-2]


def compute_luminance(rgb: Planes) -> Planes:
    return np.asarray(np.einsum("c,c...->...", LUMINANCE, rgb))


def compute_mean(rgb: Planes) -> Planes:
    """Return the mean of the three channels."""
    return np.asarray((rgb[0] + rgb[1] + rgb[2]) * np.float32(1 / 3))


def compute_dot(first: Planes, second: Planes) -> Planes:
    """Return the dot product along the first axis."""
    return np.asarray(np.einsum("c...,c...->...", first, second))


def normalise_vectors(vectors: Planes) -> Planes:
    return np.asarray(vectors / np.sqrt(compute_dot(vectors, vectors) + EPSILON))


def compute_smoothstep(values: Any, low: float, high: float) -> Planes:
    """Return a cubic ramp from 0 at `low` to 1 at `high`. It falls if `high` is below `low`."""
    ramp = np.clip((values - low) * (1 / (high - low)), 0, 1, dtype=np.float32)
    return np.asarray(ramp * ramp * (3 - 2 * ramp))


def scale_size(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def resize_planes(planes: Planes, size: Size) -> Planes:
    """Resample to the width and height `size`: by area when shrinking, otherwise bilinearly."""
    width, height = get_plane_size(planes)
    if (width, height) == size:
        return planes
    interpolation = cv2.INTER_AREA if size[0] * size[1] < width * height else cv2.INTER_LINEAR
    return map_planes(lambda x: cv2.resize(x, size, interpolation=interpolation), planes)


def blur_planes(planes: Planes, sigma: float) -> Planes:
    """Apply a Gaussian filter of `sigma` pixels."""
    if sigma > _MAX_DIRECT_SIGMA:
        size = get_plane_size(planes)
        reduced = resize_planes(planes, scale_size(size, 2 / sigma))
        return resize_planes(blur_planes(reduced, 2), size)
    side = 2 * round(2 * sigma) + 1
    return map_planes(lambda x: cv2.GaussianBlur(x, (side, side), sigma), planes)


def dilate_mask(mask: Planes, radius: int) -> Planes:
    """Return the boolean (h, w) `mask` grown by a disc of `radius` pixels."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return np.asarray(cv2.dilate(mask.astype(np.uint8), disc), bool)


def measure_distance_to(mask: Planes) -> Planes:
    """Return each pixel's distance to the nearest true pixel of the (h, w) `mask`."""
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)


def fill_planes(planes: Planes, weights: Planes, sigma: float = 1.5) -> Planes:
    """Return local weighted means of (C, h, w) `planes`, from farther away where `weights` is 0.

    This is push-pull interpolation (Gortler et al. 1996) with a Gaussian of `sigma` pixels.
    """

    def accumulate(sums: Planes) -> Planes:
        size = get_plane_size(sums)
        if max(size) <= 4:
            return np.broadcast_to(sums.mean((1, 2), keepdims=True), sums.shape).copy()
        coarse = accumulate(resize_planes(sums, scale_size(size, 1 / 4)))
        return blur_planes(sums, sigma) + resize_planes(coarse * _COARSE_WEIGHT, size)

    sums = accumulate(np.concatenate([planes * weights, weights[None]], dtype=np.float32))
    return np.asarray(sums[:-1] / (sums[-1] + 1e-30))


def get_window_ranges(window: Window, size: Size) -> tuple[range, range]:
    """Return the row and column indices of `window` in an image of `size`."""
    rows, columns = window if isinstance(window, tuple) else (window, slice(None))
    return range(size[1])[rows], range(size[0])[columns]


@dataclass(frozen=True, eq=False)
class SampledMap:
    """Low-resolution (C, h, w) `planes` that are interpolated over an image of `size`.

    Sample (0, 0) lies at the pixel position `origin`, and samples are `spacing` pixels apart.
    """

    planes: Planes
    size: Size
    origin: tuple[float, float]
    spacing: tuple[float, float]

    @classmethod
    def cover_image(cls, planes: Planes, size: Size) -> Self:
        """Return the map whose `planes` cover the whole image."""
        x, y = size[0] / planes.shape[2], size[1] / planes.shape[1]
        return cls(
            np.ascontiguousarray(planes, np.float32), size, (x / 2 - 0.5, y / 2 - 0.5), (x, y)
        )

    @classmethod
    def cover_grid(cls, planes: Planes, size: Size, grid: Window) -> Self:
        """Return the map whose `planes` are values at the pixels of the strided window `grid`."""
        rows, columns = get_window_ranges(grid, size)
        planes = np.ascontiguousarray(planes, np.float32)
        return cls(planes, size, (columns.start, rows.start), (columns.step, rows.step))

    def sample(self, window: Window) -> Planes:
        """Return new (C, rows, columns) values in `window`, interpolated bilinearly."""
        rows, columns = get_window_ranges(window, self.size)
        (left, top), (x, y) = self.origin, self.spacing
        transform = np.array(
            [
                [columns.step / x, 0, (columns.start - left) / x],
                [0, rows.step / y, (rows.start - top) / y],
            ]
        )
        values = np.empty((len(self.planes), len(rows), len(columns)), np.float32)
        for plane, output in zip(self.planes, values, strict=True):
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(
                plane, transform, output.shape[::-1], output, flags, cv2.BORDER_REPLICATE
            )
        return values


class GuidedMap:
    """(C, h, w) `values` upsampled to `size`, with steps that follow the edges of a grey guide.

    This is the fast guided filter (He and Sun 2015). `guide` is (h, w), and `epsilon` is the
    variance below which its detail is ignored.
    """

    def __init__(self, values: Planes, guide: Planes, size: Size, epsilon: float) -> None:
        guide_mean = blur_planes(guide, 1)
        covariance = blur_planes(values * guide, 1) - blur_planes(values, 1) * guide_mean
        variance = np.maximum(blur_planes(guide * guide, 1) - guide_mean * guide_mean, 0)
        slopes = covariance / (variance + epsilon)
        self._slopes = SampledMap.cover_image(slopes, size)
        self._references = SampledMap.cover_image(np.concatenate([guide[None], values]), size)

    def sample(self, window: Window, guide: Planes) -> Planes:
        """Return the (C, rows, columns) values in `window`, given the full-size `guide` there."""
        references = self._references.sample(window)
        return np.asarray(references[1:] + self._slopes.sample(window) * (guide - references[0]))


class GuidedFilter:
    """The guided filter (He, Sun and Tang 2010) of one (3, h, w) `guide`, for repeated use."""

    def __init__(self, guide: Planes, radius: int, epsilon: float) -> None:
        self.size, self._guide, self._side = get_plane_size(guide), guide, 2 * radius + 1
        self._mean = self._average(guide)
        rr, rg, rb, gg, gb, bb = (
            self._average(guide[i] * guide[j]) - self._mean[i] * self._mean[j] + epsilon * (i == j)
            for i, j in zip(*np.triu_indices(3), strict=True)
        )
        cofactors = np.array(
            [
                [gg * bb - gb * gb, gb * rb - rg * bb, rg * gb - gg * rb],
                [gb * rb - rg * bb, rr * bb - rb * rb, rg * rb - rr * gb],
                [rg * gb - gg * rb, rg * rb - rr * gb, rr * gg - rg * rg],
            ],
            np.float32,
        )
        determinant = compute_dot(cofactors[0], np.array([rr, rg, rb], np.float32))
        self._inverse = cofactors / np.maximum(determinant, epsilon**3)

    def apply(self, plane: Planes) -> Planes:
        """Return the filtered (h, w) `plane`."""
        mean = self._average(plane)
        covariance = self._average(self._guide * plane) - self._mean * mean
        slopes = np.einsum("ij...,j...->i...", self._inverse, covariance)
        offset = self._average(mean - compute_dot(slopes, self._mean))
        return np.asarray(compute_dot(self._average(slopes), self._guide) + offset)

    def _average(self, planes: Planes) -> Planes:
        return map_planes(lambda x: cv2.blur(x, (self._side, self._side)), planes)
