"""A working-size model of the shading, from which the layers follow at any resolution.

Near each pixel, log shading = offset + slope × log brightness (a guided filter; He, Sun and Tang
2010). The slope is near 1 on a shadow's edge and near 0 on texture, so detail that is too fine for
the working photo joins the layer that received the detail around it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from unshade.solver.cuda_graphs import Outputs, run_stages
from unshade.solver.filters import blur_image, inpaint_push_pull
from unshade.solver.preprocess import WorkingPhoto

BLACK_LEVEL = 1e-4  # a third of an 8-bit level
NOISE_LEVEL = 0.025  # relative to the mean; darker detail is kept out of the reflectance
REGULARISATION_WEIGHT = 0.03
DARK_REFLECTANCE = 0.15
MIN_VARIANCE = 1e-4  # of log brightness; fainter detail counts as texture
SLOPE_GAIN, SLOPE_OFFSET = 1.8, -0.7  # the network hedges, so push the slope towards 0 or 1
CLIPPING_ONSET = 0.85  # relative to the peak; above it a camera desaturates colours
SPECULAR_ONSET, SPECULAR_GAIN = 0.1, 5.0  # a lower specular fraction is sheen, not a highlight
WEAK_CHANNEL = 0.5  # relative to the mean of a reflectance's channels
# The brightest shading is clipped, so that a few glints don't darken the whole shading file.
CLIPPED_FRACTION, CLIPPED_HIGHLIGHT_FRACTION = 0.005, 0.0003
MAX_HIGHLIGHT_SHADING = 10.0  # relative to the peak, so a clipped white has a reflectance of 0.1
MONOCHROME_SATURATION, GLOBAL_SATURATION_GAIN = 0.04, 4.0
BACKGROUND_LEVEL = 20  # in black levels: JPEG ringing next to a pure black background
BACKGROUND_SHADING = 0.3  # at least, relative to the peak
BACKGROUND_RADIUS, RIM_RADIUS = 9, 2
MIN_BLACK_BORDER = 0.3
RINGING_FRACTION, SILHOUETTE_FRACTION = 0.05, 0.3  # of the mean within those radii
PADDING = 4  # the total radius of the filters that make the slope, plus 1 for interpolation


@dataclass(frozen=True)
class ShadingModel:
    """The model of one photo. Levels are in its linear units."""

    planes: Tensor
    """(5, h + 2, w + 2) with a border of 1: three log2 offsets, the slope, a bias correction."""
    black: float
    """Darker samples are raised to this."""
    noise: float
    ceiling: float
    """The highest shading, except where the photo itself is brighter."""

    def compute_layers(self, light: Tensor, planes: Tensor, grey: bool) -> tuple[Tensor, Tensor]:
        """Return a reflectance of at most 1, and a shading, whose product is `light`.

        Noise must go to one layer, and is least visible in the darker one. So on a dark material,
        or in a channel that it barely reflects, the shading is regularised towards the model.

        Args:
            light: (3, rows, W) linear light. It is overwritten.
            planes: The (5, rows, W) interpolation of this model's `planes`.
            grey: Make the channels of the shading equal.
        """
        offset, slope, bias_correction = planes.split([3, 1, 1])
        brightness = _average_channels(light.clamp_(min=self.black))
        noisy_brightness = brightness + self.noise
        modelled = offset.addcmul(slope, noisy_brightness.log2()).exp2_()
        reflectance = (light + self.noise).div_(modelled)
        lightness, peak = _average_channels(reflectance), _maximise_channels(light)
        if grey:
            shading = brightness.div_(lightness).clamp_(peak, peak.clamp(min=self.ceiling))
            return light.div_(shading), shading.expand_as(light)
        weight = _compute_regularisation(brightness.div_(noisy_brightness), lightness)
        shading = torch.addcmul(light, weight, modelled, out=modelled)
        shading.div_(reflectance.add_(weight))
        highest = _maximise_channels(torch.div(light, shading, out=reflectance))
        shading.mul_(highest.clamp_(min=bias_correction[0]))
        shading.clamp_(max=peak.clamp_(min=self.ceiling))
        return light.div_(shading), shading


def fit_shading_model(
    working: WorkingPhoto, log_reflectance: Tensor, specular: Tensor | None, tileable: bool
) -> ShadingModel:
    """Fit the model to a (3, h, w) `log_reflectance` and its (1, h, w) `specular` fraction."""
    if specular is None:
        specular = torch.zeros_like(log_reflectance[:1])
    is_core = ~_dilate_mask(_maximise_channels(working.linear) > 0, 1)
    has_holes = bool((is_core | ~working.mask).any())
    compute = partial(iterate_fit_stages, has_holes, tileable)
    inputs = working.linear, working.mask, log_reflectance, specular
    outputs = next(run_stages((iterate_fit_stages, has_holes, tileable), compute, *inputs))
    return ShadingModel(outputs["planes"], *outputs["levels"].tolist())


def iterate_fit_stages(
    has_holes: bool,
    tileable: bool,
    linear: Tensor,
    mask: Tensor,
    log_reflectance: Tensor,
    specular: Tensor,
) -> Iterator[Outputs]:
    """Yield `planes` and `levels` once. `has_holes` means a mask or a block of pure black."""
    peaks, brightness = _maximise_channels(linear), _average_channels(linear)
    peak = peaks.max()
    peak, mean = peak.where(peak > 0, 1), brightness.sum() / mask.sum()
    black = BLACK_LEVEL * peak.clamp(max=1)
    noise = NOISE_LEVEL * mean + BLACK_LEVEL * peak.minimum((10 * mean).clamp(min=1))
    has_slope = mask
    if has_holes:
        level = BACKGROUND_LEVEL * BLACK_LEVEL * peak
        background = _find_black_background(peaks, mask, level)
        has_slope = mask & ~_dilate_mask(
            background, 1
        )  # a silhouette is an edge in the reflectance
        is_solved = mask & ~background
        mask = is_solved | ~is_solved.any()

    light = linear + noise
    saturation = (peaks - linear.amin(0)).div_(peaks + noise)
    reflectance = _neutralise_monochrome(log_reflectance.exp(), saturation, mask)
    lightness = _average_channels(reflectance)
    clipping = (peaks / peak).sub_(CLIPPING_ONSET).div_(1 - CLIPPING_ONSET)
    highlight = clipping.maximum(SPECULAR_GAIN * (specular[0] - SPECULAR_ONSET)).clamp_(0, 1)
    shading = _regularise_shading_chroma(light, reflectance, lightness, highlight, mask)
    ceiling = _compute_ceiling(_maximise_channels(shading) * mask, highlight, mask, peak)
    bias_correction = _compute_bias_correction(brightness + black, lightness, noise, black)

    planes = torch.cat([shading.log_(), (brightness + noise).log_()[None]])
    if has_holes:
        # Shading continues under an empty background, whose reflectance is then black.
        planes, bias_correction = (
            inpaint_push_pull(planes, mask[None].float()),
            bias_correction.where(mask, 1),
        )
        planes[:3].clamp_(min=(BACKGROUND_SHADING * peak * background).log_())
    planes = _pad_image(torch.cat([planes, bias_correction[None], has_slope[None]]), tileable)
    log_shading, log_brightness, bias_correction, has_slope = planes.split([3, 1, 1, 1])
    slope = _fit_slope(_average_channels(log_shading), log_brightness[0]).mul_(has_slope)
    planes = torch.cat(
        [log_shading.addcmul(slope, log_brightness, value=-1) / math.log(2), slope, bias_correction]
    )
    crop = slice(PADDING - 1, 1 - PADDING)
    yield {"planes": planes[:, crop, crop].clone(), "levels": torch.stack([black, noise, ceiling])}


def _average_channels(image: Tensor) -> Tensor:
    return (image[0] + image[1]).add_(image[2]).mul_(1 / 3)  # faster than a reduction on a CPU


def _maximise_channels(image: Tensor) -> Tensor:
    return image[0].maximum(image[1]).clamp_(min=image[2])


def _pad_image(image: Tensor, tileable: bool) -> Tensor:
    wraps = tileable and min(image.shape[1:]) >= PADDING
    return functional.pad(image, (PADDING,) * 4, mode="circular" if wraps else "replicate")


def _find_black_background(peaks: Tensor, mask: Tensor, level: Tensor) -> Tensor:
    """Return the (h, w) mask of the pixels near a 3×3 block of pure black that belong to it.

    Ringing and the silhouette's outer pixels are much darker than their surroundings. An object's
    unlit side is not, and so keeps its reflectance. Black that covers little of the photo's border
    is a clipped shadow, not a background.
    """
    is_near = _dilate_mask(~_dilate_mask((peaks > 0) | ~mask, 1), BACKGROUND_RADIUS)
    border = torch.cat([peaks[0], peaks[-1], peaks[:, 0], peaks[:, -1]])
    is_near = is_near & ((border == 0).float().mean() > MIN_BLACK_BORDER)
    surroundings = blur_image(peaks[None], BACKGROUND_RADIUS)[0]
    is_dark = is_near & (peaks <= level.minimum(RINGING_FRACTION * surroundings))
    is_outer = peaks < SILHOUETTE_FRACTION * blur_image(peaks[None], RIM_RADIUS)[0]
    return is_dark | (_dilate_mask(is_dark, RIM_RADIUS) & is_outer)


def _dilate_mask(mask: Tensor, radius: int) -> Tensor:
    return blur_image(mask[None].float(), radius)[0] > 0


def _neutralise_monochrome(reflectance: Tensor, saturation: Tensor, mask: Tensor) -> Tensor:
    """Remove the reflectance's colour where the photo has none, both locally and overall."""
    overall = GLOBAL_SATURATION_GAIN * saturation.sum() / mask.sum()
    gain = ((saturation + overall) / MONOCHROME_SATURATION).clamp_(max=1)
    return _average_channels(reflectance).lerp(reflectance, gain)


def _regularise_shading_chroma(
    light: Tensor, reflectance: Tensor, lightness: Tensor, highlight: Tensor, mask: Tensor
) -> Tensor:
    """Return `light` / `reflectance`, with weak channels moved to the median colour of the light.

    A channel that a surface barely reflects says little about the light. Highlights are exempt, as
    the reflectance can only keep its colour there if the shading takes all of the added white.
    """
    shading, grey = light / reflectance, _average_channels(light) / lightness
    samples, grey_samples, mask_samples = (x.flatten(-2)[..., ::17] for x in (shading, grey, mask))
    median = (samples / grey_samples).where(mask_samples, math.nan).nanmedian(1).values
    deficit = (WEAK_CHANNEL * lightness - reflectance).relu_()
    weight = (deficit / (deficit + reflectance)).mul_(1 - highlight)
    return shading.lerp_(median.nan_to_num(1)[:, None, None] * grey, weight)


def _compute_ceiling(shading: Tensor, highlight: Tensor, mask: Tensor, peak: Tensor) -> Tensor:
    def find_upper_quantile(values: Tensor, fraction: float) -> Tensor:
        highest = values.flatten().topk(1 + int(fraction * values.numel())).values
        rank = (fraction * mask.sum()).long().clamp(max=len(highest) - 1)
        return highest.gather(0, rank[None])[0]

    diffuse = find_upper_quantile(shading * (highlight < 0.5), CLIPPED_FRACTION)
    glossy = find_upper_quantile(shading * (highlight >= 0.5), CLIPPED_HIGHLIGHT_FRACTION)
    return diffuse.maximum(glossy.clamp(peak, MAX_HIGHLIGHT_SHADING * peak))


def _compute_regularisation(signal_fraction: Tensor, lightness: Tensor) -> Tensor:
    weight = torch.rsub(
        lightness, REGULARISATION_WEIGHT, alpha=REGULARISATION_WEIGHT / DARK_REFLECTANCE
    )
    return weight.relu_().addcmul_(lightness, signal_fraction.square(), value=REGULARISATION_WEIGHT)


def _compute_bias_correction(
    brightness: Tensor, lightness: Tensor, noise: Tensor, black: Tensor
) -> Tensor:
    """Return the factor on the shading that cancels the regularisation's bias.

    The regularisation counts the noise floor as light, which would darken a dark material in a dim
    corner. As much light as `black` is left, so that pure black has some shading.
    """
    weight = _compute_regularisation(brightness / (brightness + noise), lightness)
    noise_term = weight * noise
    noise_fraction = noise_term / noise_term.addcmul(brightness, lightness + weight)
    return 1 - (1 - black / noise) * noise_fraction


def _fit_slope(log_shading: Tensor, log_brightness: Tensor) -> Tensor:
    pair = torch.stack([log_shading, log_brightness])
    detail = pair - blur_image(pair)
    covariance, variance = blur_image(detail * detail[1])
    slope = SLOPE_GAIN * covariance / (variance + MIN_VARIANCE) + SLOPE_OFFSET
    return blur_image(slope.clamp_(0, 1)[None])
