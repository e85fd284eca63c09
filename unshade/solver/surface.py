"""The scene maps of a solved photo."""

import torch
from torch import Tensor
from torch.nn import functional

from unshade.layers.scene import SceneMaps
from unshade.solver.network import Analysis
from unshade.solver.specular import estimate_specular_fraction


def compute_scene_tensors(
    analysis: Analysis, linear: Tensor, log_reflectance: Tensor
) -> dict[str, Tensor]:
    """Return the fields of `SceneMaps` as (C, rows, columns) tensors; none without a surface.

    `linear` is the (3, h, w) working photo, and `log_reflectance` the solver's result for it.
    """
    if (surface := analysis.surface) is None or (features := analysis.features) is None:
        return {}
    specular = estimate_specular_fraction(linear, log_reflectance, surface.specular)
    return {"embedding": features[1:], **surface._replace(specular=specular)._asdict()}


def create_scene_maps(tensors: dict[str, Tensor]) -> SceneMaps | None:
    """Copy the output of `compute_scene_tensors` to the host, in one transfer."""
    if not tensors:
        return None
    maps = {name: tensor.permute(1, 2, 0) for name, tensor in tensors.items()}
    # Rounding to the file's precision makes an edit identical before and after saving.
    values = torch.cat([x.flatten() for x in maps.values()]).half().float().cpu()
    parts = values.split([x.numel() for x in maps.values()])
    return SceneMaps(
        **{
            name: part.view(maps[name].shape).numpy()
            for name, part in zip(maps, parts, strict=True)
        }
    )


def normalise_normals(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Restore the unit length of the normals in blended `tensors`."""
    return {k: functional.normalize(x, dim=0) if k == "normals" else x for k, x in tensors.items()}
