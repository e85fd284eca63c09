"""TIFF, through tifffile and imagecodecs. Camera raw files in a TIFF container are passed on."""

import json
from dataclasses import replace
from itertools import islice
from math import prod
from typing import Any

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPages

from unshade.images.colour import Chromaticities, Pixels, to_fraction
from unshade.images.colour_space import D65, XYZ_PRIMARIES, ColourMetadata
from unshade.images.exif import get_orientation, parse_exif
from unshade.images.readers.failures import (
    create_corrupt_error,
    create_truncated_error,
    create_unsupported_error,
)
from unshade.images.readers.raw import read_raw
from unshade.images.stored import (
    TAG_PREFIX,
    FileData,
    StoredImage,
    apply_orientation,
    extract_tags,
    open_stream,
)
from unshade.utils.cpus import count_available_cpus
from unshade.utils.strips import iterate_strips

_MAX_INSPECTED_PAGES = 8
_DNG_VERSION, _PHOTOSHOP_RESOURCES = 50706, 34377
_RAW_PHOTOMETRICS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
# Sony, Epson, Samsung (two), Nikon, Kodak and Pentax.
_RAW_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)
_LAB_PHOTOMETRICS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_CHANNEL_COUNTS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
    **dict.fromkeys(_LAB_PHOTOMETRICS, 3),
}
# An allow-list, since imagecodecs has dozens of decoders that no photo needs.
_STREAM_COMPRESSIONS = {
    COMPRESSION.NONE,
    COMPRESSION.CCITTRLE,
    COMPRESSION.CCITTFAX3,
    COMPRESSION.CCITTFAX4,
    COMPRESSION.LZW,
    COMPRESSION.OJPEG,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
    COMPRESSION.ZSTD_DEPRECATED,
}
# In these, each strip or tile is an image that declares its own size.
_SEGMENT_HEADER_READERS = {
    COMPRESSION.JPEG: "jpeg_info",
    COMPRESSION.WEBP: "webp_info",
    COMPRESSION.JPEGXL: "jpegxl_info",
}
_MAX_SEGMENT_PADDING = 64
_D50 = (0.3457, 0.3585)


def read_tiff(data: FileData) -> StoredImage:
    """Read the first full-resolution image of a TIFF file."""
    tiff = TiffFile(open_stream(data), is_lsm=False, is_ndpi=False, is_scanimage=False)
    pages = _list_pages(tiff)
    if not pages:
        raise create_corrupt_error("TIFF", "its image directory is missing")
    full_pages = [page for page in pages if page.shape and not (page.is_reduced or page.is_mask)]
    if any(map(_is_raw, pages)) or not full_pages:
        return read_raw(data)
    page = full_pages[0]
    _require_supported(page)
    stored = StoredImage(
        (int(page.imagewidth), int(page.imagelength)),  # a malformed tag is a tuple or text
        lambda: _decode_samples(data, page),
        sample_count=max(_count_values(page.shaped), _count_values(page.chunks + page.chunked)),
        orientation=_get_orientation(page),
        is_cmyk=page.photometric == PHOTOMETRIC.SEPARATED,
        white_level=2**page.bitspersample - 1,
        is_premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        colour=ColourMetadata(profile=page.iccprofile, chromaticities=_get_chromaticities(page)),
        tags=_parse_tags(page.description),
        read_exif=lambda: parse_exif(data[:]),
    )
    if page.photometric == PHOTOMETRIC.PALETTE:
        return replace(
            stored, decode=lambda: _apply_palette(stored.decode(), page), white_level=None
        )
    if page.photometric in _LAB_PHOTOMETRICS:
        # Photoshop's Lab is relative to D50, and it writes no WhitePoint tag.
        default_white = _D50 if _PHOTOSHOP_RESOURCES in page.tags else D65
        white = _get_rationals(page, "WhitePoint", 2) or default_white
        colour = ColourMetadata(chromaticities=(*XYZ_PRIMARIES, *white))
        return replace(stored, decode=lambda: _convert_lab(stored.decode(), page), colour=colour)
    return stored


def _list_pages(tiff: TiffFile) -> list[TiffPage]:
    """Return the first few IFDs, each followed by its SubIFDs, where raw files keep the mosaic."""
    pages: list[Any] = []
    for page in _read_leading_pages(tiff.pages):
        pages += [page, *(_read_leading_pages(page.pages) if page.subifds else [])]
    return pages


def _read_leading_pages(pages: TiffPages) -> list[Any]:
    leading_pages: list[Any] = []
    try:
        for page in islice(pages, _MAX_INSPECTED_PAGES):
            leading_pages.append(page)
    except Exception:  # a malformed later page doesn't affect the first
        if not leading_pages:
            raise
    return leading_pages


def _is_raw(page: TiffPage) -> bool:
    return (
        _DNG_VERSION in page.tags
        or page.photometric in _RAW_PHOTOMETRICS
        or page.compression in _RAW_COMPRESSIONS
    )


def _require_supported(page: TiffPage) -> None:
    def get_name(value: object) -> object:
        return getattr(value, "name", value)

    if page.compression not in {*_STREAM_COMPRESSIONS, *_SEGMENT_HEADER_READERS}:
        raise create_unsupported_error("TIFF", f"the compression {get_name(page.compression)}")
    if page.photometric not in _CHANNEL_COUNTS:
        raise create_unsupported_error("TIFF", f"the colour model {get_name(page.photometric)}")
    is_cmyk = page.samplesperpixel - len(page.extrasamples) == 4
    if page.photometric == PHOTOMETRIC.SEPARATED and not is_cmyk:
        raise create_unsupported_error("TIFF", "inks other than CMYK")
    if page.dtype is None or not isinstance(page.bitspersample, int):
        raise create_unsupported_error("TIFF", f"samples of {page.bitspersample} bits")


def _decode_samples(data: FileData, page: TiffPage) -> Pixels:
    """Return the (H, W, C) colour samples, followed by alpha if there is any."""
    segments = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    if page.is_contiguous:  # uncompressed data is readable even if its byte counts are wrong
        segments = [(page.dataoffsets[0], page.nbytes)]
    elif len(segments) < prod(page.chunked):
        raise create_corrupt_error("TIFF", "some strips or tiles are missing")
    if any(offset + count > len(data) for offset, count in segments):
        raise create_truncated_error("TIFF")
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR
    is_decoded_to_rgb = page.compression == COMPRESSION.JPEG and page.shaped[0] == 1
    if page.compression == COMPRESSION.OJPEG or (is_ycbcr and not is_decoded_to_rgb):
        return _decode_ycbcr(data, page)
    if page.compression in _SEGMENT_HEADER_READERS:
        _check_segment_sizes(data, page, segments)
    planes = page.asarray(squeeze=False, maxworkers=count_available_cpus())[:, 0]
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)
    channel_count = _CHANNEL_COUNTS[PHOTOMETRIC(page.photometric)]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        grey = samples[..., 0]
        white_level = 1 if grey.dtype.kind == "f" else 2**page.bitspersample - 1
        samples[..., 0] = ~grey if grey.dtype.kind == "b" else white_level - grey
    # Some writers omit ExtraSamples for their alpha channel.
    kinds = page.extrasamples or [EXTRASAMPLE.UNASSALPHA] * (samples.shape[2] == channel_count + 1)
    alpha_indices = [channel_count + index for index, kind in enumerate(kinds) if kind]
    indices = [*range(channel_count), *alpha_indices[:1]]
    return samples if len(indices) >= samples.shape[2] else samples[..., indices]


def _decode_ycbcr(data: FileData, page: TiffPage) -> Pixels:
    """libtiff handles subsampling, the coefficients and the reference levels."""
    if page.bitspersample != 8 or len(page.treeindex) > 1:
        raise create_unsupported_error("TIFF", "YCbCr samples that aren't 8-bit or in a main IFD")
    samples = imagecodecs.tiff_decode(data, page.index, asrgb=True)[..., :3]
    # libtiff applies the flips of the orientation but never transposes. Undo the flips.
    return apply_orientation(samples, (_get_orientation(page) - 1) % 4 + 1)


def _check_segment_sizes(data: FileData, page: TiffPage, segments: list[tuple[int, int]]) -> None:
    """Refuse a segment that would decode to more pixels than the checked header declares."""
    read_header = getattr(imagecodecs, _SEGMENT_HEADER_READERS[COMPRESSION(page.compression)])
    height = page.tilelength or page.rowsperstrip
    width = page.tilewidth or page.imagewidth
    max_samples = (height + _MAX_SEGMENT_PADDING) * (width + _MAX_SEGMENT_PADDING) * 4
    for offset, count in segments:
        if (
            count
            and prod(read_header(memoryview(data)[offset : offset + count])["shape"]) > max_samples
        ):
            raise create_corrupt_error("TIFF", "a strip or tile is larger than the header declares")


def _apply_palette(samples: Pixels, page: TiffPage) -> Pixels:
    palette = np.asarray(page.colormap, np.uint16).T
    # The palette has 16 bits by definition, but many writers store 8-bit values in it.
    if palette.max() < 256:
        palette = palette * np.uint16(257)
    elif not (palette % 256).any():
        palette = palette + palette // 256
    colours = palette[samples[..., 0].astype(np.uint16)]
    if samples.shape[2] == 1:
        return colours
    return np.dstack([colours, samples[..., 1] * np.uint16(65_535 // (2**page.bitspersample - 1))])


def _convert_lab(samples: Pixels, page: TiffPage) -> Pixels:
    """Return X/Xn, Y/Yn and Z/Zn for CIE L*a*b* samples, followed by alpha if there is any."""
    if samples.dtype.kind == "i":  # some writers declare all channels signed, although L* isn't
        samples = samples.view(f"u{samples.itemsize}")
    converted = np.empty(samples.shape, np.float32)
    for rows in iterate_strips(samples.shape):
        strip = samples[rows]
        converted[rows] = to_fraction(strip)
        lightness, chroma = strip[..., :1], strip[..., 1:3]
        if strip.dtype.kind != "f":
            lightness = 100 * converted[rows, :, :1]
            # 8-bit units: two's complement in CIELAB, and offset by 128 in ICCLAB.
            offset = 128 * (page.photometric == PHOTOMETRIC.CIELAB)
            chroma = (chroma / 256 ** (strip.itemsize - 1) + offset) % 256 - 128
        root_y = (lightness + 16) / 116
        roots = np.dstack([root_y + chroma[..., :1] / 500, root_y, root_y - chroma[..., 1:] / 200])
        converted[rows, :, :3] = np.where(roots > 6 / 29, roots**3, 108 / 841 * (roots - 4 / 29))
    return converted


def _count_values(shape: tuple[int, ...]) -> int:
    return prod(map(int, shape))


def _get_orientation(page: TiffPage) -> int:
    return get_orientation({"Orientation": page.tags.valueof("Orientation")})


def _get_chromaticities(page: TiffPage) -> Chromaticities | None:
    primaries = _get_rationals(page, "PrimaryChromaticities", 6)
    return primaries and (*primaries, *(_get_rationals(page, "WhitePoint", 2) or D65))


def _get_rationals(page: TiffPage, tag_name: str, count: int) -> tuple[float, ...] | None:
    values = page.tags.valueof(tag_name)
    if not isinstance(values, tuple) or len(values) != 2 * count or not all(values[1::2]):
        return None
    return tuple(values[index] / values[index + 1] for index in range(0, 2 * count, 2))


def _parse_tags(description: str) -> dict[str, str]:
    return (
        extract_tags(json.loads(description)) if description.startswith('{"' + TAG_PREFIX) else {}
    )
