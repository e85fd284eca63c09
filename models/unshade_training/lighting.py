"""Random colours and strengths for a view's three light groups."""

import torch
from torch import Tensor
from torch.nn import functional

from unshade_training.sampling import Sampler

MIXES_PER_KIND = 8192


def compute_tint(warmth: Tensor, green: Tensor, dim: int = -1) -> Tensor:
    """Return RGB gains along `dim`. A `warmth` of 1 is about a 3000 K lamp seen in daylight."""
    return torch.cat([0.45 * warmth, green, -0.75 * warmth], dim=dim).exp()


def create_light_mixes() -> Tensor:
    """Return (kind, mix, group, RGB) weights for rooms, sunlit rooms, studios and outdoors."""
    generator = torch.Generator().manual_seed(0)

    def draw_uniform(low: float = 0, high: float = 1, groups: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(MIXES_PER_KIND, groups, 1, generator=generator)

    def draw_tint(low: float, high: float, green: float = 0.07, groups: int = 1) -> Tensor:
        return compute_tint(draw_uniform(low, high, groups), draw_uniform(-green, green, groups))

    def draw_key_light(first_probability: float) -> Tensor:
        """Return a mask of the group that is certain to be on."""
        index = (draw_uniform() > first_probability) * (1 + (draw_uniform() < 0.45))
        return index == torch.arange(3)[:, None]

    def mix_room(daylight_probability: float) -> Tensor:
        strengths = draw_uniform(-1.5, 1.2, 3).exp() * (0.02 + (draw_uniform(groups=3) < 0.45))
        lamps = draw_tint(-0.1, 1.35).where(draw_uniform() < 0.85, draw_tint(0.8, 2.4, 0.22))
        tints = torch.cat([draw_tint(-0.4, 0.2), lamps, lamps * draw_tint(-0.1, 0.4)], dim=1)
        return tints * strengths.masked_fill(draw_key_light(daylight_probability), 1)

    studio = draw_uniform(groups=3) * (draw_uniform(groups=3) < 0.35)
    studio = studio.masked_fill(draw_key_light(1 / 3), 1)
    studio = studio * draw_tint(-0.3, 0.9, groups=3) ** (0.15 + 0.85 * (draw_uniform() < 0.3))
    sky = draw_tint(-0.75, 0, 0.05) * draw_uniform(-2.6, -0.3).exp()
    sun = draw_tint(0, 0.35, 0.04).where(draw_uniform() < 0.8, draw_tint(0.2, 1, 0.04))
    suns = sun * draw_key_light(0)[:, 1:] * (draw_uniform() < 0.85)
    return torch.stack([mix_room(0.45), mix_room(0.7), studio, torch.cat([sky, suns], dim=1)])


def sample_light_field(images: Tensor) -> Tensor:
    """Return smooth (B, 3, H, W) gains for `images`: uneven light, a colour cast and vignetting."""
    sampler, (count, _, height, width) = Sampler(images), images.shape
    coarse = torch.randn(count, 2, 3, 3, device=images.device)
    level, warmth = functional.interpolate(coarse, (height, width), mode="bilinear").split(1, dim=1)
    warmth = warmth * sampler.draw_uniform(0, 0.1) + sampler.draw_normal(0.07)
    warmth = warmth + sampler.draw_sparse(0.08, 1)
    y, x = (torch.linspace(-1, 1, side, device=images.device) ** 2 for side in (height, width))
    level = 0.6 * level * sampler.draw_uniform() ** 2 - sampler.draw_uniform(0, 0.3) * (
        x + y[:, None]
    )
    tint = compute_tint(warmth, sampler.draw_normal(0.025).expand_as(warmth), dim=1)
    return torch.exp(level) * tint
