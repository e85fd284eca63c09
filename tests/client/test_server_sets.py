"""`unshade decompose --server` with sets, and after the server's model has changed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.cli.conftest import unshade as unshade
from tests.sets.scenes import compute_rms, create_frame
from tests.support.images import encode_image
from unshade import Decomposition
from unshade.layers import LayerManifest, LayerSet


@pytest.fixture
def run_batch(unshade, proxy):
    Path("in").mkdir()
    for index in range(3):
        Path(f"in/{index}.png").write_bytes(encode_image(create_frame(30 * index)))
    command = ("decompose", "in", "-o", "out", "--server", proxy.url, "--key", "sesame")
    return lambda *options: unshade(*command, *options)


def list_job_ids(proxy):
    return [
        reply.json()["id"] for _, path, reply in proxy.exchanges if path == "/v1/decompositions"
    ]


@pytest.mark.parametrize("mode", ["--joint", "--sequence"])
def test_server_set_resumes_from_last_job(run_batch, proxy, server, mode):
    write = LayerSet.write

    def write_or_interrupt(layer_set, *arguments):
        if layer_set.stem == "2":
            raise KeyboardInterrupt
        write(layer_set, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LayerSet, "write", write_or_interrupt)
        assert run_batch(mode).status != 0
    assert "Decomposed 1 photo into out; 2 already there" in run_batch(mode).said
    second, third = (Decomposition.load(f"out/{index}.json").reflectance for index in (1, 2))
    assert compute_rms(np.log(second[:, 30:] / third[:, :-30])) < 0.04
    first_id, second_id, _, third_id = list_job_ids(proxy)
    for job_id in (first_id, second_id, third_id):
        assert server.http.get(f"/v1/jobs/{job_id}").status_code == 404


def test_server_batch_redoes_layers_of_another_model_version(run_batch):
    options = ("--extra-layers", "depth", "--tileable", "--max-size", 64)
    assert run_batch(*options).status == 0
    path = Path("out/1.json")
    manifest = LayerManifest.read(path)
    assert manifest.depth_range and Path("out/1-depth.png").is_file()
    path.write_bytes(replace(manifest, model_version="earlier").encode())
    assert "Decomposed 1 photo into out; 2 already there" in run_batch(*options).said
