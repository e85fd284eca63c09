"""The store as a directory."""

import shutil
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from unshade_service.backend.errors import DiskFull
from unshade_service.backend.stores.base import (
    CHUNK_BYTES,
    ObjectStore,
    translate_store_errors,
)

_MAX_RESERVED_FRACTION = 0.05  # of the file system, so that a small one remains usable


def compute_reserve(total_bytes: int, max_reserve_bytes: int) -> int:
    """Return how many bytes to keep free on a file system of `total_bytes`."""
    return min(max_reserve_bytes, round(total_bytes * _MAX_RESERVED_FRACTION))


class DirectoryStore(ObjectStore):
    """Leaves `min_free_bytes` free, for a Redis or a log on the same file system."""

    def __init__(self, root: Path, min_free_bytes: int) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root, self._jobs = root, root / "jobs"
        self._min_free_bytes = min_free_bytes

    def write(self, path: str, content: IO[bytes]) -> None:
        directory, _, name = path.rpartition("/")
        with self.stage_directory(directory) as local, (local / name).open("wb") as file:
            content.seek(0)
            shutil.copyfileobj(content, file)

    @contextmanager
    def stage_directory(self, directory: str) -> Iterator[Path]:
        self.require_free_space(0)
        with translate_store_errors():
            (self._jobs / directory).mkdir(parents=True, exist_ok=True)
            yield self._jobs / directory
        self.require_free_space(0)

    def read(self, path: str) -> bytes:
        with translate_store_errors(reading=True):
            return (self._jobs / path).read_bytes()

    def read_chunks(self, path: str, start: int, end: int) -> Generator[bytes]:
        with translate_store_errors(reading=True), (self._jobs / path).open("rb", 0) as file:
            file.seek(start)
            while chunk := file.read(min(CHUNK_BYTES, end - start)):
                start += len(chunk)
                yield chunk

    def get_size(self, path: str) -> int:
        with translate_store_errors(reading=True):
            return (self._jobs / path).stat().st_size

    def measure_directory(self, directory: str) -> int:
        with translate_store_errors():
            return sum(path.stat().st_size for path in (self._jobs / directory).glob("*/*"))

    def remove(self, directory: str) -> None:
        def ignore_missing(_function: object, _path: str, error: BaseException) -> None:
            if not isinstance(error, FileNotFoundError):  # another process is removing it too
                raise error

        with translate_store_errors():
            shutil.rmtree(self._jobs / directory, onexc=ignore_missing)

    def require_free_space(self, byte_count: int) -> None:
        with translate_store_errors():
            usage = shutil.disk_usage(self._root)
        if usage.free - byte_count < compute_reserve(usage.total, self._min_free_bytes):
            raise DiskFull

    def _list_directories(self) -> list[str]:
        with translate_store_errors(), suppress(FileNotFoundError):
            return [path.name for path in self._jobs.iterdir()]
        return []
