"""The one authority on job state, in Redis.

A record, its indexes, its queue entry, its callback and the statistics change together in one
transaction. A caller repeats a call whose reply was lost, so each must be idempotent.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import batched
from typing import cast

from redis import Redis
from redis.client import Pipeline

from unshade.jobs import Job
from unshade_service.backend.callback_outbox import add_callback
from unshade_service.backend.errors import (
    JobExpired,
    JobNotFound,
    QueuedJobsLimit,
    QueueFull,
    StoredBytesLimit,
)
from unshade_service.backend.job_queue import JobQueue, get_owner_queue_key
from unshade_service.backend.job_record import JobRecord, get_utc_now
from unshade_service.backend.owner_index import (
    STORED_BYTES_KEY,
    scan_owner_index,
    update_owner_index,
)
from unshade_service.backend.settings import ServerSettings
from unshade_service.backend.statistics import count_status_change
from unshade_service.backend.transaction import Transaction, WriteConflict

ENDED_CHANNEL = "unshade:ended"
# Sorted sets of job ids: by time of creation, of start, and of expiry.
QUEUED, RUNNING, ENDED = "unshade:queued", "unshade:running", "unshade:expiry"

_TOMBSTONE_TTL_SECONDS = 7 * 24 * 3600
_MAX_PAGE_BYTES = 2_000_000
_READ_BATCH_SIZE = 10  # a record may hold a megabyte of points


class JobRepository:
    def __init__(self, redis: Redis, settings: ServerSettings) -> None:
        self._redis, self._settings = redis, settings
        self.queue = JobQueue(redis)

    def get_record(self, job_id: str, owner: str) -> JobRecord:
        """Return the owner's job. Raises `JobExpired` or `JobNotFound` otherwise."""
        stored, tombstone = self._redis.mget(_get_key("job", job_id), _get_key("expired", job_id))
        record = _parse_record(stored)
        if record and record.owner == owner:
            if record.expired:
                raise JobExpired(job_id)
            return record
        raise JobExpired(job_id) if tombstone == owner.encode() else JobNotFound(job_id)

    def has_job(self, job_id: str) -> bool:
        return bool(self._redis.exists(_get_key("job", job_id)))

    def list_job_ids(self, index: str, before: float = float("inf")) -> list[str]:
        """Return the jobs in `index` up to the Unix time `before`, earliest first."""
        job_ids = cast(list[bytes], self._redis.zrangebyscore(index, "-inf", before))
        return [job_id.decode() for job_id in job_ids]

    def list_jobs(
        self, owner: str, *, limit: int, cursor: str | None, status: str | None, kind: str | None
    ) -> tuple[list[Job], str | None]:
        """Return a page of the owner's jobs, newest first, and the next page's cursor if any."""
        entries = (
            entry
            for entry in scan_owner_index(self._redis, owner, cursor)
            if status in (None, entry.status) and kind in (None, entry.kind)
        )
        jobs: list[Job] = []
        page_bytes = 0
        for batch in batched(entries, _READ_BATCH_SIZE):
            keys = [_get_key("job", entry.job_id) for entry in batch]
            for entry, stored in zip(batch, self._redis.mget(keys), strict=True):
                record = _parse_record(stored)
                if not record or record.expired or status not in (None, record.job.status):
                    continue
                if len(jobs) == limit or page_bytes >= _MAX_PAGE_BYTES:
                    return jobs, cursor
                jobs.append(record.job)
                cursor, page_bytes = entry.cursor, page_bytes + len(stored or "")
        return jobs, None

    def check_admission(self, record: JobRecord) -> JobRecord | None:
        """Return or raise what `create_job` would now, but write nothing. None means accepted."""
        return self._admit(record, write=False)

    def create_job(self, record: JobRecord) -> JobRecord:
        """Queue a new job, or return the earlier one that has its idempotency key.

        Raises `QueueFull`, `QueuedJobsLimit`, `StoredBytesLimit`, or Redis's `OutOfMemoryError`.
        """
        return self._admit(record, write=True) or record

    def update(self, job_id: str, edit: Callable[[JobRecord], None]) -> JobRecord | None:
        """Apply `edit` to the latest record and return the result, or None if there is none."""
        return self._update(job_id, lambda record, _: edit(record))

    def claim(self, job_id: str, attempt: str) -> JobRecord | None:
        """Start the attempt `attempt` at a queued job. None if the job no longer needs one."""

        def edit(record: JobRecord, transaction: Transaction) -> None:
            if record.job.status == "queued":
                record.start(attempt)
                self._renew_lease(transaction.pipeline, job_id)
                self.queue.record_turn(transaction.pipeline, record.owner)

        record = self._update(job_id, edit)
        return record if record and record.attempt == attempt else None

    def update_if_lease_held(
        self, job_id: str, attempt: str, edit: Callable[[JobRecord], None]
    ) -> JobRecord | None:
        """Apply `edit` and renew the lease, but only if `attempt` is running the job.

        Returns the record, changed or not, unless it is gone or belongs to another attempt.
        """

        def edit_fenced(record: JobRecord, transaction: Transaction) -> None:
            if record.attempt == attempt and record.job.status == "running":
                self._renew_lease(transaction.pipeline, job_id)
                edit(record)

        record = self._update(job_id, edit_fenced)
        return record if record and record.attempt == attempt else None

    def reclaim_expired_lease(self, job_id: str) -> JobRecord | None:
        """Take a running job from its worker if its lease has expired; return the record if so."""
        lease_key = _get_key("lease", job_id)
        reclaimed = False

        def edit(record: JobRecord, transaction: Transaction) -> None:
            nonlocal reclaimed
            reclaimed = record.job.status == "running" and not self._redis.exists(lease_key)
            if reclaimed:
                transaction.require_unchanged(lease_key, None)
                record.handle_lost_worker()

        record = None if self._redis.exists(lease_key) else self._update(job_id, edit)
        return record if reclaimed else None

    def list_jobs_without_queue_entry(self) -> set[str]:
        """Return the queued jobs that are about to start, backing off, or lost by a worker."""
        return set(self.list_job_ids(QUEUED)) - self.queue.list_job_ids()

    def restore_queue_entry(self, job_id: str) -> None:
        """Put a queued job at the front of the queue, unless its `retry_at` is still to come."""

        def edit(record: JobRecord, transaction: Transaction) -> None:
            now = get_utc_now()
            if record.job.status == "queued" and (record.retry_at or now) <= now:
                self.queue.remove(transaction.pipeline, job_id, record.owner)
                self.queue.enqueue_at_front(transaction.pipeline, job_id, record.owner)

        self._update(job_id, edit)

    def remove(self, job_id: str) -> None:
        """Remove a job's record. An expired job leaves a tombstone, to answer 410 with."""
        for transaction, record in self._begin_transactions(job_id):
            pipeline = transaction.pipeline
            pipeline.delete(_get_key("job", job_id))
            pipeline.zrem(ENDED, job_id)
            pipeline.publish(ENDED_CHANNEL, job_id)
            if record:
                self._remove_from_index(pipeline, record)
                update_owner_index(pipeline, record.owner, record, None)
                key = _get_idempotency_key(record)
                if key and self._redis.get(key) == job_id.encode():
                    transaction.require_unchanged(key, job_id.encode())
                    pipeline.delete(key)
                if record.expired:
                    ttl = record.ttl_seconds if record.ephemeral else _TOMBSTONE_TTL_SECONDS
                    pipeline.set(_get_key("expired", job_id), record.owner, px=round(ttl * 1000))
            with suppress(WriteConflict):
                return transaction.commit()
        return None

    def _admit(self, record: JobRecord, *, write: bool) -> JobRecord | None:
        key, queue_is_full = _get_idempotency_key(record), False
        earlier_id: bytes | None = None
        while True:
            transaction = Transaction(self._redis, respect_maxmemory=True)
            if key:
                transaction.require_unchanged(key, earlier_id)
            self._require_capacity(transaction, record, queue_is_full)
            if write:
                if key:
                    transaction.pipeline.set(key, record.job.id)
                self._write(transaction.pipeline, None, record)
            try:
                transaction.commit()
                return None
            except WriteConflict:
                if earlier_id := cast(bytes | None, self._redis.get(key)):
                    earlier = _parse_record(self._redis.get(_get_key("job", earlier_id.decode())))
                    if earlier and not earlier.expired:
                        return earlier
            except QueueFull:
                if queue_is_full:
                    raise
                queue_is_full = True

    def _require_capacity(
        self, transaction: Transaction, record: JobRecord, queue_is_full: bool
    ) -> None:
        settings = self._settings
        count_own_jobs = "ZCARD", get_owner_queue_key(record.owner)
        queue_full = QueueFull(settings.max_queued)
        if queue_is_full:  # other keys cannot lock out one that has nothing queued
            transaction.require_below(1, count_own_jobs, queue_full)
        else:
            limit = settings.max_queued_per_key
            transaction.require_below(limit, count_own_jobs, QueuedJobsLimit(limit))
            transaction.require_below(settings.max_queued, ("ZCARD", QUEUED), queue_full)
        if not record.ephemeral:
            transaction.require_below(
                settings.max_stored_mb_per_key * 1e6 - (record.stored_bytes or 0),
                ("HGET", STORED_BYTES_KEY, record.owner),
                StoredBytesLimit(settings.max_stored_mb_per_key),
            )

    def _begin_transactions(self, job_id: str) -> Iterator[tuple[Transaction, JobRecord | None]]:
        """Yield, for each retry, the latest record and a transaction that is conditional on it."""
        while True:
            stored = cast(bytes | None, self._redis.get(_get_key("job", job_id)))
            transaction = Transaction(self._redis)
            transaction.require_unchanged(_get_key("job", job_id), stored)
            yield transaction, _parse_record(stored)

    def _update(
        self, job_id: str, edit: Callable[[JobRecord, Transaction], None]
    ) -> JobRecord | None:
        for transaction, before in self._begin_transactions(job_id):
            if before is None:
                break
            # Edits assign to fields and never modify a container, so two shallow copies suffice.
            after = before.model_copy(update={"job": before.job.model_copy()})
            edit(after, transaction)
            if after != before:
                self._write(transaction.pipeline, before, after)
            with suppress(WriteConflict):
                transaction.commit()
                return after
        return None

    def _write(self, pipeline: Pipeline, before: JobRecord | None, after: JobRecord) -> None:
        job = after.job
        pipeline.set(_get_key("job", job.id), after.model_dump_json())
        update_owner_index(pipeline, after.owner, before, after)
        if before:
            if before.job.status == job.status:
                return
            self._remove_from_index(pipeline, before)
            count_status_change(pipeline, job)
        if job.expires_at:
            pipeline.zadd(ENDED, {job.id: job.expires_at.timestamp()})
            pipeline.publish(ENDED_CHANNEL, job.id)
            add_callback(pipeline, job)
        elif job.status == "running":
            pipeline.zadd(RUNNING, {job.id: get_utc_now().timestamp()})
        else:
            pipeline.zadd(QUEUED, {job.id: job.created_at.timestamp()})
            if before is None:
                self.queue.enqueue(pipeline, job.id, after.owner)
            elif after.retry_at is None:
                self.queue.enqueue_at_front(pipeline, job.id, after.owner)

    def _remove_from_index(self, pipeline: Pipeline, record: JobRecord) -> None:
        job = record.job
        if job.status == "queued":
            pipeline.zrem(QUEUED, job.id)
            self.queue.remove(pipeline, job.id, record.owner)
        elif job.status == "running":
            pipeline.zrem(RUNNING, job.id)
            pipeline.delete(_get_key("lease", job.id))

    def _renew_lease(self, pipeline: Pipeline, job_id: str) -> None:
        pipeline.set(_get_key("lease", job_id), 1, px=round(self._settings.lease_seconds * 1000))


def _get_key(namespace: str, name: str) -> str:
    return f"unshade:{namespace}:{name}"


def _get_idempotency_key(record: JobRecord) -> str:
    """Return the Redis key that maps the record's idempotency key to a job, or "" if none."""
    if not record.idempotency_key:
        return ""
    return _get_key("idempotency", f"{record.owner}:{record.idempotency_key}")


def _parse_record(stored: bytes | str | None) -> JobRecord | None:
    return JobRecord.model_validate_json(stored) if stored else None
