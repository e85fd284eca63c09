"""Reporting and timing the stages of a job."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, float], None]
"""Called with the stage's name and the fraction of the job done. Raise from it to cancel."""


class Stages:
    """Times each stage of one job and reports its progress to a callback."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.timings: dict[str, float] = {}
        self._progress = progress

    @contextmanager
    def run(self, name: str, start: float, end: float) -> Iterator[Callable[[float], None]]:
        """Run a stage that spans `start` to `end` of the job, and yield its 0–1 reporter."""

        def report(fraction: float) -> None:
            if self._progress:
                self._progress(name, start + fraction * (end - start))

        report(0.0)
        start_time = time.perf_counter()
        yield report
        self.timings[name] = self.timings.get(name, 0.0) + time.perf_counter() - start_time
