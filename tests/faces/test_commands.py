import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from unshade.cli.faces import app
from unshade.errors import InputError
from unshade.faces import Dictionary, read_manifest
from unshade.faces.manifest import write_manifest


def run_faces(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def directory(faces, tmp_path_factory):
    """8 subjects × 5 lights in one pose, and a dictionary `d` of them."""
    directory = tmp_path_factory.mktemp("faces")
    manifest = write_manifest(faces.select(faces.cells[:, 1] == 1), directory)
    assert "8 × 1 × 5" in run_faces("train", manifest, "-o", directory / "d").stderr
    return directory


def test_analyze_prints_line_per_image_and_continues_after_error(directory):
    paths = [directory / name for name in ("00007.png", "manifest.csv", "00039.png")]
    result = run_faces("analyze", directory / "d", *paths)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["path"], line["subject"], line["light"]) for line in lines] == [
        (str(paths[0]), "s01", "A+000E+00"),
        (str(paths[2]), "s07", "A+060E+00"),
    ]
    assert [len(code) for code in lines[0]["codes"].values()] == [8, 1, 5]
    assert "manifest.csv" in result.stderr
    assert result.exit_code == 1


def test_analyze_selects_subject_from_gallery(directory):
    (directory / "gallery.csv").write_text("path,subject\n00000.png,Ann\n00010.png,Bo\n")
    result = run_faces(
        "analyze", directory / "d", directory / "00013.png", "--gallery", directory / "gallery.csv"
    )
    assert json.loads(result.stdout)["subject"] == "Bo"


@pytest.mark.parametrize("light", ["A+060E+00", "00009.png"])
def test_compose_accepts_label_or_image(directory, grid, light, tmp_path, monkeypatch):
    monkeypatch.chdir(directory)
    run_faces("compose", "d", "00000.png", "--light", light, "-o", tmp_path / "out.png")
    image = np.asarray(Image.open(tmp_path / "out.png").convert("L"), float)
    assert np.abs(image - grid[0, 1]).mean((1, 2)).argmin() == 4


def test_commands_never_overwrite_inputs(directory, tmp_path):
    image = shutil.copy(directory / "00000.png", tmp_path)
    (directory / "link.png").symlink_to(directory / "d")
    for arguments in (
        ("compose", directory / "d", image, "-o", image),
        ("compose", directory / "d", image, "-o", directory / "link.png", "--force"),
        ("train", directory / "manifest.csv", "-o", directory / "manifest.csv", "--force"),
        ("train", directory / "manifest.csv", "-o", directory / "00001.png", "--force"),
        ("evaluate", directory / "manifest.csv", "--sheet", directory / "00001.png", "--force"),
        ("render", "-o", directory),
    ):
        with pytest.raises(InputError, match=r"replace the input|not empty"):
            run_faces(*arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        ("compose", "d", "00000.png", "-o"),
        ("train", "manifest.csv", "-o"),
        ("evaluate", "manifest.csv", "--protocol", 2, "--sheet"),
    ],
)
def test_commands_replace_foreign_file_only_with_force(directory, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(directory)
    (output := tmp_path / "mine.png").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        run_faces(*arguments, output)
    assert output.read_bytes() == b"mine"
    run_faces(*arguments, output, "--force")
    assert output.read_bytes() != b"mine"


def test_train_accepts_sizes_or_paper_protocol(directory, tmp_path):
    manifest, output = directory / "manifest.csv", tmp_path / "d"
    run_faces("train", manifest, "-o", output, "--dimensions", "6/1/3", "--sparsity", "2/1/3")
    model = Dictionary.load(output).features
    assert model.base.shape[:3] == (6, 1, 3)
    assert (model.codes[0] != 0).sum(1).max() == 2
    run_faces("train", manifest, "-o", output, "--paper", "d34")
    assert Dictionary.load(output).labels[0] == ["s00", "s01", "s02", "s03"]
    with pytest.raises(InputError, match="no pose 'c02'"):
        run_faces("train", manifest, "-o", output, "--paper", "D4")


def test_evaluate_runs_applicable_protocols_and_reports_others(directory, tmp_path):
    result = run_faces(
        "evaluate", directory / "manifest.csv", "--seeds", 1, "--sheet", tmp_path / "s.png"
    )
    assert result.exit_code == 0
    assert result.stdout.count("| Tensorfaces") == 3
    assert "Protocol 3 cannot run. It needs at least 2 poses." in result.stderr
    assert Image.open(tmp_path / "s.png").height > 3 * 4 * 40
    assert run_faces("evaluate", directory / "manifest.csv", "--protocol", 3).exit_code == 1


def test_evaluate_prints_json(directory):
    report = json.loads(
        run_faces("evaluate", directory / "manifest.csv", "--protocol", 2, "--json").stdout
    )
    assert report["probes"] == 16
    assert report["scores"]["CDL"]["normalised"]["subject"] == 100


def test_render_is_seeded(tmp_path):
    first, again, other = (
        read_manifest(
            run_faces(
                "render", "-o", tmp_path / name, "--subjects", 1, "--seed", seed
            ).stdout.strip()
        )
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first.counts == [1, 7, 10]
    assert first.crops.equal(again.crops)
    assert not first.crops.equal(other.crops)
