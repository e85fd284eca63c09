"""Earlier jobs that a job reads, and the per-worker cache of values decoded from them."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from threading import Lock
from typing import Any, cast

from unshade.layers import Layers
from unshade_service.backend.job_record import JobRecord
from unshade_service.backend.stores import ObjectStore

MAX_ENTRIES = 256


class SourceCache:
    """A thread-safe LRU cache keyed by (job id, key), bounded by the bytes of the arrays in it."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[tuple[str, Hashable], tuple[Any, int]] = OrderedDict()
        self._lock = Lock()

    def get_or_load[T](self, job_id: str, key: Hashable, load: Callable[[], T]) -> T:
        with self._lock:
            entry = self._entries.pop((job_id, key), None)
        value = cast(T, entry[0]) if entry else load()
        size = measure_bytes(value)  # on every use, because cached properties grow a value
        if size <= self._max_bytes:
            with self._lock:
                self._entries[job_id, key] = value, size
                total_bytes = sum(size for _, size in self._entries.values())
                while total_bytes > self._max_bytes or len(self._entries) > MAX_ENTRIES:
                    total_bytes -= self._entries.popitem(last=False)[1][1]
        return value

    def evict_removed_jobs(self, exists: Callable[[str], bool]) -> None:
        """Free the entries of every job for which `exists(job_id)` is false."""
        with self._lock:
            job_ids = {job_id for job_id, _ in self._entries}
        removed = {job_id for job_id in job_ids if not exists(job_id)}
        with self._lock:
            for key in [key for key in self._entries if key[0] in removed]:
                del self._entries[key]


class SourceJob:
    """A job that existed, unexpired and with the same owner, when the attempt opened it."""

    def __init__(self, record: JobRecord, store: ObjectStore, cache: SourceCache) -> None:
        self.job = record.job
        self._record, self._store, self._cache = record, store, cache

    def read_file(self, name: str) -> bytes:
        """Return the content of the file `name`, one of the keys of `job.files`."""
        return self._store.read(self._record.get_output_path(name))

    def load_layers(self) -> Layers:
        """Return the layers of a decomposition. Repeated calls share one cached object."""

        def decode_layers() -> Layers:
            scene = self.read_file("scene") if "scene" in self.job.files else None
            return Layers.decode(
                self.read_file("reflectance"), self.read_file("shading"), scene=scene
            )

        return self.get_or_load("layers", decode_layers)

    def get_or_load[T](self, key: Hashable, load: Callable[[], T]) -> T:
        """Return `load()`, cached under this job and `key`. Callers must not modify the value."""
        return self._cache.get_or_load(self.job.id, key, load)


def measure_bytes(value: object, visited: set[int] | None = None) -> int:
    """Return the bytes of the buffers, arrays and tensors reachable from `value`."""
    visited = set() if visited is None else visited
    if id(value) in visited or isinstance(value, type):
        return 0
    visited.add(id(value))
    if isinstance(value, bytes):
        return len(value)
    if isinstance(byte_count := getattr(value, "nbytes", None), int):
        return byte_count
    if not isinstance(value, list | tuple):
        members = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        value = list(members.values())
    return sum(measure_bytes(member, visited) for member in value)
