"""What the server offers, and its health."""

import time
from contextlib import suppress
from threading import Lock

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from redis import RedisError

from unshade.errors import UnshadeError
from unshade.jobs import ModelInfo, ModelList
from unshade_models.names import BUILT_IN
from unshade_service.api.auth import Owner
from unshade_service.api.metrics import Metrics
from unshade_service.api.problems import ApiError, describe_problems
from unshade_service.api.store_threads import run_store_task
from unshade_service.backend.connection import Backend
from unshade_service.backend.stores import ObjectStore
from unshade_service.backend.worker_registry import list_live_workers

STORE_PROBE_TTL_SECONDS = 3


class _StoreProbe:
    """Caches the outcome of a test write, because /readyz needs no key."""

    def __init__(self, store: ObjectStore) -> None:
        self._store, self._lock = store, Lock()
        self._expires_at = 0.0
        self._failure: tuple[str, str] | None = None

    def require_writable(self) -> None:
        # While one caller repeats a slow probe, the others take the previous outcome.
        if self._lock.acquire(blocking=not self._expires_at):
            try:
                if time.monotonic() >= self._expires_at:
                    self._failure = self._probe()
                    self._expires_at = time.monotonic() + STORE_PROBE_TTL_SECONDS
            finally:
                self._lock.release()
        if self._failure:
            raise ApiError(*self._failure)
        self._store.require_free_space(0)

    def _probe(self) -> tuple[str, str] | None:
        try:
            self._store.require_writable()
        except UnshadeError as error:
            return error.code, str(error)
        return None


def create_status_router(backend: Backend, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["Server"], responses=describe_problems(403))
    store_probe = _StoreProbe(backend.store)

    @router.get("/v1/models", responses=describe_problems(401, 503))
    def list_models(_: Owner) -> ModelList:
        """The names that a request's `model` may take."""
        workers, models = [], []
        with suppress(RedisError):
            workers = list_live_workers(backend.redis)
        for name, weights in backend.settings.models.items():
            versions = {model_versions.get(name) for model_versions in workers}
            description = BUILT_IN.get(weights, "The operator's own weights.")
            version = versions.pop() if len(versions) == 1 else None
            models.append(ModelInfo(name=name, description=description, version=version))
        return ModelList(models=models)

    @router.get("/livez")
    async def check_liveness() -> dict[str, str]:
        """The process answers, whatever the state of Redis, the store and the workers."""
        return {"status": "alive"}

    def require_ready() -> None:
        backend.redis.require_free_memory()
        store_probe.require_writable()
        if not list_live_workers(backend.redis):
            raise ApiError("no_worker", "No worker is ready. Jobs are accepted, and wait for one.")

    @router.get("/readyz", responses=describe_problems(503))
    async def check_readiness() -> dict[str, str]:
        """A job could run now: Redis and the store accept writes, and a worker is alive."""
        await run_store_task("probe", require_ready)
        return {"status": "ready"}

    @router.get(
        "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}}
    )
    def get_metrics() -> Response:
        """Prometheus metrics."""
        return Response(metrics.render(), media_type=CONTENT_TYPE_LATEST)

    return router
