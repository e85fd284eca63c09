"""The middleware around every request: its id, its log line, its metrics and its errors."""

import logging
import re
import secrets
import time
from collections.abc import Callable

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from unshade_service.api.metrics import Metrics
from unshade_service.api.problems import ApiError, create_problem_response
from unshade_service.backend.logs import log_fields

log = logging.getLogger(__name__)

_PROBE_PATHS = ("/livez", "/readyz", "/metrics")


class RequestContextMiddleware:
    def __init__(
        self, app: ASGIApp, metrics: Metrics, check_origin: Callable[[Request], None]
    ) -> None:
        self._app, self._metrics, self._check_origin = app, metrics, check_origin

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, start_time, status = Request(scope), time.perf_counter(), None
        given_id = request.headers.get("x-request-id", "")
        request_id = (
            given_id if re.fullmatch(r"[\w.:-]{1,64}", given_id, re.A) else secrets.token_hex(8)
        )
        request.state.request_id = request_id

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
                headers.setdefault("Cache-Control", "no-cache")
                if scope["state"].get("over_connection_limit"):
                    headers["Connection"] = "close"
            await send(message)

        with log_fields(request_id=request_id):
            try:
                self._check_origin(request)
                _check_connection_limit(request)
                await self._app(scope, receive, send_with_headers)
            except Exception as error:
                if status is not None:
                    raise  # too late for a problem: the server closes the connection instead
                await create_problem_response(request, error)(scope, receive, send_with_headers)
            finally:
                self._record_request(request, status, time.perf_counter() - start_time)

    def _record_request(self, request: Request, status: int | None, seconds: float) -> None:
        # The route's pattern, not the path, so that clients cannot make up labels.
        route = getattr(request.scope.get("route"), "path", "other")
        self._metrics.request_seconds.labels(route, status).observe(seconds)
        job_id = request.path_params.get("job_id") or getattr(request.state, "job_id", None)
        with log_fields(
            method=request.method,
            path=request.scope["path"],
            status=status,
            seconds=round(seconds, 4),
            **({"job_id": job_id} if job_id else {}),
        ):
            log.log(logging.DEBUG if route in _PROBE_PATHS else logging.INFO, "request")


def _check_connection_limit(request: Request) -> None:
    """Liveness probes and scrapes pass, so that a busy API is neither restarted nor unobserved."""
    scope = request.scope
    if scope["state"].get("over_connection_limit") and scope["path"] not in ("/livez", "/metrics"):
        raise ApiError(
            "too_many_connections",
            "The server is at its connection limit (UNSHADE_MAX_CONNECTIONS). Try again shortly.",
        )
