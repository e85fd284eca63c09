"""The shipped model must be better than doing nothing."""

import numpy as np

import unshade
from tests.support.images import create_scene, to_codes


def compute_scale_invariant_error(estimate, truth):
    """RMS error of the log reflectance, after the best single scale."""
    return np.log(np.maximum(estimate, 1e-3) / truth).std()


def test_default_model_beats_photo_as_reflectance():
    scene = create_scene(160, 120)
    photo = scene.reflectance * scene.shading / scene.shading.max()
    reflectance = unshade.decompose(to_codes(photo)).reflectance
    model_error = compute_scale_invariant_error(reflectance, scene.reflectance)
    photo_error = compute_scale_invariant_error(photo, scene.reflectance)
    assert model_error < 0.6 * photo_error
