"""Threads for calls that block on the store."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from anyio import CapacityLimiter, to_thread

type StoreOperation = Literal["upload", "download", "delete", "probe"]

_THREADS_PER_OPERATION = 32

_limiters = defaultdict[StoreOperation, CapacityLimiter](
    lambda: CapacityLimiter(_THREADS_PER_OPERATION)
)


async def run_store_task[T](operation: StoreOperation, task: Callable[[], T]) -> T:
    """Run `task` in the pool of `operation`, so that slow uploads cannot block other requests."""
    return await to_thread.run_sync(task, limiter=_limiters[operation])
