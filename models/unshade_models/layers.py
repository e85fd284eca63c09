"""Building blocks of the decoder and its heads. Feature maps are (B, C, h, w), channels-last."""

import torch
from torch import Tensor, nn
from torch.nn import functional

MAX_FEATURE_RMS = 9.0


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.second(self.first(x).relu_())
        return residual.add_(x)


def project_to_channels_last(layer: nn.Conv2d, planes: Tensor) -> Tensor:
    """Apply a 1×1 `layer` to planar input, as a matrix product that transposes at no cost."""
    weight = layer.weight.flatten(1).T.expand(len(planes), -1, -1)
    assert layer.bias is not None
    projected = torch.baddbmm(layer.bias, planes.flatten(2).mT, weight)
    return torch.unflatten(projected, 1, planes.shape[2:]).movedim(3, 1)


def project_to_planar(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """Apply a 1×1 `layer` to channels-last input, and return planar float32 output."""
    weight = layer.weight.flatten(1).expand(len(x), -1, -1)
    assert layer.bias is not None
    projected = torch.baddbmm(layer.bias[:, None], weight, x.flatten(2))
    return torch.unflatten(projected, 2, x.shape[2:]).float()


def upsample_like(x: Tensor, reference: Tensor) -> Tensor:
    """Resize `x` bilinearly to the height and width of `reference`."""
    return functional.interpolate(x, reference.shape[-2:], mode="bilinear").to(x.dtype)


def clamp_rms(x: Tensor) -> Tensor:
    """Limit each position's RMS over channels, so that an outlier input cannot diverge."""
    excess = x.square().mean(1, keepdim=True) / MAX_FEATURE_RMS**2
    return x * torch.rsqrt(excess.clamp(min=1)).to(x.dtype)


def convert_to_opponent(rgb: Tensor) -> Tensor:
    """Return the grey, red–blue and green–magenta components of (B, 3, h, w) log RGB."""
    red, green, blue = rgb.unbind(1)
    return torch.stack([(red + green + blue) / 3, red - blue, 2 * green - red - blue], dim=1)
