"""Atomic conditional writes to Redis, in one round trip.

MULTI would not do: past `maxmemory` Redis rejects every command inside it, DEL included, and a
WATCH on the queue's length would make concurrent submissions abort each other.
"""

from importlib.resources import files
from typing import Any

from redis import Redis
from redis.commands.core import Script

type Command = tuple[Any, ...]

_SCRIPT = Script(None, files(__package__).joinpath("transaction.lua").read_bytes())  # type: ignore[arg-type]


class WriteConflict(Exception):
    """A value changed after it was read. The caller reads it again and retries."""


class Transaction:
    """Preconditions, and commands that run atomically if all of them hold.

    Queue the commands on `pipeline`. Unless `respect_maxmemory` is set they run even when Redis
    is past `maxmemory`, so that accepted jobs can end and be removed.
    """

    def __init__(self, redis: Redis, *, respect_maxmemory: bool = False) -> None:
        self._redis = redis
        self._preconditions: list[tuple[str, Any, Command, Exception]] = []
        self.pipeline = redis.pipeline()  # only collects commands, and is never executed
        self.pipeline.multi()  # or RQ would call this
        if not respect_maxmemory:
            # Redis checks its memory only until a script's first write, and always permits DEL.
            self.pipeline.delete("unshade:probe")

    def require_unchanged(self, key: str, value: bytes | None) -> None:
        """Raise `WriteConflict` on commit unless `key` still holds `value` (None: is absent)."""
        self._preconditions.append(("equal", value or b"", ("GET", key), WriteConflict()))

    def require_below(self, limit: float, command: Command, error: Exception) -> None:
        """Raise `error` on commit unless the reply to `command` (nil: 0) is below `limit`."""
        self._preconditions.append(("below", limit, command, error))

    def commit(self) -> None:
        arguments: list[Any] = [len(self._preconditions)]
        for comparison, operand, command, _ in self._preconditions:
            arguments += [comparison, operand, len(command), *command]
        for command, _ in self.pipeline.command_stack:
            arguments += [len(command), *command]
        if failed_index := _SCRIPT(args=arguments, client=self._redis):
            raise self._preconditions[failed_index - 1][3]
