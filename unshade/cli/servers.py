"""The commands that run the service. docs/reference/settings.md lists their settings."""

import os
from pathlib import Path
from typing import Annotated

import typer

Host = Annotated[
    str,
    typer.Option(envvar="UNSHADE_HOST", help="Address to listen on. Beyond loopback needs keys."),
]
Port = Annotated[
    int, typer.Option(envvar="UNSHADE_PORT", min=0, max=65535, help="0 picks a free port.")
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, help="Worker processes, spread over the GPUs.", show_default="1 on a CPU"),
]
DataDir = Annotated[
    Path, typer.Option(envvar="UNSHADE_DATA_DIR", help="Where the queue and the files are kept.")
]

_DATA_DIR = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "unshade")


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = _DATA_DIR,
    workers: Workers = None,
) -> None:
    """Run the web page, the API, workers and, unless UNSHADE_REDIS_URL is set, a queue server."""
    from unshade_service.launcher.serve import run_all_parts

    run_all_parts(host, port, data_dir, workers)


def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone. Needs UNSHADE_REDIS_URL and UNSHADE_STORE_URL."""
    from unshade_service.launcher.serve import run_api_processes

    run_api_processes(host, port)


def worker(workers: Workers = None) -> None:
    """Run workers alone. Needs UNSHADE_REDIS_URL and UNSHADE_STORE_URL."""
    from unshade_service.backend.settings import ServerSettings
    from unshade_worker.launch import run_workers

    run_workers(ServerSettings.load(workers=workers))
