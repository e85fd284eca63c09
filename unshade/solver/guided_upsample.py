"""The layers at the photo's own size, computed in strips on the device when they are needed."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unshade.images import Photo
from unshade.images.colour import Pixels, to_linear
from unshade.images.photo import get_size
from unshade.layers import Decomposition
from unshade.layers.source import LayerSource
from unshade.solver.preprocess import WorkingPhoto
from unshade.solver.shading_model import ShadingModel, fit_shading_model
from unshade.solver.solve import Solution
from unshade.solver.transfer import TensorBackend


class UpsampledLayers(LayerSource):
    """The layers of (H, W, 3) `pixels` under a shading `model`, which is resized bilinearly."""

    def __init__(self, pixels: Pixels, model: ShadingModel, grey: bool) -> None:
        super().__init__(get_size(pixels), TensorBackend(model.planes.device))
        self._pixels, self._model, self._grey = pixels, model, grey

    def subsample(self, step: int) -> "UpsampledLayers":
        pixels = self._pixels[step // 2 :: step, step // 2 :: step]
        return UpsampledLayers(pixels, self._model, self._grey)

    def compute_strips(self, rows: slice) -> tuple[Tensor, Tensor]:
        light = self.backend.to_strip(self._pixels[rows])
        return self._model.compute_layers(light, self._interpolate_rows(rows), self._grey)

    def _interpolate_rows(self, rows: slice) -> Tensor:
        interior = self._model.planes[:, 1:-1, 1:-1]
        if interior.shape[:0:-1] == self.size:
            return interior[:, rows]
        y = _compute_source_positions(self.size[1], interior.shape[1])[rows]
        source_rows = np.arange(int(y[0]), int(y[-1]) + 2)
        weights = (1 - np.abs(y[:, None] - source_rows)).clip(0).astype(np.float32)
        source = self._model.planes[:, source_rows[0] : source_rows[-1] + 1]
        left, fraction = self._columns
        index = left.expand(*source.shape[:2], -1)
        wide = source.gather(2, index).lerp_(source[..., 1:].gather(2, index), fraction)
        return torch.from_numpy(weights).to(wide.device) @ wide

    @cached_property
    def _columns(self) -> tuple[Tensor, Tensor]:
        """For each column, the model's column to its left and the distance from that."""
        planes = self._model.planes
        x = torch.from_numpy(_compute_source_positions(self.size[0], planes.shape[2] - 2))
        return x.long().to(planes.device), x.frac().float().to(planes.device)


@torch.inference_mode()
def create_decomposition(
    photo: Photo,
    working: WorkingPhoto,
    solution: Solution,
    *,
    grey: bool = False,
    report: Callable[[float], None] = lambda fraction: None,
) -> Decomposition:
    """Return the layers of `photo`. The caller sets the model's name and the timings.

    Args:
        photo: The full-size photo. The result refers to its pixels, which must not change.
        working: Its working-size copy.
        solution: The solver's result for `working`.
        grey: Make the shading grey, and leave the light's colour in the reflectance.
        report: Called with the fraction done.
    """
    model = fit_shading_model(
        working, solution.log_reflectance, solution.specular, solution.tileable
    )
    peak = to_linear(photo.pixels.max(keepdims=True)).item()
    scale = float(np.float32(max(peak, model.ceiling)))
    result = Decomposition.from_source(UpsampledLayers(photo.pixels, model, grey), scale)
    result.alpha, result.scene = photo.alpha, solution.scene
    report(1.0)
    return result


def _compute_source_positions(length: int, source_length: int) -> NDArray[np.float64]:
    """Return the position of each of `length` pixels in a source that has a border of 1."""
    return (np.arange(length, dtype=np.float64) + 0.5) * (source_length / length) + 0.5
