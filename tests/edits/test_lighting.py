from dataclasses import replace

import numpy as np
import pytest

from tests.edits.scenes import SCENE, compute_angles, compute_photo
from unshade.edits import DistantLight, PointLight, delight, relight

PHOTO, MATTE = SCENE.render(), SCENE.render(gloss=0)
ORIGINAL = compute_photo(PHOTO)
IS_BALL, IS_FLOOR, IS_WALL = SCENE.ball == 1, SCENE.floor == 1, SCENE.wall == 1


def render_light(**light):
    return relight(MATTE, lights=[light], ambient=0).multiply()


@pytest.mark.parametrize(("azimuth", "elevation"), [(55, 30), (-10, 60), (0, 0)])
def test_distant_light_correlates_with_a_render(azimuth, elevation):
    result = render_light(azimuth=azimuth, elevation=elevation, softness=0)
    expected = compute_photo(SCENE.render(light=(azimuth, elevation), ambient=0))
    assert np.corrcoef(result.ravel(), expected.ravel())[0, 1] > 0.95


def test_distant_light_casts_the_shadow_where_a_render_has_it():
    lit, unshadowed = (render_light(azimuth=70, elevation=40, shadows=x) for x in (True, False))
    shadow = (lit / unshadowed)[..., 1][IS_FLOOR] < 0.6
    expected = SCENE.render(light=(70, 40), ambient=0).shading[..., 1][IS_FLOOR] < 0.2
    assert (shadow & expected).sum() / (shadow | expected).sum() > 0.55


def test_softness_widens_the_penumbra():
    def count_penumbra(softness):
        lit, unshadowed = (
            render_light(azimuth=70, elevation=40, softness=softness, shadows=x)
            for x in (True, False)
        )
        return (np.abs((lit / unshadowed)[..., 1][IS_FLOOR] - 0.6) < 0.25).sum()

    assert count_penumbra(0.8) > 1.5 * count_penumbra(0)


def test_added_light_makes_a_highlight_of_its_own_colour_at_the_mirror_angle():
    result = render_light(azimuth=50, elevation=20, softness=0)
    expected = SCENE.render(light=(50, 20)).scene.specular[..., 0]
    peak, expected_peak = (
        np.unravel_index((x * IS_BALL).argmax(), x.shape) for x in (result[..., 2], expected)
    )
    assert np.abs(np.subtract(peak, expected_peak)).max() <= 3
    assert result[peak][2] > 0.5 * result[peak][0]


def test_point_light_falls_off_from_the_surface_behind_it():
    result = relight(MATTE, lights=[PointLight(x=60, y=40, distance=0.15)], ambient=0).multiply()
    lamp = SCENE.positions[40, 60] * 0.85
    offsets = (lamp - SCENE.positions)[IS_WALL]
    expected = offsets[:, 2] / np.linalg.norm(offsets, axis=1) ** 3
    assert np.corrcoef(result[IS_WALL, 1], expected)[0, 1] > 0.97


def test_lights_add_to_the_ambient_share_by_intensity_and_colour():
    warm = DistantLight(azimuth=30, elevation=10, intensity=2, colour="3200K")
    white = DistantLight(azimuth=-60, elevation=0)
    warm_only, white_only = (
        relight(PHOTO, lights=[x], ambient=0).multiply() for x in (warm, white)
    )
    both = relight(PHOTO, lights=[warm, white], ambient=0.4).multiply()

    assert np.abs(both - (0.4 * ORIGINAL + warm_only + white_only)).mean() < 1e-3
    red, green, blue = warm_only[IS_WALL].mean(0)
    assert red > 1.3 * green > 2 * blue
    assert np.allclose(relight(PHOTO, ambient=0.5).multiply(), ORIGINAL / 2)


def test_added_light_misses_blue_sky_but_reaches_a_plain_backdrop():
    background = SCENE.wall[::2, ::2, None].copy()
    studio = replace(PHOTO, scene=replace(PHOTO.scene, background=background))
    result = relight(studio, lights=[{"azimuth": 0, "elevation": 30}]).multiply()
    assert (result[:60] > 1.3 * ORIGINAL[:60]).all()

    blue = np.where(IS_WALL[..., None], np.float32([0.4, 0.7, 1]), 1)
    outdoors = replace(studio, reflectance=studio.reflectance * blue)
    result = relight(outdoors, lights=[{"azimuth": 0, "elevation": 30}]).multiply()
    assert np.allclose(result[:60], (ORIGINAL * blue)[:60], atol=1e-4)
    assert result[IS_BALL].mean() > 1.5 * ORIGINAL[IS_BALL].mean()


def test_white_balance_evens_out_two_lights_and_keeps_the_materials_colour():
    ramp = np.linspace(0, 1, SCENE.size[0], dtype=np.float32)[:, None]
    tint = ramp * np.float32([1.25, 0.95, 0.55]) + (1 - ramp) * np.float32([0.8, 1, 1.3])
    mixed = replace(PHOTO, shading=PHOTO.shading * tint)
    before, half, after = (
        compute_angles(relight(mixed, white_balance=x).multiply(), ORIGINAL) for x in (0, 0.5, 1)
    )
    assert before.mean() > 7 and after[IS_WALL].mean() < 1.5 and after[IS_BALL].mean() < 1.5
    assert half.mean() == pytest.approx(before.mean() / 2, rel=0.2)


@pytest.mark.parametrize("gain", [0, 2])
def test_specular_scales_the_highlight_and_nothing_else(gain):
    error = np.abs(
        relight(PHOTO, specular=gain).multiply() - compute_photo(SCENE.render(gloss=gain))
    )
    assert error.max() < 0.1 and error[~IS_BALL].max() < 1e-3


def test_exposure_is_in_stops_and_light_colour_keeps_the_luminance():
    assert np.allclose(relight(PHOTO, exposure=-2).multiply(), ORIGINAL / 4)
    for colour in ("3200K", "#FC9"):
        red, green, blue = (relight(PHOTO, light_colour=colour).multiply() / ORIGINAL)[0, 0]
        assert red > green > blue
        assert 0.2126 * red + 0.7152 * green + 0.0722 * blue == pytest.approx(1)


def test_delight_runs_from_the_photo_to_the_reflectance():
    assert np.allclose(delight(PHOTO, strength=0).multiply(), ORIGINAL)
    assert np.allclose(
        delight(PHOTO, strength=0.5).multiply(), np.sqrt(ORIGINAL * PHOTO.reflectance)
    )
    assert np.allclose(delight(PHOTO).multiply(), PHOTO.reflectance)


def test_delight_can_keep_the_brightness_and_colour_of_the_lit_area():
    dim = SCENE.render(tint=(0.2, 0.15, 0.1))
    result = delight(dim, keep_brightness=True).multiply()
    assert np.allclose(result[IS_WALL], compute_photo(dim)[10, 10], rtol=0.03)
