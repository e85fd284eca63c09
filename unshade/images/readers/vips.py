"""WebP and GIF, and the libvips calls that the PNG and AVIF readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyvips

from unshade.images.colour import Pixels
from unshade.images.colour_space import ColourMetadata
from unshade.images.exif import get_orientation, parse_exif
from unshade.images.readers.failures import create_corrupt_error
from unshade.images.stored import FileData, StoredImage


def read_webp(data: FileData) -> StoredImage:
    """Read the first frame of a WebP file."""
    return _read_image("WebP", "webpload", data)


def read_gif(data: FileData) -> StoredImage:
    """Read the first frame of a GIF file."""
    return _read_image("GIF", "gifload", data)


def load_image(loader: str, data: FileData) -> pyvips.Image:
    """Parse the header. The image borrows `data`, so it must not outlive the caller's reference.

    Naming the loader stops libvips from choosing one, such as its SVG renderer.
    """
    source = pyvips.Source.new_from_memory(data)
    return pyvips.Operation.call(f"{loader}_source", source, access="sequential", fail_on="error")


def decode_image(loader: str, data: FileData) -> Pixels:
    """Return the (H, W, C) samples."""
    image = load_image(loader, data)
    shape = image.height, image.width, image.bands
    dtype = pyvips.vimage.FORMAT_TO_TYPESTR[image.format]
    return np.ndarray(shape, dtype, image.write_to_memory())


def get_field(image: pyvips.Image, name: str) -> Any:
    """Return a metadata field, or None if the image lacks it."""
    return image.get(name) if image.get_typeof(name) else None


@contextmanager
def report_as_corrupt(format_name: str) -> Iterator[None]:
    """For the formats of which libvips decodes every valid file: PNG, WebP and GIF."""
    try:
        yield
    except pyvips.Error as error:
        raise create_corrupt_error(format_name) from error


def _read_image(format_name: str, loader: str, data: FileData) -> StoredImage:
    with report_as_corrupt(format_name):
        image = load_image(loader, data)
    exif = parse_exif(get_field(image, "exif-data"))
    return StoredImage(
        (image.width, image.height),
        report_as_corrupt(format_name)(partial(decode_image, loader, data)),
        orientation=get_orientation(exif),
        colour=ColourMetadata(profile=get_field(image, "icc-profile-data")),
        read_exif=lambda: exif,
    )
