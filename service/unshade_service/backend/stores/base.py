"""What every store offers.

Each job has one directory, `jobs/<id>/`. Its uploads are in `input/`, and each attempt writes to
a subdirectory of its own. Paths here are relative to `jobs/`. A file is read only after a job
record names it, which happens once it is complete.
"""

import io
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from obstore.exceptions import BaseError

from unshade.jobs import JOB_ID_PATTERN
from unshade_service.backend.errors import DiskFull, FileMissing, StoreUnavailable

log = logging.getLogger(__name__)

CHUNK_BYTES = 256 << 10  # a stalled download holds one chunk


class ObjectStore(ABC):
    """Methods raise `StoreUnavailable`, `DiskFull` or, when reading, `FileMissing`."""

    @abstractmethod
    def write(self, path: str, content: IO[bytes]) -> None:
        """Copy the whole of a seekable file, without holding it in memory."""

    @abstractmethod
    def stage_directory(self, directory: str) -> AbstractContextManager[Path]:
        """Yield a local directory whose files are in the store's `directory` after the block."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def read_chunks(self, path: str, start: int, end: int) -> Generator[bytes]:
        """Yield the bytes from `start` up to but excluding `end`, about `CHUNK_BYTES` at a time."""

    @abstractmethod
    def get_size(self, path: str) -> int:
        """Return a file's size in bytes, from its metadata."""

    @abstractmethod
    def measure_directory(self, directory: str) -> int:
        """Return the total bytes of the files below `directory`."""

    @abstractmethod
    def remove(self, directory: str) -> None:
        """Remove a job's directory, or one subdirectory of it, if it exists."""

    @abstractmethod
    def require_free_space(self, byte_count: int) -> None:
        """Raise `DiskFull` if writing `byte_count` bytes would use the reserved space."""

    @abstractmethod
    def _list_directories(self) -> Iterable[str]: ...

    def list_job_ids(self) -> set[str]:
        """Return the jobs that have a directory. Other names in `jobs/` are left out."""
        return {name for name in self._list_directories() if re.match(JOB_ID_PATTERN, name)}

    def discard(self, directory: str) -> None:
        """Remove a directory that no record names. If that fails, maintenance removes it later."""
        with suppress(StoreUnavailable, DiskFull):
            self.remove(directory)

    def require_writable(self) -> None:
        """Raise unless a file can be written now."""
        self.write("probe", io.BytesIO(b"ok"))


@contextmanager
def translate_store_errors(reading: bool = False) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        if reading and isinstance(error, FileNotFoundError):  # otherwise the bucket is missing
            raise FileMissing("A file of the job is missing. Submit the job again.") from error
        log.warning("the store failed: %s", str(error).partition("\n")[0])
        if DiskFull.matches(error):
            raise DiskFull from error
        raise StoreUnavailable from error
