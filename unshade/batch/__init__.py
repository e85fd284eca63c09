"""Decomposing many files, in this process or on a server, so that a second run resumes."""

from unshade.batch.executors import Executor, LocalExecutor, RemoteExecutor
from unshade.batch.planning import create_plan, find_photos
from unshade.batch.running import Batch

__all__ = ["Batch", "Executor", "LocalExecutor", "RemoteExecutor", "create_plan", "find_photos"]
