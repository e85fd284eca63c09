"""Processing an image in strips on a device. It crosses the bus in its file's sample type."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unshade.images import Size
from unshade.images.colour import Pixels, to_linear
from unshade.utils.cpus import count_available_cpus
from unshade.utils.devices import synchronise_stream

STRIP_PIXELS = {"cpu": 1 << 17, "cuda": 1 << 21}  # near a CPU's cache size; few GPU launches
MAX_STRIP_THREADS = 4  # more would mostly wait for the GIL

_THREAD_COUNT_LOCK = threading.Lock()


@dataclass(frozen=True)
class TensorBackend:
    """The `ArrayBackend` of (3, rows, W) tensors on `device`."""

    device: torch.device

    @property
    def namespace(self) -> Any:
        return torch

    def map_rows[Result](self, function: Callable[[slice], Result], size: Size) -> Iterator[Result]:
        (width, height), pool = size, _get_thread_pool(os.getpid())
        row_count, pending = (
            max(1, STRIP_PIXELS[self.device.type] // width),
            deque[Future[Result]](),
        )
        for top in range(0, height, row_count):
            pending.append(pool.submit(function, slice(top, min(top + row_count, height))))
            if len(pending) > 2 * MAX_STRIP_THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def to_strip(self, pixels: Pixels) -> Tensor:
        planes = torch.tensor(np.ascontiguousarray(pixels), device=self.device).permute(2, 0, 1)
        if planes.is_floating_point():
            return planes.to(torch.float32).contiguous()
        codes = planes.to(torch.int32, memory_format=torch.contiguous_format).flatten()
        table = _get_decoding_table(pixels.dtype, self.device)
        return table.index_select(0, codes).view(planes.shape)

    def to_pixels(self, values: Tensor, dtype: type[np.generic]) -> Pixels:
        planes = values.to(getattr(torch, dtype.__name__))
        interleaved = planes.new_empty((*planes.shape[1:], 3))
        for channel, plane in enumerate(planes):  # twice as fast on a CPU as one permuted copy
            interleaved[..., channel].copy_(plane)
        on_host = interleaved.to("cpu", non_blocking=True)  # into pinned memory
        synchronise_stream(self.device)
        return on_host.numpy()


@cache
def _get_decoding_table(dtype: np.dtype[Any], device: torch.device) -> Tensor:
    return torch.tensor(to_linear(np.arange(np.iinfo(dtype).max + 1, dtype=dtype)), device=device)


@cache
def _get_thread_pool(_pid: int) -> ThreadPoolExecutor:
    """Strips run in parallel, and their operations don't.

    A pass has thousands of operations. The OpenMP barrier after each would stall whenever an
    encoder's thread held a core.
    """
    thread_count = min(count_available_cpus(), MAX_STRIP_THREADS)
    return ThreadPoolExecutor(thread_count, "unshade-strips", _disable_intra_op_threads)


def _disable_intra_op_threads() -> None:
    with _THREAD_COUNT_LOCK:
        default_count = torch.get_num_threads()
        torch.set_num_threads(1)
        # That call also set the default for new threads, so restore it from another thread.
        restorer = threading.Thread(target=torch.set_num_threads, args=(default_count,))
        restorer.start()
        restorer.join()
