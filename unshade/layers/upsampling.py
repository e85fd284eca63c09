"""Edge-aware upsampling of (C, h, w) float32 maps, guided by a (3, h, w) log photo."""

import itertools

import numpy as np

from unshade.images import Size
from unshade.images.colour import Linear

BILATERAL_OFFSETS = range(-3, 4)
BILATERAL_SPATIAL_VARIANCE, BILATERAL_RANGE_VARIANCE = 16.0, 0.02
TRANSITION_VARIANCE = 0.002  # the squared gradient at which a sample's weight is quartered
GUIDED_EPSILON = 0.004


def resize_planes(planes: Linear, size: Size) -> Linear:
    """Resize bilinearly to the width and height `size`, with anti-aliasing."""

    def create_matrix(source_length: int, length: int) -> Linear:
        ratio = source_length / length
        centres = (np.arange(length)[:, None] + 0.5) * ratio - 0.5
        weights = (1 - np.abs(centres - np.arange(source_length)) / max(ratio, 1)).clip(0)
        return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)

    if planes.shape[:0:-1] == size:
        return planes
    rows, columns = map(create_matrix, planes.shape[1:], size[::-1])
    return np.asarray(rows @ planes @ columns.T)


def sharpen_edges(values: Linear, guide: Linear) -> Linear:
    """Move the blurred edges of `values` onto those of `guide`, by a joint bilateral filter.

    Samples inside a transition of `values` get little weight, so each side takes its own value.
    """
    radius, (height, width) = max(BILATERAL_OFFSETS), values.shape[1:]
    padded = _pad_planes(values, 1)
    grad_x, grad_y = padded[:, 1:-1, 2:] - values, padded[:, 2:, 1:-1] - values
    squared_gradient = _blur_planes((grad_x**2 + grad_y**2).sum(0, keepdims=True))
    confidence = (1 + squared_gradient / TRANSITION_VARIANCE) ** -2
    samples = _pad_planes(np.concatenate([guide, values * confidence, confidence]), radius)
    total = np.zeros((len(values) + 1, height, width), np.float32)
    for y, x in itertools.product(BILATERAL_OFFSETS, repeat=2):
        shifted = samples[:, radius + y :, radius + x :][:, :height, :width]
        distance = np.square(shifted[:3] - guide).mean(0) / BILATERAL_RANGE_VARIANCE
        distance += (x * x + y * y) / BILATERAL_SPATIAL_VARIANCE
        total += np.exp(-0.5 * distance.clip(max=60)) * shifted[3:]
    # Smooth areas need no filtering, which would only imprint the guide's texture on them.
    return np.asarray(confidence * values + (1 - confidence) * total[:-1] / total[-1])


def fit_guided_filter(values: Linear, guide: Linear) -> Linear:
    """Return (4C, h, w) coefficients of `values` ≈ b + a · `guide` (He, Sun and Tang 2010)."""
    mean_guide, mean_values = _blur_planes(guide), _blur_planes(values)
    variance = _blur_planes(guide[:, None] * guide) - mean_guide[:, None] * mean_guide
    covariance = _blur_planes(guide[:, None] * values) - mean_guide[:, None] * mean_values
    regularised = variance.transpose(2, 3, 0, 1) + GUIDED_EPSILON * np.eye(3, dtype=np.float32)
    slopes = np.linalg.solve(regularised, covariance.transpose(2, 3, 0, 1)).transpose(2, 3, 0, 1)
    slopes = _blur_planes(np.ascontiguousarray(slopes, np.float32))
    # Taking the offset at the pixel itself reproduces `values` at their own size.
    offsets = values - (slopes * guide[:, None]).sum(0)
    return np.concatenate([offsets, *slopes])


def apply_guided_filter(coefficients: Linear, guide: Linear) -> Linear:
    """Return the (C, rows, W) values for (4C, rows, W) `coefficients`, which it overwrites."""
    values, *slopes = np.split(coefficients, 4)
    for slope, channel in zip(slopes, guide, strict=True):
        values += np.multiply(slope, channel, out=slope)
    return values


def interpolate_rows(planes: Linear, size: Size, rows: slice) -> Linear:
    """Return `rows` of `planes` enlarged bilinearly to `size`, as a new array."""
    (width, height), (source_height, source_width) = size, planes.shape[1:]
    y = ((np.arange(height)[rows] + 0.5) * source_height / height - 0.5).clip(0, source_height - 1)
    x = ((np.arange(width) + 0.5) * source_width / width - 0.5).clip(0, source_width - 1)
    first, left = int(y[0]), x.astype(np.intp)
    source = planes[:, first : int(y[-1]) + 2]
    wide = source.take(left, axis=2)
    wide += (source.take(left + 1, axis=2, mode="clip") - wide) * (x - left).astype(np.float32)
    weights = (1 - np.abs(y[:, None] - first - np.arange(source.shape[1]))).clip(0)
    return np.asarray(weights.astype(np.float32) @ wide)


def _pad_planes(planes: Linear, radius: int) -> Linear:
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(radius, radius)] * 2, "edge")


def _blur_planes(planes: Linear) -> Linear:
    padded = _pad_planes(planes, 1)
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / np.float32(9)
