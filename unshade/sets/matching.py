"""Matching a photo to one finished reference: the previous frame, or another view of the scene."""

import numpy as np

from unshade.sets.alignment import (
    Alignment,
    align_fixed_camera,
    align_views,
    compute_confidence,
    has_full_overlap,
)
from unshade.sets.features import detect_features, estimate_homography
from unshade.sets.filters import Image, apply_guided_filter, blur_image, compute_smoothstep
from unshade.sets.materials import Materials, cluster_materials, compute_material_affinity
from unshade.sets.view import View

RELAXATION_RATE = 0.04  # the fraction of the way to its own solution that a frame moves
MAX_RELAXATION = 0.006  # log reflectance per frame
LARGE_CORRECTION = 0.3  # the excess over this is not subject to that limit
GOOD_CORRELATION = 0.75  # below it, feature matches may find a larger displacement
PREFILTER_SIGMA = 1.0  # pixels; removes the detail that resampling attenuates
FILTER_SIGMA = 1.5
FILTER_EPSILON = 0.03**2
EXTENSION_SIGMA = 12.0  # pixels; how far a local correction extends past the overlap
TRAIL_SIGMA = 12.0  # pixels
TRAIL_DENSITIES = (0.12, 0.35)  # of changed pixels in that window: from ignored to excluded
MIN_SHARED_AREA = 0.5  # without an overlap, this much of the photo must be the same materials
MIN_AFFINITY = 0.4


def compute_match_correction(view: View, reference: View, *, is_sequence: bool) -> Image | None:
    """Return what to add to the (h, w, 3) log reflectance of `view` to match `reference`.

    In a sequence this is a recursive filter along the optical flow. Each frame moves slightly
    towards its own solution, so errors do not accumulate. Returns None if the views share
    nothing, as at a cut. Unless `is_sequence`, materials that both show count without an overlap.
    """
    alignment = _find_alignment(view, reference)
    if alignment is None:
        return None if is_sequence else _match_materials(view, reference)
    confidence = compute_confidence(view, alignment.warped)
    if has_full_overlap(view, alignment.warped):
        # The network's errors around a moving object would stay behind as a trail.
        changed = blur_image(alignment.warped.weight - confidence, TRAIL_SIGMA)
        confidence = confidence * (1 - compute_smoothstep(changed, *TRAIL_DENSITIES))
    difference = alignment.warped.log_reflectance - view.log_reflectance
    correction = regularise_correction(view, cluster_materials(view), difference, confidence)
    limit = MAX_RELAXATION + RELAXATION_RATE * np.maximum(np.abs(correction) - LARGE_CORRECTION, 0)
    return np.asarray(correction - np.clip(RELAXATION_RATE * correction, -limit, limit))


def regularise_correction(
    view: View, materials: Materials, difference: Image, confidence: Image
) -> Image:
    """Return `difference` without the other view's detail, filled in where `confidence` is low.

    The result is locally an affine function of the view's own reflectance, so it cannot ghost.
    """
    weight = confidence[..., None]
    filled = materials.extrapolate(difference, confidence)
    residual = (difference - filled) * weight
    for sigma in (EXTENSION_SIGMA, EXTENSION_SIGMA / 4, PREFILTER_SIGMA):
        step = (
            blur_image(residual, sigma) / np.maximum(blur_image(confidence, sigma), 0.2)[..., None]
        )
        filled += step
        residual -= step * weight
    return apply_guided_filter(
        filled, blur_image(view.log_reflectance, PREFILTER_SIGMA), FILTER_SIGMA, FILTER_EPSILON
    )


def _find_alignment(view: View, reference: View) -> Alignment | None:
    scaling = np.diag([reference.shape[1] / view.shape[1], reference.shape[0] / view.shape[0], 1])
    candidates = [align_views(view, reference, scaling)]
    if not candidates[0] or candidates[0].correlation < GOOD_CORRELATION:
        homography = estimate_homography(detect_features(view), detect_features(reference))
        if homography is not None:
            candidates.append(align_views(view, reference, homography))
    best = max(filter(None, candidates), key=lambda each: each.correlation, default=None)
    return best or align_fixed_camera(view, reference)


def _match_materials(view: View, reference: View) -> Image | None:
    materials = cluster_materials(view)
    own, other = materials.clusters, cluster_materials(reference).clusters
    affinity = compute_material_affinity(own, other) * (other.areas > 1e-4)
    is_shared = affinity.max(1) > MIN_AFFINITY
    if own.areas @ is_shared < MIN_SHARED_AREA:
        return None
    weights = affinity**2 * other.areas + 1e-20
    offsets = weights @ other.colours / weights.sum(1, keepdims=True) - own.colours
    confidence = (
        materials.render(is_shared[:, None].astype(np.float32), view.shape)[..., 0] * view.weight
    )
    return materials.extrapolate(materials.render(offsets, view.shape), confidence)
