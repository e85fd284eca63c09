"""Radiance HDR (RGBE and XYZE), through imagecodecs."""

import re

import imagecodecs
import numpy as np

from unshade.images.colour import Chromaticities
from unshade.images.colour_space import CIE_XYZ, ColourMetadata
from unshade.images.readers.failures import create_corrupt_error
from unshade.images.stored import FileData, StoredImage

_MAX_HEADER_BYTES = 1 << 16
_RESOLUTION_LINE = re.compile(rb"\n([-+][XY]) +(\d{1,9}) +([-+][XY]) +(\d{1,9}) *\r?\n")
_PRIMARIES_LINE = re.compile(rb"\nPRIMARIES=((?:[ \t]*-?\d{0,3}\.\d+){8})")
# The directions of the scanlines and of the pixels in each, in the order of EXIF orientations.
_AXES = [b"-Y+X", b"-Y-X", b"+Y-X", b"+Y+X", b"+X-Y", b"-X-Y", b"-X+Y", b"+X+Y"]


def read_radiance(data: FileData) -> StoredImage:
    """Read a Radiance file. Like other viewers, it takes values as stored, whatever EXPOSURE is."""
    resolution = _RESOLUTION_LINE.search(data, 0, _MAX_HEADER_BYTES)
    if resolution is None or resolution[1] + resolution[3] not in _AXES:
        raise create_corrupt_error("Radiance HDR", "its header has no image size")
    header, size = data[: resolution.start()], (int(resolution[4]), int(resolution[2]))
    chromaticities: Chromaticities | None = None
    if b"\nFORMAT=32-bit_rle_xyze" in header:
        chromaticities = CIE_XYZ
    elif primaries := _PRIMARIES_LINE.search(header):
        chromaticities = tuple(map(float, re.findall(rb"-?\d*\.\d+", primaries[1])))
    # The library gets only the pixel data, in an array of the size that was checked.
    return StoredImage(
        size,
        lambda: imagecodecs.rgbe_decode(
            data[resolution.end() :], header=False, out=np.empty((size[1], size[0], 3), np.float32)
        ),
        orientation=_AXES.index(resolution[1] + resolution[3]) + 1,
        colour=ColourMetadata(chromaticities=chromaticities),
    )
