"""Reduced copies of a photo's layers, which are cached with them: previews and working maps."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from unshade.edits.planes import (
    EPSILON,
    Planes,
    compute_luminance,
    compute_mean,
    get_plane_size,
    resize_planes,
    scale_size,
)
from unshade.edits.tiles import get_original, get_weights, read_tile
from unshade.images import Photo, Size
from unshade.images.colour import Linear
from unshade.layers import Layers
from unshade.layers.editable import create_layer, map_row_blocks
from unshade.layers.scene import SceneMaps

WORKING_PIXELS = 512 * 384
MAX_WORKING_SIDE = 2048
WORKING_SAMPLES = 3  # full-size pixels a side, at least, that a working pixel averages
MAX_CACHED_PIXELS = 5_000_000  # over all reduced copies of one photo
NOISE_FLOOR = 0.03  # relative to the photo's mean
LIT_QUANTILE = 0.7


def get_cached[T](layers: Layers, key: Hashable, compute: Callable[[], T]) -> T:
    """Return `compute()`, cached with the unedited layers. It must not refer back to them."""
    cache = get_original(layers).cache
    if key not in cache:
        cache[key] = compute()
    return cast(T, cache[key])


def get_scene(layers: Layers) -> SceneMaps:
    """Return the scene maps. For layers without them, the default network runs once."""

    def compute_maps() -> SceneMaps:
        from unshade.pipeline import compute_scene_maps  # no other part of an edit needs torch

        maps = get_working_maps(layers)
        photo = np.ascontiguousarray(maps.photo.transpose(1, 2, 0))
        is_visible = maps.weights > 0.5
        return compute_scene_maps(Photo(photo, mask=is_visible if is_visible.any() else None))

    return layers.scene or get_cached(layers, "scene", compute_maps)


@dataclass(frozen=True, eq=False)
class WorkingMaps:
    """The unedited photo at the size at which edits estimate light, geometry and selections."""

    reflectance: Planes
    """(3, h, w)"""
    shading: Planes
    """(3, h, w)"""
    weights: Planes
    """(h, w) opacity."""

    @property
    def size(self) -> Size:
        return get_plane_size(self.weights)

    @cached_property
    def photo(self) -> Planes:
        return np.asarray(self.reflectance * self.shading)

    @cached_property
    def noise_floor(self) -> float:
        """The linear value below which the photo's detail is mostly noise."""
        mean = np.average(compute_mean(self.photo).clip(max=4), weights=self.weights + EPSILON)
        return float(NOISE_FLOOR * mean) + EPSILON

    @cached_property
    def lit_level(self) -> float:
        """The shading's luminance in the lit areas. A black backdrop does not count."""
        weights = self.weights * (compute_mean(self.photo) > self.noise_floor) + EPSILON
        luminance = compute_luminance(self.shading[:, ::4, ::4])
        return float(
            np.quantile(luminance, LIT_QUANTILE, weights=weights[::4, ::4], method="inverted_cdf")
        )

    def compute_guide(self, photo: Planes) -> Planes:
        """Return the log of `photo`, at any size, with its noise suppressed."""
        return np.asarray(np.log(photo * np.float32(1 / self.noise_floor) + 1))


def get_working_maps(layers: Layers) -> WorkingMaps:
    def compute_maps() -> WorkingMaps:
        original = get_original(layers)
        width, height = original.size
        factor = min(
            1, (WORKING_PIXELS / (width * height)) ** 0.5, MAX_WORKING_SIDE / max(width, height)
        )
        step = max(1, min(int(1 / factor / WORKING_SAMPLES), width, height))
        return _reduce_layers(original, scale_size(original.size, factor), step)

    return get_cached(layers, "working", compute_maps)


def shrink_layers(layers: Layers, size: Size) -> Layers:
    """Return `layers` averaged down to `size` in linear light. Recent sizes are cached."""
    if size == layers.size:
        return layers
    copies: dict[Size, WorkingMaps] = layers.cache.setdefault("reduced", {})
    cached = copies.pop(size, None)
    maps = copies[size] = cached or _reduce_layers(layers, size)
    while sum(width * height for width, height in copies) > MAX_CACHED_PIXELS:
        del copies[next(iter(copies))]
    return Layers(
        size,
        create_layer(maps.reflectance.transpose(1, 2, 0), size),
        create_layer(maps.shading.transpose(1, 2, 0), size),
        None if layers.alpha is None else maps.weights,
        layers.scale,
        layers.scene,
        layers.exif,
        original=get_original(layers),
    )


def _reduce_layers(layers: Layers, size: Size, step: int = 1) -> WorkingMaps:
    """Average every `step`th row and column so that the product is the reduced photo."""
    row_count = len(range(step // 2, layers.size[1], step))
    narrowed: Linear = np.empty((7, row_count, size[0]), np.float32)

    def narrow_rows(rows: slice) -> None:
        source_rows = slice(step // 2 + rows.start * step, rows.stop * step, step)
        window = source_rows, slice(step // 2, None, step)
        reflectance, shading, specular = read_tile(layers, window)
        photo = reflectance * shading if specular is None else reflectance * shading + specular
        strip_size = size[0], rows.stop - rows.start
        narrowed[6, rows] = 1
        if layers.alpha is not None:
            opacity = get_weights(layers.size, window, layers.alpha) + 1e-6
            photo, shading = photo * opacity, shading * opacity
            narrowed[6, rows] = resize_planes(opacity, strip_size)
        narrowed[:3, rows] = resize_planes(photo, strip_size)
        narrowed[3:6, rows] = resize_planes(shading, strip_size)

    map_row_blocks(narrow_rows, row_count)
    photo, shading, (weights,) = np.split(resize_planes(narrowed, size), [3, 6])
    return WorkingMaps(photo / (shading + 1e-30), shading / weights, weights.clip(max=1))
