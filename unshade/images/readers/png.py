"""PNG. libvips decodes the pixels; it doesn't report the colour chunks, so they are parsed here."""

import struct
import zlib
from collections.abc import Iterator

from unshade.errors import LimitError
from unshade.images.colour import Pixels
from unshade.images.colour_space import Cicp, ColourMetadata
from unshade.images.exif import get_orientation, parse_exif
from unshade.images.readers.failures import create_corrupt_error, create_truncated_error
from unshade.images.readers.vips import decode_image, report_as_corrupt
from unshade.images.stored import TAG_PREFIX, FileData, StoredImage, extract_tags

_SIGNATURE_BYTES = 8
_CHUNK_HEADER = struct.Struct(">I4s")
_CRC_BYTES = 4
_METADATA_CHUNKS = (b"IHDR", b"cICP", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"eXIf")
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_MAX_HEADER_CHUNKS = 10_000
_MAX_PROFILE_BYTES = 32_000_000
_MAX_TAG_BYTES = 4096
_FIXED_POINT_ONE = 100_000
_GAMMA_RANGE = (0.1, 10)
# The W3C's convention for PQ before `cICP` existed: the profile's name, whatever its content.
_PQ_PROFILE_NAME, _BT2100_PQ = b"ITUR_2100_PQ_FULL\0", Cicp(9, 16)


def read_png(data: FileData) -> StoredImage:
    """Read a PNG file, or the default image of an animated one."""
    chunks: dict[bytes, bytes] = {}
    texts: dict[str, str] = {}
    for kind, body in _iterate_metadata_chunks(data):
        if kind in _TEXT_CHUNKS:
            keyword, text = _parse_text(kind, body)
            texts[keyword] = text
        else:
            chunks.setdefault(kind, body)
    if len(chunks.get(b"IHDR", b"")) < 8:
        raise create_corrupt_error("PNG", "its header is invalid")
    exif = parse_exif(chunks.get(b"eXIf"))

    def decode() -> Pixels:
        with report_as_corrupt("PNG"):
            return decode_image("pngload", data)

    return StoredImage(
        struct.unpack_from(">II", chunks[b"IHDR"]),
        decode,
        orientation=get_orientation(exif),
        colour=_parse_colour(chunks),
        tags=extract_tags(texts),
        read_exif=lambda: exif,
    )


def _iterate_metadata_chunks(data: FileData) -> Iterator[tuple[bytes, bytes]]:
    """Yield the type and body of each chunk that unshade uses, up to the first IDAT."""
    offset = _SIGNATURE_BYTES
    for _ in range(_MAX_HEADER_CHUNKS):
        start = offset + _CHUNK_HEADER.size
        if start > len(data):
            raise create_truncated_error("PNG")
        length, kind = _CHUNK_HEADER.unpack_from(data, offset)
        if kind == b"IDAT":
            return
        offset = start + length + _CRC_BYTES
        if offset > len(data):
            raise create_corrupt_error("PNG", "a chunk extends past the end of the file")
        keyword = data[start : start + len(TAG_PREFIX)]
        if kind in _METADATA_CHUNKS or (kind in _TEXT_CHUNKS and keyword == TAG_PREFIX.encode()):
            body, checksum = data[start : start + length], data[start + length : offset]
            # Like libpng, ignore a chunk whose checksum is wrong.
            if zlib.crc32(body, zlib.crc32(kind)) == int.from_bytes(checksum):
                yield kind, body
    raise LimitError(
        f"The PNG file has more than {_MAX_HEADER_CHUNKS} metadata chunks. Export it again."
    )


def _parse_text(kind: bytes, body: bytes) -> tuple[str, str]:
    keyword, _, content = body.partition(b"\0")
    if kind == b"zTXt":
        content = _inflate_chunk(content[1:], _MAX_TAG_BYTES)
    elif kind == b"iTXt":
        text = content[2:].split(b"\0", 2)[-1]  # after the language and the translated keyword
        content = _inflate_chunk(text, _MAX_TAG_BYTES) if content.startswith(b"\1") else text
    encoding = "utf-8" if kind == b"iTXt" else "latin-1"
    return keyword.decode("latin-1"), content[:_MAX_TAG_BYTES].decode(encoding, "replace")


def _parse_colour(chunks: dict[bytes, bytes]) -> ColourMetadata:
    cicp = profile = gamma = chromaticities = None
    if len(body := chunks.get(b"cICP", b"")) == 4:
        cicp = Cicp(body[0], body[1], bool(body[3]))
    if body := chunks.get(b"iCCP", b""):
        profile = _inflate_chunk(body.partition(b"\0")[2][1:], _MAX_PROFILE_BYTES) or None
        cicp = cicp or (_BT2100_PQ if body.startswith(_PQ_PROFILE_NAME) else None)
    if b"sRGB" in chunks:  # it overrides gAMA and cHRM
        return ColourMetadata(cicp, True, profile, transfer="srgb")
    if len(body := chunks.get(b"gAMA", b"")) == 4 and any(body):
        gamma = _FIXED_POINT_ONE / int.from_bytes(body)
        gamma = gamma if _GAMMA_RANGE[0] <= gamma <= _GAMMA_RANGE[1] else None
    if len(body := chunks.get(b"cHRM", b"")) == 32:
        values = [value / _FIXED_POINT_ONE for value in struct.unpack(">8i", body)]
        chromaticities = (*values[2:], *values[:2])  # the chunk has the white point first
    return ColourMetadata(cicp, True, profile, gamma, chromaticities)


def _inflate_chunk(data: bytes, max_bytes: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, max_bytes)
    except zlib.error:
        return b""  # libpng ignores such a chunk too
