"""From a working photo to its log reflectance and scene maps (§3)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from unshade.layers.scene import SceneMaps
from unshade.options import Stroke
from unshade.progress import Stages
from unshade.solver import tiling
from unshade.solver.config import SolverConfig
from unshade.solver.cuda_graphs import Outputs, run_stages
from unshade.solver.flat_levels import FlatLevels
from unshade.solver.learned_unary import LearnedUnary
from unshade.solver.network import Analysis, Network
from unshade.solver.preprocess import WorkingPhoto
from unshade.solver.strategy import Strategy
from unshade.solver.strokes import StrokeSamples, sample_stroke
from unshade.solver.surface import compute_scene_tensors, create_scene_maps, normalise_normals

STAGES = (("features", 0.1, 0.55), ("nystrom", 0.55, 0.65), ("crf", 0.65, 0.7), ("irls", 0.7, 0.8))
"""Each stage's name, and the fractions of a job at which it starts and ends."""


@dataclass(frozen=True)
class Solution:
    """The result of the solve at the working size. Tensors are on the network's device."""

    log_reflectance: Tensor
    """(3, h, w)."""
    scene: SceneMaps | None = None
    """None for a network without a surface head."""
    specular: Tensor | None = None
    """(1, h, w), the values of `scene.specular`."""
    tileable: bool = False


@torch.inference_mode()
def solve_reflectance(
    network: Network,
    working: WorkingPhoto,
    config: SolverConfig,
    stages: Stages,
    *,
    strokes: Sequence[Stroke] = (),
    tileable: bool = False,
) -> Solution:
    """Run the network and the solver. Threads may call this concurrently.

    Args:
        network: The model.
        working: The photo, on the network's device.
        config: The parameters for the network's architecture.
        stages: Times and reports each of `STAGES`.
        strokes: Constraints whose points are fractions of the photo's width and height.
        tileable: The photo wraps around in both directions, and so will the result.
    """
    margins = tiling.get_margins(*working.mask.shape) if tileable else (0, 0)
    samples = tuple(sample_stroke(stroke, working, margins) for stroke in strokes)
    padded = tiling.pad_periodically(working, margins) if tileable else working
    key = (network, config) if config.learned_unary and not strokes else None
    compute = partial(iterate_solver_stages, network, config, samples)
    results = run_stages(key, compute, padded.linear, padded.mask)
    for stage in STAGES:
        with stages.run(*stage):
            maps = next(results)
    if tileable:
        width = padded.mask.shape[1]
        maps = normalise_normals(
            {k: tiling.blend_margins(x, margins, width) for k, x in maps.items()}
        )
        maps["log_reflectance"] = tiling.match_texture_colour(maps["log_reflectance"], working)
    log_reflectance = maps.pop("log_reflectance")
    return Solution(log_reflectance, create_scene_maps(maps), maps.get("specular"), tileable)


def iterate_solver_stages(
    network: Network,
    config: SolverConfig,
    strokes: tuple[StrokeSamples, ...],
    linear: Tensor,
    mask: Tensor,
) -> Iterator[Outputs]:
    """Yield after each of `STAGES`: last, `log_reflectance` and the fields of `SceneMaps`."""
    analysis = network.analyse(linear)
    yield {}
    strategy = create_strategy(WorkingPhoto(linear, mask), analysis, config, strokes)
    factors = strategy.compute_factors()
    yield {}
    labelling = strategy.label_nodes(factors)
    yield {}
    log_reflectance = strategy.render_reflectance(strategy.smooth_shading(labelling))
    scene = compute_scene_tensors(analysis, linear, log_reflectance)
    yield {"log_reflectance": log_reflectance, **scene}


def create_strategy(
    photo: WorkingPhoto,
    analysis: Analysis | None,
    config: SolverConfig,
    strokes: tuple[StrokeSamples, ...] = (),
) -> Strategy:
    """Build the superpixel graph of `photo`, for the strategy that `config` selects."""
    return (LearnedUnary if config.learned_unary else FlatLevels)(photo, analysis, config, strokes)
