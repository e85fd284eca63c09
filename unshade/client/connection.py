"""Requests that are retried while the server is busy or briefly unavailable."""

import random
import time
from collections.abc import Callable
from itertools import count
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from unshade.client.errors import RequestRefused, ServerUnavailable
from unshade.errors import InputError
from unshade.jobs import Problem

_RETRYABLE_STATUSES = (429, 502, 503, 504)
_NON_RETRYABLE_CODES = ("stored_bytes_limit",)  # the caller has to delete jobs
_INITIAL_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 10.0
_MAX_JITTER_FACTOR = 1.25  # so that clients do not all return at once
_POLL_SECONDS = 0.25


class Connection:
    """Every request sent through this must be idempotent."""

    def __init__(self, url: str, key: str | None, retry_seconds: float) -> None:
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("The key has characters that no key can hold. Copy it again.")
        self._http = httpx.Client(
            base_url=_parse_base_url(url),
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(90, connect=10),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
        )
        self._address = str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")
        self._retry_seconds = retry_seconds
        self._has_responded = False

    def close(self) -> None:
        self._http.close()

    def send(
        self, method: str, path: str, on_wait: Callable[[], None] | None = None, **content: Any
    ) -> httpx.Response:
        """Return a successful response. `on_wait` is called during backoff, and may raise."""
        deadline = None
        for retry_count in count():
            backoff = min(
                _MAX_BACKOFF_SECONDS, _INITIAL_BACKOFF_SECONDS * 2 ** min(retry_count, 10)
            )
            try:
                response = self._http.request(method, path, **content)
            except httpx.TransportError as error:
                failure = f"cannot be reached ({error or type(error).__name__})"
                if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and (
                    not self._has_responded  # most likely a wrong address, so fail at once
                ):
                    break
            else:
                self._has_responded = True
                if response.is_success:
                    return response
                refusal = self._parse_problem(response)
                if (
                    refusal.status not in _RETRYABLE_STATUSES
                    or refusal.code in _NON_RETRYABLE_CODES
                ):
                    raise refusal
                failure = f"is not taking requests ({refusal})"
                if (retry_after := response.headers.get("Retry-After", "")).isdecimal():
                    backoff = max(backoff, float(retry_after))
            deadline = deadline or time.monotonic() + self._retry_seconds
            if time.monotonic() + backoff > deadline:
                break
            _sleep_with_callback(backoff * random.uniform(1, _MAX_JITTER_FACTOR), on_wait)
        raise ServerUnavailable(
            f"The server at {self._address} {failure}. Check the address and that it is running."
        )

    def request_document[Document: BaseModel](
        self,
        document_type: type[Document],
        method: str,
        path: str,
        on_wait: Callable[[], None] | None = None,
        **content: Any,
    ) -> Document:
        """Like `send`, but return the response's JSON body as a `document_type`."""
        response = self.send(method, path, on_wait, **content)
        try:
            return document_type.model_validate_json(response.content)
        except ValidationError:
            raise self._create_unexpected_response_error(response) from None

    def _parse_problem(self, response: httpx.Response) -> RequestRefused:
        try:
            problem = Problem.model_validate_json(response.content)
        except ValidationError:
            return self._create_unexpected_response_error(response)
        hint = " Set UNSHADE_API_KEY, or pass the key." if response.status_code == 401 else ""
        return RequestRefused(problem.detail + hint, code=problem.code, status=response.status_code)

    def _create_unexpected_response_error(self, response: httpx.Response) -> RequestRefused:
        return RequestRefused(
            f"The response from {self._address} (HTTP {response.status_code} "
            f"{response.reason_phrase}) is not unshade's. Check the address and any proxy.",
            code="unexpected_answer",
            status=response.status_code,
        )


def _parse_base_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError(f"{url!r} is not a server's address. Write it as http://host:port.")
    return parsed


def _sleep_with_callback(seconds: float, on_wait: Callable[[], None] | None) -> None:
    deadline = time.monotonic() + seconds
    while (remaining := deadline - time.monotonic()) > 0:
        if on_wait:
            on_wait()
        time.sleep(min(remaining, _POLL_SECONDS))
