"""JPEG XL, through imagecodecs."""

from math import prod
from typing import Any

import imagecodecs
import numpy as np
from imagecodecs import JPEGXL

from unshade.images import icc
from unshade.images.colour import Pixels, to_depth
from unshade.images.colour_space import Cicp, ColourMetadata
from unshade.images.exif import find_exif
from unshade.images.readers.failures import create_unsupported_error
from unshade.images.stored import FileData, StoredImage
from unshade.utils.cpus import count_available_cpus

_SRGB_PRIMARIES = 1


def read_jpegxl(data: FileData) -> StoredImage:
    """Read the first frame of a JPEG XL file."""
    header = imagecodecs.jpegxl_info(data, planar=False, keeporientation=True)
    shape = header["shape"][1:] if header["frames"] > 1 else header["shape"]
    extra_channels = header["extrachannels"]
    if JPEGXL.CHANNEL.BLACK in extra_channels:
        raise create_unsupported_error("JPEG XL", "CMYK")
    channel_count = prod(shape[2:]) - len(extra_channels)
    indices = list(range(channel_count))
    if JPEGXL.CHANNEL.ALPHA in extra_channels:
        indices.append(channel_count + extra_channels.index(JPEGXL.CHANNEL.ALPHA))

    colour = _describe_colour(header)
    # JPEG XL's floats are not linear by definition, and a profile's curves need integers.
    is_float = header["dtype"].kind == "f"
    needs_integers = is_float and colour.cicp is None and not icc.is_linear(header["iccprofile"])

    def decode() -> Pixels:
        samples = imagecodecs.jpegxl_decode(
            data, 0, planar=False, keeporientation=True, numthreads=count_available_cpus()
        )
        samples = np.atleast_3d(samples)[..., indices] if extra_channels else samples
        return to_depth(samples, np.uint16) if needs_integers else samples

    return StoredImage(
        (shape[1], shape[0]),
        decode,
        sample_count=prod(shape),
        orientation=header["orientation"],
        white_level=None if is_float else 2 ** header["bitspersample"] - 1,
        colour=colour,
        read_exif=lambda: find_exif(data, b"Exif\0\0\0\0"),
    )


def _describe_colour(header: dict[str, Any]) -> ColourMetadata:
    """libjxl synthesises a profile for every file, and adds a `cicp` tag where one applies."""
    profile = header["iccprofile"]
    code_points = icc.find_code_points(profile) if profile else None
    if header["transfer"] in (JPEGXL.TRANSFER_FUNCTION.PQ, JPEGXL.TRANSFER_FUNCTION.HLG):
        code_points = code_points or (_SRGB_PRIMARIES, int(header["transfer"]), True)
    return ColourMetadata(
        None if code_points is None else Cicp(*code_points),
        cicp_overrides_profile=header["transfer"] != JPEGXL.TRANSFER_FUNCTION.BT709,
        profile=profile,
    )
