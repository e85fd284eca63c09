import io

import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from tests.support.files import CLEAN, encode_heic
from tests.support.format_variants import DNG_MOSAIC, PRIVATE_TEXT, create_exif, encode_dng
from tests.support.images import encode_image
from unshade.choices import SUFFIXES
from unshade.images import encode_photo, read_photo


def read_tags(data, format):
    if format == "exr":
        header = OpenEXR.File(io.BytesIO(data)).header()
        return {name.removeprefix("Exif:"): value for name, value in header.items()}
    if format == "tiff":
        tags = {tag.name: tag.value for tag in tifffile.TiffFile(io.BytesIO(data)).pages[0].tags}
        nested = tags.get("ExifTag", {})
        return tags | {k: v[0] / v[1] if isinstance(v, tuple) else v for k, v in nested.items()}
    exif = Image.open(io.BytesIO(data)).getexif()
    return {Base(tag).name: value for tag, value in {**exif, **exif.get_ifd(IFD.Exif)}.items()}


@pytest.mark.parametrize("format", SUFFIXES)
def test_keep_metadata_writes_the_camera_for_the_output_size(format):
    photo = read_photo(encode_image(CLEAN, "jpeg", exif=create_exif(orientation=6)), max_size=32)
    data = encode_photo(photo, format, keep_metadata=True)
    tags = read_tags(data, format)

    assert (tags["Make"], tags["Model"], tags["LensModel"]) == ("Acme", "A1", "24.5mm f/2")
    assert (float(tags["FocalLength"]), tags["FocalLengthIn35mmFilm"]) == (24.5, 26)
    assert tags["Orientation"] == 1
    assert tags["FocalPlaneResolutionUnit"] == 3  # 24×32 pixels on 2.4×3.2 cm
    assert float(tags["FocalPlaneXResolution"]) == pytest.approx(10)
    assert float(tags["FocalPlaneYResolution"]) == pytest.approx(10)
    assert PRIVATE_TEXT.encode() not in data and "GPSInfo" not in tags
    restored = read_photo(data).exif
    assert restored.tags == photo.exif.tags
    assert restored.sensor_size == pytest.approx((24, 32))


@pytest.mark.parametrize("format", SUFFIXES)
def test_encode_photo_omits_exif_by_default(format):
    data = encode_photo(read_photo(encode_image(CLEAN, "jpeg", exif=create_exif())), format)
    assert b"Acme" not in data and "FocalLength" not in read_tags(data, format)


@pytest.mark.parametrize("format", ["png", "webp", "avif", "tiff", "heic"])
def test_read_photo_reads_exif_from_each_container(format):
    exif = create_exif()
    data = (
        encode_heic(CLEAN, exif=exif)
        if format == "heic"
        else encode_image(CLEAN, format, exif=exif)
    )
    camera = read_photo(data).exif
    assert (camera.tags["Model"], camera.tags["FocalLength"]) == ("A1", 24.5)


def test_read_photo_reads_the_camera_of_a_raw_file():
    assert read_photo(encode_dng(DNG_MOSAIC)).exif.tags["Make"] == "Synthetic"


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [(CLEAN[::2, ::2], (32, 24)), (np.rot90(CLEAN), (24, 32)), (CLEAN[:20, :20], (10, 10))],
    ids=["resized", "rotated", "cropped"],
)
def test_sensor_size_accounts_for_an_editor_that_left_the_exif_unchanged(pixels, expected):
    exif = create_exif(ExifImageWidth=64, ExifImageHeight=48)
    photo = read_photo(encode_image(pixels, "jpeg", exif=exif))
    assert photo.exif.sensor_size == pytest.approx(expected)


def test_read_photo_drops_invalid_exif_values():
    exif = create_exif(99, FocalLength=IFDRational(1, 0), FocalPlaneXResolution=IFDRational(0))
    photo = read_photo(encode_image(CLEAN, "png", exif=exif))
    assert photo.size == (64, 48)
    assert "FocalLength" not in photo.exif.tags and photo.exif.sensor_size is None
