"""`unshade serve` and `unshade api`: the processes of one machine, under one supervisor."""

import os
from contextlib import ExitStack
from pathlib import Path

from unshade_service.backend.logs import configure_logs
from unshade_service.backend.settings import ServerSettings
from unshade_service.launcher import embedded_queue
from unshade_service.launcher.children import create_api_children, create_worker_children
from unshade_service.launcher.hardware import choose_api_process_count, choose_worker_count
from unshade_service.launcher.listener import open_listener
from unshade_service.launcher.supervisor import Supervisor


def run_all_parts(host: str, port: int, data_directory: Path, worker_count: int | None) -> None:
    """Run the API, the workers and, unless UNSHADE_REDIS_URL is set, a queue server."""
    data_directory = data_directory.expanduser().absolute()
    queue_directory = data_directory / "queue"
    external_redis_url = os.environ.get("UNSHADE_REDIS_URL")
    store_url = os.environ.get("UNSHADE_STORE_URL") or (data_directory / "files").as_uri()
    with ExitStack() as stack:
        redis_url = external_redis_url or stack.enter_context(
            embedded_queue.lock_directory(queue_directory)
        )
        settings = ServerSettings.load(
            redis_url=redis_url, store_url=store_url, workers=worker_count
        )
        configure_logs(settings.log_level)
        # This process holds the port, so connections queue while the API restarts.
        listener = stack.enter_context(open_listener(host, port, settings))
        environment = {"UNSHADE_REDIS_URL": redis_url, "UNSHADE_STORE_URL": store_url}
        api_children = stack.enter_context(
            create_api_children(choose_api_process_count(settings), listener, environment)
        )

        supervisor = stack.enter_context(Supervisor(settings.lease_seconds))
        if not external_redis_url:
            stack.enter_context(embedded_queue.run_server(supervisor, queue_directory, redis_url))
        supervisor.start_stage(*api_children)
        supervisor.start_stage(*create_worker_children(choose_worker_count(settings), environment))
        supervisor.run_until_signal()


def run_api_processes(host: str, port: int) -> None:
    """Run the API alone: in this process, or as several under a supervisor."""
    settings = ServerSettings.load()
    listener, process_count = open_listener(host, port, settings), settings.api_processes or 1
    if process_count == 1:
        from unshade_service.api.server import run_api

        run_api(settings, listener)
        return
    configure_logs(settings.log_level)
    with (
        create_api_children(process_count, listener, {}) as children,
        Supervisor(settings.lease_seconds) as supervisor,
    ):
        supervisor.start_stage(*children)
        supervisor.run_until_signal()
