from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from typer.testing import CliRunner

from unshade.cli import app
from unshade.errors import InputError
from unshade_training.rendering import render
from unshade_training.rendering.bitmaps import decode_srgb
from unshade_training.rendering.formats import TEXTURE_BANK_FILE, UV_PERIOD, TextureBank, View
from unshade_training.rendering.kinds import CYCLE
from unshade_training.rendering.materials import FINISHES

SIZE = 48


def render_scenes(assets, output_directory, numbers, **options):
    results = render.render_scenes(
        output_directory,
        numbers,
        seed=7,
        size=SIZE,
        furniture_directory=assets / "furniture",
        texture_directory=assets / "textures",
        model_directories=[assets / "models"],
        **{"textures_per_finish": 1, "process_count": 1, "device": "cpu"} | options,
    )
    return list(results)


@pytest.fixture(scope="module")
def rendered(assets, tmp_path_factory):
    """Scenes 0 to 3, from the command with two processes."""
    directory = tmp_path_factory.mktemp("rendered")
    flags = {"-o": directory, "--scenes": 4, "--seed": 7, "--size": SIZE, "--processes": 2}
    flags |= {"--textures-per-finish": 1, "--device": "cpu"}
    flags |= {f"--{name}": assets / name for name in ("furniture", "textures", "models")}
    result = CliRunner().invoke(app, ["render", *(str(x) for flag in flags.items() for x in flag)])
    assert result.exit_code == 0, (result.output, result.exception)
    return directory


def test_command_writes_views_in_the_documented_format_and_photos(rendered):
    paths = sorted((rendered / "views").iterdir())
    assert len(paths) == sum(kind.view_count for kind in CYCLE[:4])
    assert rendered / "views" / "room7x00000-v3.safetensors" in paths
    for path in paths:
        view = View.load(path)
        assert {name: (array.dtype, array.shape) for name, array in vars(view).items()} == {
            "diffuse": (np.float16, (3, 3, SIZE, SIZE)),
            "specular": (np.float16, (3, SIZE, SIZE)),
            "normals": (np.int8, (3, SIZE, SIZE)),
            "log_depth": (np.float16, (SIZE, SIZE)),
            "material": (np.uint8, (4, SIZE, SIZE)),
            "uv": (np.int16, (2, 4, SIZE, SIZE)),
            "baked_albedo": (np.uint8, (3, SIZE, SIZE)),
            "materials": (np.float32, (256, 6)),
            "info": (np.float32, (3,)),
        }
        assert all(np.isfinite(array).all() for array in vars(view).values())
        assert view.uv.min() >= 0
        assert (rendered / "images" / f"{path.stem}p0-light0.png").exists()
        assert (rendered / "truth" / f"{path.stem}p0-albedo.png").exists()


def test_texture_bank_entries_describe_their_texels(rendered):
    bank = TextureBank.load(rendered / TEXTURE_BANK_FILE)
    assert bank.entries.shape == (len(FINISHES), 1, 5)
    patterned = bank.entries[bank.entries[..., 0] >= 0]
    assert patterned[:, 0].tolist() == list(range(len(bank.texels)))
    means = decode_srgb(bank.texels).mean((1, 2), dtype=float)
    np.testing.assert_allclose(patterned[:, 1:4], means, atol=0.02)
    repeat_counts = UV_PERIOD / bank.entries[..., 4]
    np.testing.assert_allclose(repeat_counts, repeat_counts.round(), atol=1e-4)


def test_render_scenes_resumes_and_does_not_depend_on_process_count(assets, rendered, tmp_path):
    (tmp_path / "views").mkdir()
    existing = tmp_path / "views" / "object7x00001-v0.safetensors"
    existing.write_bytes(b"not rendered again")
    results = render_scenes(assets, tmp_path, range(1, 4))
    assert {result.number: result.error for result in results} == {1: None, 2: None, 3: None}
    assert existing.read_bytes() == b"not rendered again"
    paths = set(tmp_path.rglob("*.safetensors")) - {existing}
    assert len(paths) == 1 + CYCLE[2].view_count + CYCLE[3].view_count
    for path in paths:
        assert path.read_bytes() == (rendered / path.relative_to(tmp_path)).read_bytes()


def test_failed_scene_is_reported_and_the_others_continue(assets, tmp_path, monkeypatch):
    monkeypatch.setattr(render, "ProcessPoolExecutor", lambda count, _: ThreadPoolExecutor(count))
    monkeypatch.setattr(render, "render_scene", lambda job, number: 1 / (number - 1))
    (tmp_path / TEXTURE_BANK_FILE).touch()
    errors = {result.number: result.error for result in render_scenes(assets, tmp_path, range(5))}
    assert "ZeroDivisionError" in errors.pop(1)
    assert errors == {0: None, 2: None, 3: None, 4: None}


def test_render_scenes_rejects_an_unknown_device(assets, tmp_path):
    with pytest.raises(InputError, match="device must be cpu, cuda or cuda:N, not 'gpu'"):
        render_scenes(assets, tmp_path, range(1), device="gpu")
