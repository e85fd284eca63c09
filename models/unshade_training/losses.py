"""The loss terms of the default model. Images are (B, C, H, W), and masks (B, 1, H, W)."""

import torch
from torch import Tensor
from torch.nn import functional

from unshade_models.decoder import Prediction, compute_pairwise_probabilities
from unshade_models.surface import Surface
from unshade_training.batches import TrainingBatch, align_pairs, downsample_mask

MIN_ALBEDO = 0.015
PAIR_POINT_COUNT = 256
# The RMS difference in log albedo within which two points count as the same reflectance.
SAME_TOLERANCE, SAME_MATERIAL_TOLERANCE = 0.12, 0.19
PATTERN_THRESHOLD = 0.08  # a deviation in log albedo from the material's mean
HIGHLIGHT_FRACTION, HIGHLIGHT_RADIANCE = 0.2, 0.08  # a visible highlight exceeds both


def compute_reflectance_losses(prediction: Prediction, batch: TrainingBatch) -> dict[str, Tensor]:
    """Return the weighted terms for the reflectance, the pairwise head and the pattern head."""
    truth, mask = batch.albedo.clamp(min=MIN_ALBEDO).log(), batch.valid_mask
    error = prediction.reflectance - truth
    small_error, small_truth = (functional.avg_pool2d(x, 4) for x in (error, truth))
    small_mask = downsample_mask(mask, 4)
    gain = _compute_masked_mean(small_error.mean(1, keepdim=True), small_mask)
    first, second = align_pairs(error - gain)
    coarse = sum(_compute_gradient_loss(small_error, small_mask, s, 0.7) for s in (1, 3, 9))
    material = batch.material[..., 1::4, 1::4]
    losses = {
        "level": _compute_l1_l2(small_error - gain, small_mask, 0.6) + 0.15 * gain.abs().mean(),
        "consistency": 0.5 * _compute_l1_l2(first - second, align_pairs(mask)[0], 0.5),
        "texture": 2.5 * _compute_gradient_loss(error, mask, 1, 3.5)
        + 3 * _compute_contrast_loss(error, truth, mask),
        "shape": 0.5 * coarse + 2 * _compute_contrast_loss(small_error, small_truth, small_mask),
        **_compute_pair_losses(prediction.features, small_error, small_truth, material, small_mask),
    }
    if prediction.pattern is not None:
        target = _compute_pattern_target(prediction.features.detach(), small_truth, small_mask)
        entropy = _compute_cross_entropy(functional.avg_pool2d(prediction.pattern, 2), target)
        losses["pattern"] = 0.1 * (entropy * downsample_mask(small_mask, 2)).mean()
    return losses


def get_true_surface(batch: TrainingBatch) -> Surface:
    """Return the ground truth of `batch` at the resolutions of the surface head."""
    geometry = functional.avg_pool2d(batch.geometry, 2)
    normals, log_depth, background, gloss = geometry.split([3, 1, 1, 1], dim=1)
    return Surface(normals, log_depth, background, gloss, batch.specular_fraction)


def compute_surface_losses(predicted: Surface, truth: Surface, photos: Tensor) -> dict[str, Tensor]:
    """Return the weighted terms for the surface head on linear `photos`."""
    mask = (truth.background < 0.1).float()
    normal_error, depth_error = (
        predicted.normals - truth.normals,
        predicted.log_depth - truth.log_depth,
    )
    depth_error = depth_error - _compute_masked_mean(depth_error, mask)
    brightness = photos.mean(1, keepdim=True)
    # Unweighted, faint sheen on dark materials dominates, and highlights are never predicted.
    weight = 0.3 + 2 * brightness + 5 * find_highlights(truth.specular, brightness)
    specular_entropy = _compute_cross_entropy(predicted.specular, truth.specular)
    return {
        "normals": 1.5 * _compute_l1_l2(normal_error, mask)
        + _compute_gradient_loss(normal_error, mask, 1),
        "depth": 0.6 * _compute_l1_l2(depth_error, mask)
        + 0.5 * sum(_compute_gradient_loss(depth_error, mask, span) for span in (2, 12)),
        "background": 0.3 * _compute_cross_entropy(predicted.background, truth.background).mean(),
        "gloss": 0.1 * (_compute_cross_entropy(predicted.gloss, truth.gloss) * mask).mean(),
        "specular": 1.2 * (specular_entropy * weight).mean()
        + _compute_gradient_loss(predicted.specular - truth.specular, weight.sqrt(), 2),
    }


def find_highlights(specular_fraction: Tensor, brightness: Tensor) -> Tensor:
    """Return where the specular light is a visible highlight, given the photo's mean RGB."""
    radiance = specular_fraction * brightness
    return (specular_fraction > HIGHLIGHT_FRACTION) & (radiance > HIGHLIGHT_RADIANCE)


def _compute_masked_mean(images: Tensor, mask: Tensor) -> Tensor:
    return (images * mask).sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + 1)


def _compute_l1_l2(error: Tensor, mask: Tensor, l2_weight: float = 0.0) -> Tensor:
    """Mean absolute error, which keeps flat paint flat, plus some squared error for outliers.

    Each image is normalised by its own valid area, softened, so that small objects count too.
    """
    size = error.abs()
    loss = (size * (1 + l2_weight * size.clamp(max=1.5)) * mask).mean((1, 2, 3))
    return (loss / (0.8 * mask.mean((1, 2, 3)) + 0.2)).mean()


def _compute_cross_entropy(probability: Tensor, target: Tensor) -> Tensor:
    return -target * (probability + 1e-5).log() - (1 - target) * (1 + 1e-5 - probability).log()


def _compute_gradient_loss(error: Tensor, mask: Tensor, span: int, l2_weight: float = 0) -> Tensor:
    grad_y = error[..., span:, :] - error[..., :-span, :]
    grad_x = error[..., span:] - error[..., :-span]
    loss_y = _compute_l1_l2(grad_y, mask[..., span:, :] * mask[..., :-span, :], l2_weight)
    return loss_y + _compute_l1_l2(grad_x, mask[..., span:] * mask[..., :-span], l2_weight)


def _compute_contrast_loss(error: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """Penalise gradients weaker than the true ones, or uncertain texture goes to the shading."""
    error, truth = error.mean(1, keepdim=True), truth.mean(1, keepdim=True)
    loss_y, loss_x = (
        (-error.diff(dim=axis) * (12 * truth.diff(dim=axis)).clamp(-1, 1)).relu() for axis in (2, 3)
    )
    mask_y, mask_x = mask[..., 1:, :] * mask[..., :-1, :], mask[..., 1:] * mask[..., :-1]
    return _compute_l1_l2(loss_y, mask_y) + _compute_l1_l2(loss_x, mask_x)


def _compute_similarity(first: Tensor, second: Tensor, tolerance: Tensor | float) -> Tensor:
    """Return a (B, K, N) Gaussian kernel between (B, K, 3) and (B, N, 3) log colours."""
    distance = (first[:, :, None] - second[:, None]).square().mean(3)
    return torch.exp(-(distance / (2 * tolerance**2)).clamp(max=30))


def _sample_indices(weights: Tensor, count: int) -> Tensor:
    """Draw up to `count` columns of each row of `weights` without replacement (Gumbel top-k)."""
    keys = (weights + 1e-9) / -torch.rand_like(weights).clamp(1e-9, 1 - 1e-6).log()
    return keys.topk(min(count, weights.shape[1]), dim=1, sorted=False).indices


def _gather_points(images: Tensor, indices: Tensor) -> Tensor:
    """Return the (B, N, C) values at (B, N) flat pixel `indices`."""
    return images.flatten(2).gather(2, indices[:, None].expand(-1, images.shape[1], -1)).mT


def _compute_pair_losses(
    features: Tensor, error: Tensor, truth: Tensor, material: Tensor, mask: Tensor
) -> dict[str, Tensor]:
    """Return the head's cross-entropy and the error's spread in a material, on random pairs."""
    candidates = _sample_indices(mask.flatten(1), 3 * PAIR_POINT_COUNT)
    colours = _gather_points(truth, candidates)
    # Rare materials are favoured, or trim and small objects are never drawn.
    density = _compute_similarity(colours, colours[:, ::3], SAME_TOLERANCE).sum(2) + 1.5
    weights = density.rsqrt() * _gather_points(mask, candidates)[..., 0]
    points = candidates.gather(1, _sample_indices(weights, PAIR_POINT_COUNT))
    features, error, truth, material, mask = (
        _gather_points(x, points) for x in (features, error, truth, material, mask)
    )
    same_material = (material == material.mT) & (material > 0)
    tolerance = torch.where(same_material, SAME_MATERIAL_TOLERANCE, SAME_TOLERANCE)
    same, lightness = _compute_similarity(truth, truth, tolerance), truth.mean(2, keepdim=True)
    darker = (1 - same) * torch.sigmoid(20 * (lightness.mT - lightness))
    target = torch.stack([same, darker, 1 - same - darker], dim=3)
    log_probabilities = torch.log(compute_pairwise_probabilities(features, features) + 1e-3)
    grey_error, pair_mask = error.mean(2, keepdim=True), mask * mask.mT
    # Each point counts alike, so that small materials matter as much as walls.
    spread = ((grey_error - grey_error.mT).abs() * same * pair_mask).sum(2) / same.sum(2)
    return {
        "pairs": -0.7 * ((target * log_probabilities).sum(3) * pair_mask).mean(),
        "spread": 0.7 * spread.mean(),
    }


def _compute_pattern_target(features: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """Return, at half the resolution, whether averaging by predicted material alters the truth."""
    embedding, truth = (functional.avg_pool2d(x, 2) for x in (features[:, 1:], truth))
    query, key = embedding.flatten(2).mT, embedding[..., 1::3, 1::3].flatten(2)
    distance = (
        query.square().sum(2, keepdim=True) + key.square().sum(1, keepdim=True) - 2 * query @ key
    )
    weights = torch.exp(-2.5 * distance.clamp(0, 12))
    weights = weights * downsample_mask(mask, 2)[..., 1::3, 1::3].flatten(2)
    colours, total = truth.flatten(2).mT, weights.sum(2, keepdim=True)
    change = (weights @ truth[..., 1::3, 1::3].flatten(2).mT - total * colours) / (total + 0.3)
    return (1 - torch.exp(-change.square().mean(2) / PATTERN_THRESHOLD**2)).view_as(truth[:, :1])
