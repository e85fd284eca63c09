"""Opening the port."""

import socket

from unshade_service.backend.addresses import is_loopback
from unshade_service.backend.errors import SetupError
from unshade_service.backend.settings import ServerSettings


def open_listener(host: str, port: int, settings: ServerSettings) -> socket.socket:
    """Listen and print the URL. Beyond loopback that needs keys, or `allow_keyless`."""
    if not (is_loopback(host) or settings.api_keys or settings.allow_keyless):
        raise SetupError(
            f"Refusing to listen on {host} without keys: anyone on the network could use the "
            "server. Set UNSHADE_API_KEYS, or UNSHADE_ALLOW_KEYLESS=true if that is intended."
        )
    ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Try another --port or --host."
        ) from None
    address = f"[{host}]" if ipv6 else host
    print(f"unshade is listening on http://{address}:{listener.getsockname()[1]}", flush=True)
    return listener
