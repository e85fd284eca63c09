"""Scaling and removing the photo's highlights."""

from dataclasses import replace

import cv2
import numpy as np

from unshade.edits.illuminant import convert_to_colour, estimate_light_chroma
from unshade.edits.planes import (
    EPSILON,
    GuidedMap,
    SampledMap,
    blur_planes,
    compute_mean,
    compute_smoothstep,
    fill_planes,
    resize_planes,
)
from unshade.edits.tiles import Tile, create_grid, get_weights, map_tiles, read_tile
from unshade.edits.working import get_scene, get_working_maps
from unshade.layers import Layers
from unshade.layers.editable import Window, convert_to_planes

LIGHT_SAMPLES = 10_000
MAX_FRACTION = 0.99  # of each channel, so that the diffuse shading stays positive
GUIDE_VARIANCE = 0.01
NOISE_FRACTIONS = (0.02, 0.15)  # a fainter estimate is as often wrong as right
RETINTED_FRACTIONS = (0.15, 0.35)  # the remainder of a highlight takes its surroundings' hue
INPAINTED_FRACTIONS = (0.25, 0.6)  # from subtracting a highlight to inpainting what it hides


def scale_highlights(layers: Layers, gain: float) -> Layers:
    """Multiply the specular light by `gain`. The result has all of it in its `specular` layer."""
    if gain == 1:
        return layers
    maps = get_working_maps(layers)
    fraction = resize_planes(convert_to_planes(get_scene(layers).specular), maps.size)
    guide = maps.compute_guide(compute_mean(maps.photo))
    fractions = GuidedMap(fraction, guide, layers.size, GUIDE_VARIANCE)

    grid = create_grid(layers.size, LIGHT_SAMPLES)
    chroma = estimate_light_chroma(
        read_tile(layers, grid), get_weights(layers.size, grid, layers.alpha)
    )
    colour = convert_to_colour(blur_planes(chroma, 4))
    colours = SampledMap.cover_grid(colour / compute_mean(colour), layers.size, grid)

    # Under a strong or clipped highlight the body colour is lost, so the surroundings supply it.
    grid = create_grid(layers.size, maps.size[0] * maps.size[1] // 2)
    reflectance, shading, _ = read_tile(layers, grid)
    matte = 1 - SampledMap.cover_image(fraction, layers.size).sample(grid)[0]
    filled = fill_planes(
        reflectance * shading * matte, cv2.erode(matte.clip(0), np.ones((3, 3), np.uint8)) ** 12
    )
    surroundings = SampledMap.cover_grid(filled, layers.size, grid)

    def scale_tile(tile: Tile, window: Window) -> Tile:
        photo = tile.reflectance * tile.shading + EPSILON
        brightness, light = compute_mean(photo), colours.sample(window)
        share = fractions.sample(window, maps.compute_guide(brightness))[0].clip(0, 1)
        share *= compute_smoothstep(share, *NOISE_FRACTIONS)
        if layers.separated is not None:
            share *= 1 - get_weights(layers.size, window, layers.separated)
        # Limit the amount of specular light, not each channel, so that it keeps its colour.
        limit = MAX_FRACTION * (photo / light).min(0)
        diffuse = photo - np.minimum(share * brightness, limit) * light
        body = surroundings.sample(window)
        tinted = np.minimum(body * (diffuse.max(0) / (body.max(0) + EPSILON)), photo)
        diffuse += (tinted - diffuse) * compute_smoothstep(share, *RETINTED_FRACTIONS)
        inpainted = np.minimum(body, photo)
        diffuse += (inpainted - diffuse) * compute_smoothstep(share, *INPAINTED_FRACTIONS)
        specular = photo - diffuse if tile.specular is None else photo - diffuse + tile.specular
        return Tile(tile.reflectance, tile.shading * (diffuse / photo), specular * gain)

    everywhere = np.broadcast_to(np.float32(1), layers.size[::-1])
    return replace(map_tiles(layers, scale_tile), separated=everywhere)
