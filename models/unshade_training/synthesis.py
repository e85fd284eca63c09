"""From G-buffers to radiance: painting, lighting and framing each view anew."""

import torch
from torch import Tensor
from torch.nn import functional

from unshade_training.batches import Canvas, repeat_per_photo
from unshade_training.camera import blur_image
from unshade_training.lighting import MIXES_PER_KIND, create_light_mixes
from unshade_training.painting import TexturePainter
from unshade_training.rendering.formats import NORMAL_SCALE
from unshade_training.sampling import Sampler

UNLIT_PROBABILITY = 0.015  # of an image that is already an albedo map
ZOOM_PROBABILITY = 0.35
DEFOCUS_PROBABILITY = 0.1
HUE_ROTATION_PROBABILITY = 0.05
MAX_ROLL = 0.12  # radians


class CanvasSynthesiser:
    def __init__(self, painter: TexturePainter, device: torch.device) -> None:
        self._painter, self._light_mixes = painter, create_light_mixes().to(device)

    def create_canvas(self, views: dict[str, Tensor], size: int) -> Canvas:
        """Return a random `size` × `size` rendition of `views`, the view files stacked."""
        albedo, sampler = self._painter.paint_albedo(views), Sampler(views["info"])
        # Lights are traced in white, so permuting channels keeps interreflections exact.
        rotated = sampler.draw_bernoulli(HUE_ROTATION_PROBABILITY)
        albedo = albedo.roll(1, 1).where(rotated, albedo)
        groups = views["diffuse"].float()
        shading, specular = self._mix_lights(
            groups.roll(1, 2).where(rotated[..., None], groups), views["specular"], views["info"]
        )
        hit = (views["material"] > 0).float().mean(1, keepdim=True)
        valid_mask = hit.maximum(views["info"][:, 1, None, None, None])
        material = views["material"][:, :1].long()
        gloss = views["materials"][..., 5].gather(1, material.flatten(1)).view_as(hit)
        log_depth = views["log_depth"][:, None].float()
        light = torch.cat([shading.flatten(1, 2), specular.flatten(1, 2), albedo], dim=1)
        light = _defocus_background(light, log_depth.where(hit > 0, 5), valid_mask, sampler)
        maps = [light, valid_mask, views["normals"] / NORMAL_SCALE, log_depth, 1 - hit, gloss]

        grid, flip, roll = _sample_framing(sampler, size, albedo.shape[-1])
        shading, specular, albedo, valid_mask, x, y, z, others = functional.grid_sample(
            torch.cat(maps, dim=1), grid, padding_mode="border", align_corners=False
        ).split([6, 6, 3, 1, 1, 1, 1, 3], dim=1)
        material = functional.grid_sample(material.float(), grid, "nearest", "border", False)
        x, y = flip * (x * roll.cos() - y * roll.sin()), x * roll.sin() + y * roll.cos()
        normals = functional.normalize(torch.cat([x, y, z], dim=1), dim=1)

        shading, specular = (
            image.reshape(-1, 3, size, size).relu() for image in (shading, specular)
        )
        shading, specular = _vary_light(shading, specular, repeat_per_photo(valid_mask))
        valid_mask, geometry = (valid_mask > 0.999).float(), torch.cat([normals, others], dim=1)
        return Canvas(
            repeat_per_photo(albedo) * shading, specular, albedo, valid_mask, material, geometry
        )

    def _mix_lights(self, diffuse: Tensor, specular: Tensor, info: Tensor) -> tuple[Tensor, Tensor]:
        """Return (V, 2, 3, S, S) shading and specular radiance under two random light mixes."""
        choice = torch.randint(MIXES_PER_KIND, (len(info), 2), device=info.device)
        weights = self._light_mixes[info[:, :1].long(), choice][..., None, None]
        return (diffuse[:, None] * weights).sum(2), (specular[:, None, :, None] * weights).sum(2)


def _sample_framing(sampler: Sampler, size: int, view_size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return a (V, size, size, 2) sampling grid, its horizontal sign and its roll in radians.

    Without zoom, the grid falls on pixel centres and so keeps the render's sharpness.
    """
    zoomed = sampler.draw_bernoulli(ZOOM_PROBABILITY)
    zoom = sampler.draw_uniform(0.6, 1).where(zoomed, 1)
    roll = sampler.draw_uniform(-MAX_ROLL, MAX_ROLL) * zoomed
    flip = 2.0 * sampler.draw_bernoulli(0.5) - 1
    slack = (view_size - size * zoom * (1 + roll.abs())).relu() / 2
    centre_x, centre_y = ((sampler.draw_uniform(-1, 1) * slack).trunc() for _ in range(2))
    offsets = torch.arange(size, device=zoom.device) + (1 - size) / 2
    x, y = offsets * zoom * flip, offsets[:, None] * zoom
    x, y = x * roll.cos() - y * roll.sin() + centre_x, x * roll.sin() + y * roll.cos() + centre_y
    return torch.stack([x[:, 0], y[:, 0]], dim=3) * (2 / view_size), flip, roll


def _defocus_background(
    images: Tensor, log_depth: Tensor, valid_mask: Tensor, sampler: Sampler
) -> Tensor:
    """Blur what lies behind the centre of some views, as a wide aperture does."""
    middle = log_depth.shape[-1] // 2
    distance = log_depth - log_depth[..., middle, middle, None, None]
    amount = ((distance - 0.1) * sampler.draw_sparse(DEFOCUS_PROBABILITY, 5)).clamp(0, 1)
    return images.lerp(blur_image(images, 4), amount * valid_mask)


def _vary_light(shading: Tensor, specular: Tensor, valid_mask: Tensor) -> tuple[Tensor, Tensor]:
    """Vary the shading's contrast, the highlights' strength and the camera's white balance."""
    sampler = Sampler(shading)
    cast = shading[..., ::4, ::4].sqrt().mean((2, 3), keepdim=True) ** 2 + 1e-6
    balance = (cast.mean(1, keepdim=True) / cast) ** sampler.draw_sparse(0.5, 1)
    shading = (shading * balance + 1e-9) ** sampler.draw_uniform(0.85, 1.2)
    specular = specular * balance * sampler.draw_uniform(0.3, 1.7)
    unlit = sampler.draw_bernoulli(UNLIT_PROBABILITY)
    return valid_mask.where(unlit, shading), specular * ~unlit
