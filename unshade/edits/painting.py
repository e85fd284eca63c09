"""Giving selected pixels a new reflectance, with no trace of the old one.

A pixel is `diffuse × body colour × light colour + specular × light colour` (Shafer 1985). Only the
two scalars are kept from the photo. The light's colour comes from neutral surfaces, so the old
colour is gone from interreflections too, and pixels on the selection's edge are unmixed first.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from unshade.edits.highlights import NOISE_FRACTIONS
from unshade.edits.illuminant import compute_log_chroma, convert_to_colour, estimate_light_chroma
from unshade.edits.matting import estimate_edge_colours
from unshade.edits.planes import (
    EPSILON,
    Planes,
    SampledMap,
    blur_planes,
    compute_dot,
    compute_mean,
    compute_smoothstep,
    dilate_mask,
    fill_planes,
)
from unshade.edits.tiles import Tile, create_grid, get_weights, map_tiles, read_tile
from unshade.errors import InputError
from unshade.images.colour import Pixels, to_depth
from unshade.layers import Layers
from unshade.layers.editable import Window, convert_to_planes

LIGHT_SAMPLES = 12_000
BODY_SAMPLES = 40_000
REGION_MARGIN = 0.03  # of the selection's long side, in which its neighbours' colours are measured
DICHROMATIC_SATURATIONS = (0.15, 0.4)  # from the network's highlights to the dichromatic model's
GLOSSY_AREAS = (0.001, 0.005)  # the highlights' share of a matte and of a glossy selection
BODY_WHITENESS = 0.7  # of a glossy surface's least whiteness; the rest is reflection
MAX_PATTERN = 1.25  # the headroom that even a white paint leaves for its pattern
# A very dark material's contrast is mostly noise and sheen, which a light paint would magnify.
BRIGHTENING_STOPS = (1.0, 3.2)
PATTERN_COMPRESSION, SHADING_COMPRESSION = 0.7, 0.25
SHOULDER_START = 0.75  # of white; a lighter paint rolls off above it, so that its hue never clips
BLACK_ALBEDO = 0.005  # no real paint is darker
BLACK_SHEEN = 0.012


def paint_region(
    layers: Layers,
    coverage: Pixels | None,
    get_paint: Callable[[Window], Planes],
    mean_paint: Planes,
    *,
    texture: float,
    is_planar: bool = False,
) -> Layers:
    """Replace the reflectance under the (H, W) `coverage`, or everywhere if it is None.

    Args:
        get_paint: Returns the new linear reflectance in a window, as (3, h, w) or (3, 1, 1).
        mean_paint: Its (3, 1, 1) mean.
        texture: The exponent of the old pattern, from 0 to 1.
        is_planar: The surface is flat, so fine detail in its shading is the old pattern too.
    """
    painter = _Painter(layers, coverage, mean_paint, texture, is_planar)
    painted = map_tiles(layers, lambda tile, window: painter.paint(tile, window, get_paint))
    separated = np.broadcast_to(np.uint8(255), layers.size[::-1]) if coverage is None else coverage
    if layers.separated is not None:
        separated = np.maximum(to_depth(separated, np.uint8), to_depth(layers.separated, np.uint8))
    return replace(painted, separated=separated)


def find_region_grid(layers: Layers, coverage: Pixels | None, sample_count: int) -> Window:
    """Return a strided window around the visible part of `coverage`, with samples inside it."""
    coverages = [to_depth(x, np.uint8) for x in (coverage, layers.alpha) if x is not None]
    if not coverages:
        return create_grid(layers.size, sample_count)
    visible = np.ascontiguousarray(np.minimum(coverages[0], coverages[-1]))
    left, top, width, height = cv2.boundingRect(visible)
    if not width:
        raise InputError(
            "The selection is empty or has only transparent pixels, so there is nothing to paint."
        )
    margin = 4 + round(REGION_MARGIN * max(width, height))
    right, bottom = (
        min(left + width + margin, layers.size[0]),
        min(top + height + margin, layers.size[1]),
    )
    left, top = max(left - margin, 0), max(top - margin, 0)
    rows, columns = create_grid((right - left, bottom - top), sample_count, left, top)
    if visible[rows, columns].any():
        return rows, columns
    y, x = map(int, np.unravel_index(visible.argmax(), visible.shape))  # specks between the samples
    return slice(y % rows.step, None, rows.step), slice(x % columns.step, None, columns.step)


class _Painter:
    """Measures the selected material on a grid of samples, and then paints any window."""

    def __init__(
        self,
        layers: Layers,
        coverage: Pixels | None,
        paint: Planes,
        texture: float,
        is_planar: bool,
    ) -> None:
        self._layers, self._coverage, size = layers, coverage, layers.size
        grid = find_region_grid(layers, coverage, BODY_SAMPLES)
        reflectance, shading, _ = read_tile(layers, grid)
        photo = reflectance * shading
        selected = get_weights(size, grid, coverage)
        weights = selected * get_weights(size, grid, layers.alpha)
        is_body = weights >= weights.max() / 2
        self._albedo = _compute_median(compute_mean(reflectance), is_body) + EPSILON
        self._noise_floor = 0.01 * _compute_median(compute_mean(photo), is_body) + EPSILON
        if coverage is not None:
            colours = np.concatenate(estimate_edge_colours(photo, selected)[:2])
            self._edge_colours = SampledMap.cover_grid(colours, size, grid)

        body = np.array([_compute_median(x, is_body) for x in reflectance], np.float32)
        light = self._estimate_light(compute_log_chroma(body[:, None, None])).sample(grid)
        highlight_weights = self._fit_highlights(photo / light, is_body, grid)
        level = compute_mean(shading / light)
        self._level = _compute_median(level, is_body) + EPSILON
        self._maps = SampledMap.cover_grid(np.concatenate([light, highlight_weights]), size, grid)
        self._planar_level = None
        if is_planar:
            filled = np.where(weights > 0.9, level, fill_planes(level[None], weights**4)[0])
            smooth = blur_planes(cv2.medianBlur(cv2.medianBlur(filled, 5), 5), 0.7)
            self._planar_level = SampledMap.cover_grid(smooth[None], size, grid)

        stops = np.log2(float(paint.mean()) / self._albedo + EPSILON)
        brightening = float(compute_smoothstep(stops, *BRIGHTENING_STOPS))
        brightening *= float(compute_smoothstep(self._albedo, 0.25, 0.1))
        self._pattern_exponent = texture * (1 - PATTERN_COMPRESSION * brightening)
        self._shading_exponent = 1 - SHADING_COMPRESSION * brightening
        self._max_pattern = max(1 / (float(paint.max()) + EPSILON), MAX_PATTERN)
        self._blackness = float(compute_smoothstep(paint.max(), 4 * BLACK_ALBEDO, 0))
        self._white = max(1.0, float(np.quantile(photo.max(0)[is_body], 0.99)))
        self._has_shoulder = paint.max() > body.max()
        bright = (np.quantile(level[is_body], 0.85) / self._level) ** self._shading_exponent
        peak = float(bright * self._level * (paint * light.mean((1, 2), keepdims=True)).max())
        self._exposure = min(1, self._white / (peak + EPSILON)) if self._has_shoulder else 1

    def paint(self, tile: Tile, window: Window, get_paint: Callable[[Window], Planes]) -> Tile:
        coverage = get_weights(self._layers.size, window, self._coverage)
        if not coverage.any():
            return tile
        foreground = tile.reflectance * tile.shading
        edge = np.flatnonzero((coverage > 0) & (coverage < 1))
        if len(edge):
            background = self._unmix_edge(foreground, coverage, edge, window)

        maps = self._maps.sample(window)
        light, balanced = maps[:3], foreground / maps[:3]
        brightness = compute_mean(balanced)
        fraction = self._compute_highlight_fraction(balanced, brightness) * maps[3] + maps[4]
        if self._layers.separated is not None:
            fraction *= 1 - get_weights(self._layers.size, window, self._layers.separated)
        specular = brightness * fraction
        # Under a highlight the diffuse light is clipped or noisy, so the surroundings supply it.
        diffuse, is_highlight = brightness - specular, compute_smoothstep(fraction, 0.15, 0.6)
        hidden = np.maximum(np.minimum(maps[5], brightness) - diffuse, 0)
        diffuse = (diffuse + np.minimum(hidden, 4 * specular)) * (1 / self._albedo)
        if self._planar_level is None:
            level = compute_mean(tile.shading / light)
            level += (np.minimum(diffuse, level) - level) * is_highlight
            level = np.maximum(level, EPSILON)
        else:
            level = self._planar_level.sample(window)[0] + EPSILON

        reflectance = get_paint(window)
        if self._blackness:
            reflectance = reflectance + BLACK_ALBEDO * self._blackness
            specular += level * np.minimum(level / self._level, 2) * (BLACK_SHEEN * self._blackness)
        if self._pattern_exponent:
            pattern = _raise_to_power(diffuse / level, self._pattern_exponent)
            reflectance = reflectance * np.minimum(pattern, self._max_pattern)
        level = _raise_to_power(level * (1 / self._level), self._shading_exponent)
        shading = light * (level * (self._level * self._exposure))
        if self._has_shoulder:
            shading *= _compute_shoulder_gain((reflectance * shading).max(0) / self._white)

        reflectance = np.array(np.broadcast_to(reflectance, shading.shape), np.float32, order="C")
        if len(edge):
            mixed, share = reflectance.reshape(3, -1), coverage.ravel()[edge]
            behind = background / (shading.reshape(3, -1).take(edge, 1) + EPSILON)
            mixed[:, edge] = mixed.take(edge, 1) * share + behind * (1 - share)
        is_outside = coverage == 0
        np.copyto(reflectance, tile.reflectance, where=is_outside)
        np.copyto(shading, tile.shading, where=is_outside)
        return Tile(reflectance, shading, tile.specular).add_specular(light * (specular * coverage))

    def _estimate_light(self, material: Planes) -> SampledMap:
        layers = self._layers
        grid = create_grid(layers.size, LIGHT_SAMPLES)
        opacity = get_weights(layers.size, grid, layers.alpha)
        chroma = estimate_light_chroma(read_tile(layers, grid), opacity, material)
        selected = opacity * get_weights(layers.size, grid, self._coverage)
        colour = convert_to_colour(fill_planes(chroma, selected * selected + 1e-6))
        return SampledMap.cover_grid(colour, layers.size, grid)

    def _fit_highlights(self, balanced: Planes, is_body: Planes, grid: Window) -> Planes:
        """Return the dichromatic estimate's weight, the network's share, and the diffuse level."""
        brightness = compute_mean(balanced)
        whiteness = balanced.min(0) / (brightness + self._noise_floor)
        lit_level = float(np.quantile(brightness[is_body], 0.6))
        is_lit = is_body & (brightness >= 0.5 * lit_level)
        low, self._whiteness = np.quantile(whiteness[is_lit], [0.15, 0.45]).clip(0, 0.95).tolist()
        # Highlights only raise the whiteness, so its lower tail measures the material's variation.
        self._spread = (self._whiteness - low) / (1 - self._whiteness)
        self._lit_level = lit_level + EPSILON
        fraction = self._compute_highlight_fraction(balanced, brightness)
        diffuse = brightness * (1 - fraction)
        surroundings = fill_planes(diffuse[None], is_body * (1 - fraction) ** 8 + EPSILON)[0]

        # A highlight adds light to the body colour, whereas a white print or part replaces it.
        is_white = is_body & (fraction > 0.6) & (diffuse < 0.4 * surroundings)
        radius = max(1, round(0.06 * np.sqrt(is_body.sum())))
        is_wide = dilate_mask(~dilate_mask(~is_white, radius), 2 * radius)
        is_print = dilate_mask(is_white & (is_wide | (balanced.max(0) < 0.7)), 1)
        confidence = float(compute_smoothstep(1 - self._whiteness, *DICHROMATIC_SATURATIONS))
        # A surface with highlights reflects its surroundings everywhere, even where it is purest.
        is_highlight = is_body & ~is_print & (fraction > 0.5) & (brightness > 1.5 * surroundings)
        gloss = float(compute_smoothstep(is_highlight.sum() / is_body.sum(), *GLOSSY_AREAS))
        self._whiteness += gloss * (BODY_WHITENESS * low - self._whiteness)
        self._spread *= 1 - gloss
        learned = np.zeros_like(brightness)
        if (scene := self._layers.scene) is not None:
            fractions = SampledMap.cover_image(convert_to_planes(scene.specular), self._layers.size)
            learned = fractions.sample(grid)[0]
            learned *= compute_smoothstep(learned, *NOISE_FRACTIONS) * (1 - confidence)
        return np.stack([~is_print * np.float32(confidence), learned, surroundings])

    def _compute_highlight_fraction(self, balanced: Planes, brightness: Planes) -> Planes:
        whiteness = balanced.min(0) / (brightness + self._noise_floor)
        fraction = (whiteness - self._whiteness) * (1 / (1 - self._whiteness))
        fraction *= compute_smoothstep(fraction, self._spread, 3 * self._spread + 0.02)
        # Flare and noise desaturate shadows too.
        return np.asarray(
            fraction * compute_smoothstep(brightness * (1 / self._lit_level), 0.1, 0.6)
        )

    def _unmix_edge(self, photo: Planes, coverage: Planes, edge: Planes, window: Window) -> Planes:
        """Replace the `edge` pixels of `photo` by their foreground; return their (3, N) background.

        This is the blur-fusion estimate of Forte and Pitié (2021), followed by spill suppression.
        """
        pixels, share = photo.reshape(3, -1), coverage.ravel()[edge]
        inside, outside = np.split(
            self._edge_colours.sample(window).reshape(6, -1).take(edge, 1), 2
        )
        residual = pixels.take(edge, 1) - inside * share - outside * (1 - share)
        residual /= share * share + (1 - share) * (1 - share)
        pixels[:, edge] = np.maximum(inside + residual * share, 0)
        background = np.maximum(outside + residual * (1 - share), 0)

        # Chroma subsampling spreads the old colour beyond the edge in brightness.
        def compute_chromaticity(rgb: Planes) -> Planes:
            return np.asarray(rgb / (compute_mean(rgb) + self._noise_floor))

        clean = compute_chromaticity(outside)
        spill = compute_chromaticity(inside) - clean
        amount = compute_dot(compute_chromaticity(background) - clean, spill)
        amount = (amount / (compute_dot(spill, spill) + 0.005)).clip(0, 1)
        return np.asarray(np.maximum(background - spill * (amount * compute_mean(background)), 0))


def _compute_median(plane: Planes, mask: Planes) -> float:
    return float(np.median(plane[mask]))


def _raise_to_power(values: Planes, exponent: float) -> Planes:
    return values if exponent == 1 else np.asarray(np.exp(np.log(values + EPSILON) * exponent))


def _compute_shoulder_gain(peak: Planes) -> Planes:
    """Return the gain that leaves `peak` unchanged below the shoulder and keeps it under 1."""
    excess = np.maximum(peak - SHOULDER_START, 0)
    return np.asarray(1 - excess * excess / ((excess + (1 - SHOULDER_START)) * (peak + EPSILON)))
