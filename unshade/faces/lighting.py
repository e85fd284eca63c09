"""Estimate the light from pixels, which is more accurate than matching light codes."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from unshade.faces.faceset import FaceSet
from unshade.faces.features import downsample_crops
from unshade.faces.trilinear import LIGHT

THUMBNAIL_PIXELS = 512
LANDMARK_COUNT = 512
RBF_GAMMA = 2.0
RIDGE = 0.1
JITTER = 1e-5  # keeps the solve definite when landmarks repeat
HALF_SCORE_DEGREES = 15


@dataclass(frozen=True)
class LightRegression:
    """Kernel ridge regression on thumbnails, with Nyström landmarks. Field names are stored."""

    landmarks: Tensor
    weights: Tensor
    """To the light's direction if `angles` are known, and otherwise to its one-hot label."""
    angles: Tensor | None

    @classmethod
    def fit(cls, faces: FaceSet) -> Self:
        """Fit the regression to the lights' directions, or to their labels if those are unknown."""
        lights = faces.cells[:, LIGHT]
        if faces.angles is None:
            crops, targets = faces.crops, one_hot(lights, faces.counts[LIGHT])
        else:  # a mirrored face is lit from the mirrored direction, which fills gaps
            crops, angles = torch.cat([faces.crops, faces.crops.flip(2)]), faces.angles[lights]
            targets = convert_angles_to_vectors(
                torch.cat([angles, angles * angles.new_tensor([-1, 1])])
            )
        thumbnails = _create_thumbnails(crops)
        order = torch.randperm(len(thumbnails), generator=torch.Generator().manual_seed(0))
        landmarks = thumbnails[order[:LANDMARK_COUNT]]
        kernel = _compute_rbf_kernel(thumbnails, landmarks).double()
        gram = kernel.T @ kernel + RIDGE * _compute_rbf_kernel(landmarks, landmarks)
        gram.diagonal().add_(JITTER)
        weights = torch.linalg.solve(gram, kernel.T @ targets.double())
        return cls(landmarks, weights.float(), faces.angles)

    def __call__(self, crops: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return scores ≤ 1 (N, lights) of crops (N, H, W), and their angles (N, 2) or None."""
        predicted = _compute_rbf_kernel(_create_thumbnails(crops), self.landmarks) @ self.weights
        if self.angles is None:
            return normalize(predicted), None
        x, y, z = predicted.T
        angles = torch.stack([x.atan2(z), y.atan2(x.hypot(z))], 1).rad2deg()
        distances = compute_angular_distance(angles[:, None], self.angles)
        return 1 / (1 + (distances / HALF_SCORE_DEGREES).square()), angles


def convert_angles_to_vectors(angles: Tensor) -> Tensor:
    """Convert (..., 2) azimuth and elevation in degrees to unit vectors (..., 3).

    The axes are x across, y up and z towards the camera.
    """
    azimuth, elevation = angles.deg2rad().unbind(-1)
    horizontal = elevation.cos()
    return torch.stack(
        [azimuth.sin() * horizontal, elevation.sin(), azimuth.cos() * horizontal], -1
    )


def compute_angular_distance(first: Tensor, second: Tensor) -> Tensor:
    """Return the degrees between directions given as (..., 2) azimuth and elevation in degrees."""
    return (
        (convert_angles_to_vectors(first) * convert_angles_to_vectors(second))
        .sum(-1)
        .clamp(-1, 1)
        .acos()
        .rad2deg()
    )


def _create_thumbnails(crops: Tensor) -> Tensor:
    return normalize(downsample_crops(crops, THUMBNAIL_PIXELS).flatten(1))


def _compute_rbf_kernel(thumbnails: Tensor, landmarks: Tensor) -> Tensor:
    return (RBF_GAMMA * (thumbnails @ landmarks.T - 1)).exp()
