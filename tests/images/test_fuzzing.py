"""Seeded mutation fuzzing. Set FUZZ_ROUNDS for a longer run."""

import contextlib
import os
import random
import zlib

import numpy as np
import pytest

from tests.support.files import CLEAN
from tests.support.format_variants import ALL_FILES, ONE_OF_EACH, create_exif, encode_png
from tests.support.profiles import P3, create_profile
from unshade.errors import ImageError, InputError
from unshade.images import Limits, Photo, encode_photo, icc, read_photo
from unshade.images.exif import extract_camera_exif, parse_exif
from unshade.images.formats import FORMATS, identify_format
from unshade.images.readers.png import read_png
from unshade.images.readers.radiance import read_radiance

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "25"))
HEADER_BYTES = 500
LIMITS = Limits(max_pixels=100_000)
PROFILE = create_profile(P3, cicp=[9, 16, 0, 1])
PNG_CHUNKS = {
    "cICP": bytes([12, 13, 0, 1]),
    "iCCP": b"P3\0\0" + zlib.compress(PROFILE),
    "gAMA": (50_000).to_bytes(4),
    "cHRM": np.array([31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000], ">u4").tobytes(),
    "eXIf": create_exif()[6:],
    "tEXt": b"unshade:scale\x002",
    "zTXt": b"unshade:layer\0\0" + zlib.compress(b"shading"),
    "iTXt": b"unshade:note\0\1\0en\0\0" + zlib.compress("λ".encode()),
}


def generate_mutations(data, count):
    """Overwrite, insert and delete bytes, mostly in the header or trailer."""
    generator = random.Random(0)
    for _ in range(count):
        mutated = bytearray(data)
        for _ in range(generator.randint(1, 4)):
            index = generator.randrange(min(HEADER_BYTES, len(mutated)) + 1)
            index = index if generator.random() < 0.8 else len(mutated) - index
            length = generator.choice([1, 1, 1, 2, 4])
            values = generator.choice(
                [generator.randbytes(length), bytes(length), b"\xff" * length]
            )
            replaced_count = length if generator.random() < 0.85 else generator.randrange(9)
            mutated[index : index + replaced_count] = values
        yield bytes(mutated)


def assert_valid_or_rejected(data):
    with contextlib.suppress(InputError):
        pixels = read_photo(data, limits=LIMITS).pixels
        assert pixels.ndim == 3 and pixels.shape[2] == 3
        assert np.isfinite(pixels).all() and pixels.min() >= 0


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", [*ONE_OF_EACH, "multipart EXR", "Display P3", "palette TIFF"])
def test_read_photo_returns_valid_pixels_or_an_input_error(name):
    for data in generate_mutations(ALL_FILES[name]().data, ROUNDS):
        assert_valid_or_rejected(data)


# The parsers are called directly below, since `read_photo` would translate any exception.
@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("kind", PNG_CHUNKS)
def test_read_png_tolerates_any_metadata_chunk_body(kind):
    for body in generate_mutations(PNG_CHUNKS[kind], 2 * ROUNDS):
        data = encode_png(CLEAN[:4, :4], **{kind: body})
        assert read_png(data).size == (4, 4)
        assert_valid_or_rejected(data)


@pytest.mark.parametrize(
    ("parse", "data"),
    [
        (read_png, encode_png(CLEAN[:4, :4], gAMA=PNG_CHUNKS["gAMA"], zTXt=PNG_CHUNKS["zTXt"])),
        (
            read_radiance,
            b"#?RGBE\nPRIMARIES= .64 .33 .3 .6 .15 .06 .31 .33\n\n-Y 2 +X 2\n" + bytes(16),
        ),
    ],
    ids=["png", "radiance"],
)
def test_header_parsers_raise_only_image_errors(parse, data):
    prefixes = (data[:length] for length in range(len(data)))
    rejected_count = 0
    for mutated in [*prefixes, *generate_mutations(data, 20 * ROUNDS)]:
        try:
            assert len(parse(mutated).size) == 2
        except ImageError:
            rejected_count += 1
    assert rejected_count > 0


def test_identify_format_returns_a_format_or_an_image_error():
    for name in ONE_OF_EACH:
        for data in generate_mutations(ALL_FILES[name]().data[:40], 4 * ROUNDS):
            with contextlib.suppress(ImageError):
                assert identify_format(data) in FORMATS


def test_find_code_points_never_raises():
    prefixes = (PROFILE[:length] for length in range(300))
    for profile in [*prefixes, *generate_mutations(PROFILE, 20 * ROUNDS)]:
        code_points = icc.find_code_points(profile)
        assert code_points is None or len(code_points) == 3


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_any_exif_that_is_accepted_can_be_written():
    for data in generate_mutations(create_exif(ExifImageWidth=64, ExifImageHeight=48), 10 * ROUNDS):
        camera = extract_camera_exif(parse_exif(data), (64, 48), 1)
        output = encode_photo(Photo(CLEAN[:1, :1], exif=camera), "png8", keep_metadata=True)
        assert (b"eXIf" in output) == (camera is not None)
