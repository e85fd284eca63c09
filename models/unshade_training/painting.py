"""Painting G-buffers with random textures from the bank that `unshade render` wrote."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from unshade_training.camera import decode_srgb
from unshade_training.rendering.formats import UV_SCALE

ALBEDO_RANGE = (0.015, 0.88)
# Other materials keep about the colour with which their interreflections were traced.
RECOLOUR_PROBABILITY = 0.4


class TexturePainter:
    """Holds the texture bank in the file `path` on `device`."""

    def __init__(self, path: Path, device: torch.device) -> None:
        bank = load_file(path, str(device))
        self._size = bank["texels"].shape[1]
        # One 32-bit word a texel, so that a bilinear tap is one memory access.
        self._texels = functional.pad(bank["texels"], (0, 1)).view(torch.int32).flatten()
        self._entries = bank["entries"]

    def paint_albedo(self, views: dict[str, Tensor]) -> Tensor:
        """Return (V, 3, S, S) albedo, in which each material has a new texture of its finish."""
        materials, material_index = views["materials"], views["material"].flatten(1).long()
        finish, traced_colour, has_own_texture = materials[..., :5].split([1, 3, 1], dim=2)
        random = torch.rand(9, *finish.shape, device=finish.device)
        choice = (random[0] * self._entries.shape[1]).long().clamp(max=self._entries.shape[1] - 1)
        entry = self._entries[finish[..., 0].long().clamp(min=0), choice[..., 0]]
        texture_index, base_colour, period = entry.split([1, 3, 1], dim=2)
        colour = base_colour.where(
            (random[1] < RECOLOUR_PROBABILITY) & (finish >= 0), traced_colour
        )
        colour = colour * (0.4 * random[8] - 0.2).exp() * (1 - has_own_texture)
        contrast = torch.where(random[2] < 0.3, 0.25 + random[3], 1)
        contrast = contrast * ((finish >= 0) & (texture_index >= 0))
        scale = self._size / (UV_SCALE * period) * (random[4] - 0.5).exp()

        def gather(per_material: Tensor) -> Tensor:
            """(V, 256, C) values as (V, C, samples)."""
            return per_material.mT.gather(
                2, material_index[:, None].expand(-1, per_material.shape[2], -1)
            )

        u, v = views["uv"].flatten(2).float().split(1, dim=1)
        transposed = gather(random[5]) < 0.3
        x = v.where(transposed, u) * gather(scale) + gather(random[6]) * self._size
        y = u.where(transposed, v) * gather(scale) + gather(random[7]) * self._size
        texels = self._sample_bilinear(gather(texture_index).long().clamp(min=0), x, y)
        samples = gather(colour) * ((texels + 1e-4) / gather(base_colour + 1e-4)) ** gather(
            contrast
        )
        samples = samples.clamp(max=ALBEDO_RANGE[1]).view(
            len(finish), 3, *views["material"].shape[1:]
        )
        return (samples.mean(2) + decode_srgb(views["baked_albedo"] / 255)).clamp(*ALBEDO_RANGE)

    def _sample_bilinear(self, texture_index: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Return (V, 3, N) linear colours at (V, 1, N) texel coordinates, which wrap around."""
        left, top, size = x.long(), y.long(), self._size
        shifts = 8 * torch.arange(3, device=x.device, dtype=torch.int32)[:, None]

        def fetch(row: Tensor, column: Tensor) -> Tensor:
            words = self._texels[(texture_index * size + row % size) * size + column % size]
            return ((words >> shifts) & 255).float()

        upper, lower = (fetch(r, left).lerp(fetch(r, left + 1), x - left) for r in (top, top + 1))
        return decode_srgb(upper.lerp(lower, y - top) / 255)
