"""Idle timeouts and a connection limit, which uvicorn lacks."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_CHECKS_PER_TIMEOUT = 4
_OVERFLOW_FACTOR = 2  # connections past the limit get a 503, and past this multiple are closed


class GuardedHttpProtocol(HttpToolsProtocol):
    """Closes a connection whose client stalls, and marks one that is over the limit.

    A client stalls if it takes `idle_timeout_seconds` to send a request's head, or for that long
    sends none of a body or reads none of a response. Long polling is not a stall.
    """

    def __init__(self, *, idle_timeout_seconds: float, max_connections: int, **arguments: Any):
        super().__init__(**arguments)
        self._idle_timeout_seconds, self._max_connections = idle_timeout_seconds, max_connections
        self._last_progress = time.monotonic()
        self._is_reading_head = True
        self._unsent_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._schedule_check()
        if len(self.connections) > self._max_connections and not self._close_idle_connection():
            self.app_state = {**self.app_state, "over_connection_limit": True}
            if len(self.connections) > self._max_connections * _OVERFLOW_FACTOR:
                transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        self._is_reading_head, self._last_progress = True, time.monotonic()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._is_reading_head, self._last_progress = False, time.monotonic()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if not self.cycle.response_complete:  # the body of a refused request is only discarded
            self._last_progress = time.monotonic()
        super().on_body(body)

    def resume_writing(self) -> None:
        self._last_progress = time.monotonic()
        super().resume_writing()

    def _close_idle_connection(self) -> bool:
        """Close the keep-alive connection that has been unused longest. False if there is none."""
        idle = (
            other
            for other in self.connections
            if isinstance(other, GuardedHttpProtocol)
            and other.timeout_keep_alive_task
            and not other.transport.get_write_buffer_size()
            and not other.transport.is_closing()
        )
        with suppress(ValueError):
            min(idle, key=lambda other: other._last_progress).transport.close()
            return True
        return False

    def _schedule_check(self) -> None:
        interval = self._idle_timeout_seconds / _CHECKS_PER_TIMEOUT
        self._timer = self.loop.call_later(interval, self._check_for_stall)

    def _is_awaiting_request(self) -> bool:
        if self._is_reading_head or self.cycle is None:
            return True
        if self.cycle.response_complete:  # any data that follows cancels the keep-alive timer
            return self.timeout_keep_alive_task is None
        return self.cycle.more_body and not self.flow.read_paused

    def _check_for_stall(self) -> None:
        now, unsent_bytes = time.monotonic(), self.transport.get_write_buffer_size()
        awaits_client = unsent_bytes or self._is_awaiting_request()
        if not awaits_client or unsent_bytes != self._unsent_bytes:
            self._last_progress, self._unsent_bytes = now, unsent_bytes
        if now - self._last_progress >= self._idle_timeout_seconds:
            self.transport.abort()  # close() would wait for the unsent bytes
        else:
            self._schedule_check()
