"""Submitting, awaiting and downloading jobs of any kind."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from unshade.choices import MEDIA_TYPES
from unshade.client.connection import Connection
from unshade.client.errors import JobFailed, RequestRefused, WaitTimeout
from unshade.errors import Canceled, InputError, UnshadeError
from unshade.images import Source, encode_photo, read_file, read_photo
from unshade.images.limits import LAYER_LIMITS
from unshade.jobs import Job, JobList, JobRequest, ModelInfo, ModelList, Status
from unshade.progress import Progress

_SUFFIX_OF_TYPE = {media_type: suffix for suffix, media_type in MEDIA_TYPES.items()}
_LONG_POLL_SECONDS = 30


class JobClient:
    """`key` defaults to UNSHADE_API_KEY. A job is awaited for `timeout` seconds, and a request
    to a busy or restarting server is retried for `retry_for` seconds. Threads may share a client.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float = 3600,
        retry_for: float = 300,
    ) -> None:
        self._connection = Connection(url, key or os.environ.get("UNSHADE_API_KEY"), retry_for)
        self._timeout = timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def models(self) -> list[ModelInfo]:
        """Return the models that this server offers."""
        return self._connection.request_document(ModelList, "GET", "/v1/models").models

    def submit(
        self, request: JobRequest, progress: Progress | None = None, **uploads: Source | None
    ) -> Job:
        """Queue a job without waiting for it. However often this is retried, it makes one job."""
        files = {
            name: (name, _encode_upload(source, _is_linear(request, name)))
            for name, source in uploads.items()
            if source is not None
        }
        return self._connection.request_document(
            Job,
            "POST",
            request.path,
            _bind_progress(progress, "upload", 0.0),
            headers={"Idempotency-Key": secrets.token_urlsafe()},
            data=request.to_form_fields(),
            files=files,
        )

    def wait(self, job: Job | str, progress: Progress | None = None) -> Job:
        """Return the job once it has succeeded. Raises `JobFailed` or `WaitTimeout` otherwise."""
        deadline = time.monotonic() + self._timeout
        latest = job if isinstance(job, Job) else self.job(job)

        def report_progress() -> None:
            if progress:
                progress(latest.progress.stage, latest.progress.fraction)

        while not latest.ended:
            report_progress()
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise WaitTimeout(latest, self._timeout)
            seconds = 1 if progress else max(1, int(min(_LONG_POLL_SECONDS, remaining)))
            latest = self._connection.request_document(
                Job,
                "GET",
                _get_job_path(latest),
                report_progress,
                headers={"Prefer": f"wait={seconds}"},
            )
        if latest.status != "succeeded":
            raise JobFailed(latest)
        return latest

    def run(
        self, request: JobRequest, progress: Progress | None = None, **uploads: Source | None
    ) -> Job:
        """Submit and wait. Ctrl-C, or `Canceled` from `progress`, cancels the job on the server."""
        job = self.submit(request, progress, **uploads)
        try:
            return self.wait(job, progress)
        except (Canceled, KeyboardInterrupt):
            with suppress(UnshadeError):
                self._connection.send("POST", f"{_get_job_path(job)}/cancel", _abort_retries)
            raise

    def job(self, job: Job | str) -> Job:
        """Return the job's current state."""
        return self._connection.request_document(Job, "GET", _get_job_path(job))

    def cancel(self, job: Job | str) -> Job:
        """Stop a queued or running job. One that has already ended is returned unchanged."""
        return self._connection.request_document(Job, "POST", f"{_get_job_path(job)}/cancel")

    def list_jobs(
        self, *, status: Status | None = None, kind: str | None = None, page_size: int = 100
    ) -> Iterator[Job]:
        """Yield the key's jobs, newest first, fetching `page_size` of them per request."""
        query = {"status": status, "kind": kind, "limit": page_size, "cursor": None}
        while True:
            parameters = {name: value for name, value in query.items() if value is not None}
            page = self._connection.request_document(JobList, "GET", "/v1/jobs", params=parameters)
            yield from page.jobs
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def delete(self, job: Job | str, progress: Progress | None = None) -> None:
        """Remove the job and its files from the server, if they are still there."""
        try:
            self._connection.send(
                "DELETE", _get_job_path(job), _bind_progress(progress, "delete", 1.0)
            )
        except RequestRefused as refusal:
            if refusal.code not in ("job_not_found", "job_expired"):
                raise

    def file(self, job: Job | str, name: str | None = None) -> bytes:
        """Return the content of one of the job's files: by default its only one, or `image`."""
        if name is None:
            name = (
                next(iter(job.files)) if isinstance(job, Job) and len(job.files) == 1 else "image"
            )
        return self._download_file(job, name, None)[1]

    def files(self, job: Job, progress: Progress | None = None) -> dict[str, bytes]:
        """Return all of the job's files, by names such as `reflectance.png`."""
        with ThreadPoolExecutor(2) as pool:
            return dict(pool.map(lambda name: self._download_file(job, name, progress), job.files))

    def _download_file(
        self, job: Job | str, name: str, progress: Progress | None
    ) -> tuple[str, bytes]:
        # Callers make paths of these names, so the server's text must not hold a separator.
        name = quote(name, safe="")
        response = self._connection.send(
            "GET", f"{_get_job_path(job)}/files/{name}", _bind_progress(progress, "download", 1.0)
        )
        suffix = _SUFFIX_OF_TYPE.get(response.headers.get("Content-Type", ""), "")
        return name + suffix, response.content


def get_job_id(job: Job | str) -> str:
    return job.id if isinstance(job, Job) else job


def get_result_field(job: Job, name: str) -> Any:
    if job.result is None or name not in job.result:
        raise InputError(f"Job {job.id} is a {job.status} {job.kind}, which has no '{name}'.")
    return job.result[name]


def _get_job_path(job: Job | str) -> str:
    return f"/v1/jobs/{quote(get_job_id(job), safe='')}"


def _bind_progress(
    progress: Progress | None, stage: str, fraction: float
) -> Callable[[], None] | None:
    """Return a callback through which the caller can cancel during a request's backoff."""
    return None if progress is None else lambda: progress(stage, fraction)


def _abort_retries() -> None:
    raise Canceled("The server is unavailable, and the caller is stopping.")


def _is_linear(request: JobRequest, upload: str) -> bool:
    """Return whether a float array holds linear light here, by the same rule as in the library."""
    return upload != "image" or getattr(request, "linear", False)


def _encode_upload(source: Source, linear: bool) -> bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, str | os.PathLike):
        return read_file(Path(source), LAYER_LIMITS)  # the server has limits of its own
    is_float = "float" in str(getattr(source, "dtype", ""))  # of an array or a tensor
    photo = read_photo(source, linear=linear and is_float, limits=LAYER_LIMITS)
    return encode_photo(photo, "tiff" if photo.pixels.dtype.kind == "f" else "png")
