"""What Redis holds for each owner: its list of jobs, and the total of its stored bytes."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from redis import Redis
from redis.client import Pipeline

from unshade_service.backend.job_record import JobRecord

STORED_BYTES_KEY = "unshade:stored_bytes"  # a hash, by owner
CURSOR_PATTERN = r"^([0-9a-f]{48})?$"

_SCAN_BATCH_SIZE = 500
_TIMESTAMP_DIGITS = 16


class IndexEntry(NamedTuple):
    """One job in its owner's list. Entries sort by creation time, and filter without records."""

    cursor: str  # microseconds since 1970, then the job id
    kind: str
    status: str

    @property
    def job_id(self) -> str:
        return self.cursor[_TIMESTAMP_DIGITS:]


def update_owner_index(
    pipeline: Pipeline, owner: str, before: JobRecord | None, after: JobRecord | None
) -> None:
    """Queue the commands for one record's change. None stands for an absent record."""
    (old_member, old_bytes), (new_member, new_bytes) = (
        _summarise_record(before),
        _summarise_record(after),
    )
    if old_member != new_member:
        if old_member:
            pipeline.zrem(_get_list_key(owner), old_member)
        if new_member:
            pipeline.zadd(_get_list_key(owner), {new_member: 0})
    if old_bytes != new_bytes:
        pipeline.hincrby(STORED_BYTES_KEY, owner, new_bytes - old_bytes)


def scan_owner_index(redis: Redis, owner: str, cursor: str | None) -> Iterator[IndexEntry]:
    """Yield the owner's entries, newest first, starting after `cursor`."""
    while members := redis.zrevrangebylex(
        _get_list_key(owner), f"({cursor}" if cursor else "+", "-", 0, _SCAN_BATCH_SIZE
    ):
        entries = [IndexEntry(*each.decode().split(":")) for each in cast(list[bytes], members)]
        yield from entries
        cursor = entries[-1].cursor


def _summarise_record(record: JobRecord | None) -> tuple[str | None, int]:
    """Return the record's member of the list and the bytes that count against the quota."""
    if record is None or record.ephemeral or record.stored_bytes is None:
        return None, 0
    job = record.job
    microseconds = round(job.created_at.timestamp() * 1e6)
    member = f"{microseconds:0{_TIMESTAMP_DIGITS}d}{job.id}:{job.kind}:{job.status}"
    return member, record.stored_bytes


def _get_list_key(owner: str) -> str:
    return f"unshade:owner_jobs:{owner}"
