"""The downscaled photo that the network and the solver work on."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from unshade.images import Photo
from unshade.solver.transfer import TensorBackend
from unshade.utils.devices import synchronise_stream
from unshade_models.image_ops import resize_image

WORKING_PIXELS = 512 * 384
LONGEST_SIDE = 2048  # bounds the cost of very thin panoramas
# HDR values are limited to this multiple of this quantile, so that a sun cannot set the exposure.
HIGHLIGHT_HEADROOM, HIGHLIGHT_QUANTILE = 16, 0.98


@dataclass(frozen=True)
class WorkingPhoto:
    """A photo at the working size, on the network's device."""

    linear: Tensor
    """(3, h, w) linear light, 0 where `mask` is false."""
    mask: Tensor
    """(h, w), true where the pixel is included in the solve."""


def get_working_shape(height: int, width: int, pixels: int = WORKING_PIXELS) -> tuple[int, int]:
    """Return the shape with this aspect ratio and about `pixels` pixels, without enlarging."""
    factor = min(1, math.sqrt(pixels / (height * width)), LONGEST_SIDE / max(height, width))
    return max(1, round(height * factor)), max(1, round(width * factor))


def scale_to_working_size(length: int, image: Tensor) -> int:
    """Scale a `length` that suits `WORKING_PIXELS` to an (h, w) `image`. It is at least 2."""
    return max(2, round(length * math.sqrt(image.numel() / WORKING_PIXELS)))


def create_working_photo(
    photo: Photo, device: torch.device, pixels: int = WORKING_PIXELS
) -> WorkingPhoto:
    """Downscale `photo` to about `pixels` pixels in linear light, excluding masked pixels."""
    height, width = get_working_shape(photo.size[1], photo.size[0], pixels)
    backend = TensorBackend(device)
    # Collecting small results between large temporaries would fragment the heap.
    narrowed = torch.empty(3 + (photo.mask is not None), photo.size[1], width, device=device)
    synchronise_stream(device)  # the strips' threads use the default stream, and the caller may not

    @torch.inference_mode()
    def resize_width(rows: slice) -> None:
        strip = backend.to_strip(photo.pixels[rows])
        if photo.mask is not None:
            weight = torch.tensor(photo.mask[rows], device=device)[None]
            strip = torch.cat([strip * weight, weight])
        narrowed[:, rows] = resize_image(strip, (strip.shape[1], width))
        synchronise_stream(device)

    for _ in backend.map_rows(resize_width, photo.size):
        pass
    linear = resize_image(narrowed, (height, width)).contiguous()
    if photo.mask is None:
        mask = torch.ones_like(linear[0], dtype=torch.bool)
    else:
        linear, mask = linear[:3] / linear[3].clamp(min=1e-12), linear[3] > 0
    return WorkingPhoto(
        _limit_highlights(linear) if photo.pixels.dtype.kind == "f" else linear, mask
    )


def _limit_highlights(linear: Tensor) -> Tensor:
    peaks = linear.amax(0)
    quantile = peaks.where(peaks > 0, math.nan).flatten()[::7].nanquantile(HIGHLIGHT_QUANTILE)
    limit = (HIGHLIGHT_HEADROOM * quantile).nan_to_num(0).clamp(min=1)
    return linear * (limit / peaks).clamp(max=1)
