"""Lease renewal while jobs run, and the deadlines that end jobs which hang."""

import faulthandler
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from threading import Event, Lock

from redis import RedisError

from unshade_service.backend.connection import Backend
from unshade_service.backend.job_record import JobRecord
from unshade_service.backend.worker_registry import announce_worker
from unshade_worker.attempt import Attempt

_ANNOUNCEMENTS_PER_LEASE = 10
_MIN_WATCHDOG_SECONDS = 1e-4  # faulthandler needs a positive timeout


class Heartbeat:
    """Call it every `interval_seconds`, from a thread that runs no job."""

    interval_seconds = 0.2

    def __init__(
        self, backend: Backend, model_versions: Mapping[str, str], stopping: Event
    ) -> None:
        self._redis, self._settings = backend.redis, backend.settings
        self._model_versions, self._stopping = model_versions, stopping
        self._name = secrets.token_hex(8)
        self._next_announcement = 0.0
        self._attempts: set[Attempt] = set()
        self._lock = Lock()

    def add_attempt(self, attempt: Attempt) -> None:
        with self._lock:
            self._attempts.add(attempt)
            self._reset_watchdog()

    def remove_attempt(self, attempt: Attempt) -> None:
        with self._lock:
            self._attempts.discard(attempt)
            self._reset_watchdog()

    def __call__(self) -> None:
        with self._lock:
            attempts = list(self._attempts)
        for attempt in attempts:
            self._renew_lease(attempt)
        if time.monotonic() >= self._next_announcement:
            self._announce()

    def deregister(self) -> None:
        with suppress(RedisError):
            announce_worker(self._redis, self._name, self._model_versions, 0)

    def _reset_watchdog(self) -> None:
        # Only ending the process stops native code. This timer needs no interpreter lock, and
        # prints each thread's stack.
        if self._attempts:
            deadline = min(attempt.deadline for attempt in self._attempts)
            timeout = deadline + self._settings.lease_seconds - time.monotonic()
            faulthandler.dump_traceback_later(max(timeout, _MIN_WATCHDOG_SECONDS), exit=True)
        else:
            faulthandler.cancel_dump_traceback_later()

    def _renew_lease(self, attempt: Attempt) -> None:
        def edit(record: JobRecord) -> None:
            record.job.progress = attempt.progress
            if attempt.overdue:
                limit = self._settings.job_timeout_seconds
                record.fail(
                    "deadline_exceeded",
                    f"The job ran past the limit of {limit:g} s. Try a smaller image or max_size.",
                )

        attempt.update_record(edit)

    def _announce(self) -> None:
        lease_seconds = self._settings.lease_seconds
        self._next_announcement = time.monotonic() + lease_seconds / _ANNOUNCEMENTS_PER_LEASE
        ttl_seconds = 0 if self._stopping.is_set() else lease_seconds / 2
        if self._settings.heartbeat_file:
            self._settings.heartbeat_file.touch()
        announce_worker(self._redis, self._name, self._model_versions, ttl_seconds)
