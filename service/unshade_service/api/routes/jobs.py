"""Listing, reading, canceling and deleting jobs of any kind."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel
from pydantic.json_schema import SkipJsonSchema
from starlette.concurrency import run_in_threadpool

from unshade.jobs import REQUEST_TYPES, JobList, Status
from unshade_service.api.auth import Owner
from unshade_service.api.long_polling import JobCompletionNotifier, WaitSeconds
from unshade_service.api.openapi import describe_job, describe_json
from unshade_service.api.problems import ApiError, describe_problems
from unshade_service.api.store_threads import run_store_task
from unshade_service.backend.connection import Backend
from unshade_service.backend.errors import JobNotFound
from unshade_service.backend.job_record import JobRecord
from unshade_service.backend.owner_index import CURSOR_PATTERN

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 1000

Cursor = Annotated[
    str,
    Query(pattern=CURSOR_PATTERN, description="`next_cursor` of the previous page."),
]
PageSize = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE, description="The most jobs to return.")]


def create_json_response(document: BaseModel, status: int = 200) -> Response:
    return Response(document.model_dump_json(), status, media_type="application/json")


def create_job_router(backend: Backend, notifier: JobCompletionNotifier) -> APIRouter:
    router = APIRouter(
        prefix="/v1/jobs", tags=["Jobs"], responses=describe_problems(401, 403, 422, 503)
    )
    jobs, lookup_problems = backend.jobs, describe_problems(404, 410)

    @router.get("", responses={200: describe_json("JobList")})
    def list_jobs(
        owner: Owner,
        status: Status | SkipJsonSchema[None] = None,
        kind: Annotated[
            str | SkipJsonSchema[None], Query(json_schema_extra={"enum": [*REQUEST_TYPES]})
        ] = None,
        limit: PageSize = DEFAULT_PAGE_SIZE,
        cursor: Cursor = "",
    ) -> Response:
        """The key's own jobs, newest first, without the ephemeral ones."""
        if kind is not None and kind not in REQUEST_TYPES:
            raise ApiError("invalid_request", f"'kind' must be one of: {', '.join(REQUEST_TYPES)}.")
        page, next_cursor = jobs.list_jobs(
            owner, limit=limit, cursor=cursor, status=status, kind=kind
        )
        return create_json_response(JobList(jobs=page, next_cursor=next_cursor))

    @router.get("/{job_id}", responses={200: describe_job(), **lookup_problems})
    async def get_job(job_id: str, owner: Owner, wait_seconds: WaitSeconds) -> Response:
        """The job's current state, or with `Prefer: wait=N` its state as soon as it ends."""
        record = await run_in_threadpool(jobs.get_record, job_id, owner)
        return create_json_response(await notifier.wait_for_job(record.job, owner, wait_seconds))

    def cancel_own_job(job_id: str, owner: str) -> JobRecord:
        record = jobs.get_record(job_id, owner)
        if canceled := record if record.job.ended else jobs.update(job_id, JobRecord.cancel):
            return canceled
        raise JobNotFound(job_id)

    def delete_own_job(job_id: str, owner: str) -> None:
        cancel_own_job(job_id, owner)
        backend.store.remove(job_id)  # first, so that success is never reported while files remain
        jobs.remove(job_id)

    @router.post("/{job_id}/cancel", responses={200: describe_job(), **lookup_problems})
    def cancel_job(job_id: str, owner: Owner) -> Response:
        """Stop a queued or running job. One that has already ended is returned unchanged."""
        return create_json_response(cancel_own_job(job_id, owner).job)

    @router.delete("/{job_id}", status_code=204, responses=lookup_problems)
    async def delete_job(job_id: str, owner: Owner) -> None:
        """Stop the job if it has not ended, and remove it with its uploads and results."""
        await run_store_task("delete", lambda: delete_own_job(job_id, owner))

    return router
