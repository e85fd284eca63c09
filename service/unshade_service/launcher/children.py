"""The commands of the API and worker processes."""

import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from unshade_service.launcher.supervisor import Child


def create_worker_children(count: int, environment: Mapping[str, str]) -> list[Child]:
    environment = {**environment, "UNSHADE_WORKERS": str(count)}
    return [
        Child(f"worker {index}", _create_python_command("unshade_worker", index), environment)
        for index in range(count)
    ]


@contextmanager
def create_api_children(
    count: int, listener: socket.socket, environment: Mapping[str, str]
) -> Iterator[list[Child]]:
    """Yield `count` API processes that share `listener` and, through files, request metrics."""
    command = _create_python_command("unshade_service.launcher.api_process", listener.fileno())
    if count == 1:
        yield [Child("API", command, environment, [listener.fileno()])]
        return
    with tempfile.TemporaryDirectory(prefix="unshade-metrics-") as directory:
        environment = {**environment, "PROMETHEUS_MULTIPROC_DIR": directory}
        yield [Child(f"API {i}", command, environment, [listener.fileno()]) for i in range(count)]


def _create_python_command(module: str, argument: int) -> list[str]:
    # -P keeps files in the user's working directory from shadowing installed packages.
    return [sys.executable, "-P", "-m", module, str(argument)]
