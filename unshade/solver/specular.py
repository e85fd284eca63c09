"""The specular fraction of each pixel, from the network and the dichromatic model (Shafer 1985).

Divided by the light's colour, a pixel is d × the material's colour + s × white. That determines s
on a coloured material, where the network only has to locate the highlight. On a grey one it is
singular, and the network's estimate is used as it is.
"""

import torch
from torch import Tensor
from torch.nn import functional

from unshade_models.image_ops import resize_image

HALF_CONFIDENCE_CHROMA = 0.05  # the squared chroma at which both estimates have equal weight
POOL_SIZE, LIGHT_GRID_SHAPE = 8, (4, 4)
DETECTION_THRESHOLD = 0.15  # the network's fraction at which a highlight is certain
DETECTION_STRIDE = 4
MIN_DIFFUSE_WEIGHT = 1e-3
MAX_FRACTION = 0.98


def estimate_specular_fraction(linear: Tensor, log_reflectance: Tensor, learned: Tensor) -> Tensor:
    """Return the (1, h, w) fraction of each pixel's mean RGB radiance that is specular.

    Args:
        linear: The (3, h, w) photo in linear light.
        log_reflectance: (3, h, w).
        learned: The network's (1, h, w) estimate of the fraction.
    """
    shape, reflectance = linear.shape[1:], log_reflectance.exp()
    # Interreflections and coloured shadows also change the saturation, so require a detection.
    nearby = functional.max_pool2d(learned, DETECTION_STRIDE, ceil_mode=True)
    detection = resize_image((nearby / DETECTION_THRESHOLD).clamp_(max=1), shape)
    # Weighting by reflectance takes each channel of the light from the surfaces that reflect it.
    weight = (1 - detection).square_().add_(MIN_DIFFUSE_WEIGHT)
    # Two pools, because an anti-aliased resize by this factor exceeds a GPU's shared memory.
    sums = functional.avg_pool2d(
        torch.cat([linear, reflectance]).mul_(weight), POOL_SIZE, ceil_mode=True
    )
    sums = functional.adaptive_avg_pool2d(sums, LIGHT_GRID_SHAPE) + 1e-20
    balanced = linear / resize_image(sums[:3] / sums[3:], shape) + 1e-6
    body, observed = (x / x.mean(0) - 1 for x in (reflectance, balanced))
    squared_chroma = body.square().sum(0)
    dichromatic = (1 - (observed * body).sum(0) / (squared_chroma + 1e-6)).clamp_(0, 1)
    confidence = squared_chroma / (squared_chroma + HALF_CONFIDENCE_CHROMA)
    return learned.lerp(dichromatic, confidence * detection).clamp_(max=MAX_FRACTION)
