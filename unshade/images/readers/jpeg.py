"""JPEG. Pillow parses the header, and simplejpeg decodes, since it alone reports corrupt data."""

import re

import numpy as np
import simplejpeg  # type: ignore[import-untyped, unused-ignore]
from PIL.JpegImagePlugin import JpegImageFile

from unshade.images.colour import Pixels
from unshade.images.readers.failures import create_corrupt_error
from unshade.images.readers.pillow import describe_image
from unshade.images.stored import FileData, StoredImage, open_stream

_END_OF_IMAGE = b"\xff\xd9"
# libjpeg's warnings that mean lost pixels. Its others, such as those about padding between
# segments, are common in files that cameras write.
_DATA_LOSS_PATTERN = re.compile(r"premature end|bad \w+ code|found marker|Inconsistent progression")


def read_jpeg(data: FileData) -> StoredImage:
    """Read a JPEG file, or the primary image of an MPO or gain-map file."""
    image = JpegImageFile(open_stream(data))

    def decode() -> Pixels:
        # An end marker after the first one is never read. If the file lacks its own, a complete
        # image decodes without a warning and a truncated one still has one.
        terminated = data if data[-2:] == _END_OF_IMAGE else data[:] + _END_OF_IMAGE
        colour_space = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}[image.mode]
        try:
            samples = np.asarray(simplejpeg.decode_jpeg(terminated, colour_space, strict=True))
        except ValueError as error:
            if _DATA_LOSS_PATTERN.search(str(error)):
                raise create_corrupt_error("JPEG", "part of the image is missing") from error
            # Decoding stopped at a harmless warning. Pillow ignores those, but not truncation.
            return np.array(image)
        # CMYK JPEGs store inverted ink values, by Adobe's convention.
        return np.invert(samples, out=samples) if image.mode == "CMYK" else samples

    return describe_image(image, decode)
