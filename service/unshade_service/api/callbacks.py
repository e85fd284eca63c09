"""Delivering callbacks, signed as Standard Webhooks specifies. Workers take no part in this."""

import asyncio
import base64
import hmac
import logging
import random
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from http import HTTPStatus

import httpx
from redis import RedisError
from starlette.concurrency import run_in_threadpool

from unshade_service.backend.addresses import is_allowed_url
from unshade_service.backend.callback_outbox import Callback, CallbackOutbox
from unshade_service.backend.connection import Backend
from unshade_service.backend.logs import log_fields
from unshade_service.backend.settings import decode_webhook_secret

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_REQUEST_TIMEOUT_SECONDS = 15
_LEASE_SECONDS = 20  # after which a delivery that died with its process is repeated
_MAX_DELAY_SECONDS = 3600
_RETRY_PERIOD_SECONDS = 24 * 3600
_MAX_REQUESTS_PER_RECEIVER = 16  # so that a slow receiver delays only its own callbacks
_MAX_REQUESTS = 128


class CallbackDispatcher:
    def __init__(self, backend: Backend) -> None:
        self._settings, self._outbox = backend.settings, CallbackOutbox(backend.redis)
        self._receivers: dict[str, str] = {}  # of the deliveries in progress, by job id

    async def run(self) -> None:
        """Deliver due callbacks until canceled."""
        if not (self._settings.webhook_hosts and self._settings.webhook_secret):
            return
        key = decode_webhook_secret(self._settings.webhook_secret)
        http = httpx.AsyncClient(
            follow_redirects=False, timeout=None, limits=httpx.Limits(max_connections=_MAX_REQUESTS)
        )
        async with http, asyncio.TaskGroup() as deliveries:
            while True:
                due = []
                with suppress(RedisError):
                    due = await run_in_threadpool(self._outbox.list_due)
                request_counts = Counter(self._receivers.values())
                for job_id, receiver in due:
                    if (
                        job_id not in self._receivers
                        and len(self._receivers) < _MAX_REQUESTS
                        and request_counts[receiver] < _MAX_REQUESTS_PER_RECEIVER
                    ):
                        self._receivers[job_id] = receiver
                        request_counts[receiver] += 1
                        deliveries.create_task(self._deliver(http, key, job_id))
                await asyncio.sleep(_POLL_SECONDS / 10 if due else _POLL_SECONDS)

    async def _deliver(self, http: httpx.AsyncClient, key: bytes, job_id: str) -> None:
        with log_fields(job_id=job_id):
            try:
                if callback := await run_in_threadpool(self._outbox.claim, job_id, _LEASE_SECONDS):
                    delay_seconds = await self._try_delivery(http, key, callback)
                    await run_in_threadpool(
                        partial(self._outbox.remove, callback)
                        if delay_seconds is None
                        else partial(self._outbox.reschedule, callback, delay_seconds)
                    )
            except RedisError as error:
                log.warning("the callback will be repeated, because Redis failed: %s", error)
            except Exception:
                log.exception("the callback failed unexpectedly")
            finally:
                del self._receivers[job_id]

    async def _try_delivery(
        self, http: httpx.AsyncClient, key: bytes, callback: Callback
    ) -> float | None:
        """Return the seconds until the next try, or None if there is to be none."""
        if not is_allowed_url(callback.url, self._settings.webhook_hosts):
            log.warning("dropped the callback: its host is no longer in UNSHADE_WEBHOOK_HOSTS")
            return None
        try:
            async with (
                asyncio.timeout(_REQUEST_TIMEOUT_SECONDS),
                http.stream(  # which leaves the response's body unread
                    "POST",
                    callback.url,
                    content=callback.body,
                    headers=_create_signed_headers(callback, key),
                ) as response,
            ):
                if response.is_success or response.status_code == HTTPStatus.GONE:
                    log.info("delivered the callback")
                    return None
                cause = f"status {response.status_code}"
        except (httpx.HTTPError, TimeoutError) as error:
            cause = type(error).__name__  # its text may hold the URL, and so a token
        callback.failure_count += 1
        if time.time() > callback.created_at + _RETRY_PERIOD_SECONDS:
            log.warning("dropped the callback after %d failures: %s", callback.failure_count, cause)
            return None
        log.warning("the callback failed and will be retried: %s", cause)
        delay_seconds: float = min(2 ** (callback.failure_count - 1), _MAX_DELAY_SECONDS)
        return delay_seconds * random.uniform(1, 1.25)


def _create_signed_headers(callback: Callback, key: bytes) -> dict[str, str]:
    message_id, timestamp = f"msg_{callback.job_id}", str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.{callback.body}".encode(), "sha256")
    return {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
