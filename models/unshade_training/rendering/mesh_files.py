"""Reading glTF and OBJ files, on disk or inside a ZIP archive, with trimesh."""

import io
import posixpath
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.resolvers import Resolver
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from unshade_training.rendering.bitmaps import decode_srgb, reduce_bitmap
from unshade_training.rendering.geometry import Array

MAX_TEXTURE_SIZE = 1024
MIN_OPACITY = 0.7  # more transparent parts are left out: glass has no albedo to learn
DEFAULT_COLOUR = np.full(3, 0.6)


@dataclass(frozen=True)
class Primitive:
    """An indexed mesh with one material.

    `colour` is linear, and the mean of `texture` if there is one. `texture` is (H, W, 3) uint8
    sRGB, with its first row at v = 0.
    """

    vertices: Array
    faces: Array
    colour: Array
    uv: Array | None = None
    texture: Array | None = None
    is_metal: bool = False


class _ArchiveResolver(Resolver):
    """Gives trimesh the material libraries and textures next to a model in an archive."""

    def __init__(self, archive: zipfile.ZipFile, directory: str) -> None:
        self._archive, self._directory = archive, directory

    def get(self, key: str) -> bytes:
        return self._archive.read(posixpath.normpath(posixpath.join(self._directory, key.strip())))

    def keys(self) -> Iterable[str]:
        return self._archive.namelist()

    def namespaced(self, namespace: str) -> "_ArchiveResolver":
        return _ArchiveResolver(self._archive, posixpath.join(self._directory, namespace))

    def write(self, name: str, data: Any) -> None:
        raise io.UnsupportedOperation("The archive is read-only.")


def read_mesh_file(path: Path) -> list[Primitive]:
    """Return the opaque primitives of a .glb, .gltf or .obj file, with node transforms applied."""
    return _extract_primitives(trimesh.load_scene(path, process=False))


def read_archived_obj(archive_path: Path, member: str) -> list[Primitive]:
    """Return the opaque primitives of the OBJ file `member` of a ZIP archive."""
    with zipfile.ZipFile(archive_path) as archive:
        file = io.StringIO(archive.read(member).decode("latin-1"))
        resolver = _ArchiveResolver(archive, posixpath.dirname(member))
        return _extract_primitives(trimesh.load_scene(file, "obj", resolver, process=False))


def _extract_primitives(scene: Any) -> list[Primitive]:
    primitives, textures = [], dict[int, Array]()
    for node in sorted(scene.graph.nodes_geometry):
        matrix, name = scene.graph[node]
        mesh = scene.geometry[name]
        if not isinstance(mesh, trimesh.Trimesh) or not len(mesh.faces):
            continue
        colour, image, opacity, metalness = _read_material(getattr(mesh.visual, "material", None))
        if opacity < MIN_OPACITY:
            continue
        uv, texture = getattr(mesh.visual, "uv", None), None
        if image is not None and uv is not None and len(uv) == len(mesh.vertices):
            if id(image) not in textures:
                textures[id(image)] = reduce_bitmap(image, MAX_TEXTURE_SIZE)
            texture, uv = textures[id(image)], np.nan_to_num(uv) * [1, -1] + [0, 1]
            colour = decode_srgb(texture[::4, ::4]).mean((0, 1))
        else:
            uv = None
        vertices = np.asarray(mesh.vertices) @ matrix[:3, :3].T + matrix[:3, 3]
        faces = np.asarray(mesh.faces)
        primitives.append(Primitive(vertices, faces, colour, uv, texture, metalness > 0.6))
    return primitives


def _read_material(material: Any) -> tuple[Array, Any, float, float]:
    """Return the linear colour, the PIL colour map or None, the opacity and the metalness."""
    if isinstance(material, SimpleMaterial):
        opacity = float(np.ravel(material.kwargs.get("d", 1))[-1])
        return decode_srgb(material.diffuse[:3]), material.image, opacity, 0.0
    if not isinstance(material, PBRMaterial):
        return DEFAULT_COLOUR, None, 1.0, 0.0
    factor = np.ones(4) if material.baseColorFactor is None else material.baseColorFactor / 255
    metalness = 1.0 if material.metallicFactor is None else material.metallicFactor
    if material.metallicRoughnessTexture is not None:
        metalness *= reduce_bitmap(material.metallicRoughnessTexture, 32)[..., 2].mean() / 255
    opacity = 0.0 if material.alphaMode == "BLEND" else 1.0
    return factor[:3], material.baseColorTexture, opacity, metalness
