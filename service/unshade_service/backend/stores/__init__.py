"""The file store: a directory or an S3 bucket, chosen by one URL."""

from pathlib import Path
from urllib.parse import unquote

from obstore.exceptions import BaseError

from unshade_service.backend.errors import SetupError
from unshade_service.backend.settings import ServerSettings
from unshade_service.backend.stores.base import ObjectStore
from unshade_service.backend.stores.bucket import BucketStore
from unshade_service.backend.stores.directory import DirectoryStore

__all__ = ["ObjectStore", "open_store"]


def open_store(settings: ServerSettings) -> ObjectStore:
    url = settings.store_url
    try:
        if url.startswith("file://"):
            root = Path(unquote(url.removeprefix("file://").removeprefix("localhost")))
            return DirectoryStore(root, round(settings.min_free_mb * 1e6))
        return BucketStore(url, settings.store_timeout_seconds)
    except (BaseError, OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise SetupError(f"The store at UNSHADE_STORE_URL cannot be opened: {reason}") from None
