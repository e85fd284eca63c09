"""Common kinds of input file, each with the sRGB image that it must be read as."""
# ruff: noqa: E501 (one case a line reads best)

import io
import struct
from typing import NamedTuple

import numpy as np
import OpenEXR
import pillow_heif
import pyvips
from PIL import Image, ImageCms, ImageDraw, PngImagePlugin

from tests.support.images import (
    create_disc_alpha,
    create_photo,
    decode_srgb,
    encode_image,
    to_codes,
    to_levels,
)
from tests.support.profiles import ADOBE, P3, SRGB, convert_primaries, create_profile

CLEAN = create_photo()
LINEAR = decode_srgb(CLEAN).astype(np.float32)
GREY = CLEAN[..., 1]
ALPHA = create_disc_alpha()
JPEG = {"quality": 100, "subsampling": 0}
ACES = (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, 0.32168, 0.33767)
SRGB_TO_ACES = [[0.4397, 0.3830, 0.1773], [0.0898, 0.8134, 0.0968], [0.0175, 0.1115, 0.8707]]


class Case(NamedTuple):
    data: bytes
    expected: np.ndarray = CLEAN
    tolerance: float = 0.01
    """In 8-bit levels."""
    alpha: np.ndarray | None = None
    quantile: float = 1.0
    """The fraction of the samples that must be within `tolerance`."""


def encode_with_vips(array, suffix, interpretation=None, icc=None, **options):
    image = pyvips.Image.new_from_array(array, interpretation=interpretation or "auto").copy()
    if icc:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc)
    return image.write_to_buffer(suffix, **options)


def encode_exr(channels, **header):
    file = io.BytesIO()
    OpenEXR.File(header, {k: np.ascontiguousarray(v) for k, v in channels.items()}).write(file)
    return file.getvalue()


def encode_heic(array, **options):
    file = io.BytesIO()
    mode = "RGB;16" if array.dtype == np.uint16 else "RGB"
    image = pillow_heif.from_bytes(mode, array.shape[1::-1], array.tobytes())
    image.save(file, quality=-1, chroma=444, **options)
    return file.getvalue()


def create_orientation_exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def _store_oriented(orientation):
    transpose = Image.Transpose
    undo = {
        2: transpose.FLIP_LEFT_RIGHT, 3: transpose.ROTATE_180, 4: transpose.FLIP_TOP_BOTTOM, 5: transpose.TRANSPOSE,
        6: transpose.ROTATE_90, 7: transpose.TRANSVERSE, 8: transpose.ROTATE_270,
    }  # fmt: skip
    image = Image.fromarray(CLEAN)
    return image.transpose(undo[orientation]) if orientation in undo else image


def _replicate_grey(plane):
    return np.dstack([plane] * 3)


def _create_lossless_case(array, format="png", **options):
    return Case(encode_image(array, format, **options), np.array(array.convert("RGB")))


def _encode_gamma_png(gamma):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", round(100_000 / gamma)))
    return encode_image(np.rint(255 * LINEAR ** (1 / gamma)).astype(np.uint8), pnginfo=chunks)


def _create_cmyk_case():
    image = pyvips.Image.new_from_array(CLEAN, interpretation="srgb")
    inks = image.icc_transform("cmyk", black_point_compensation=True)
    proof = Image.fromarray(inks.numpy(), "CMYK")
    data = encode_image(proof, "jpeg", icc_profile=inks.get("icc-profile-data"), **JPEG)
    return Case(data, tolerance=14)  # some of the colours are beyond the inks


def _create_drawing():
    image = Image.new("RGB", (64, 48), "white")
    ImageDraw.Draw(image).ellipse((8, 6, 50, 40), fill="red", outline="black")
    return image


def _create_gain_map_case():
    """The encoder chooses the SDR image's tones, so Pillow's reading is the reference."""
    data = pyvips.Image.new_from_array(LINEAR * 3, interpretation="scrgb").uhdrsave_buffer(Q=100)
    image = Image.open(io.BytesIO(data))
    own = io.BytesIO(image.info["icc_profile"])
    converted = ImageCms.profileToProfile(image, own, ImageCms.createProfile("sRGB"))
    return Case(data, np.array(converted), 3)


_P3 = to_codes(convert_primaries(LINEAR, P3))
_ADOBE = np.rint(255 * convert_primaries(LINEAR, ADOBE) ** (1 / 2.2)).astype(np.uint8)
_CODES_16BIT = np.rint(to_levels(LINEAR * 0.9) * 257).astype(np.uint16)  # not multiples of 257
_RGBA = np.dstack([CLEAN, ALPHA])
_PALETTE = Image.fromarray(CLEAN).quantize(64)
_ONE_BIT = Image.fromarray(GREY > 120)
_COVERAGE = (ALPHA / 255).astype(np.float32)

# fmt: off
COMMON_FILES = {
    "baseline JPEG": lambda: Case(encode_image(CLEAN, "jpeg", **JPEG), tolerance=4),
    "progressive JPEG": lambda: Case(encode_image(CLEAN, "jpeg", progressive=True, **JPEG), tolerance=4),
    **{
        f"{format} orientation {n}": lambda n=n, format=format, options=options: Case(
            encode_image(_store_oriented(n), format, exif=create_orientation_exif(n), **options), tolerance=4
        )
        for format, options, orientations in [
            ("jpeg", JPEG, range(1, 9)), ("png", {}, [6]), ("tiff", {}, [6]),
            ("webp", {"lossless": True}, [6]),
            ("avif", {"quality": 100, "subsampling": "4:4:4"}, [6]),
        ]
        for n in orientations
    },
    "sRGB profile": lambda: Case(encode_image(CLEAN, icc_profile=create_profile(SRGB))),
    "Display P3": lambda: Case(encode_image(_P3, icc_profile=create_profile(P3)), tolerance=2),
    "Adobe RGB": lambda: Case(encode_image(_ADOBE, "jpeg", icc_profile=create_profile(ADOBE, 2.2), **JPEG), tolerance=6),
    "16-bit Display P3 with alpha": lambda: Case(
        encode_with_vips(np.dstack([_P3, ALPHA]) * np.uint16(257), ".png", "rgb16", create_profile(P3)), CLEAN, 2, ALPHA
    ),
    "large profile in PNG": lambda: Case(encode_image(_P3, icc_profile=create_profile(P3, padding=3_000_000)), tolerance=2),
    "large profile in JPEG": lambda: Case(
        encode_image(_P3, "jpeg", icc_profile=create_profile(P3, padding=3_000_000), **JPEG), tolerance=6
    ),
    "grey profile": lambda: Case(
        encode_image(np.rint(255 * decode_srgb(GREY) ** (1 / 1.8)).astype(np.uint8), icc_profile=create_profile(None, 1.8)),
        _replicate_grey(GREY), 2,
    ),
    "grey with a leftover RGB profile": lambda: Case(
        encode_image(GREY, "jpeg", icc_profile=create_profile(P3), quality=100), _replicate_grey(GREY), 2
    ),
    "PNG with gamma 1.8": lambda: Case(_encode_gamma_png(1.8), tolerance=1),
    "CMYK JPEG": _create_cmyk_case,
    "CMYK JPEG without a profile": lambda: Case(encode_image(Image.fromarray(CLEAN).convert("CMYK"), "jpeg", **JPEG), tolerance=2),
    "MPO": lambda: Case(
        encode_image(CLEAN, "mpo", save_all=True, append_images=[Image.new("RGB", (16, 12))], **JPEG), tolerance=4
    ),
    "gain-map JPEG": _create_gain_map_case,
    "grey PNG": lambda: Case(encode_image(GREY), _replicate_grey(GREY)),
    "grey PNG with alpha": lambda: Case(encode_image(np.dstack([GREY, ALPHA])), _replicate_grey(GREY), alpha=ALPHA),
    "palette PNG": lambda: _create_lossless_case(_PALETTE),
    "palette PNG with transparency": lambda: _create_lossless_case(_PALETTE, transparency=3)._replace(
        alpha=np.where(np.array(_PALETTE) == 3, 0, 255)
    ),
    "1-bit PNG": lambda: _create_lossless_case(_ONE_BIT),
    "1-bit TIFF": lambda: _create_lossless_case(_ONE_BIT, "tiff", compression="group4"),
    "interlaced PNG": lambda: Case(encode_with_vips(CLEAN, ".png", interlace=True)),
    "RGBA PNG": lambda: Case(encode_image(_RGBA), alpha=ALPHA),
    "16-bit PNG": lambda: Case(encode_with_vips(_CODES_16BIT, ".png", "rgb16"), _CODES_16BIT / 257, 0.001),
    "16-bit grey PNG": lambda: Case(encode_image(_CODES_16BIT[..., 0]), _replicate_grey(_CODES_16BIT[..., 0]) / 257, 0.001),
    "16-bit TIFF": lambda: Case(encode_with_vips(_CODES_16BIT, ".tif", "rgb16", compression="lzw"), _CODES_16BIT / 257, 0.001),
    "tiled BigTIFF": lambda: Case(encode_with_vips(CLEAN, ".tif", tile=True, bigtiff=True)),
    "Lab TIFF": lambda: Case(
        pyvips.Image.new_from_array(CLEAN, interpretation="srgb").colourspace("labs").tiffsave_buffer(),
        tolerance=1,
    ),
    "float TIFF": lambda: Case(encode_with_vips(LINEAR, ".tif", "scrgb")),
    "grey float TIFF": lambda: Case(encode_image(LINEAR[..., 1], "tiff"), _replicate_grey(GREY)),
    "float TIFF in Adobe RGB": lambda: Case(
        encode_with_vips(convert_primaries(LINEAR, ADOBE).astype(np.float32), ".tif", "scrgb", create_profile(ADOBE, 1.0)),
        tolerance=0.5,
    ),
    "WebP": lambda: Case(encode_image(_RGBA, "webp", lossless=True, exact=True), alpha=ALPHA),
    "AVIF": lambda: Case(encode_image(CLEAN, "avif", quality=100, subsampling="4:4:4"), tolerance=3),
    "10-bit AVIF": lambda: Case(
        encode_with_vips(_CODES_16BIT, ".avif", "rgb16", bitdepth=10, lossless=True, effort=0), _CODES_16BIT / 257, 1
    ),
    "GIF": lambda: _create_lossless_case(_PALETTE, "gif"),
    "animated GIF": lambda: _create_lossless_case(_PALETTE, "gif", save_all=True, append_images=[_create_drawing()]),
    "BMP": lambda: Case(encode_image(CLEAN, "bmp")),
    "palette BMP": lambda: _create_lossless_case(_PALETTE, "bmp"),
    "PGM": lambda: Case(encode_image(GREY, "ppm"), _replicate_grey(GREY)),
    "16-bit PGM": lambda: Case(encode_image(_CODES_16BIT[..., 0], "ppm"), _replicate_grey(_CODES_16BIT[..., 0]) / 257, 0.001),
    "PPM": lambda: Case(encode_image(CLEAN, "ppm")),
    "HEIC": lambda: Case(encode_heic(CLEAN), tolerance=3),
    "HEIC of odd size": lambda: Case(encode_heic(CLEAN[:45, :61]), CLEAN[:45, :61], 3),
    "10-bit HEIC": lambda: Case(encode_heic(_CODES_16BIT), _CODES_16BIT / 257, 1.5),
    "rotated HEIC": lambda: Case(encode_heic(np.array(_store_oriented(6)), exif=create_orientation_exif(6).tobytes()), tolerance=3),
    "HEIC with a P3 profile": lambda: Case(encode_heic(_P3, icc_profile=create_profile(P3)), tolerance=5),
    "HEIC coded as P3": lambda: Case(encode_heic(_P3, color_primaries=12, transfer_characteristics=13), tolerance=5),
    "EXR": lambda: Case(encode_exr({"RGB": LINEAR})),
    "half EXR": lambda: Case(encode_exr({"RGB": LINEAR.astype(np.float16)}), tolerance=0.1),
    "grey EXR": lambda: Case(encode_exr({"Y": LINEAR[..., 1]}), _replicate_grey(GREY)),
    "ACES EXR": lambda: Case(
        encode_exr({"RGB": (LINEAR @ np.transpose(SRGB_TO_ACES)).astype(np.float32)}, chromaticities=ACES),
        tolerance=0.5,
    ),
    "premultiplied EXR": lambda: Case(
        encode_exr({"RGB": LINEAR * _COVERAGE[..., None], "A": _COVERAGE}), CLEAN * (ALPHA > 0)[..., None], alpha=ALPHA
    ),
    "all black": lambda: _create_lossless_case(Image.new("RGB", (64, 48), "black")),
    "all white": lambda: _create_lossless_case(Image.new("RGB", (64, 48), "white")),
    "1×1": lambda: _create_lossless_case(Image.new("RGB", (1, 1), "teal")),
    "8000×200": lambda: _create_lossless_case(Image.fromarray(CLEAN).resize((8000, 200)), compress_level=1),
    "drawing": lambda: _create_lossless_case(_create_drawing()),
}
# fmt: on
