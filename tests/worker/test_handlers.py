"""Each kind of job, through the real worker, gives what the library gives."""

import json
import re
import subprocess
from typing import get_type_hints

import numpy as np
import pytest
from pydantic import BaseModel

from tests.support.calls import create_png, get_problem
from tests.support.processes import ROOT, create_environment
from tests.support.servers import WAIT
from tests.support.skips import require_program
from unshade import faces
from unshade.faces.crops import convert_to_photo
from unshade.images import Photo, encode_photo, read_photo
from unshade.images.colour import to_linear, to_srgb
from unshade.jobs import REQUEST_TYPES
from unshade.points import compare, order
from unshade_worker.handlers import HANDLERS

PHOTO = create_png()


@pytest.fixture(scope="module")
def decomposed(server):
    return run_job(server, "decompositions", files={"image": PHOTO})


def run_job(server, path, **call):
    job = server.http.post(f"/v1/{path}", headers=WAIT, **call).json()
    assert job["status"] == "succeeded", job
    return job


def download_pixels(server, job, name):
    return to_linear(read_photo(server.download_file(job, name)).pixels)


def compute_max_error(linear):
    return np.abs(to_srgb(linear, np.uint8) - read_photo(PHOTO).pixels.astype(int)).max()


@pytest.mark.parametrize("format", ["png", "tiff", "exr"])
def test_decomposition_layers_multiply_back(server, format):
    job = run_job(server, "decompositions", files={"image": PHOTO}, data={"format": format})
    product = download_pixels(server, job, "reflectance") * download_pixels(server, job, "shading")
    assert compute_max_error(product * np.float32(job["result"]["scale"])) <= 1
    assert (job["model"], job["options"]["shading"]) == ("default", "colour")
    assert job["model_version"]
    assert {"read", "encode"} < job["timings"].keys()


def test_decomposition_applies_options(server):
    data = {"max_size": 24, "shading": "grey", "preview": "true", "format": "png8"}
    job = run_job(
        server, "decompositions", files={"image": PHOTO, "mask": create_png(seed=1)}, data=data
    )
    shading = read_photo(server.download_file(job, "shading")).pixels
    assert (shading.shape, shading.dtype) == ((16, 24, 3), np.uint8)
    assert np.ptp(shading, axis=2).max() == 0
    assert server.http.get(job["files"]["preview"]).headers["content-type"] == "image/jpeg"


def test_truncated_upload_fails_job_once(server):
    files = {"image": create_png(400, 300)[:-400]}
    job = server.http.post("/v1/decompositions", files=files, headers=WAIT).json()
    assert (job["status"], job["attempts"], job["error"]["code"]) == ("failed", 1, "invalid_image")


def test_relight_takes_exposure_of_shading_source(server, decomposed):
    dark_pixels = read_photo(create_png(brightness=0.4)).pixels.repeat(2, 0).repeat(2, 1)
    dark_photo = encode_photo(Photo(dark_pixels), "png8")
    dark = run_job(server, "decompositions", files={"image": dark_photo})
    sources = {"reflectance_from": decomposed["id"], "shading_from": dark["id"]}
    relit = download_pixels(server, run_job(server, "relights", json=sources), "image")
    assert relit.shape == (32, 48, 3)
    assert relit.mean() == pytest.approx(to_linear(read_photo(dark_photo).pixels).mean(), rel=0.2)
    unchanged = run_job(server, "relights", json=sources | {"strength": 0})
    assert compute_max_error(download_pixels(server, unchanged, "image")) <= 1


def test_relight_across_aspect_ratios_is_refused_with_both_sizes(server, decomposed):
    tall = run_job(server, "decompositions", files={"image": create_png(32, 48)})
    sources = {"reflectance_from": decomposed["id"], "shading_from": tall["id"]}
    detail = get_problem(server.http.post("/v1/relights", json=sources), 422, "invalid_input")
    assert re.findall(r"\d+×\d+", detail) == ["32×48", "48×32"]


def test_relight_uses_uploaded_layers(server, decomposed):
    other = run_job(server, "decompositions", files={"image": create_png(seed=5)})
    layers = {name: server.download_file(decomposed, name) for name in ("reflectance", "shading")}
    job = run_job(server, "relights", files=layers, data={"reflectance_from": other["id"]})
    assert compute_max_error(download_pixels(server, job, "image")) <= 1


def test_relight_recolours_only_masked_region(server, decomposed):
    mask = np.zeros((32, 48, 3), np.uint8)
    mask[:, :24] = 255
    data = {"reflectance_from": decomposed["id"], "colour": "#ff0000"}
    job = run_job(server, "relights", files={"mask": encode_photo(Photo(mask), "png8")}, data=data)
    painted = download_pixels(server, job, "image")
    assert painted[:, :24, 1:].mean() < 0.05 * painted[:, :24, 0].mean()
    assert np.allclose(painted[:, 24:], to_linear(read_photo(PHOTO).pixels)[:, 24:], atol=0.01)


def test_comparison_and_ordering_agree_with_library(server):
    points = [[3, 4], [20, 30], [47, 0], [12.5, 9]]
    pairs = [points[:2], points[2:]]
    job = run_job(server, "comparisons", files={"image": PHOTO}, data={"pairs": json.dumps(pairs)})
    scores = [[row["same"], row["darker"], row["brighter"]] for row in job["result"]["scores"]]
    assert np.allclose(scores, compare(PHOTO, pairs), atol=0.02)
    job = run_job(
        server, "orderings", files={"image": PHOTO, "points": json.dumps(points).encode()}
    )
    assert job["result"]["levels"] == order(PHOTO, points).tolist()


def test_face_jobs_agree_with_library(server, face_set, dictionary_file):
    dictionary = faces.Dictionary.load(dictionary_file)
    crops = face_set.crops.clamp(0, 255).byte().numpy()
    face, other = (encode_photo(convert_to_photo(crops[i]), "png8") for i in (75, 3))
    found = run_job(server, "faces/analyses", files={"image": face})["result"]
    labels = [
        names[index] for names, index in zip(face_set.labels, face_set.cells[75], strict=True)
    ]
    assert [found["subject"], found["pose"], found["light"]] == labels

    light = face_set.labels[2][0]
    files = {"image": face, "pose_image": other}
    job = run_job(server, "faces/compositions", files=files, data={"light": light})
    composed = read_photo(server.download_file(job, "image")).pixels[..., 0].astype(int)
    assert np.abs(composed - faces.compose(dictionary, face, light=light, pose=other)).max() <= 1
    both = server.http.post("/v1/faces/compositions", files=files, data={"pose": "0"})
    assert "not both" in get_problem(both, 422, "invalid_input")


def test_http_page_examples_run(server, tmp_path):
    for program in "curl", "jq":
        require_program(program, f"apt-get install {program}")
    for name, seed, brightness in ("day.jpg", 0, 1), ("dusk.jpg", 0, 0.6), ("sofa-mask.png", 2, 1):
        (tmp_path / name).write_bytes(create_png(512, 341, seed, brightness))
    page = (ROOT / "docs" / "http.md").read_text().replace("http://localhost:8000", server.url)
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    (tmp_path / ".curlrc").write_text('header = "Authorization: Bearer sesame"')
    command = ["bash", "-euo", "pipefail", "-c", script]
    output = subprocess.check_output(
        command, cwd=tmp_path, env=create_environment(CURL_HOME=tmp_path), text=True
    )
    assert '"failed"' not in output
    for name in "reflectance.png", "relit.png", "blue-sofa.jpg", "wall-mask.png", "room.webp":
        assert read_photo(tmp_path / name).size == (512, 341)


def test_every_job_kind_has_request_result_and_handler():
    request_types = {k: t for k, t in REQUEST_TYPES.items() if t.__module__.startswith("unshade.")}
    assert request_types.keys() == HANDLERS.keys()
    assert len({request_type.path for request_type in request_types.values()}) == len(HANDLERS)
    for kind, request_type in request_types.items():
        assert issubclass(request_type.result_type, BaseModel)
        assert next(iter(get_type_hints(HANDLERS[kind]).values())) is request_type


def test_models_report_version_that_jobs_get(server, decomposed):
    (model,) = server.http.get("/v1/models").json()["models"]
    assert model["version"] == decomposed["model_version"]
