"""Files that commit 0c3b841 wrote must open whole. The fixtures' README says how each was made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import unshade
from tests.support.images import compute_difference, decode_srgb, read_pixels, to_codes
from tests.support.servers import run_server
from unshade import faces

RELEASE = Path(__file__).parent / "release-0c3b841"
PHOTO = np.asarray(Image.open(RELEASE / "room.png"))
MANIFEST = RELEASE / "layers" / "room.json"
JOBS = json.loads((RELEASE / "jobs.json").read_text())
API_KEY = "fixture-key"
CENTURY_SECONDS = 3.2e9  # the stored jobs have been queued since the fixture was written


def assert_contains(actual, expected):
    """Assert that nested dictionaries hold every expected value. They may have gained keys."""
    for key, value in expected.items():
        if isinstance(value, dict):
            assert_contains(actual[key], value)
        else:
            assert actual[key] == value, key


def test_decomposition_load_reads_released_layer_set():
    manifest = json.loads(MANIFEST.read_text())
    layers = unshade.Decomposition.load(MANIFEST)
    reflectance = decode_srgb(read_pixels(MANIFEST.with_name("room-reflectance.png")))
    np.testing.assert_allclose(layers.reflectance, reflectance, atol=1e-5)
    assert compute_difference(to_codes(layers.reflectance * layers.shading), PHOTO).max() <= 1
    assert (layers.model, layers.model_version) == (manifest["model"], manifest["model_version"])


def test_relight_edits_released_layer_set():
    darker = unshade.relight(unshade.Layers.load(MANIFEST), exposure=-1).multiply("uint8")
    assert compute_difference(darker, to_codes(decode_srgb(PHOTO) / 2)).max() <= 1


def test_face_dictionary_of_release_gives_same_analysis_and_composition():
    directory = RELEASE / "faces"
    dictionary = faces.Dictionary.load(directory / "dictionary.safetensors", "cpu")
    (actual,) = faces.analyze(dictionary, [directory / "probe.png"])
    expected = json.loads((directory / "analysis.json").read_text())
    for mode in "subject", "pose", "light":
        assert actual[mode] == expected[mode]
        assert actual["codes"][mode] == pytest.approx(expected["codes"][mode], abs=1e-3)
    assert actual["scores"] == pytest.approx(expected["scores"], abs=1e-3)
    assert actual["light_direction"] == pytest.approx(expected["light_direction"], abs=0.1)
    composed = faces.compose(dictionary, directory / "probe.png", pose="yaw+00", light="A-060E+00")
    assert compute_difference(composed, Image.open(directory / "composition.png")).max() <= 1


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    shutil.copytree(RELEASE / "server", directory / "data")
    with run_server(directory, api_keys=API_KEY, queue_timeout_seconds=CENTURY_SECONDS) as running:
        yield running


def wait_for_job(server, name):
    response = server.http.get(f"/v1/jobs/{JOBS[name]['id']}", headers={"Prefer": "wait=100"})
    job = response.raise_for_status().json()
    assert job["status"] == "succeeded", job
    assert_contains(job["options"], JOBS[name]["options"])
    return job


def download_file(server, job, name):
    return server.http.get(job["files"][name]).raise_for_status().content


def test_server_serves_finished_job_of_release(server):
    job = wait_for_job(server, "finished")
    assert_contains(job, JOBS["finished"])
    for name in "reflectance", "shading":
        (stored,) = RELEASE.glob(f"server/files/jobs/{job['id']}/*/{name}.png")
        assert download_file(server, job, name) == stored.read_bytes()


def test_server_runs_queued_decomposition_of_release(server):
    job = wait_for_job(server, "queued_decomposition")
    shading = read_pixels(download_file(server, job, "shading"))
    assert (shading.shape[:2], shading.dtype) == ((48, 64), np.uint8)
    assert np.ptp(shading, axis=2).max() == 0  # it asked for grey shading
    assert np.ptp(shading) > 50


def test_server_runs_queued_relight_of_release(server):
    job = wait_for_job(server, "queued_relight")
    actual = to_codes(decode_srgb(read_pixels(download_file(server, job, "image"))))
    assert compute_difference(actual, to_codes(decode_srgb(PHOTO) / 2)).max() <= 1


def test_server_honours_idempotency_key_of_release(server):
    response = server.http.post(
        "/v1/decompositions",
        files={"image": ("room.png", (RELEASE / "room.png").read_bytes())},
        headers={"Idempotency-Key": "first-upload"},
    )
    assert response.json().get("id") == JOBS["finished"]["id"], response.text
