import shutil

import numpy as np
import pytest

from unshade.cli.rendering import DEBIAN_FURNITURE
from unshade.errors import InputError
from unshade_training.rendering.catalogue import Catalogue
from unshade_training.rendering.geometry import compute_area_vectors, normalise
from unshade_training.rendering.kinds import SCENE_KINDS
from unshade_training.rendering.scene import Scene


def sample_model(assets, pattern, max_size=3.0):
    catalogue = Catalogue(assets / "furniture", [assets / "models"])
    return catalogue.sample_model(np.random.default_rng(0), pattern, max_size)


def test_library_model_has_its_declared_size_and_no_glass(assets):
    model = sample_model(assets, "crate")
    corners = np.concatenate([part.mesh.corners for part in model.parts])
    assert len(corners) == 2 * 5
    np.testing.assert_allclose(corners.min((0, 1)), [-0.15, 0, -0.2], atol=1e-6)
    np.testing.assert_allclose(corners.max((0, 1)), [0.15, 0.2, 0.2], atol=1e-6)
    assert model.elevation == pytest.approx(0.9)
    (red,) = (part for part in model.parts if part.texture is None)
    np.testing.assert_allclose(red.colour, [0.604, 0, 0], atol=0.005)  # sRGB 0.8


def test_normals_keep_the_edges_of_a_box(assets):
    for part in sample_model(assets, "crate").parts:
        face_normals = normalise(compute_area_vectors(part.mesh.corners))
        np.testing.assert_allclose(part.mesh.normals, face_normals[:, None].repeat(3, 1), atol=1e-5)


def test_gltf_model_has_its_node_transform_metalness_and_smooth_normals(assets):
    model = sample_model(assets, "Models: props/ball")
    (part,) = model.parts
    np.testing.assert_allclose(model.size, 0.2, atol=1e-6)
    assert part.is_metal
    radial = normalise(part.mesh.corners - [0, 0.1, 0])
    assert (part.mesh.normals * radial).sum(-1).min() > np.cos(np.radians(2))


@pytest.mark.parametrize("pattern", ["crate", "ball"])
def test_textures_are_upright(assets, pattern):
    (part,) = (part for part in sample_model(assets, pattern).parts if part.texture is not None)
    heights, v = part.mesh.corners[..., 1].ravel(), part.mesh.uv[..., 1].ravel()
    assert v[heights.argmax()] < 0.1 < 0.9 < v[heights.argmin()]
    assert (part.texture[0].min(), part.texture[-1].max()) == (255, 0)


def test_sample_model_falls_back_to_any_model_within_max_size(assets):
    assert sample_model(assets, "wardrobe", max_size=0.25).label == "Models: props/ball"


def test_unreadable_model_is_skipped_with_a_warning(assets, tmp_path, caplog):
    shutil.copytree(assets, tmp_path, dirs_exist_ok=True)
    (tmp_path / "models" / "broken.glb").write_bytes(b"glTF and nothing else")
    assert "broken" not in sample_model(tmp_path, "broken").label
    assert "broken.glb" in caplog.text


def test_catalogue_names_the_directory_or_file_that_is_wrong(assets, tmp_path):
    with pytest.raises(InputError, match=r"contains no \.sh3f"):
        Catalogue(tmp_path)
    with pytest.raises(InputError, match=r"contains no \.glb"):
        Catalogue(assets / "furniture", [tmp_path])
    (tmp_path / "cut.sh3f").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"cut\.sh3f is not a Sweet Home 3D"):
        Catalogue(tmp_path)


@pytest.mark.skipif(not DEBIAN_FURNITURE.is_dir(), reason="apt install sweethome3d-furniture")
def test_debian_library_has_textured_people_of_human_height():
    model = Catalogue(DEBIAN_FURNITURE).sample_model(np.random.default_rng(0), "Characters: female")
    assert 1.5 < model.size[1] < 1.9
    assert any(part.texture is not None for part in model.parts)


@pytest.mark.parametrize("kind", SCENE_KINDS, ids=lambda kind: kind.name)
def test_scenes_are_finite_and_lit_in_every_group(assets, kind):
    catalogue = Catalogue(assets / "furniture", [assets / "models"])
    for seed in range(4):
        scene = Scene(np.random.default_rng(seed), catalogue)
        sample_camera = kind.build(scene)
        assert all(scene.lights)
        for mesh, _ in scene.meshes:
            assert all(np.isfinite(array).all() for array in vars(mesh).values())
        for view_index in range(kind.view_count):
            basis = sample_camera(scene.rng, view_index).compute_basis()
            np.testing.assert_allclose(basis @ basis.T, np.eye(3), atol=1e-6)
