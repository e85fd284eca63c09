"""Replaying a computation of static shape as CUDA graphs, one for each of its stages."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from unshade.utils.devices import synchronise_stream

Outputs = dict[str, Tensor]
Computation = Callable[..., Iterator[Outputs]]
"""A generator function of tensors that yields once at the end of each stage."""

MAX_CAPTURES = 64
MAX_COUNTED_KEYS = 1024
EAGER_RUNS = 2
"""A capture costs several eager runs, so a key is captured only once it has recurred."""
_FFT_PLAN_HEADROOM = 256


@dataclass(frozen=True)
class _Capture:
    inputs: list[Tensor]
    stages: list[tuple[torch.cuda.CUDAGraph, Outputs]]


class GraphCache:
    """Up to `MAX_CAPTURES` captures on one GPU, cleared when full. It is thread-safe.

    All graphs share one memory pool and one cuBLAS workspace, so replays are serialised, and their
    outputs are copied before the next replay. A failed capture raises.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._lock = threading.Lock()
        self._captures: dict[Hashable, _Capture] = {}
        self._run_counts: OrderedDict[int, int] = OrderedDict()  # by hash, to retain no network
        self._capture_stream = torch.cuda.Stream(device)
        self._last_replay = torch.cuda.Event()

    def __len__(self) -> int:
        return len(self._captures)

    def run(self, key: Hashable, compute: Computation, *inputs: Tensor) -> Iterator[Outputs]:
        """See `run_stages`."""
        with self._lock, torch.cuda.device(self._device), torch.inference_mode():
            self._retain_fft_plans()
            if key not in self._captures and self._count_run(hash(key)) > EAGER_RUNS:
                del self._run_counts[hash(key)]
                if len(self._captures) >= MAX_CAPTURES:
                    self._clear()
                try:
                    self._captures[key] = self._capture(compute, inputs)
                except BaseException:
                    self._clear()
                    raise
            replayed = self._replay(key, inputs) if key in self._captures else None
        if replayed is None:
            yield from _run_eagerly(compute, *inputs)
        for event, outputs in replayed or ():
            event.synchronize()
            yield outputs

    def _count_run(self, key_hash: int) -> int:
        self._run_counts[key_hash] = self._run_counts.pop(key_hash, 0) + 1
        if len(self._run_counts) > MAX_COUNTED_KEYS:
            self._run_counts.popitem(last=False)
        return self._run_counts[key_hash]

    def _retain_fft_plans(self) -> None:
        """Graphs refer to cuFFT plans without owning them, so torch must not evict any."""
        plans = torch.backends.cuda.cufft_plan_cache[self._device]
        if plans.size > plans.max_size - _FFT_PLAN_HEADROOM:
            self._clear()
            plans.clear()

    def _clear(self) -> None:
        """Destroying one graph can free the cuBLAS workspace of all, so they go together."""
        self._last_replay.synchronize()
        self._captures.clear()

    def _capture(self, compute: Computation, inputs: Sequence[Tensor]) -> _Capture:
        static_inputs, stages = [tensor.clone() for tensor in inputs], []
        pool = next((capture.stages[0][0].pool() for capture in self._captures.values()), None)
        self._last_replay.synchronize()
        synchronise_stream(self._device)
        with torch.cuda.stream(self._capture_stream):
            # The eager run creates this thread's library handles, plans and workspaces.
            stage_count = sum(1 for _ in _run_eagerly(compute, *static_inputs))
            iterator = compute(*static_inputs)
            for _ in range(stage_count):
                graph = torch.cuda.CUDAGraph()
                with torch.inference_mode(False):  # it allocates the random generator's state
                    graph.capture_begin(pool=pool, capture_error_mode="thread_local")
                try:
                    stages.append((graph, next(iterator)))
                finally:
                    graph.capture_end()
                pool = graph.pool()
            synchronise_stream(self._device)
        return _Capture(static_inputs, stages)

    def _replay(
        self, key: Hashable, inputs: Sequence[Tensor]
    ) -> list[tuple[torch.cuda.Event, Outputs]]:
        capture, stream, results = self._captures[key], torch.cuda.current_stream(), []
        stream.wait_event(self._last_replay)
        for static_input, tensor in zip(capture.inputs, inputs, strict=True):
            static_input.copy_(tensor)
        for graph, static_outputs in capture.stages:
            graph.replay()
            outputs = {name: tensor.clone() for name, tensor in static_outputs.items()}
            self._last_replay = stream.record_event()
            results.append((self._last_replay, outputs))
        return results


_CACHES: dict[int, GraphCache] = {}


def get_graph_cache(device: torch.device) -> GraphCache:
    """Return the process's cache for a CUDA `device` that has an index."""
    if device.index not in _CACHES:
        _CACHES.setdefault(device.index, GraphCache(device))
    return _CACHES[device.index]


def run_stages(key: Hashable | None, compute: Computation, *inputs: Tensor) -> Iterator[Outputs]:
    """Yield the outputs of each stage of `compute(*inputs)` once the device has finished it.

    Eager and replayed runs launch the same kernels, and give the same bytes.

    Args:
        key: Identifies `compute` and everything that it reads besides `inputs`. None means that it
            has data-dependent shapes or reads values back, and so always runs eagerly.
        compute: The computation.
        inputs: Tensors on one device.
    """
    device, inputs = inputs[0].device, tuple(tensor.contiguous() for tensor in inputs)
    if key is None or device.type != "cuda":
        return _run_eagerly(compute, *inputs)
    return get_graph_cache(device).run((key, *(x.shape for x in inputs)), compute, *inputs)


def _run_eagerly(compute: Computation, *inputs: Tensor) -> Iterator[Outputs]:
    for outputs in compute(*inputs):
        synchronise_stream(inputs[0].device)
        yield outputs
