"""No command destroys a user's file."""

import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.support.images import compute_difference, create_photo, encode_image, read_pixels
from tests.support.processes import ROOT
from unshade import pipeline
from unshade.batch import create_plan
from unshade.errors import InputError
from unshade.layers import Layers, create_overwrite_policy
from unshade.options import DecomposeOptions
from unshade.solver.solve import Solution
from unshade.utils.overwrite import OverwritePolicy

RELEASE = ROOT / "tests" / "compatibility" / "release-0c3b841"


class Killed(BaseException):
    pass


class KillSwitch:
    """Simulates SIGKILL: from one file operation on, all of them fail, those of clean-ups too."""

    def __init__(self, monkeypatch):
        self.remaining = None
        for owner, name in ((Path, "replace"), (Path, "unlink"), (shutil, "rmtree")):
            monkeypatch.setattr(owner, name, self._wrap(getattr(owner, name)))

    def _wrap(self, operation):
        def wrapper(*arguments, **keywords):
            if self.remaining is not None:
                self.remaining -= 1
                if self.remaining < 0:
                    raise Killed
            return operation(*arguments, **keywords)

        return wrapper

    def run(self, operation_count, command, *arguments):
        """Run `command`, and return whether it was killed."""
        self.remaining = operation_count
        try:
            command(*arguments)
        except Killed:
            return True
        finally:
            self.remaining = None
        return False


@pytest.fixture(autouse=True)
def fast_solver(monkeypatch):
    """These tests are about files, so the reflectance is a function of the photo alone."""

    def solve(_network, working, *_arguments, **_keywords):
        return Solution((working.linear + 0.01).log() / 2)

    monkeypatch.setattr(pipeline, "solve_reflectance", solve)


def write_photo(name, lamp=0.2):
    data = encode_image(create_photo(16, 12, lamp=lamp))
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(data)
    return data


def list_files():
    return sorted(str(path) for path in Path().rglob("*"))


@pytest.mark.parametrize("name", ["wall-shading.png", "wall-preview.jpg"])
def test_decompose_replaces_foreign_file_only_with_force(unshade, name):
    write_photo("wall.jpg")
    own = write_photo(name, 0.9)
    command = ("decompose", "wall.jpg", "-o", ".", "--preview")
    status, stderr, _ = unshade(*command)
    assert status == 1 and name in stderr and "--force" in stderr
    assert list_files() == [name, "wall.jpg"] and Path(name).read_bytes() == own
    assert unshade(*command, "--force").status == 0
    assert Path(name).read_bytes() != own


@pytest.mark.parametrize("name", ["a-shading.png", "a.json"])
def test_decompose_keeps_modified_output(unshade, name):
    write_photo("a.png")
    unshade("decompose", "a.png", "-o", ".")
    if name == "a.json":
        Path(name).write_text(json.dumps(json.loads(Path(name).read_text()) | {"note": "mine"}))
    else:
        write_photo(name, 0.9)
    modified = Path(name).read_bytes()
    assert "1 already there" in unshade("decompose", ".", "-o", ".").said
    assert unshade("decompose", ".", "-o", ".", "--preview").status == 1
    assert Path(name).read_bytes() == modified


@pytest.mark.parametrize("had_preview", [False, True])
def test_decompose_treats_photo_named_like_preview_as_input(unshade, had_preview):
    write_photo("car.png")
    unshade("decompose", ".", "-o", ".", *["--preview"] * had_preview)
    photo = write_photo("car-preview.jpg", 0.9)
    _, stderr, _ = unshade("decompose", ".", "-o", ".", "--preview", "--force")
    assert "would replace the input" in stderr
    assert Path("car-preview.jpg").read_bytes() == photo and Path("car-preview.json").is_file()


def test_decompose_recognises_layers_of_earlier_format(unshade):
    write_photo("a.png")
    for format in ("png", "tiff", "png8", "tiff"):
        status, stderr, _ = unshade("decompose", ".", "-o", ".", "--format", format)
        assert status == 0 and "Decomposed 1 photo " in stderr


def test_create_plan_avoids_stem_that_collides_with_extra_layer(tmp_path):
    photos = [tmp_path / "wall.png", tmp_path / "wall-diffuse.png"]
    plan = create_plan(photos, tmp_path / "out", DecomposeOptions(extra_layers="diffuse-shading"))
    assert {item.layer_set.stem for item in plan.items} == {"wall", "wall-diffuse-2"}


def test_decompose_stores_no_directory_name(unshade, tmp_path):
    write_photo("private/a.png")
    weights = shutil.copy(RELEASE / "fine-tuned.safetensors", tmp_path / "private")
    assert unshade("decompose", tmp_path / "private", "-o", "out", "--model", weights).status == 0
    manifest = Path("out/a.json").read_text()
    assert "private" not in manifest and tmp_path.name not in manifest


@pytest.mark.parametrize("has_earlier_layers", [False, True])
def test_decompose_completes_set_after_kill_at_any_point(unshade, monkeypatch, has_earlier_layers):
    switch, command = KillSwitch(monkeypatch), ("decompose", ".", "-o", ".", "--format", "tiff")
    for operation_count in range(100):
        for path in Path().iterdir():
            path.unlink()
        if has_earlier_layers:
            write_photo("a.png", 0.9)
            unshade(*command)
        write_photo("a.png")
        if not switch.run(operation_count, unshade, *command):
            break
        assert unshade(*command).status == 0
        assert list_files() == ["a-reflectance.tif", "a-shading.tif", "a.json", "a.png"]
        product = Layers.load("a.json").multiply(np.uint8)
        assert compute_difference(product, read_pixels(Path("a.png"))).max() <= 1
    assert 5 < operation_count < 99


@pytest.mark.parametrize("seed", range(4))
def test_random_commands_and_kills_alter_no_user_file(unshade, monkeypatch, seed):
    rng, switch, outcomes = random.Random(seed), KillSwitch(monkeypatch), Counter()
    ends = (".png", ".jpg", ".json", "-shading.png", "-reflectance.tif", "-preview.jpg")
    names = [
        f"{where}/{stem}{end}" for where in (".", "d") for stem in ("a", "a-2") for end in ends
    ]
    user_files = {"./a.png": write_photo("a.png")}
    for _ in range(50):
        name, action = rng.choice(names), rng.random()
        if action < 0.15:
            user_files[name] = write_photo(name, rng.random())
        elif action < 0.3 and name != "./a.png":
            Path(name).unlink(missing_ok=True)
            user_files.pop(name, None)
        else:
            source = rng.choice(["a.png", "a.json", "d/a.json", rng.choice(names)])
            command = ["delight", source, "-o", name, "--strength", rng.random()]
            if action > 0.5:
                command = ["decompose", rng.choice([".", "a.png", name]), "-o", rng.choice(".d")]
                command += rng.choice([[], ["--preview"], ["--format", "tiff"], ["--sequence"]])
            outcomes[switch.run(rng.choice([None, rng.randrange(14)]), unshade, *command)] += 1
        assert {name: Path(name).read_bytes() for name in user_files} == user_files
    assert outcomes[True] and outcomes[False]


@pytest.fixture
def released_layers(unshade):
    shutil.copy(RELEASE / "room.png", ".")
    shutil.copytree(RELEASE / "layers", "layers", copy_function=shutil.copy)


def test_decompose_updates_unmodified_layers_without_digests(unshade, released_layers):
    command = ("decompose", "room.png", "-o", "layers", "--preview", "--shading", "grey")
    assert "Decomposed 1 photo" in unshade(*command).said
    assert len(list(Path("layers").iterdir())) == 4
    assert "/photos" not in Path("layers/room.json").read_text()


def test_decompose_skips_current_layers_without_digests(unshade, released_layers):
    path = Path("layers/room.json")
    version = pipeline.load_model().version
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model_version": version}))
    assert "1 already there" in unshade("decompose", ".", "-o", "layers", "--preview").said


def test_decompose_keeps_painted_layer_without_digest(unshade, released_layers):
    path = Path("layers/room-reflectance.png")
    pixels = (read_pixels(path) >> 8).astype(np.uint8)
    pixels[30:33, 30:33] = 0
    path.write_bytes(painted := encode_image(pixels))
    assert unshade("decompose", "room.png", "-o", "layers", "--shading", "grey").status == 1
    assert path.read_bytes() == painted


def test_policy_replaces_own_output_until_it_is_modified(tmp_path):
    path = tmp_path / "out.png"
    for data in (b"first", b"second"):
        OverwritePolicy().write(path, data)
    shutil.copy(path, tmp_path / "copy.png")
    path.write_bytes(b"painted")
    for protected in (path, tmp_path / "copy.png"):
        with pytest.raises(InputError, match="--force"):
            OverwritePolicy().write(protected, b"third")
    OverwritePolicy(force=True).write(path, b"third")
    assert path.read_bytes() == b"third"


def test_policy_protects_inputs_under_any_name_despite_force(unshade):
    write_photo("a.jpg")
    unshade("decompose", "a.jpg", "-o", "l")
    Path("symbolic.png").symlink_to("l/a-shading.png")
    Path("hard.png").hardlink_to("l/a-reflectance.png")
    policy = create_overwrite_policy([Path("l/a.json")], force=True)
    for name in ("a.jpg", "l/../l/a-shading.png", "l/a.json", "symbolic.png", "hard.png"):
        with pytest.raises(InputError, match="would replace the input"):
            policy.check(Path(name))
    with pytest.raises(InputError, match="not a regular file"):
        policy.check(Path("l"))


def test_decompose_resumes_with_name_that_is_not_utf8(unshade):
    write_photo(os.fsdecode(b"caf\xe9.png"))
    assert unshade("decompose", ".", "-o", ".").status == 0
    assert "0 photos into .; 1 already there" in unshade("decompose", ".", "-o", ".").said
