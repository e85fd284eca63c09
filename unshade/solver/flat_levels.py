"""The paper's strategy: the guide is the photo, and each region gets one log intensity."""

import math

import torch
from torch import Tensor

from unshade.solver.labels import cluster_colours
from unshade.solver.nystrom import Factors
from unshade.solver.preprocess import WorkingPhoto
from unshade.solver.regions import find_connected_components
from unshade.solver.strategy import MIN_LINEAR, MIN_SUPPORT, Labelling, Strategy
from unshade.solver.sums import mean_by

PALETTE_BANDWIDTH = 0.005
INTENSITY_WEIGHT = 0.5  # in clustering, relative to chromaticity
# Comparisons determine no scale, so this quantile of the levels is set to this reflectance.
REFERENCE_QUANTILE, REFERENCE_REFLECTANCE = 0.9, 0.5


class FlatLevels(Strategy):
    """Merges nodes into regions by label, so its shapes depend on the photo's values."""

    def create_guide(self, photo: WorkingPhoto) -> Tensor:
        return photo.linear.clamp(min=MIN_LINEAR).log()

    def convert_to_levels(self, colours: Tensor) -> Tensor:
        return colours.exp().mean(1, keepdim=True).log()

    def create_palette(self) -> tuple[Tensor, Tensor]:
        linear, config = self.colours.exp(), self.config
        chromaticities = linear / linear.sum(1, keepdim=True)
        points = torch.cat([INTENSITY_WEIGHT * self.levels.exp(), chromaticities[:, :2]], dim=1)
        centres = cluster_colours(points, self.nodes.area, config.label_count, PALETTE_BANDWIDTH)
        palette = torch.cat([centres[:, 1:], 1 - centres[:, 1:].sum(1, keepdim=True)], dim=1)
        colours = (3 / INTENSITY_WEIGHT * centres[:, :1] * palette).clamp(min=MIN_LINEAR).log()
        return colours, config.unary_weight * (chromaticities[:, None] - palette).abs().sum(2)

    def compute_unary_levels(self) -> Tensor:
        colours, unary = self.create_palette()
        return self.convert_to_levels(colours)[unary.argmin(1)]

    def compute_same_gains(self, factors: Factors, support: Tensor) -> Tensor:
        return torch.ones_like(support)

    def refine_labels(self, label_levels: Tensor, memberships: Tensor) -> Tensor:
        return label_levels

    def smooth_shading(self, labelling: Labelling) -> Tensor:
        edges, lengths = self.nodes.find_borders()
        edges, lengths = edges[:, lengths > 0], lengths[lengths > 0]
        is_border = torch.ne(*labelling.label[edges]) | (self.constraint_weights[edges] > 0.5).any(
            0
        )
        roots = find_connected_components(edges[:, ~is_border], len(self.levels))
        unique_roots, region = roots.unique(return_inverse=True)
        areas = self.nodes.area * (labelling.support + MIN_SUPPORT)
        data, areas = mean_by(region, labelling.levels, areas, len(unique_roots))
        edges, lengths = edges[:, is_border], lengths[is_border]
        differences = torch.sub(*self.levels[edges])
        return self.run_irls(region[edges], differences, lengths, data, areas)[region]

    def render_reflectance(self, levels: Tensor) -> Tensor:
        reference = levels[self.nodes.area > 0].quantile(REFERENCE_QUANTILE)
        levels = levels + math.log(REFERENCE_REFLECTANCE) - reference
        return self.guide - self.guide.exp().mean(0).log() + self.nodes.interpolate(levels)
