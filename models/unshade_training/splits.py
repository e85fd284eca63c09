"""Dividing a data set into training and validation scenes, and identifying it."""

import hashlib
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from unshade.errors import InputError
from unshade_models.downloads import compute_sha256

VALIDATION_PERIOD = 20  # one scene in this many is held out
MAX_VALIDATION_ITEMS = 24


def is_held_out(scene: str) -> bool:
    """Whether `scene` is for validation. A hash decides, so the answer survives new data."""
    return zlib.crc32(scene.encode()) % VALIDATION_PERIOD == 0


def split_by_scene[T](items: list[T], get_scene: Callable[[T], str]) -> tuple[list[T], list[T]]:
    """Return the training items, and at most `MAX_VALIDATION_ITEMS` from other scenes."""
    scenes = {get_scene(item) for item in items}
    if len(scenes) < 2:
        raise InputError("Training needs at least two scenes, so that one can be held out.")
    held_out = set(filter(is_held_out, scenes))
    if held_out in (set(), scenes):
        held_out = {min(scenes)}
    validation = [item for item in items if get_scene(item) in held_out]
    stride = -(-len(validation) // MAX_VALIDATION_ITEMS)
    return [item for item in items if get_scene(item) not in held_out], validation[::stride]


def hash_files(paths: Iterable[Path | None]) -> str:
    """Return one digest of the contents of `paths`."""
    digests = "".join(compute_sha256(path) for path in paths if path)
    return hashlib.sha256(digests.encode()).hexdigest()
