"""Background recovery and clean-up. Any number of processes may run both at once, with no lock."""

import logging
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, Thread

from redis import RedisError

from unshade_service.backend.connection import Backend
from unshade_service.backend.errors import StoreUnavailable
from unshade_service.backend.job_record import JobRecord
from unshade_service.backend.job_repository import ENDED, QUEUED, RUNNING
from unshade_service.backend.logs import log_fields

log = logging.getLogger(__name__)

_SWEEPS_PER_LEASE = 10
_GRACE_SWEEP_COUNT = 4
_EXPIRY_BATCH_SIZE = 2000  # so that a backlog does not delay a server that is stopping
_EXPIRY_THREAD_COUNT = 8  # a bucket needs several round trips for each job
_MAX_ORPHAN_INTERVAL_SECONDS = 600


@contextmanager
def run_periodically(task: Callable[[], None], interval_seconds: float) -> Iterator[None]:
    """Run `task` repeatedly on a thread while the block runs, and log its errors."""
    stopped = Event()

    def run_loop() -> None:
        failing = False
        while not stopped.is_set():
            try:
                task()
                failing = False
            except (RedisError, StoreUnavailable) as error:
                if not failing:
                    service = "Redis" if isinstance(error, RedisError) else "the store"
                    log.warning("waiting for %s: %s", service, error)
                failing = True
            except Exception:
                log.exception("a background task failed")
            stopped.wait(interval_seconds)

    thread = Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


class Recovery:
    """Ensures that every accepted job ends, whatever happens to its worker or queue entry."""

    def __init__(self, backend: Backend) -> None:
        self._redis, self._jobs, self._settings = backend.redis, backend.jobs, backend.settings
        self.interval_seconds = backend.settings.lease_seconds / _SWEEPS_PER_LEASE
        self._consecutive_sweep_count = 0
        self._without_queue_entry: set[str] = set()

    def __call__(self) -> None:
        try:
            failover_count = self._redis.failover_count
            self._redis.require_primary()  # also moves a process that only reads to a new primary
            if self._redis.failover_count != failover_count:
                self._consecutive_sweep_count = 0
            self._restore_queue_entries()
            self._fail_overdue_jobs()
            self._consecutive_sweep_count += 1
            # Every lease expires in an outage of Redis. Live workers get time to renew theirs.
            if self._consecutive_sweep_count > _GRACE_SWEEP_COUNT:
                self._reclaim_expired_leases()
        except RedisError:
            self._consecutive_sweep_count = 0
            raise

    def _restore_queue_entries(self) -> None:
        """For jobs whose backoff has ended, or whose worker died between dequeue and claim."""
        current = self._jobs.list_jobs_without_queue_entry()
        seen_twice = current & self._without_queue_entry
        for job_id in seen_twice:
            self._jobs.restore_queue_entry(job_id)
        self._without_queue_entry = current - seen_twice

    def _fail_overdue_jobs(self) -> None:
        timeout = self._settings.queue_timeout_seconds

        def fail_if_queued(record: JobRecord) -> None:
            if record.job.status == "queued":
                detail = f"No worker could run the job within {timeout:g} s. Submit it again."
                record.fail("queue_timeout", detail)

        for job_id in self._jobs.list_job_ids(QUEUED, before=time.time() - timeout):
            self._jobs.update(job_id, fail_if_queued)

    def _reclaim_expired_leases(self) -> None:
        for job_id in self._jobs.list_job_ids(RUNNING):
            if record := self._jobs.reclaim_expired_lease(job_id):
                with log_fields(job_id=job_id, request_id=record.request_id):
                    log.warning("the job lost its worker and is now %s", record.job.status)


class Cleanup:
    """Removes expired jobs, and files that belong to no job."""

    interval_seconds = 1.0

    def __init__(self, backend: Backend) -> None:
        self._redis, self._jobs, self._store = backend.redis, backend.jobs, backend.store
        self._orphan_interval = min(backend.settings.job_ttl_seconds, _MAX_ORPHAN_INTERVAL_SECONDS)
        self._next_orphan_sweep = 0.0
        self._orphans: set[str] = set()

    def __call__(self) -> None:
        expired_ids = self._jobs.list_job_ids(ENDED, before=time.time())
        # In random order, so that a job whose files cannot be deleted does not block the others.
        batch = random.sample(expired_ids, min(len(expired_ids), _EXPIRY_BATCH_SIZE))
        with ThreadPoolExecutor(_EXPIRY_THREAD_COUNT) as pool:
            list(pool.map(self._remove_job, batch))  # the first error cancels the rest
        if time.monotonic() >= self._next_orphan_sweep:
            self._sweep_orphans()
            self._next_orphan_sweep = time.monotonic() + self._orphan_interval

    def _remove_job(self, job_id: str) -> None:
        self._store.remove(job_id)  # first, so that a failure leaves a record to retry from
        self._jobs.remove(job_id)

    def _sweep_orphans(self) -> None:
        self._redis.require_primary()  # a replica may lack records
        # Uploads are stored before their record, so an orphan must be seen in two sweeps.
        orphans = {
            job_id for job_id in self._store.list_job_ids() if not self._jobs.has_job(job_id)
        }
        for job_id in orphans & self._orphans:
            self._store.discard(job_id)
        self._orphans = orphans
