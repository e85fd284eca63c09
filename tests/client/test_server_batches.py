"""`unshade decompose --server`, through a proxy that sees and can hold every request."""

import signal
import threading

import numpy as np
import pytest

from tests.support.images import compute_difference, create_photo, encode_image
from tests.support.processes import TIMEOUT_SECONDS, Process
from tests.support.servers import UNSHADE
from unshade.layers import Layers

PHOTOS = {f"{'ab'[i % 2]}/{i // 2}": create_photo(lamp=i / 6) for i in range(6)}


@pytest.fixture
def start_batch(tmp_path, proxy):
    for name, image in PHOTOS.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / f"{name}.png").write_bytes(encode_image(image))
    command = [*UNSHADE, "decompose", "in", "-o", "out", "--server", proxy.url, "--jobs"]
    return lambda jobs, key="sesame": Process(
        [*command, jobs], tmp_path / "log", cwd=tmp_path, api_key=key
    )


def list_submissions(proxy):
    return [response for _, path, response in proxy.exchanges if path == "/v1/decompositions"]


def test_server_batch_runs_jobs_concurrently_and_mirrors_directories(
    start_batch, proxy, server, tmp_path
):
    (tmp_path / "in" / "z.png").write_bytes(b"words")
    rendezvous = threading.Barrier(3, timeout=TIMEOUT_SECONDS)

    def hold_the_first_three(method, path):
        if method == "POST" and len(list_submissions(proxy)) <= 3:
            rendezvous.wait()

    proxy.fault = hold_the_first_three
    batch = start_batch(3)

    assert batch.wait() == 1 and not rendezvous.broken
    assert "z.png: The file is not an image" in batch.log.read_text()
    for name, image in PHOTOS.items():
        layers = Layers.load(tmp_path / "out" / f"{name}.json")
        assert compute_difference(layers.multiply(np.uint8), image).max() <= 1
    for response in list_submissions(proxy):
        assert server.http.get(f"/v1/jobs/{response.json()['id']}").status_code == 404


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_server_batch_resumes_after_interruption(start_batch, proxy, tmp_path, interruption):
    proxy.fault = lambda method, path: (
        503 if method == "GET" and len(list_submissions(proxy)) > 2 else None
    )
    batch = start_batch(1)
    batch.wait_until(lambda: len(list_submissions(proxy)) > 2)
    assert batch.stop(interruption) != 0
    assert len(list(tmp_path.glob("out/*/*.json"))) == 2

    proxy.exchanges, proxy.fault = [], lambda method, path: None
    assert start_batch(2).wait() == 0
    assert len(list_submissions(proxy)) == 4
    assert len(list(tmp_path.glob("out/*/*"))) == 24
    assert "Traceback" not in batch.log.read_text()


def test_server_batch_stops_before_upload_if_key_is_wrong(start_batch, proxy):
    batch = start_batch(2, key="wrong")
    assert batch.wait() == 1 and "key is not valid" in batch.log.read_text()
    assert not list_submissions(proxy)
