"""Finding the feature that a stroke crosses, such as a shadow in the reflectance.

The colours under the stroke form two clusters: a reference, and the feature. A pixel's position on
the line between them is its coverage by the feature. Subtracting a smooth offset under the
resulting matte removes the feature and preserves the texture inside it.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from unshade.images.colour import Linear

Mask = NDArray[np.bool_]

SMOOTHING_SIGMA = 1.5  # pixels; suppresses texture
MIN_CONTRAST = 0.03  # the norm of a difference in log RGB
MIN_TOLERANCE, TOLERANCE_DEVIATIONS = 0.2, 3.0  # for a colour's distance from the line
MAX_COVERAGE = 2.2  # a deeper pixel is another material
BRIGHTNESS_PREFERENCE = 2.0  # the reference has the larger area × brightness ^ this
SPECKLE_RADIUS, ENCLOSED_RADIUS = 2, 28  # of gaps that are closed: any, and equally deep ones
SURROUND_WIDTH, AVERAGING_SIZE, MEDIAN_WEIGHT = 12, 25, 0.03
TRANSITION_RADIUS_RANGE = (3.0, 40.0)


@dataclass(frozen=True)
class StrokeFeature:
    """A feature's contribution to a layer."""

    offset: Linear
    """(h, w, 3) log RGB. Subtracting it removes the feature."""
    extent: Linear
    """(h, w), 1 in the feature and its transition."""


def find_stroke_feature(
    layer: Linear, photo: Linear, mask: Mask, pixels: NDArray[np.int64]
) -> StrokeFeature | None:
    """Return the feature under a stroke, or None if the stroke crosses none.

    Args:
        layer: The (h, w, 3) log image that should be constant along the stroke.
        photo: The (h, w, 3) log photo.
        mask: (h, w), true where the pixel is included in the solve.
        pixels: (S, 2) x, y along the stroke, about a pixel apart.
    """
    x, y = pixels[mask[pixels[:, 1], pixels[:, 0]]].T
    colours = _smooth_image(np.dstack([layer, photo]))
    if (clusters := _find_clusters(colours, mask, colours[y, x])) is None:
        return None
    reference, offset = clusters
    colours -= reference
    layer_coverage, photo_coverage = (
        _project_colours(colours[..., part], offset[part]) for part in (slice(3), slice(3, 6))
    )
    coverage = _project_colours(colours, offset)
    distance = np.linalg.norm(colours - coverage[..., None] * offset, axis=2)
    tolerance = max(MIN_TOLERANCE, TOLERANCE_DEVIATIONS * float(np.median(distance[y, x])))
    is_similar = mask & (distance < tolerance) & (coverage < MAX_COVERAGE)
    # Requiring both excludes areas that are as dim as a shadow but already correct.
    is_covered = mask & (photo_coverage > 0.5) & (layer_coverage > 0.25)
    candidates = _close_mask(is_covered & is_similar, ENCLOSED_RADIUS) & is_covered
    region = _close_mask(_select_components(candidates, x, y), SPECKLE_RADIUS)
    if not region.any():
        return None

    steepest = float(np.abs(np.diff(coverage[y, x])).max())
    radius = float(np.clip(0.6 / max(steepest, 1e-6), *TRANSITION_RADIUS_RANGE))
    depth = _compute_distances(region) - _compute_distances(~region)
    inside = (depth / radius - 0.5).clip(0, 1)
    extent = (depth / radius + 2).clip(0, 1) * (region | is_similar)
    # The feature's depth and the reference's colour both vary along the feature.
    is_core, is_surround = (
        (inside > 0.5) & is_similar,
        (extent == 0) & (depth > -SURROUND_WIDTH - 2 * radius),
    )
    core = _average_locally(layer, is_core, reference[:3] + offset[:3])
    surround = _average_locally(layer, is_surround & is_similar & ~is_covered, reference[:3])
    # Across the penumbra, each pixel's own coverage cancels the transition exactly.
    if radius < 2 * TRANSITION_RADIUS_RANGE[0]:
        layer_coverage = _project_colours(layer - surround, offset[:3]) / _project_colours(
            core - surround, offset[:3]
        ).clip(0.25)
    matte = extent * (inside + (1 - inside) * layer_coverage.clip(0, 1))
    return StrokeFeature(matte[..., None] * (core - surround), extent)


def _find_clusters(colours: Linear, mask: Mask, samples: Linear) -> tuple[Linear, Linear] | None:
    """Return the (6,) reference, and the feature's offset from it, for (S, 6) `samples`."""
    if len(samples) < 2:
        return None
    centred = samples - samples.mean(0)
    positions = centred @ np.linalg.svd(centred, full_matrices=False).Vh[0]
    # Otsu's threshold.
    order, counts = positions.argsort(), np.arange(1, len(samples))
    split = 1 + int((positions[order].cumsum()[:-1] ** 2 / (counts * counts[::-1])).argmax())
    first, second = (np.median(samples[side], axis=0) for side in np.split(order, [split]))
    if np.linalg.norm((second - first)[3:]) < MIN_CONTRAST:
        return None
    visible, tolerance = colours[::4, ::4][mask[::4, ::4]], np.linalg.norm(second - first) / 2

    def score_cluster(centre: Linear) -> float:
        area = 1 + (np.linalg.norm(visible - centre, axis=1) < tolerance).sum()
        return float(np.log(area) + BRIGHTNESS_PREFERENCE * centre[3:].mean())

    feature, reference = sorted([first, second], key=score_cluster)
    return reference, feature - reference


def _project_colours(colours: Linear, offset: Linear) -> Linear:
    """Return the multiple of `offset` nearest to each colour; 1 if `offset` is negligible."""
    if np.linalg.norm(offset) < MIN_CONTRAST:
        return np.ones(colours.shape[:2], np.float32)
    return np.asarray(colours @ (offset / (offset @ offset)))


def _smooth_image(image: Linear) -> Linear:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), SMOOTHING_SIGMA), np.float32)


def _average_locally(image: Linear, mask: Mask, default: Linear) -> Linear:
    """Return the smooth mean of the pixels in `mask`; far from them, their median or `default`."""
    median = np.median(image[mask], axis=0) if mask.any() else default
    sums = np.dstack([(image - median) * mask[..., None], mask])
    for _ in range(3):
        sums = np.asarray(cv2.blur(sums, (AVERAGING_SIZE, AVERAGING_SIZE)), np.float32)
    return np.asarray(median + sums[..., :3] / (sums[..., 3:] + MEDIAN_WEIGHT))


def _select_components(mask: Mask, x: NDArray[np.int64], y: NDArray[np.int64]) -> Mask:
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return np.isin(labels, np.unique(labels[y, x])) & mask


def _compute_distances(mask: Mask) -> Linear:
    """Return each pixel's distance to the nearest false one."""
    distances = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.asarray(distances, np.float32).clip(max=sum(mask.shape))


def _close_mask(mask: Mask, radius: int) -> Mask:
    return mask | (_compute_distances(_compute_distances(~mask) <= radius) > radius)
