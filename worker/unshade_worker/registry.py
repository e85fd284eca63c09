"""The registry of handlers: one function for each job kind."""

from collections.abc import Callable
from typing import Any

from unshade.jobs import JobRequest
from unshade_worker.attempt import Attempt, JobResult
from unshade_worker.model_cache import ModelCache

type Handler[Request] = Callable[[Request, Attempt, ModelCache], JobResult]

HANDLERS: dict[str, Handler[Any]] = {}


def register_handler[Request: JobRequest](
    request_type: type[Request],
) -> Callable[[Handler[Request]], Handler[Request]]:
    """Register the decorated function as the handler of `request_type.kind`."""

    def register(handler: Handler[Request]) -> Handler[Request]:
        HANDLERS[request_type.kind] = handler
        return handler

    return register
