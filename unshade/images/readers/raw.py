"""Camera raw files, developed to linear light by LibRaw through the `raw` extra."""

import numpy as np

from unshade.errors import ImageError
from unshade.images.colour import Pixels
from unshade.images.colour_space import ColourMetadata
from unshade.images.exif import ExifTags, find_exif, parse_exif
from unshade.images.extras import import_extra
from unshade.images.readers.failures import create_corrupt_error
from unshade.images.stored import FileData, StoredImage, open_stream

_ORIENTATION_BY_FLIP = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
# What precedes the EXIF block in the formats that aren't TIFF: CR3, and RAF's preview JPEG.
_EXIF_MARKERS = (b"CMT1", b"Exif\0\0")


def read_raw(data: FileData) -> StoredImage:
    """Read a raw file with the camera's white balance, and with no tone curve or brightening."""
    rawpy = import_extra("raw")
    raw = rawpy.RawPy()
    try:
        raw.open_buffer(open_stream(data))
    except rawpy.LibRawError as error:
        raise ImageError(
            "The camera raw file is truncated, or is of a camera or variant that unshade doesn't "
            "read. Develop it in a raw converter, and export it as 16-bit TIFF."
        ) from error
    sizes = raw.sizes
    # LibRaw stretches non-square pixels along one axis.
    width = int(sizes.width * max(1, sizes.pixel_aspect) + 0.5)
    height = int(sizes.height / min(1, sizes.pixel_aspect) + 0.5)

    def decode() -> Pixels:
        try:
            samples = raw.postprocess(
                use_camera_wb=True,
                no_auto_bright=True,
                adjust_maximum_thr=0,
                gamma=(1, 1),
                output_bps=16,
                user_flip=0,
            )
        except (rawpy.LibRawIOError, rawpy.LibRawDataError) as error:
            raise create_corrupt_error("camera raw") from error
        return np.asarray(samples)

    def read_exif() -> ExifTags:
        tags = {
            "FocalLength": raw.other.focal_length,
            "FNumber": raw.other.aperture,
            "ExposureTime": raw.other.shutter_speed,
            "ISOSpeedRatings": raw.other.iso_speed,
            "LensModel": raw.lens.model,
        }
        embedded = parse_exif(data[:])
        for marker in _EXIF_MARKERS:
            embedded = embedded or find_exif(data, marker)
        return {**tags, **embedded}

    return StoredImage(
        (width, height),
        decode,
        sample_count=sizes.raw_width * sizes.raw_height,
        orientation=_ORIENTATION_BY_FLIP.get(sizes.flip, 1),
        colour=ColourMetadata(transfer="linear"),
        read_exif=read_exif,
        format_name="camera raw",
    )
