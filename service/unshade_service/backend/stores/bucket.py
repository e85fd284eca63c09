"""The store as an S3 bucket. This is the only module that calls obstore."""

import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from threading import Semaphore
from typing import IO, TYPE_CHECKING

from obstore.store import S3Store

from unshade_service.backend.stores.base import (
    CHUNK_BYTES,
    ObjectStore,
    translate_store_errors,
)

if TYPE_CHECKING:
    from obstore.store import ClientConfig

_PART_BYTES = 5 << 20  # the smallest that S3 accepts
_CONCURRENT_PARTS = 3
_CONCURRENT_LARGE_UPLOADS = 4  # each holds its concurrent parts in memory
_READ_TIMEOUT = timedelta(seconds=15)
_MAX_DOWNLOAD_DURATION = timedelta(days=1)  # a download runs at the speed of the API's client


class BucketStore(ObjectStore):
    """Credentials, region and endpoint come from the usual AWS_* variables."""

    def __init__(self, url: str, part_timeout_seconds: float) -> None:
        # obstore's `timeout` covers a whole request, so only uploads can rely on it.
        self._bucket = _open_bucket(
            url, {"timeout": _MAX_DOWNLOAD_DURATION, "read_timeout": _READ_TIMEOUT}
        )
        self._upload_bucket = _open_bucket(
            url, {"timeout": timedelta(seconds=part_timeout_seconds)}
        )
        self._large_uploads = Semaphore(_CONCURRENT_LARGE_UPLOADS)

    def write(self, path: str, content: IO[bytes]) -> None:
        size = content.seek(0, os.SEEK_END)
        content.seek(0)
        bucket = self._upload_bucket if size > CHUNK_BYTES else self._bucket
        with self._large_uploads if size > _PART_BYTES else nullcontext(), translate_store_errors():
            bucket.put(
                f"jobs/{path}", content, chunk_size=_PART_BYTES, max_concurrency=_CONCURRENT_PARTS
            )

    @contextmanager
    def stage_directory(self, directory: str) -> Iterator[Path]:
        with translate_store_errors(), tempfile.TemporaryDirectory(prefix="unshade-") as local:
            yield Path(local)
            for path in Path(local).iterdir():
                with path.open("rb") as file:
                    self.write(f"{directory}/{path.name}", file)

    def read(self, path: str) -> bytes:
        with translate_store_errors(reading=True):
            return self._bucket.get(f"jobs/{path}").bytes().to_bytes()

    def read_chunks(self, path: str, start: int, end: int) -> Generator[bytes]:
        if start < end:
            with translate_store_errors(reading=True):
                response = self._bucket.get(f"jobs/{path}", options={"range": (start, end)})
                yield from map(bytes, response.stream(CHUNK_BYTES // 2))

    def get_size(self, path: str) -> int:
        with translate_store_errors(reading=True):
            return self._bucket.head(f"jobs/{path}")["size"]

    def measure_directory(self, directory: str) -> int:
        with translate_store_errors():
            return sum(file["size"] for file in self._bucket.list(f"jobs/{directory}/").collect())

    def remove(self, directory: str) -> None:
        with translate_store_errors():
            if files := self._bucket.list(f"jobs/{directory}/").collect():
                self._bucket.delete([file["path"] for file in files])

    def require_free_space(self, byte_count: int) -> None:
        """A bucket has no capacity to check."""

    def _list_directories(self) -> list[str]:
        with translate_store_errors():
            prefixes = self._bucket.list_with_delimiter("jobs/")["common_prefixes"]
        return [prefix.removeprefix("jobs/") for prefix in prefixes]


def _open_bucket(url: str, timeouts: "ClientConfig") -> S3Store:
    return S3Store.from_url(
        url,
        config={"disable_bulk_delete": True},  # GCS and Alibaba OSS lack DeleteObjects
        client_options={**timeouts, "allow_http": True},  # if the endpoint says http://
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},
    )
