"""`Prefer: wait`: holding a request until its job ends, woken by a Redis notification."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Header, Request
from redis import RedisError
from redis.asyncio import Redis
from starlette.concurrency import run_in_threadpool

from unshade.jobs import Job
from unshade_service.backend.connection import Backend
from unshade_service.backend.job_repository import ENDED_CHANNEL

MAX_WAIT_SECONDS = 600

_PREFER_HELP = f"`wait=N` delays the response until the job ends, for N ≤ {MAX_WAIT_SECONDS} s."
_WAIT_PATTERN = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)
_RECHECK_SECONDS = 10  # in case a notification was lost
_RECONNECT_SECONDS = 0.5


async def _parse_wait_seconds(
    request: Request,
    prefer: Annotated[
        str, Header(description=_PREFER_HELP, openapi_examples={"wait": {"value": "wait=60"}})
    ] = "",
) -> float:
    # RFC 7240: several headers form one list, the first `wait` counts, and the rest is ignored.
    match = _WAIT_PATTERN.search(",".join(request.headers.getlist("prefer")))
    return min(float(match[1]), MAX_WAIT_SECONDS) if match else 0


WaitSeconds = Annotated[float, Depends(_parse_wait_seconds)]


class JobCompletionNotifier:
    """All of one process's long-polling requests, which share one subscription."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._events: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._released = False

    async def wait_for_job(self, job: Job, owner: str, timeout_seconds: float) -> Job:
        """Return the job's current state once it has ended or `timeout_seconds` have passed."""
        if job.ended or not timeout_seconds:
            return job
        event = asyncio.Event()
        self._events[job.id].add(event)
        get_time = asyncio.get_running_loop().time
        deadline = get_time() + timeout_seconds
        try:
            while True:
                event.clear()
                timeout = _RECONNECT_SECONDS
                with suppress(RedisError):  # an accepted job is still there after the outage
                    record = await run_in_threadpool(self._backend.jobs.get_record, job.id, owner)
                    job, timeout = record.job, _RECHECK_SECONDS
                if job.ended or self._released or get_time() >= deadline:
                    return job
                with suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), min(deadline - get_time(), timeout))
        finally:
            self._events[job.id].discard(event)
            if not self._events[job.id]:
                del self._events[job.id]

    def release_waiters(self) -> None:
        """Answer every long-polling request now, so that the server can stop."""
        self._released = True
        self._wake_waiters(*self._events)

    async def listen(self) -> None:
        """Wake the waiters of each job that ends, until canceled."""
        while True:
            with suppress(RedisError):
                await self._listen_until_failover()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen_until_failover(self) -> None:
        failover_count = self._backend.redis.failover_count
        async with (
            Redis.from_url(self._backend.settings.redis_url, health_check_interval=10) as redis,
            redis.pubsub() as subscription,
        ):
            await subscription.subscribe(ENDED_CHANNEL)
            while failover_count == self._backend.redis.failover_count:
                match await subscription.get_message(timeout=1):
                    case {"type": "subscribe"}:  # jobs may have ended while unsubscribed
                        self._wake_waiters(*self._events)
                    case {"type": "message", "data": job_id}:
                        self._wake_waiters(job_id.decode())

    def _wake_waiters(self, *job_ids: str) -> None:
        for job_id in job_ids:
            for event in self._events.get(job_id, ()):
                event.set()
