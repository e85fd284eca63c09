"""What a handler is given, and what it returns."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock

from pydantic import BaseModel

from unshade.errors import Canceled
from unshade.images.writers.encoder import Writable
from unshade.jobs import JobProgress
from unshade_service.backend.connection import Backend
from unshade_service.backend.job_record import JobRecord
from unshade_worker.sources import SourceCache, SourceJob

HANDLER_FRACTION = 0.8  # of a job's progress; encoding and storing are the rest

type FileContent = bytes | Callable[[Writable], object]
type OpenFile = Callable[[str], Writable]


@dataclass(frozen=True)
class JobResult:
    """`encode` and `write_files` run without the compute lock, so possibly beside another job."""

    result: BaseModel
    encode: Callable[[], Mapping[str, FileContent]] = dict
    """Returns file name → bytes, or a function that streams the file."""
    write_files: Callable[[OpenFile], object] = lambda open_file: None
    """Streams several files at once, each to `open_file(file_name)`."""
    model: str | None = None
    model_version: str | None = None
    timings: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class WorkerState:
    """What the attempts of one process share."""

    backend: Backend
    sources: SourceCache
    compute_lock: Lock = field(default_factory=Lock)
    """Held while a handler runs, so that one job at a time uses the cached sources."""


class Attempt:
    """One worker's try at one job. Its fencing token excludes every earlier and later attempt."""

    def __init__(self, worker: WorkerState, record: JobRecord, token: str) -> None:
        self._worker, self.backend, self.record, self.token = worker, worker.backend, record, token
        self.deadline = time.monotonic() + self.backend.settings.job_timeout_seconds
        self.progress = record.job.progress
        self.revoked = False

    @classmethod
    def claim(cls, worker: WorkerState, job_id: str) -> "Attempt | None":
        token = secrets.token_hex(8)
        record = worker.backend.jobs.claim(job_id, token)
        return cls(worker, record, token) if record else None

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def report_progress(self, stage: str, fraction: float) -> None:
        """Report the handler's progress from 0 to 1. Raises `Canceled` if the job should stop."""
        self.report_overall_progress(stage, fraction * HANDLER_FRACTION)

    def report_overall_progress(self, stage: str, fraction: float) -> None:
        """This never waits for Redis: the heartbeat writes the value."""
        self.raise_if_revoked()
        self.progress = JobProgress(stage=stage, fraction=round(fraction, 3))

    def raise_if_revoked(self) -> None:
        if self.revoked:
            raise Canceled("The job was canceled, timed out, or was taken over.")

    def read_upload(self, name: str) -> bytes:
        return self.backend.store.read(self.record.get_input_path(name))

    def read_optional_upload(self, name: str) -> bytes | None:
        return self.read_upload(name) if name in self.record.uploads else None

    def open_source(self, job_id: str) -> SourceJob:
        """Return an earlier job of the same owner. Raises if it was deleted or has expired."""
        record = self.backend.jobs.get_record(job_id, self.record.owner)
        return SourceJob(record, self.backend.store, self._worker.sources)

    @contextmanager
    def release_compute_lock(self) -> Iterator[None]:
        """Let another job compute during a block that is thread-safe."""
        self._worker.compute_lock.release()
        try:
            yield
        finally:
            self._worker.compute_lock.acquire()

    def update_record(self, edit: Callable[[JobRecord], None]) -> JobRecord | None:
        """Apply `edit` to the job if this attempt still holds its lease."""
        record = self.backend.jobs.update_if_lease_held(self.record.job.id, self.token, edit)
        if record is None or record.job.ended:
            self.revoked = True
        return record


JobFunction = Callable[[Attempt], JobResult]
