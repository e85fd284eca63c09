"""Decompositions of one rendered room must stay close to stored outputs.

After a deliberate change, run with UPDATE_GOLDEN=1 and look at the new images.
"""

import os
from pathlib import Path

import numpy as np
from PIL import Image

import unshade
from tests.support.images import compute_difference, to_codes

DIRECTORY = Path(__file__).parent
PHOTO = DIRECTORY / "golden" / "room.jpg"
# bfloat16 processors move a reflectance by up to 1%. Another model moves it by over 10 levels.
MAX_MEAN_LEVELS = 1.5


def assert_matches_golden_output(model, name):
    path = DIRECTORY / "golden" / f"{name}-reflectance.png"
    reflectance = unshade.decompose(PHOTO, model=model).reflectance
    height, width = (side // 2 for side in reflectance.shape[:2])
    actual = to_codes(
        reflectance[: 2 * height, : 2 * width].reshape(height, 2, width, 2, 3).mean((1, 3))
    )
    if os.environ.get("UPDATE_GOLDEN"):
        Image.fromarray(actual).save(path, optimize=True)
    assert compute_difference(actual, np.asarray(Image.open(path))).mean() < MAX_MEAN_LEVELS


def test_default_model_matches_golden_output():
    assert_matches_golden_output("default", "default")


def test_fine_tuned_weights_of_version_1_match_golden_output():
    weights = DIRECTORY / "release-0c3b841" / "fine-tuned.safetensors"
    assert_matches_golden_output(weights, "fine-tuned")


def test_published_model_matches_golden_output(reference_data):
    assert_matches_golden_output(reference_data / "published" / "rref.caffemodel", "zhou2015")
