"""The hand-designed prior of Bell, Bala and Snavely (2014), run through our solver (§3)."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from unshade.registry import SOLVER_CONFIGS
from unshade.solver.crf import compute_penalties, run_mean_field
from unshade.solver.flat_levels import FlatLevels
from unshade.solver.preprocess import WorkingPhoto
from unshade.solver.strategy import Labelling
from unshade.solver.sums import mean_by
from unshade_models.four_stream import FourStreamNetwork

ITERATION_INDICES = (0, 1, 3, 8, 24)  # a subset of their 25; the index sets the blur
MEAN_FIELD_ITERATIONS = 4
PAIRWISE_WEIGHT, ABSOLUTE_SHADING_WEIGHT, SMOOTH_SHADING_WEIGHT = 10_000, 500, 20_000
POSITION_SIGMA, INTENSITY_SIGMA, CHROMATICITY_SIGMA = 0.1, 0.1, 0.025
TARGET_SHADING = 0.5
MAX_SQUARED_DISTANCE = 60  # keeps denormal numbers, which are slow, out of the matrix products


def compute_bell_reflectance(photo: WorkingPhoto) -> Tensor:
    """Return (3, h, w) log reflectance, by alternating mean field and IRLS."""
    # Their IRLS has only the smoothness term.
    config = replace(SOLVER_CONFIGS[FourStreamNetwork.architecture], data_weight=0)
    strategy = FlatLevels(photo, None, config)
    areas = strategy.area_fractions
    positions = strategy.nodes.centres / math.hypot(*photo.mask.shape)
    kernel = _compute_bilateral_kernel(positions, strategy.colours.exp(), areas)
    colours = strategy.create_palette()[0]
    shading = None
    for index in ITERATION_INDICES:
        label_levels = strategy.convert_to_levels(colours)
        shading_by_label = strategy.levels - label_levels.T
        unary = ABSOLUTE_SHADING_WEIGHT * (shading_by_label - math.log(TARGET_SHADING)).abs()
        if shading is not None:
            target = _blur_nodes(shading, positions, areas, POSITION_SIGMA / (1 + index))
            unary += SMOOTH_SHADING_WEIGHT * (shading_by_label - target).square()
        penalties = PAIRWISE_WEIGHT * colours.shape[1] * compute_penalties(colours, 0)[0]
        pairwise = partial(_compute_messages, kernel, penalties)
        label = run_mean_field(unary, pairwise, MEAN_FIELD_ITERATIONS).argmax(1)
        labelling = Labelling(label, label_levels[label], torch.ones_like(areas))
        levels = strategy.smooth_shading(labelling)
        offsets = mean_by(label, levels - labelling.levels, strategy.nodes.area, len(colours))[0]
        colours = colours + offsets
        shading = strategy.levels - (label_levels + offsets)[label]
    return strategy.render_reflectance(levels)


def _compute_messages(kernel: Tensor, penalties: Tensor, marginals: Tensor) -> Tensor:
    return kernel @ marginals @ penalties


def _compute_gaussian(first: Tensor, second: Tensor) -> Tensor:
    return torch.cdist(first, second).square_().clamp_(max=MAX_SQUARED_DISTANCE).div_(-2).exp_()


def _compute_bilateral_kernel(positions: Tensor, linear: Tensor, areas: Tensor) -> Tensor:
    """Return the (N, N) symmetrically normalised Gaussian kernel, weighted by node area."""
    intensity = linear.mean(1, keepdim=True) / INTENSITY_SIGMA
    chromaticity = linear[:, :2] / linear.sum(1, keepdim=True) / CHROMATICITY_SIGMA
    features = torch.cat([positions / POSITION_SIGMA, intensity, chromaticity], dim=1)
    kernel = _compute_gaussian(features, features)
    scale = (kernel @ areas + 1e-9).rsqrt()
    return kernel.mul_(scale[:, None]).mul_(scale * areas)


def _blur_nodes(values: Tensor, positions: Tensor, areas: Tensor, sigma: float) -> Tensor:
    """Blur (N, 1) `values`: splat them onto a grid and slice it, each with half the variance."""
    spacing = sigma / math.sqrt(2)
    weights_x, weights_y = (
        _compute_gaussian(
            axis, torch.arange(-3, float(axis.max()) + 3, device=axis.device)[:, None]
        )
        for axis in (positions / spacing).split(1, dim=1)
    )
    grid = weights_y.T @ (torch.stack([values[:, 0] * areas, areas])[..., None] * weights_x)
    sums: Tensor = (weights_y @ grid * weights_x).sum(2, keepdim=True)
    return sums[0] / (sums[1] + 1e-12)
