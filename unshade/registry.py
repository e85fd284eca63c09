"""Loading a network by name or file, and the solver configuration of each architecture."""

import math
import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch

from unshade.errors import ModelError
from unshade.solver.config import SolverConfig
from unshade.solver.network import Network
from unshade.solver.warm_up import run_warm_up
from unshade.utils.cpus import count_available_cpus
from unshade.utils.devices import choose_device, get_matrix_precision
from unshade_models.caffe import read_caffemodel
from unshade_models.decoder import Decoder, SurfaceDecoder
from unshade_models.default import DefaultNetwork
from unshade_models.downloads import compute_sha256, fetch_zhou_weights
from unshade_models.four_stream import FourStream, FourStreamNetwork
from unshade_models.names import BUILT_IN
from unshade_models.weights import DEFAULT_WEIGHTS, read_weights

SOLVER_CONFIGS = {
    "default": SolverConfig(
        learned_unary=True,
        superpixel_size=10,
        spatial_bandwidth=0.8,
        eigenvalue_threshold=0.3,
        affinity_exponent=2.5,
        label_count=32,
        unary_weight=20,
        same_weight=90,
        order_weight=50,
        same_truncation=0.35,
        order_margin=0.2,
        mean_field_iterations=6,
        data_weight=6,
        huber_delta=0.5,
        linear_iterations=14,
    ),
    "four-stream": SolverConfig(
        learned_unary=False,
        superpixel_size=6,
        spatial_bandwidth=0.51,
        eigenvalue_threshold=0.5,
        affinity_exponent=1,
        label_count=20,
        unary_weight=100,
        same_weight=1e4,
        order_weight=2500,
        same_truncation=math.inf,
        order_margin=0.4,
        mean_field_iterations=8,
        data_weight=2.0,
        huber_delta=0.0,
        linear_iterations=40,
    ),
}
"""The solver configuration of each architecture."""
SOLVER_CONFIGS["surface"] = replace(SOLVER_CONFIGS["default"], spatial_bandwidth=1.2)
ARCHITECTURES: dict[str, type[Decoder | FourStream]] = {
    "default": Decoder,
    "surface": SurfaceDecoder,
    "four-stream": FourStream,
}
"""The module that each architecture name in a weights file stands for."""


def load_model(
    model: str | os.PathLike[str] | Network = "default", device: str | None = None
) -> Network:
    """Return the cached network for a built-in name or a weights file. A network passes through.

    `device` defaults to CUDA if it is usable, and otherwise to the CPU.
    """
    if not isinstance(model, str | os.PathLike):
        return model
    path = get_weights_path(model)
    name = str(model) if model in BUILT_IN else path.name
    return _load_network(path.resolve(), path.stat().st_mtime_ns, name, choose_device(device))


def warm_up(network: Network) -> None:
    """Run `network` on synthetic photos, so that its first job is as fast as later ones."""
    run_warm_up(network, SOLVER_CONFIGS[network.architecture])


def get_weights_path(model: str | os.PathLike[str]) -> Path:
    """Return the weights file of `model`, which is downloaded on first use for `zhou2015`."""
    if model == "default":
        return DEFAULT_WEIGHTS
    if model == "zhou2015":
        return fetch_zhou_weights()
    if not Path(model).is_file():
        raise ModelError(
            f"There is no model {os.fspath(model)!r}. Give {' or '.join(BUILT_IN)}, "
            "or the path of a .safetensors or .caffemodel file."
        )
    return Path(model)


def load_module(path: Path) -> Decoder | FourStream:
    """Return the trainable module in the weights file at `path`."""
    try:
        if path.suffix.lower() == ".caffemodel":
            return FourStream.from_caffe(read_caffemodel(path.read_bytes()))
        architecture, tensors = read_weights(path)
        module = ARCHITECTURES[architecture]()
        module.load_state_dict(tensors)
    except (ValueError, LookupError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged, or holds a network that unshade lacks.") from error
    return module


@lru_cache(4)
@torch.inference_mode(False)
def _load_network(path: Path, _mtime_ns: int, name: str, device: torch.device) -> Network:
    # torch counts the machine's cores, not the share of them that a container may use.
    torch.set_num_threads(min(torch.get_num_threads(), count_available_cpus()))
    module, version = load_module(path), compute_sha256(path)[:12]
    if isinstance(module, FourStream):
        return FourStreamNetwork(module, name, version, device)
    return DefaultNetwork(module, name, version, device, get_matrix_precision(device))
