"""Sparse feature matches: which views may overlap, and by what homography."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from unshade.sets.filters import average_channels, blur_image
from unshade.sets.view import View

Homography = NDArray[np.float64]

MAX_FEATURES = 800
RETRIEVAL_FEATURES = 300  # of each view, the strongest
RETRIEVAL_NEIGHBOURS = 8
RATIO_THRESHOLD = 0.8  # Lowe's ratio test
RANSAC_TOLERANCE = 6.0  # pixels; optical flow removes the parallax that remains
MIN_INLIERS = 10
LIGHT_SIGMA = 16.0  # pixels; coarser variation is removed before detection


class Features(NamedTuple):
    """SIFT keypoints, strongest first."""

    points: NDArray[np.float32]
    """(N, 2) x, y."""
    descriptors: NDArray[np.uint8]
    """(N, 128)"""


def detect_features(view: View) -> Features:
    brightness = average_channels(view.log_photo)
    detail = (brightness - blur_image(brightness, LIGHT_SIGMA)) * view.weight
    codes = 127.5 + 127.5 * np.tanh(detail / (2 * detail.std() + 0.02))
    sift = cv2.SIFT.create(MAX_FEATURES, contrastThreshold=0.02)
    keypoints, descriptors = sift.detectAndCompute(
        codes.astype(np.uint8), view.weight.astype(np.uint8)
    )
    if not keypoints:
        return Features(np.zeros((0, 2), np.float32), np.zeros((0, 128), np.uint8))
    order = np.argsort([-keypoint.response for keypoint in keypoints], kind="stable")
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32)
    return Features(points[order], descriptors[order].astype(np.uint8))


def estimate_homography(source: Features, target: Features) -> Homography | None:
    """Return the homography from `source` to `target` pixels, or None without enough matches."""
    if min(len(source.points), len(target.points)) < MIN_INLIERS:
        return None
    pairs = cv2.BFMatcher().knnMatch(
        source.descriptors.astype(np.float32), target.descriptors.astype(np.float32), 2
    )
    matches = [best for best, second in pairs if best.distance < RATIO_THRESHOLD * second.distance]
    # One match for each target keypoint, or many-to-one matches would fit a singular homography.
    sources = {match.trainIdx: match.queryIdx for match in matches}
    return fit_homography(
        source.points[list(sources.values())], target.points[list(sources)], RANSAC_TOLERANCE
    )


def fit_homography(
    source: NDArray[Any], target: NDArray[Any], tolerance: float
) -> Homography | None:
    """Fit (N, 2) point pairs with RANSAC. Returns None for too few inliers or a reflection."""
    if len(source) < MIN_INLIERS:
        return None
    homography, inliers = cv2.findHomography(source, target, cv2.RANSAC, tolerance)
    if homography is None or inliers.sum() < MIN_INLIERS or np.linalg.det(homography) < 1e-3:
        return None
    return np.asarray(homography, np.float64)


def find_similar_views(features: Sequence[Features], count: int) -> list[list[int]]:
    """Return, for each view, up to `count` others that hold the most of its nearest descriptors.

    One approximate nearest-neighbour index replaces the comparison of all pairs of views.
    """
    blocks = [each.descriptors[:RETRIEVAL_FEATURES] for each in features]
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    if len(owners) < RETRIEVAL_NEIGHBOURS:
        return [[] for _ in blocks]
    descriptors = np.concatenate(blocks, dtype=np.float32)
    cv2.setRNGSeed(0)  # the trees are randomised
    index = cv2.flann.Index(descriptors, {"algorithm": 1, "trees": 2})
    result = []
    for view_index, block in enumerate(blocks):
        votes = np.zeros(len(blocks))
        if len(block):
            neighbours, distances = index.knnSearch(
                block.astype(np.float32), RETRIEVAL_NEIGHBOURS, params={"checks": 32}
            )
            np.add.at(
                votes, owners[neighbours.astype(np.intp)], 1 - distances / (distances[:, -1:] + 1)
            )
        votes[view_index] = 0
        result.append([int(i) for i in np.argsort(-votes, kind="stable")[:count] if votes[i] > 0])
    return result
