"""Image filters on float32 arrays of shape (rows, columns) or (rows, columns, channels)."""

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]

_MAX_DIRECT_SIGMA = 4.0  # a wider Gaussian is computed at a reduced size


def resize_image(image: Image, shape: tuple[int, int]) -> Image:
    """Resample to `shape` (rows, columns): by area when shrinking, otherwise bilinearly."""
    if image.shape[:2] == shape:
        return image
    if image.ndim == 3 and not 1 < image.shape[2] <= 4:  # OpenCV's area filter takes 4 channels
        result = np.empty((*shape, image.shape[2]), np.float32)
        for channel in range(image.shape[2]):
            result[..., channel] = resize_image(image[..., channel], shape)
        return result
    is_shrinking = shape[0] * shape[1] < image.shape[0] * image.shape[1]
    interpolation = cv2.INTER_AREA if is_shrinking else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=interpolation), np.float32)


def reduce_shape(shape: tuple[int, ...], factor: float) -> tuple[int, int]:
    return max(1, round(shape[0] / factor)), max(1, round(shape[1] / factor))


def blur_image(image: Image, sigma: float) -> Image:
    """Apply a Gaussian filter of `sigma` pixels."""
    if sigma <= _MAX_DIRECT_SIGMA:
        size = 2 * round(2.5 * sigma) + 1
        return np.asarray(cv2.GaussianBlur(image, (size, size), sigma), np.float32)
    reduced = resize_image(image, reduce_shape(image.shape, sigma / 2))
    return resize_image(blur_image(reduced, 2), (image.shape[0], image.shape[1]))


def average_channels(image: Image) -> Image:
    return np.asarray(image @ np.full(image.shape[2], 1 / image.shape[2], np.float32))


def compute_local_correlation(first: Image, second: Image, sigma: float, epsilon: float) -> Image:
    """Return the normalised cross-correlation of two zero-mean images in Gaussian windows."""
    energy = blur_image(first * first, sigma) * blur_image(second * second, sigma)
    return blur_image(first * second, sigma) / (np.sqrt(energy) + epsilon)


def apply_guided_filter(image: Image, guide: Image, sigma: float, epsilon: float) -> Image:
    """Smooth each channel of `image` but keep its steps at edges of that channel of `guide`."""
    guide_mean, image_mean = blur_image(guide, sigma), blur_image(image, sigma)
    covariance = blur_image(guide * image, sigma) - guide_mean * image_mean
    slope = covariance / (blur_image(guide * guide, sigma) - guide_mean * guide_mean + epsilon)
    return blur_image(slope, sigma) * guide + blur_image(image_mean - slope * guide_mean, sigma)


def compute_smoothstep(values: Image, low: float, high: float) -> Image:
    ramp = np.clip((values - low) / (high - low), 0, 1)
    return np.asarray(ramp * ramp * (3 - 2 * ramp), np.float32)


def remove_seam(image: Image) -> Image:
    """Subtract linear ramps from (h, w, C) `image`, so that its opposite edges become equal."""
    for axis in (0, 1):
        ramp = np.linspace(-0.5, 0.5, image.shape[axis], dtype=np.float32)
        jump = image.take([-1], axis) - image.take([0], axis)
        image = image - jump * np.expand_dims(ramp, (1 - axis, 2))
    return image
