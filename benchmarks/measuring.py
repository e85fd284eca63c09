"""Timing in seconds and in units, peak memory, and test photos of any size. Needs Linux."""

import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unshade.images import Photo, read_photo, save_photo

DEFAULT_PHOTO = Path(__file__).parents[1] / "tests" / "compatibility" / "golden" / "room.jpg"


def measure_seconds(work):
    """Return the wall-clock duration of `work()`."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure_unit():
    """Return the seconds of the fastest of 20 float32 2048×2048 matrix products on this CPU."""
    import torch

    matrix = torch.rand(2048, 2048)
    return min(measure_seconds(lambda: matrix @ matrix) for _ in range(20))


def pop_peak_memory(pid):
    """Return a process's peak resident memory in GB since the previous call, and reset it."""
    status = Path(f"/proc/{pid}/status").read_text()
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9


@dataclass
class Measurement:
    seconds: float
    peak_gb: float
    repeat_count: int


def measure_repeatedly(work, min_seconds, min_repeats=1):
    """Return the durations of at least `min_repeats` calls of `work`, which last `min_seconds`."""
    durations = []
    while len(durations) < min_repeats or sum(durations) < min_seconds:
        durations.append(measure_seconds(work))
    return durations


def measure_median(work, min_repeats, min_seconds=0.0, pid="self"):
    """Return the median duration of `work()`, and the peak memory of the process `pid`."""
    pop_peak_memory(pid)
    durations = measure_repeatedly(work, min_seconds, min_repeats)
    return Measurement(statistics.median(durations), pop_peak_memory(pid), len(durations))


def write_test_photo(source, megapixels, path):
    """Write `source` as a 3:2 photo of about `megapixels`, and return its width and height.

    A smaller source is tiled, which preserves its noise and so the cost of compressing it.
    """
    width = 16 * round((megapixels * 1.5e6) ** 0.5 / 16)
    height = width * 2 // 3
    pixels = read_photo(source, max_size=width).pixels[:height]
    padding = [(0, height - pixels.shape[0]), (0, width - pixels.shape[1]), (0, 0)]
    save_photo(Photo(np.pad(pixels, padding, "symmetric")), path)
    return width, height
