"""An index of 3D models, searched by name. A model's file is read when it is first sampled."""

import logging
import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from unshade.errors import InputError
from unshade_training.rendering.geometry import Array, Mesh, Rng, compute_smooth_normals
from unshade_training.rendering.mesh_files import Primitive, read_archived_obj, read_mesh_file

LIBRARY_INDEX = "PluginFurnitureCatalog.properties"
MODEL_SUFFIXES = {".glb", ".gltf", ".obj"}
MAX_ARCHIVED_MODEL_BYTES = 1_600_000  # larger models cost more to trace than they teach
MIN_MODEL_SIZE = 0.04  # metres
CACHED_MODEL_COUNT = 600
CREASE_ANGLE, ORGANIC_CREASE_ANGLE = 42.0, 80.0  # degrees
ORGANIC_LABELS = re.compile("^Characters|scanned|rock|food|statue|head|bust")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """A model's triangles that share a material. The other fields are those of `Primitive`."""

    mesh: Mesh
    colour: Array
    texture: Array | None
    is_metal: bool


@dataclass(frozen=True)
class Model:
    """It stands on y = 0, is centred in x and z, and faces +z. Lengths are in metres."""

    label: str
    parts: list[Part]
    size: Array
    elevation: float  # above the floor, for what hangs on a wall
    top: float  # the height of the surface that other objects can stand on


@dataclass(frozen=True, eq=False)
class _IndexEntry:
    label: str
    path: Path
    properties: dict[str, str] | None = None  # of a model in a Sweet Home 3D library

    @property
    def declared_size(self) -> Array | None:
        if self.properties is None:
            return None
        return np.array([float(self.properties[k]) for k in ("width", "height", "depth")]) / 100


class Catalogue:
    """Sweet Home 3D libraries (.sh3f), and glTF and OBJ files in metres with y up.

    A library's model is labelled "Category: name", and a file "Models: relative/path".
    """

    def __init__(self, furniture_directory: Path, model_directories: Sequence[Path] = ()) -> None:
        libraries = sorted(furniture_directory.glob("*.sh3f"))
        self._entries = [entry for path in libraries for entry in _index_library(path)]
        if not self._entries:
            raise InputError(
                f"{furniture_directory} contains no .sh3f furniture library. Install Debian's "
                "sweethome3d-furniture, or name another directory with --furniture."
            )
        for directory in model_directories:
            self._entries += _index_directory(directory)
        self._matches: dict[tuple[str, float], list[_IndexEntry]] = {}

    def sample_model(self, rng: Rng, pattern: str, max_size: float = 3.0) -> Model:
        """Sample a model of at most `max_size` metres whose label matches the regex `pattern`.

        If there is none, any model will do.
        """
        for candidates in (self._find_entries(pattern, max_size), self._find_entries("", max_size)):
            for index in rng.permutation(len(candidates)):
                model = _load_model(candidates[index])
                if model is not None and MIN_MODEL_SIZE < model.size.max() <= max_size:
                    return model
        raise InputError(f"No readable model is at most {max_size} m in size.")

    def _find_entries(self, pattern: str, max_size: float) -> list[_IndexEntry]:
        if (pattern, max_size) not in self._matches:
            self._matches[pattern, max_size] = [
                entry
                for entry in self._entries
                if re.search(pattern, entry.label)
                and ((size := entry.declared_size) is None or size.max() <= max_size)
            ]
        return self._matches[pattern, max_size]


def _index_directory(directory: Path) -> list[_IndexEntry]:
    paths = sorted(p for p in directory.rglob("*") if p.suffix.lower() in MODEL_SUFFIXES)
    if not paths:
        raise InputError(f"{directory} contains no .glb, .gltf or .obj models.")
    names = (path.relative_to(directory).with_suffix("").as_posix().lower() for path in paths)
    return [_IndexEntry(f"Models: {name}", path) for name, path in zip(names, paths, strict=True)]


def parse_library_index(archive: zipfile.ZipFile) -> dict[str, dict[str, str]]:
    """Return the properties of each model of a Sweet Home 3D library, by the model's number."""
    models: dict[str, dict[str, str]] = defaultdict(dict)
    text = archive.read(LIBRARY_INDEX).decode("latin-1")
    for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\r?$", text, re.MULTILINE):
        models[number][key] = value
    return models


def _index_library(path: Path) -> list[_IndexEntry]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [
                _IndexEntry(f"{model['category']}: {model['name'].lower()}", path, model)
                for model in parse_library_index(archive).values()
                if archive.getinfo(model["model"].lstrip("/")).file_size <= MAX_ARCHIVED_MODEL_BYTES
            ]
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not a Sweet Home 3D furniture library: {error}.") from None


@lru_cache(CACHED_MODEL_COUNT)
def _load_model(entry: _IndexEntry) -> Model | None:
    """Return None for a model that is unreadable or has no opaque part."""
    properties = entry.properties or {}
    try:
        if properties:
            primitives = read_archived_obj(entry.path, properties["model"].lstrip("/"))
        else:
            primitives = read_mesh_file(entry.path)
    except Exception as error:  # trimesh raises many types for malformed files
        logger.warning("Skipping the model %r in %s: %r", entry.label, entry.path, error)
        return None
    if not primitives:
        return None
    rotation = np.array(properties.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float)
    vertices = [primitive.vertices @ rotation.reshape(3, 3).T for primitive in primitives]
    points = np.concatenate([v[p.faces.ravel()] for v, p in zip(vertices, primitives, strict=True)])
    low, extent = points.min(0), np.ptp(points, axis=0) + 1e-9
    size = extent if entry.declared_size is None else entry.declared_size
    crease_angle = ORGANIC_CREASE_ANGLE if ORGANIC_LABELS.search(entry.label) else CREASE_ANGLE
    parts = [
        _create_part(primitive, ((positions - low) / extent - [0.5, 0, 0.5]) * size, crease_angle)
        for primitive, positions in zip(primitives, vertices, strict=True)
    ]
    elevation = float(properties.get("elevation", 0)) / 100
    top = float(properties.get("dropOnTopElevation", 100 * size[1])) / 100
    return Model(entry.label, parts, size, elevation, top)


def _create_part(primitive: Primitive, vertices: Array, crease_angle: float) -> Part:
    """Normals are recomputed, because many files have none or have wrong ones."""
    faces = primitive.faces
    normals = compute_smooth_normals(vertices, faces, crease_angle)
    uv = None if primitive.uv is None else primitive.uv[faces]
    mesh = Mesh.from_corners(vertices[faces], normals, uv)
    return Part(mesh, primitive.colour, primitive.texture, primitive.is_metal)
