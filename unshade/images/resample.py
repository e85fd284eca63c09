"""Resampling images in linear light."""

import numpy as np
from PIL import Image

from unshade.errors import InputError
from unshade.images.colour import Pixels, to_fraction, to_linear, to_srgb
from unshade.images.photo import Photo, Size, get_size

ASPECT_TOLERANCE = 0.01
_MAX_SIZE_LIMIT = 2**31 - 1
_MIN_WEIGHT = 1e-6  # keeps the quotient defined where every weight is 0


def resize(array: Pixels, size: Size, weight: Pixels | None = None) -> Pixels:
    """Return an array at another size, with the same type.

    Args:
        array: (H, W, C) integers are sRGB codes, which are resampled in linear light. Floats and
            (H, W) arrays, such as alpha and coverage, are linear already.
        size: The new width and height.
        weight: (H, W) alpha. Pixels contribute in proportion to it.
    """
    if get_size(array) == size:
        return array
    is_encoded = array.ndim == 3 and array.dtype.kind == "u"
    # Neither kernel has negative lobes, which in linear light put black halos around highlights.
    # Hamming is the sharper for reducing, but is blocky for enlarging.
    is_reduced_photo = is_encoded and size[0] < array.shape[1]
    kernel = Image.Resampling.HAMMING if is_reduced_photo else Image.Resampling.BILINEAR

    def resize_plane(plane: Pixels) -> Pixels:
        # Pillow, because libvips shifts an enlarged image by half a pixel.
        image = Image.fromarray(np.ascontiguousarray(plane, np.float32))
        return np.asarray(image.resize(size, kernel))

    weights = None if weight is None else to_fraction(weight) + _MIN_WEIGHT
    weight_sums = 1.0 if weights is None else resize_plane(weights)
    planes = np.atleast_3d(array)
    result = np.empty((size[1], size[0], planes.shape[2]), array.dtype)
    for channel, plane in enumerate(np.moveaxis(planes, 2, 0)):
        values = to_linear(plane) if is_encoded else plane
        values = resize_plane(values if weights is None else values * weights) / weight_sums
        if is_encoded:
            values = to_srgb(values, array.dtype)
        elif array.dtype.kind == "u":
            values = np.rint(values).clip(0, np.iinfo(array.dtype).max)
        result[..., channel] = values
    return result if array.ndim == 3 else result[..., 0]


def fit_within(size: Size, max_size: int | None) -> Size:
    """Return `size`, reduced if necessary so that no side is over `max_size`."""
    if max_size is not None and not 1 <= max_size <= _MAX_SIZE_LIMIT:
        raise InputError(f"max_size must be at least 1 pixel and at most {_MAX_SIZE_LIMIT}.")
    factor = 1 if max_size is None else min(1, max_size / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def shrink(photo: Photo, max_size: int | None) -> Photo:
    """Return the photo and its alpha with no side over `max_size`."""
    size = fit_within(photo.size, max_size)
    alpha = None if photo.alpha is None else resize(photo.alpha, size)
    return Photo(resize(photo.pixels, size, photo.alpha), alpha, tags=photo.tags, exif=photo.exif)


def require_same_shape(name: str, size: Size, photo_size: Size) -> None:
    """Raise `InputError` if an image of `size` has another aspect ratio than the photo."""
    small, large = sorted([size, photo_size], key=max)
    expected = np.multiply(large, max(small) / max(large))
    # A small copy's short side has been rounded to an integer.
    if (np.abs(small - expected) >= np.maximum(1, ASPECT_TOLERANCE * expected)).any():
        raise InputError(
            f"The {name} is {size[0]}×{size[1]} and the photo is {photo_size[0]}×{photo_size[1]}: "
            "their aspect ratios differ. Crop them to the same shape."
        )
