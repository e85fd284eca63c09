"""The commands of docs/recipes.md, run as they are printed, with the default model."""

import json
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.edits.scenes import SCENE, compute_angles, compute_photo
from tests.support.images import (
    compute_difference,
    decode_srgb,
    encode_image,
    read_pixels,
    to_codes,
)
from tests.support.processes import ROOT
from tests.support.servers import run_server
from unshade.images import read_photo, save_photo

_, *SECTIONS = (ROOT / "docs" / "recipes.md").read_text().split("\n## ")
RECIPES = {
    section.partition("\n")[0]: re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    for section in SECTIONS
}
ROOM = compute_photo(SCENE.render())
EVENING = compute_photo(SCENE.render(light=(40, 30), tint=(0.5, 0.5, 0.5)))
IS_BALL, IS_FLOOR, IS_WALL = SCENE.ball == 1, SCENE.floor == 1, SCENE.wall == 1
ROWS, COLUMNS = np.indices(IS_BALL.shape)
LEFT = COLUMNS < 128


@pytest.fixture
def run_script(unshade):
    """Write the recipes' input files, and return a function that runs a block of commands."""
    Path("photos/trip").mkdir(parents=True)
    Path("masks/trip").mkdir(parents=True)
    photos = dict.fromkeys(["wall", "room", "morning", "photos/a", "photos/trip/b"], ROOM)
    photos["evening"] = EVENING
    photos["mixed"] = ROOM * (1 + (COLUMNS / 256)[..., None] * [0.15, -0.05, -0.45])
    photos["stained"] = ROOM * (1 - 0.6 * (np.hypot(ROWS - 40, COLUMNS - 128) < 25))[..., None]
    for name, photo in photos.items():
        data = encode_image(to_codes(photo), "jpeg", quality=100, subsampling=0)
        Path(f"{name}.jpg").write_bytes(data)
    images = {
        "chair": np.dstack([to_codes(ROOM), IS_BALL * np.uint8(255)]),
        "rough": (np.abs(ROWS - 138) < 50) & (np.abs(COLUMNS - 128) < 50),
        "tiles": np.where((ROWS < 96)[..., None], (220, 200, 40), (40, 60, 200)).astype(np.uint8),
        "masks/a": IS_BALL,
        "masks/trip/b": IS_WALL,
    }
    for name, image in images.items():
        Path(f"{name}.png").write_bytes(encode_image(image))

    def run(script):
        for line in script.splitlines():
            if line.startswith("unshade "):  # in this process, so that the model loads once
                status, stderr, _ = unshade(*shlex.split(line)[1:])
                assert status == 0, stderr
            else:
                subprocess.run(["sh", "-ec", line], check=True)

    return run


def read_linear(name):
    pixels = read_photo(name).pixels
    return pixels if pixels.dtype.kind == "f" else decode_srgb(pixels)


def find_changes(name):
    return compute_difference(to_codes(read_linear(name)), to_codes(ROOM)).max(2) > 12


def test_every_recipe_has_a_test():
    assert [len(blocks) for blocks in RECIPES.values()] == [1, 1, 1, 1, 1, 1, 1, 1, 2, 1, 2]


def test_selection_recipe(run_script):
    run_script(*RECIPES["Select by click"])
    for name, expected in (("sofa", IS_BALL), ("wall", IS_WALL), ("snapped", IS_BALL)):
        mask = read_pixels(Path(f"{name}.png"))
        assert mask.shape == (192, 256, 1) and mask.dtype == np.uint8
        selected = mask[..., 0] > 127
        assert (selected & expected).sum() / (selected | expected).sum() > 0.85, name


def test_recolouring_recipe(run_script):
    run_script(*RECIPES["Recolour"])
    colours = {"cream-sofa": "efe6d0", "blue-sofa": "2f5fb3", "blue-chair": "2f5fb3"}
    for name, colour in colours.items():
        expected = decode_srgb(np.frombuffer(bytes.fromhex(colour), np.uint8))
        assert np.median(compute_angles(read_linear(f"{name}.png")[IS_BALL], expected)) < 5, name
    assert find_changes("cream-sofa.png")[~IS_BALL].mean() < 0.02
    assert np.array_equal(read_pixels(Path("blue-chair.png"))[..., 3] > 0, IS_BALL)


def test_retexturing_recipe(run_script):
    run_script(*RECIPES["Retexture a floor or a wall"])
    for name, region in (("tiled-wall.png", IS_WALL), ("tiled-floor.png", IS_FLOOR)):
        red, _, blue = read_linear(name)[region].T
        assert (red > 2 * blue).mean() > 0.15 and (blue > 2 * red).mean() > 0.15
        assert find_changes(name)[IS_BALL].mean() < 0.1


def test_added_light_recipe(run_script):
    run_script(*RECIPES["Add or move a light"])
    result = read_linear("from-the-right.png")[..., 0]
    assert result[IS_BALL & ~LEFT].mean() > result[IS_BALL & LEFT].mean()
    assert ROOM[IS_BALL & ~LEFT, 0].mean() < ROOM[IS_BALL & LEFT, 0].mean()
    lamp = read_linear("lamp.png")
    assert lamp[60, 50, 0] > 1.3 * max(lamp[60, 50, 2], lamp[60, 240, 0])


def test_white_balance_and_highlight_recipe(run_script):
    run_script(*RECIPES["Fix the white balance or the highlights"])
    before, after = (compute_angles(read_linear(x), ROOM) for x in ("mixed.jpg", "balanced.png"))
    assert after[IS_WALL].std() < 0.5 * before[IS_WALL].std()
    assert np.median(after[IS_BALL]) < 3
    is_highlight = IS_BALL & (ROOM[..., 2] > 0.25)
    assert read_linear("matte.png")[is_highlight, 2].mean() < 0.6 * ROOM[is_highlight, 2].mean()


def test_light_swap_recipe(run_script):
    run_script(*RECIPES["Swap the light between two shots"])
    assert compute_difference(to_codes(read_linear("relit.png")), to_codes(EVENING)).mean() < 10
    red, _, blue = read_linear("warmer.jpg").mean((0, 1)) / ROOM.mean((0, 1))
    assert red > blue


def test_delighting_recipe(run_script):
    run_script(*RECIPES["De-light a texture"])
    reflectance = read_pixels(Path("layers/wall-reflectance.png"))
    assert compute_difference(read_pixels(Path("wall-unlit.png")), reflectance).max() <= 1
    expected = read_linear("wall.jpg") ** 0.4 * decode_srgb(reflectance) ** 0.6
    assert np.allclose(read_linear("wall-softer.png"), expected, atol=0.01)
    assert np.median((read_linear("wall-even.png") / ROOM)[IS_WALL]) == pytest.approx(1, abs=0.1)


def test_stroke_recipe(run_script):
    run_script(*RECIPES["Correct the layers with a stroke"])
    corrected = read_linear("corrected.png")
    assert corrected[30:50, 118:138].mean() > 0.85 * corrected[30:50, 50:70].mean()


def test_painting_recipe(run_script):
    decompose_script, compose_script = RECIPES["Paint on a layer"]
    run_script(decompose_script)
    for layer, name in (("reflectance", "new-surfaces.png"), ("shading", "new-light.png")):
        original = read_photo(f"layers/room-{layer}.png")
        save_photo(replace(original, pixels=original.pixels * LEFT[..., None], tags={}), name)
    run_script(compose_script)
    for name in ("retextured.png", "repainted.png"):
        assert np.allclose(read_linear(name), read_linear("room.jpg") * LEFT[..., None], atol=0.002)


def test_compositor_recipe(run_script):
    run_script(*RECIPES["Rebuild the photo in a compositor"])
    product = read_linear("layers/room-reflectance.exr") * read_linear("layers/room-shading.exr")
    assert np.allclose(product, read_linear("room.jpg"), atol=2e-4)


def test_directory_recipe(run_script):
    run_script(RECIPES["Process a directory"][0])
    assert Path("layers/a-preview.jpg").is_file()
    for name, region in (("a", IS_BALL), ("trip/b", IS_WALL)):
        changes = find_changes(f"blue/{name}.jpg")
        assert changes[region].mean() > 0.95 and changes[~region].mean() < 0.1


def test_directory_recipe_on_a_server(run_script, tmp_path):
    with run_server(tmp_path) as server:
        run_script(RECIPES["Process a directory"][1].replace("http://127.0.0.1:8000", server.url))
    assert json.loads(Path("served/trip/b.json").read_text())["width"] == SCENE.size[0]
