"""The Python client of the HTTP service. It does not need torch."""

from unshade.client.client import Client, Comparison
from unshade.client.errors import JobFailed, RequestRefused, ServerUnavailable, WaitTimeout

__all__ = [
    "Client",
    "Comparison",
    "JobFailed",
    "RequestRefused",
    "ServerUnavailable",
    "WaitTimeout",
]
