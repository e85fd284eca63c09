"""Registering two handheld shots of one scene under different light, with OpenCV."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from unshade.edits.planes import (
    Planes,
    blur_planes,
    compute_mean,
    get_plane_size,
    resize_planes,
    scale_size,
)
from unshade.edits.working import get_working_maps
from unshade.errors import InputError
from unshade.images import Size
from unshade.layers import Layers

Homography = NDArray[np.float64]

MIN_SIDE = 32  # pixels; a smaller photo has too little structure to register or to refuse
MIN_CONTRAST = 0.02  # in log units; weaker detail is mostly noise
MIN_STRUCTURE = 0.08  # the RMS of normalised detail, under which a photo is featureless
SEARCH_ANGLES = (0, -1.5, 1.5, -3, 3, -4.5, 4.5, -6, 6)  # degrees
SEARCH_SIDE = 256
MIN_OVERLAP = 0.5
SURE_CORRELATION = 0.5
MIN_CORRELATION = 0.2  # after registration; unrelated photos reach about 0.07
RELIEF_CORRELATION, MAX_RELIEF_SHIFT = 0.3, 0.02  # the shift is a fraction of the image's sides
MIN_FIXED_CORRELATION = 0.1  # with no displacement, where chance gives far less
MIN_IMPROVEMENT = 1.1  # the gain in correlation that a warp must bring, or the camera was fixed
MIN_FEATURE_MATCHES = 12


class DifferentScenesError(InputError):
    """Two photos that must show one scene could not be registered."""

    code = "different_scenes"


def estimate_alignment(layers: Layers, other: Layers) -> Homography | None:
    """Return the homography from `layers` to `other`, or None if they are already aligned.

    It maps coordinates in which each image spans 0 to 1. Raises `DifferentScenesError`.
    """
    size = min(get_working_maps(layers).size, get_working_maps(other).size)
    if min(size) < MIN_SIDE:
        return None
    images = [_get_log_images(x, size) for x in (layers, other)]
    opacity = np.minimum(
        *(resize_planes(get_working_maps(x).weights, size) for x in (layers, other))
    )
    fixed, moving = (_normalise_detail(x, opacity, 1.0) for x in images)
    weakest, strongest = sorted(float(np.sqrt(np.square(x).mean())) for x in (fixed, moving))
    if strongest < MIN_STRUCTURE or weakest < MIN_STRUCTURE / 10:
        return None
    identity = np.eye(3)
    fixed_score = _compute_warped_correlation(fixed, moving, identity)
    shifts = [_create_shift(x, y) for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))]
    is_peak = all(
        _compute_warped_correlation(fixed, moving, shift) <= fixed_score + 1e-3 for shift in shifts
    )
    if is_peak and fixed_score * MIN_IMPROVEMENT > 1:
        return None

    best, best_score = identity, fixed_score
    coarse = [
        _normalise_detail(resize_planes(x, scale_size(size, 0.5)), opacity, 1.5) for x in images
    ]
    for guess in _iterate_guesses(fixed, moving, is_peak and fixed_score > MIN_FIXED_CORRELATION):
        homography = _refine_homography(coarse[0], coarse[1], guess, size, cv2.MOTION_AFFINE)
        homography = _refine_homography(fixed, moving, homography, size, cv2.MOTION_HOMOGRAPHY)
        if (score := _compute_warped_correlation(fixed, moving, homography)) > best_score:
            best, best_score = homography, score
        if best_score > SURE_CORRELATION:
            break
    if best_score > max(MIN_CORRELATION, MIN_IMPROVEMENT * fixed_score):
        to_pixels = create_pixel_transform(size)
        best = np.asarray(np.linalg.inv(to_pixels) @ best @ to_pixels, np.float64)
        # Opposite lights move the detail of a relief, which mimics a small and weak displacement.
        centre = best @ [0.5, 0.5, 1]
        is_small = np.hypot(*(centre[:2] / centre[2] - 0.5)) < MAX_RELIEF_SHIFT
        return None if is_small and best_score < RELIEF_CORRELATION else best
    if fixed_score > MIN_CORRELATION or (is_peak and fixed_score > MIN_FIXED_CORRELATION):
        return None
    raise DifferentScenesError(
        "The two photos do not show the same scene from nearly the same position: their "
        f"correlation is {best_score:.2f} at best, and {MIN_CORRELATION} is required. To take the "
        "light pixel for pixel regardless, set align to false (--no-align)."
    )


def create_pixel_transform(size: Size) -> Homography:
    """Return the matrix from coordinates that span 0 to 1 to pixel indices at `size`."""
    return np.array([[size[0], 0, -0.5], [0, size[1], -0.5], [0, 0, 1]], np.float64)


def warp_image(
    image: Planes,
    homography: Homography,
    size: Size,
    border: int,
    interpolation: int = cv2.INTER_LINEAR,
) -> Planes:
    """Sample the (h, w) or (h, w, C) `image` at `homography` × each pixel of `size`."""
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, homography, size, flags=flags, borderMode=border)


def _get_log_images(layers: Layers, size: Size) -> Planes:
    """Return the log brightness of the photo and of the reflectance, as (2, h, w)."""
    maps = get_working_maps(layers)
    photo = maps.compute_guide(compute_mean(maps.photo))
    # On a black backdrop the reflectance is arbitrary.
    reflectance = np.log1p(compute_mean(maps.reflectance) * 50) * photo.clip(max=1)
    return resize_planes(np.stack([photo, reflectance]), size)


def _normalise_detail(log_images: Planes, opacity: Planes, sigma: float) -> Planes:
    """Return band-pass detail divided by local contrast, which the light barely changes."""
    image = 0.5 * (log_images[0] + log_images[1])
    weights = resize_planes(opacity, get_plane_size(image)) ** 8 + np.float32(1e-6)
    fine, coarse = (
        blur_planes(image * weights, x * sigma) / blur_planes(weights, x * sigma)
        for x in (0.8, 2.5)
    )
    detail = (fine - coarse) * weights
    return np.asarray(detail / np.sqrt(blur_planes(detail * detail, 6 * sigma) + MIN_CONTRAST**2))


def _create_shift(x: float, y: float) -> Homography:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def _compute_warped_correlation(fixed: Planes, moving: Planes, homography: Homography) -> float:
    size = get_plane_size(fixed)
    overlap = warp_image(np.ones_like(moving), homography, size, cv2.BORDER_CONSTANT)
    if not overlap.mean() > MIN_OVERLAP:
        return 0.0
    fixed, warped = fixed * overlap, warp_image(moving, homography, size, cv2.BORDER_CONSTANT)
    return float(np.vdot(fixed, warped) / (np.linalg.norm(fixed) * np.linalg.norm(warped) + 1e-9))


def _iterate_guesses(fixed: Planes, moving: Planes, is_near: bool) -> Iterator[Homography]:
    """Yield initial homographies, the cheapest first."""
    if is_near:
        yield np.eye(3)
    size = get_plane_size(fixed)
    factor = min(1, SEARCH_SIDE / max(size))
    small_size = scale_size(size, factor)
    small_fixed, small_moving = (resize_planes(x, small_size) for x in (fixed, moving))
    to_small = create_pixel_transform(small_size) @ np.linalg.inv(create_pixel_transform(size))
    margin = round(0.12 * max(small_size)), round(0.12 * max(small_size))
    padded = cv2.copyMakeBorder(small_fixed, *margin, *margin, cv2.BORDER_CONSTANT)
    candidates = []
    for angle in SEARCH_ANGLES:
        centre = small_size[0] / 2, small_size[1] / 2
        rotation = np.vstack([cv2.getRotationMatrix2D(centre, angle, 1), [0, 0, 1]])
        rotated = warp_image(small_moving, rotation, small_size, cv2.BORDER_CONSTANT)
        _, score, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(padded, rotated, cv2.TM_CCORR))
        candidates.append((score, rotation @ _create_shift(margin[0] - x, margin[1] - y)))
    yield np.linalg.inv(to_small) @ max(candidates, key=lambda x: x[0])[1] @ to_small

    # Features also cover a change of zoom or a larger movement.
    sift = cv2.SIFT.create(1000)
    (fixed_points, fixed_descriptors), (moving_points, moving_descriptors) = (
        sift.detectAndCompute((128 + 50 * x).clip(0, 255).astype(np.uint8), None)
        for x in (fixed, moving)
    )
    if min(len(fixed_points), len(moving_points)) >= MIN_FEATURE_MATCHES:
        matches = cv2.BFMatcher(crossCheck=True).match(fixed_descriptors, moving_descriptors)
        source = np.array([fixed_points[match.queryIdx].pt for match in matches])
        target = np.array([moving_points[match.trainIdx].pt for match in matches])
        if len(matches) >= MIN_FEATURE_MATCHES:
            similarity, inliers = cv2.estimateAffinePartial2D(source, target)
            if similarity is not None and inliers.sum() >= MIN_FEATURE_MATCHES:
                yield np.vstack([similarity, [0, 0, 1]])


def _refine_homography(
    fixed: Planes, moving: Planes, guess: Homography, size: Size, motion: int
) -> Homography:
    """Maximise the correlation (Evangelidis and Psarakis 2008). `guess` is in pixels at `size`."""
    to_level = create_pixel_transform(get_plane_size(fixed)) @ np.linalg.inv(
        create_pixel_transform(size)
    )
    matrix = (to_level @ guess @ np.linalg.inv(to_level)).astype(np.float32)
    row_count = 3 if motion == cv2.MOTION_HOMOGRAPHY else 2
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 5e-4
    try:
        _, matrix[:row_count] = cv2.findTransformECC(
            fixed, moving, matrix[:row_count].copy(), motion, criteria
        )
    except cv2.error:  # it diverged
        return guess
    return np.asarray(np.linalg.inv(to_level) @ matrix @ to_level, np.float64)
