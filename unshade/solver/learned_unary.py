"""The strategy for a network that estimates reflectance. The estimate's texture is preserved."""

import torch
from torch import Tensor

from unshade.solver.labels import cluster_colours
from unshade.solver.nystrom import Factors
from unshade.solver.preprocess import WorkingPhoto
from unshade.solver.strategy import MIN_SUPPORT, Labelling, Strategy
from unshade_models.image_ops import compute_gradients, resize_image

PALETTE_BANDWIDTH = 0.06
MATERIAL_CONTRAST = 0.3  # a difference in log reflectance that indicates another material
MIN_EDGE_WEIGHT = 0.03
SMALL_MATERIAL_AREA = 0.004  # the fraction of the photo at which `same` messages are halved
HALF_WEIGHT_ROUGHNESS = 0.03  # the mean gradient at which a node's data weight is halved
TYPICAL_PATTERN_PROBABILITY = 0.6
HALF_WEIGHT_PATTERN_ODDS = 8
LABEL_PRIOR_WEIGHT = 1e-7


class LearnedUnary(Strategy):
    """Corrects the estimate's colour in each node. No shape depends on the photo's values."""

    def create_guide(self, photo: WorkingPhoto) -> Tensor:
        assert self.analysis is not None
        assert self.analysis.estimate is not None
        return self.analysis.estimate

    def convert_to_levels(self, colours: Tensor) -> Tensor:
        return colours

    def create_palette(self) -> tuple[Tensor, Tensor]:
        config = self.config
        palette = cluster_colours(
            self.colours, self.nodes.area, config.label_count, PALETTE_BANDWIDTH
        )
        return palette, torch.cdist(self.colours, palette).square_().mul_(config.unary_weight / 3)

    def compute_unary_levels(self) -> Tensor:
        return self.levels

    def compute_same_gains(self, factors: Factors, support: Tensor) -> Tensor:
        # Normalising by area makes a small material as uniform as a large one.
        material_area = factors.filter(self.area_fractions[:, None])[0].relu()
        return support / (material_area + SMALL_MATERIAL_AREA)

    def refine_labels(self, label_levels: Tensor, memberships: Tensor) -> Tensor:
        # Each label takes its members' mean colour, so that a small palette costs no accuracy.
        totals = torch.addmm(label_levels, memberships.T, self.levels, beta=LABEL_PRIOR_WEIGHT)
        return totals / (memberships.sum(0)[:, None] + LABEL_PRIOR_WEIGHT)

    def smooth_shading(self, labelling: Labelling) -> Tensor:
        edges, lengths = self.nodes.find_borders()
        # The size of a difference between two materials is the estimate's least reliable part.
        contrast = torch.sub(*labelling.levels[edges]).square().mean(1)
        weights = lengths * torch.exp(-contrast / MATERIAL_CONTRAST**2).clamp(min=MIN_EDGE_WEIGHT)
        areas = self.nodes.area * (labelling.support + MIN_SUPPORT) * self._compute_uniformity()
        differences = torch.sub(*self.levels[edges])
        return self.run_irls(edges, differences, weights, labelling.levels, areas)

    def render_reflectance(self, levels: Tensor) -> Tensor:
        return self.guide + self.nodes.interpolate(levels - self.levels)

    def _compute_uniformity(self) -> Tensor:
        """Return (N,) weights from 0 in a pattern, which the CRF would flatten, to 1 elsewhere."""
        assert self.analysis is not None
        grad_x, grad_y = compute_gradients(self.guide.mean(0, keepdim=True))
        roughness = self.nodes.average(grad_x.abs() + grad_y.abs())[:, 0]
        if self.analysis.pattern is None:
            return torch.reciprocal(1 + (roughness / HALF_WEIGHT_ROUGHNESS).square())
        # An uncertain pattern map misses faint weaves, so it scales the measured roughness too.
        pattern = self.nodes.average(resize_image(self.analysis.pattern, self.guide.shape[1:]))[
            :, 0
        ]
        roughness = roughness * pattern / (HALF_WEIGHT_ROUGHNESS * TYPICAL_PATTERN_PROBABILITY)
        odds = pattern / (1 - pattern).clamp(min=1e-3)
        return torch.reciprocal(1 + roughness.square() + (odds / HALF_WEIGHT_PATTERN_ODDS).square())
