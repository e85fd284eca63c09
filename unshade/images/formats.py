"""The allow-list of input formats. A file's magic number decides, never its name."""

import importlib
import re
from typing import NamedTuple

from unshade.errors import ImageError
from unshade.images.readers.failures import translate_decode_errors
from unshade.images.stored import FileData, StoredImage

_SNIFFED_BYTES = 512


class InputFormat(NamedTuple):
    """A format that unshade reads."""

    name: str
    signature: bytes
    """A regular expression that matches the start of the file."""
    suffixes: str
    reader: str
    """`module.function` in `unshade.images.readers`. The module is imported on first use."""

    def read(self, data: FileData) -> StoredImage:
        """Parse the header of a file in this format."""
        module_name, function_name = self.reader.split(".")
        module = importlib.import_module(f"unshade.images.readers.{module_name}")
        with translate_decode_errors(self.name):
            stored: StoredImage = getattr(module, function_name)(data)
        return stored


# CR2, CR3, RAF, ORF, RW2, IIQ, CRW and MRW. The TIFF reader recognises DNG, NEF, ARW, PEF and SRW.
_RAW_SIGNATURE = (
    rb"II\*\0....CR|....ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0|II\*\0....IIII|II.{4}HEAPCCDR|\0MRM"
)
_RAW_SUFFIXES = ".dng .cr2 .cr3 .crw .nef .nrw .arw .raf .orf .rw2 .pef .srw .iiq .mrw"
# TGA has no magic number. These are the valid combinations of colour map, image type and depth.
_TGA_SIGNATURE = (
    rb".(\0[\x02\x03\x0a\x0b].{5}|\x01[\x01\x02\x09\x0a].{4}[\x0f\x10\x18\x20])"
    rb".{4}(?!\0\0)..(?!\0\0)..[\x01\x08\x10\x18\x20][\0-\x3f]"
)

# The first match decides: raw files can start like TIFF, and TGA's signature is the weakest.
FORMATS = (
    InputFormat("JPEG", rb"\xff\xd8\xff", ".jpg .jpeg .jpe .jfif .mpo", "jpeg.read_jpeg"),
    InputFormat("PNG", rb"\x89PNG", ".png", "png.read_png"),
    InputFormat("camera raw", _RAW_SIGNATURE, _RAW_SUFFIXES, "raw.read_raw"),
    InputFormat("TIFF", rb"II[*+]\0|MM\0[*+]", ".tif .tiff", "tiff.read_tiff"),
    InputFormat("WebP", rb"RIFF....WEBP", ".webp", "vips.read_webp"),
    InputFormat("GIF", rb"GIF8[79]a", ".gif", "vips.read_gif"),
    InputFormat("AVIF", rb"....ftyp(....){0,8}avi[fs]", ".avif", "heif.read_avif"),
    InputFormat("HEIC", rb"....ftyp(he[iv].|m[is]f1)", ".heic .heif .hif", "heif.read_heic"),
    InputFormat("JPEG XL", rb"\xff\x0a|\0\0\0\x0cJXL ", ".jxl", "jpegxl.read_jpegxl"),
    InputFormat("BMP", rb"BM.{12}[\x0c-\x7c]\0\0\0", ".bmp", "pillow.read_bmp"),
    InputFormat("PNM", rb"P[1-6]\s", ".pgm .ppm .pbm .pnm", "pillow.read_pnm"),
    InputFormat("EXR", rb"v/1\x01", ".exr", "exr.read_exr"),
    InputFormat("Radiance HDR", rb"#\?(RADIANCE|RGBE)", ".hdr", "radiance.read_radiance"),
    InputFormat("TGA", _TGA_SIGNATURE, ".tga", "pillow.read_tga"),
)
PHOTO_SUFFIXES = frozenset(suffix for each in FORMATS for suffix in each.suffixes.split())

_UNSUPPORTED_FORMATS = {
    rb"8BPS": "a Photoshop",
    rb"%PDF": "a PDF",
    rb"(\xef\xbb\xbf)?\s*(<\?xml.*)?<svg": "an SVG",
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": "a JPEG 2000",
    rb"DDS ": "a DDS",
    rb"gimp xcf": "a GIMP",
    rb"....ftyp(isom|mp4[12]|qt  )|\x1a\x45\xdf\xa3": "a video",
}


def identify_format(data: FileData) -> InputFormat:
    """Return the format of a file's content, or raise an `ImageError` that says what it is."""
    start = data[:_SNIFFED_BYTES]
    if not start:
        raise ImageError("The file is empty. Copy or upload it again.")
    for input_format in FORMATS:
        if re.match(input_format.signature, start, re.DOTALL):
            return input_format
    for signature, name in _UNSUPPORTED_FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            raise ImageError(
                f"This is {name} file, which unshade doesn't read. Export it as PNG, TIFF or EXR."
            )
    names = ", ".join(input_format.name for input_format in FORMATS)
    raise ImageError(f"The file is not an image in a format that unshade reads: {names}.")
