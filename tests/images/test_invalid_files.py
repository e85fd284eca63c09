import io
import os
import pickle
import re
import struct
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import OpenEXR
import pytest

from tests.support.files import CLEAN, LINEAR, encode_exr
from tests.support.format_variants import (
    ALL_FILES,
    DNG_MOSAIC,
    ONE_OF_EACH,
    encode_dng,
    encode_png,
    encode_tiff,
)
from tests.support.images import encode_image
from tests.support.profiles import P3, create_profile
from unshade.client import RequestRefused
from unshade.errors import ImageError, InputError, LimitError, MissingExtraError, UnshadeError
from unshade.images import Limits, read_header, read_photo


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"Dear diary", "not an image"),
        (b"BMW owners' club, minutes of the meeting", "not an image"),
        (b'<?xml version="1.0"?>\n<svg width="9" height="9"/>', "SVG"),
        (b"%PDF-1.7", "PDF"),
        (encode_image(CLEAN, icc_profile=create_profile(P3).replace(b"rTRC", b"none")), "profile"),
        (encode_tiff(CLEAN).replace(b"\1\1\4\0\1", b"\1\1\3\0\2", 1), "TIFF file"),
        (b"\0\0\0\x0cjP  \r\n", "JPEG 2000"),
        (encode_png(CLEAN, cICP=bytes([1, 9, 0, 1])), "logarithmic"),
        (encode_dng(DNG_MOSAIC, has_thumbnail=True, bigtiff=True), "camera raw"),
        (b"II*\0\x10\0\0\0CR\x02\0" + bytes(99), "camera raw"),
        (b"\0\0\0\x18ftypcrx " + bytes(99), "camera raw"),
        (b"FUJIFILMCCD-RAW " + bytes(99), "camera raw"),
        (encode_image(CLEAN, "tiff", tiffinfo={254: 1}), "camera raw"),
        (encode_exr({"depth.Z": LINEAR[..., 0], "mist.Z": LINEAR[..., 0]}), "depth.Z, mist.Z"),
        (encode_image(np.zeros((4, 4, 4), np.uint8)), "fully transparent"),
        (encode_image(CLEAN, "jpeg", icc_profile=create_profile(P3)[:200]), "profile is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_photo_error_names_the_cause(data, cause):
    with pytest.raises(ImageError, match=cause):
        read_photo(data)


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize("fraction", [0.05, 0.5, 0.9])
def test_read_photo_rejects_truncated_files(name, fraction):
    data = ALL_FILES[name]().data
    with pytest.raises(ImageError, match="truncated") as caught:
        read_photo(data[: max(24, int(len(data) * fraction))])
    assert not re.search(r"(?i:vips|libraw|lib\w+|python|error)|_|<", str(caught.value))


def create_png_with_size(width, height):
    """A PNG that claims a size without the pixels, so only its header can give that size."""
    data = bytearray(encode_image(CLEAN))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize("read", [read_header, read_photo])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (create_png_with_size(8001, 8000), r"8001×8000 .* 64 MP"),
        (create_png_with_size(900_000, 2), "65500 pixels a side"),
        (b"P5 30000 30000 255 ", "30000×30000"),
    ],
    ids=["area", "side", "pgm"],
)
def test_limits_are_checked_from_the_header(read, data, cause):
    with pytest.raises(LimitError, match=cause):
        read(data)


def test_read_header_accepts_the_exact_limit():
    assert read_header(create_png_with_size(8000, 8000)) == ("PNG", 8000, 8000)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_format_obeys_the_pixel_limit(name):
    with pytest.raises(LimitError, match="64×48"):
        read_header(ALL_FILES[name]().data, Limits(max_pixels=3000))


def test_extra_channels_count_towards_the_pixel_limit():
    passes = encode_exr({"RGB": LINEAR} | {f"pass{n}.Z": LINEAR[..., 0] for n in range(9)})
    assert np.array_equal(read_photo(passes).pixels, LINEAR)
    with pytest.raises(LimitError, match="all its channels"):
        read_header(passes, Limits(max_pixels=64 * 48))


def test_read_photo_enforces_the_file_size_limit(tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(LimitError, match="100 MB"):
        read_photo(tmp_path / "huge.png")


def test_read_photo_reports_unreadable_paths(tmp_path):
    with pytest.raises(InputError, match=r"gone\.png: No such file"):
        read_photo(tmp_path / "gone.png")
    with pytest.raises(InputError, match="Is a directory"):
        read_photo(tmp_path)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("HEIC", "pillow_heif", "heic"), ("EXR", "OpenEXR", "exr"), ("DNG mosaic", "rawpy", "raw")],
)
def test_read_photo_names_a_missing_extra(monkeypatch, name, module, extra):
    data = ALL_FILES[name]().data
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=f"'{extra}' extra"):
        read_photo(data)


def encode_deep_exr():
    samples = np.empty((4, 6), object)
    for index in np.ndindex(samples.shape):
        samples[index] = np.ones(1, np.float32)
    file = io.BytesIO()
    header = {"type": OpenEXR.deepscanline, "compression": OpenEXR.ZIPS_COMPRESSION}
    OpenEXR.File(header, dict.fromkeys("RGBAZ", samples)).write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("encode", "feature"),
    [
        (encode_deep_exr, "deep EXR"),
        (lambda: encode_tiff(CLEAN, compression="jpeg2000"), "JPEG2000"),
        (lambda: encode_tiff(CLEAN.astype(np.int16)), "int16"),
        (lambda: encode_exr({"RGB": LINEAR}, colorInteropID="ocio:acescct_ap1_scene"), "acescct"),
    ],
)
def test_a_valid_unsupported_file_is_not_called_damaged(encode, feature):
    with pytest.raises(ImageError, match=feature) as caught:
        read_photo(encode())
    assert not re.search("damaged|corrupt|truncated", str(caught.value))


def encode_jpeg_with_zeroed_block():
    data = bytearray(encode_image(CLEAN, "jpeg", quality=90))
    data[-300:-172] = bytes(128)
    return bytes(data)


def test_read_photo_rejects_a_jpeg_with_lost_scan_data():
    with pytest.raises(ImageError, match="corrupt data"):
        read_photo(encode_jpeg_with_zeroed_block())


def test_concurrent_failures_each_report_their_own_file():
    def get_message(data):
        with pytest.raises(ImageError) as caught:
            read_photo(data)
        return str(caught.value)

    names = ["RGBA PNG", "WebP", "AVIF", "16-bit TIFF"]
    files = [encode_jpeg_with_zeroed_block(), *(ALL_FILES[name]().data[:-99] for name in names)]
    expected = [get_message(data) for data in files]
    assert ["JPEG" in message for message in expected] == [True] + [False] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(get_message, files * 10)) == expected * 10


def test_tiff_tiles_count_towards_the_pixel_limit():
    data = encode_tiff(CLEAN, tile=(1024, 1024), compression="zlib")
    with pytest.raises(LimitError):
        read_header(data, Limits(max_pixels=10_000))


def test_a_tiff_strip_cannot_exceed_the_size_in_the_header():
    data = bytearray(encode_tiff(CLEAN, compression="jpeg"))
    frame_offset = data.index(b"\xff\xc0\0\x11")
    data[frame_offset + 5 : frame_offset + 9] = struct.pack(">HH", 9000, 9000)
    with pytest.raises(ImageError, match="larger than the header"):
        read_photo(bytes(data))


def test_png_metadata_is_bounded():
    data = encode_image(CLEAN)
    empty_chunk = b"\0\0\0\0tEXt" + zlib.crc32(b"tEXt").to_bytes(4)
    with pytest.raises(LimitError, match="metadata chunks"):
        read_header(data[:33] + empty_chunk * 20_000 + data[33:])
    bomb = encode_png(CLEAN, zTXt=b"unshade:scale\0\0" + zlib.compress(bytes(20_000_000), 1))
    assert len(read_photo(bomb).tags["scale"]) == 4096


@pytest.mark.parametrize("read", [read_header, read_photo])
@pytest.mark.parametrize("limit", [10**15, 10**400, float("inf")], ids=["1e15", "1e400", "inf"])
def test_huge_limits_allocate_nothing(tmp_path, read, limit):
    (tmp_path / "empty.png").touch()
    with pytest.raises(ImageError, match="empty"):
        read(tmp_path / "empty.png", limits=Limits(limit, limit))


@pytest.mark.parametrize("name", ["max_bytes", "max_pixels"])
@pytest.mark.parametrize("value", [0, -1, float("nan")])
def test_limits_must_be_positive(name, value):
    with pytest.raises(InputError, match=name):
        Limits(**{name: value})


def test_read_photo_reads_a_pipe_within_the_limit(tmp_path):
    def read_through_pipe(limits):
        writer = threading.Thread(target=path.write_bytes, args=[encode_image(CLEAN)])
        writer.start()
        try:
            return read_photo(path, limits=limits)
        finally:
            writer.join()

    os.mkfifo(path := tmp_path / "pipe")
    assert np.array_equal(read_through_pipe(Limits(max_bytes=10**18)).pixels, CLEAN)
    with pytest.raises(LimitError):
        read_through_pipe(Limits(max_bytes=100))


@pytest.mark.parametrize(
    "error",
    [
        UnshadeError("message"),
        ImageError("message"),
        MissingExtraError("EXR", "exr"),
        RequestRefused("message", code="queue_full", status=429),
    ],
)
def test_errors_survive_pickling(error):
    restored = pickle.loads(pickle.dumps(error))
    assert (type(restored), str(restored), restored.code) == (type(error), str(error), error.code)
    assert vars(restored) == vars(error)
