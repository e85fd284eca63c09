"""The head that predicts geometry and gloss."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from unshade_models.layers import (
    ResidualBlock,
    clamp_rms,
    project_to_channels_last,
    project_to_planar,
    upsample_like,
)

WIDTHS = (16, 32, 64, 96)  # at 1/2, 1/4, 1/8 and 1/16 of the photo's size
PRIOR_LOGIT = -2.5  # most pixels are neither background nor highlight


class Surface(NamedTuple):
    """Surface maps of an (h, w) image. All but `specular` are (C, ⌈h / 2⌉, ⌈w / 2⌉)."""

    normals: Tensor
    """Unit vectors in camera space: x right, y up, z towards the viewer."""
    log_depth: Tensor
    """Natural logarithm of the distance along the optical axis, up to an additive constant."""
    background: Tensor
    """Probability of sky or empty background, where normals and depth are undefined."""
    gloss: Tensor
    """Strength of the material's specular lobe, from 0 (matte) to 1."""
    specular: Tensor
    """(1, h, w), the fraction of the pixel's mean RGB radiance that is specular."""


class SurfaceHead(nn.Module):
    """A narrow feature pyramid on the backbone's tokens, the U-Net's features and the shading."""

    def __init__(self, pyramid_widths: Sequence[int], token_width: int) -> None:
        super().__init__()
        self.tokens = nn.Conv2d(token_width, WIDTHS[-1], 1)
        self.layers = nn.Conv2d(6, WIDTHS[0], 1)
        self.lateral = nn.ModuleList(
            nn.Conv2d(a, b, 1) for a, b in zip(pyramid_widths, WIDTHS, strict=True)
        )
        self.blocks = nn.ModuleList(ResidualBlock(width) for width in WIDTHS)
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.output = nn.Conv2d(WIDTHS[0], 10, 1)
        nn.init.normal_(self.output.weight, std=0.03)

    def forward(
        self, pyramid: list[Tensor], tokens: Tensor, log_photo: Tensor, log_shading: Tensor
    ) -> Surface:
        """Return the maps with a leading batch axis. The images are (B, 3, H, W)."""
        skips = [lateral(x) for lateral, x in zip(self.lateral, pyramid, strict=True)]
        images = torch.cat([functional.avg_pool2d(x, 2) for x in (log_photo, log_shading)], dim=1)
        skips[0] = skips[0] + project_to_channels_last(self.layers, images)
        x = clamp_rms(self.blocks[3](skips[3] + upsample_like(self.tokens(tokens), skips[3])))
        for level in (2, 1, 0):
            x = self.blocks[level](skips[level] + upsample_like(self.up[level](x), skips[level]))
        outputs = project_to_planar(self.output, x)
        normals, log_depth, background, gloss, specular = outputs.split([3, 1, 1, 1, 4], dim=1)
        return Surface(
            normals * torch.rsqrt(normals.square().sum(1, keepdim=True) + 1e-6),
            log_depth,
            torch.sigmoid(background + PRIOR_LOGIT),
            torch.sigmoid(gloss),
            torch.sigmoid(functional.pixel_shuffle(specular, 2) + PRIOR_LOGIT),
        )
