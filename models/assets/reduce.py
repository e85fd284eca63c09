# mypy: allow-untyped-calls
"""Reduce the public assets to the set that the default model's scenes are rendered from.

docs/rendering.md lists the sources and the command.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import trimesh
import typer
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from unshade.cli.rendering import DEBIAN_FURNITURE
from unshade_training.rendering.catalogue import LIBRARY_INDEX, parse_library_index
from unshade_training.rendering.geometry import Array

MODEL_LIST = Path(__file__).with_name("models.txt")
POSITION_STEPS, UV_STEPS = 4096, 2048  # rounding to these makes the files compress well
MAX_OBJ_BYTES = {
    "Characters": 1_600_000,
    "Vehicles": 1_250_000,
    "Exterior": 1_250_000,
    "Doors and windows": 0,
    "Staircases": 0,
}
DEFAULT_MAX_OBJ_BYTES = 800_000


@dataclass(frozen=True)
class TexturedMesh:
    vertices: Array
    faces: Array
    uv: Array
    material: PBRMaterial


def encode_jpeg(image: Image.Image, max_size: int, quality: int = 80) -> bytes:
    """Return `image` as an RGB JPEG with neither side above `max_size`."""
    image.draft("RGB", (max_size, max_size))
    image, file = image.convert("RGB"), io.BytesIO()
    image.thumbnail((max_size, max_size), reducing_gap=1.5)
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def create_material(
    colour_map: Image.Image, max_size: int, metalness: float, roughness: float
) -> PBRMaterial:
    """Return a glTF material with a reduced colour map."""
    texture = Image.open(io.BytesIO(encode_jpeg(colour_map, max_size, quality=90)))
    return PBRMaterial(
        baseColorTexture=texture, metallicFactor=metalness, roughnessFactor=roughness
    )


def read_poly_haven_model(path: Path) -> Iterator[TexturedMesh]:
    """Yield its opaque, textured meshes, with metalness and roughness averaged per material."""
    meshes: list[Any] = trimesh.load_scene(path, process=False).dump()
    max_size = 512 if len({mesh.visual.material.name for mesh in meshes}) < 3 else 256
    materials = {}
    for mesh in meshes:
        source = mesh.visual.material
        is_glass = source.alphaMode == "BLEND" or "glass" in (source.name or "").lower()
        if is_glass or source.baseColorTexture is None:
            continue
        if source.name not in materials:
            factors = [source.metallicFactor, source.roughnessFactor]
            means = np.array([1.0 if factor is None else factor for factor in factors])
            if (packed := source.metallicRoughnessTexture) is not None:
                samples = packed.convert("RGB").resize((16, 16), Image.Resampling.NEAREST)
                means *= np.asarray(samples).mean((0, 1))[[2, 1]] / 255
            materials[source.name] = create_material(
                source.baseColorTexture, max_size, *means.tolist()
            )
        yield TexturedMesh(mesh.vertices, mesh.faces, mesh.visual.uv, materials[source.name])


def read_scanned_object(directory: Path) -> TexturedMesh:
    """Read one of the Google Scanned Objects, and rotate it from z up to y up."""
    mesh: Any = trimesh.load_mesh(directory / "model.obj", process=False, skip_materials=True)
    material = create_material(Image.open(directory / "texture.png"), 512, 0.0, 0.5)
    vertices = mesh.vertices[:, [0, 2, 1]] * [1, 1, -1]
    return TexturedMesh(vertices, mesh.faces, mesh.visual.uv, material)


def write_glb(path: Path, meshes: list[TexturedMesh]) -> None:
    """Write `meshes` with rounded, merged vertices and no normals."""
    extent = np.ptp(np.concatenate([mesh.vertices for mesh in meshes]), axis=0).max()
    step, scene = 2.0 ** np.floor(np.log2(extent / POSITION_STEPS)), trimesh.Scene()
    for mesh in meshes:
        columns = [np.round(mesh.vertices / step) * step, np.round(mesh.uv * UV_STEPS) / UV_STEPS]
        rows, inverse = np.unique(np.hstack(columns), axis=0, return_inverse=True)
        visual = TextureVisuals(rows[:, 3:], mesh.material)
        faces = inverse.ravel()[mesh.faces]
        scene.add_geometry(trimesh.Trimesh(rows[:, :3], faces, visual=visual, process=False))
    path.parent.mkdir(parents=True, exist_ok=True)
    scene.export(path, include_normals=False)


def reduce_library(source_path: Path, output_path: Path) -> None:
    """Copy a Sweet Home 3D library without its large models, and with smaller textures."""
    with zipfile.ZipFile(source_path) as source:
        files = {name: source.read(name) for name in source.namelist() if "LICENSE" in name.upper()}
        lines = []
        for number, model in parse_library_index(source).items():
            member, category = model["model"].lstrip("/"), model["category"]
            if source.getinfo(member).file_size > MAX_OBJ_BYTES.get(
                category, DEFAULT_MAX_OBJ_BYTES
            ):
                continue
            lines += [f"{key}#{number}={value}" for key, value in model.items()]
            files[member] = source.read(member)
            for library in find_references(source, member, "mtllib"):
                files[library] = source.read(library)
                for texture in set(find_references(source, library, "map_Kd")) - set(files):
                    image = Image.open(io.BytesIO(source.read(texture)))
                    files[texture] = encode_jpeg(image, 1024 if category == "Characters" else 256)
    files[LIBRARY_INDEX] = "\n".join(lines).encode("latin-1")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(output_path, "w") as output:
        for name, data in sorted(files.items()):
            output.writestr(name, data)


def find_references(archive: zipfile.ZipFile, member: str, keyword: str) -> list[str]:
    """Return the archive's members that the `keyword` statements of an OBJ or MTL file name."""
    names = re.findall(f"{keyword} (.*)", archive.read(member).decode("latin-1"))
    paths = [posixpath.join(posixpath.dirname(member), name.strip()) for name in names]
    return [path for path in paths if path in archive.NameToInfo]


def reduce_assets(
    output: Path,
    poly_haven: Annotated[Path, typer.Option(help="Checkout of CC0-Public-Domain-Models.")],
    scans: Annotated[Path, typer.Option(help="Checkout of mujoco_scanned_objects.")],
    dreambooth: Annotated[Path, typer.Option(help="Checkout of google/dreambooth.")],
    furniture: Path = DEBIAN_FURNITURE,
) -> None:
    """Write furniture/, models/ and prints/ under OUTPUT."""
    for path in sorted(furniture.glob("*.sh3f")):
        reduce_library(path, output / "furniture" / path.name)
    (output / "prints").mkdir(parents=True, exist_ok=True)
    for path in dreambooth.glob("dataset/*/*.jpg"):
        print_path = output / "prints" / f"{path.parent.name}-{path.name}"
        print_path.write_bytes(encode_jpeg(Image.open(path), 384))
    scan_directories = {path.name.lower(): path for path in (scans / "models").iterdir()}
    for line in MODEL_LIST.read_text().splitlines():
        pack, name = line.split("/")
        if pack == "scanned-objects":
            meshes = [read_scanned_object(scan_directories[name])]
        else:
            path = poly_haven / "packs" / pack / "models" / name / f"{name}.glb"
            meshes = list(read_poly_haven_model(path))
        write_glb(output / "models" / f"{line}.glb", meshes)


if __name__ == "__main__":
    typer.run(reduce_assets)
