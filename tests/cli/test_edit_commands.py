import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.images import (
    compute_difference,
    create_photo,
    create_scene,
    encode_image,
    read_pixels,
    to_codes,
)


@pytest.fixture(autouse=True)
def write_inputs(tmp_path):
    create_scene(lamp=0.1).save(tmp_path, "a")
    create_scene(lamp=0.9).save(tmp_path, "b", format="exr")
    (tmp_path / "photo.png").write_bytes(encode_image(create_photo()))
    (tmp_path / "tall.png").write_bytes(encode_image(create_photo(48, 64)))
    (tmp_path / "empty.png").touch()


def test_relight_from_saved_layers_in_any_format(unshade):
    assert unshade("relight", "a.json", "b.json", "-o", "new/c.png", "--format", "png8").status == 0
    assert compute_difference(read_pixels(Path("new/c.png")), create_photo(lamp=0.9)).max() <= 1


def test_relight_by_the_same_photo_returns_the_photo(unshade):
    assert unshade("relight", "photo.png", "photo.png", "-o", "c.png").status == 0
    assert read_pixels(Path("c.png")).dtype == np.uint16
    assert compute_difference(read_pixels(Path("c.png")) / 257, create_photo()).max() < 0.1


def test_relight_keeps_values_above_white_in_a_float_file(unshade):
    unshade("relight", "a.json", "--exposure", 3, "-o", "c.tif")
    layers = create_scene(lamp=0.1)
    assert np.allclose(
        read_pixels(Path("c.tif")), 8 * layers.reflectance * layers.shading, rtol=1e-3
    )


def test_delight_gives_the_reflectance(unshade):
    unshade("delight", "a.json", "-o", "c.png", "--format", "png8")
    assert (
        compute_difference(read_pixels(Path("c.png")), to_codes(create_scene().reflectance)).max()
        <= 1
    )


def test_recolour_of_saved_layers_needs_no_torch(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from unshade.cli import main; main()"
    arguments = ["recolour", "a.json", "--color", "36c", "-o", "c.jpg", "--max-size", "32"]
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, check=True)
    red, _, blue = read_pixels(tmp_path / "c.jpg").reshape(24 * 32, 3).T
    assert (blue > red).all()


def test_recolour_of_a_directory_reports_a_missing_mask_and_continues(unshade):
    for stem in ("first", "second"):
        create_scene().save(Path("set"), stem)
    Path("set/masks").mkdir()
    Path("set/masks/second.png").write_bytes(encode_image(np.ones((48, 64), bool)))
    status, stderr, _ = unshade(
        "recolour", "set", "--colour", "36c", "--mask", "set/masks", "-o", "out"
    )

    assert status == 1 and "no mask named first.*" in stderr and "1 of 2 failed" in stderr
    assert [path.name for path in Path("out").iterdir()] == ["second.png"]


def test_delight_accepts_the_options_that_the_layers_were_made_with(unshade):
    unshade("decompose", "photo.png", "-o", "set", "--shading", "grey")
    options = ["--shading", "grey", "--model", "default"]
    assert (
        unshade("delight", "set/photo.json", *options, "-o", "c.webp", "--quality", 70).status == 0
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("relight photo.png tall.png -o c.png", "48×64 and the photo is 64×48"),
        ("relight photo.png empty.png -o c.png", "empty.png: The file is empty"),
        ("relight photo.png -o photo.png", "would replace the input"),
        ("relight a.json -o c.bmp", "must end in"),
        ("relight gone.json -o c.png", "gone.json"),
        ("delight a.json --strength 50 -o c.png", "strength"),
        ("recolour a.json --colour teal -o c.png", "#3366cc"),
        ("recolour a.json --colour 36c --mask tall.png -o c.png", "mask is 48×64"),
        ("delight a.json --shading grey -o c.png", "--shading applies when"),
        ("delight a.json --linear -o c.png", "--linear applies when"),
        ("delight a.json --model nosuch -o c.png", "--model applies when"),
        ("delight a.json --quality 80 -o c.png", "quality applies only"),
        ("relight a.json --light 30 -o c.png", "--light: expected AZIMUTH,ELEVATION"),
        ("relight a.json --light 30,95 -o c.png", "--light: elevation"),
        ("relight a.json --point-light 99,5,0.3 -o c.png", "outside the 64×48"),
        ("select a.json -o c.png", "needs a point"),
        ("retexture a.json --swatch tall.png -o c.png", "needs a selection"),
        ("recolour a.json --colour 36c --mask . -o c.png", "is a directory"),
        ("compose a.json --shading empty.png -o c.png", "empty.png: The file is empty"),
    ],
)
def test_edit_commands_name_the_cause_of_bad_arguments(unshade, arguments, cause):
    status, stderr, _ = unshade(*arguments.split())
    assert status == 1 and cause in stderr
    assert not Path("c.png").exists()
