"""What every reader returns: an image as its file stores it, with decoding deferred."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from mmap import mmap
from typing import BinaryIO, cast

import numpy as np

from unshade.errors import ImageError
from unshade.images.colour import Pixels, to_depth, to_fraction
from unshade.images.colour_space import ColourMetadata
from unshade.images.exif import TRANSPOSING_ORIENTATIONS, ExifTags
from unshade.images.photo import Size
from unshade.utils.strips import iterate_strips

TAG_PREFIX = "unshade:"

FileData = bytes | mmap
"""A file's content. It is memory-mapped when only the header is needed."""


@dataclass(frozen=True)
class StoredImage:
    """A file's header, and functions that decode the rest."""

    size: Size
    """Before `orientation` is applied."""
    decode: Callable[[], Pixels]
    """Returns (H, W) or (H, W, C) samples: grey, RGB or CMYK, then alpha if there is any."""
    sample_count: int = 0
    """How many values `decode` allocates, in formats that can store more than the image."""
    orientation: int = 1
    """As in EXIF."""
    is_cmyk: bool = False
    white_level: int | None = None
    """The full scale of integer samples, if it isn't their type's maximum: 4095 for 12 bits."""
    is_premultiplied: bool = False
    ignores_zero_alpha: bool = False
    """Whether an alpha channel that is 0 everywhere means that the channel is unused."""
    colour: ColourMetadata = field(default_factory=ColourMetadata)
    tags: Mapping[str, str] = field(default_factory=dict)
    read_exif: Callable[[], ExifTags] = dict
    format_name: str | None = None
    """Set if the content is in another format than the magic number says."""

    @property
    def upright_size(self) -> Size:
        return self.size[::-1] if self.orientation in TRANSPOSING_ORIENTATIONS else self.size

    def decode_samples(self) -> tuple[Pixels, Pixels | None]:
        """Return upright colour (H, W, C) and straight alpha (H, W): uint8, uint16 or float32."""
        samples = _normalise_depth(np.atleast_3d(self.decode()), self.white_level)
        samples = apply_orientation(samples, self.orientation)
        channel_count = 4 if self.is_cmyk else 3 if samples.shape[2] >= 3 else 1
        colour = samples[..., :channel_count]
        if samples.shape[2] == channel_count:
            return colour, None
        alpha = samples[..., channel_count].copy()
        if alpha.dtype.kind == "f":
            alpha = np.nan_to_num(alpha, copy=False).clip(0, 1)
        if self.ignores_zero_alpha and not alpha.any():
            return colour, None
        return _unpremultiply_alpha(colour, alpha) if self.is_premultiplied else colour, alpha


def apply_orientation(samples: Pixels, orientation: int) -> Pixels:
    """Return an upright view of (H, W, …) samples that are stored in an EXIF orientation."""
    if orientation in TRANSPOSING_ORIENTATIONS:
        samples = samples.swapaxes(0, 1)
    row_step = -1 if orientation in (3, 4, 7, 8) else 1
    column_step = -1 if orientation in (2, 3, 6, 7) else 1
    return samples[::row_step, ::column_step]


def extract_tags(metadata: Mapping[str, object]) -> dict[str, str]:
    """Return the entries that unshade wrote, without their prefix."""
    return {
        name.removeprefix(TAG_PREFIX): str(text)
        for name, text in metadata.items()
        if name.startswith(TAG_PREFIX)
    }


def open_stream(data: FileData) -> BinaryIO:
    """Return a seekable stream at the start of `data`, without copying it."""
    if isinstance(data, bytes):
        return io.BytesIO(data)
    data.seek(0)
    return cast(BinaryIO, data)


def _normalise_depth(samples: Pixels, white_level: int | None) -> Pixels:
    if samples.dtype.kind == "b":
        return samples * np.uint8(255)
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):  # infinities are replaced later
            return samples.astype(np.float32, copy=False)
    if samples.dtype.kind != "u" or (samples.itemsize > 2 and white_level is None):
        raise ImageError(
            f"The image's samples are {samples.dtype}, whose white level is unknown. "
            "Convert them to uint8, uint16 or float."
        )
    if white_level in (None, np.iinfo(samples.dtype).max) and samples.itemsize <= 2:
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)
    scaled = np.empty(samples.shape, np.uint16)
    for rows in iterate_strips(samples.shape):
        scaled[rows] = to_depth(samples[rows] / np.float32(white_level), np.uint16)
    return scaled


def _unpremultiply_alpha(colour: Pixels, alpha: Pixels) -> Pixels:
    """Divide by alpha where it isn't 0. Integer results are 16-bit, to add no rounding error."""
    straight = np.empty(colour.shape, np.float32 if colour.dtype.kind == "f" else np.uint16)
    for rows in iterate_strips(colour.shape):
        divisor = np.where(alpha[rows] > 0, to_fraction(alpha[rows]), np.float32(1))
        with np.errstate(over="ignore"):
            quotient = to_fraction(colour[rows]) / divisor[..., None]
        straight[rows] = to_depth(quotient, straight.dtype)
    return straight
