"""One attempt from start to end: run the handler, store the files, and commit the outcome."""

import logging
import os
import time
from collections.abc import Buffer, Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from redis import RedisError

from unshade.errors import Canceled, UnshadeError
from unshade.progress import Stages
from unshade_service.backend.errors import DiskFull, StoreUnavailable
from unshade_service.backend.job_record import JobRecord
from unshade_service.backend.logs import log_fields
from unshade_worker.attempt import HANDLER_FRACTION, Attempt, JobFunction, JobResult, WorkerState

log = logging.getLogger(__name__)

type RecordEdit = Callable[[JobRecord], None]
type JobContext = Callable[[], AbstractContextManager[object]]

_STORE_START_FRACTION = 0.98
_COMMIT_RETRY_SECONDS = 0.2
_MAX_DISK_FULL_RETRIES = 4  # few, because the job's own files may be what does not fit
_OUT_OF_MEMORY_DETAIL = "The worker ran out of memory. Try a smaller image or max_size."
_INTERNAL_ERROR_DETAIL = "An internal error occurred. The server's log has the job's id."


class FatalWorkerError(Exception):
    """This process can run no more jobs, as after a CUDA error. It exits, to be restarted."""


class UnknownJobKind(UnshadeError):
    code = "internal_error"


def execute_attempt(
    worker: WorkerState,
    attempt: Attempt,
    functions: Mapping[str, JobFunction],
    job_context: JobContext,
) -> None:
    """Run `attempt` inside `job_context()`, and record its success, failure or retry."""
    job = attempt.record.job
    with log_fields(job_id=job.id, request_id=attempt.record.request_id, attempt=job.attempts):
        log.info("attempt started")
        try:
            with job_context():
                edit = _run_and_store(worker, attempt, functions)
        except FatalWorkerError:
            log.exception("the worker is exiting, and the job will be retried")
            os._exit(1)
        except Exception as error:
            if not isinstance(error, StoreUnavailable):
                # First, because on a full disk Redis may need this space to record the outcome.
                worker.backend.store.discard(attempt.record.get_output_directory())
            edit = _choose_failure_edit(error, worker.backend.settings.store_retries)
        status = _commit_record_edit(attempt, edit)
        if status not in ("succeeded", None):
            worker.backend.store.discard(attempt.record.get_output_directory())
        with log_fields(status=status):
            log.info("attempt ended")


def _run_and_store(
    worker: WorkerState, attempt: Attempt, functions: Mapping[str, JobFunction]
) -> RecordEdit:
    kind = attempt.record.job.kind
    if kind not in functions:
        raise UnknownJobKind(f"This worker cannot run a {kind} job. Upgrade the workers.")
    worker.backend.store.require_free_space(0)
    with worker.compute_lock:
        outcome = functions[kind](attempt)
    stages = Stages(attempt.report_overall_progress)
    file_sizes = _store_files(attempt, outcome, stages)
    # The edit must not keep the layers in memory while it waits for Redis.
    file_names = {PurePosixPath(name).stem: name for name in file_sizes}
    result, timings = (
        outcome.result.model_dump(mode="json"),
        {**outcome.timings, **stages.timings},
    )
    model, model_version = outcome.model, outcome.model_version

    def succeed(record: JobRecord) -> None:
        job = record.job
        job.result, job.timings, job.model, job.model_version = (
            result,
            timings,
            model,
            model_version,
        )
        record.file_names = file_names
        if record.stored_bytes is not None:
            record.stored_bytes += sum(file_sizes.values())
        record.succeed()

    return succeed


class _OutputFile:
    """Counts what is written, and stops the encoder once the job is canceled."""

    def __init__(self, file: IO[bytes], attempt: Attempt) -> None:
        self._file, self._attempt, self.size = file, attempt, 0

    def write(self, data: Buffer, /) -> int:
        self._attempt.raise_if_revoked()
        byte_count = self._file.write(data)
        self.size += byte_count
        return byte_count


def _store_files(attempt: Attempt, outcome: JobResult, stages: Stages) -> dict[str, int]:
    """Stream the job's files to the store, and return their sizes in bytes by file name."""
    files: dict[str, _OutputFile] = {}
    with ExitStack() as stack:
        directory = stack.enter_context(
            attempt.backend.store.stage_directory(attempt.record.get_output_directory())
        )

        def open_file(name: str) -> _OutputFile:
            files[name] = _OutputFile(stack.enter_context((directory / name).open("wb")), attempt)
            return files[name]

        with stages.run("encode", HANDLER_FRACTION, _STORE_START_FRACTION):
            outcome.write_files(open_file)
            for name, content in outcome.encode().items():
                if callable(content):
                    content(open_file(name))
                else:
                    open_file(name).write(content)
        with stages.run("store", _STORE_START_FRACTION, 1.0):
            stack.close()
    return {name: file.size for name, file in files.items()}


def _commit_record_edit(attempt: Attempt, edit: RecordEdit) -> str | None:
    """Apply `edit`, retrying through an outage of Redis until the attempt's deadline.

    Returns the job's status, `released` if another attempt is to run it, or None if unknown.
    """
    while True:
        try:
            record = attempt.update_record(edit)
            break
        except RedisError:
            if attempt.overdue:
                log.warning("Redis is down, so the job will run again")
                return None
            time.sleep(_COMMIT_RETRY_SECONDS)
    return record.job.status if record else "released"


def _choose_failure_edit(error: Exception, store_retries: int) -> RecordEdit:
    """Return how to record `error`. The job's owner sees only the messages of our own errors."""
    match error:
        case Canceled():
            return JobRecord.cancel
        case RedisError():
            return JobRecord.requeue_uncounted
        case StoreUnavailable():
            return partial(
                JobRecord.handle_store_failure, error=StoreUnavailable(), max_retries=store_retries
            )
        case UnshadeError() if not isinstance(error, DiskFull):
            code, detail = error.code, str(error)
        case MemoryError():
            code, detail = "out_of_memory", _OUT_OF_MEMORY_DETAIL
        case _ if isinstance(error, DiskFull) or DiskFull.matches(error):
            retries = min(store_retries, _MAX_DISK_FULL_RETRIES)
            return partial(JobRecord.handle_store_failure, error=DiskFull(), max_retries=retries)
        case _:
            log.error("the job failed unexpectedly", exc_info=error)
            code, detail = "internal_error", _INTERNAL_ERROR_DETAIL
    return partial(JobRecord.fail, code=code, detail=detail)
