"""Callbacks that await delivery.

One is added in the transaction that ends its job, and holds a copy of the job, so neither a
restart nor the job's removal loses it.
"""

import time
from typing import cast

from pydantic import BaseModel
from redis import Redis
from redis.client import Pipeline

from unshade.jobs import Job
from unshade_service.backend.addresses import parse_host_and_port
from unshade_service.backend.transaction import Transaction, WriteConflict

CALLBACKS_KEY = "unshade:callbacks"  # a sorted set of "JOB_ID HOST:PORT", by due time

_SCAN_LIMIT = 2000


class Callback(BaseModel):
    job_id: str
    url: str
    body: str
    created_at: float
    failure_count: int = 0

    @property
    def member(self) -> str:
        return "{} {}:{}".format(self.job_id, *parse_host_and_port(self.url))


def add_callback(pipeline: Pipeline, job: Job) -> None:
    """Queue the commands that schedule the callback of an ended job, if it has one."""
    if url := job.options.get("callback_url"):
        now = time.time()
        _write_callback(
            pipeline,
            Callback(job_id=job.id, url=url, body=job.model_dump_json(), created_at=now),
            now,
        )


class CallbackOutbox:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def list_due(self) -> list[tuple[str, str]]:
        """Return (job id, receiver) for the callbacks that are due, longest overdue first."""
        members = self._redis.zrangebyscore(CALLBACKS_KEY, "-inf", time.time(), 0, _SCAN_LIMIT)
        parts = (member.decode().partition(" ") for member in cast(list[bytes], members))
        return [(job_id, receiver) for job_id, _, receiver in parts]

    def claim(self, job_id: str, lease_seconds: float) -> Callback | None:
        """Take a due callback, which becomes due again after `lease_seconds` unless settled."""
        stored = self._redis.get(_get_key(job_id))
        if stored is None:
            return None
        callback, now = Callback.model_validate_json(stored), time.time()
        transaction = Transaction(self._redis)
        transaction.require_unchanged(_get_key(job_id), cast(bytes, stored))
        transaction.require_below(now, ("ZSCORE", CALLBACKS_KEY, callback.member), WriteConflict())
        transaction.pipeline.zadd(CALLBACKS_KEY, {callback.member: now + lease_seconds})
        try:
            transaction.commit()
        except WriteConflict:
            return None
        return callback

    def reschedule(self, callback: Callback, delay_seconds: float) -> None:
        transaction = Transaction(self._redis)
        _write_callback(transaction.pipeline, callback, time.time() + delay_seconds)
        transaction.commit()

    def remove(self, callback: Callback) -> None:
        transaction = Transaction(self._redis)
        transaction.pipeline.delete(_get_key(callback.job_id))
        transaction.pipeline.zrem(CALLBACKS_KEY, callback.member)
        transaction.commit()


def _write_callback(pipeline: Pipeline, callback: Callback, due_at: float) -> None:
    pipeline.set(_get_key(callback.job_id), callback.model_dump_json())
    pipeline.zadd(CALLBACKS_KEY, {callback.member: due_at})


def _get_key(job_id: str) -> str:
    return f"unshade:callback:{job_id}"
