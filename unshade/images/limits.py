"""Limits on the size of an input."""

from dataclasses import dataclass

from unshade.choices import MAX_MB, MAX_MEGAPIXELS
from unshade.errors import InputError, LimitError

MAX_SIDE = 65_500  # JPEG's own limit; it keeps one row of any image small
_MAX_CHANNELS = 5  # CMYK and alpha


@dataclass(frozen=True)
class Limits:
    """The largest file, in bytes, and the largest image, in pixels, to accept."""

    max_bytes: int = MAX_MB * 1_000_000
    max_pixels: int = MAX_MEGAPIXELS * 1_000_000

    def __post_init__(self) -> None:
        for name in ("max_bytes", "max_pixels"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be a positive number.")

    def check_bytes(self, byte_count: int) -> None:
        """Raise `LimitError` if a file of `byte_count` bytes is too large."""
        if byte_count > self.max_bytes:
            raise LimitError(
                f"The file is over the limit of {self.max_bytes / 1e6:g} MB. "
                "Save it smaller, or raise the limit."
            )

    def check_size(self, width: int, height: int) -> None:
        """Raise `LimitError` if an image's area or longer side is too large."""
        if width * height > self.max_pixels:
            raise LimitError(
                f"The image is {width}×{height} ({width * height / 1e6:.1f} MP), over the limit "
                f"of {self.max_pixels / 1e6:g} MP. Shrink it, or raise the limit."
            )
        if max(width, height) > MAX_SIDE:
            raise LimitError(
                f"The image is {width}×{height}, over the limit of {MAX_SIDE} pixels a side. "
                "Shrink or crop it."
            )

    def check_samples(self, sample_count: int) -> None:
        """Raise `LimitError` if decoding would allocate too many values besides the image."""
        if sample_count > _MAX_CHANNELS * self.max_pixels:
            raise LimitError(
                f"With all its channels and parts, the file is over the limit of "
                f"{self.max_pixels / 1e6:g} MP. Save the image alone, as RGB or RGBA."
            )


DEFAULT_LIMITS = Limits()
# Layer files are far larger than their photo, which has passed its own limits already.
LAYER_LIMITS = Limits(max_bytes=4_000_000_000, max_pixels=250_000_000)
