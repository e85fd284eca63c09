"""Solving a photo that wraps around: pad it periodically, then blend the overlapping results."""

import torch
from torch import Tensor
from torch.nn import functional

from unshade.solver.preprocess import WorkingPhoto

MARGIN_DIVISOR = 8  # each margin is this fraction of a side
MAX_STRIDE = 4  # margins are a multiple of the stride of every map
NOISE_FLOOR = 0.025  # relative to the photo's mean
LIT_QUANTILE, LIT_TOLERANCE = 0.8, 0.3  # the lit area's log shading is at most this far below it
SMOOTH_SHADING_CYCLES = 2.5  # per tile
# Finer log shading is kept as the overall deviation, or its own magnitude, crosses these ranges.
OVERALL_SHADING_RAMP, LOCAL_SHADING_RAMP = (0.13, 0.2), (0.25, 0.5)
MIN_SHADOW_VARIANCE = 0.02  # of log shading; with less, the shadows' tint is not measurable
MAX_MEAN_REFLECTANCE, MIN_CHANNEL = 0.95, 1e-3


def get_margins(height: int, width: int) -> tuple[int, int]:
    """Return the x and y padding for a tileable working photo of this shape."""
    x, y = (side // (MARGIN_DIVISOR * MAX_STRIDE) * MAX_STRIDE for side in (width, height))
    return x, y


def pad_periodically(photo: WorkingPhoto, margins: tuple[int, int]) -> WorkingPhoto:
    """Extend `photo` on every side by its own opposite side."""
    x, y = margins
    planes = torch.cat([photo.linear, photo.mask[None]])
    padded = functional.pad(planes, (x, x, y, y), mode="circular")
    return WorkingPhoto(padded[:3], padded[3] > 0)


def blend_margins(image: Tensor, margins: tuple[int, int], padded_width: int) -> Tensor:
    """Crop a (C, rows, columns) map of the padded photo, cross-fading so that it is periodic."""
    stride = min((1, 2, 4), key=lambda stride: abs(image.shape[2] - padded_width / stride))
    for axis, margin in ((2, margins[0] // stride), (1, margins[1] // stride)):
        if margin:
            image = _blend_last_axis(image.transpose(axis, 2), margin).transpose(axis, 2)
    return image.contiguous()


def _blend_last_axis(image: Tensor, margin: int) -> Tensor:
    overlap = 2 * margin
    ramp = (torch.arange(overlap, device=image.device) + 0.5) / overlap
    seam = image[..., -overlap:].lerp(image[..., :overlap], ramp)
    return torch.cat([seam[..., margin:], image[..., overlap:-overlap], seam[..., :margin]], dim=-1)


def match_texture_colour(log_reflectance: Tensor, photo: WorkingPhoto) -> Tensor:
    """Return the (3, h, w) `log_reflectance` with the colour of the well-lit part of `photo`.

    A texture has no context that reveals its light, so the lit area is taken to be exposed and
    white-balanced correctly. The light's colour then varies only with its intensity, as that of sun
    and sky does, which keeps variations of hue in the reflectance.
    """
    light = photo.linear + (NOISE_FLOOR * photo.linear.mean() + 1e-12)
    log_shading = light.log() - log_reflectance
    intensity = (light.mean(0) / log_reflectance.exp().mean(0)).log()
    chroma = (log_shading - intensity)[:, photo.mask]
    intensity = _suppress_faint_shading(intensity.where(photo.mask, intensity[photo.mask].mean()))
    intensities = intensity[photo.mask]
    lit_intensity = intensities[::5].quantile(LIT_QUANTILE)
    is_lit = intensities > lit_intensity - LIT_TOLERANCE
    deviations = intensities - intensities.mean()
    tint = (chroma * deviations).mean(1)
    tint /= deviations.square().mean() + MIN_SHADOW_VARIANCE
    reflectance = light / ((1 + tint[:, None, None]) * (intensity - lit_intensity)).exp()
    lit_colour, lit_reflectance = (
        x[:, photo.mask][:, is_lit].mean(1)
        for x in (photo.linear + MIN_CHANNEL * light.mean(), reflectance)
    )
    gain = lit_colour / lit_reflectance * (MAX_MEAN_REFLECTANCE / lit_colour.max()).clamp(max=1)
    return (reflectance * gain[:, None, None]).log()


def _suppress_faint_shading(log_shading: Tensor) -> Tensor:
    """Remove the faint detail of a periodic (h, w) `log_shading`. On a flat map, it is pattern."""
    y, x = (torch.fft.fftfreq(n, 1 / n, device=log_shading.device) for n in log_shading.shape)
    response = torch.exp(-(((y[:, None] ** 2 + x**2) / SMOOTH_SHADING_CYCLES**2) ** 2))
    smooth: Tensor = torch.fft.ifft2(torch.fft.fft2(log_shading) * response).real
    detail = log_shading - smooth
    overall = _compute_ramp(log_shading.std(correction=0), *OVERALL_SHADING_RAMP)
    return smooth + detail * _compute_ramp(detail.abs(), *LOCAL_SHADING_RAMP).maximum(overall)


def _compute_ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
