"""A streaming writer of uncompressed float TIFF. Pillow serialises the IFD."""

__lazy_modules__ = ["PIL"]

import io
import json

from PIL import TiffImagePlugin as tiff
from PIL import TiffTags

from unshade.images.colour import Pixels
from unshade.images.writers.encoder import STRIP_ROWS, Encoder, OutputImage, Writable

_CLASSIC_HEADER = b"II*\0\0\0\0\0"
_BIGTIFF_HEADER = b"II+\0\x08\0\0\0" + bytes(8)
_MAX_CLASSIC_DATA_BYTES = 2**32 - 2**20  # offsets have 32 bits, and the IFD needs some space
_PHOTOMETRIC_BY_CHANNEL_COUNT = {1: 1, 3: 2}
_UNCOMPRESSED, _CONTIGUOUS, _UNASSOCIATED_ALPHA, _IEEE_FLOAT = 1, 1, 2, 3
_SAMPLE_BYTES = 4


class TiffEncoder(Encoder[bytes]):
    """32-bit float TIFF. The IFD precedes the strips, so no seek is needed."""

    def __init__(self, file: Writable, image: OutputImage) -> None:
        super().__init__(file, image)
        file.write(_build_header(image))

    def encode_strip(self, samples: Pixels) -> bytes:
        return samples.astype("<f4", copy=False).tobytes()

    def write_strip(self, strip: bytes) -> None:
        self.file.write(strip)

    def finish(self) -> None:
        """The last strip ends the file."""


def _build_header(image: OutputImage) -> bytes:
    width, height = image.size
    row_bytes = width * image.sample_count * _SAMPLE_BYTES
    first_rows = range(0, height, STRIP_ROWS)
    is_big = row_bytes * height > _MAX_CLASSIC_DATA_BYTES
    ifd = tiff.ImageFileDirectory_v2(_BIGTIFF_HEADER if is_big else _CLASSIC_HEADER)
    ifd.tagtype[tiff.STRIPOFFSETS] = TiffTags.LONG8 if is_big else TiffTags.LONG
    tags = {
        tiff.IMAGEWIDTH: width,
        tiff.IMAGELENGTH: height,
        tiff.BITSPERSAMPLE: (8 * _SAMPLE_BYTES,) * image.sample_count,
        tiff.SAMPLEFORMAT: (_IEEE_FLOAT,) * image.sample_count,
        tiff.SAMPLESPERPIXEL: image.sample_count,
        tiff.COMPRESSION: _UNCOMPRESSED,
        tiff.PHOTOMETRIC_INTERPRETATION: _PHOTOMETRIC_BY_CHANNEL_COUNT[image.channel_count],
        tiff.PLANAR_CONFIGURATION: _CONTIGUOUS,
        tiff.IMAGEDESCRIPTION: json.dumps(dict(image.tags)),
        tiff.X_RESOLUTION: 72,
        tiff.Y_RESOLUTION: 72,
        tiff.ROWSPERSTRIP: STRIP_ROWS,
        # Pillow adds the offset of the IFD's end to these.
        tiff.STRIPOFFSETS: tuple(top * row_bytes for top in first_rows),
        tiff.STRIPBYTECOUNTS: tuple(min(STRIP_ROWS, height - y) * row_bytes for y in first_rows),
    }
    ifd.update(tags)
    if image.alpha is not None:
        ifd[tiff.EXTRASAMPLES] = _UNASSOCIATED_ALPHA
    if image.exif is not None:
        ifd.update(image.exif.build_ifd(image.size))
    header = io.BytesIO()
    ifd.save(header)
    return header.getvalue()
