import numpy as np
import pytest

from tests.support.images import decode_srgb, to_levels
from unshade.images.colour import compute_blackbody_colour, to_linear, to_srgb


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_to_linear_matches_the_standard_and_round_trips(dtype):
    codes = np.arange(np.iinfo(dtype).max + 1).astype(dtype)
    assert np.allclose(to_linear(codes), decode_srgb(codes), rtol=1e-6, atol=0)
    assert np.array_equal(to_srgb(to_linear(codes), dtype), codes)


def test_to_srgb_matches_the_standard_and_clips():
    linear = np.random.default_rng(0).uniform(-0.2, 1.1, (300, 200, 3)).astype(np.float32) ** 3
    assert np.abs(to_srgb(linear, np.uint16) - to_levels(linear) * 257).max() < 0.7


def test_blackbody_matches_illuminant_a():
    # CIE illuminant A is a 2856 K body; these are its sRGB ratios under a D65 white.
    colour = compute_blackbody_colour(2856)
    assert np.allclose(colour / colour[0], [1, 0.448, 0.127], atol=0.03)
    assert np.allclose(compute_blackbody_colour(6500), 1)
