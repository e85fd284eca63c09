"""The API. It keeps no state of its own, so any replica can answer any request."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from unshade.jobs import REQUEST_TYPES
from unshade_service.api.auth import AccessControl
from unshade_service.api.callbacks import CallbackDispatcher
from unshade_service.api.long_polling import JobCompletionNotifier
from unshade_service.api.metrics import Metrics
from unshade_service.api.openapi import create_component_schemas
from unshade_service.api.problems import register_problem_handlers
from unshade_service.api.request_context import RequestContextMiddleware
from unshade_service.api.routes.docs import ASSETS_PATH, add_docs_routes
from unshade_service.api.routes.files import create_file_router
from unshade_service.api.routes.jobs import create_job_router
from unshade_service.api.routes.page import add_page_routes
from unshade_service.api.routes.status import create_status_router
from unshade_service.api.routes.submit import create_submit_router
from unshade_service.backend.connection import Backend
from unshade_service.backend.maintenance import Cleanup, Recovery, run_periodically
from unshade_service.backend.migration import Migration

_DESCRIPTION = """Split photos into reflectance and shading, and recombine the layers.

Every POST makes a job. Send `Prefer: wait=60` to get the finished job as the response, then
download its `files`."""


def create_app(backend: Backend, notifier: JobCompletionNotifier) -> FastAPI:
    @asynccontextmanager
    async def run_background_tasks(_: FastAPI) -> AsyncIterator[None]:
        recovery, cleanup, migration = Recovery(backend), Cleanup(backend), Migration(backend)
        tasks = [
            asyncio.create_task(notifier.listen()),
            asyncio.create_task(CallbackDispatcher(backend).run()),
        ]
        with (
            run_periodically(recovery, recovery.interval_seconds),
            run_periodically(cleanup, cleanup.interval_seconds),
            run_periodically(migration, migration.interval_seconds),
        ):
            yield
        for task in tasks:
            task.cancel()

    app = FastAPIOffline(
        title="unshade",
        version=version("unshade"),
        description=_DESCRIPTION,
        lifespan=run_background_tasks,
        docs_url=None,
        redoc_url=None,
        static_url=f"/{ASSETS_PATH}",
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.access_control = access_control = AccessControl(backend.settings)
    metrics = Metrics(backend)
    app.add_middleware(
        RequestContextMiddleware, metrics=metrics, check_origin=access_control.check_origin
    )
    register_problem_handlers(app)

    for request_type in REQUEST_TYPES.values():
        if backend.settings.face_dictionary or not request_type.requires_face_dictionary:
            app.include_router(create_submit_router(request_type, backend, notifier))
    app.include_router(create_job_router(backend, notifier))
    app.include_router(create_file_router(backend))
    app.include_router(create_status_router(backend, metrics))
    add_docs_routes(app)
    add_page_routes(app)
    app.openapi()["components"]["schemas"] |= create_component_schemas()
    return app
