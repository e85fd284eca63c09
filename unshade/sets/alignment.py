"""Dense correspondence between two views, and how far to trust it at each pixel."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from unshade.sets.features import Homography, fit_homography
from unshade.sets.filters import (
    Image,
    average_channels,
    blur_image,
    compute_local_correlation,
    compute_smoothstep,
    resize_image,
)
from unshade.sets.view import View

MIN_SIDE = 24  # pixels; optical flow needs a few patches
MIN_OVERLAP = 0.03  # of the view
FULL_OVERLAP = 0.85
MIN_CORRELATION = 0.42  # of fine structure after optical flow; unrelated photos stay below
MIN_FIXED_CORRELATION = 0.2  # with no displacement, where chance gives far less
PEAK_RADIUS = 5  # pixels
PEAK_TOLERANCE = 0.03
FLOW_MARGIN = 0.1  # the gain in local correlation at which the flow overrides the homography
FLOW_SAMPLE_STEP = 12
MIN_FLOW_CORRELATION = 0.5  # local; such samples of the flow refine the homography
MAX_FLAT_ENERGY = 0.3  # mean square of `structure`, which approaches 1 on texture
MIN_FLAT_AGREEMENT = 0.9  # of the view
SAME_SURFACE_CORRELATIONS = (0.2, 0.45)  # local: from chance to surely the same surface
PHOTOMETRIC_TOLERANCE = 0.08  # log radiance
LIGHT_LEAK = 0.5  # the fraction of a change of light that may reach the reflectance
REFLECTANCE_TOLERANCE = 0.03  # log reflectance; a mismatch of detail that needs no explanation
MIN_STATIC_FRACTION = 0.5  # of the overlap; with less, the light has changed
CHANGE_SIGMA = 24.0  # pixels
CHANGE_DENSITIES = (0.3, 0.45)  # of changed pixels in that window: from ignored to accepted
EMBEDDING_DISTANCES = (3.0, 6.0)  # squared: from surely the same material to surely another


@dataclass(frozen=True, eq=False)
class Alignment:
    """Another view, resampled onto the pixels of a view."""

    coordinates: Image
    """(h, w, 2): the x, y in the other view of each pixel."""
    warped: View
    """Its weight is 0 outside the other view."""
    correlation: float
    """Of the two views' fine structure where they overlap, from −1 to 1."""
    homography: Homography


def warp(image: Image, coordinates: Image, interpolation: int = cv2.INTER_CUBIC) -> Image:
    """Sample `image` at (h, w, 2) x, y `coordinates`, repeating its border."""
    warped = cv2.remap(image, coordinates, None, interpolation, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.float32)


def align_views(view: View, other: View, homography: Homography) -> Alignment | None:
    """Refine `homography`, from `view` to `other` pixels, with dense optical flow.

    Returns None if the views do not show the same surfaces under that initial guess.
    """
    if min(*view.shape, *other.shape) < MIN_SIDE:
        return None
    grid = _get_grid(view.shape)
    initial = _transform_points(grid, homography)
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(1)
    displacement = flow.calc(
        _quantise_structure(view.structure),
        _quantise_structure(warp(other.structure, initial)),
        None,
    )  # type: ignore[call-overload]
    dense = _transform_points(grid + displacement, homography)
    dense_correlation = _correlate_locally(view, other, dense)

    # Flow is arbitrary on flat surfaces and follows moving shadows, so a homography is the default.
    samples = np.s_[::FLOW_SAMPLE_STEP, ::FLOW_SAMPLE_STEP]
    reliable = dense_correlation[samples] > MIN_FLOW_CORRELATION
    refined = fit_homography(grid[samples][reliable], dense[samples][reliable], 1.0)
    homography = homography if refined is None else refined
    planar = _transform_points(grid, homography)
    prefers_flow = dense_correlation > _correlate_locally(view, other, planar) + FLOW_MARGIN
    coordinates = np.where(prefers_flow[..., None], dense, planar)

    weight = view.weight * _warp_weight(other, coordinates)
    if weight.sum() < max(1, MIN_OVERLAP * view.weight.sum()):
        return None
    correlation = _compute_weighted_correlation(
        view.structure, warp(other.structure, coordinates), weight
    )
    warped = View(
        warp(other.log_photo, coordinates),
        warp(other.log_reflectance, coordinates),
        weight,
        _warp_embedding(other, coordinates, view),
    )
    if correlation < MIN_CORRELATION and not _is_featureless_match(view, warped):
        return None
    return Alignment(coordinates, warped, correlation, homography)


def align_fixed_camera(view: View, other: View) -> Alignment | None:
    """Return the identity alignment if the views match pixel for pixel, under any light."""
    if view.shape != other.shape or min(view.shape) < MIN_SIDE:
        return None
    weight = view.weight * other.weight

    def correlate_shifted(rows: int, columns: int) -> float:
        # Opposite lights invert the detail of a relief, so the sign does not count.
        return abs(
            _compute_weighted_correlation(
                view.structure, np.roll(other.structure, (rows, columns), (0, 1)), weight
            )
        )

    # A match is a peak in every direction: parallel lines would correlate along their length.
    correlation = correlate_shifted(0, 0)
    directions = ((0, 1), (0, -1), (1, 0), (-1, 0))
    if correlation < MIN_FIXED_CORRELATION or any(
        correlate_shifted(rows, columns) > correlation + PEAK_TOLERANCE
        or correlate_shifted(PEAK_RADIUS * rows, PEAK_RADIUS * columns)
        > correlation - PEAK_TOLERANCE
        for rows, columns in directions
    ):
        return None
    return Alignment(_get_grid(view.shape), replace(other, weight=weight), correlation, np.eye(3))


def compute_static_confidence(view: View, warped: View) -> Image:
    """Return (h, w) weights that are 1 where the photos agree up to exposure and white balance."""
    change = blur_image(warped.log_photo - view.log_photo, 1)
    change -= compute_median(change, warped.weight)
    error = blur_image(average_channels(change * change), 1)
    return np.asarray(warped.weight * np.exp(-error / PHOTOMETRIC_TOLERANCE**2), np.float32)


def compute_relit_confidence(view: View, warped: View) -> Image:
    """Return (h, w) weights that are 1 where the views show one surface, under any light.

    A surface has changed if the network sees another material, or if the detail of the
    reflectance differs about as much as that of the photo and the photos do not correlate. Under
    another light a shadow that the network missed looks the same, so small regions do not count.
    """

    def measure_detail(difference: Image) -> Image:
        brightness = blur_image(average_channels(difference), 1)
        return np.sqrt(blur_image(np.square(brightness - blur_image(brightness, 12)), 6))

    mismatch = measure_detail(warped.log_reflectance - view.log_reflectance)
    tolerance = REFLECTANCE_TOLERANCE + LIGHT_LEAK * measure_detail(
        warped.log_photo - view.log_photo
    )
    is_changed = compute_smoothstep(mismatch / tolerance, 1, 1.4)
    if view.embedding.shape == warped.embedding.shape:
        distance = resize_image(np.square(view.embedding - warped.embedding).sum(2), view.shape)
        is_changed = np.maximum(is_changed, compute_smoothstep(distance, *EMBEDDING_DISTANCES))
    correlation = compute_local_correlation(view.structure, warped.structure, 6, 0.05)
    is_changed *= 1 - compute_smoothstep(np.abs(correlation), *SAME_SURFACE_CORRELATIONS)
    # Chance correlation leaves holes in a changed region.
    is_changed = np.maximum(is_changed, compute_smoothstep(blur_image(is_changed, 8), 0.25, 0.5))
    if not _has_same_light(compute_static_confidence(view, warped), warped):
        is_changed *= compute_smoothstep(blur_image(is_changed, CHANGE_SIGMA), *CHANGE_DENSITIES)
    return warped.weight * (1 - is_changed)


def compute_confidence(view: View, warped: View) -> Image:
    """Return (h, w) weights for an aligned pair of views.

    Consecutive frames, which overlap almost entirely under the same light, get the stricter static
    confidence. Other views differ in noise, clipping and reflections too much for that.
    """
    confidence = compute_static_confidence(view, warped)
    if has_full_overlap(view, warped) and _has_same_light(confidence, warped):
        return confidence
    return np.maximum(confidence, compute_relit_confidence(view, warped))


def has_full_overlap(view: View, warped: View) -> bool:
    """Return whether the aligned view covers nearly all of `view`, as a previous frame does."""
    return bool(warped.weight.sum() > FULL_OVERLAP * view.weight.sum())


def _has_same_light(static_confidence: Image, warped: View) -> bool:
    return bool(static_confidence.sum() > MIN_STATIC_FRACTION * warped.weight.sum())


def compute_median(image: Image, weight: Image) -> Image:
    """Return the (C,) median of `image` where `weight` is positive, or zeros if it nowhere is."""
    samples = image[::4, ::4][weight[::4, ::4] > 0]
    return np.median(samples, 0) if len(samples) else np.zeros(image.shape[2], np.float32)


def _is_featureless_match(view: View, warped: View) -> bool:
    """Whether two views with nothing but noise to correlate agree photometrically."""
    is_flat = (
        max(float(np.square(each.structure).mean()) for each in (view, warped)) < MAX_FLAT_ENERGY
    )
    agreeing_area = float(compute_static_confidence(view, warped).sum())
    return is_flat and agreeing_area > MIN_FLAT_AGREEMENT * float(view.weight.sum())


@lru_cache(4)
def _get_grid(shape: tuple[int, int]) -> Image:
    return np.dstack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0]))).astype(np.float32)


def _transform_points(points: Image, homography: Homography) -> Image:
    return np.asarray(cv2.perspectiveTransform(points, homography), np.float32)


def _quantise_structure(structure: Image) -> cv2.typing.MatLike:
    return np.clip(128 + 50 * structure, 0, 255).astype(np.uint8)


def _warp_weight(other: View, coordinates: Image) -> Image:
    return np.asarray(cv2.remap(other.weight, coordinates, None, cv2.INTER_NEAREST), np.float32)


def _warp_embedding(other: View, coordinates: Image, view: View) -> Image:
    rows, columns = other.embedding.shape[:2]
    scale = np.array([columns / other.shape[1], rows / other.shape[0]])
    positions = resize_image(coordinates, (view.embedding.shape[0], view.embedding.shape[1]))
    x, y = np.clip((positions + 0.5) * scale, 0, [columns - 1, rows - 1]).astype(int).T
    return np.asarray(other.embedding[y.T, x.T])


def _correlate_locally(view: View, other: View, coordinates: Image) -> Image:
    return compute_local_correlation(view.structure, warp(other.structure, coordinates), 5, 0.05)


def _compute_weighted_correlation(first: Image, second: Image, weight: Image) -> float:
    first, second = (first * weight).ravel(), (second * weight).ravel()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + 1e-6))
