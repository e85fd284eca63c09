"""Reading and writing image files. No other package knows a file format."""

import pyvips

from unshade.images.exif import CameraExif
from unshade.images.formats import PHOTO_SUFFIXES
from unshade.images.limits import DEFAULT_LIMITS, Limits
from unshade.images.photo import Photo, Size
from unshade.images.read import Header, Source, read_file, read_header, read_mask, read_photo
from unshade.images.write import ImageWriter, encode_photo, get_format, require_format, save_photo

pyvips.cache_set_max(0)  # the operation cache would keep finished jobs' images in memory

__all__ = [
    "DEFAULT_LIMITS",
    "PHOTO_SUFFIXES",
    "CameraExif",
    "Header",
    "ImageWriter",
    "Limits",
    "Photo",
    "Size",
    "Source",
    "encode_photo",
    "get_format",
    "read_file",
    "read_header",
    "read_mask",
    "read_photo",
    "require_format",
    "save_photo",
]
