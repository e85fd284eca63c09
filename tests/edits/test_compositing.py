from dataclasses import replace

import numpy as np
import pytest
import pyvips

from tests.edits.scenes import compute_photo
from tests.support.images import (
    compute_difference,
    create_disc_alpha,
    create_scene,
    encode_image,
    read_pixels,
    to_codes,
)
from unshade.edits import compose

SCENE = create_scene(lamp=0.1)


@pytest.mark.parametrize("format", ["png", "png8", "tiff", "exr"])
def test_compose_reproduces_the_photo_from_unchanged_layers(format):
    layers = replace(create_scene(power=1.3), alpha=create_disc_alpha())
    reflectance, shading = layers.encode(format).values()
    result = compose(replace(SCENE, alpha=layers.alpha), reflectance=reflectance, shading=shading)
    assert compute_difference(result.multiply(np.uint8), to_codes(compute_photo(layers))).max() <= 1


def test_compose_gives_a_shading_without_metadata_the_photos_scale():
    flipped = read_pixels(SCENE.encode()["shading.png"])[:, ::-1].copy()
    painted = pyvips.Image.new_from_array(flipped, interpretation="rgb16").write_to_buffer(".png")
    expected = SCENE.reflectance * SCENE.shading[:, ::-1]
    assert np.allclose(compose(SCENE, shading=painted).multiply(), expected, rtol=1e-3)


def test_compose_lays_a_decal_over_the_reflectance():
    decal = np.zeros((48, 64, 4), np.uint8)
    decal[:24, 32:] = 255
    expected = np.where(decal[..., 3:], SCENE.shading, compute_photo(SCENE))
    assert np.allclose(compose(SCENE, reflectance=encode_image(decal)).multiply(), expected)


def test_compose_reads_float_arrays_as_linear():
    assert np.allclose(
        compose(SCENE, shading=SCENE.shading * 3).multiply(), compute_photo(SCENE) * 3
    )
