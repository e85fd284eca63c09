"""A streaming PNG writer that deflates independent strips in parallel with ISA-L."""

import struct
import zlib

import numpy as np
from isal import isal_zlib

from unshade.images.colour import Pixels
from unshade.images.writers.encoder import Encoder, OutputImage, Writable, load_srgb_profile

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPE_BY_SAMPLE_COUNT = {1: 0, 2: 4, 3: 2, 4: 6}
_FILTER_SUB, _FILTER_UP = 1, 2
_COMPRESSION_LEVEL = 1
_ZLIB_HEADER = b"\x78\x01"
_FINAL_EMPTY_BLOCK = b"\x03\x00"


class PngEncoder(Encoder[tuple[memoryview, bytes]]):
    """8-bit or 16-bit PNG, with one IDAT chunk per strip."""

    def __init__(self, file: Writable, image: OutputImage) -> None:
        super().__init__(file, image)
        self._checksum = isal_zlib.adler32(b"")
        file.write(_build_header(image) + _build_chunk(b"IDAT", _ZLIB_HEADER))

    def encode_strip(self, samples: Pixels) -> tuple[memoryview, bytes]:
        scanlines = _filter_rows(samples)
        compressor = isal_zlib.compressobj(_COMPRESSION_LEVEL, wbits=-isal_zlib.MAX_WBITS)
        # A full flush ends on a byte boundary, so the raw deflate streams can be concatenated.
        compressed = compressor.compress(scanlines) + compressor.flush(isal_zlib.Z_FULL_FLUSH)
        return scanlines, _build_chunk(b"IDAT", compressed)

    def write_strip(self, strip: tuple[memoryview, bytes]) -> None:
        scanlines, chunk = strip
        self._checksum = isal_zlib.adler32(scanlines, self._checksum)
        self.file.write(chunk)

    def finish(self) -> None:
        trailer = _FINAL_EMPTY_BLOCK + self._checksum.to_bytes(4)
        self.file.write(_build_chunk(b"IDAT", trailer) + _build_chunk(b"IEND", b""))


def _build_header(image: OutputImage) -> bytes:
    bit_depth = 8 * np.dtype(image.dtype).itemsize
    colour_type = _COLOUR_TYPE_BY_SAMPLE_COUNT[image.sample_count]
    chunks = [(b"IHDR", struct.pack(">IIBB3x", *image.size, bit_depth, colour_type))]
    if not image.is_data and image.channel_count == 3:
        chunks.append((b"iCCP", b"sRGB\0\0" + zlib.compress(load_srgb_profile())))
    elif not image.is_data:  # an RGB profile is invalid in a grey PNG
        chunks.append((b"sRGB", b"\0"))
    if image.exif is not None:
        chunks.append((b"eXIf", image.exif.encode(image.size)))
    for name, text in image.tags.items():
        kind, separator = (b"tEXt", b"\0") if text.isascii() else (b"iTXt", bytes(5))
        chunks.append((kind, name.encode("latin-1") + separator + text.encode()))
    return _SIGNATURE + b"".join(_build_chunk(kind, body) for kind, body in chunks)


def _build_chunk(kind: bytes, body: bytes) -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join([len(body).to_bytes(4), kind, body, checksum.to_bytes(4)])


def _filter_rows(samples: Pixels) -> memoryview:
    """Return the filtered scanlines of a (rows, W, C) strip."""
    pixel_bytes = samples.shape[2] * samples.itemsize
    big_endian = samples.astype(samples.dtype.newbyteorder(">"), copy=False)
    rows = big_endian.reshape(len(samples), -1).view(np.uint8)
    scanlines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    scanlines[1:, 0] = _FILTER_UP
    np.subtract(rows[1:], rows[:-1], out=scanlines[1:, 1:])
    # The first row is predicted from the left, so that the strip doesn't need the one above.
    scanlines[0, 0] = _FILTER_SUB
    scanlines[0, 1:] = rows[0]
    scanlines[0, 1 + pixel_bytes :] -= rows[0, :-pixel_bytes]
    return scanlines.ravel().data
