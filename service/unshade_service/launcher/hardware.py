"""How many processes to start by default. The launcher decides without importing torch."""

import ctypes
from contextlib import suppress

from unshade.utils.cpus import count_available_cpus
from unshade_service.backend.settings import ServerSettings

# One Python process cannot keep a GPU busy with small jobs, nor serve all that a GPU produces.
_CPUS_PER_PROCESS = 4
_MAX_WORKERS_PER_GPU = 4
_MAX_API_PROCESSES = 8


def count_gpus(device: str | None) -> int:
    """Return how many GPUs the `device` setting selects, according to the NVIDIA driver."""
    count = ctypes.c_int(0)
    if device != "cpu":
        with suppress(OSError):
            driver = ctypes.CDLL("libcuda.so.1")
            if driver.cuInit(0) == 0:
                driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value if device in (None, "cuda") else min(count.value, 1)


def choose_worker_count(settings: ServerSettings) -> int:
    if settings.workers:
        return settings.workers
    gpu_count = count_gpus(settings.device)
    if not gpu_count:
        return 1
    per_gpu = count_available_cpus() // (_CPUS_PER_PROCESS * gpu_count)
    return gpu_count * min(max(per_gpu, 1), _MAX_WORKERS_PER_GPU)


def choose_api_process_count(settings: ServerSettings) -> int:
    """Return the count for `unshade serve`, whose workers run on the same machine."""
    if settings.api_processes or not count_gpus(settings.device):
        return settings.api_processes or 1
    return min(max(count_available_cpus() // _CPUS_PER_PROCESS, 1), _MAX_API_PROCESSES)
