from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.edits.scenes import compute_photo
from tests.support.images import compute_difference, create_disc_alpha, create_scene, to_codes
from unshade.edits import relight
from unshade.errors import InputError
from unshade.layers import Decomposition

FIRST, SECOND = create_scene(lamp=0.1), create_scene(lamp=0.9, power=0.5)


def apply_gain(layers, gain):
    """Return the same photo, split with another gain between its layers."""
    return replace(layers, reflectance=layers.reflectance * gain, shading=layers.shading / gain)


def create_shot(scene_seed, light_seed, shift=(0, 0), angle=0):
    """Return a 320×240 view of random patches under random shadows, from a moved camera."""

    def create_blobs(seed, sigma, channel_count):
        noise = np.random.default_rng(seed).normal(size=(300, 400, channel_count))
        return np.float32(np.atleast_3d(cv2.GaussianBlur(noise, None, sigma)) > 0)

    reflectance = 0.1 + 0.5 * create_blobs(scene_seed, 5, 3)
    shading = (0.25 + 0.7 * create_blobs(light_seed, 18, 1)).repeat(3, 2)
    matrix = cv2.getRotationMatrix2D((200, 150), angle, 1)
    matrix[:, 2] += np.subtract(shift, (40, 30))
    layers = (
        cv2.warpAffine(cv2.GaussianBlur(x, None, 1), matrix, (320, 240))
        for x in (reflectance, shading)
    )
    return Decomposition(*layers, 1.0)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.floats(0.01, 1), st.floats(0.01, 1), st.floats(0, 1))
def test_relight_fades_between_two_photos_whatever_their_gains(first_gain, second_gain, strength):
    result = relight(
        apply_gain(FIRST, first_gain), apply_gain(SECOND, second_gain), strength=strength
    )
    expected = (1 - strength) * compute_photo(FIRST) + strength * compute_photo(SECOND)
    assert np.allclose(result.multiply(), expected, rtol=1e-4)


@pytest.mark.parametrize("size", [(32, 24), (200, 150), (201, 150)])
def test_relight_resamples_a_light_of_another_size(size):
    result = relight(FIRST, create_scene(*size, lamp=0.9, power=0.5)).multiply(np.uint8)
    assert compute_difference(result, to_codes(compute_photo(SECOND))).mean() < 1.5


def test_relight_refuses_another_aspect_ratio_with_both_sizes():
    with pytest.raises(InputError, match="48×64 and the photo is 64×48"):
        relight(FIRST, create_scene(48, 64))


def test_relight_takes_neither_light_nor_exposure_from_transparent_pixels():
    inside = create_disc_alpha() == 255
    shading = SECOND.shading * inside[..., None] + 1e-6
    result = relight(
        FIRST, replace(SECOND, shading=shading, alpha=inside * np.uint8(255))
    ).multiply()
    assert np.allclose(result[inside], compute_photo(SECOND)[inside], rtol=1e-3)
    assert np.allclose(result[~inside], compute_photo(FIRST)[~inside])


def test_relight_of_or_by_a_black_photo_is_black():
    black = replace(FIRST, reflectance=FIRST.reflectance * 0)
    assert not relight(black, SECOND).multiply().any()
    assert not relight(FIRST, black).multiply().any()


@pytest.mark.parametrize(("shift", "angle"), [((2, 0), 0), ((16, -8), 3), ((-16, 10), -3)])
def test_relight_aligns_a_handheld_shot(shift, angle):
    own, moved = create_shot(1, 2), create_shot(1, 3, shift, angle)
    expected = to_codes(compute_photo(create_shot(1, 3)))
    aligned, unaligned = (
        compute_difference(relight(own, moved, align=x).multiply(np.uint8), expected)[
            28:-28, 28:-28
        ].mean()
        for x in (True, False)
    )
    assert aligned < 1 and unaligned > 2 * aligned


def test_relight_leaves_a_tripod_pair_unwarped():
    own, other = create_shot(1, 2), create_shot(1, 3)
    assert np.array_equal(
        relight(own, other).multiply(), relight(own, other, align=False).multiply()
    )


def test_relight_refuses_a_different_scene_unless_alignment_is_off():
    own, other = create_shot(1, 2), create_shot(4, 3)
    with pytest.raises(InputError, match="--no-align") as caught:
        relight(own, other)
    assert caught.value.code == "different_scenes"
    ratio = relight(own, other, align=False).multiply() / (own.reflectance * other.shading)
    assert np.allclose(ratio, ratio.mean(), rtol=1e-4)
