import numpy as np
import pytest

from tests.edits.scenes import FLOOR_POINT, SCENE, WALL_POINT, compute_photo
from unshade.edits import retexture
from unshade.errors import InputError

PHOTO = SCENE.render()
RAMP = np.broadcast_to(np.linspace(0, 2 * np.pi, 64, endpoint=False), (64, 64))
# Red varies along the swatch's width, and green along its height.
WAVES = np.float32(0.4 + 0.3 * np.dstack([np.cos(RAMP), np.cos(RAMP.T), 0 * RAMP]))


def get_albedo(point, **options):
    return retexture(PHOTO, WAVES, points=[point], **options).multiply() / PHOTO.shading


def find_period(values, coordinates):
    """Return the period in metres that fits `values` best, and the variance it explains."""
    periods, values = np.geomspace(0.4, 6, 300), values - values.mean()
    power = np.abs(np.exp(2j * np.pi * coordinates / periods[:, None]) @ values) ** 2
    return periods[power.argmax()], 2 * power.max() / len(values) / np.square(values).sum()


def test_retexture_tiles_a_floor_with_squares_in_perspective():
    is_floor = SCENE.floor == 1
    albedo, positions = get_albedo(FLOOR_POINT)[is_floor], SCENE.positions[is_floor]
    width, width_fit = find_period(albedo[:, 0], positions[:, 0])
    length, length_fit = find_period(albedo[:, 1], positions[:, 2])
    assert min(width_fit, length_fit) > 0.85
    assert length == pytest.approx(width, rel=0.15)


def test_retexture_scales_and_rotates_the_swatch():
    is_wall = SCENE.wall == 1
    x = SCENE.positions[is_wall][:, 0]
    width, _ = find_period(get_albedo(WALL_POINT)[is_wall][:, 0], x)
    turned = get_albedo(WALL_POINT, swatch_scale=0.5, swatch_rotation=90)[is_wall]
    half_width, fit = find_period(turned[:, 1], x)
    assert width == pytest.approx(np.ptp(x) / 4, rel=0.05)
    assert half_width == pytest.approx(width / 2, rel=0.05) and fit > 0.9


def test_retexture_keeps_the_shadow_and_filters_a_fine_pattern():
    checkerboard = np.float32(0.2 + 0.4 * (np.indices((256, 256, 3))[:2].sum(0) % 2))
    result = retexture(PHOTO, checkerboard, mask=SCENE.floor == 1).multiply()
    is_floor = SCENE.floor == 1
    assert np.abs(result / (0.4 * PHOTO.shading) - 1)[is_floor].mean() < 0.05
    assert np.array_equal(result[~is_floor], compute_photo(PHOTO)[~is_floor])


def test_retexture_requires_a_selection():
    with pytest.raises(InputError, match="needs a selection"):
        retexture(PHOTO, WAVES)
