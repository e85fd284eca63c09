import io
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from tests.support.files import ALPHA, CLEAN, LINEAR, encode_exr, encode_with_vips
from tests.support.format_variants import (
    ALL_FILES,
    DNG_MOSAIC,
    HDR_FILES,
    HDR_GAIN,
    encode_dng,
    encode_tiff,
)
from tests.support.images import compute_difference, decode_srgb, encode_image, to_levels
from unshade.errors import ImageError, InputError
from unshade.images import read_header, read_photo


def convert_to_levels(pixels):
    return to_levels(pixels if pixels.dtype.kind == "f" else decode_srgb(pixels))


@pytest.mark.parametrize("name", ALL_FILES)
def test_read_photo_decodes_to_the_expected_srgb_image(tmp_path, name):
    case, path = ALL_FILES[name](), tmp_path / "photo"
    path.write_bytes(case.data)
    photo = read_photo(path)

    assert photo.pixels.shape == case.expected.shape
    assert photo.pixels.flags.c_contiguous
    assert read_header(path)[1:] == read_header(case.data)[1:] == photo.size
    error = compute_difference(convert_to_levels(photo.pixels), case.expected)
    assert np.quantile(error, case.quantile) <= case.tolerance
    if case.alpha is None:
        assert photo.mask is None
    else:
        full = 1 if photo.alpha.dtype.kind == "f" else np.iinfo(photo.alpha.dtype).max
        assert compute_difference(photo.alpha / full * 255, case.alpha).max() < 0.01
        assert np.array_equal(photo.mask, case.alpha > 127)


@pytest.mark.parametrize("name", ["wrong.jpg", "UPPER.PNG", "none", "café au lait [1].png"])
def test_read_photo_ignores_the_file_name(tmp_path, name):
    (tmp_path / name).write_bytes(encode_image(CLEAN))
    assert np.array_equal(read_photo(tmp_path / name).pixels, CLEAN)
    assert read_header(str(tmp_path / name)) == ("PNG", 64, 48)


@pytest.mark.parametrize(
    "write", [lambda x: encode_with_vips(x, ".tif", "scrgb"), lambda x: encode_exr({"RGB": x})]
)
def test_read_photo_keeps_hdr_range_and_replaces_invalid_samples(write):
    hdr = LINEAR * 500
    invalid = hdr.copy()
    invalid[0, :3, 0] = np.nan, -1, np.inf
    pixels = read_photo(write(invalid)).pixels

    assert np.array_equal(pixels[1:], hdr[1:])
    assert list(pixels[0, :2, 0]) == [0, 0]
    assert hdr[0].max() <= pixels[0, 2, 0] <= hdr.max()


def test_read_photo_applies_the_linear_option():
    data = encode_with_vips(np.rint(LINEAR * 65535).astype(np.uint16), ".png", "rgb16")
    assert np.allclose(read_photo(data, linear=True).pixels, LINEAR, atol=1e-5)


@pytest.mark.parametrize(
    ("array", "linear"),
    [
        (CLEAN, False),
        (CLEAN * np.uint16(257), False),
        (CLEAN / 255, False),
        (LINEAR, True),
        (np.asfortranarray(CLEAN), False),
        (np.dstack([CLEAN, ALPHA]) / 255, False),
    ],
)
def test_read_photo_accepts_arrays(array, linear):
    assert (
        compute_difference(convert_to_levels(read_photo(array, linear=linear).pixels), CLEAN).max()
        < 0.01
    )


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (CLEAN.astype(float), "floats above 1"),
        (CLEAN.astype(np.int64), "int64"),
        (CLEAN.transpose(2, 0, 1), r"\(3, 48, 64\)"),
        (CLEAN[:0], "no pixels"),
    ],
)
def test_read_photo_rejects_ambiguous_arrays(array, cause):
    with pytest.raises(ImageError, match=cause):
        read_photo(array)


@pytest.mark.parametrize("name", HDR_FILES)
def test_read_photo_decodes_hdr_to_linear_light(name):
    pixels = read_photo(HDR_FILES[name]()).pixels
    assert pixels.dtype == np.float32 and pixels.max() > 3
    assert compute_difference(to_levels(pixels / HDR_GAIN), CLEAN).mean() < 1


def test_read_photo_decodes_the_reference_cases(reference_data):
    directory = reference_data / "cases"
    rows = re.findall(r"(?m)^\| `(\S+)` \|.*\|(.*)\|.*\|$", (directory / "README.md").read_text())
    assert len(rows) == 27
    for name, expectation in rows:
        if error := re.search("`ImageError` that \\w+ (\\w+ \\w+)", expectation):
            with pytest.raises(ImageError, match=error[1]):
                read_photo(directory / name)
            continue
        photo = read_photo(directory / name)
        expected = np.array(Image.open((directory / name).with_suffix(".expected.png")))
        tolerance = re.search(r"≤ (\d+(\.\d+)?)", expectation)
        mean_error = compute_difference(convert_to_levels(photo.pixels), expected[..., :3]).mean()
        assert mean_error <= (float(tolerance[1]) if tolerance else 0.001), name
        assert (photo.alpha is None) == (expected.shape[2] == 3), name


@pytest.mark.parametrize("has_thumbnail", [False, True])
def test_read_header_reports_a_dng_as_camera_raw(has_thumbnail):
    assert read_header(encode_dng(DNG_MOSAIC, has_thumbnail)) == ("camera raw", 64, 48)


def test_read_photo_decodes_a_large_compressed_single_strip():
    noise = np.random.default_rng(0).integers(0, 256, (4000, 6000, 3), np.uint8)
    options = {"compression": "zlib", "compressionargs": {"level": 0}, "rowsperstrip": 4000}
    data = encode_tiff(noise, **options)
    assert len(data) > 70_000_000
    assert np.array_equal(read_photo(data).pixels, noise)


@pytest.mark.parametrize("name", ["baseline JPEG", "RGBA PNG", "16-bit TIFF", "WebP", "EXR"])
def test_read_header_does_not_load_the_file(tmp_path, name):
    (path := tmp_path / "photo").write_bytes(ALL_FILES[name]().data)
    read_header(path)  # imports the reader
    with path.open("ab") as file:
        file.truncate(90_000_000)
    tracemalloc.start()
    header = read_header(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert header[1:] == (64, 48) and peak_bytes < 1_000_000


@pytest.mark.parametrize(
    "name",
    [
        "jpeg orientation 6", "tiff orientation 6", "avif orientation 6", "Display P3", "RGBA PNG",
        "palette PNG with transparency", "16-bit grey PNG", "grey PNG with alpha", "1-bit PNG",
        "CMYK JPEG", "grey float TIFF", "JPEG in Adobe RGB by EXIF",
    ],
)  # fmt: skip
def test_read_photo_treats_a_pil_image_like_its_file(name):
    data = ALL_FILES[name]().data
    photo, expected = read_photo(Image.open(io.BytesIO(data))), read_photo(data)
    levels = convert_to_levels(photo.pixels)
    assert compute_difference(levels, convert_to_levels(expected.pixels)).max() < 1.01
    assert np.array_equal(photo.alpha, expected.alpha)


def test_read_photo_accepts_tensors_in_either_layout(device):
    import torch

    codes = torch.tensor(CLEAN, device=device)
    floats = (codes / 255).permute(2, 0, 1).requires_grad_()
    for tensor in (codes, codes[None], floats, floats[None], floats.bfloat16()):
        assert compute_difference(convert_to_levels(read_photo(tensor).pixels), CLEAN).max() < 0.6


def test_read_photo_does_not_alias_the_callers_array():
    assert not np.shares_memory(read_photo(CLEAN).pixels, CLEAN)


def test_read_photo_names_an_unsupported_source_type():
    with pytest.raises(InputError, match="not list"):
        read_photo([[0, 1]])


def test_reading_a_jpeg_imports_no_other_decoder(tmp_path):
    (tmp_path / "photo.jpg").write_bytes(encode_image(CLEAN, "jpeg"))
    code = "import sys, unshade.images as i; i.read_photo(sys.argv[1]); print(*sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "photo.jpg"], text=True
    )
    unneeded = {"torch", "tifffile", "imagecodecs", "rawpy", "OpenEXR", "pillow_heif"}
    assert unneeded.isdisjoint(output.split())
