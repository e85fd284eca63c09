"""One POST route for each job kind, built from its request model."""

import inspect
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from unshade.jobs import JobRequest
from unshade_service.api.admission import admit_job
from unshade_service.api.auth import Owner
from unshade_service.api.body import read_body
from unshade_service.api.long_polling import JobCompletionNotifier, WaitSeconds
from unshade_service.api.openapi import describe_job, describe_links, describe_request_body
from unshade_service.api.problems import describe_problems
from unshade_service.api.routes.jobs import create_json_response
from unshade_service.api.store_threads import run_store_task
from unshade_service.backend.connection import Backend

IdempotencyKey = Annotated[
    str,
    Header(
        max_length=255,
        description="A repeat with the same key and content gets the first job, not a new one.",
    ),
]


def create_submit_router(
    request_type: type[JobRequest], backend: Backend, notifier: JobCompletionNotifier
) -> APIRouter:
    router = APIRouter(tags=["Submit"])
    summary, _, description = inspect.cleandoc(request_type.__doc__ or "").partition("\n\n")
    job_response = {**describe_job(request_type), "links": describe_links(request_type)}

    # The route reads the body itself, because FastAPI would take all of it before the key check.
    @router.post(
        request_type.path,
        operation_id=f"submit_{request_type.kind}",
        summary=summary.rstrip("."),
        description=description,
        status_code=202,
        responses={
            200: {**job_response, "description": "The job has ended, in success or not."},
            202: {**job_response, "description": "The job is queued or running."},
            **describe_problems(400, 401, 403, 404, 409, 410, 413, 415, 422, 429, 503),
        },
        openapi_extra={"requestBody": describe_request_body(request_type, backend.settings)},
    )
    async def submit_job(
        request: Request,
        owner: Owner,
        wait_seconds: WaitSeconds,
        idempotency_key: IdempotencyKey = "",
    ) -> Response:
        async with read_body(request, request_type, backend.limits) as (fields, uploads):
            admit = partial(
                admit_job,
                backend,
                fields,
                uploads,
                owner=owner,
                request_id=request.state.request_id,
                idempotency_key=idempotency_key or None,
            )
            job = await run_store_task("upload", admit)
        request.state.job_id = job.id
        job = await notifier.wait_for_job(job, owner, wait_seconds)
        response = create_json_response(job, 200 if job.ended else 202)
        response.headers["Location"] = f"/v1/jobs/{job.id}"
        return response

    return router
