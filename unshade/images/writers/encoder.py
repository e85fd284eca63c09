"""The interface of the encoders, and the description of the image that they write."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
import pyvips

from unshade.images.colour import Pixels, to_depth, to_linear, to_srgb
from unshade.images.exif import CameraExif
from unshade.images.photo import Size

STRIP_ROWS = 64
"""Fixed, so that a file's bytes don't depend on the thread count or on the caller's strips."""


class Writable(Protocol):
    """A binary file or stream. It need not be seekable."""

    def write(self, data: bytes, /) -> object: ...


@dataclass(frozen=True)
class OutputImage:
    """The validated parameters of an `ImageWriter`, with the format's sample type."""

    size: Size
    dtype: type[np.generic]
    channel_count: int
    alpha: Pixels | None
    tags: Mapping[str, str]
    exif: CameraExif | None
    is_data: bool
    quality: int | None

    @property
    def sample_count(self) -> int:
        """Samples per pixel, including alpha."""
        return self.channel_count + (self.alpha is not None)

    def convert_strip(self, rows: slice, pixels: Pixels) -> Pixels:
        """Return the (rows, W, `sample_count`) samples to store for the pixels of `rows`."""
        pixels = np.atleast_3d(pixels)
        expected_shape = (rows.stop - rows.start, self.size[0], self.channel_count)
        if pixels.shape != expected_shape:
            raise ValueError(f"The strip's shape is {pixels.shape}, expected {expected_shape}.")
        if self.dtype is np.float32 and not self.is_data:
            samples = to_linear(pixels)
        elif pixels.dtype.kind == "f" and not self.is_data:
            samples = to_srgb(pixels, self.dtype)
        else:
            samples = to_depth(pixels, self.dtype)
        if self.alpha is not None:
            samples = np.dstack([samples, to_depth(self.alpha[rows], self.dtype)])
        return np.ascontiguousarray(samples)


class Encoder[EncodedStrip](ABC):
    """Writes one image to `file` from strips of `STRIP_ROWS` rows."""

    def __init__(self, file: Writable, image: OutputImage) -> None:
        self.file, self.image = file, image

    @abstractmethod
    def encode_strip(self, samples: Pixels) -> EncodedStrip:
        """Encode a (rows, W, `sample_count`) strip. Called on several threads, in any order."""

    @abstractmethod
    def write_strip(self, strip: EncodedStrip) -> None:
        """Take the results of `encode_strip`, from top to bottom."""

    @abstractmethod
    def finish(self) -> None:
        """Write the rest of the file."""


class BufferingEncoder(Encoder[Pixels]):
    """Collects the strips in `samples`, for libraries that need the whole image."""

    def __init__(self, file: Writable, image: OutputImage) -> None:
        super().__init__(file, image)
        self.samples = np.empty((image.size[1], image.size[0], image.sample_count), image.dtype)
        self._row_count = 0

    def encode_strip(self, samples: Pixels) -> Pixels:
        return samples

    def write_strip(self, strip: Pixels) -> None:
        self.samples[self._row_count : self._row_count + len(strip)] = strip
        self._row_count += len(strip)


@cache
def load_srgb_profile() -> bytes:
    """Return libvips's compact sRGB ICC profile."""
    return bytes(pyvips.Operation.call("profile_load", "srgb"))
