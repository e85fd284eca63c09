"""Removing the light from a photo."""

import numpy as np

from unshade.edits.options import DelightOptions, TransferOptions
from unshade.edits.planes import EPSILON, Planes, compute_luminance
from unshade.edits.tiles import (
    Editable,
    Tile,
    create_grid,
    get_layers,
    get_weights,
    map_tiles,
    read_tile,
)
from unshade.layers import Layers
from unshade.layers.editable import Window

SAMPLE_COUNT = 50_000
LIT_QUANTILES = (0.65, 0.95)  # of the shading's luminance: above shadows and below highlights
BLACK_FRACTION = 0.02  # of the photo's mean; a darker pixel is a backdrop


def delight(photo: Editable, *, strength: float = 1.0, keep_brightness: bool = False) -> Layers:
    """Remove the light's shape, colour and brightness.

    Args:
        photo: A decomposition, or the result of another edit.
        strength: From 0 (the photo) to 1 (even light), interpolated in stops.
        keep_brightness: The even light has the brightness and colour of the lit area, which
            therefore looks as it did. Otherwise it is white, and the result is the reflectance.
    """
    strength = TransferOptions.of(strength=strength).strength
    layers = get_layers(photo)
    if strength == 0:
        return layers
    keep_brightness = DelightOptions.of(keep_brightness=keep_brightness).keep_brightness
    gain = _measure_lit_shading(layers) ** np.float32(strength) if keep_brightness else 1

    def delight_tile(tile: Tile, window: Window) -> Tile:
        specular = None if tile.specular is None else tile.specular * (1 - strength)
        return Tile(tile.reflectance, tile.shading ** np.float32(1 - strength) * gain, specular)

    return map_tiles(layers, delight_tile)


def _measure_lit_shading(layers: Layers) -> Planes:
    """Return the (3, 1, 1) even shading under which the lit area keeps its mean colour."""
    grid = create_grid(layers.size, SAMPLE_COUNT)
    reflectance, shading, _ = read_tile(layers, grid)
    photo, luminance = reflectance * shading, compute_luminance(shading)
    brightness = compute_luminance(photo)
    is_content = brightness > BLACK_FRACTION * brightness.clip(max=1).mean()
    weights = get_weights(layers.size, grid, layers.alpha) * is_content + EPSILON
    low, high = np.quantile(luminance, LIT_QUANTILES, weights=weights, method="inverted_cdf")
    weights = weights * ((luminance >= low) & (luminance <= high))
    lit_photo, lit_reflectance = (
        (x * weights).sum((1, 2), keepdims=True) for x in (photo, reflectance)
    )
    return np.asarray(lit_photo / (lit_reflectance + EPSILON), np.float32)
