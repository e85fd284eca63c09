"""The extra layers of an analytic glossy sphere, whose scene maps are blurred like a network's."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from tests.support.images import (
    compute_difference,
    create_scene,
    decode_srgb,
    read_pixels,
    to_levels,
)
from unshade.errors import InputError
from unshade.layers import Decomposition
from unshade.layers.scene import SceneMaps

SIDE, FACTOR = 384, 4
EXTRA_LAYERS = ["diffuse-shading", "specular", "normals", "depth"]
Y, X = np.mgrid[1.5 : -1.5 : SIDE * 1j, -1.5 : 1.5 : SIDE * 1j]
RADIUS = np.hypot(X, Y)
IS_SPHERE = (RADIUS < 1)[..., None]
Z = np.sqrt((1 - RADIUS**2).clip(0))
NORMALS = np.where(IS_SPHERE, np.dstack([X, Y, Z]), [0, 0, 1])
DEPTH = np.where(IS_SPHERE, 4 - Z[..., None], 8)
LIGHT_COLOUR = np.array([1.1, 1.0, 0.9])
SPECULAR = IS_SPHERE * 0.4 * (NORMALS @ [0.36, 0.48, 0.8]).clip(0)[..., None] ** 60 * LIGHT_COLOUR


def shrink_map(values, factor, blur=0.0):
    small = values.reshape(SIDE // factor, factor, SIDE // factor, factor, -1).mean((1, 3))
    return gaussian_filter(small, (blur, blur, 0)).astype(np.float32)


@pytest.fixture(scope="module")
def sphere():
    stripes = 1 + 0.2 * np.sign(np.sin(40 * X))[..., None]
    reflectance = np.where(IS_SPHERE, [0.5, 0.1, 0.08], [0.3, 0.5, 0.6] * stripes)
    photo = reflectance * (0.5 + 0.3 * NORMALS[..., 1:2]) * LIGHT_COLOUR + SPECULAR
    log_depth = shrink_map(np.log(DEPTH), 2 * FACTOR, 0.7)
    fraction = shrink_map(SPECULAR.mean(2) / photo.mean(2), FACTOR)
    normals, zeros = shrink_map(NORMALS, 2 * FACTOR, 0.7), np.zeros_like(log_depth)
    scene = SceneMaps(zeros, normals, log_depth, zeros, zeros, fraction)
    reflectance, shading = np.float32(reflectance), np.float32(photo / reflectance)
    return Decomposition(reflectance, shading, float(shading.max()), scene=scene)


def test_normals_are_unit_vectors_near_true_ones_without_texture(sphere):
    np.testing.assert_allclose(np.linalg.norm(sphere.normals, axis=2), 1, atol=1e-5)
    angles = np.degrees(np.arccos((sphere.normals * NORMALS).sum(2).clip(-1, 1)))
    assert angles[RADIUS < 0.85].mean() < 2
    assert angles[RADIUS > 1.15].max() < 1


def test_depth_edge_follows_silhouette(sphere):
    error = np.abs(np.log(sphere.depth / DEPTH[..., 0] * np.median(DEPTH)))
    # Bilinear upsampling is off by 0.26 within three pixels of the silhouette.
    assert error[np.abs(RADIUS - 1) < 0.024].mean() < 0.08


def test_specular_and_diffuse_shading_add_up_to_photo(sphere):
    total = sphere.reflectance * sphere.diffuse_shading + sphere.specular
    np.testing.assert_allclose(total, sphere.reflectance * sphere.shading, rtol=1e-5)
    assert min(sphere.specular.min(), sphere.diffuse_shading.min()) >= 0
    assert np.abs(sphere.specular - SPECULAR).sum() < 0.1 * SPECULAR.sum()


@pytest.mark.parametrize(("format", "max_code"), [("png", 65535), ("png8", 255)])
def test_png_files_decode_as_documented(sphere, format, max_code, tmp_path):
    path = sphere.save(tmp_path, "a", format=format, extra_layers=EXTRA_LAYERS)
    manifest = json.loads(path.read_text())
    files = {name: tmp_path / file for name, file in manifest["files"].items()}
    codes = {name: read_pixels(files[name]) for name in ["reflectance", *EXTRA_LAYERS]}

    diffuse = decode_srgb(codes["reflectance"]) * decode_srgb(codes["diffuse-shading"])
    total = diffuse * manifest["scale"] + decode_srgb(codes["specular"])
    expected = to_levels(sphere.reflectance * sphere.shading)
    assert compute_difference(to_levels(total), expected).max() < 1.5 * 255 / max_code + 0.01
    assert not codes["specular"][RADIUS > 1.1].any()
    np.testing.assert_allclose(codes["normals"] / max_code * 2 - 1, sphere.normals, atol=0.02)
    near, far = manifest["depth_range"]
    depth = near + codes["depth"][..., 0] / max_code * (far - near)
    np.testing.assert_allclose(depth, sphere.depth, rtol=0.02)


def test_float_files_store_values_unchanged(sphere):
    files = sphere.encode("tiff", extra_layers=EXTRA_LAYERS)
    for name in EXTRA_LAYERS:
        expected = np.atleast_3d(getattr(sphere, name.replace("-", "_")))
        np.testing.assert_allclose(read_pixels(files[f"{name}.tif"]), expected, atol=1e-5)


def test_scene_maps_are_saved_and_loaded(sphere, tmp_path):
    loaded = Decomposition.load(sphere.save(tmp_path, "a"))
    np.testing.assert_allclose(loaded.layers.scene.normals, sphere.scene.normals, atol=1e-3)
    np.testing.assert_allclose(loaded.depth, sphere.depth, rtol=0.02)


@pytest.mark.parametrize("size", [(1, 1), (1, 5), (700, 2)])
@pytest.mark.parametrize("format", ["png", "exr"])
def test_extra_layers_accept_any_size_and_pure_background(size, format):
    ones = np.ones((1, 1, 1), np.float32)
    scene = SceneMaps(ones, np.float32([[[0, 1, 0]]]), ones, ones, ones, 0.5 * ones)
    layers = replace(create_scene(*size), scene=scene)
    assert len(layers.encode(format, extra_layers=EXTRA_LAYERS)) == 7
    np.testing.assert_allclose(layers.normals[..., 2], 1, rtol=1e-5)
    np.testing.assert_allclose(layers.depth, 1, rtol=1e-5)


def test_extra_layers_need_scene_maps_and_known_names(sphere):
    with pytest.raises(InputError, match="need scene maps"):
        create_scene().encode(extra_layers=["normals"])
    with pytest.raises(InputError, match="extra_layers"):
        sphere.encode(extra_layers=["albedo"])
