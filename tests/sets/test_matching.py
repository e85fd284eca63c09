from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.sets.scenes import (
    SHAPE,
    compute_rms,
    create_albedo,
    create_noise,
    crop_image,
    estimate_view,
)
from unshade.sets.matching import compute_match_correction

WALL = create_albedo()


def match(view, reference, is_sequence=True):
    correction = compute_match_correction(view, reference, is_sequence=is_sequence)
    return replace(view, log_reflectance=view.log_reflectance + correction)


@pytest.mark.parametrize("shift", [0, 3, 60])
def test_match_adopts_reference_in_overlap(shift):
    reference, view = (
        estimate_view(crop_image(WALL, 0), 1),
        estimate_view(crop_image(WALL, shift), 2, light=0.5),
    )
    expected = reference.log_reflectance[:, shift:]
    assert compute_rms(view.log_reflectance[:, : 128 - shift] - expected) > 0.15
    assert compute_rms(match(view, reference).log_reflectance[:, : 128 - shift] - expected) < 0.03


def test_match_follows_rotation_and_scale():
    transform = cv2.getRotationMatrix2D((64, 48), 40, 1.3)
    turned = cv2.warpAffine(WALL, transform, SHAPE[::-1], borderMode=cv2.BORDER_REFLECT)
    reference = estimate_view(crop_image(WALL, 0), 1)
    expected = cv2.warpAffine(reference.log_reflectance, transform, SHAPE[::-1])
    difference = match(estimate_view(turned, 2), reference).log_reflectance - expected
    assert compute_rms(difference[25:70, 35:95]) < 0.04


def test_match_follows_parallax():
    def photograph(shift):
        return np.vstack([crop_image(WALL, 20 + shift)[:48], crop_image(WALL, 20 + 4 * shift)[48:]])

    reference = estimate_view(photograph(0), 1)
    matched = match(estimate_view(photograph(3), 2), reference).log_reflectance
    assert compute_rms(matched[:42, :-3] - reference.log_reflectance[:42, 3:]) < 0.03
    assert compute_rms(matched[54:, :-12] - reference.log_reflectance[54:, 12:]) < 0.03


def test_match_ignores_change_of_light():
    light = np.exp(0.6 * create_noise(SHAPE, 12, 7))[..., None]
    reference, view = (
        estimate_view(crop_image(WALL, 0), 1),
        estimate_view(crop_image(WALL, 0), 2, light=light),
    )
    assert compute_rms(match(view, reference).log_reflectance - reference.log_reflectance) < 0.03


@pytest.mark.parametrize("colour", [(0.9, 0.05, 0.05), (0.42, 0.42, 0.42)])
def test_sequence_leaves_no_ghost_of_moving_object(colour):
    previous = None
    for index in range(8):
        albedo = crop_image(WALL, 0).copy()
        albedo[30:55, 10 * index : 10 * index + 25] = colour
        view = estimate_view(albedo, 1)
        previous = match(view, previous) if previous else view
    ghost = cv2.blur(previous.log_reflectance - view.log_reflectance, (3, 3))
    assert np.abs(ghost).max() < 0.08


def test_sequence_neither_flickers_nor_drifts_over_300_frames():
    albedo = crop_image(WALL, 0)[:48, :64]
    previous, changes = estimate_view(albedo, 0, error=0.4), []
    for index in range(1, 300):
        current = match(estimate_view(albedo, index), previous)
        changes.append(np.abs(current.log_reflectance - previous.log_reflectance).mean())
        previous = current
    assert np.mean(changes) < 0.01 and max(changes) < 0.04  # alone, about 0.2
    # The first frame's error has decayed, and none has accumulated.
    assert compute_rms(previous.log_reflectance - np.log(albedo)) < 0.05


@pytest.mark.parametrize("seed", range(1, 6))
def test_sequence_restarts_at_cut(seed):
    view, reference = (
        estimate_view(crop_image(create_albedo(seed), 0), 1),
        estimate_view(crop_image(WALL, 0), 2),
    )
    assert compute_match_correction(view, reference, is_sequence=True) is None


def test_sequence_continues_on_featureless_wall():
    frames = [
        0.4 * np.exp(0.01 * create_noise(SHAPE, 0.5, i))[..., None] * [1, 1, 1] for i in (1, 2)
    ]
    reference, view = (estimate_view(frame, index) for index, frame in enumerate(frames))
    assert compute_rms(match(view, reference).log_reflectance - reference.log_reflectance) < 0.03


def test_match_without_overlap_uses_shared_material():
    def create_sample(seed, gain, embedding):
        albedo = gain * np.exp(0.15 * create_noise(SHAPE, 1.2, seed))[..., None] * [0.3, 0.2, 0.1]
        view = estimate_view(albedo, seed, error=0)
        return replace(view, embedding=np.full((24, 32, 12), embedding, np.float32))

    reference, view = create_sample(1, 1, 0.0), create_sample(2, 1.4, 0.1)
    matched = match(view, reference, is_sequence=False).log_reflectance
    assert np.abs((matched - reference.log_reflectance).mean((0, 1))).max() < 0.03
    assert np.std(matched[..., 0]) == pytest.approx(0.15, rel=0.1)
    assert compute_match_correction(create_sample(2, 1.4, 1), reference, is_sequence=False) is None
