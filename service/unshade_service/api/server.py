"""Running the API in this process."""

import resource
import signal
import socket
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn

from unshade_service.api.app import create_app
from unshade_service.api.connections import GuardedHttpProtocol
from unshade_service.api.long_polling import JobCompletionNotifier
from unshade_service.backend.connection import Backend
from unshade_service.backend.liveness import notify_supervisor
from unshade_service.backend.logs import configure_logs
from unshade_service.backend.settings import ServerSettings

KEEP_ALIVE_SECONDS = 620  # above load balancers' (Google's is 600), so that they close first

_SHUTDOWN_TIMEOUT_SECONDS = 20
_MAX_UNSENT_KERNEL_BYTES = 256 << 10  # bounds a stalled socket, and reveals a slow one's progress
_TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25  # some Python builds lack the name
_DESCRIPTORS_PER_CONNECTION = 8
_TICKS_PER_HEARTBEAT = 3  # uvicorn ticks ten times a second


def run_api(settings: ServerSettings, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in progress."""
    configure_logs(settings.log_level)
    _raise_descriptor_limit(settings.max_connections * _DESCRIPTORS_PER_CONNECTION)
    with suppress(OSError):  # sandboxed kernels lack the option
        listener.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, _MAX_UNSENT_KERNEL_BYTES)
    backend = Backend(settings)
    notifier = JobCompletionNotifier(backend)

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            if counter % _TICKS_PER_HEARTBEAT == 0:
                notify_supervisor()
            return await super().on_tick(counter)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            notifier.release_waiters()
            await super().shutdown(sockets)

    protocol: Any = partial(
        GuardedHttpProtocol,
        idle_timeout_seconds=settings.idle_timeout_seconds,
        max_connections=settings.max_connections,
    )
    config = uvicorn.Config(
        create_app(backend, notifier),
        http=protocol,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    server = Server(config)
    # uvicorn raises the signal again once it has drained, which would change the exit status.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, server.handle_exit)
    server.run([listener])


def _raise_descriptor_limit(descriptor_count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = descriptor_count if hard == resource.RLIM_INFINITY else min(descriptor_count, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
