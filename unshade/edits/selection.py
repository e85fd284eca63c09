"""Selecting a material by click, or from a rough mask, with the "same reflectance" score."""

from collections.abc import Hashable, Sequence
from functools import reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from unshade.edits.matting import create_matte
from unshade.edits.options import Point, RegionOptions, SelectionOptions
from unshade.edits.planes import (
    Planes,
    dilate_mask,
    get_plane_size,
    measure_distance_to,
    resize_planes,
    scale_size,
)
from unshade.edits.segmentation import MAX_LOGIT, Segmenter
from unshade.edits.tiles import Editable, get_layers, get_original
from unshade.edits.working import get_cached, get_scene, get_working_maps, shrink_layers
from unshade.errors import InputError
from unshade.images import DEFAULT_LIMITS, Limits, Size, Source, read_mask
from unshade.images.colour import Pixels, to_depth
from unshade.images.coordinates import require_inside
from unshade.images.resample import fit_within
from unshade.layers import Layers
from unshade.layers.editable import convert_to_planes

Cell = tuple[int, int]
"""The column and row in a reduced map."""

CELL_COUNT = 128 * 96  # the size at which scores are computed and cut
DISTANCE_THRESHOLD = 2.05  # squared embedding distance, at the default tolerance
DISTANCE_FLOOR = 0.08
TOLERANCE_RANGE = 16.0  # the threshold at a tolerance of 1, relative to that at 0
SPATIAL_DECAY = 0.8  # the log growth of the embedding distance over the image's long side
MEAN_SHIFT_BANDWIDTH = 0.5  # squared
SCORE_SHARPNESS = 3.0
CLICK_LOGIT = 40.0
BLACK_LEVEL = 0.2  # of the noise floor
MIN_BACKDROP_AREA, BACKDROP_DISTANCE = 0.1, 3.0
MIN_REGION_AREA = 1e-4  # of the image; smaller islands and holes are noise
ROUGH_MASK_MARGIN = 0.15  # of a rough mask's radius, by which the selection may extend beyond it
MAX_CACHED_BYTES = 16_000_000
MODE_CANDIDATES = 256


def select(
    photo: Editable,
    points: Sequence[Sequence[float]] = (),
    *,
    exclude_points: Sequence[Sequence[float]] = (),
    mask: Source | None = None,
    connected: bool = False,
    tolerance: float = 0.5,
    max_size: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> NDArray[np.uint8]:
    """Select materials wherever they appear, across shadows and highlights.

    Args:
        photo: A decomposition, or the result of an edit, whose changes do not count.
        points: x, y in pixels of the upright photo, on each material to select.
        exclude_points: The same, on materials to leave out.
        mask: With `points`, the region to select within. Without, a rough outline that snaps to
            the main material inside it.
        connected: Keep only the regions that contain a point.
        tolerance: From 0 to 1. Higher values select less similar materials too.
        max_size: Shrinks the result to at most this many pixels a side.

    Returns:
        An (H, W) soft mask, 255 where selected.
    """
    options = SelectionOptions.of(
        points=points, exclude_points=exclude_points, connected=connected, tolerance=tolerance
    )
    options.require_seed(mask is not None)
    original = get_original(get_layers(photo))
    layers = shrink_layers(original, fit_within(original.size, max_size))
    rough = None if mask is None else read_mask(mask, layers.size, limits)
    matte = _get_selection(layers, options, rough).copy()
    return matte if layers.alpha is None else np.minimum(matte, to_depth(layers.alpha, np.uint8))


def select_region(
    layers: Layers, options: RegionOptions, mask: Source | None, limits: Limits
) -> Pixels | None:
    """Return the (H, W) coverage of a surface edit at the size of `layers`; None for everything."""
    coverage = None if mask is None else read_mask(mask, layers.size, limits)
    if options.points or options.snap or options.exclude_points or options.connected:
        return _get_selection(layers, options, coverage)
    return coverage


def _get_selection(
    layers: Layers, options: SelectionOptions, mask: Pixels | None
) -> NDArray[np.uint8]:
    """Return a read-only matte. Recent ones are cached, since each preview repeats its clicks."""
    if mask is not None:
        return _select_material(layers, options, mask)
    mattes: dict[Hashable, NDArray[np.uint8]] = get_cached(layers, "mattes", dict)
    key = layers.size, *(getattr(options, name) for name in SelectionOptions.model_fields)
    matte = mattes[key] = (
        mattes.pop(key) if key in mattes else _select_material(layers, options, None)
    )
    while sum(x.size for x in mattes.values()) > MAX_CACHED_BYTES:
        del mattes[next(iter(mattes))]
    return matte


def _select_material(
    layers: Layers, options: SelectionOptions, mask: Pixels | None
) -> NDArray[np.uint8]:
    full_size, maps = get_original(layers).size, get_working_maps(layers)
    require_inside((*options.points, *options.exclude_points), full_size)
    embedding = get_cached(layers, "embedding", lambda: _prepare_embedding(layers))
    size, points, allowed = get_plane_size(embedding), options.points, maps.weights > 0.01
    if mask is not None:
        rough = resize_planes(to_depth(mask, np.uint8), maps.size) * maps.weights / 255
        if not rough.any():
            raise InputError("The mask selects no visible pixel.")
        radius = 0 if points else ROUGH_MASK_MARGIN * np.sqrt(rough.sum() / np.pi)
        allowed &= measure_distance_to(rough > 0) <= radius + 2
        points = points or (_find_main_material(embedding, resize_planes(rough, size), full_size),)

    seeds, exclusions = (
        _scale_points(x, full_size, size) for x in (points, options.exclude_points)
    )
    logits = _compute_logits(embedding, seeds, exclusions, options.tolerance)
    segmenter = get_cached(layers, "segmenter", lambda: Segmenter(maps, embedding))
    seeds, exclusions = (
        _scale_points(x, full_size, maps.size) for x in (points, options.exclude_points)
    )
    selection = _filter_regions(
        segmenter.segment(logits) * allowed, seeds, exclusions, options.connected
    )
    matte = create_matte(layers, selection)
    if mask is not None and options.points:
        return np.minimum(matte, to_depth(mask, np.uint8))
    return matte


def _prepare_embedding(layers: Layers) -> Planes:
    """Return the (C, h, w) embedding, with channels that set the sky and a black backdrop apart."""
    scene, maps = get_scene(layers), get_working_maps(layers)
    size = scale_size(maps.size, min(1, (CELL_COUNT / maps.weights.size) ** 0.5))
    is_black = np.uint8(maps.photo.max(0) < BLACK_LEVEL * maps.noise_floor)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(is_black)
    is_backdrop = statistics[:, cv2.CC_STAT_AREA] > MIN_BACKDROP_AREA * is_black.size
    is_backdrop[0] = False
    channels = (
        convert_to_planes(scene.embedding),
        convert_to_planes(scene.background),
        is_backdrop[np.asarray(labels, np.int32)][None] * np.float32(BACKDROP_DISTANCE),
    )
    return np.concatenate([resize_planes(x, size) for x in channels])


def _compute_logits(
    embedding: Planes, seeds: Sequence[Cell], exclusions: Sequence[Cell], tolerance: float
) -> Planes:
    """Return each cell's log odds of being one of the `seeds`' materials."""
    rows, columns = np.ogrid[: embedding.shape[1], : embedding.shape[2]]

    def measure_nearest(cells: Sequence[Cell]) -> Planes:
        # Distant look-alikes are more often another material than nearby ones are.
        distances = (
            (_measure_material_distance(embedding, embedding[:, y, x]) + DISTANCE_FLOOR)
            * np.exp(np.hypot(columns - x, rows - y) * (SPATIAL_DECAY / max(embedding.shape[1:])))
            for x, y in cells
        )
        return np.asarray(reduce(np.minimum, distances), np.float32)

    threshold = np.float32(DISTANCE_THRESHOLD * TOLERANCE_RANGE ** (tolerance - 0.5))
    rival = np.minimum(threshold, measure_nearest(exclusions)) if exclusions else threshold
    logits = (SCORE_SHARPNESS * np.log(rival / measure_nearest(seeds))).clip(-MAX_LOGIT, MAX_LOGIT)
    for cells, sign in ((exclusions, -1), (seeds, 1)):
        for x, y in cells:
            logits[y, x] = sign * CLICK_LOGIT
    return np.asarray(logits, np.float32)


def _scale_points(points: Sequence[Point], size: Size, new_size: Size) -> list[Cell]:
    """Return the column and row at `new_size` that contain each point's pixel."""
    return [
        (int((int(x) + 0.5) * new_size[0] / size[0]), int((int(y) + 0.5) * new_size[1] / size[1]))
        for x, y in points
    ]


def _measure_distance(embedding: Planes, seed: Planes) -> Planes:
    difference = embedding - seed[:, None, None]
    return np.asarray(np.einsum("cij,cij->ij", difference, difference))


def _measure_material_distance(embedding: Planes, seed: Planes) -> Planes:
    """Return the squared distance to `seed`, moved halfway to its material's mode."""
    samples, centre = embedding[:, ::3, ::3], seed
    for _ in range(2):
        weights = np.exp(_measure_distance(samples, centre) * (-1 / MEAN_SHIFT_BANDWIDTH))
        centre = ((samples * weights).sum((1, 2)) + seed) / (weights.sum() + 1)
    return _measure_distance(embedding, (centre + seed) / 2)


def _find_main_material(embedding: Planes, rough: Planes, size: Size) -> Point:
    """Return a point, in pixels at `size`, on the material that the `rough` mask outlines."""
    # A loose outline has background along its border, so its centre counts for more.
    depth = measure_distance_to(~np.pad(rough > rough.max() / 2, 1))[1:-1, 1:-1]
    rows, columns = np.nonzero(depth)
    indices = np.linspace(0, len(rows) - 1, min(len(rows), MODE_CANDIDATES)).astype(int)
    rows, columns = rows[indices], columns[indices]
    samples = embedding[:, rows, columns].T
    affinity = np.exp(-np.square(samples[:, None] - samples).sum(2))
    best = np.argmax(affinity @ depth[rows, columns] * depth[rows, columns] ** 0.1)
    point = float(columns[best]), float(rows[best])
    return _scale_points([point], get_plane_size(embedding), size)[0]


def _filter_regions(
    selection: Planes,
    clicks: Sequence[Cell],
    exclusions: Sequence[Cell],
    connected: bool,
) -> Planes:
    """Fill specks, and drop islands, excluded regions and, if `connected`, unclicked ones."""
    min_area = MIN_REGION_AREA * selection.size
    _, holes, statistics, _ = cv2.connectedComponentsWithStats(np.uint8(selection <= 0.5))
    is_speck = statistics[:, cv2.CC_STAT_AREA] < min_area
    is_speck[0] = False
    selection = np.maximum(selection, dilate_mask(is_speck[np.asarray(holes, np.int32)], 1))

    _, labels, statistics, _ = cv2.connectedComponentsWithStats(np.uint8(selection > 0.5))
    is_kept = (statistics[:, cv2.CC_STAT_AREA] >= min_area) & (not connected)
    is_kept[[labels[y, x] for x, y in exclusions]] = False
    for x, y in clicks:
        # A click on an edge or a highlight can lie just outside its region.
        rows, columns = ([y], [x]) if labels[y, x] else np.nonzero(labels)
        if len(rows):
            nearest = np.argmin(
                np.square(np.subtract(rows, y)) + np.square(np.subtract(columns, x))
            )
            is_kept[labels[rows[nearest], columns[nearest]]] = True
    is_kept[0] = False
    return np.asarray(selection * dilate_mask(is_kept[np.asarray(labels, np.int32)], 1))
