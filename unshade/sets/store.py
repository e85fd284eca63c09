"""Per-photo arrays on disk, so that the memory of a joint solve does not grow with the set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from unshade.errors import InputError
from unshade.utils.files import write_atomically


class ArrayStore:
    """A directory that maps a key to named arrays. Each entry is written atomically."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __contains__(self, key: str) -> bool:
        return self._get_path(key).is_file()

    def save(self, key: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Store `arrays` in half precision."""
        data = save({name: np.ascontiguousarray(x, np.float16) for name, x in arrays.items()})
        write_atomically(self._get_path(key), data)

    def load(self, key: str) -> dict[str, NDArray[np.float32]]:
        """Return the arrays of `key` in single precision."""
        try:
            arrays = load_file(self._get_path(key))
        except SafetensorError as error:
            raise InputError(
                f"An intermediate file is damaged ({error}). Delete {self._directory} and rerun."
            ) from None
        return {name: x.astype(np.float32) for name, x in arrays.items()}

    def _get_path(self, key: str) -> Path:
        return self._directory / f"{key}.safetensors"
