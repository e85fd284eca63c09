"""EXIF: parsing it, and the camera and lens tags that may be copied to an output."""

__lazy_modules__ = ["PIL.TiffImagePlugin"]

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from mmap import mmap
from numbers import Real
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

ExifTags = Mapping[str, Any]
"""Values by standard tag name, such as `FocalLength`."""

# Malformed EXIF is common and never prevents decoding, so Pillow's warnings about it are noise.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")

# An allow-list: position, dates, serial numbers, owner names and maker notes are not in it.
_CAMERA_TAG_TYPES: dict[str, type] = {
    "Make": str,
    "Model": str,
    "LensMake": str,
    "LensModel": str,
    "FocalLength": float,
    "FocalLengthIn35mmFilm": int,
    "FNumber": float,
    "ExposureTime": float,
    "ISOSpeedRatings": int,
}
PRIMARY_IFD_TAGS = ("Make", "Model", "Orientation")
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)

_MAX_TEXT_LENGTH = 128
_MIN_NUMBER, _MAX_NUMBER = 1e-6, 65_535  # the range that both SHORT and RATIONAL can store
_INCH, _CENTIMETRE = 2, 3
_MILLIMETRES_PER_UNIT = {_INCH: 25.4, _CENTIMETRE: 10.0, 4: 1.0, 5: 0.001}
_MAX_RESOLUTION = 1e9
_SENSOR_SIDE_RANGE_MM = (0.1, 1000)
_INTEROP_INDEX = 1
_MAX_SEARCH_BYTES = 1 << 20


@dataclass(frozen=True)
class CameraExif:
    """The camera, lens and exposure of a photo. It is valid for any scaled copy of the photo."""

    tags: Mapping[str, str | int | float]
    """Values by EXIF tag name, such as `Model`, or `FocalLength` in millimetres."""
    sensor_size: tuple[float, float] | None = None
    """The width and height of the upright image on the focal plane, in millimetres."""

    def build_tags(self, size: tuple[int, int]) -> dict[str, str | int | float]:
        """Return the tags for an upright output of `size` (width, height) pixels."""
        tags = {**self.tags, "Orientation": 1, "ExifImageWidth": size[0]}
        tags["ExifImageHeight"] = size[1]
        if self.sensor_size is not None:
            unit = _MILLIMETRES_PER_UNIT[_CENTIMETRE]
            tags["FocalPlaneResolutionUnit"] = _CENTIMETRE
            tags["FocalPlaneXResolution"] = size[0] * unit / self.sensor_size[0]
            tags["FocalPlaneYResolution"] = size[1] * unit / self.sensor_size[1]
        return tags

    def build_ifd(self, size: tuple[int, int]) -> dict[int, Any]:
        """Return `build_tags` by tag number, with the Exif IFD nested in the primary IFD."""
        exif_ifd: dict[int, Any] = {Base.ExifVersion: b"0232"}
        primary_ifd: dict[int, Any] = {IFD.Exif: exif_ifd}
        for name, value in self.build_tags(size).items():
            ifd = primary_ifd if name in PRIMARY_IFD_TAGS else exif_ifd
            ifd[Base[name]] = IFDRational(value) if isinstance(value, float) else value
        return primary_ifd

    def encode(self, size: tuple[int, int]) -> bytes:
        """Return `build_ifd` as a TIFF structure, without JPEG's `Exif` prefix."""
        exif = Image.Exif()
        exif.update(self.build_ifd(size))
        return exif.tobytes().removeprefix(b"Exif\0\0")


def parse_exif(data: bytes | None) -> ExifTags:
    """Return the tags that unshade uses from an EXIF block or a TIFF file. Never raises."""
    tags: dict[str, Any] = {}
    if not data:
        return tags
    exif = Image.Exif()
    try:
        exif.load(data)
        tags |= {name: exif[Base[name]] for name in PRIMARY_IFD_TAGS if Base[name] in exif}
        exif_ifd = exif.get_ifd(IFD.Exif)
        tags |= {tag.name: exif_ifd[tag] for tag in Base if tag in exif_ifd}
        if IFD.Interop in exif_ifd:
            tags["InteropIndex"] = exif.get_ifd(IFD.Interop).get(_INTEROP_INDEX)
    except Exception:  # Pillow raises many types
        pass  # keep the tags that precede the malformed part
    return tags


def find_exif(data: bytes | mmap, marker: bytes) -> ExifTags:
    """Parse the EXIF block that follows the first `marker` near the start of a file, if any."""
    index = data.find(marker, 0, _MAX_SEARCH_BYTES)
    return {} if index < 0 else parse_exif(data[index + len(marker) : _MAX_SEARCH_BYTES])


def get_orientation(tags: ExifTags) -> int:
    """Return the EXIF orientation, from 1 to 8. A missing or invalid one is 1."""
    orientation = _validate_tag_value(tags.get("Orientation"), int, maximum=8)
    return int(orientation or 1)


def extract_camera_exif(
    tags: ExifTags, stored_size: tuple[int, int], orientation: int
) -> CameraExif | None:
    """Return the allow-listed tags that have valid values, or None if there are none.

    Args:
        tags: The file's EXIF tags.
        stored_size: The image's width and height before `orientation` is applied.
        orientation: The EXIF orientation that the reader applies.
    """
    values = {
        name: _validate_tag_value(tags.get(name), kind) for name, kind in _CAMERA_TAG_TYPES.items()
    }
    camera_tags = {name: value for name, value in values.items() if value}
    sensor_size = _compute_sensor_size(tags, stored_size)
    if sensor_size is not None and orientation in TRANSPOSING_ORIENTATIONS:
        sensor_size = sensor_size[::-1]
    return CameraExif(camera_tags, sensor_size) if camera_tags or sensor_size else None


def _validate_tag_value(value: object, kind: type, maximum: float = _MAX_NUMBER) -> Any:
    """Return `value` as a `kind` (str, int or float), or None if it is not a plausible one."""
    if kind is str:
        text = value.partition("\0")[0].strip() if isinstance(value, str) else None
        return text and text[:_MAX_TEXT_LENGTH].encode("ascii", "replace").decode()
    number = value[0] if isinstance(value, tuple) and value else value
    if not isinstance(number, Real):
        return None
    if isinstance(number, IFDRational) and not number.denominator:
        return None
    return kind(number) if _MIN_NUMBER <= float(number) <= maximum else None


def _compute_sensor_size(tags: ExifTags, size: tuple[int, int]) -> tuple[float, float] | None:
    x_resolution = _validate_tag_value(tags.get("FocalPlaneXResolution"), float, _MAX_RESOLUTION)
    y_resolution = (
        _validate_tag_value(tags.get("FocalPlaneYResolution"), float, _MAX_RESOLUTION)
        or x_resolution
    )
    unit = _MILLIMETRES_PER_UNIT.get(
        _validate_tag_value(tags.get("FocalPlaneResolutionUnit", _INCH), int)
    )
    if x_resolution is None or unit is None:
        return None
    # The resolution refers to the recorded pixel dimensions. If the image has their aspect ratio
    # and another size, an editor resized it; with another aspect ratio, an editor cropped it.
    recorded = [
        _validate_tag_value(tags.get(name), int) for name in ("ExifImageWidth", "ExifImageHeight")
    ]
    scale = 1.0
    if all(recorded) and abs(min(recorded) * max(size) / max(recorded) - min(size)) <= 1:
        scale = max(recorded) / max(size)
    width, height = size[0] * scale * unit / x_resolution, size[1] * scale * unit / y_resolution
    low, high = _SENSOR_SIDE_RANGE_MM
    return (width, height) if low <= min(width, height) <= max(width, height) <= high else None
