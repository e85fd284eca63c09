"""Adding distant and point lights, from the photo's normals and depth.

Irradiance and highlights are computed at the working size, and follow the photo's edges when they
are upsampled.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from unshade.edits.geometry import Geometry, get_geometry
from unshade.edits.options import DistantLight, Light, PointLight
from unshade.edits.planes import (
    EPSILON,
    GuidedMap,
    Planes,
    SampledMap,
    blur_planes,
    compute_dot,
    compute_luminance,
    compute_mean,
    compute_smoothstep,
    normalise_vectors,
    resize_planes,
    scale_size,
)
from unshade.edits.shadows import ShadowTracer
from unshade.edits.tiles import Tile, get_original, map_tiles, parse_colour, read_tile
from unshade.edits.working import WorkingMaps, get_cached, get_working_maps, shrink_layers
from unshade.images import Size
from unshade.images.coordinates import require_inside
from unshade.layers import Layers
from unshade.layers.editable import Window

MAX_ANGULAR_RADIUS = 0.5  # radians, at a softness of 1
MIN_WRAP = 0.1  # of the terminator, which errors in the normals would otherwise make ragged
MAX_FALLOFF_GAIN = 6.0  # next to a lamp, relative to the surface behind it
INDOOR_BOUNCE, OUTDOOR_BOUNCE = 0.5, 0.2  # of the reflected light
BOUNCE_SIGMA = 0.12  # in long sides of the image
SPECULAR_REFLECTANCE = 0.05
SHININESS_RANGE = (12.0, 200.0)  # Blinn-Phong exponents, from matte to glossy
GUIDE_VARIANCE = 0.02
CLIPPED_LEVELS, CLIPPED_GAIN = (0.7, 1.0), 4.0
WINDOW_SIGMA = 0.025  # in long sides; the network misses the rim of a window
DETAIL_LIMIT = 0.3  # a larger relative step in the shading is a shadow's edge, not fine relief


def add_lights(layers: Layers, lights: Sequence[Light], ambient: float) -> Layers:
    """Scale the photo's own light by `ambient`, and add `lights`."""
    if not lights:
        return (
            layers if ambient == 1 else map_tiles(layers, lambda tile, _: tile.scale_light(ambient))
        )
    full_size, maps = get_original(layers).size, get_working_maps(layers)
    require_inside([(x.x, x.y) for x in lights if isinstance(x, PointLight)], full_size)
    geometry = get_geometry(layers)
    reduced_size = scale_size(maps.size, 1 / 8)
    albedo = resize_planes(maps.reflectance * maps.weights, reduced_size)

    # Lights of one colour share a grey map, which is a third of the work at the output size.
    colours = [parse_colour(light.colour) for light in lights]
    colours = [colour / compute_luminance(colour) for colour in colours]
    is_uniform = len({light.colour for light in lights}) == 1
    tint = colours[0] if is_uniform else np.ones((3, 1, 1), np.float32)
    irradiance, highlights = np.zeros((2, 1 if is_uniform else 3, *maps.weights.shape), np.float32)
    for light, colour in zip(lights, colours, strict=True):
        diffuse, specular = _shade_light(layers, geometry, light, full_size)
        gain = (1 if is_uniform else colour) * np.float32(light.intensity * maps.lit_level)
        irradiance += diffuse * gain
        highlights += specular * gain
    reflected = resize_planes(irradiance, reduced_size) * compute_luminance(albedo)
    openness = float(compute_smoothstep(geometry.background.mean(), 0.05, 0.3))
    bounce = blur_planes(reflected, BOUNCE_SIGMA * max(reduced_size))
    bounce *= INDOOR_BOUNCE + (OUTDOOR_BOUNCE - INDOOR_BOUNCE) * openness
    irradiance += resize_planes(bounce, maps.size) * geometry.foreground

    guide = maps.compute_guide(compute_mean(maps.photo))
    irradiance_map = GuidedMap(irradiance, guide, layers.size, GUIDE_VARIANCE)
    highlight_map = SampledMap.cover_image(highlights, layers.size)
    relief_map = SampledMap.cover_image(
        get_cached(layers, "relief", lambda: _prepare_relief(maps, geometry)), layers.size
    )
    unedited = shrink_layers(get_original(layers), layers.size)

    def light_tile(tile: Tile, window: Window) -> Tile:
        original = tile if layers.original is None else read_tile(unedited, window)
        brightness = compute_dot(original.reflectance, original.shading) * (1 / 3)
        added = np.maximum(irradiance_map.sample(window, maps.compute_guide(brightness)), 0)
        # The normals miss weave, pores and creases, but the photo's own shading has them.
        smooth_shading, weight, near_background = relief_map.sample(window)
        relief = compute_mean(original.shading) / smooth_shading - 1
        relief = 1 + weight * relief / (1 + np.square(relief * (1 / DETAIL_LIMIT)))
        if ambient < 1:  # a clipped window or backdrop is brighter than it looks: keep it white
            is_clipped = compute_smoothstep(brightness, *CLIPPED_LEVELS) * (brightness < 1.01)
            is_clipped *= near_background
            tile = tile.scale_light(
                ambient + is_clipped * (min(1, CLIPPED_GAIN * ambient) - ambient)
            )
        elif ambient > 1:
            tile = tile.scale_light(ambient)
        tile = tile._replace(shading=tile.shading + added * relief * tint)
        return tile.add_specular(highlight_map.sample(window) * relief * tint)

    return map_tiles(layers, light_tile)


def _prepare_relief(maps: WorkingMaps, geometry: Geometry) -> Planes:
    """Return the shading without relief, the relief's weight, and the proximity of background."""
    smooth = blur_planes(compute_mean(maps.shading), 1.5) + EPSILON
    step = cv2.morphologyEx(np.log(smooth), cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    weight = compute_smoothstep(step, 2 * DETAIL_LIMIT, DETAIL_LIMIT / 2)  # 0 on a shadow's edge
    background = blur_planes(geometry.background, WINDOW_SIGMA * max(maps.size))
    return np.stack([smooth, weight, compute_smoothstep(background, 0, 0.3)])


def _shade_light(
    layers: Layers, geometry: Geometry, light: Light, full_size: Size
) -> tuple[Planes, Planes]:
    """Return the (h, w) irradiance and specular radiance of a white `light` of intensity 1."""
    spread = MAX_ANGULAR_RADIUS * light.softness
    if isinstance(light, DistantLight):
        azimuth, elevation = math.radians(light.azimuth), math.radians(light.elevation)
        horizontal = math.cos(elevation)
        vector = [
            math.sin(azimuth) * horizontal,
            math.sin(elevation),
            math.cos(azimuth) * horizontal,
        ]
        directions, falloff = np.array(vector, np.float32).reshape(3, 1, 1), geometry.foreground
    else:
        height, width = geometry.foreground.shape
        row, column = int(light.y * height / full_size[1]), int(light.x * width / full_size[0])
        surface = geometry.positions[:, row, column, None, None]
        lamp = surface * (1 - light.distance)
        offsets = lamp - geometry.positions
        relative = compute_dot(offsets, offsets) / (
            compute_dot(surface, surface) * light.distance**2
        )
        directions = normalise_vectors(offsets)
        falloff = geometry.foreground / (
            relative * (1 - 1 / MAX_FALLOFF_GAIN) + 1 / MAX_FALLOFF_GAIN
        )

    # An extended source stays partly visible beyond the terminator.
    wrap, cosine = max(spread, MIN_WRAP), compute_dot(geometry.normals, directions)
    penumbra = np.square((cosine + wrap).clip(0, 2 * wrap)) * (0.25 / wrap)
    irradiance = np.maximum(cosine, penumbra) * falloff
    if light.shadows:
        tracer = get_cached(layers, "shadow_tracer", lambda: ShadowTracer(geometry))
        if isinstance(light, DistantLight):
            irradiance *= tracer.trace_visibility(directions, math.inf, spread)
        else:
            offsets = lamp - tracer.origins
            distances = np.sqrt(compute_dot(offsets, offsets)) + EPSILON
            irradiance *= tracer.trace_visibility(offsets / distances, distances, spread)

    view = get_cached(layers, "view_directions", lambda: normalise_vectors(-geometry.positions))
    alignment = compute_dot(geometry.normals, normalise_vectors(directions + view))
    low, high = SHININESS_RANGE
    shininess = 1 / (np.exp(geometry.gloss * -math.log(high / low)) / low + spread**2 / 8)
    lobe = np.exp((shininess * (alignment - 1)).clip(-30, 0)) * (shininess + 8)
    return irradiance, irradiance * lobe * geometry.gloss * (SPECULAR_REFLECTANCE / 8)
