"""Paying a network's one-time costs before its first job."""

import numpy as np

from unshade.images import Photo
from unshade.progress import Stages
from unshade.solver.config import SolverConfig
from unshade.solver.cuda_graphs import EAGER_RUNS
from unshade.solver.guided_upsample import create_decomposition
from unshade.solver.network import Network
from unshade.solver.preprocess import create_working_photo, get_working_shape
from unshade.solver.solve import solve_reflectance

CAMERA_SHAPES = ((3000, 4000), (4000, 6000), (2160, 3840), (4000, 3000), (6000, 4000))
CPU_SHAPE = (48, 64)


def run_warm_up(network: Network, config: SolverConfig) -> None:
    """Load the kernels and, on CUDA, capture the graphs of the common aspect ratios."""
    is_captured = network.device.type == "cuda" and config.learned_unary
    shapes = [get_working_shape(*shape) for shape in CAMERA_SHAPES] if is_captured else [CPU_SHAPE]
    for shape in shapes:
        photo = Photo(np.random.default_rng(0).integers(1, 256, (*shape, 3), np.uint8))
        working = create_working_photo(photo, network.device)
        for _ in range(EAGER_RUNS + 1 if is_captured else 1):
            solution = solve_reflectance(network, working, config, Stages())
            decomposition = create_decomposition(photo, working, solution)
    decomposition.encode()
