"""Which workers are alive, and which model versions they have loaded."""

import json
from collections.abc import Mapping
from typing import cast

from redis import Redis

from unshade_service.backend.transaction import Transaction

_WORKERS_KEY = "unshade:workers"  # "NAME VERSIONS_JSON", scored by the time each expires


def announce_worker(
    redis: Redis, name: str, model_versions: Mapping[str, str], ttl_seconds: float
) -> None:
    """Count the worker `name` as alive for the next `ttl_seconds`."""
    now = _get_server_time(redis)
    transaction = Transaction(redis)
    member = f"{name} {json.dumps(model_versions)}"
    transaction.pipeline.zadd(_WORKERS_KEY, {member: now + ttl_seconds})
    transaction.pipeline.zremrangebyscore(_WORKERS_KEY, "-inf", now)
    transaction.commit()


def list_live_workers(redis: Redis) -> list[dict[str, str]]:
    """Return model name → version for each live worker."""
    members = cast(list[bytes], redis.zrangebyscore(_WORKERS_KEY, _get_server_time(redis), "+inf"))
    return [json.loads(member.partition(b" ")[2] or b"{}") for member in members]


def _get_server_time(redis: Redis) -> float:
    """The machines' own clocks may disagree by more than a lease."""
    seconds, microseconds = redis.time()
    return seconds + microseconds / 1e6
