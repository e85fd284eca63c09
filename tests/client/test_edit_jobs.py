import numpy as np
import pytest

from tests.edits.scenes import BALL_POINT, SCENE, compute_photo
from tests.support.images import compute_difference, read_pixels, to_codes
from unshade import edits
from unshade.client import JobFailed, RequestRefused
from unshade.edits.options import EditOptions

PHOTO = to_codes(compute_photo(SCENE.render()))
MASK = SCENE.wall > 0.5
SWATCH = np.full((3, 8, 3), (60, 160, 90), np.uint8)


def test_selections_and_edit_lists_equal_the_librarys(client):
    job = client.decompose(PHOTO)
    layers = client.layers(job)
    mask = read_pixels(client.file(client.select(job, points=[BALL_POINT]), "mask"))
    assert np.array_equal(mask[..., 0], edits.select(layers, [BALL_POINT]))

    files = {"mask_2": MASK, "swatch_1": SWATCH}
    options = {
        "edits": [
            {"colour": "36c", "points": [BALL_POINT]},
            {"swatch": "swatch_1", "mask": "mask_2"},
        ],
        "lights": [{"azimuth": 40, "elevation": 20}, {"x": 30, "y": 30, "distance": 0.4}],
        "max_size": 128,
        "format": "png8",
    }
    result = read_pixels(client.file(client.relight(job, files=files, **options)))
    expected = edits.edit(layers, EditOptions.of(**options), **files).multiply(np.uint8)
    assert compute_difference(result, expected).max() <= 1


def test_conflicting_edit_fields_are_refused_before_the_job_is_queued(client):
    job = client.decompose(PHOTO)
    calls = {
        "needs a colour": lambda: client.relight(job, mask=MASK),
        "not both": lambda: client.relight(job, job, shading=PHOTO),
        "outside": lambda: client.relight(job, colour="36c", points=[(300, 5)]),
        "quality": lambda: client.relight(job, quality=80),
        "needs a point": lambda: client.select(job),
    }
    for cause, call in calls.items():
        with pytest.raises(RequestRefused, match=cause) as caught:
            call()
        assert caught.value.status == 422


def test_relight_job_fails_for_a_different_scene(client):
    noise = np.random.default_rng(0).integers(0, 256, PHOTO.shape, np.uint8)
    with pytest.raises(JobFailed) as caught:
        client.relight(client.decompose(PHOTO), client.decompose(noise))
    assert caught.value.code == "different_scenes"
