"""Recognition features: a downsampled, contrast-normalised, whitened unit vector per crop."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

WORKING_PIXELS = 2048
LOG_OFFSET = 2  # grey levels
HIGH_PASS_SIGMA, CONTRAST_SIGMA = 1.5, 2.0  # pixels
CONTRAST_FLOOR = 0.02
TRUNCATION_SIGMAS = 4


def downsample_crops(crops: Tensor, max_pixels: int = WORKING_PIXELS) -> Tensor:
    """Return crops (N, H, W) as floats, downsampled to at most `max_pixels` pixels each."""
    height, width = crops.shape[1:]
    scale = math.sqrt(max_pixels / (height * width))
    if scale >= 1:
        return crops.float()
    rows = min(max(1, int(height * scale)), max_pixels)
    size = rows, min(max(1, int(width * scale)), max_pixels // rows)
    return interpolate(crops[:, None].float(), size, mode="bilinear", antialias=True)[:, 0]


def extract_features(crops: Tensor, contrast: bool) -> Tensor:
    """Return unit vectors (N, n) of crops (N, H, W), 0–255; `contrast` normalises contrast."""
    crops = downsample_crops(crops)
    if contrast:
        log_crops = (crops + LOG_OFFSET).log()
        detail = log_crops - apply_gaussian_blur(log_crops, HIGH_PASS_SIGMA)
        crops = detail / (
            apply_gaussian_blur(detail.square(), CONTRAST_SIGMA).sqrt() + CONTRAST_FLOOR
        )
    return normalize(crops.flatten(1))


def extract_grid_features(grid: Tensor, contrast: bool) -> Tensor:
    """Return the features (subjects, poses, lights, n) of a grid of crops."""
    return extract_features(grid.flatten(0, 2), contrast).reshape(*grid.shape[:3], -1)


def apply_gaussian_blur(images: Tensor, sigma: float) -> Tensor:
    """Blur `images` (..., H, W) by `sigma` pixels, renormalising the kernel at the borders."""

    def create_blur_matrix(size: int) -> Tensor:
        positions = torch.arange(size, device=images.device)
        distances = (positions[:, None] - positions) / sigma
        # Truncated, because the far tails are denormal numbers, which are slow.
        is_tail = distances.abs() > TRUNCATION_SIGMAS
        return (-distances.square() / 2).masked_fill(is_tail, -math.inf).softmax(1)

    return create_blur_matrix(images.shape[-2]) @ images @ create_blur_matrix(images.shape[-1]).T


def compute_whitening_matrix(deviations: Tensor, shrinkage: float) -> Tensor:
    """Return W (n, n) such that `vectors @ W` whitens the covariance of `deviations` (N, n).

    `shrinkage` times the covariance's mean eigenvalue is first added to its diagonal.
    """
    covariance = deviations.T @ deviations
    identity = torch.eye(len(covariance), device=covariance.device)
    scaled = covariance / covariance.diagonal().mean().clamp_min(1e-12)
    factor = torch.linalg.cholesky(scaled + shrinkage * identity, upper=True)
    whitener: Tensor = torch.linalg.solve_triangular(factor, identity, upper=True)
    return whitener
