"""The worker loop: dequeue a job whenever a slot is free, claim it, and execute it."""

import logging
import signal
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from threading import Event

from redis import RedisError

from unshade_service.backend.connection import Backend
from unshade_service.backend.liveness import notify_supervisor
from unshade_service.backend.maintenance import Recovery, run_periodically
from unshade_worker.attempt import Attempt, JobFunction, WorkerState
from unshade_worker.execution import JobContext, execute_attempt
from unshade_worker.heartbeat import Heartbeat
from unshade_worker.sources import SourceCache

log = logging.getLogger(__name__)

_DEQUEUE_TIMEOUT_SECONDS = 1  # a job ends the wait at once; this bounds the time to stop when idle
_RECONNECT_SECONDS = 0.5
_EVICTION_INTERVAL_SECONDS = 5


class Runner:
    """Runs jobs in this process: a fork would lose the loaded models, and CUDA cannot survive it.

    Up to `concurrency` jobs are in progress at once, each on a thread, so that the device has work
    while other jobs are decoded, encoded or stored.
    """

    def __init__(
        self,
        backend: Backend,
        functions: Mapping[str, JobFunction],
        *,
        concurrency: int = 1,
        model_versions: Mapping[str, str] | None = None,
        job_context: JobContext = nullcontext,
    ) -> None:
        self._backend, self._functions = backend, functions
        self._concurrency, self._job_context = concurrency, job_context
        cache = SourceCache(round(backend.settings.source_cache_mb * 1e6))
        self._state = WorkerState(backend, cache)
        self._stopping = Event()
        self._heartbeat = Heartbeat(backend, model_versions or {}, self._stopping)

    def run(self) -> None:
        """Work until SIGTERM or SIGINT, then finish the jobs in progress. A second signal kills."""
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, self._request_stop)
        recovery = Recovery(self._backend)
        log.info("worker ready")
        with (
            run_periodically(notify_supervisor, self._heartbeat.interval_seconds),
            run_periodically(self._heartbeat, self._heartbeat.interval_seconds),
            run_periodically(recovery, recovery.interval_seconds),
            run_periodically(self._evict_removed_sources, _EVICTION_INTERVAL_SECONDS),
            ThreadPoolExecutor(self._concurrency) as pool,
        ):
            self._consume_jobs(pool)
        self._heartbeat.deregister()
        log.info("worker stopped")

    def _consume_jobs(self, pool: ThreadPoolExecutor) -> None:
        running: set[Future[None]] = set()
        while not self._stopping.is_set():
            if len(running) >= self._concurrency:
                running = wait(running, return_when=FIRST_COMPLETED).not_done
            elif attempt := self._claim_next_job():
                self._heartbeat.add_attempt(attempt)
                # A retried job runs alone: if it kills workers, it must not use up the attempts
                # of other jobs.
                if self._concurrency == 1 or attempt.record.job.attempts > 1:
                    wait(running)
                    self._execute(attempt)
                else:
                    running.add(pool.submit(self._execute, attempt))

    def _claim_next_job(self) -> Attempt | None:
        try:
            job_id = self._backend.jobs.queue.dequeue(_DEQUEUE_TIMEOUT_SECONDS)
            return Attempt.claim(self._state, job_id) if job_id else None
        except RedisError:  # the heartbeat logs the outage
            self._stopping.wait(_RECONNECT_SECONDS)
            return None

    def _execute(self, attempt: Attempt) -> None:
        try:
            execute_attempt(self._state, attempt, self._functions, self._job_context)
        except Exception:
            log.exception("the attempt's outcome was not recorded, so the job will run again")
        finally:
            self._heartbeat.remove_attempt(attempt)

    def _evict_removed_sources(self) -> None:
        self._state.sources.evict_removed_jobs(self._backend.jobs.has_job)

    def _request_stop(self, *_: object) -> None:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, signal.SIG_DFL)
        self._stopping.set()
