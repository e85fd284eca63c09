"""BMP, TGA and PNM files, and PIL images that the caller has opened."""

__lazy_modules__ = ["PIL"]

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import BmpImagePlugin, Image, PpmImagePlugin, TgaImagePlugin
from PIL.ExifTags import Base

from unshade.images.colour import Pixels
from unshade.images.colour_space import ColourMetadata
from unshade.images.exif import get_orientation, parse_exif
from unshade.images.readers.failures import create_truncated_error
from unshade.images.stored import FileData, StoredImage, extract_tags, open_stream

_UINT16_MAX = 65_535


def read_bmp(data: FileData) -> StoredImage:
    """Read a BMP file."""
    image = BmpImagePlugin.BmpImageFile(open_stream(data))
    return replace(describe_image(image), ignores_zero_alpha=True)


def read_tga(data: FileData) -> StoredImage:
    """Read a TGA file. Many 32-bit ones leave the fourth byte of each pixel at 0."""
    image = TgaImagePlugin.TgaImageFile(open_stream(data))
    return replace(describe_image(image), ignores_zero_alpha=True)


def read_pnm(data: FileData) -> StoredImage:
    """Read a PBM, PGM or PPM file."""
    image = PpmImagePlugin.PpmImageFile(open_stream(data))
    codec, _, offset, arguments = image.tile[0]
    if codec != "ppm" or not isinstance(arguments, tuple):
        return describe_image(image)
    # Binary samples with another maximum than 255. Pillow would reduce RGB to 8 bits.
    white_level = int(arguments[-1])
    shape = image.height, image.width, len(image.getbands())
    dtype = np.dtype(">u2" if white_level > 255 else "u1")

    def decode() -> Pixels:
        if offset + np.prod(shape) * dtype.itemsize > len(data):
            raise create_truncated_error("PNM")
        return np.ndarray(shape, dtype, data, offset)

    return StoredImage(image.size, decode, white_level=white_level)


def read_pillow_image(image: Image.Image) -> StoredImage:
    """Read an image that the caller has opened or created, with its profile and orientation."""
    if image.format == "TIFF":
        image.load()  # Pillow applies a TIFF's orientation when it loads the pixels
    orientation = get_orientation({"Orientation": image.getexif().get(Base.Orientation)})
    texts = {name: text for name, text in image.info.items() if isinstance(name, str)}
    return replace(describe_image(image), orientation=orientation, tags=extract_tags(texts))


def describe_image(image: Image.Image, decode: Callable[[], Pixels] | None = None) -> StoredImage:
    """Return the header that Pillow has parsed. `decode` replaces Pillow's own decoder."""
    exif = parse_exif(image.info.get("exif"))
    return StoredImage(
        image.size,
        decode or partial(_decode_image, image),
        orientation=get_orientation(exif),
        is_cmyk=image.mode == "CMYK",
        colour=ColourMetadata(profile=image.info.get("icc_profile")),
        read_exif=lambda: exif,
    )


def _decode_image(image: Image.Image) -> Pixels:
    if image.mode in ("F", "CMYK") or image.mode.startswith("I;16"):
        return np.array(image)
    if image.mode == "I":  # Pillow's mode for 16-bit PGM, and for true 32-bit integers
        samples = np.array(image)
        return (
            samples.astype(np.uint16)
            if np.all(samples.clip(0, _UINT16_MAX) == samples)
            else samples
        )
    mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
    return np.array(image.convert(mode + "A" if image.has_transparency_data else mode))
