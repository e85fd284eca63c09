import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from tests.support.mutations import generate_mutations
from unshade.errors import InputError, LimitError, ModelError
from unshade.faces import Dictionary, DictionaryConfig, analyze, compose, train


def compute_distance(image, other):
    return np.abs(image.astype(float) - other).mean()


def test_analyze_labels_held_out_cells(faces, device):
    held_out = faces.cells.sum(1) % 7 == 0
    dictionary = train(faces.select(~held_out), device=device)
    actual = analyze(dictionary, faces.crops[held_out].numpy())
    for analysis, cell in zip(actual, faces.cells[held_out].tolist(), strict=True):
        names = [names[index] for names, index in zip(faces.labels, cell, strict=True)]
        assert [analysis["subject"], analysis["pose"], analysis["light"]] == names
        azimuth = analysis["light_direction"]["azimuth"]
        assert azimuth == pytest.approx(faces.angles[cell[2], 0], abs=10)
    assert json.loads(json.dumps(actual, allow_nan=False)) == actual


def test_analyze_labels_lights_without_angles(faces, grid):
    actual = analyze(train(replace(faces, angles=None)), grid[3, 2])
    assert [analysis["light"] for analysis in actual] == faces.labels[2]
    assert actual[0]["light_direction"] is None


def test_analyze_gallery_replaces_training_subjects(faces, grid):
    subject, _, light = faces.cells.T
    dictionary = train(faces.select(subject < 6))
    gallery = faces.select((subject >= 6) & (light != 2))
    actual = analyze(dictionary, grid[6:, 1, 2], gallery=gallery)
    assert [analysis["subject"] for analysis in actual] == ["s06", "s07"]


def test_compose_with_labels_reproduces_real_image(dictionary, faces, grid):
    for subject in range(8):
        start, real = grid[subject, 0, 0], grid[subject, 2, 4]
        image = compose(dictionary, start, pose=faces.labels[1][2], light=faces.labels[2][4])
        assert image.dtype == np.uint8
        assert compute_distance(image, real) < 0.15 * compute_distance(start, real)
        assert np.argmin([compute_distance(image, other) for other in grid[:, 2, 4]]) == subject


def test_compose_takes_pose_or_light_from_image(dictionary, grid):
    start, donor = grid[0, 0, 0], grid[3, 2, 4]
    for options, cell in ({"light": donor}, (0, 4)), ({"pose": donor}, (2, 0)), ({}, (0, 0)):
        image = compose(dictionary, start, **options)
        errors = np.abs(grid[0] - image.astype(float)).mean((2, 3))
        assert np.unravel_index(errors.argmin(), errors.shape) == cell
        assert errors.min() < 8


def test_compose_keeps_brightness_for_poorly_fitted_image(dictionary, faces, grid):
    for impulse_noise in (torch.rand(20, *faces.shape) < 0.002).byte().numpy() * 255:
        impulse_noise[0, 0] = 1
        image = compose(
            dictionary, impulse_noise, pose=faces.labels[1][1], light=faces.labels[2][2]
        )
        assert image.mean() == pytest.approx(grid[:, 1, 2].mean(), rel=0.3)


def test_compose_never_reads_string_as_path(dictionary, grid):
    with pytest.raises(InputError, match=r"no light .*The lights are 'A-060E\+00'"):
        compose(dictionary, grid[0, 0, 0], light=__file__)


def test_compose_keeps_size_of_large_crops(faces):
    one_pose = faces.select(faces.cells[:, 1] == 1)
    large = replace(one_pose, crops=one_pose.crops.repeat_interleave(3, 1).repeat_interleave(3, 2))
    dictionary, crops = train(large), large.crops.numpy()
    assert analyze(dictionary, [crops[5]])[0]["subject"] == "s01"
    assert compute_distance(compose(dictionary, crops[5], light=large.labels[2][4]), crops[9]) < 6


@pytest.mark.parametrize("seed", range(6))
def test_train_gives_finite_results_on_incomplete_set(faces, seed):
    torch.manual_seed(seed)
    incomplete = faces.select(torch.randperm(len(faces)) < 1 + 3 * seed**2)
    incomplete = replace(incomplete, crops=incomplete.crops[:, ::3, ::3])
    halved = [(count + 1) // 2 for count in incomplete.counts]
    for settings in (
        DictionaryConfig(),
        DictionaryConfig(halved, (2, 1, 2), contrast=False, plain=True),
    ):
        dictionary = train(incomplete, settings)
        json.dumps(analyze(dictionary, incomplete.crops[:3].numpy()), allow_nan=False)
        assert (
            compose(dictionary, incomplete.crops[0].numpy(), light=incomplete.labels[2][-1]).std()
            > 10
        )


def test_dictionary_save_and_load_round_trip(dictionary, grid, tmp_path):
    dictionary.save(tmp_path / "d.safetensors")
    loaded = Dictionary.load(tmp_path / "d.safetensors", "cpu")
    for actual, expected in zip(
        *(analyze(d, grid[2, 1]) for d in (loaded, dictionary)), strict=True
    ):
        assert actual["subject"] == expected["subject"]
        assert actual["scores"] == pytest.approx(expected["scores"], abs=1e-4)
        assert actual["light_direction"] == pytest.approx(expected["light_direction"], abs=0.01)
    assert (
        compute_distance(compose(loaded, grid[2, 1, 0]), compose(dictionary, grid[2, 1, 0])) < 0.01
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"", "not a face dictionary"),
        (b"path,subject\n", "not a face dictionary"),
        (safetensors.torch.save({"w": torch.ones(1)}), "not a face dictionary"),
        (safetensors.torch.save({}, {"unshade-faces": '{"version": 9}'}), "version 9"),
    ],
)
def test_dictionary_load_rejects_other_files(content, message, tmp_path):
    if content is not None:
        (tmp_path / "d").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        Dictionary.load(tmp_path / "d")


@pytest.fixture(scope="module")
def small_dictionary(faces):
    subset = faces.select((faces.cells < 2).all(1))
    return train(replace(subset, crops=subset.crops[:, ::5, ::5]), device="cpu")


def test_dictionary_load_reads_or_rejects_mutated_headers(small_dictionary, grid, tmp_path):
    data, path = small_dictionary.to_bytes(), tmp_path / "d"
    header_end = 8 + int.from_bytes(data[:8], "little")
    outcomes = set()
    for header in generate_mutations(data[8:header_end], 1500):
        path.write_bytes(len(header).to_bytes(8, "little") + header + data[header_end:])
        try:
            loaded = Dictionary.load(path, "cpu")
        except ModelError:
            outcomes.add("rejected")
        else:
            outcomes.add("read")
            probe = grid[0, 0, 0, ::5, ::5]
            json.dumps(analyze(loaded, [probe]), allow_nan=False)
            assert compose(loaded, probe).shape == probe.shape
    assert outcomes == {"read", "rejected"}


def test_dictionary_load_rejects_inconsistent_content(small_dictionary, tmp_path):
    grey = small_dictionary.grey
    for changes in (
        {"shape": (8, 9)},
        {"shape": (10**6, 10**6)},
        {"labels": [["one"], *small_dictionary.labels[1:]]},
        {"settings": DictionaryConfig(sparsity=(0, 1, 1))},
        {"grey": replace(grey, base=grey.base * torch.nan)},
        {"grey": replace(grey, base=grey.base.double())},
        {"whitening": torch.eye(3)},
    ):
        replace(small_dictionary, **changes).save(tmp_path / "d")
        with pytest.raises(ModelError, match="is damaged"):
            Dictionary.load(tmp_path / "d")


@pytest.mark.parametrize(
    ("settings", "counts", "error", "message"),
    [
        (DictionaryConfig((9, 1, 1)), (8, 3, 5), InputError, "subject dimension is 9"),
        (DictionaryConfig(sparsity=(1, 0, 1)), (8, 3, 5), InputError, "three positive"),
        (DictionaryConfig(), (337, 15, 20), LimitError, "101,100 atoms"),
        (DictionaryConfig((5, 1, 5)), (5, 1, 900), LimitError, "900 lights"),
    ],
)
def test_resolve_sizes_rejects_invalid_sizes(settings, counts, error, message):
    with pytest.raises(error, match=message):
        settings.resolve_sizes(counts)
