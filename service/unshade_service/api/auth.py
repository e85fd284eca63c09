"""Authentication by bearer keys, and the restrictions on a server that has none."""

import hashlib
import hmac
import re
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from unshade_service.api.problems import ApiError
from unshade_service.backend.addresses import is_loopback
from unshade_service.backend.settings import ServerSettings

_KEYLESS_OWNER = "anyone"
_bearer = HTTPBearer(auto_error=False, description="One of UNSHADE_API_KEYS, if any are set.")


class AccessControl:
    def __init__(self, settings: ServerSettings) -> None:
        self._digests = [_hash_key(key.get_secret_value().encode()) for key in settings.api_keys]
        self._any_host = settings.allow_keyless

    def get_owner(self, key: str | None) -> str:
        """Return the name under which the jobs of `key` are kept. The key is never stored."""
        if not self._digests:
            return _KEYLESS_OWNER
        if key is None:
            raise ApiError("unauthorized", "This server needs 'Authorization: Bearer <key>'.")
        # Digests are of one length and all are compared, so timing tells nothing about a key.
        digest = _hash_key(key.encode("latin-1"))
        if not sum(hmac.compare_digest(digest, known) for known in self._digests):
            raise ApiError("unauthorized", "The key is not valid. Ask the operator for one.")
        return digest

    def check_origin(self, request: Request) -> None:
        """Without keys, refuse cross-origin requests and DNS rebinding."""
        if self._digests:
            return
        host = request.headers.get("host", "").lower()
        # A site can point its own name at 127.0.0.1, but that name is then in the Host header.
        if not self._any_host and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            raise ApiError(
                "foreign_origin",
                "A server without keys answers only as localhost. "
                "To reach it by another name, set UNSHADE_API_KEYS.",
            )
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise ApiError("foreign_origin", "A server without keys refuses other sites' pages.")


def _hash_key(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


async def _authenticate_request(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> str:
    access_control: AccessControl = request.app.state.access_control
    return access_control.get_owner(credentials.credentials if credentials else None)


Owner = Annotated[str, Depends(_authenticate_request)]
