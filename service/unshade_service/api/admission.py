"""From a valid request to a queued job. Whatever can be refused at once is refused here."""

import hashlib
import secrets
from collections.abc import Mapping
from pathlib import Path
from threading import Semaphore
from typing import Any

from pydantic_core import to_json
from redis.exceptions import OutOfMemoryError
from starlette.datastructures import UploadFile

from unshade.errors import UnshadeError
from unshade.images import Size, read_header
from unshade.jobs import DecompositionRequest, Job, JobProgress, JobRequest
from unshade_service.api.body import SPOOL_BYTES, Uploads
from unshade_service.api.problems import ApiError
from unshade_service.backend.addresses import is_allowed_url
from unshade_service.backend.connection import Backend
from unshade_service.backend.errors import IdempotencyKeyReused, SourceUnusable
from unshade_service.backend.job_record import JobRecord, get_utc_now

EPHEMERAL_TTL_SECONDS = 60

_FINGERPRINT_CHUNK_BYTES = 1 << 20  # part of the stored fingerprints' definition
_header_readers = Semaphore(2)  # some formats' headers span the whole file


def admit_job(
    backend: Backend,
    request: JobRequest,
    uploads: Uploads,
    *,
    owner: str,
    request_id: str,
    idempotency_key: str | None,
) -> Job:
    """Store the uploads and queue the job, or return the job that `idempotency_key` made."""
    ttl_seconds = backend.settings.job_ttl_seconds
    job = Job(
        id=secrets.token_hex(16),
        kind=request.kind,
        status="queued",
        options=request.model_dump(mode="json"),
        progress=JobProgress(stage="queued", fraction=0),
        created_at=get_utc_now(),
    )
    upload_digests = _hash_uploads(uploads) if idempotency_key else b""
    record = JobRecord(
        job=job,
        owner=owner,
        request_id=request_id,
        uploads=list(uploads),
        stored_bytes=sum(upload.size or 0 for upload in uploads.values()),
        ttl_seconds=min(ttl_seconds, EPHEMERAL_TTL_SECONDS) if request.ephemeral else ttl_seconds,
        idempotency_key=idempotency_key,
        fingerprint=_compute_fingerprint(job, upload_digests) if idempotency_key else None,
    )
    admitted = backend.jobs.check_admission(record)
    if admitted is None:
        _validate_request(backend, request, uploads, owner)
        admitted = _store_and_create_job(backend, record, uploads)
    if admitted.job.id != job.id and not _is_repeat(admitted, request, upload_digests):
        raise IdempotencyKeyReused
    return admitted.job


def _store_and_create_job(backend: Backend, record: JobRecord, uploads: Uploads) -> JobRecord:
    store = backend.store
    store.require_free_space(record.stored_bytes or 0)
    try:
        for name, upload in uploads.items():
            store.write(record.get_input_path(name), upload.file)
        admitted = backend.jobs.create_job(record)
    except (UnshadeError, OutOfMemoryError):
        # Not after another error from Redis, which may have queued the job regardless.
        store.discard(record.job.id)
        raise
    if admitted.job.id != record.job.id:  # a concurrent request had the same idempotency key
        store.discard(record.job.id)
    return admitted


def _hash_uploads(uploads: Uploads) -> bytes:
    """Hash the content, not the bytes on the wire, whose boundaries and order vary."""
    parts = []
    for name, upload in sorted(uploads.items()):
        parts.append(name.encode())
        upload.file.seek(0)
        while chunk := upload.file.read(_FINGERPRINT_CHUNK_BYTES):
            parts.append(hashlib.sha256(chunk).digest())
    return b"".join(parts)


def _compute_fingerprint(job: Job, upload_digests: bytes) -> str:
    return hashlib.sha256(
        f"{job.kind} ".encode() + to_json(job.options) + upload_digests
    ).hexdigest()


def _is_repeat(earlier: JobRecord, request: JobRequest, upload_digests: bytes) -> bool:
    """The earlier job's options may lack fields that a later release added."""
    job = earlier.job
    return (
        job.kind == request.kind
        and earlier.fingerprint == _compute_fingerprint(job, upload_digests)
        and request.model_validate(job.options).model_dump() == request.model_dump()
    )


def _validate_request(backend: Backend, request: JobRequest, uploads: Uploads, owner: str) -> None:
    settings = backend.settings
    if getattr(request, "model", "default") not in settings.models:
        raise ApiError("unknown_model", f"'model' must be one of: {', '.join(settings.models)}.")
    if request.callback_url and not is_allowed_url(request.callback_url, settings.webhook_hosts):
        raise ApiError(
            "callback_not_allowed",
            "'callback_url' must be an http or https URL without credentials, on a host that "
            "the operator has listed in UNSHADE_WEBHOOK_HOSTS.",
        )
    sizes = {name: _read_upload_size(backend, name, upload) for name, upload in uploads.items()}
    for name, job_id in request.get_sources().items():
        result = _get_decomposition_result(backend.jobs.get_record(job_id, owner).job)
        sizes[name] = result["width"], result["height"]
    request.check_images(sizes)


def _read_upload_size(backend: Backend, name: str, upload: UploadFile) -> Size:
    upload.file.seek(0)  # which also flushes
    try:
        if (upload.size or 0) <= SPOOL_BYTES:
            header = read_header(upload.file.read(), backend.limits)
        else:
            with _header_readers:
                header = read_header(Path(f"/dev/fd/{upload.file.fileno()}"), backend.limits)
    except UnshadeError as error:
        raise ApiError(error.code, f"{name}: {error}") from error
    return header.width, header.height


def _get_decomposition_result(job: Job) -> Mapping[str, Any]:
    if job.kind != DecompositionRequest.kind:
        raise SourceUnusable(f"Job {job.id} is a {job.kind}. Name a decomposition.")
    if not job.ended:
        raise SourceUnusable(f"Job {job.id} is still {job.status}. Wait for it to succeed.")
    if job.result is None:
        raise SourceUnusable(f"Job {job.id} ended as {job.status}, so it has no layers.")
    return job.result
