import io
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

LIBRARY_INDEX = """\
name#1=Crate\r
category#1=Kitchen\r
model#1=/crate/crate.obj\r
width#1=30\r
height#1=20\r
depth#1=40\r
elevation#1=90\r
name#2=Wardrobe\r
category#2=Bedroom\r
model#2=/crate/crate.obj\r
width#2=100\r
height#2=200\r
depth#2=60\r
"""
# The unit cube as quads: a textured front, a glass back, and four red sides.
CUBE_OBJ = "\n".join(
    [
        "mtllib crate.mtl",
        *(f"v {x} {y} {z}" for x, y, z in np.ndindex(2, 2, 2)),
        *("vt 0 0", "vt 1 0", "vt 1 1", "vt 0 1"),
        *("usemtl label", "f 2/1 6/2 8/3 4/4", "usemtl glass", "f 1 3 7 5"),
        *("usemtl red", "f 1 2 4 3", "f 5 7 8 6", "f 1 5 6 2", "f 3 4 8 7"),
    ]
)
CUBE_MTL = "newmtl label\nmap_Kd label.png\nnewmtl glass\nKd 1 1 1\nd 0.2\nnewmtl red\nKd 0.8 0 0\n"


@pytest.fixture(scope="session")
def assets(tmp_path_factory):
    """A directory with furniture/, models/ and textures/. Textures are white above, black below."""
    directory = tmp_path_factory.mktemp("assets")
    for name in ("furniture", "models/props", "textures"):
        (directory / name).mkdir(parents=True)
    label, file = Image.new("RGB", (16, 16)), io.BytesIO()
    label.paste("white", (0, 0, 16, 8))
    label.save(file, "PNG")
    with zipfile.ZipFile(directory / "furniture" / "test.sh3f", "w") as archive:
        archive.writestr("PluginFurnitureCatalog.properties", LIBRARY_INDEX)
        archive.writestr("crate/crate.obj", CUBE_OBJ)
        archive.writestr("crate/crate.mtl", CUBE_MTL)
        archive.writestr("crate/label.png", file.getvalue())

    sphere, scene = trimesh.creation.icosphere(2), trimesh.Scene()
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=label, metallicFactor=1.0)
    sphere.visual = trimesh.visual.TextureVisuals(sphere.vertices[:, :2] / 2.1 + 0.5, material)
    scene.add_geometry(sphere, transform=np.diag([0.1, 0.1, 0.1, 1]))
    (directory / "models" / "props" / "Ball.GLB").write_bytes(scene.export(file_type="glb"))

    colour_map = np.random.default_rng(0).integers(80, 200, (16, 16, 3), np.uint8)
    Image.fromarray(colour_map).save(directory / "textures" / "Wood001.png")
    return directory
