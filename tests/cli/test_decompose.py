import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.files import COMMON_FILES, LINEAR, encode_exr
from tests.support.images import (
    compute_difference,
    create_photo,
    decode_srgb,
    encode_image,
    read_pixels,
    to_codes,
)
from unshade.images import read_photo
from unshade.layers import Layers


def write_file(name, data=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(encode_image(create_photo()) if data is None else data)


def list_files(directory="out"):
    return sorted(str(f.relative_to(directory)) for f in Path(directory).rglob("*") if f.is_file())


def multiply_layers(stem):
    reflectance, shading = (
        read_pixels(Path(f"{stem}-{n}.png")) for n in ("reflectance", "shading")
    )
    scale = json.loads(Path(f"{stem}.json").read_text())["scale"]
    return to_codes(decode_srgb(reflectance[..., :3]) * decode_srgb(shading[..., :3]) * scale)


def test_decompose_multiplies_back_for_degenerate_images(unshade):
    names = [
        "all black",
        "all white",
        "1×1",
        "8000×200",
        "drawing",
        "RGBA PNG",
        "1-bit PNG",
        "HEIC",
    ]
    for name in [*names, "jpeg orientation 6"]:
        write_file(f"in/{name}.png", COMMON_FILES[name]().data)
    assert unshade("decompose", "in", "-o", "out").status == 0

    for file in Path("in").iterdir():
        assert (
            compute_difference(multiply_layers(f"out/{file.stem}"), read_photo(file).pixels).max()
            <= 1
        ), file
    assert read_pixels(Path("out/RGBA PNG-shading.png")).shape == (48, 64, 4)


def test_decompose_keeps_hdr_range(unshade):
    hdr = LINEAR.copy()
    hdr[5:10, 5:10] *= 2000
    write_file("a.exr", encode_exr({"RGB": hdr}))
    assert unshade("decompose", "a.exr", "-o", "out", "--format", "exr", "--preview").status == 0
    assert list_files() == [
        "a-preview.jpg",
        "a-reflectance.exr",
        "a-scene.safetensors",
        "a-shading.exr",
        "a.json",
    ]
    assert np.allclose(Layers.load("out/a.json").multiply(), hdr, rtol=1e-3)


def test_decompose_omits_gps_data(unshade):
    tags = Image.Exif()
    tags.get_ifd(0x8825)[0x12] = "secret-datum"
    write_file("a.jpg", encode_image(create_photo(), "jpeg", exif=tags))
    assert b"secret-datum" in Path("a.jpg").read_bytes()
    unshade("decompose", "a.jpg", "-o", "out", "--preview")
    for name in ("a-reflectance.png", "a-shading.png", "a-preview.jpg"):
        assert not Image.open(f"out/{name}").getexif()


def test_decompose_reports_bad_file_and_continues(unshade):
    write_file("in/[red]a\x1b.jpg", b"")
    write_file("in/deep/b é.JPG")
    for ignored in ("in/notes.txt", "in/._b.jpg"):
        write_file(ignored, b"text")
    status, stderr, _ = unshade("decompose", "in", "gone.png", "-o", "out", "--max-size", 32)

    assert status == 1
    assert r"in/[red]a\x1b.jpg: The file is empty" in stderr
    assert "gone.png: No such file" in stderr and "notes.txt" in stderr and "2 failed" in stderr
    assert list_files() == [
        f"deep/b é{end}"
        for end in ("-reflectance.png", "-scene.safetensors", "-shading.png", ".json")
    ]
    assert multiply_layers("out/deep/b é").shape == (24, 32, 3)


def test_decompose_allocates_distinct_stems(unshade):
    images = {
        name: create_photo(lamp=i / 4) for i, name in enumerate(["a.bmp", "A.png", "x/a.png"])
    }
    for name, image in images.items():
        write_file(name, encode_image(image))
    write_file("out/a.json", b'{"somebody": "else"}')
    unshade("decompose", "a.bmp", "A.png", "a.bmp", "-o", "out")
    unshade("decompose", "x/a.png", "-o", "out")

    assert Path("out/a.json").read_bytes() == b'{"somebody": "else"}'
    assert len(list_files()) == 1 + 3 * 4
    for stem, image in zip(("a-2", "A", "a-3"), images.values(), strict=True):
        assert compute_difference(multiply_layers(f"out/{stem}"), image).max() <= 1


@pytest.mark.parametrize("output", ["in", "in/layers"])
def test_decompose_rerun_redoes_only_changed_photos(unshade, output):
    for name in "abc":
        write_file(f"in/{name}.png")

    def run_and_summarise(*options):
        return unshade("decompose", "in", "-o", output, *options).said.splitlines()[-1]

    assert run_and_summarise().startswith("Decomposed 3 photos")
    first = Path(output, "c-shading.png").read_bytes()
    assert "0 photos" in run_and_summarise()
    write_file("in/a.png", encode_image(create_photo(lamp=0.8)))
    Path(output, "b-shading.png").unlink()
    assert "2 photos" in run_and_summarise()
    assert "3 photos" in run_and_summarise("--force")
    assert Path(output, "c-shading.png").read_bytes() == first
    assert "3 photos" in run_and_summarise("--shading", "grey")
    assert len(list(Path(output).glob("*.json"))) == 3


def test_decompose_recognises_moved_photos(unshade):
    write_file("in/a.png")
    unshade("decompose", "in", "-o", "out")
    Path("in").rename("moved")
    assert "1 already there" in unshade("decompose", "moved", "-o", "out").said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["empty", "-o", "out"], "no photo in empty"),
        (["a.png", "-o", "a.png"], "is a file"),
        (["a.png", "-o", "a.png/out"], "Not a directory"),
        (["a.png", "-o", "out", "--max-size", "0"], "--max-size"),
        (["a.png", "-o", "out", "--max-size", "9" * 400], "--max-size"),
        (["a.png", "-o", "out", "--max-mb", "0"], "--max-mb is 0"),
        (["empty.png", "-o", "out", "--max-mb", "1e300"], "The file is empty"),
        (["a.png", "-o", "out", "--joint", "--sequence"], "exclude each other"),
        (["a.png", "-o", "out", "--extra-layers", "depth,albedo"], "'normals' or 'depth'"),
        (["a.png", "-o", "out", "--strokes", "gone.json"], "--strokes"),
        (["a.png", "-o", "out", "--strokes", "a.png"], "not valid JSON"),
        (["a.png", "-o", "out", "--strokes", "outside.json"], "outside the 64×48 photo"),
        (["a.png", "-o", "out", "--max-megapixels", "0.001"], "64×48"),
        (["a.png", "-o", "out", "--mask", "gone.png"], "gone.png"),
        (["a.png", "-o", "out", "--server", "localhost:80"], "http://host:port"),
    ],
)
def test_decompose_rejects_bad_arguments(unshade, arguments, cause):
    write_file("a.png")
    write_file("empty.png", b"")
    write_file("outside.json", b'[{"kind": "same_shading", "points": [[1, 1], [64, 1]]}]')
    Path("empty").mkdir()
    status, stderr, _ = unshade("decompose", *arguments)
    assert status == 1 and cause in stderr


def test_decompose_writes_extra_layers_that_multiply_back(unshade):
    write_file("a.png")
    names = "specular,depth,diffuse-shading,normals"
    assert unshade("decompose", "a.png", "-o", ".", "--extra-layers", names).status == 0
    manifest = json.loads(Path("a.json").read_text())
    assert manifest["files"].keys() >= set(names.split(","))
    assert len(manifest["depth_range"]) == 2
    reflectance, diffuse, specular = (
        decode_srgb(read_pixels(Path(f"a-{name}.png")))
        for name in ("reflectance", "diffuse-shading", "specular")
    )
    product = to_codes(reflectance * diffuse * manifest["scale"] + specular)
    assert compute_difference(product, create_photo()).max() <= 1
    reordered = ",".join(sorted(names.split(",")))
    assert "0 photos into .; 1 already there" in (
        unshade("decompose", ".", "-o", ".", "--extra-layers", reordered).said
    )


def test_decompose_keep_metadata_copies_focal_length_but_not_position(unshade):
    tags = Image.Exif()
    tags[0x0110] = "Model X"
    tags.get_ifd(0x8769).update({0x920A: 35.0, 0xA431: "secret-serial"})
    tags.get_ifd(0x8825)[0x12] = "secret-datum"
    write_file("a.jpg", encode_image(create_photo(), "jpeg", exif=tags))
    assert unshade("decompose", "a.jpg", "-o", "out", "--keep-metadata").status == 0
    exif = Image.open("out/a-reflectance.png").getexif()
    assert exif[0x0110] == "Model X" and exif.get_ifd(0x8769)[0x920A] == 35
    assert not any(b"secret" in file.read_bytes() for file in Path("out").iterdir())


def test_decompose_scales_strokes_with_max_size(unshade):
    write_file("a.png", encode_image(create_photo(256, 192)))
    stroke = {"kind": "same_reflectance", "points": [[40, 40], [220, 40]]}
    write_file("strokes.json", json.dumps([stroke]).encode())

    def measure_step(*options):
        assert unshade("decompose", "a.png", "-o", "out", "--max-size", 128, *options).status == 0
        reflectance = decode_srgb(read_pixels(Path("out/a-reflectance.png")))
        return abs(np.log(reflectance[20, 30].mean() / reflectance[20, 100].mean()))

    assert measure_step("--strokes", "strokes.json") < 0.5 * measure_step()
