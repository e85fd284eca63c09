import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import unshade
from tests.support.files import LINEAR
from tests.support.images import (
    compute_difference,
    create_disc_alpha,
    create_photo,
    encode_image,
    read_pixels,
)
from tests.support.processes import ROOT, find_free_ports
from unshade.client import Client, JobFailed, RequestRefused, ServerUnavailable, WaitTimeout
from unshade.errors import Canceled, InputError
from unshade.jobs import DecompositionRequest
from unshade.layers import Decomposition

PHOTO = create_photo()


def test_client_works_without_torch(server, tmp_path):
    (tmp_path / "a.png").write_bytes(encode_image(PHOTO))
    script = f"""
import sys
sys.modules["torch"] = None
from unshade.client import Client
client = Client("{server.url}", "sesame")
client.save(client.decompose("a.png"), "out", "a")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    layers = Decomposition.load(tmp_path / "out" / "a.json")
    assert compute_difference(layers.layers.multiply(np.uint8), PHOTO).max() <= 1
    assert layers.model == "default" and layers.model_version


@pytest.mark.parametrize("format", ["png", "png8", "tiff", "exr"])
def test_downloaded_and_reuploaded_layers_reproduce_photo(client, format):
    job = client.decompose(np.dstack([PHOTO, create_disc_alpha()]), format=format)
    reflectance, shading = (client.file(job, name) for name in ("reflectance", "shading"))
    again = client.relight(job, reflectance=reflectance, shading=shading, format="png8")
    assert (
        compute_difference(
            read_pixels(client.file(again)), np.dstack([PHOTO, create_disc_alpha()])
        ).max()
        <= 1
    )


def test_linear_array_keeps_its_range(client):
    job = client.decompose(LINEAR * 50, linear=True, format="tiff")
    assert np.allclose(client.layers(job).multiply(), LINEAR * 50, rtol=1e-3)


def test_point_queries_agree_with_library(client):
    pairs = np.array([[[5, 5], [50, 40]], [[40, 8], [8, 8]]])
    scores = client.compare(PHOTO, pairs)
    assert np.allclose(scores, unshade.compare(PHOTO, pairs), atol=0.02)
    assert scores[0]._fields == ("same", "darker", "brighter")
    assert np.allclose(client.order(PHOTO, pairs[0]), unshade.order(PHOTO, pairs[0]), atol=0.1)


def test_face_methods_analyze_and_compose(client, face_set):
    crops = face_set.crops.clamp(0, 255).byte().numpy()
    subject, _, light = (
        names[i] for names, i in zip(face_set.labels, face_set.cells[75], strict=True)
    )
    assert client.analyze_face(crops[75])["subject"] == subject
    composed = client.analyze_face(client.compose_face(crops[3], light=light, pose=crops[75]))
    assert composed["light"] == light and composed["subject"] != subject


def test_python_page_examples_run(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UNSHADE_API_KEY", "sesame")
    for name, lamp in (("morning.jpg", 0.1), ("evening.jpg", 0.9)):
        Path(name).write_bytes(encode_image(create_photo(128, 96, lamp=lamp), "jpeg"))
    Path("sofa.png").write_bytes(encode_image(create_disc_alpha(128, 96)))
    page = (ROOT / "docs" / "python.md").read_text().replace("http://127.0.0.1:8000", server.url)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert (
        compute_difference(read_pixels(Path("relit.png")), read_pixels(Path("served.png"))).mean()
        < 500
    )


def test_client_errors_name_cause_and_code(server, client):
    with pytest.raises(RequestRefused, match="not an image") as refused:
        client.decompose(b"words")
    assert (refused.value.status, refused.value.code) == (422, "invalid_image")
    with pytest.raises(JobFailed, match="truncated") as failed:
        client.decompose(encode_image(PHOTO)[:-200])
    assert (failed.value.job.status, failed.value.code) == ("failed", "invalid_image")
    with pytest.raises(InputError, match="maxsize"):
        client.decompose(PHOTO, maxsize=3)
    with pytest.raises(RequestRefused, match="UNSHADE_API_KEY"):
        Client(server.url, "wrong").models()
    with pytest.raises(ServerUnavailable, match="cannot be reached"):
        Client(f"http://127.0.0.1:{find_free_ports(1)[0]}").models()


def test_retried_submit_creates_one_job(proxy):
    faults = iter(["drop", 503, 429, None, 502])
    proxy.fault = lambda method, path: next(faults, None)
    with Client(proxy.url, "sesame") as client:
        job = client.decompose(PHOTO)
        client.file(job, "shading")
    assert [a.json()["id"] for method, _, a in proxy.exchanges if method == "POST"] == [job.id] * 4


def test_retried_delete_succeeds(proxy, client):
    job, faults = client.decompose(PHOTO), iter(["drop"])
    proxy.fault = lambda method, path: next(faults, None)
    Client(proxy.url, "sesame").delete(job)
    with pytest.raises(RequestRefused) as refused:
        client.job(job.id)
    assert refused.value.status == 404


def test_client_fails_if_retry_after_exceeds_retry_for(proxy):
    proxy.fault, proxy.retry_after = lambda method, path: 429, "60"
    with pytest.raises(ServerUnavailable, match="429"):
        Client(proxy.url, "sesame", retry_for=30).models()
    assert len(proxy.exchanges) == 1


def test_job_continues_after_wait_timeout(server, client):
    job = client.submit(DecompositionRequest(), image=PHOTO).model_copy(update={"status": "queued"})
    with pytest.raises(WaitTimeout) as late:
        Client(server.url, "sesame", timeout=0).wait(job)
    assert client.wait(late.value.job.id).status == "succeeded"


def test_progress_callback_cancels_job(proxy, client):
    def stop(stage, fraction):
        raise Canceled

    with pytest.raises(Canceled):
        Client(proxy.url, "sesame").decompose(create_photo(640, 480), progress=stop)
    assert proxy.exchanges[-1][1] == f"/v1/jobs/{proxy.exchanges[0][2].json()['id']}/cancel"


def test_client_errors_survive_pickling(client):
    job = client.decompose(PHOTO)
    errors = [
        RequestRefused("No.", code="queue_full", status=429),
        JobFailed(job),
        WaitTimeout(job, 1),
    ]
    for error in errors:
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_match_to_and_extra_layers_agree_with_library(client, tmp_path):
    first, second = create_photo(128, 96, lamp=0.1), create_photo(128, 96, lamp=0.9) // 2
    reference = client.decompose(first, format="tiff")
    job = client.decompose(second, match_to=reference, extra_layers=["depth"], format="tiff")
    actual = Decomposition.load(client.save(job, tmp_path, "second"))
    expected = unshade.decompose(second, match_to=unshade.decompose(first))
    unmatched = unshade.decompose(second)
    error = np.abs(actual.reflectance - expected.reflectance).mean()
    assert error < np.abs(unmatched.reflectance - expected.reflectance).mean() / 4
    assert actual.scene is not None and client.layers(job).scene is not None
    assert (tmp_path / "second-depth.tif").exists()


def test_decompose_uploads_pil_image(client):
    layers = client.layers(client.decompose(Image.fromarray(PHOTO)))
    assert compute_difference(layers.multiply(np.uint8), PHOTO).max() <= 1


def test_selected_mask_and_swatch_reach_edit_list(client):
    job = client.decompose(PHOTO)
    mask = client.file(client.select(job, points=[(5, 5)]))
    files = {"mask_1": mask, "swatch_1": np.full((8, 8, 3), (0, 0, 200), np.uint8)}
    edits = [{"mask": "mask_1", "swatch": "swatch_1"}]
    edited = read_pixels(client.file(client.relight(job, edits=edits, files=files, format="png8")))
    unselected = np.atleast_3d(read_pixels(mask))[..., 0] == 0
    assert edited[5, 5, 2] > 2 * int(edited[5, 5, :2].max())
    assert unselected.any() and compute_difference(edited, PHOTO)[unselected].max() <= 1
