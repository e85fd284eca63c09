"""The photos of a batch, and an output stem for each that collides with no other."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from unshade.batch.origin import get_absolute_path, get_location, hash_location
from unshade.choices import SUFFIXES
from unshade.errors import InputError
from unshade.images import PHOTO_SUFFIXES
from unshade.layers import LayerSet
from unshade.layers.scene import SCENE_FILE_NAME
from unshade.options import DecomposeOptions
from unshade.utils.overwrite import hash_file

_MAX_STEM_BYTES = 220  # leaves room for a layer's name within the usual 255
# A stem is avoided whatever the format, so that it does not change with the options.
_RESERVED_NAMES = frozenset(
    role + suffix for role in ("reflectance", "shading", "preview") for suffix in SUFFIXES.values()
)


@dataclass(frozen=True)
class BatchItem:
    photo: Path
    layer_set: LayerSet


@dataclass(frozen=True)
class BatchPlan:
    output_directory: Path
    items: list[BatchItem]
    """In natural order of their paths: `frame2` precedes `frame10`."""
    ignored_files: list[Path]
    """Files in the input directories that have no image suffix."""


def create_plan(
    inputs: Sequence[Path], output_directory: Path, options: DecomposeOptions
) -> BatchPlan:
    """Search directories in `inputs` recursively, and mirror them under `output_directory`."""
    if output_directory.is_file():
        raise InputError(f"The output {output_directory} is a file. Name a directory.")
    targets: dict[Path, tuple[Path, Path]] = {}
    ignored_files = []
    for source in inputs:
        if not source.is_dir():
            targets.setdefault(get_absolute_path(source), (source, output_directory))
            continue
        for file in _iterate_files(source, output_directory):
            if file.suffix.lower() in PHOTO_SUFFIXES:
                directory = output_directory / file.parent.relative_to(source)
                targets.setdefault(get_absolute_path(file), (file, directory))
            elif file.suffix != ".json":
                ignored_files.append(file)
    if not targets:
        raise InputError(f"There is no photo in {', '.join(map(str, inputs))}.")
    allocator = _StemAllocator(targets, list_output_names(options))
    items = [BatchItem(photo, allocator.allocate(photo, path)) for photo, path in targets.values()]
    items.sort(key=lambda item: _get_natural_sort_key(item.photo))
    return BatchPlan(output_directory, items, ignored_files)


def find_photos(directory: Path, output_directory: Path) -> Iterator[Path]:
    """Yield the photos under `directory`, except hidden files, layers and `output_directory`."""
    files = _iterate_files(directory, output_directory)
    return (file for file in files if file.suffix.lower() in PHOTO_SUFFIXES)


def list_output_names(options: DecomposeOptions) -> list[str]:
    """Return the names that follow `<stem>-` in a layer set written with `options`."""
    roles = ("reflectance", "shading", *options.extra_layers)
    names = [*(role + SUFFIXES[options.format] for role in roles), SCENE_FILE_NAME]
    return [*names, "preview.jpg"] if options.preview else names


class _StemAllocator:
    """Allocates the stem `a`, or else `a-2`, `a-3` and so on."""

    def __init__(self, photos: Iterable[Path], output_names: Sequence[str]) -> None:
        photos = list(photos)
        self._photo_keys = {_get_path_key(photo) for photo in photos}
        self._output_names = output_names
        self._allocated_keys: set[str] = set()
        self._get_locations = cache(lambda path: {hash_location(photo, path) for photo in photos})

    def allocate(self, photo: Path, directory: Path) -> LayerSet:
        base = os.fsdecode(os.fsencode(photo.stem)[:_MAX_STEM_BYTES])
        stems = (base if number == 1 else f"{base}-{number}" for number in count(1))
        resolved = directory.resolve()
        stem = next(stem for stem in stems if self._is_available(photo, LayerSet(resolved, stem)))
        self._allocated_keys |= _get_file_keys(LayerSet(resolved, stem), self._output_names)
        return LayerSet(directory, stem)

    def _is_available(self, photo: Path, layer_set: LayerSet) -> bool:
        if _get_file_keys(layer_set, self._output_names) & self._allocated_keys:
            return False
        manifests = layer_set.read_manifests()
        if not manifests:
            keys = _get_file_keys(layer_set, {*_RESERVED_NAMES, *self._output_names})
            return not os.path.lexists(layer_set.manifest_path) and not keys & self._photo_keys
        location = get_location(manifests[0], layer_set.directory)
        if location == hash_location(photo, layer_set.directory):
            return True
        # The same photo may have been moved. An unreadable one fails later and writes nothing.
        is_same_photo = hash_file(photo) in (None, manifests[0].origin.get("sha256"))
        return is_same_photo and location not in self._get_locations(layer_set.directory)


def _iterate_files(directory: Path, output_directory: Path) -> Iterator[Path]:
    """Yield files in sorted order, except hidden ones and those of layer sets."""

    def raise_error(error: OSError) -> None:
        raise InputError(f"Cannot read the directory {error.filename}: {error.strerror}.")

    for parent, subdirectories, names in directory.walk(on_error=raise_error):
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if not name.startswith(".") and (parent / name).resolve() != output_directory.resolve()
        )
        # Each hyphen in a name may be the one that follows the stem of a layer set.
        stems = {name[: hyphen.start()] for name in names for hyphen in re.finditer("-", name)}
        outputs = {name for stem in stems for name in _list_outputs(LayerSet(parent, stem))}
        for name in sorted(set(names) - outputs):
            if not name.startswith(".") and not (parent / name).is_dir():
                yield parent / name


def _list_outputs(layer_set: LayerSet) -> set[str]:
    """Return the names of the set's files. A modified layer is one; a replaced preview is not."""
    manifests = layer_set.read_manifests()
    names = {name for each in manifests for name in (*each.files.values(), *each.sha256)}
    preview = f"{layer_set.stem}-preview.jpg"
    digests = {each.sha256[preview] for each in manifests if preview in each.sha256}
    if digests and hash_file(layer_set.directory / preview) not in digests:
        names.remove(preview)
    return {name for name in names if name.startswith(f"{layer_set.stem}-")}


def _get_file_keys(layer_set: LayerSet, output_names: Iterable[str]) -> set[str]:
    paths = (layer_set.directory / f"{layer_set.stem}-{name}" for name in output_names)
    return {_get_path_key(path) for path in (layer_set.manifest_path, *paths)}


def _get_path_key(path: Path) -> str:
    """Return a key that is equal for paths that some file system does not distinguish."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _get_natural_sort_key(path: Path) -> list[list[str | int]]:
    parts = (re.split(r"([0-9]+)", part.casefold()) for part in path.parts)
    return [[int(x) if index % 2 else x for index, x in enumerate(part)] for part in parts]
