"""Adding job records of release 0.1 to their owners' job lists and stored-bytes totals."""

from unshade_service.backend.connection import Backend
from unshade_service.backend.job_record import JobRecord
from unshade_service.backend.job_repository import ENDED, QUEUED, RUNNING


class Migration:
    """A periodic task that does a bounded amount of work per call, and none once it is done."""

    interval_seconds = 0.5
    _BATCH_SIZE = 1000

    def __init__(self, backend: Backend) -> None:
        self._jobs, self._store = backend.jobs, backend.store
        self._pending_ids: list[str] | None = None

    def __call__(self) -> None:
        if self._pending_ids is None:
            # QUEUED twice, because a running job may return to it between the reads.
            indexes = QUEUED, RUNNING, QUEUED, ENDED
            self._pending_ids = [
                each for index in indexes for each in self._jobs.list_job_ids(index)
            ]
        for _ in range(min(len(self._pending_ids), self._BATCH_SIZE)):
            self._jobs.update(self._pending_ids[-1], self._set_stored_bytes)
            self._pending_ids.pop()

    def _set_stored_bytes(self, record: JobRecord) -> None:
        if record.stored_bytes is None:
            record.stored_bytes = self._store.measure_directory(record.job.id)
