"""A Redis client that follows a failover."""

from typing import Any

from redis import ConnectionPool, Redis, ResponseError
from redis.exceptions import ReadOnlyError

from unshade_service.backend.errors import SetupError

_SOCKET_TIMEOUT_SECONDS = 5
_MAX_CONNECTIONS = 512  # above the number of threads in any of our processes
_PROBE_KEY = "unshade:probe"  # never exists, so probes append nothing to the append-only file


class FailoverRedis(Redis):
    """Replaces all of its connections when one turns out to reach a replica.

    After a failover the endpoint names the new primary, but open connections stay with the old
    one, where writes fail and reads may be stale.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self.failover_count = 0
        super().__init__(connection_pool=self._create_pool())

    def execute_command(self, *args: Any, **options: Any) -> Any:
        pool = self.connection_pool
        try:
            return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        except ResponseError as error:
            # Redis 6.2 wraps an error from a script in a generic one.
            if not (isinstance(error, ReadOnlyError) or "READONLY" in str(error)):
                raise
        if pool is self.connection_pool:
            self.connection_pool = self._create_pool()
            self.failover_count += 1
            pool.disconnect(inuse_connections=False)
        return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]

    def require_primary(self) -> None:
        """Raise `RedisError` unless the server accepts writes that need no memory."""
        self.delete(_PROBE_KEY)

    def require_free_memory(self) -> None:
        """Raise `RedisError` unless the server accepts writes that allocate memory."""
        self.set(_PROBE_KEY, "", xx=True)

    def _create_pool(self) -> ConnectionPool:
        try:
            return ConnectionPool.from_url(
                self._url,
                socket_timeout=_SOCKET_TIMEOUT_SECONDS,
                socket_connect_timeout=_SOCKET_TIMEOUT_SECONDS,
                max_connections=_MAX_CONNECTIONS,
            )
        except ValueError:
            raise SetupError("UNSHADE_REDIS_URL must have the form redis://host:6379/0.") from None
