"""Showing one photo's surfaces under another photo's light."""

import weakref

import cv2
import numpy as np

from unshade.edits.alignment import (
    Homography,
    create_pixel_transform,
    estimate_alignment,
    warp_image,
)
from unshade.edits.compositing import compute_blend_weights
from unshade.edits.planes import (
    EPSILON,
    Planes,
    SampledMap,
    compute_luminance,
    fill_planes,
    get_window_ranges,
)
from unshade.edits.tiles import Tile, create_grid, get_original, get_weights, map_tiles, read_tile
from unshade.edits.working import get_cached, shrink_layers
from unshade.images.colour import Linear, Pixels, to_depth
from unshade.images.resample import require_same_shape, resize
from unshade.layers import Layers
from unshade.layers.editable import Window, convert_to_planes, create_layer, evaluate_layer

BRIGHTNESS_SAMPLES = 250_000
BORDER_SAMPLES = 20_000
BORDER_FEATHER = 0.004  # of the image's sides


def transfer_shading(layers: Layers, other: Layers, strength: float, align: bool) -> Layers:
    """Fade from the shading of `layers`, at a `strength` of 0, to that of `other`."""
    own_original, other_original = get_original(layers), get_original(other)
    require_same_shape("photo to take the light from", other_original.size, own_original.size)
    homography = _get_alignment(layers, other) if align else None
    other = _resize_layers(other, layers)
    source, overlap = (
        (other, None) if homography is None else _warp_layers(other, layers, homography)
    )

    # A decomposition is known only up to a gain between its layers. Choose the one that makes the
    # result as bright as the other photo.
    grid = create_grid(layers.size, BRIGHTNESS_SAMPLES)
    reflectance, shading, _ = read_tile(source, grid)
    weights = get_weights(layers.size, grid, source.alpha)
    weights = weights if overlap is None else weights * overlap.sample(grid)[0]
    expected = _measure_brightness(reflectance * shading, weights)
    weights = weights * get_weights(layers.size, grid, layers.alpha)
    actual = _measure_brightness(read_tile(layers, grid).reflectance * shading, weights)
    gain = expected / actual if actual > EPSILON else 1.0
    ratios = None if overlap is None else _extrapolate_ratio(layers, source, overlap)

    def transfer_tile(tile: Tile, window: Window) -> Tile:
        shading = convert_to_planes(source.shading(window))
        if (
            overlap is not None
            and ratios is not None
            and (inside := overlap.sample(window)).min() < 1
        ):
            shading = shading * inside + tile.shading * ratios.sample(window) * (1 - inside)
        # The other photo has no light to give where it is transparent.
        share = compute_blend_weights(source.alpha, layers.alpha, window) * strength
        if source.alpha is None and strength == 1:
            tile = Tile(tile.reflectance, shading * gain)
        else:
            tile = tile.scale_light(1 - share)
            tile = tile._replace(shading=tile.shading + shading * (share * gain))
        specular = source.specular(window)
        return tile.add_specular(None if specular is None else convert_to_planes(specular) * share)

    return map_tiles(layers, transfer_tile)


def _get_alignment(layers: Layers, other: Layers) -> Homography | None:
    alignments: weakref.WeakKeyDictionary[Layers, Homography | None]
    alignments, key = (
        get_cached(layers, "alignments", weakref.WeakKeyDictionary),
        get_original(other),
    )
    if key not in alignments:
        alignments[key] = estimate_alignment(layers, other)
    return alignments[key]


def _resize_layers(other: Layers, like: Layers) -> Layers:
    if other.size[0] >= like.size[0] and other.size[1] >= like.size[1]:
        return shrink_layers(other, like.size)
    reflectance, shading = (
        create_layer(resize(evaluate_layer(layer, other.size), like.size, other.alpha), like.size)
        for layer in (other.reflectance, other.shading)
    )
    alpha = None if other.alpha is None else resize(other.alpha, like.size)
    return Layers(like.size, reflectance, shading, alpha, other.scale)


def _warp_layers(other: Layers, like: Layers, homography: Homography) -> tuple[Layers, SampledMap]:
    """Return `other` on the pixels of `like`, and the weight of the area that it covers."""
    size, to_pixels = like.size, create_pixel_transform(like.size)
    matrix = to_pixels @ homography @ np.linalg.inv(to_pixels)

    def warp_window(layer_name: str, window: Window) -> Linear | None:
        rows, columns = get_window_ranges(window, size)
        local = matrix @ [[columns.step, 0, columns.start], [0, rows.step, rows.start], [0, 0, 1]]
        corners = local @ [[0, len(columns)] * 2, [0, 0, len(rows), len(rows)], [1] * 4]
        corners = corners[:2] / corners[2]
        left, top = np.clip(corners.min(1) - 2, 0, np.subtract(size, 1)).astype(int)
        right, bottom = np.clip(corners.max(1) + 3, 1, size).astype(int)
        step = rows.step  # a strided window needs no finer source
        source = getattr(other, layer_name)((slice(top, bottom, step), slice(left, right, step)))
        if source is None:
            return None
        local = [[1 / step, 0, -left / step], [0, 1 / step, -top / step], [0, 0, 1]] @ local
        shape = len(columns), len(rows)
        source = np.ascontiguousarray(source)
        values = warp_image(source, local, shape, cv2.BORDER_REPLICATE, cv2.INTER_CUBIC)
        return np.asarray(np.maximum(values, source.min()))  # the cubic kernel overshoots

    alpha: Pixels | None = None
    if other.alpha is not None:
        alpha = warp_image(to_depth(other.alpha, np.uint8), matrix, size, cv2.BORDER_REPLICATE)
    warped = Layers(
        size,
        lambda window: np.asarray(warp_window("reflectance", window)),
        lambda window: np.asarray(warp_window("shading", window)),
        alpha,
        other.scale,
        specular=lambda window: warp_window("specular", window),
    )
    y, x = np.mgrid[0.5:512, 0.5:512] / 512
    points = np.tensordot(homography, [x, y, np.ones_like(x)], 1)
    margin = np.minimum(points[:2] / points[2], 1 - points[:2] / points[2]).min(0)
    return warped, SampledMap.cover_image((margin / BORDER_FEATHER).clip(0, 1)[None], size)


def _extrapolate_ratio(layers: Layers, source: Layers, overlap: SampledMap) -> SampledMap:
    """Return new ÷ old shading, continued into the border that the other photo does not show."""
    grid = create_grid(layers.size, BORDER_SAMPLES)
    old, new = (convert_to_planes(x.shading(grid)) for x in (layers, source))
    weights = overlap.sample(grid)[0] * get_weights(layers.size, grid, layers.alpha, source.alpha)
    new, old = np.split(fill_planes(np.concatenate([new, old]), weights, 1.0), 2)
    return SampledMap.cover_grid(new / (old + EPSILON), layers.size, grid)


def _measure_brightness(photo: Planes, weights: Planes) -> float:
    """Average square roots, so that neither a window nor a black corner decides the result."""
    roots = np.sqrt(compute_luminance(photo))
    return float(((roots * weights).sum() / (weights.sum() + EPSILON)) ** 2)
