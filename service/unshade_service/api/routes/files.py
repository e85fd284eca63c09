"""Downloading a job's files."""

import re
from collections.abc import AsyncIterator, Generator
from contextlib import closing
from pathlib import PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import StreamingResponse

from unshade.choices import MEDIA_TYPES
from unshade_service.api.auth import Owner
from unshade_service.api.problems import ApiError, describe_problems
from unshade_service.api.store_threads import run_store_task
from unshade_service.backend.connection import Backend
from unshade_service.backend.errors import FileMissing
from unshade_service.backend.job_record import get_utc_now

_PATH = "/v1/jobs/{job_id}/files/{name}"
_RANGE_PATTERN = re.compile(r"bytes=\s*([0-9]{0,30})-([0-9]{0,30})", re.IGNORECASE)
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_CONTENT = dict.fromkeys([*MEDIA_TYPES.values(), "application/octet-stream"], _BINARY)
_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "The whole file.", "content": _CONTENT},
    206: {"description": "The requested range.", "content": _CONTENT},
    304: {"description": "Not Modified"},
    **describe_problems(401, 403, 404, 410, 416, 422, 503),
}


def create_file_router(backend: Backend) -> APIRouter:
    router = APIRouter(tags=["Jobs"])

    @router.head(_PATH, include_in_schema=False)
    @router.get(_PATH, response_class=Response, responses=_RESPONSES)
    async def get_file(
        request: Request,
        job_id: str,
        name: str,
        owner: Owner,
        range: Annotated[str, Header(description="One range, such as `bytes=0-1023`.")] = "",
        if_range: Annotated[str, Header()] = "",
        if_none_match: Annotated[str, Header()] = "",
    ) -> Response:
        """One of the job's `files`. It never changes."""

        def create_response() -> Response:
            record = backend.jobs.get_record(job_id, owner)
            job = record.job
            if name not in record.file_names or not job.expires_at:
                has = f"has only: {', '.join(job.files)}" if job.files else "has no files"
                raise FileMissing(f"The job is {job.status} and {has}.")
            max_age = int((job.expires_at - get_utc_now()).total_seconds())
            etag = f'"{record.attempt}-{name}"'
            headers = {
                "ETag": etag,
                "Cache-Control": f"private, max-age={max_age}, immutable",
                "Vary": "Authorization",
            }
            if etag in if_none_match or if_none_match == "*":
                return Response(status_code=304, headers=headers)
            path, is_head = record.get_output_path(name), request.method == "HEAD"
            size = backend.store.get_size(path)
            byte_range = None if is_head or if_range not in ("", etag) else parse_range(range, size)
            start, end = byte_range or (0, size)
            file_name = PurePosixPath(record.file_names[name])
            headers |= {
                "Accept-Ranges": "bytes",
                "Content-Length": str(end - start),
                "Content-Disposition": f'inline; filename="{file_name}"',
                "Content-Type": MEDIA_TYPES.get(file_name.suffix, "application/octet-stream"),
            }
            if byte_range:
                headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
            if is_head:
                return Response(headers=headers)
            chunks, status = backend.store.read_chunks(path, start, end), 206 if byte_range else 200
            first_chunk = next(chunks, b"")  # a store error can still become a problem response
            if len(first_chunk) == end - start:
                chunks.close()
                return Response(first_chunk, status, headers)
            return StreamingResponse(_stream_chunks(first_chunk, chunks), status, headers)

        return await run_store_task("download", create_response)

    return router


def parse_range(header: str, size: int) -> tuple[int, int] | None:
    """Return (start, exclusive end) for a `Range` header, or None to send the whole file.

    RFC 9110 lets a server ignore the header, which it does if that is invalid or lists several
    ranges. Raises `ApiError` for a range outside the `size` bytes of the file.
    """
    match = _RANGE_PATTERN.fullmatch(header)
    first, last = match.groups() if match else ("", "")
    if not (first or last) or (first and last and int(last) < int(first)):
        return None
    start = int(first) if first else max(size - int(last), 0)
    end = min(int(last) + 1, size) if first and last else size
    if start >= end:
        raise ApiError(
            "range_not_satisfiable",
            f"The range lies outside the file, which has {size} bytes.",
            {"Content-Range": f"bytes */{size}"},
        )
    return start, end


async def _stream_chunks(chunk: bytes, remaining: Generator[bytes]) -> AsyncIterator[bytes]:
    with closing(remaining):
        while chunk:
            yield chunk
            yield b""  # uvicorn drains before it sends, so this reads no chunk ahead of the client
            chunk = await run_store_task("download", lambda: next(remaining, b""))
