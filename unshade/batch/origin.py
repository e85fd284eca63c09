"""A manifest's `origin`: the inputs that a layer set was made from, without directory names."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from unshade.errors import InputError
from unshade.images import Limits, read_photo
from unshade.images.colour import to_linear, to_srgb
from unshade.layers import LayerManifest, Layers, LayerSet
from unshade.options import DecomposeOptions
from unshade.utils.overwrite import hash_file

Origin = dict[str, Any]

MTIME_TOLERANCE_SECONDS = 2  # the resolution of FAT timestamps
_CONTENT_FIELDS = ("sha256", "mask", "set")


def hash_json(value: object) -> str:
    """Return the SHA-256 of `value` as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def get_absolute_path(file: Path) -> Path:
    """Resolve the directory only: two links to one photo are two inputs."""
    return file.parent.resolve() / file.name


def hash_location(photo: Path, output_directory: Path) -> str:
    """Return a digest of the path from `output_directory` to `photo`."""
    path, start = get_absolute_path(photo), output_directory.resolve()
    return hash_json(os.path.relpath(path, start) if path.drive == start.drive else str(path))


def get_location(manifest: LayerManifest, directory: Path) -> str | None:
    """Return the `hash_location` of the photo of `manifest`, which is stored in `directory`."""
    path = manifest.origin.get("path")  # manifests without digests hold the absolute path
    if isinstance(path, str) and "\0" not in path:
        return hash_location(Path(path), directory)
    location = manifest.origin.get("location")
    return location if isinstance(location, str) else None


def describe_options(options: DecomposeOptions) -> dict[str, Any]:
    """Return `options` as `origin` stores them: the model's file name, and a digest of strokes."""
    values = options.model_dump(mode="json")
    strokes = hash_json(values["strokes"]) if options.strokes else None
    return values | {"model": Path(options.model).name, "strokes": strokes}


def hash_origin(origin: Mapping[str, Any]) -> str:
    """Return a digest of the fields of `origin` that determine the layers.

    An option that the manifest predates counts as its default.
    """
    stored = origin.get("options")
    options = describe_options(DecomposeOptions()) | (stored if isinstance(stored, dict) else {})
    options["model"] = Path(str(options["model"])).name
    return hash_json([options, *(origin.get(name) for name in _CONTENT_FIELDS)])


def hash_verified_files(
    layer_set: LayerSet, manifest: LayerManifest, photo: bytes, limits: Limits
) -> dict[str, str]:
    """Return digests for a `manifest` that has none, if its files are evidently unmodified.

    They are if the layers still multiply back to `photo`, and none is newer than the manifest.
    """
    paths = [layer_set.directory / name for name in manifest.files.values()]
    try:
        options = DecomposeOptions.of(**manifest.origin["options"])
        expected = read_photo(
            photo, linear=options.linear, max_size=options.max_size, limits=limits
        )
        product = Layers.load(layer_set.manifest_path).multiply(np.uint8)
        deadline = layer_set.manifest_path.stat().st_mtime + MTIME_TOLERANCE_SECONDS
        older_paths = [p for p in paths if p.exists() and p.stat().st_mtime <= deadline]
    except (InputError, KeyError, TypeError, OSError):
        return {}
    codes = to_srgb(to_linear(expected.pixels), np.uint8)
    if codes.shape != product.shape or np.abs(codes.astype(np.int16) - product).max() > 1:
        return {}
    return {path.name: digest for path in older_paths if (digest := hash_file(path))}
