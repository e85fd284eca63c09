"""The commands of docs/sets.md, run by a shell as they are printed."""

import itertools
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.sets.scenes import compute_rms, create_frame
from tests.support.images import decode_srgb, encode_image, read_pixels, to_codes, to_levels
from tests.support.processes import ROOT, create_environment
from tests.support.servers import UNSHADE
from tests.support.skips import require_program

SCAN, CLIP, TILE = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/sets.md").read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_script(script):
    path = f"{UNSHADE[0].parent}{os.pathsep}{os.environ['PATH']}"
    environment = create_environment(PATH=path)
    subprocess.run(["sh", "-ec", script], env=environment, stdin=subprocess.DEVNULL, check=True)


def read_linear(name):
    return decode_srgb(read_pixels(Path(name)))


def test_scan_recipe_matches_views_and_keeps_focal_length():
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x920A] = 35.0
    Path("scan").mkdir()
    for name, photo in (("a", create_frame(0)), ("b", create_frame(50, exposure=0.5))):
        Path(f"scan/{name}.jpg").write_bytes(
            encode_image(photo, "jpeg", quality=100, subsampling=0, exif=exif)
        )
    run_script(SCAN)
    first, second = (read_linear(f"scan-unlit/{name}-reflectance.png") for name in "ab")
    assert compute_rms(np.log(first[:, 50:] / second[:, :-50])) < 0.05
    assert Image.open("scan-unlit/b-reflectance.png").getexif().get_ifd(0x8769)[0x920A] == 35


def test_clip_recipe_writes_video_without_flicker():
    require_program("ffmpeg", "apt-get install ffmpeg, or brew install ffmpeg")
    for index in range(4):
        Path(f"{index}.png").write_bytes(encode_image(create_frame(4 * index)))
    run_script("ffmpeg -i %d.png -f lavfi -i sine=d=0.16 -crf 5 -pix_fmt yuv420p clip.mp4")
    run_script(CLIP + "ffmpeg -i clip-unlit.mp4 result%d.png")
    frames = [read_linear(f"clip-layers/{index:05}-reflectance.png") for index in range(1, 5)]
    for before, after in itertools.pairwise(frames):
        change = (to_levels(after[:, :120]) - to_levels(before[:, 4:124])).reshape(8, 12, 10, 12, 3)
        assert np.abs(change.mean((1, 3))).mean() < 0.8
    result = read_linear("result4.png")
    assert np.abs(to_levels(result.mean((0, 1))) - to_levels(frames[3].mean((0, 1)))).max() < 3


def test_tileable_recipe_adds_no_seam():
    y, x = np.mgrid[:128, :128] * (2 * np.pi / 128)
    mortar = (np.cos(4 * y + 3) > 0.9) | (np.cos(3 * x + 3) > 0.95)
    albedo = np.where(mortar[..., None], 0.5, [0.4, 0.15, 0.1])
    tile = to_codes(albedo * (0.7 + 0.3 * np.cos(x + y))[..., None])
    Path("bricks.png").write_bytes(encode_image(tile))
    run_script(TILE)
    result = to_levels(read_linear("tile-layers/bricks-reflectance.png"))
    for axis in (0, 1):
        step, expected = (
            np.abs(np.diff(a.take([0, -1], axis), axis=axis)).mean() for a in (result, tile * 1.0)
        )
        assert step <= expected + 1
