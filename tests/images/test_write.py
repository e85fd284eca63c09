import io
import tracemalloc
import zlib

import numpy as np
import OpenEXR
import pytest
from PIL import Image

from tests.support.images import (
    compute_difference,
    create_disc_alpha,
    create_photo,
    decode_srgb,
    read_pixels,
    to_levels,
)
from unshade.errors import InputError
from unshade.images import ImageWriter, Photo, encode_photo, read_photo, save_photo, write

CODES = create_photo(61, 150)
LINEAR = decode_srgb(CODES).astype(np.float32)
ALPHA = create_disc_alpha(61, 150)
LOSSLESS_FORMATS = ["png", "png8", "tiff", "exr"]


class UnseekableFile:
    def __init__(self):
        self.byte_count, self.checksum = 0, 0

    def write(self, data):
        self.byte_count += len(data)
        self.checksum = zlib.crc32(data, self.checksum)


def write_strips(file, strips, *arguments):
    with ImageWriter(file, *arguments) as writer:
        writer.write_all(strips)


def read_samples(data, format):
    if format != "exr":
        return read_pixels(data)
    channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    return np.dstack([channels[name].pixels for name in "RGBYA" if name in channels])


@pytest.mark.parametrize("format", LOSSLESS_FORMATS)
@pytest.mark.parametrize("pixels", [CODES, CODES * np.uint16(257), LINEAR, LINEAR[..., 1]])
@pytest.mark.parametrize("alpha", [None, ALPHA])
def test_encode_photo_stores_pixels_alpha_and_tags(format, pixels, alpha):
    tags = {"scale": "2.5", "note": "λ = 550 nm"}
    data = encode_photo(Photo(pixels, alpha, tags=tags), format)
    samples = read_samples(data, format)

    expected = CODES if pixels.ndim == 3 else CODES[..., 1:2]
    colour = samples[..., : expected.shape[2]]
    levels = to_levels(colour if samples.dtype.kind == "f" else decode_srgb(colour))
    assert compute_difference(levels, expected).max() < 0.01
    assert samples.shape[2] == expected.shape[2] + (alpha is not None)
    if alpha is not None:
        full_scale = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
        assert np.allclose(samples[..., -1] / full_scale, alpha / 255)
    assert read_photo(data).tags.items() >= tags.items()


def test_png_has_valid_checksums_and_an_srgb_profile():
    noise = np.random.default_rng(0).integers(0, 256, (200, 333, 3), np.uint8)
    data = encode_photo(Photo(noise), "png8")
    Image.open(io.BytesIO(data)).verify()
    image = Image.open(io.BytesIO(data))
    assert np.array_equal(image, noise)
    assert image.info["icc_profile"][16:20] == b"RGB "

    offset, stream = 8, b""
    while offset < len(data):
        length = int.from_bytes(data[offset : offset + 4])
        if data[offset + 4 : offset + 8] == b"IDAT":
            stream += data[offset + 8 : offset + 8 + length]
        offset += 12 + length
    assert len(zlib.decompress(stream)) == 200 * (1 + 333 * 3)  # zlib verifies the Adler-32


@pytest.mark.parametrize("format", ["png", "tiff"])
@pytest.mark.parametrize(("thread_count", "row_count"), [(1, 1), (3, 50), (8, 700)])
def test_image_writer_is_independent_of_threads_and_strips(
    monkeypatch, format, thread_count, row_count
):
    pixels = create_photo(300, 700) + np.random.default_rng(0).integers(0, 9, (700, 300, 3), "u1")
    expected = encode_photo(Photo(pixels), format)
    monkeypatch.setattr(write, "count_available_cpus", lambda: thread_count)
    file = UnseekableFile()
    strips = (pixels[top : top + row_count] for top in range(0, 700, row_count))
    write_strips(file, strips, (300, 700), format)
    assert (file.byte_count, file.checksum) == (len(expected), zlib.crc32(expected))


@pytest.mark.parametrize("format", ["png", "tiff"])
def test_image_writer_never_holds_the_whole_image(monkeypatch, format):
    monkeypatch.setattr(write, "count_available_cpus", lambda: 2)
    encode_photo(Photo(LINEAR), format)  # builds the cached look-up table

    def compute_rows(rows):
        return np.full((rows.stop - rows.start, 200, 3), 0.5, np.float32)

    tracemalloc.start()
    write_strips(UnseekableFile(), compute_rows, (200, 20_000), format)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 200 * 20_000 * 3 * 4 / 10


@pytest.mark.parametrize("strips", [[CODES[:100]], [CODES[:128]], [CODES, CODES], [CODES[:, 1:]]])
def test_image_writer_rejects_strips_that_do_not_match_the_size(strips):
    with pytest.raises(ValueError):
        write_strips(io.BytesIO(), strips, (61, 150))


@pytest.mark.parametrize("format", LOSSLESS_FORMATS)
@pytest.mark.parametrize("shape", [(70, 9), (70, 9, 3)])
def test_data_maps_have_no_transfer_function(format, shape):
    values = np.random.default_rng(0).uniform(-1, 2, shape).astype(np.float32)
    data = encode_photo(Photo(values), format, is_data=True)
    samples = read_samples(data, format).reshape(shape)
    if samples.dtype.kind == "f":
        assert np.array_equal(samples, values)
    else:
        assert np.abs(samples - values.clip(0, 1) * np.iinfo(samples.dtype).max).max() < 0.51
        assert Image.open(io.BytesIO(data)).info == {}


@pytest.mark.parametrize("format", ["jpeg", "webp"])
def test_quality_trades_size_for_error(format):
    low, high = (encode_photo(Photo(LINEAR), format, quality=quality) for quality in (10, 98))
    low_error, high_error = (
        compute_difference(Image.open(io.BytesIO(data)), CODES).mean() for data in (low, high)
    )
    assert len(low) < len(high)
    assert high_error < 2 < low_error


def test_webp_keeps_alpha_and_jpeg_composites_on_white(tmp_path):
    for name in ("a.webp", "a.JPEG"):
        save_photo(Photo(CODES, ALPHA), tmp_path / name)
    assert np.array_equal(read_pixels(tmp_path / "a.webp")[..., 3], ALPHA)
    assert read_pixels(tmp_path / "a.JPEG")[0, 0].min() >= 253


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.tif", {"format": "tif"}, "png, png8, tiff, exr, jpeg, webp, not 'tif'"),
        ("a.gif", {}, "must end in .png or .tif"),
        ("a.png", {"quality": 80}, "only to jpeg and webp"),
        ("a.jpg", {"quality": 0}, "from 1 to 100, not 0"),
        ("a.webp", {}, "16383 pixels a side"),
    ],
)
def test_save_photo_rejects_invalid_options(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        save_photo(Photo(np.zeros((1, 16_384, 3), np.uint8)), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
