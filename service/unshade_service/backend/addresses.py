"""Classifying network addresses."""

import ipaddress
from collections.abc import Collection

import httpx

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parse_host_and_port(url: str) -> tuple[str, int]:
    """Return where httpx would connect for `url`. An IPv6 host keeps its brackets.

    Raises `ValueError` unless `url` is an http or https URL with a host and no credentials.
    """
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise ValueError(str(error)) from None
    host = parsed.raw_host.decode("ascii").lower()
    port = _DEFAULT_PORTS.get(parsed.scheme, 0) if parsed.port is None else parsed.port
    if parsed.scheme not in _DEFAULT_PORTS or not host or parsed.userinfo or not 0 < port < 65536:
        raise ValueError("expected an http or https URL without credentials")
    return f"[{host}]" if ":" in host else host, port


def is_allowed_url(url: str, allowed_hosts: Collection[str]) -> bool:
    """Return whether `url` matches a `HOST` or `HOST:PORT` entry of `allowed_hosts` exactly."""
    try:
        host, port = parse_host_and_port(url)
    except ValueError:
        return False
    return host in allowed_hosts or f"{host}:{port}" in allowed_hosts
