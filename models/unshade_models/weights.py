"""The weights file: safetensors, with the format's version and the architecture in its header."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from unshade_models.errors import ModelError

FORMAT_VERSION = 1
DEFAULT_WEIGHTS = Path(__file__).with_name("default.safetensors")


def encode_weights(architecture: str, tensors: dict[str, Tensor]) -> bytes:
    header = json.dumps({"version": FORMAT_VERSION, "architecture": architecture})
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return save(plain, {"unshade_weights": header})


def read_weights(path: Path) -> tuple[str, dict[str, Tensor]]:
    """The architecture's name, and its tensors."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["unshade_weights"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError) as error:
        raise ModelError(f"{path} is not a weights file made by `unshade train`.") from error
    if header["version"] > FORMAT_VERSION:
        raise ModelError(f"{path} was written by a later unshade. Upgrade to use it.")
    return header["architecture"], tensors
