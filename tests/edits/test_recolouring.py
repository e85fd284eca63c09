from dataclasses import replace

import numpy as np
import pytest

from tests.edits.scenes import BALL_POINT, RED, SCENE, compute_angles, compute_photo
from tests.support.images import create_scene, decode_srgb, read_pixels
from unshade.edits import recolour, relight
from unshade.errors import InputError

PHOTO = SCENE.render()
IS_BALL = SCENE.ball == 1
IS_HIGHLIGHT = PHOTO.scene.specular[..., 0] > 0.3
MASK = np.rint(255 * SCENE.ball).astype(np.uint8)


def parse_hex(text):
    return decode_srgb(np.frombuffer(bytes.fromhex(text), np.uint8))


@pytest.mark.parametrize("tint", [(1, 1, 1), (1.15, 0.95, 0.65)])
@pytest.mark.parametrize("colour", ["efe6d0", "2f5fb3"])
@pytest.mark.parametrize("region", [{"points": [BALL_POINT]}, {"mask": MASK}])
def test_recolour_matches_a_render_in_the_new_colour(tint, colour, region):
    result = recolour(SCENE.render(tint=tint), colour, **region).multiply()
    expected = compute_photo(SCENE.render(parse_hex(colour), tint=tint))
    angles = compute_angles(result, expected)

    assert angles[IS_BALL & ~IS_HIGHLIGHT].mean() < 3
    assert angles[IS_HIGHLIGHT].mean() < 3
    assert angles[(SCENE.ball > 0) & ~IS_BALL].mean() < 3  # a fringe of red would be 20° off
    assert np.median(result[IS_BALL] / expected[IS_BALL]) == pytest.approx(1, abs=0.1)


def test_recolour_removes_the_old_colour_from_interreflections():
    bounce = 1 + 2 * np.float32(RED) * (IS_BALL & (SCENE.positions[..., 1] < -0.6))[..., None]
    result = recolour(
        replace(PHOTO, shading=PHOTO.shading * bounce), "efe6d0", mask=MASK
    ).multiply()
    assert compute_angles(result, parse_hex("efe6d0"))[IS_BALL & ~IS_HIGHLIGHT].mean() < 1.5


def test_recolour_keeps_the_pattern_and_changes_nothing_outside_the_mask():
    scene, mask = create_scene(), np.zeros((48, 64), bool)
    mask[:24, 32:] = True
    result = recolour(scene, "3366cc", mask=mask).multiply()
    pattern = scene.reflectance[mask][:, :1] / np.median(scene.reflectance[mask][:, :1])

    assert np.allclose((result / scene.shading / parse_hex("3366cc"))[mask], pattern, rtol=0.02)
    assert np.array_equal(result[~mask], compute_photo(scene)[~mask])
    plain = recolour(scene, "36c", texture=0).multiply()
    assert np.allclose(plain, scene.shading * parse_hex("3366cc"), rtol=0.06)


def test_recolour_blends_by_a_uniform_mask():
    half = np.where(IS_BALL, 128, 0).astype(np.uint8)
    full, blended = (recolour(PHOTO, "2f5fb3", mask=x).multiply() for x in (IS_BALL, half))
    expected = (full + compute_photo(PHOTO)) / 2
    assert np.median(compute_angles(blended, expected)[IS_BALL]) < 3


def test_recolour_from_black_to_white_keeps_form_without_magnifying_noise():
    black = SCENE.render((0.02, 0.02, 0.02), gloss=0)
    noise = 1 + 0.2 * np.random.default_rng(0).uniform(-1, 1, (*IS_BALL.shape, 1))
    noisy = replace(black, reflectance=(black.reflectance * noise).astype(np.float32))
    clean, result = (
        recolour(x, "f0f0f0", mask=MASK).multiply()[IS_BALL, 1] for x in (black, noisy)
    )

    assert (result / clean).std() < 0.4 * noise.std()
    assert np.corrcoef(result, black.shading[IS_BALL, 1])[0, 1] > 0.95
    assert np.median(result) > 0.4 and result.max() <= 1


def test_recolour_from_white_to_black_keeps_form_and_highlight():
    result = recolour(SCENE.render((0.8, 0.8, 0.8)), "000", mask=MASK).multiply()[..., 1]
    darkest, lightest = np.quantile(result[IS_BALL], [0.1, 0.8])
    assert 0 < 2 * darkest < lightest < 0.04
    expected = compute_photo(SCENE.render((1e-3,) * 3))[..., 1]
    assert result[IS_HIGHLIGHT].mean() == pytest.approx(expected[IS_HIGHLIGHT].mean(), rel=0.15)


def test_recolour_leaves_highlights_that_a_later_edit_can_remove():
    result = relight(recolour(PHOTO, "2f5fb3", mask=MASK), specular=0).multiply()
    expected = compute_photo(SCENE.render(parse_hex("2f5fb3"), gloss=0))
    assert np.allclose(result[IS_HIGHLIGHT].mean(0), expected[IS_HIGHLIGHT].mean(0), rtol=0.15)


def test_recolour_gives_a_cut_out_the_exact_hue_and_keeps_its_alpha():
    product = replace(
        PHOTO, reflectance=PHOTO.reflectance * IS_BALL[..., None], alpha=IS_BALL * np.uint8(255)
    )
    result = recolour(product, "3366cc")

    assert np.median(compute_angles(result.multiply()[IS_BALL], parse_hex("3366cc"))) < 2
    assert np.array_equal(read_pixels(result.encode("png8"))[..., 3], product.alpha)
    with pytest.raises(InputError, match="only transparent"):
        recolour(product, "3366cc", mask=~IS_BALL)


def test_recolour_is_finite_where_a_black_pixel_is_marked_as_a_highlight():
    white = SCENE.render((0.8, 0.8, 0.8))
    white.reflectance[138, 128] = 0
    white.scene.specular[130:146, 120:136] = 0.9
    assert np.isfinite(recolour(white, "2f5fb3", mask=MASK).multiply()).all()


def test_recolour_paints_single_pixels_of_a_large_photo():
    large, mask = create_scene(1200, 900), np.zeros((900, 1200), bool)
    large = replace(large, reflectance=np.full_like(large.reflectance, 0.5))
    mask[1, 1] = mask[897, 1101] = True
    result = recolour(large, "3366cc", mask=mask).multiply()
    assert np.allclose(result[1, 1], parse_hex("3366cc") * large.shading[1, 1], rtol=0.03)
