import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import unshade
from tests.support import images
from unshade.errors import Canceled, InputError


class BrightnessNetwork:
    """A stub network that treats the photo's brightness as reflectance."""

    device = torch.device("cpu")

    def analyse(self, linear):
        def describe(points):
            return linear.mean(0)[points[:, 1], points[:, 0], None].log()

        def compare(first, second):
            step = first - second.mT
            return torch.stack([step.abs() < 0.1, step <= -0.1, step >= 0.1], dim=-1).float()

        return SimpleNamespace(describe=describe, compare=compare)


def test_compare_matches_published_scores(published, device):
    rows = json.loads(published.with_name("expected-scores.json").read_text())
    pairs = [[row["point1"], row["point2"]] for row in rows]
    photo = published.with_name("sample.png")
    scores = unshade.compare(photo, pairs, model=published, device=str(device))
    assert np.abs(scores - [row["context_0_1"] for row in rows]).max() < 1e-3


@pytest.mark.parametrize("side", [1, 600])
def test_point_coordinates_are_full_size_pixels(side):
    photo = np.array([[30, 200, 90], [140, 30, 250]], np.uint8).repeat(side, 0).repeat(side, 1)
    points = side * np.array([[0.1, 0.1], [1.5, 0.9], [2.1, 0.5], [0.5, 1.1], [1.9, 1.5], [3, 2]])
    points[-1] -= 0.01
    assert unshade.order(photo, points, model=BrightnessNetwork()).tolist() == [0, 3, 1, 2, 0, 4]
    scores = unshade.compare(photo, points[[[0, 4], [0, 1], [1, 2]]], model=BrightnessNetwork())
    assert scores.tolist() == np.eye(3).tolist()


def test_order_is_invariant_to_shuffled_and_repeated_points():
    rng = np.random.default_rng(0)
    photo, points = images.create_photo(128, 96), rng.integers(96, size=(150, 2))
    permutation = np.r_[rng.permutation(150), :20]
    levels = unshade.order(photo, points)
    assert levels.max() > 0
    assert unshade.order(photo, points[permutation]).tolist() == levels[permutation].tolist()


def test_compare_and_order_accept_one_pixel_photo():
    photo = np.zeros((1, 1, 3), np.uint8)
    assert unshade.order(photo, [[0, 0]]).tolist() == [0]
    assert unshade.compare(photo, [[[0, 0], [0.5, 0.5]]])[0] == pytest.approx([1, 0, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[64, 10]], r"\[64, 10\] is outside the 64×48 photo"),
        ([[-0.5, 10]], "outside"),
        ([[float("nan"), 10]], "outside"),
        ([[32, 24], [1, 1]], r"\[1, 1\] is transparent or masked"),
        ([], "one or more"),
        ([3, 4], "one or more"),
        ([[3, 4], [5]], "one or more"),
        ([["a", "b"]], "one or more"),
    ],
)
def test_compare_and_order_reject_invalid_points(points, message):
    photo = np.dstack([images.create_photo(), images.create_disc_alpha()])
    with pytest.raises(InputError, match=message):
        unshade.order(photo, points, model=BrightnessNetwork())
    with pytest.raises(InputError, match=message):
        unshade.compare(photo, [[point, point] for point in points], model=BrightnessNetwork())


def test_order_is_canceled_by_progress_callback():
    def progress(stage, fraction):
        if stage == "order":
            raise Canceled

    with pytest.raises(Canceled):
        unshade.order(images.create_photo(), [[1, 1]], model=BrightnessNetwork(), progress=progress)
