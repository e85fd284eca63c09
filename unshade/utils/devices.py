"""Selecting a torch device and its numeric precision."""

import logging
from functools import cache

import torch

from unshade.errors import InputError

_logger = logging.getLogger(__name__)


def choose_device(name: str | torch.device | None) -> torch.device:
    """Return the device `name`. For None, return CUDA if it is usable and otherwise the CPU.

    Raises `InputError`, with the driver's reason if there is one, for an unusable device.
    """
    if str(name) == "cpu":
        return torch.device("cpu")
    gpu_count = torch.cuda.device_count()
    # The count comes from NVML, which also lists GPUs whose driver is too old for this torch.
    if gpu_count and (reason := _find_cuda_error()):
        if name is not None:
            raise InputError(f"The device {str(name)!r} is unusable: {reason}")
        _log_cpu_fallback(reason)
        return torch.device("cpu")
    gpus = [f"cuda:{index}" for index in range(gpu_count)]
    known = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name is not None and str(name) not in known:
        raise InputError(f"There is no device {str(name)!r} here. Use {' or '.join(known)}.")
    return torch.device(name or ("cuda" if gpus else "cpu"))


def get_matrix_precision(device: torch.device) -> torch.dtype:
    """Return float16 for CUDA, bfloat16 for a CPU with instructions for it, or else float32."""
    if device.type == "cuda":
        return torch.float16
    is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if is_native else torch.float32


def synchronise_stream(device: torch.device) -> None:
    """Wait for this thread's stream. Waiting for the device would abort another's graph capture."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()


def _find_cuda_error() -> str | None:
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot initialise CUDA. {error}"
    return None


@cache
def _log_cpu_fallback(reason: str) -> None:
    _logger.warning("Using the CPU, because %s", reason)
