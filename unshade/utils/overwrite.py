"""The rule that decides whether a command may replace a file."""

import hashlib
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from unshade.errors import InputError
from unshade.utils.files import write_atomically
from unshade_models.downloads import compute_sha256, get_cache_directory


class OverwritePolicy:
    """An input is never replaced. Any other file is, if it is unmodified output or with `force`.

    A file is unmodified output if its SHA-256 was recorded when unshade wrote it: in the manifest
    for the files of a layer set, and in the cache directory for the files of `write`.

    Args:
        inputs: The files that the command reads. They are recognised under any name or link.
        force: Whether other files may be replaced regardless of their content.
        input_hashes: SHA-256 digests of inputs whose path is unknown, such as a layer set's photo.
    """

    def __init__(
        self, inputs: Iterable[Path] = (), force: bool = False, input_hashes: Collection[str] = ()
    ) -> None:
        self.force = force
        self._input_ids = {_get_file_id(path) for path in inputs} - {None}
        self._input_hashes = input_hashes

    def check(self, path: Path, output_hashes: Collection[str] | None = None) -> None:
        """Raise `InputError` unless `path` is absent or may be replaced.

        `output_hashes` are the digests of what unshade wrote there; by default, those of `write`.
        """
        if not os.path.lexists(path):
            return
        if path.exists() and not path.is_file():
            raise InputError(f"The output {path} is not a regular file. Name another output.")
        is_input = _get_file_id(path) in self._input_ids
        digest = None if is_input or (self.force and not self._input_hashes) else hash_file(path)
        if is_input or digest in self._input_hashes:
            raise InputError(f"The output would replace the input {path}. Name another output.")
        if output_hashes is None:
            output_hashes = _read_output_hashes(path)
        if not self.force and digest not in output_hashes:
            raise InputError(
                f"{path} exists and is not unmodified output of this command. "
                "Move it, name another output, or pass --force to replace it."
            )

    def write(self, path: Path, data: bytes) -> None:
        """Check `path`, write `data` atomically, and record it so that a rerun may replace it.

        Call `check` before a long computation too, so that the command fails early.
        """
        self.check(path)
        # The record goes first and keeps the previous digest, so an interruption invalidates
        # neither version. With a read-only cache directory, a rerun needs `force`.
        previous = {hash_file(path)} & _read_output_hashes(path)
        digests = [*filter(None, previous), hashlib.sha256(data).hexdigest()]
        with suppress(InputError):
            write_atomically(_get_record_path(path), " ".join(digests).encode())
        write_atomically(path, data)


def hash_file(path: Path) -> str | None:
    """Return the SHA-256 of `path` in hexadecimal, or None if it is not a readable regular file."""
    try:
        return compute_sha256(path) if path.is_file() else None
    except OSError:
        return None


def _get_file_id(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _get_record_path(path: Path) -> Path:
    key = hashlib.sha256(os.fsencode(path.parent.resolve() / path.name)).hexdigest()
    return get_cache_directory() / "outputs" / key


def _read_output_hashes(path: Path) -> set[str]:
    try:
        return set(_get_record_path(path).read_text(errors="replace").split())
    except OSError:
        return set()
