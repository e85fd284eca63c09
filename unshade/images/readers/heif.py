"""AVIF and HEIC, the two codecs in the HEIF container. libheif applies the rotation and crop."""

import re
from functools import partial

import imagecodecs
import numpy as np

from unshade.images.colour import Pixels
from unshade.images.colour_space import Cicp, ColourMetadata
from unshade.images.exif import parse_exif
from unshade.images.extras import import_extra
from unshade.images.readers.vips import decode_image, get_field, load_image
from unshade.images.stored import FileData, StoredImage, open_stream

# The item reference that marks premultiplied colour, with 16-bit or 32-bit item ids.
_PREMULTIPLIED_BOX = re.compile(rb"\0\0\0(\x0eprem..|\x12prem....)\0\x01", re.DOTALL)
_MAX_METADATA_BYTES = 1 << 20


def read_avif(data: FileData) -> StoredImage:
    """Read the primary image of an AVIF file."""
    # libvips reports neither the code points nor premultiplication.
    header = imagecodecs.avif_info(data, index=0)
    image, bit_depth = load_image("heifload", data), header["bitspersample"]

    def decode() -> Pixels:
        samples = decode_image("heifload", data)
        # libvips shifts deep samples to the high bits, which leaves white below 65535.
        return samples >> (16 - bit_depth) if samples.dtype == np.uint16 else samples

    return StoredImage(
        (image.width, image.height),
        decode,
        white_level=2**bit_depth - 1 if image.format == "ushort" else None,
        is_premultiplied=_PREMULTIPLIED_BOX.search(data, 0, _MAX_METADATA_BYTES) is not None,
        colour=ColourMetadata(
            Cicp(int(header["primaries"]), int(header["transfer"])),
            profile=get_field(image, "icc-profile-data"),
        ),
        read_exif=partial(parse_exif, get_field(image, "exif-data")),
    )


def read_heic(data: FileData) -> StoredImage:
    """Read the primary image of a HEIC file, through the `heic` extra."""
    image = import_extra("heic").open_heif(
        open_stream(data), convert_hdr_to_8bit=False, hdr_to_16bit=False
    )
    nclx = image.info.get("nclx_profile")
    cicp = nclx and Cicp(nclx["color_primaries"], nclx["transfer_characteristics"])
    return StoredImage(
        image.size,
        lambda: np.array(image),
        white_level=2 ** image.info["bit_depth"] - 1,
        is_premultiplied=image.premultiplied_alpha,
        colour=ColourMetadata(cicp, profile=image.info.get("icc_profile")),
        read_exif=lambda: parse_exif(image.info.get("exif")),
    )
