"""Image operations that the networks and the solver share."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad


def resize_image(image: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A (C, H, W) image at another size, filtered so that shrinking doesn't alias."""
    if image.shape[1:] == shape:
        return image
    return interpolate(image[None], shape, mode="bilinear", antialias=True)[0]


def compute_gradients(image: Tensor) -> tuple[Tensor, Tensor]:
    """Steps to the next column and the next row, zero at the far edges."""
    return pad(image.diff(dim=-1), (0, 1)), pad(image.diff(dim=-2), (0, 0, 0, 1))


def encode_srgb(linear: Tensor) -> Tensor:
    """Linear light as sRGB values from 0 to 1, which is what networks are fed."""
    linear = linear.clamp(0, 1)
    curved = linear.clamp(min=0.0031308).log_().div_(2.4).exp_()  # several times as fast as a power
    return torch.minimum(linear * 12.92, curved.mul_(1.055).sub_(0.055))
