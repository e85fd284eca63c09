"""Every error leaves the API as application/problem+json."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from redis import RedisError
from redis.exceptions import OutOfMemoryError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from unshade.errors import UnshadeError
from unshade.jobs import Problem

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

# Any other code means that the input is at fault: 422.
_STATUS_OF_CODE = {
    "malformed_request": 400,
    "unauthorized": 401,
    "foreign_origin": 403,
    "not_found": 404,
    "job_not_found": 404,
    "file_not_found": 404,
    "method_not_allowed": 405,
    "source_unusable": 409,
    "job_expired": 410,
    "too_large": 413,
    "missing_extra": 415,
    "unsupported_media_type": 415,
    "range_not_satisfiable": 416,
    "queue_full": 429,
    "queued_jobs_limit": 429,
    "stored_bytes_limit": 429,
    "internal_error": 500,
    "disk_full": 503,
    "no_worker": 503,
    "queue_unavailable": 503,
    "store_unavailable": 503,
    "too_many_connections": 503,
}
_RETRY = {"Retry-After": "2"}
_HEADERS_OF_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}


class ApiError(UnshadeError):
    """An error that exists only at the HTTP level."""

    def __init__(self, code: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.code, self.headers = code, headers or {}


def create_problem_response(request: Request, error: Exception) -> Response:
    code, detail = _describe_error(request, error)
    status = _STATUS_OF_CODE.get(code, 422)
    problem = Problem(
        code=code,
        detail=detail.encode(errors="replace").decode(),
        title=HTTPStatus(status).phrase,
        status=status,
        request_id=request.state.request_id,
    )
    headers = dict(_HEADERS_OF_STATUS.get(status, {}))
    if status == 405:
        headers["Allow"] = _list_allowed_methods(request)
    if isinstance(error, ApiError):
        headers |= error.headers
    return Response(json.dumps(problem.model_dump()), status, headers, MEDIA_TYPE)


def register_problem_handlers(app: FastAPI) -> None:
    """Replace FastAPI's own error responses. `RequestContextMiddleware` catches the rest."""
    for error_type in (HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, create_problem_response)


def describe_problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI entries for a route's errors."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses
    }


def _list_allowed_methods(request: Request) -> str:
    """Starlette would name only those of the first route with this path."""
    path = getattr(request.scope.get("route"), "path", None)
    return ", ".join(request.app.openapi()["paths"].get(path, ["get"])).upper()


def _describe_error(request: Request, error: Exception) -> tuple[str, str]:
    match error:
        case UnshadeError():
            return error.code, str(error)
        case ValidationError() | RequestValidationError():
            messages = [
                f"{'.'.join(map(str, each['loc']))[:100] or 'body'}: {each['msg']}"
                for each in error.errors()[:5]
            ]
            return "invalid_request", "; ".join(messages) + ". See /docs for the fields."
        case OutOfMemoryError():
            log.warning("Redis has reached maxmemory")
            detail = "The job queue is out of memory. Delete finished jobs, or try again later."
            return "queue_unavailable", detail
        case RedisError():
            log.warning("Redis failed: %s", error)
            return "queue_unavailable", "The job queue cannot be reached. Try again shortly."
        case HTTPException(status_code=404):
            return "not_found", "There is nothing at this path. See /docs."
        case HTTPException(status_code=405):
            return "method_not_allowed", f"This path does not take {request.method}. See /docs."
        case HTTPException():
            return "malformed_request", f"The request cannot be parsed: {error.detail}"
        case ClientDisconnect():
            return "malformed_request", "The connection closed before the body had arrived."
    log.error("the request failed unexpectedly", exc_info=error)
    return "internal_error", "An internal error occurred. The server's log has the request_id."
