"""Replacing a layer by one that was edited elsewhere."""

from collections.abc import Callable

import numpy as np

from unshade.edits.planes import Planes
from unshade.edits.tiles import Editable, Tile, get_layers, get_original, map_tiles
from unshade.images import DEFAULT_LIMITS, Limits, Photo, Source
from unshade.images.colour import Pixels, to_fraction
from unshade.images.resample import require_same_shape, resize
from unshade.layers import Layers
from unshade.layers.editable import (
    Window,
    convert_to_planes,
    create_layer,
    get_shading_gain,
    read_layer,
)


def compose(
    photo: Editable,
    *,
    reflectance: Source | None = None,
    shading: Source | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Layers:
    """Replace the photo's reflectance or shading by an image of the same aspect ratio.

    Where the new layer is more transparent than the photo, the old one shows through.
    """
    layers = get_layers(photo)
    if reflectance is not None:
        blend = _create_blend(layers, "reflectance", read_layer(reflectance, limits), 1.0, 1.0)
        layers = map_tiles(
            layers, lambda tile, window: tile._replace(reflectance=blend(tile.reflectance, window))
        )
    return layers if shading is None else replace_shading(layers, shading, 1.0, limits)


def replace_shading(layers: Layers, shading: Source, strength: float, limits: Limits) -> Layers:
    """Fade from the photo's own shading, at a `strength` of 0, to the file or array `shading`."""
    painted = read_layer(shading, limits)
    gain = get_shading_gain(painted, layers.scale)
    blend = _create_blend(layers, "shading", painted, gain, strength)

    def replace_tile(tile: Tile, window: Window) -> Tile:
        return tile._replace(shading=blend(tile.shading, window))

    return map_tiles(layers, replace_tile)


def compute_blend_weights(coverage: Pixels | None, alpha: Pixels | None, window: Window) -> Planes:
    """Return the fraction of the photo's `alpha` that a new layer's `coverage` takes up."""
    if coverage is None:
        return np.ones((1, 1), np.float32)
    weights = to_fraction(coverage[window])
    if alpha is None:
        return weights
    return np.asarray(np.minimum((weights + 1e-6) / (to_fraction(alpha[window]) + 1e-6), 1))


def _create_blend(
    layers: Layers, name: str, image: Photo, gain: float, strength: float
) -> Callable[[Planes, Window], Planes]:
    require_same_shape(name, image.size, get_original(layers).size)
    coverage = None if image.alpha is None else resize(image.alpha, layers.size)
    layer = create_layer(resize(image.pixels, layers.size, image.alpha), layers.size, gain)

    def blend(old: Planes, window: Window) -> Planes:
        weights = compute_blend_weights(coverage, layers.alpha, window) * strength
        return np.asarray(old * (1 - weights) + convert_to_planes(layer(window)) * weights)

    return blend
