"""Traced light and geometry against analytic values."""

import numpy as np
import pytest

from unshade_training.rendering.bitmaps import decode_srgb
from unshade_training.rendering.formats import NORMAL_SCALE, UV_PERIOD, UV_SCALE, Lighting
from unshade_training.rendering.geometry import create_superellipsoid, triangulate_grid
from unshade_training.rendering.materials import Material
from unshade_training.rendering.scene import (
    LIGHT_GROUPS,
    Camera,
    Light,
    Scene,
    create_distant_light,
)
from unshade_training.rendering.worker import initialise_backend

SIZE = 64
GREY = np.full(3, 0.5)
PIXEL_CENTRES = (np.arange(SIZE) + 0.5) / SIZE * 2 - 1
FRONT_CAMERA = Camera(np.array([0, 0, 2.0]), np.zeros(3), field_of_view=90)


def trace(scene, camera):
    """Return the raw G-buffers and the stored view."""
    initialise_backend("cpu")
    from unshade_training.rendering.tracer import Tracer
    from unshade_training.rendering.views import create_view

    buffers = Tracer(scene).trace_view(scene.rng, camera, SIZE)
    return buffers, create_view(buffers, scene, camera, Lighting.STUDIO)


def create_scene(light=None):
    scene = Scene(np.random.default_rng(0), catalogue=None)
    for group in LIGHT_GROUPS if light else ():
        scene.add_light(group, light)
    return scene


def create_wall_scene(material):
    scene = create_scene(create_distant_light([0, 0, 1], 1, 0))
    scene.add_box((-9, 9), (-9, 9), (-1, 0), material)
    return scene


def test_point_light_follows_the_inverse_square_and_cosine_laws_and_casts_a_shadow():
    scene = create_scene()
    scene.add_box((-9, 9), (-9, 9), (-1, 0), Material("plastic", GREY))
    scene.add_box((0.2, 9), (-9, 9), (2.5, 2.51), Material("plastic", np.full(3, 1e-3)))
    for group in LIGHT_GROUPS:
        scene.add_light(group, Light(np.array([0, 0, 3.0]), 9.0 * (group + 1), np.zeros(3)))
    buffers, view = trace(scene, FRONT_CAMERA)

    x = 2 * PIXEL_CENTRES
    expected = np.outer([1, 2, 3], 27 / (9 + x**2) ** 1.5)
    traced, is_lit = buffers.diffuse[:, SIZE // 2].mean(2), x < 1.1  # the shadow starts at 1.2
    np.testing.assert_allclose(traced[:, is_lit], expected[:, is_lit], rtol=0.015)
    assert traced[:, x > 1.3].max() < 0.01
    # Stored groups are normalised, so the three powers give the same level.
    gains = view.diffuse[:, :, SIZE // 2].mean(1)[:, x < 0.9] / expected[0, x < 0.9]
    np.testing.assert_allclose(gains, np.median(gains), rtol=0.08)
    assert np.sqrt(view.diffuse.astype(float)).mean() == pytest.approx(1, abs=0.03)
    assert not view.specular.any()


def test_sphere_has_analytic_normals_and_depth_in_camera_space():
    scene = create_scene(create_distant_light([1, 1, 1], 1, 0))
    points = create_superellipsoid([2, 2, 2], 2, 48) - [0, 1, 0]
    scene.add_mesh(triangulate_grid(points), Material("plastic", GREY))
    _, view = trace(scene, Camera(np.array([2.0, 1, 2]), np.zeros(3), field_of_view=45))

    x, y = np.array(np.meshgrid(PIXEL_CENTRES, -PIXEL_CENTRES)) * np.tan(np.radians(22.5))
    squared_length = 1 + x**2 + y**2
    discriminant = 9 - 8 * squared_length  # of |depth × (x, y, -1) + (0, 0, 3)| = 1
    depth = (3 - np.sqrt(discriminant.clip(0))) / squared_length
    expected_normals = np.stack([depth * x, depth * y, 3 - depth])
    inside, outside = discriminant > 0.15, discriminant < -0.15
    np.testing.assert_allclose(view.log_depth[inside], np.log(depth[inside]), atol=0.004)
    np.testing.assert_allclose(
        view.normals[:, inside] / NORMAL_SCALE, expected_normals[:, inside], atol=0.015
    )
    assert (view.material[:, inside] == 1).all()
    for buffer in (view.material, view.normals, view.diffuse):
        assert not buffer[..., outside].any()
    assert view.info.tolist() == [Lighting.STUDIO, 0, 45]


def test_dielectric_highlight_is_the_ggx_lobe_and_stays_out_of_diffuse():
    buffers, _ = trace(create_wall_scene(Material("plastic", GREY, 1, 0.2)), FRONT_CAMERA)

    x = 2 * PIXEL_CENTRES
    half_angle = (np.arctan(x / 2) + np.arctan(x / 60)) / 2
    distribution = 0.2**2 / (np.cos(half_angle) ** 2 * (0.2**2 - 1) + 1) ** 2  # π D
    expected = 0.04 * distribution / (4 * np.cos(half_angle) ** 2)
    np.testing.assert_allclose(buffers.specular[SIZE // 2, :, 0], expected, rtol=0.03)
    np.testing.assert_allclose(buffers.diffuse, 1, atol=0.01)


def test_metal_highlight_is_in_diffuse_so_that_albedo_tints_it():
    scene = create_wall_scene(Material("metal", GREY, 1, 0.2, is_metal=True))
    buffers, view = trace(scene, FRONT_CAMERA)
    assert buffers.diffuse[0, SIZE // 2, SIZE // 2, 0] > 10 * buffers.diffuse[0, 0, 0, 0]
    assert not view.specular.any()


def test_bounce_light_takes_the_colour_of_its_source():
    scene = create_scene(create_distant_light([0, 1, 0], 1, 0))
    scene.add_box((-50, 50), (-3, 3), (-1, 0), Material("plastic", GREY))
    scene.add_box((-50, 50), (-1, 0), (0, 50), Material("plastic", np.array([0.8, 0.2, 0.0])))
    buffers, _ = trace(scene, Camera(np.array([0, 0.2, 0.1]), np.array([0, 0.2, 0]), 30))
    # A wall sees an infinite floor over half of its cosine-weighted hemisphere.
    np.testing.assert_allclose(buffers.diffuse[0].mean((0, 1)), [0.4, 0.1, 0], atol=0.012)


def test_uv_is_in_metres_and_own_textures_are_baked():
    texture = np.zeros((8, 8, 3), np.uint8)
    texture[:, :4, 0] = 255  # red where the fraction of u is below 0.5
    _, view = trace(create_wall_scene(Material(None, GREY, texture=texture)), FRONT_CAMERA)

    x = 2 * PIXEL_CENTRES
    u, v = view.uv.mean(1) / UV_SCALE
    np.testing.assert_allclose(u[0], x % UV_PERIOD, atol=1e-3)
    np.testing.assert_allclose(v[:, 0], -x % UV_PERIOD, atol=1e-3)
    red = decode_srgb(view.baked_albedo[0, 0])
    np.testing.assert_allclose(red[np.abs(x % 1 - 0.25) < 0.15], 0.88, atol=0.01)
    np.testing.assert_allclose(red[np.abs(x % 1 - 0.75) < 0.15], 0.015, atol=0.002)
    assert view.materials[1].tolist() == [-1, 0.5, 0.5, 0.5, 1, 0]


def test_bump_map_tilts_normals_only_when_its_features_span_several_pixels():
    def measure_slope(bump_size):
        material = Material("plastic", GREY, bump_slope=0.1, bump_size=bump_size)
        camera = Camera(np.array([0, 0, 2.0]), np.zeros(3), field_of_view=30)
        return trace(create_wall_scene(material), camera)[0].normals[..., :2].std()

    assert measure_slope(0.25) == pytest.approx(0.1, rel=0.3)
    assert measure_slope(0.05) < 1e-4


def test_view_without_light_is_rejected():
    scene = create_scene()
    scene.add_box((-9, 9), (-9, 9), (-1, 0), Material("plastic", GREY))
    with pytest.raises(Exception, match="no light reaches"):
        trace(scene, FRONT_CAMERA)
