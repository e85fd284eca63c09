import functools
import os
import subprocess
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from unshade.errors import ModelError
from unshade.registry import load_model
from unshade.utils.files import write_atomically
from unshade_models import downloads, weights
from unshade_models.four_stream import FourStream


@pytest.fixture
def served_directory(tmp_path, monkeypatch):
    """A directory served on loopback, where the published weights are looked for."""
    directory = tmp_path / "site"
    directory.mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=directory)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(downloads, "ZHOU_URL", f"{address}/rref")
        monkeypatch.setenv("UNSHADE_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", address)
        yield directory
        server.shutdown()


def test_load_model_downloads_published_weights_once(served_directory, published):
    (served_directory / "rref").write_bytes(published.read_bytes())
    assert load_model("zhou2015").version == downloads.ZHOU_SHA256[:12]
    (served_directory / "rref").unlink()
    assert load_model("zhou2015").name == "zhou2015"


def test_download_discards_file_with_wrong_checksum(served_directory, tmp_path):
    (served_directory / "rref").write_bytes(b"something else")
    with pytest.raises(ModelError, match="wrong checksum"):
        load_model("zhou2015")
    assert not (tmp_path / "cache").exists()


def test_download_error_names_cache_path(served_directory):
    with pytest.raises(ModelError, match=r"network connection, or put that file at .*caffemodel"):
        load_model("zhou2015")


def test_hub_error_names_backbone_directory_setting(served_directory, tmp_path):
    settings = {"HF_HOME": str(tmp_path), "UNSHADE_BACKBONE_DIR": ""}
    command = [sys.executable, "-m", "unshade", "models", "pull"]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 1
    assert "Check the network connection, or set UNSHADE_BACKBONE_DIR" in run.stderr


def test_fetch_backbone_verifies_local_directory(tmp_path, monkeypatch):
    original, file = downloads.fetch_backbone(), tmp_path / "model.safetensors"
    monkeypatch.setenv("UNSHADE_BACKBONE_DIR", str(tmp_path))
    with pytest.raises(ModelError, match=r"has no model\.safetensors"):
        downloads.fetch_backbone()
    file.write_bytes(b"cut short")
    with pytest.raises(ModelError, match="wrong checksum"):
        downloads.fetch_backbone()
    file.unlink()
    file.symlink_to(original)
    assert downloads.fetch_backbone() == file


@pytest.mark.parametrize("name", ["a.caffemodel", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"not a model at all", b"\xff" * 64])
def test_load_model_rejects_malformed_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=name):
        load_model(tmp_path / name)


def test_load_model_lists_known_names():
    with pytest.raises(ModelError, match="default or zhou2015"):
        load_model("zhou")


def test_load_model_rejects_later_format_version(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(weights, "FORMAT_VERSION", 2)
        write_atomically(
            tmp_path / "w.safetensors",
            weights.encode_weights("four-stream", FourStream().state_dict()),
        )
    with pytest.raises(ModelError, match="later unshade"):
        load_model(tmp_path / "w.safetensors")
