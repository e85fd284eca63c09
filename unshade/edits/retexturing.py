"""Tiling a swatch over the planes of a selection, in perspective."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from unshade.edits.geometry import Geometry, compute_image_coordinates, get_geometry
from unshade.edits.options import Edit
from unshade.edits.painting import paint_region
from unshade.edits.planes import (
    EPSILON,
    Planes,
    SampledMap,
    compute_dot,
    fill_planes,
    get_plane_size,
    normalise_vectors,
    resize_planes,
    scale_size,
)
from unshade.edits.selection import select_region
from unshade.edits.tiles import Editable, get_layers
from unshade.errors import InputError
from unshade.images import DEFAULT_LIMITS, Limits, Photo, Source
from unshade.images.colour import Pixels, to_depth, to_fraction, to_linear
from unshade.images.resample import shrink
from unshade.layers import Layers
from unshade.layers.editable import Window, convert_to_planes, read_layer

TILE_SIZE = 0.25  # of the photo's long side, at the selection's median depth and a scale of 1
MAX_SWATCH_SIDE = 2048
MAX_PLANES = 4
MIN_PLANE_FRACTION = 0.08  # of the selection
SAME_PLANE_COSINE = math.cos(math.radians(22))
DISTINCT_PLANE_COSINE = math.cos(math.radians(50))
HORIZONTAL_COSINE = math.cos(math.radians(50))  # between a floor's normal and the image's up
MIN_GRAZING_COSINE = 0.03
MAX_ANISOTROPY = 3.0  # beyond it, a mip level blurs the short axis rather than alias the long one


def retexture(
    photo: Editable,
    swatch: Source,
    *,
    mask: Source | None = None,
    points: Sequence[Sequence[float]] = (),
    exclude_points: Sequence[Sequence[float]] = (),
    connected: bool = False,
    tolerance: float = 0.5,
    snap: bool = False,
    swatch_scale: float = 1.0,
    swatch_rotation: float = 0.0,
    limits: Limits = DEFAULT_LIMITS,
) -> Layers:
    """Tile a material over a selected floor or wall, in perspective and under the photo's light.

    Args:
        photo: A decomposition, or the result of another edit.
        swatch: A tileable, evenly lit image of the material, seen from the front.
        mask, points, exclude_points, connected, tolerance, snap: The selection, as in `recolour`.
        swatch_scale: At 1, a tile in the middle of the selection is a quarter of the photo wide.
        swatch_rotation: Degrees anticlockwise, within the plane.
    """
    options = Edit.of(
        swatch="swatch",
        mask=None if mask is None else "mask",
        points=points,
        exclude_points=exclude_points,
        connected=connected,
        tolerance=tolerance,
        snap=snap,
        swatch_scale=swatch_scale,
        swatch_rotation=swatch_rotation,
    )
    if conflict := options.find_conflict():
        raise InputError(conflict)
    layers = get_layers(photo)
    # Texels beyond four times the tile's typical size in pixels would never show.
    max_side = min(
        MAX_SWATCH_SIDE, math.ceil(4 * TILE_SIZE * options.swatch_scale * max(layers.size))
    )
    mipmap = _Mipmap(shrink(read_layer(swatch, limits), max_side))
    coverage = select_region(layers, options, mask, limits)
    assert coverage is not None
    mapping = _PlanarMapping(layers, coverage, options.swatch_scale, options.swatch_rotation)

    def sample_swatch(window: Window) -> Planes:
        return mipmap.sample(*mapping.compute_coordinates(window))

    return paint_region(layers, coverage, sample_swatch, mipmap.mean, texture=0, is_planar=True)


class _Mipmap:
    """A repeating texture with trilinear filtering. Its levels are stacked in one atlas."""

    def __init__(self, swatch: Photo) -> None:
        level = to_linear(swatch.pixels)
        opacity = None if swatch.alpha is None else to_fraction(swatch.alpha)[..., None] + 1e-6
        mean = (
            level.mean((0, 1))
            if opacity is None
            else (level * opacity).mean((0, 1)) / opacity.mean()
        )
        self.mean = mean.reshape(3, 1, 1)
        levels = [level if opacity is None else mean + (level - mean) * opacity]
        while max(levels[-1].shape[:2]) > 1 or len(levels) < 2:
            size = scale_size(levels[-1].shape[1::-1], 0.5)
            levels.append(cv2.resize(levels[-1], size, interpolation=cv2.INTER_AREA))
        self._sizes = np.array([x.shape[1::-1] for x in levels], np.float32).T
        tops = np.cumsum([0] + [len(x) + 2 for x in levels])
        self._tops = tops.astype(np.float32)
        self._atlas = np.zeros((tops[-1], swatch.size[0] + 2, 3), np.float32)
        for top, level in zip(tops, levels, strict=False):
            bordered = cv2.copyMakeBorder(level, 1, 1, 1, 1, cv2.BORDER_WRAP)
            self._atlas[top : top + len(bordered), : bordered.shape[1]] = bordered

    def sample(self, u: Planes, v: Planes, footprint: Planes) -> Planes:
        """Return (3, h, w) texels at `u`, `v`. They and `footprint` are in tile widths."""
        width, height = self._sizes[:, 0].tolist()
        v = v * (width / height)
        u, v = u - np.floor(u), v - np.floor(v)
        level = np.log2(footprint * width + EPSILON).clip(0, self._sizes.shape[1] - 1.001)
        index = level.astype(np.intp)

        def sample_level(index: Planes) -> Planes:
            x = u * self._sizes[0].take(index) + 0.5
            y = v * self._sizes[1].take(index) + self._tops.take(index) + 0.5
            return convert_to_planes(np.asarray(cv2.remap(self._atlas, x, y, cv2.INTER_LINEAR)))

        fine = sample_level(index)
        return np.asarray(fine + (sample_level(index + 1) - fine) * (level - np.floor(level)))


class _PlanarMapping:
    """Assigns each selected pixel to one of a few planes, and gives each plane a homography."""

    def __init__(self, layers: Layers, coverage: Pixels, scale: float, rotation: float) -> None:
        geometry, self._size = get_geometry(layers), layers.size
        size = scale_size(get_plane_size(geometry.foreground), 0.25)
        normals, positions = (
            resize_planes(x, size) for x in (geometry.normals, geometry.positions)
        )
        normals = normalise_vectors(normals)
        weights = resize_planes(to_depth(coverage, np.uint8), size).astype(np.float32) ** 2 + 1e-6
        planes = _find_planes(normals, weights)
        depth = np.quantile(-positions[2], 0.5, weights=weights, method="inverted_cdf")
        tile_size = TILE_SIZE * scale * float(depth) / geometry.focal_length
        scores = fill_planes(
            np.stack([compute_dot(normals, x[:, None, None]) for x in planes]), weights
        )
        self._scores = SampledMap.cover_image(scores, layers.size)
        self._homographies = []
        for index, normal in enumerate(planes):
            members = weights * (scores.argmax(0) == index) + EPSILON
            centre = (positions * members).sum((1, 2)) / members.sum()
            distance = max(
                -float(normal @ centre), MIN_GRAZING_COSINE * float(np.linalg.norm(centre))
            )
            axes = _choose_axes(normal, geometry, math.radians(rotation))
            to_ray = np.diag([1, 1, -geometry.focal_length])
            matrix = np.vstack([axes * (distance / tile_size), -normal]) @ to_ray
            self._homographies.append(matrix.astype(np.float32))

    def compute_coordinates(self, window: Window) -> tuple[Planes, Planes, Planes]:
        """Return the texture's u and v in `window`, and each pixel's extent, in tile widths."""
        x, y = compute_image_coordinates(self._size, window)
        scores = self._scores.sample(window)
        result, best = None, scores.max(0)
        for score, matrix in zip(scores, self._homographies, strict=True):
            if not (is_member := score == best).any():
                continue
            u, v, w = (row[0] * x + (row[1] * y + row[2]) for row in matrix)
            inverse = 1 / np.maximum(w, MIN_GRAZING_COSINE / 3)
            u, v = u * inverse, v * inverse
            along_x, along_y = (
                np.square(column[0] - u * column[2]) + np.square(column[1] - v * column[2])
                for column in matrix.T[:2]
            )
            major, minor = np.maximum(along_x, along_y), np.minimum(along_x, along_y)
            squared = np.sqrt(major * np.maximum(minor, major * MAX_ANISOTROPY**-2))
            values = np.stack([u, v, np.sqrt(squared) * inverse * (1 / max(self._size))])
            result = values if result is None else np.where(is_member, values, result)
        assert result is not None
        return result[0], result[1], result[2]


def _find_planes(normals: Planes, weights: Planes) -> list[Planes]:
    """Return the dominant normals of a selection, by mean shift; at least one."""
    vectors, remaining = normals.reshape(3, -1).T, weights.ravel() / weights.sum()
    planes: list[Planes] = []
    while len(planes) < MAX_PLANES and remaining.sum() > MIN_PLANE_FRACTION:
        quantiles = np.linspace(0.01, 0.99, 48) * remaining.sum()
        candidates = vectors[
            np.searchsorted(np.cumsum(remaining), quantiles).clip(max=len(vectors) - 1)
        ]
        support = (candidates @ vectors.T > SAME_PLANE_COSINE) @ remaining
        if planes and support.max() < MIN_PLANE_FRACTION:
            break
        normal = candidates[support.argmax()] + np.array([0, 0, 1e-5], np.float32)
        for _ in range(3):
            normal = normalise_vectors(
                (remaining * (vectors @ normal > SAME_PLANE_COSINE)) @ vectors + 1e-3 * normal
            )
        planes.append(normal)
        remaining = remaining * (vectors @ normal < DISTINCT_PLANE_COSINE)
    return planes


def _choose_axes(normal: Planes, geometry: Geometry, rotation: float) -> Planes:
    """Return the (2, 3) directions of the swatch's right and down within a plane.

    On a wall they are level and plumb. On a floor or ceiling they follow the walls.
    """
    normals = (
        geometry.normals[:, ::4, ::4].reshape(3, -1).T[geometry.background[::4, ::4].ravel() < 0.5]
    )
    if abs(normal[1]) > HORIZONTAL_COSINE:
        right = normalise_vectors(np.array([1.0, 0, 0]) - normal * normal[0])
        walls = normals[np.abs(normals @ normal) < 0.25]
        # Walls meet at right angles, so their directions are averaged modulo 90°.
        phasors = np.exp(4j * np.arctan2(walls @ np.cross(normal, right), walls @ right))
        if abs(phasors.sum()) > 0.05 * len(normals):
            rotation += float(np.angle(phasors.sum())) / 4
    else:
        level = normals[
            (np.abs(normals[:, 1]) > HORIZONTAL_COSINE) & (np.abs(normals @ normal) < 0.25)
        ]
        up = np.array([0, 0.03 * len(normals) + 1e-6, 0]) + np.sign(level[:, 1]) @ level
        right = normalise_vectors(np.cross(normalise_vectors(up), normal))
    up = np.cross(normal, right)
    cosine, sine = math.cos(rotation), math.sin(rotation)
    return np.array([cosine * right + sine * up, sine * right - cosine * up])
