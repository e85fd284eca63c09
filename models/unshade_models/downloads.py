"""Fetching, checking and caching the weights that are not in the package."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from unshade_models.errors import ModelError

BACKBONE_REPOSITORY = "facebook/dinov2-small"
BACKBONE_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
BACKBONE_FILE = "model.safetensors"
BACKBONE_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
ZHOU_URL = (
    "https://raw.githubusercontent.com/tinghuiz/learn-reflectance/"
    "31ab326d344834e9cd8bb042551176bcf3114a9c/net/rref.caffemodel"
)
ZHOU_SHA256 = "867362ba88c9d2d9ac9fba469dfb446d86f05d300d54b2f131a3c3b159ecd614"


def compute_sha256(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_cache_directory() -> Path:
    """Return `UNSHADE_CACHE_DIR`, or else `unshade` in the XDG cache directory."""
    cache_root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("UNSHADE_CACHE_DIR") or cache_root / "unshade")


def fetch_backbone() -> Path:
    """Return the verified backbone file, from `UNSHADE_BACKBONE_DIR` or the Hugging Face hub."""
    directory = os.environ.get("UNSHADE_BACKBONE_DIR")
    path = Path(directory) / BACKBONE_FILE if directory else _download_backbone()
    if not path.is_file():
        raise ModelError(
            f"UNSHADE_BACKBONE_DIR is {directory}, which has no {BACKBONE_FILE}. "
            f"Copy that file from {BACKBONE_REPOSITORY} into it."
        )
    return _verify_checksum(path, BACKBONE_SHA256)


def _download_backbone() -> Path:
    import huggingface_hub  # slow to import, and not needed with UNSHADE_BACKBONE_DIR

    try:
        # A pinned revision that is already cached is returned without touching the network.
        path = huggingface_hub.hf_hub_download(
            BACKBONE_REPOSITORY, BACKBONE_FILE, revision=BACKBONE_REVISION
        )
    except Exception as error:  # the hub passes on whatever its HTTP library raises
        raise ModelError(
            f"Could not download {BACKBONE_REPOSITORY} from the Hugging Face hub "
            f"({type(error).__name__}). Check the network connection, or set "
            f"UNSHADE_BACKBONE_DIR to a directory that holds its {BACKBONE_FILE}."
        ) from error
    return Path(path)


def fetch_zhou_weights() -> Path:
    """Return the verified file of the authors' weights, which is downloaded on first use."""
    path = get_cache_directory() / "rref.caffemodel"
    if not path.exists():
        _download_file(ZHOU_URL, path, ZHOU_SHA256)
    return _verify_checksum(path, ZHOU_SHA256)


def _download_file(url: str, path: Path, checksum: str) -> None:
    import httpx

    try:
        content = httpx.get(url, follow_redirects=True, timeout=30).raise_for_status().content
    except httpx.HTTPError as error:
        raise ModelError(
            f"Could not download {url} ({type(error).__name__}). "
            f"Check the network connection, or put that file at {path}."
        ) from error
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ModelError(f"The file at {url} has the wrong checksum, so it was not kept.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as directory:
            (temporary_path := Path(directory, path.name)).write_bytes(content)
            temporary_path.replace(path)
    except OSError as error:
        raise ModelError(f"Cannot write {path}: {error.strerror}. Set UNSHADE_CACHE_DIR.") from None


@lru_cache(8)
def _compute_cached_sha256(path: Path, _change_time: int) -> str:
    return compute_sha256(path)


def _verify_checksum(path: Path, checksum: str) -> Path:
    if _compute_cached_sha256(path, path.stat().st_ctime_ns) != checksum:
        raise ModelError(f"{path} has the wrong checksum. Delete it and fetch it again.")
    return path
