import io
import os

import pytest

from unshade_service.backend.errors import SetupError
from unshade_service.backend.settings import ServerSettings
from unshade_service.backend.stores import open_store


@pytest.fixture
def load_settings(monkeypatch):
    def load_settings(**variables):
        variables_by_name = {
            "REDIS_URL": "redis://127.0.0.1",
            "STORE_URL": "file:///files",
        } | variables
        monkeypatch.setattr(
            os, "environ", {f"UNSHADE_{k}": v for k, v in variables_by_name.items()}
        )
        return ServerSettings.load()

    return load_settings


def test_settings_parse_lists_with_spaces_and_trailing_commas(load_settings):
    settings = load_settings(API_KEYS=" one, two,\n", MODELS="zhou2015, ours = /w/a b.safetensors,")
    assert [key.get_secret_value() for key in settings.api_keys] == ["one", "two"]
    assert settings.models == {
        "default": "default",
        "zhou2015": "zhou2015",
        "ours": "/w/a b.safetensors",
    }
    assert load_settings(DEVICE="CUDA:1", LOG_LEVEL="DEBUG", WORKERS="").device == "cuda:1"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REDIS_URL", ""),
        ("REDIS_URL", "http://:secret@host"),
        ("STORE_URL", "files"),
        ("STORE_URL", "file://relative/directory"),
        ("MODELS", "/weights.safetensors"),
        ("DEVICE", "gpu"),
        ("JOB_TTL_SECONDS", "inf"),
        ("JOB_TTL_SECONDS", "1e300"),
        ("WEBHOOK_HOSTS", "https://hooks.example"),
        ("WEBHOOK_SECRET", "a secret!"),
    ],
)
def test_settings_error_names_variable_but_not_value(load_settings, name, value):
    with pytest.raises(SetupError, match=f"UNSHADE_{name}") as raised:
        load_settings(API_KEYS="secret", **{name: value})
    assert "secret" not in str(raised.value)


def test_directory_store_accepts_any_directory_name(load_settings, tmp_path):
    directory = tmp_path / "mes données #1 100%"
    open_store(load_settings(STORE_URL=directory.as_uri())).write("a/b", io.BytesIO(b"content"))
    assert (directory / "jobs/a/b").read_bytes() == b"content"
    with pytest.raises(SetupError, match="UNSHADE_STORE_URL"):
        open_store(load_settings(STORE_URL=(directory / "jobs/a/b/c").as_uri()))


def test_settings_require_secret_with_webhook_hosts(load_settings):
    with pytest.raises(SetupError, match="UNSHADE_WEBHOOK_SECRET"):
        load_settings(WEBHOOK_HOSTS="hooks.example")
