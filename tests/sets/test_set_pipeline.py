"""Sets through the library and the command, with the default model."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.sets.scenes import compute_rms, create_frame
from tests.support.images import compute_difference, encode_image, to_codes
from unshade import Decomposition, Layers, decompose, decompose_joint, decompose_sequence, pipeline
from unshade.errors import InputError
from unshade.layers import LayerSet
from unshade.solver.solve import Solution
from unshade_models.four_stream import FourStream
from unshade_models.weights import encode_weights

FIRST, SECOND = create_frame(0), create_frame(50, exposure=0.5)


def measure_overlap(first, second, shift=50):
    return compute_rms(np.log(first.reflectance[:, shift:] / second.reflectance[:, :-shift]))


def write_frames(lefts):
    Path("in").mkdir(exist_ok=True)
    for number, left in enumerate(lefts, 8):  # 8, 9, 10: natural order is not alphabetical
        Path(f"in/f{number}.png").write_bytes(encode_image(create_frame(left)))


def load_reflectances(directory):
    return [Decomposition.load(f"{directory}/f{number}.json").reflectance for number in (8, 9, 10)]


@pytest.fixture
def solves(monkeypatch):
    """A list that grows by one for each photo that the network solves."""
    calls, solve = [], pipeline.solve_reflectance
    monkeypatch.setattr(
        pipeline, "solve_reflectance", lambda *a, **k: calls.append(1) or solve(*a, **k)
    )
    return calls


def test_joint_and_match_to_agree_in_overlap_and_multiply_back(tmp_path, device):
    alone = [decompose(photo, device=str(device)) for photo in (FIRST, SECOND)]
    joint = list(decompose_joint([FIRST, SECOND], device=str(device)))
    matched = decompose(SECOND, match_to=alone[0].save(tmp_path, "a"), device=str(device))
    limit = min(0.05, 0.6 * measure_overlap(*alone))
    assert measure_overlap(*joint) < limit and measure_overlap(alone[0], matched) < limit
    for layers, photo in ((joint[0], FIRST), (joint[1], SECOND), (matched, SECOND)):
        assert compute_difference(to_codes(layers.reflectance * layers.shading), photo).max() <= 1


def test_decompose_sequence_restarts_exactly_at_cut():
    other_scene = create_frame(0, seed=5)
    _, after_cut = decompose_sequence(iter([FIRST, other_scene]))
    np.testing.assert_array_equal(after_cut.reflectance, decompose(other_scene).reflectance)


def test_decompose_sequence_is_stable_in_dark_areas(monkeypatch):
    def solve(_network, working, *_arguments, **_keywords):
        return Solution(torch.full_like(working.linear, next(levels)))

    levels = itertools.chain([-3.2], itertools.repeat(-3.6))
    monkeypatch.setattr(pipeline, "solve_reflectance", solve)
    frame = FIRST[:48, :96].copy()
    frame[:, 48:] //= 20
    *_, last = decompose_sequence([frame] * 30)
    assert np.abs(np.log(last.reflectance / decompose(frame).reflectance)).mean((0, 2)).max() < 0.3


@pytest.mark.parametrize("function", [decompose_joint, decompose_sequence])
def test_sets_accept_degenerate_photos_and_model_without_embedding(function, tmp_path):
    model = tmp_path / "random.safetensors"
    model.write_bytes(encode_weights("four-stream", FourStream().state_dict()))
    small, black = FIRST[:40, :40], np.zeros((40, 40, 3), np.uint8)
    photos = [small, small, black, black, FIRST[:1, :1], FIRST[:2], FIRST[:30, :50]]
    for layers, photo in zip(function(photos, model=model), photos, strict=True):
        assert compute_difference(to_codes(layers.reflectance * layers.shading), photo).max() <= 1
    with pytest.raises(InputError, match="expected a list"):
        next(function("photos"))


def test_match_to_keeps_tileable_layers_seamless():
    y, x = np.mgrid[:96, :128] * [[[2 * np.pi / 96]], [[2 * np.pi / 128]]]
    tile = to_codes((0.3 + 0.1 * np.sin(9 * x) * np.cos(7 * y + np.sin(x)))[..., None] * [1, 1, 1])
    layers = decompose(tile, tileable=True)
    ramp = np.linspace(0.6, 1, 128, dtype=np.float32)[:, None]
    reference = Decomposition(layers.reflectance * ramp, layers.shading / ramp, layers.scale)
    matched = np.log(decompose(tile, tileable=True, match_to=reference).reflectance)
    assert np.abs((matched[:, 0] - matched[:, -1]).mean()) < 0.02


@pytest.mark.parametrize(("mode", "expected_solves"), [("--joint", 0), ("--sequence", 1)])
def test_interrupted_set_resumes_with_same_result(unshade, solves, mode, expected_solves):
    write_frames([0, 10, 20])
    assert unshade("decompose", "in", "-o", "whole", mode).status == 0
    write = LayerSet.write

    def write_or_interrupt(layer_set, *arguments):
        if layer_set.stem == "f10":
            raise KeyboardInterrupt
        write(layer_set, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LayerSet, "write", write_or_interrupt)
        assert unshade("decompose", "in", "-o", "out", mode).status != 0
    solves.clear()
    assert unshade("decompose", "in", "-o", "out", mode).status == 0
    assert len(solves) == expected_solves
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(
        path.name for path in Path("whole").iterdir()
    )
    assert not list(Path("out").glob(".*"))
    np.testing.assert_allclose(load_reflectances("out"), load_reflectances("whole"), atol=2e-3)


@pytest.mark.parametrize(("mode", "redone"), [("--joint", 3), ("--sequence", 2)])
def test_changed_photo_invalidates_dependent_layers(unshade, solves, mode, redone):
    write_frames([0, 10, 20])
    Path("in/f9b.png").write_bytes(b"damaged")
    command = ("decompose", "in", "-o", "out", mode, "--max-size", 64)
    assert "3 photos into out; 1 failed" in unshade(*command).said
    solves.clear()
    assert "3 already there" in unshade(*command).said and not solves
    write_frames([0, 12])
    assert f"Decomposed {redone} photos" in unshade(*command).said
    assert Layers.load("out/f10.json").size == (64, 48)
    assert "set" in json.loads(Path("out/f10.json").read_text())["origin"]
