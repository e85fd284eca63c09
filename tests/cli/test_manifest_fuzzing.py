"""A damaged manifest raises `InputError`, and never another exception."""

import copy
import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.images import create_photo, encode_image
from unshade.batch import create_plan
from unshade.batch.origin import hash_origin, hash_verified_files
from unshade.errors import InputError
from unshade.images import DEFAULT_LIMITS
from unshade.layers import LayerManifest, Layers, LayerSet, create_overwrite_policy
from unshade.options import DecomposeOptions

VALUES = [None, True, 0, -1, 1e308, 10**400, float("nan"), [], [[]], [1, 2], {}, {"": {}}]
VALUES += ["", ".", "..", "../a.png", "/", "\0", "\ud800", "é" * 200, "a.json", "a.png", "gone"]


def mutate_value(value, rng):
    if isinstance(value, dict) and value and rng.random() < 0.9:
        key, action = rng.choice([*value, "path"]), rng.random()
        if action < 0.15:
            value.pop(key, None)
        elif action < 0.25:
            value[str(rng.choice(VALUES))] = value.get(key)
        else:
            value[key] = mutate_value(value.get(key), rng)
        return value
    return copy.deepcopy(rng.choice(VALUES))


def mutate_manifest(data, rng):
    if rng.random() < 0.15:
        start = rng.randrange(len(data))
        insertion = rng.choice([b"", b"[" * 100_000, b"9" * 5000, rng.randbytes(3)])
        return data[:start] + insertion + data[start + rng.randrange(20) :]
    values = json.loads(data)
    for key in rng.sample(["origin", "files", "sha256", "origin", None, None], rng.randint(1, 2)):
        if key and isinstance(values, dict):
            values[key] = mutate_value(values.get(key), rng)
        else:
            values = mutate_value(values, rng)
    return json.dumps(values).encode()


def test_manifest_readers_raise_only_input_error(unshade):
    photo, rng, valid_count = encode_image(create_photo(16, 12)), random.Random(0), 0
    Path("a.png").write_bytes(photo)
    unshade("decompose", "a.png", "-o", ".")
    layer_set = LayerSet(Path(), "a")
    original = layer_set.manifest_path.read_bytes()
    for _ in range(600):
        layer_set.manifest_path.write_bytes(mutate_manifest(original, rng))
        create_plan([Path()], Path(), DecomposeOptions())
        policy = create_overwrite_policy([layer_set.manifest_path])
        with suppress(InputError):
            layer_set.check_overwrite(["shading.png"], policy)
        with suppress(InputError):
            manifest = LayerManifest.read(layer_set.manifest_path)
            valid_count += 1
            hash_origin(manifest.origin)
            manifest.encode()
            hash_verified_files(layer_set, manifest, photo, DEFAULT_LIMITS)
            Layers.load(layer_set.manifest_path)
    assert 100 < valid_count < 500


@pytest.mark.parametrize("name", ["../secret.png", "/etc/hostname", "sub/a.png"])
def test_manifest_rejects_file_outside_its_directory(tmp_path, name):
    manifest = LayerManifest(
        scale=1,
        width=1,
        height=1,
        encoding="srgb",
        model="",
        model_version="",
        files={"reflectance": name, "shading": "a.png"},
    )
    (tmp_path / "a.json").write_bytes(manifest.encode())
    with pytest.raises(InputError, match="manifest's directory"):
        LayerManifest.read(tmp_path / "a.json")
