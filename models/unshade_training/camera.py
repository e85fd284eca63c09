"""Simulating a camera on a batch of radiance images."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from unshade_models.image_ops import encode_srgb
from unshade_training.sampling import Sampler

TARGET_EXPOSURE = 0.19
JPEG_BLOCK = 8


def decode_srgb(encoded: Tensor) -> Tensor:
    """Return linear light from sRGB values between 0 and 1."""
    return torch.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def blur_image(images: Tensor, stride: int, size: int = 3) -> Tensor:
    """Low-pass (B, C, H, W) `images` by a `size`-tap box filter at 1 / `stride` of their size."""
    small = functional.avg_pool2d(images, stride)
    small = functional.avg_pool2d(small, size, 1, size // 2, count_include_pad=False)
    return functional.interpolate(small, images.shape[2:], mode="bilinear")


def simulate_camera(
    diffuse: Tensor, specular: Tensor, valid_mask: Tensor, is_colour: Tensor
) -> tuple[Tensor, Tensor]:
    """Apply exposure, glare, a tone curve, noise, sharpening, JPEG and 8-bit quantisation.

    Args:
        diffuse: (B, 3, H, W) linear radiance. H and W are multiples of 16.
        specular: The same shape.
        valid_mask: (B, 1, H, W), 1 for the pixels that the exposure meters.
        is_colour: (B, 1, 1, 1), false for a black-and-white photo.

    Returns:
        The photos in linear light, and the (B, 1, H, W) specular fraction of each pixel.
    """
    sampler, radiance = Sampler(diffuse), diffuse + specular
    exposure = _meter_exposure(radiance, valid_mask) * sampler.draw_normal(0.42).exp()
    diffuse, radiance = diffuse * exposure, radiance * exposure
    glare = blur_image(radiance.clamp(max=12), 8, 7) * valid_mask * sampler.draw_sparse(0.3, 0.05)
    both = _apply_tone_curve(torch.stack([radiance, diffuse]) + glare, sampler)
    brightness, diffuse_brightness = both.mean(2, keepdim=True)
    fraction = ((brightness - diffuse_brightness) / (brightness + 3e-3)).clamp(0, 1)

    underexposed = sampler.draw_uniform(0.15, 1)
    gain = underexposed.where(sampler.draw_bernoulli(0.1), sampler.draw_uniform(0.9, 1.12))
    encoded = encode_srgb(both[0] * gain)
    noise = torch.randn_like(brightness) + 0.4 * is_colour * torch.randn_like(encoded)
    encoded = encoded + noise * sampler.draw_sparse(0.45, 0.12) ** 2 * (brightness > 2e-4)
    blurred = functional.avg_pool2d(encoded, 3, 1, 1, count_include_pad=False)
    encoded = encoded.lerp(blurred, -sampler.draw_sparse(0.3, 0.7)).clamp(0, 1)
    compressed = simulate_jpeg(encoded, sampler.draw_uniform(0.05, 0.55))
    encoded = compressed.where(sampler.draw_bernoulli(0.4), encoded).clamp(0, 1)
    return decode_srgb((encoded * 255).round() / 255).nan_to_num(0.0), fraction.nan_to_num(0.0)


def simulate_jpeg(encoded: Tensor, strength: Tensor) -> Tensor:
    """Quantise the block DCT of (B, 3, H, W) sRGB images, with 4:2:0 chroma subsampling.

    A (B, 1, 1, 1) `strength` of 0.5 is about JPEG quality 75, and 0.1 about quality 95.
    """
    red, green, blue = encoded.split(1, dim=1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = functional.avg_pool2d(torch.cat([red - luma, blue - luma], dim=1), 2)
    luma, chroma = _quantise_blocks(luma, strength), _quantise_blocks(chroma, 2.3 * strength)
    chroma = functional.interpolate(chroma, luma.shape[2:], mode="bilinear")
    red, blue = (luma + chroma).split(1, dim=1)
    return torch.cat([red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue], dim=1)


def _quantise_blocks(planes: Tensor, strength: Tensor) -> Tensor:
    index = torch.arange(JPEG_BLOCK, device=planes.device, dtype=planes.dtype)
    basis = torch.cos(math.pi / JPEG_BLOCK * index[:, None] * (index + 0.5))
    basis = functional.normalize(basis, dim=1)
    basis = (basis[:, None, :, None] * basis[:, None]).reshape(JPEG_BLOCK**2, -1)
    step = (10 + 6 * (index[:, None] + index).flatten()) / 255 * strength[..., None]
    count, channel_count = planes.shape[:2]
    blocks = functional.pixel_unshuffle(planes, JPEG_BLOCK)
    blocks = blocks.reshape(count, channel_count, -1, *blocks.shape[2:]).movedim(2, 4)
    blocks = ((blocks @ basis.T / step).round() * step) @ basis
    return functional.pixel_shuffle(blocks.movedim(4, 2).flatten(1, 2), JPEG_BLOCK)


def _meter_exposure(radiance: Tensor, valid_mask: Tensor) -> Tensor:
    """Return the gain that brings the mean square root of unclipped brightness to the target."""
    root, weight = radiance[..., ::4, ::4].mean(1, keepdim=True).sqrt(), valid_mask[..., ::4, ::4]
    area = weight.sum((2, 3), keepdim=True) + 1
    gain = torch.ones_like(area)
    for ceiling in (math.inf, 1.3):
        level = ((root * gain).clamp(max=ceiling) * weight).sum((2, 3), keepdim=True) / area
        gain = gain * TARGET_EXPOSURE**0.5 / (level + 1e-4)
    return gain**2


def _apply_tone_curve(radiance: Tensor, sampler: Sampler) -> Tensor:
    """Map (..., B, 3, H, W) radiance to 0–1, by a plain clip or with a shoulder and a toe."""
    grey = radiance.mean(-3, keepdim=True)
    radiance = radiance.lerp(grey, -sampler.draw_sparse(0.3, 0.12)).clamp(1e-9, 1e3)
    contrasted = 0.25 * (radiance / 0.25) ** sampler.draw_uniform(1, 1.25)
    exponent = sampler.draw_uniform(1.5, 4)
    curved = 1.08 * contrasted * (1 + contrasted**exponent) ** (-1 / exponent)
    display = curved.where(sampler.draw_bernoulli(0.6), radiance).clamp(max=1)
    grey, toe = display.mean(-3, keepdim=True) + 1e-4, sampler.draw_sparse(0.35, 0.05)
    return display * grey / (grey + toe) * (1 + toe)
