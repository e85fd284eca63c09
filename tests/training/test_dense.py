import itertools

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import unshade
from unshade.cli import app
from unshade.errors import InputError
from unshade.images.colour import to_srgb
from unshade.utils.overwrite import OverwritePolicy
from unshade_models.weights import read_weights
from unshade_training.dense import DenseTask
from unshade_training.loop import Schedule, train
from unshade_training.muon import Muon, orthogonalise
from unshade_training.splits import split_by_scene


@pytest.fixture
def pairs(tmp_path, monkeypatch):
    """Boards of coloured squares, lit from one side. Few backbone tokens suffice for them."""
    monkeypatch.setattr("unshade_models.backbone.get_token_grid", lambda *_: (3, 3))
    rng = np.random.default_rng(0)
    for directory in ("images", "truth"):
        (tmp_path / directory).mkdir()
    for name in "abcdefghijklmnop":
        albedo = rng.uniform(0.05, 0.8, (3, 4, 3)).repeat(16, 0).repeat(16, 1)
        photo = albedo * np.geomspace(0.05, 1, 64)[:, None]
        Image.fromarray(to_srgb(photo)).save(tmp_path / "images" / f"{name}.PNG")
        Image.fromarray(to_srgb(albedo)).save(tmp_path / "truth" / f"{name}-albedo.png")
    return tmp_path


def start_training(directory, name, start, schedule, device="cpu"):
    task = DenseTask(directory, start, schedule, device)
    return train(task, schedule, directory / f"{name}.safetensors", OverwritePolicy())


def run_command(directory, *options):
    arguments = ["train", directory, "-o", directory / "mine.safetensors", "--batch", 1, *options]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_training_on_pairs_lowers_validation_loss_and_the_weights_load(pairs, device):
    schedule = Schedule(40, 1, 0.004, save_every=4)
    reports = start_training(pairs, "mine", None, schedule, str(device))
    losses = [sum(report.validation.values()) for report in reports]
    assert losses[-1] < 0.9 * losses[0]
    layers = unshade.decompose(pairs / "images" / "a.PNG", model=pairs / "mine.safetensors")
    assert layers.model == "mine.safetensors"


def test_resumed_run_equals_uninterrupted_run(pairs):
    schedule = Schedule(4, 1, 0.01, save_every=2)
    list(start_training(pairs, "whole", "default", schedule))
    list(itertools.islice(start_training(pairs, "resumed", "default", schedule), 1))
    assert [report.step for report in start_training(pairs, "resumed", "default", schedule)] == [4]
    whole, resumed = (read_weights(pairs / f"{n}.safetensors")[1] for n in ("whole", "resumed"))
    torch.testing.assert_close(whole, resumed)


def test_checkpoint_of_another_configuration_is_refused(pairs):
    run_command(pairs, "--steps", 1)
    weights = (pairs / "mine.safetensors").read_bytes()
    for option, value in [("--seed", 1), ("--from", "default"), ("--rate", 0.1)]:
        with pytest.raises(InputError, match=f"differs in .*{option.strip('-')}"):
            run_command(pairs, "--steps", 1, option, value)
    (pairs / "mine.safetensors").unlink()
    run_command(pairs, "--steps", 1)
    assert (pairs / "mine.safetensors").read_bytes() == weights
    (pairs / "images" / "a.PNG").write_bytes((pairs / "images" / "b.PNG").read_bytes())
    with pytest.raises(InputError, match="differs in data"):
        run_command(pairs, "--steps", 1)


@pytest.mark.parametrize("suffix", [".safetensors", ".checkpoint"])
def test_training_does_not_replace_a_file_that_it_did_not_write(pairs, suffix):
    (path := pairs / f"mine{suffix}").write_text("the user's own")
    with pytest.raises(InputError, match=path.name):
        run_command(pairs, "--steps", 1)
    assert path.read_text() == "the user's own"


def test_minutes_end_a_run_without_a_step_count(pairs):
    assert "100% done" in run_command(pairs, "--minutes", 0.005).output


@pytest.mark.parametrize("option", ["--rate", "--minutes"])
@pytest.mark.parametrize("value", ["0", "-1", "nan", "inf"])
def test_invalid_rate_or_duration_is_refused(pairs, option, value):
    with pytest.raises(InputError, match=option):
        run_command(pairs, option, value)


def test_photo_without_albedo_is_named(pairs):
    (pairs / "truth" / "b-albedo.png").unlink()
    with pytest.raises(InputError, match="'b'"):
        run_command(pairs)


@pytest.mark.parametrize("scene_count", [2, 7, 300])
def test_split_never_puts_a_scene_on_both_sides(scene_count):
    views = [(f"room{scene}", view) for scene in range(scene_count) for view in range(2)]
    sides = split_by_scene(views, lambda view: view[0])
    training, validation = ({scene for scene, _ in side} for side in sides)
    assert len(training) >= len(validation) > 0
    assert not training & validation


def test_orthogonalise_approximates_the_polar_factor():
    torch.manual_seed(0)
    matrices = torch.randn(2, 40, 16)
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrices) - left @ right, 2).max() < 0.35


def test_muon_step_matches_torch_on_a_matrix():
    torch.manual_seed(0)
    ours, reference = (torch.zeros(24, 16, requires_grad=True) for _ in range(2))
    ours.grad = reference.grad = torch.randn(24, 16)
    Muon([ours], torch.tensor(0.1)).step()
    torch.optim.Muon([reference], 0.1, adjust_lr_fn="match_rms_adamw").step()
    torch.testing.assert_close(ours, reference, atol=4e-3, rtol=0)
