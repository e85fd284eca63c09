"""Disk space for the embedded queue server's append-only file, which no other program can take.

Redis exits when it cannot append. So the blocks after the file's end are allocated in advance,
which lets jobs end, expire and be deleted while the disk is full.
"""

import ctypes
import os
import shutil
import sys
from pathlib import Path

from redis import Redis

from unshade_service.backend.stores.directory import compute_reserve

_MAX_RESERVE_BYTES = 64 << 20
_FALLOC_FL_KEEP_SIZE = 1
_REWRITE_GROWTH_PERCENT = 100


class LogReserve:
    """A periodic task."""

    interval_seconds = 0.5

    def __init__(self, directory: Path, redis: Redis) -> None:
        self._directory, self._redis = directory, redis

    def __call__(self) -> None:
        usage = shutil.disk_usage(self._directory)
        reserve_bytes = compute_reserve(usage.total, _MAX_RESERVE_BYTES)
        # Redis 7 appends to the newest `*.incr.aof`, and Redis 6 to `appendonly.aof`.
        paths = [*self._directory.glob("*/*.incr.aof"), *self._directory.glob("*.aof")]
        for path in paths:
            _preallocate_file(path, reserve_bytes)
        # A rewrite moves to a new file, and so must not start unless there is space for both.
        dataset_bytes = self._redis.info("memory")["used_memory"]
        can_rewrite = usage.free > 2 * (reserve_bytes + dataset_bytes)
        self._redis.config_set("auto-aof-rewrite-percentage", _REWRITE_GROWTH_PERCENT * can_rewrite)


def _preallocate_file(path: Path, byte_count: int) -> None:
    """A full disk makes this fail, which leaves the earlier reserve in place."""
    if sys.platform == "linux":  # Python's posix_fallocate would change the file's size
        try:
            descriptor = os.open(path, os.O_WRONLY)
        except FileNotFoundError:  # a rewrite has just replaced it
            return
        size = os.fstat(descriptor).st_size
        ctypes.CDLL(None).fallocate(
            descriptor, _FALLOC_FL_KEEP_SIZE, ctypes.c_int64(size), ctypes.c_int64(byte_count)
        )
        os.close(descriptor)
