"""Turning a material score into a region whose boundary lies on the photo's edges.

A threshold alone cuts across smooth surfaces wherever the score drifts. A minimum cut pays for each
boundary that has no edge under it, and a guided filter then places the boundary to the pixel.
"""

import math

import cv2
import numpy as np

from unshade.edits.illuminant import compute_log_chroma
from unshade.edits.planes import (
    GuidedFilter,
    Planes,
    compute_dot,
    compute_mean,
    fill_planes,
    get_plane_size,
    measure_distance_to,
    resize_planes,
    scale_size,
)
from unshade.edits.working import WorkingMaps

CUT_WEIGHT = 14.0  # the cost of a boundary with no edge, in logits × cells
CUT_ITERATIONS = 60
# The step between two cells that halves the cost of a boundary there.
CHROMA_STEP, REFLECTANCE_STEP, BRIGHTNESS_STEP, EMBEDDING_STEP = 0.1, 0.1, 0.4, 0.5
MAX_LOGIT = 4.0
UNARY_WEIGHT, SMOOTHNESS_WEIGHT = 0.5, 10.0
GUIDE_EPSILON = 0.001
CREASE_RADIUS = 0.035  # of the image's long side
POCKET_VARIANCE = 0.2  # the squared difference in log RGB up to which two colours are alike
MIN_CHROMA_CONTRAST = 0.8  # a norm of log chroma
CREASE_SATURATION, RIM_SATURATION = 0.75, 0.33  # relative to the selection's mean
MAX_CREASE_ANGLE, MAX_RIM_ANGLE = 0.6, 0.3  # radians of hue


class Segmenter:
    """The edges of one photo. `embedding` is (C, h, w), at the size of the logits."""

    def __init__(self, maps: WorkingMaps, embedding: Planes) -> None:
        size = get_plane_size(embedding)
        photo, reflectance = maps.compute_guide(maps.photo), np.log(maps.reflectance + 0.02)
        brightness = compute_mean(photo)
        features = np.concatenate(
            [
                resize_planes((photo - brightness) / CHROMA_STEP, size),
                resize_planes(compute_mean(reflectance)[None] / REFLECTANCE_STEP, size),
                resize_planes(brightness[None] / BRIGHTNESS_STEP, size),
                embedding / EMBEDDING_STEP,
            ]
        )
        steps = (np.diff(features, axis=axis) for axis in (2, 1))
        self._capacities = [CUT_WEIGHT * np.exp2(-np.sqrt(compute_dot(x, x))) for x in steps]

        guide = 0.5 * (photo + reflectance)
        guide -= 0.5 * compute_mean(guide)  # colour separates materials better than brightness
        half = resize_planes(guide, max(size, scale_size(maps.size, 0.5)))
        coarse = GuidedFilter(half, max(1, round(max(half.shape) / 80)), GUIDE_EPSILON)
        self._filters = [coarse, coarse, GuidedFilter(guide, 2, GUIDE_EPSILON)]
        self._photo = resize_planes(photo, coarse.size)
        self._chroma = compute_log_chroma(
            resize_planes(maps.photo, coarse.size) + maps.noise_floor / 4
        )

    def segment(self, logits: Planes) -> Planes:
        """Return the working-size probability of being selected, from (h, w) `logits`."""
        logits = self.regularise_logits(logits).clip(-MAX_LOGIT, MAX_LOGIT)
        probability = 1 / (1 + np.exp(-4 * logits))
        logits, probability = (
            resize_planes(x, self._filters[0].size) for x in (logits, probability)
        )
        is_added = self._find_same_hue(probability > 0.5) | self._find_pockets(probability > 0.5)
        logits[is_added], probability[is_added] = MAX_LOGIT / 2, 1
        for guided_filter in self._filters:  # mean-field steps
            logits = resize_planes(logits, guided_filter.size)
            pairwise = guided_filter.apply(resize_planes(probability, guided_filter.size)) - 0.5
            total = UNARY_WEIGHT * logits + SMOOTHNESS_WEIGHT * pairwise
            probability = 1 / (1 + np.exp(-total.clip(-20, 20)))
        return np.asarray((probability * 1.1 - 0.05).clip(0, 1))

    def _find_pockets(self, is_selected: Planes) -> Planes:
        """Return small adjacent regions of the selection's colour, which the score misses."""
        difference = self._photo - fill_planes(self._photo, is_selected.astype(np.float32))
        is_alike = (compute_dot(difference, difference) < POCKET_VARIANCE) & ~is_selected
        distance = measure_distance_to(is_selected)
        label_count, components = cv2.connectedComponents(np.uint8(is_alike), connectivity=4)
        labels = np.asarray(components, np.int32)
        is_pocket = np.zeros(label_count, bool)
        is_pocket[labels[distance < 1.5]] = True
        is_pocket[labels[distance > CREASE_RADIUS * max(distance.shape)]] = is_pocket[0] = False
        return np.asarray(is_pocket[labels])

    def _find_same_hue(self, is_selected: Planes) -> Planes:
        """Return the creases and rims of a coloured selection, which score as other materials.

        Interreflection darkens and saturates a crease, and grazing reflection makes a rim pale.
        """
        mean = self._chroma[:, is_selected].sum(1)[:, None, None] / max(1, is_selected.sum())
        if np.linalg.norm(mean) < MIN_CHROMA_CONTRAST:
            return np.zeros_like(is_selected)
        radius = max(1.0, CREASE_RADIUS * max(is_selected.shape))
        distance = measure_distance_to(is_selected)
        is_enclosed = measure_distance_to(distance > radius) > radius
        is_crease = is_enclosed & _is_along(self._chroma, mean, CREASE_SATURATION, MAX_CREASE_ANGLE)
        is_beyond = (distance > radius) & (distance < 2 * radius)
        neighbour = fill_planes(self._chroma, is_beyond + np.float32(1e-6) * ~is_selected)
        is_rim = _is_along(
            self._chroma - neighbour, mean - neighbour, RIM_SATURATION, MAX_RIM_ANGLE
        )
        is_added = (is_crease | (is_rim & (distance <= radius))) & ~is_selected
        _, labels = cv2.connectedComponents(np.uint8(is_added))
        return np.asarray(is_added & np.isin(labels, np.unique(labels[is_added & (distance < 2)])))

    def regularise_logits(self, logits: Planes) -> Planes:
        """Denoise by weighted total variation. The sign of the result is the minimum cut.

        This is Algorithm 2 of Chambolle and Pock (2011).
        """
        capacity_x, capacity_y = self._capacities
        flow_x, flow_y = np.zeros_like(capacity_x), np.zeros_like(capacity_y)
        values, extrapolated = logits, logits
        primal_step, dual_step = 1.0, 1 / 8
        for _ in range(CUT_ITERATIONS):
            flow_x += (extrapolated[:, 1:] - extrapolated[:, :-1]) * dual_step
            flow_y += (extrapolated[1:] - extrapolated[:-1]) * dual_step
            np.maximum(np.minimum(flow_x, capacity_x, out=flow_x), -capacity_x, out=flow_x)
            np.maximum(np.minimum(flow_y, capacity_y, out=flow_y), -capacity_y, out=flow_y)
            residual = logits - values
            residual[:, :-1] += flow_x
            residual[:, 1:] -= flow_x
            residual[:-1] += flow_y
            residual[1:] -= flow_y
            change = residual * (primal_step / (1 + primal_step))
            momentum = (1 + 0.7 * primal_step) ** -0.5
            primal_step, dual_step = primal_step * momentum, dual_step / momentum
            values = values + change
            extrapolated = values + change * momentum
        return values


def _is_along(chroma: Planes, axis: Planes, min_ratio: float, max_angle: float) -> Planes:
    """Return where `chroma` has the direction of `axis`, and at least `min_ratio` of its length."""
    squared_length, product = compute_dot(axis, axis), compute_dot(chroma, axis)
    is_parallel = product**2 > math.cos(max_angle) ** 2 * squared_length * compute_dot(
        chroma, chroma
    )
    is_long = (product > min_ratio * squared_length) & (squared_length > MIN_CHROMA_CONTRAST**2)
    return np.asarray(is_parallel & is_long)
