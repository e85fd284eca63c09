import json
from pathlib import Path

import numpy as np
import pytest

import unshade as library
from tests.support.images import create_photo, encode_image

POINTS = [[5, 5], [80, 10], [40, 60]]


@pytest.fixture(autouse=True)
def write_photo(unshade):
    Path("a.png").write_bytes(encode_image(create_photo(96, 72)))


def test_compare_prints_scores_by_relation(unshade):
    pairs = [POINTS[:2], POINTS[1:]]
    Path("pairs.json").write_text(json.dumps(pairs), "utf-8-sig")
    scores = json.loads(unshade("compare", "a.png", "pairs.json").printed)["scores"]
    rows = [[row["same"], row["darker"], row["brighter"]] for row in scores]
    np.testing.assert_allclose(rows, library.compare("a.png", pairs))


def test_order_prints_levels(unshade):
    Path("points.json").write_text(json.dumps(POINTS))
    printed = unshade("order", "a.png", "points.json").printed
    assert json.loads(printed) == {"levels": library.order("a.png", POINTS).tolist()}


@pytest.mark.parametrize(
    ("text", "cause"), [("5;5", "is not JSON"), ('{"x": 1}', "[[x, y], …]"), ("[[500, 5]]", "500")]
)
def test_order_reports_invalid_points(unshade, text, cause):
    Path("points.json").write_text(text)
    ran = unshade("order", "a.png", "points.json")
    assert ran.status == 1
    assert cause in ran.said


@pytest.mark.parametrize(("command", "points"), [("compare", [POINTS[:2]]), ("order", POINTS)])
def test_point_commands_apply_megapixel_limit(unshade, monkeypatch, command, points):
    Path("points.json").write_text(json.dumps(points))
    monkeypatch.setenv("UNSHADE_MAX_MEGAPIXELS", "0.005")
    status, stderr, _ = unshade(command, "a.png", "points.json")
    assert status == 1
    assert "0.005 MP" in stderr
