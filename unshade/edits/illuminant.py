"""The light's colour at each pixel, and white balance.

The shading of a saturated material is a poor measure of the light: it holds the material's own
interreflections, and one or two of its channels are mostly noise. So the light's colour is read on
neutral materials and interpolated over the others.
"""

import numpy as np

from unshade.edits.planes import (
    EPSILON,
    GuidedMap,
    Planes,
    blur_planes,
    compute_dot,
    compute_luminance,
    compute_mean,
    compute_smoothstep,
    fill_planes,
    get_plane_size,
    resize_planes,
    scale_size,
)
from unshade.edits.tiles import Tile, create_grid, map_tiles, read_tile
from unshade.edits.working import WORKING_PIXELS, get_working_maps
from unshade.layers import Layers
from unshade.layers.editable import Window

NEUTRAL_CHROMA = 0.45  # the norm of log chroma at which a material's weight is 1/e
HUE_CHROMA = 0.7  # the same, for the part of the shading's chroma that is not along the material's
MIN_CHANNEL_RATIO = 0.02
PRIOR_WEIGHT = 1e-3  # of white light, which decides if no material is neutral
BROAD_SIGMA = 0.15  # of the image's long side
LOCAL_SIGMA = 0.008
EDGE_VARIANCE = 0.02  # of log shading: a larger step may separate two lights


def compute_log_chroma(rgb: Planes) -> Planes:
    """Return log RGB minus its mean over the channels. Zero is neutral."""
    logs = np.log(rgb / (compute_mean(rgb) + EPSILON) + MIN_CHANNEL_RATIO)
    return np.asarray(logs - compute_mean(logs))


def convert_to_colour(log_chroma: Planes) -> Planes:
    """Invert `compute_log_chroma`, to RGB with a luminance of 1."""
    rgb = np.exp(log_chroma)
    rgb = np.maximum(rgb * ((1 + MIN_CHANNEL_RATIO) / compute_mean(rgb)) - MIN_CHANNEL_RATIO, 1e-3)
    return np.asarray(rgb / compute_luminance(rgb))


def estimate_light_chroma(tile: Tile, weights: Planes, material: Planes | None = None) -> Planes:
    """Return the (3, h, w) log chroma of the light on a `tile` that covers the whole image.

    `weights` is the (h, w) opacity. `material` is a (3, 1, 1) log chroma whose bounce light is to
    be left out everywhere; by default, each pixel's own is.
    """
    observed, own = compute_log_chroma(tile.shading), compute_log_chroma(tile.reflectance)
    photo = tile.reflectance * tile.shading
    brightness = compute_mean(photo)
    typical = float(np.average(brightness.clip(max=4), weights=weights + EPSILON)) + EPSILON
    # Directly lit surfaces have the least bounce light, and the least noise.
    reliability = weights * brightness / (brightness + typical)
    neutrality = np.exp(compute_dot(own, own) * (-1 / NEUTRAL_CHROMA**2))
    sigma = BROAD_SIGMA * max(weights.shape)
    evidence = reliability * neutrality
    sums = blur_planes(np.concatenate([observed * evidence, evidence[None]]), sigma)
    sums += 0.2 * sums.mean((1, 2), keepdims=True)
    broad = sums[:3] / (sums[3] + PRIOR_WEIGHT * float(reliability.mean()) + EPSILON)

    material = own if material is None else material
    squared_chroma = compute_dot(material, material)
    deviation = observed - broad
    parallel = material * (compute_dot(deviation, material) / (squared_chroma + 1e-6))
    local = parallel * np.exp(squared_chroma * (-1 / NEUTRAL_CHROMA**2))
    local += (deviation - parallel) * np.exp(squared_chroma * (-1 / HUE_CHROMA**2))
    return np.asarray(broad + local * compute_smoothstep(brightness / typical, 0.02, 0.15))


def balance_white(layers: Layers, strength: float) -> Layers:
    """Remove the fraction `strength` of the light's colour at each pixel, at equal luminance."""
    if strength == 0:
        return layers
    maps = get_working_maps(layers)
    size = scale_size(maps.size, 0.5)
    grid = create_grid(layers.size, WORKING_PIXELS // 2)
    tile = read_tile(layers, grid)
    size = min(size, get_plane_size(tile.shading))
    reduced = Tile(resize_planes(tile.reflectance, size), resize_planes(tile.shading, size))
    weights = resize_planes(maps.weights, size)
    chroma = estimate_light_chroma(reduced, weights)

    def compute_guide(shading: Planes) -> Planes:
        return np.asarray(np.log(compute_mean(shading) + maps.noise_floor))

    # Smoothing keeps the materials' own fine colour variation, but must stop at shadow edges.
    guide, sigma = compute_guide(reduced.shading), max(1, LOCAL_SIGMA * max(size))
    means = fill_planes(np.stack([guide, guide * guide, *chroma, *chroma * guide]), weights, sigma)
    variance = np.maximum(means[1] - means[0] ** 2, 0)
    slopes = (means[5:] - means[2:5] * means[0]) / (variance + EDGE_VARIANCE)
    chroma = blur_planes(slopes, sigma) * guide + blur_planes(means[2:5] - slopes * means[0], sigma)
    gains = GuidedMap(convert_to_colour(chroma) ** -strength, guide, layers.size, EDGE_VARIANCE)

    def balance_tile(tile: Tile, window: Window) -> Tile:
        gain = np.maximum(gains.sample(window, compute_guide(tile.shading)), MIN_CHANNEL_RATIO)
        gain *= compute_luminance(tile.shading) / (compute_luminance(tile.shading * gain) + EPSILON)
        # A clipped pixel has lost the light's colour, so a correction would tint it.
        darkest = (tile.reflectance * tile.shading).min(0)
        is_clipped = compute_smoothstep(darkest, 0.7, 0.98) * (darkest < 1.01)
        return tile.scale_light(gain + (1 - gain) * is_clipped)

    return map_tiles(layers, balance_tile)
