"""The scene as points in camera space: x right, y up, z towards the viewer."""

from dataclasses import dataclass

import cv2
import numpy as np

from unshade.edits.planes import (
    GuidedFilter,
    Planes,
    blur_planes,
    compute_dot,
    compute_smoothstep,
    fill_planes,
    get_plane_size,
    get_window_ranges,
    map_planes,
    measure_distance_to,
    normalise_vectors,
    resize_planes,
    scale_size,
)
from unshade.edits.working import WorkingMaps, get_cached, get_scene, get_working_maps
from unshade.images import Size
from unshade.layers import Layers
from unshade.layers.editable import Window, convert_to_planes

DEFAULT_FOCAL_LENGTH = 1.0  # in long sides of the image: a field of view of 53°
FOCAL_LENGTH_RANGE = (0.5, 2.5)
FOCAL_SCATTER = 0.7  # the spread of log estimates at which the default has equal weight
MIN_SLANTED_FRACTION = 0.02  # of the image, to estimate the focal length from
MAX_LOG_DEPTH = 4.0  # relative to the median
DEPTH_STEP = 0.06  # a range of log depth within 3 pixels that indicates an occluding edge
GUIDE_EPSILON = 0.02
FUSION_RADIUS = 0.08  # in long sides; the normals decide the shape below this scale
OCCLUSION_SLOPES = (4.0, 2.0)  # log depth per long side by which an edge, or a bump, is too steep
BACKDROP_VARIANCE = 0.05  # of log reflectance within one material
BACKDROP_SIGMA = 0.12  # in long sides
MIN_SKY_BLUENESS = 0.2  # the log ratio of blue to red
SKY_RADIUS = 0.08  # in long sides
SKY_COLOUR_VARIANCES = (0.15, 0.04)  # squared log colour differences: another colour, the same


@dataclass(frozen=True, eq=False)
class Geometry:
    """Maps at the working size. The foreground's median depth is 1."""

    normals: Planes
    """(3, h, w) unit vectors."""
    positions: Planes
    """(3, h, w)"""
    foreground: Planes
    """(h, w): 0 on blue sky, which no light reaches."""
    background: Planes
    """(h, w): the probability of sky, a window or a plain backdrop."""
    gloss: Planes
    """(h, w)"""
    focal_length: float
    """In long sides of the image."""


def get_geometry(layers: Layers) -> Geometry:
    return get_cached(layers, "geometry", lambda: _compute_geometry(layers))


def compute_image_coordinates(size: Size, window: Window = slice(None)) -> tuple[Planes, Planes]:
    """Return (1, w) x and (h, 1) y of pixel centres, from the centre and in long sides; y is up."""
    rows, columns = (
        np.arange(x.start, x.stop, x.step, dtype=np.float32)
        for x in get_window_ranges(window, size)
    )
    return (
        (columns[None] + (0.5 - size[0] / 2)) / max(size),
        ((size[1] / 2 - 0.5) - rows[:, None]) / max(size),
    )


def _compute_geometry(layers: Layers) -> Geometry:
    scene, maps = get_scene(layers), get_working_maps(layers)
    normals, (log_depth,), (background,), (gloss,) = (
        resize_planes(convert_to_planes(x), maps.size)
        for x in (scene.normals, scene.log_depth, scene.background, scene.gloss)
    )
    guide = maps.compute_guide(maps.photo)
    guided_filter = GuidedFilter(guide, 2, GUIDE_EPSILON)
    background = guided_filter.apply(background).clip(0, 1)
    sky = _find_sky(guide, background)
    is_solid = (background < 0.5) & (maps.weights > 0.5)
    if not is_solid.any():
        is_solid = np.ones_like(is_solid)
    is_backdrop = compute_smoothstep(background, 0.2, 0.9)
    filled_normals, filled_depth = _continue_into_backdrop(maps, normals, log_depth, background)
    normals = normals + (filled_normals - normals) * is_backdrop
    log_depth = log_depth + (filled_depth - log_depth) * is_backdrop
    log_depth = (log_depth - np.median(log_depth[is_solid])).clip(-MAX_LOG_DEPTH, MAX_LOG_DEPTH)
    focal_length = _estimate_focal_length(normals, log_depth, is_solid)
    log_depth = _fuse_depth(normals, log_depth, focal_length)
    log_depth = np.where((sky < 0.5) & (maps.weights > 0.5), log_depth, log_depth[is_solid].max())

    # Predicted maps are blurred across occluding edges. The photo locates those edges, and each
    # pixel takes the depth of the nearer or the farther side, so that no surface joins the two.
    kernel = np.ones((5, 5), np.uint8)
    near, far = cv2.erode(log_depth, kernel), cv2.dilate(log_depth, kernel)
    snapped = np.where(guided_filter.apply(log_depth) < (near + far) / 2, near, far)
    is_step = compute_smoothstep(far - near, DEPTH_STEP, 2 * DEPTH_STEP)
    # A plane at a grazing angle is as steep as an edge, but equally so over a wider window.
    wide_range = cv2.dilate(far, kernel) - cv2.erode(near, kernel)
    is_step *= compute_smoothstep(wide_range / (far - near + 1e-6), 1.9, 1.6)
    log_depth += (snapped - log_depth) * is_step
    normals = normalise_vectors(0.5 * normals + 0.5 * map_planes(guided_filter.apply, normals))

    x, y = compute_image_coordinates(maps.size)
    depth = np.exp(log_depth)
    positions = np.stack([x * depth / focal_length, y * depth / focal_length, -depth])
    return Geometry(
        normals, positions, 1 - sky, background, gloss.clip(0, 1) * (1 - is_backdrop), focal_length
    )


def _continue_into_backdrop(
    maps: WorkingMaps, normals: Planes, log_depth: Planes, background: Planes
) -> tuple[Planes, Planes]:
    """Return smooth normals and log depth for the background, where the network's are undefined.

    It takes any plain backdrop for background. A backdrop must receive light like the rest, so
    nearby geometry of the same material continues into it, behind the objects.
    """
    size = scale_size(maps.size, 1 / 8)
    reduced = resize_planes(np.concatenate([normals, log_depth[None]]), size)
    albedo = np.log(resize_planes(maps.reflectance, size) + 0.02)
    share = resize_planes(background, size) + np.float32(1e-6)
    difference = albedo - (albedo * share).sum((1, 2), keepdims=True) / share.sum()
    is_same_material = np.exp(compute_dot(difference, difference) * (-1 / BACKDROP_VARIANCE)) + 1e-3
    weights = compute_smoothstep(share, 0.5, 0) * is_same_material + 1e-9
    filled = fill_planes(reduced, weights, BACKDROP_SIGMA * max(size))
    solid_depth = np.where(share < 0.2, reduced[3], reduced[3].min())
    behind = blur_planes(cv2.dilate(solid_depth, np.ones((9, 9), np.uint8)), 2)
    filled[3] = np.maximum(filled[3], behind)
    filled = resize_planes(filled, maps.size)
    return normalise_vectors(filled[:3]), filled[3]


def _find_sky(guide: Planes, background: Planes) -> Planes:
    """Return the weight of blue sky, with the gaps of its colour that the network misses."""
    is_certain = background > 0.8
    if not is_certain.any() or (guide[2] - guide[0])[is_certain].mean() < MIN_SKY_BLUENESS:
        return np.zeros_like(background)
    difference = guide - fill_planes(guide, is_certain.astype(np.float32))
    distance = measure_distance_to(is_certain) / max(background.shape)
    is_similar = compute_smoothstep(compute_dot(difference, difference), *SKY_COLOUR_VARIANCES)
    is_gap = is_similar * compute_smoothstep(distance, SKY_RADIUS, SKY_RADIUS / 2)
    return np.maximum(compute_smoothstep(background, 0.3, 0.7), is_gap)


def _fuse_depth(normals: Planes, log_depth: Planes, focal_length: float) -> Planes:
    """Return the depth whose slopes are the normals', and whose steps and layout are its own.

    Predicted depth has bumps on flat surfaces, each of which would cast a shadow. This solves a
    screened Poisson equation with the DCT (Nehab et al. 2005), at half the size.
    """
    full_size = get_plane_size(log_depth)
    size = 2 * (full_size[0] // 4), 2 * (full_size[1] // 4)  # OpenCV's DCT needs even sides
    if min(size) < 8:
        return log_depth
    normals, reduced = resize_planes(normals, size), resize_planes(log_depth, size)
    x, y = compute_image_coordinates(size)
    facing = np.maximum(normals[2] * focal_length - normals[0] * x - normals[1] * y, 0.1)
    divergence = np.zeros_like(reduced)
    for axis, slope in ((1, normals[0] / facing), (0, -normals[1] / facing)):
        expected = (np.delete(slope, 0, axis) + np.delete(slope, -1, axis)) / 2
        error = expected - np.diff(reduced, axis=axis) * max(size)
        correction = error * compute_smoothstep(np.abs(error), *OCCLUSION_SLOPES) / max(size)
        zeros = np.zeros_like(correction.take([0], axis))
        divergence += np.diff(correction, axis=axis, prepend=zeros, append=zeros)
    columns, rows = (2 - 2 * np.cos(np.pi * np.arange(n, dtype=np.float32) / n) for n in size)
    spectrum = cv2.dct(-divergence) / (rows[:, None] + columns + (FUSION_RADIUS * max(size)) ** -2)
    return np.asarray(log_depth + resize_planes(cv2.idct(spectrum), full_size))


def _estimate_focal_length(normals: Planes, log_depth: Planes, is_solid: Planes) -> float:
    """Return the focal length f at which the depth's slopes agree with the normals.

    On any surface, ∂ log depth / ∂x = −nx / (nx x + ny y − nz f), and likewise for y.
    """
    size = scale_size(get_plane_size(log_depth), 0.25)
    if min(size) < 8:
        return DEFAULT_FOCAL_LENGTH
    normals, log_depth = (
        resize_planes(normals, size),
        blur_planes(resize_planes(log_depth, size), 0.7),
    )
    grad_down, grad_x = np.gradient(log_depth, 1 / max(size))
    x, y = compute_image_coordinates(size)
    slant = np.hypot(normals[0], normals[1])
    slope = (grad_x * normals[0] - grad_down * normals[1]) / (slant + 1e-6)
    is_usable = (slant > 0.4) & (normals[2] > 0.15) & (slope > 0.05) & (slope < 6)
    is_usable &= resize_planes(is_solid.astype(np.float32), size) > 0.99
    if is_usable.mean() < MIN_SLANTED_FRACTION:
        return DEFAULT_FOCAL_LENGTH
    numerator = normals[0] * x + normals[1] * y + slant / np.maximum(slope, 0.05)
    estimates = (numerator[is_usable] / normals[2][is_usable]).clip(*FOCAL_LENGTH_RANGE)
    low, median, high = np.log(np.quantile(estimates, [0.25, 0.5, 0.9]) / DEFAULT_FOCAL_LENGTH)
    # Noise in the depth biases the estimate, so a scattered one gives way to the default.
    return float(DEFAULT_FOCAL_LENGTH * np.exp(median / (1 + ((high - low) / FOCAL_SCATTER) ** 2)))
