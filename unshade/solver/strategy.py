"""The solver's stages on a graph of superpixels (§3), which both strategies share.

The CRF and IRLS estimate the shading that remains in a guide image. A strategy defines the guide,
the labels and the IRLS problem.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from unshade.solver.config import SolverConfig
from unshade.solver.crf import compute_penalties, run_mean_field
from unshade.solver.filters import inpaint_push_pull
from unshade.solver.irls import solve_irls
from unshade.solver.landmarks import choose_landmarks
from unshade.solver.network import Analysis
from unshade.solver.nystrom import Factors, factorise_comparisons
from unshade.solver.preprocess import WorkingPhoto, scale_to_working_size
from unshade.solver.strokes import StrokeSamples, apply_strokes
from unshade.solver.superpixels import compute_superpixels

MIN_LINEAR = 1e-4
MIN_CLUSTERED_LOG = -6.0  # darker detail is noise, which must not shape the superpixels
MIN_SUPPORT = 1e-3


@dataclass(frozen=True)
class Labelling:
    """The CRF's result for N nodes."""

    label: Tensor
    """(N,), each node's most probable label."""
    levels: Tensor
    """(N, C), each node's expected log reflectance."""
    support: Tensor
    """(N,), from 0 to 1: how well the landmarks cover the node's material."""


class Strategy(ABC):
    """The solve of one working photo.

    A level is what the solver estimates for a node: C channels of log reflectance.

    Attributes:
        guide: (3, h, w) log colour.
        nodes: The superpixels of `guide`.
        colours: (N, 3), the mean of `guide` in each node.
        levels: (N, C), the levels of `colours`.
        area_fractions: (N,), each node's share of the included pixels.
        constraint_weights: (N,), from 0 to 1 where strokes override the pairwise prior.
    """

    def __init__(
        self,
        photo: WorkingPhoto,
        analysis: Analysis | None,
        config: SolverConfig,
        strokes: tuple[StrokeSamples, ...] = (),
    ) -> None:
        self.analysis, self.config = analysis, config
        # Pure black carries no information about its material.
        is_lit = photo.mask & (photo.linear.amax(0) > 0)
        weight = (is_lit | ~is_lit.any()).float()
        self.guide, self._has_strokes = self.create_guide(photo), bool(strokes)
        if strokes:
            self.guide, constraint_map = apply_strokes(strokes, self.guide, photo)
        cell_size = scale_to_working_size(config.superpixel_size, weight)
        self.nodes = compute_superpixels(self.guide.clamp(min=MIN_CLUSTERED_LOG), weight, cell_size)
        self.colours = self.nodes.average(self.guide)
        self.levels = self.convert_to_levels(self.colours)
        self.area_fractions = self.nodes.area / self.nodes.area.sum()
        self.constraint_weights = torch.zeros_like(self.nodes.area)
        if strokes:
            self.constraint_weights = (2 * self.nodes.average(constraint_map)[:, 0]).clamp(max=1)

    def compute_factors(self) -> Factors:
        """Compare the landmarks with every node, and factorise the comparison matrix."""
        assert self.analysis is not None, "the pairwise prior needs a network"
        centres, config = self.nodes.centres, self.config
        landmarks = choose_landmarks(centres, self.nodes.area)
        features = self.analysis.describe(centres.long() // 2 * 2)  # even pixels cost less
        scores = self.analysis.compare(features[landmarks], features)
        scores[..., 0].pow_(config.affinity_exponent)
        positions = centres / (config.spatial_bandwidth * math.hypot(*self.guide.shape[1:]))
        decay = torch.cdist(positions[landmarks], positions).square_().neg_().exp_()
        # A constrained node neither sends nor receives messages.
        is_free = 1 - self.constraint_weights
        decay *= is_free[landmarks, None] * is_free
        return factorise_comparisons(
            scores * decay[..., None], landmarks, config.eigenvalue_threshold
        )

    def label_nodes(self, factors: Factors) -> Labelling:
        """Run mean field under the data-driven prior (Eq. 4)."""
        config, area_fractions = self.config, self.area_fractions[:, None]
        label_colours, unary = self.create_palette()
        label_levels = self.convert_to_levels(label_colours)
        same, darker, brighter = compute_penalties(label_levels, config.order_margin)
        same = config.same_weight * same.clamp(max=config.same_truncation)
        darker, brighter = config.order_weight * darker.T, config.order_weight * brighter.T
        support = factors.coverage[:, None] ** (1 / config.affinity_exponent)
        same_gains = self.compute_same_gains(factors, support)

        def compute_pairwise_cost(marginals: Tensor) -> Tensor:
            for_same, for_darker, for_brighter = factors.filter(marginals * area_fractions)
            cost = (for_same @ same).mul_(same_gains)
            return cost.addmm_(for_darker, darker).addmm_(for_brighter, brighter)

        marginals = run_mean_field(unary, compute_pairwise_cost, config.mean_field_iterations)
        label_levels = self.refine_labels(label_levels, marginals * area_fractions * support)
        levels = marginals @ label_levels
        if self._has_strokes:
            levels = self._continue_shading(levels)
        return Labelling(marginals.argmax(1), levels, support[:, 0])

    def _continue_shading(self, levels: Tensor) -> Tensor:
        """Replace the constrained nodes' `levels` by those that extend the surrounding shading."""
        is_free = (self.nodes.area > 0) & (self.constraint_weights == 0)
        shading = (self.levels - levels).T.reshape(-1, *self.nodes.grid_shape)
        shading = inpaint_push_pull(shading, is_free.view(1, *self.nodes.grid_shape).float())
        return levels.lerp(self.levels - shading.flatten(1).T, self.constraint_weights[:, None])

    def run_irls(
        self, edges: Tensor, differences: Tensor, weights: Tensor, data: Tensor, areas: Tensor
    ) -> Tensor:
        """Call `solve_irls` with this configuration. `areas` weights `data`, in pixels."""
        config = self.config
        return solve_irls(
            edges,
            differences,
            weights,
            data,
            config.data_weight / config.superpixel_size * areas,
            linear_iterations=config.linear_iterations,
            huber_delta=config.huber_delta,
        )

    @abstractmethod
    def create_guide(self, photo: WorkingPhoto) -> Tensor:
        """Return the (3, h, w) log image from which the solver removes shading."""

    @abstractmethod
    def convert_to_levels(self, colours: Tensor) -> Tensor:
        """Return the (M, C) levels of (M, 3) log colours."""

    @abstractmethod
    def create_palette(self) -> tuple[Tensor, Tensor]:
        """Return the labels' (L, 3) log colours, and the (N, L) unary costs."""

    @abstractmethod
    def compute_unary_levels(self) -> Tensor:
        """Return the (N, C) levels that the unary term alone selects."""

    @abstractmethod
    def compute_same_gains(self, factors: Factors, support: Tensor) -> Tensor:
        """Return (N, 1) factors on the `same` messages, given the (N, 1) `support`."""

    @abstractmethod
    def refine_labels(self, label_levels: Tensor, memberships: Tensor) -> Tensor:
        """Return the labels' final (L, C) levels, given the nodes' (N, L) weighted marginals."""

    @abstractmethod
    def smooth_shading(self, labelling: Labelling) -> Tensor:
        """Return (N, C) levels near the CRF's that minimise shading differences across borders."""

    @abstractmethod
    def render_reflectance(self, levels: Tensor) -> Tensor:
        """Return the (3, h, w) log reflectance that has the (N, C) `levels` at the nodes."""
