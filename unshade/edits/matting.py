"""Carrying a working-size selection up to the output size, as a matte with the photo's own edges.

Near an edge, a pixel is a mixture of the selected material and its neighbour. The two colours are
measured just inside and just outside the edge, and the pixel is projected onto the line between.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from unshade.edits.planes import (
    EPSILON,
    Planes,
    SampledMap,
    blur_planes,
    compute_dot,
    dilate_mask,
    fill_planes,
    get_plane_size,
    normalise_vectors,
    resize_planes,
    scale_size,
)
from unshade.edits.tiles import get_original, read_tile
from unshade.edits.working import get_working_maps, shrink_layers
from unshade.images.colour import to_fraction
from unshade.layers import Layers
from unshade.layers.editable import map_row_blocks, split_columns

MAX_STEP = 3.2  # a larger magnification goes through an intermediate size
MAX_INTERMEDIATE_PIXELS = 2_000_000
BAND_RADIUS = 2  # low-resolution pixels by which an edge may move in one step
SHADING_REJECTION = 0.85  # how much less a change of brightness counts than a change of colour
MAX_ERROR = 0.12  # the mean squared error of the projection at which the prior has equal weight
DEAD_ZONES = (0.06, 0.85)  # projected values that are mapped to 0 and 1, to suppress texture
MAX_OPACITY_STEP = 0.1
TRACE = 1 / 255  # the coverage that marks pixels which may hold a trace of the selected colour


def estimate_edge_colours(photo: Planes, coverage: Planes) -> tuple[Planes, Planes, Planes]:
    """Return the local (3, h, w) colours inside and outside `coverage`, and the unmixed pixels."""
    inside, outside = ~dilate_mask(coverage < 0.9, 1), ~dilate_mask(coverage > 0.1, 1)
    # The second terms serve structures that are too thin to have an interior.
    squared, complement = coverage * coverage, (1 - coverage) * (1 - coverage)
    # A wide area of partial coverage is an opacity, not a mixture, so it counts on both sides.
    step = cv2.morphologyEx(coverage, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    is_translucent = (step < MAX_OPACITY_STEP) & ~(inside | outside)
    foreground = fill_planes(photo, (inside | is_translucent) + 0.02 * squared * squared)
    background = fill_planes(photo, (outside | is_translucent) + 0.02 * complement * complement)
    return foreground, background, inside | outside


def create_matte(layers: Layers, selection: Planes) -> NDArray[np.uint8]:
    """Return the (H, W) matte at the size of `layers`, from the working-size `selection`."""
    maps, original = get_working_maps(layers), get_original(layers)
    photo, ratio = maps.photo, max(layers.size) / max(maps.size)
    if ratio > MAX_STEP:
        factor = min(ratio**0.5, (MAX_INTERMEDIATE_PIXELS / selection.size) ** 0.5)
        intermediate = shrink_layers(original, scale_size(maps.size, factor))
        selection = to_fraction(_upsample_matte(selection, photo, intermediate, maps.noise_floor))
        reflectance, shading, _ = read_tile(intermediate, slice(None))
        photo = reflectance * shading
    target = shrink_layers(original, layers.size)
    return _upsample_matte(selection, photo, target, maps.noise_floor)


def _upsample_matte(
    coverage: Planes, photo: Planes, target: Layers, noise_floor: float
) -> NDArray[np.uint8]:
    is_selected = coverage > 0.5
    limits = [~dilate_mask(~is_selected, BAND_RADIUS), dilate_mask(is_selected, BAND_RADIUS)]
    bounds = SampledMap.cover_image(np.array(limits, np.float32), target.size)
    model = SampledMap.cover_image(_fit_projection(photo, coverage, noise_floor), target.size)
    matte = np.empty(target.size[::-1], np.uint8)

    def compute_rows(rows: slice) -> None:
        for columns in split_columns(target.size[0]):
            low, high = bounds.sample((rows, columns))
            if (low < high).any():
                reflectance, shading, _ = read_tile(target, (rows, columns))
                coefficients = model.sample((rows, columns))
                projection = compute_dot(coefficients[:3], reflectance * shading) + coefficients[3]
                low = np.clip(projection, np.maximum(low, TRACE * high), high)
            matte[rows, columns] = low * 255 + 0.5

    map_row_blocks(compute_rows, target.size[1])
    return matte


def _fit_projection(photo: Planes, coverage: Planes, noise_floor: float) -> Planes:
    """Return (4, h, w) coefficients `c` for which coverage ≈ c[:3] · RGB + c[3]."""
    size = get_plane_size(coverage)
    foreground, background, is_unmixed = estimate_edge_colours(photo, coverage)
    # Both colours are smooth, so the projection is derived at half the size.
    half = scale_size(size, 0.5) if min(size) > 64 else size
    foreground, background, prior = (
        resize_planes(x, half) for x in (foreground, background, coverage)
    )
    scale = 1 / np.sqrt(foreground + background + noise_floor)  # evens out the channels' noise
    difference = (foreground - background) * scale
    brightness_axis = normalise_vectors(background * scale + difference * prior)
    axis = difference - brightness_axis * (
        SHADING_REJECTION * compute_dot(difference, brightness_axis)
    )
    contrast = compute_dot(axis, difference)
    slopes = axis * scale / (contrast + 1e-3 * noise_floor + EPSILON)
    model = resize_planes(np.concatenate([slopes, -compute_dot(slopes, background)[None]]), size)

    # Where it misclassifies pixels that are known, as on like colours, the prior replaces it.
    projection = (compute_dot(model[:3], photo) + model[3]).clip(-0.3, 1.3)
    sums = np.stack(
        [np.square(projection - coverage.round()) * is_unmixed, is_unmixed], dtype=np.float32
    )
    sums = blur_planes(resize_planes(sums, half), 1.5)
    error = resize_planes((sums[0] + 0.002) / (sums[1] + 0.02), size)
    confidence = 1 / (1 + np.square(np.square(error * (1 / MAX_ERROR))))
    model *= confidence
    model[3] += (1 - confidence) * blur_planes(coverage, 0.7) - DEAD_ZONES[0]
    return np.asarray(model / (DEAD_ZONES[1] - DEAD_ZONES[0]))
