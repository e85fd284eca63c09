"""Encoding images. A file gets pixels, colour space, our own tags and, on request, camera EXIF."""

import io
import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np

from unshade.choices import DEFAULT_QUALITY, SUFFIXES, Format
from unshade.errors import InputError
from unshade.images.colour import Pixels
from unshade.images.exif import CameraExif
from unshade.images.photo import Photo, Size
from unshade.images.stored import TAG_PREFIX
from unshade.images.writers.encoder import STRIP_ROWS, Encoder, OutputImage, Writable
from unshade.images.writers.exr import ExrEncoder
from unshade.images.writers.lossy import JpegEncoder, WebpEncoder
from unshade.images.writers.png import PngEncoder
from unshade.images.writers.tiff import TiffEncoder
from unshade.utils.cpus import count_available_cpus
from unshade.utils.files import write_atomically

SAMPLE_TYPES: dict[Format, type[np.generic]] = {
    "png": np.uint16,
    "png8": np.uint8,
    "tiff": np.float32,
    "exr": np.float32,
    "jpeg": np.uint8,
    "webp": np.uint8,
}
_ENCODERS: dict[Format, type[Encoder[Any]]] = {
    "png": PngEncoder,
    "png8": PngEncoder,
    "tiff": TiffEncoder,
    "exr": ExrEncoder,
    "jpeg": JpegEncoder,
    "webp": WebpEncoder,
}
_MAX_THREADS = 8  # memory bandwidth limits the speed beyond this
_SUFFIX_ALIASES = {".tiff": ".tif", ".jpeg": ".jpg"}


class ImageWriter:
    """Encodes an image strip by strip on a thread pool. Use it as a context manager.

    PNG and TIFF are streamed: at most two strips per thread are in memory. Integer formats are
    sRGB-encoded and clip at white; TIFF and EXR are linear float. The bytes depend neither on the
    thread count nor on the height of the caller's strips.

    Args:
        file: Any object with a `write(bytes)` method. Only the calling thread calls it.
        size: The width and height in pixels.
        format: The output format.
        channel_count: 3 for RGB, 1 for grey.
        alpha: (H, W) straight alpha.
        tags: Text to store as `unshade:<name>`. The lossy formats omit it.
        exif: The camera and lens to embed, adjusted to `size`.
        is_data: Store the values with no transfer function and no profile, as for normals, depth
            or a mask. Integer formats map 0–1 to their full range; float formats keep any value.
        quality: From 1 to 100, for the lossy formats only.
    """

    def __init__(
        self,
        file: Writable,
        size: Size,
        format: Format = "png",
        *,
        channel_count: int = 3,
        alpha: Pixels | None = None,
        tags: Mapping[str, str] | None = None,
        exif: CameraExif | None = None,
        is_data: bool = False,
        quality: int | None = None,
    ) -> None:
        require_format(format, quality=quality)
        self._image = OutputImage(
            size=size,
            dtype=SAMPLE_TYPES[format],
            channel_count=channel_count,
            alpha=alpha,
            tags={TAG_PREFIX + name: text for name, text in (tags or {}).items()},
            exif=exif,
            is_data=is_data,
            quality=quality or DEFAULT_QUALITY.get(format),
        )
        self._encoder = _ENCODERS[format](file, self._image)
        self._thread_count = min(count_available_cpus(), _MAX_THREADS)
        self._pool = ThreadPoolExecutor(self._thread_count)
        self._pending: deque[Future[Any]] = deque()
        self._parts: list[Pixels] = []
        self._submitted_rows = 0

    def write(self, pixels: Pixels) -> None:
        """Append a copy of (rows, W, 3) or (rows, W) sRGB codes or linear floats."""
        while len(pixels):
            rows = self._get_next_rows()
            missing_rows = rows.stop - rows.start - sum(map(len, self._parts))
            if missing_rows == 0:
                raise ValueError(f"More rows were written than the height of {rows.stop}.")
            self._parts.append(pixels[:missing_rows].copy())
            pixels = pixels[missing_rows:]
            if len(self._parts[-1]) == missing_rows:
                self._submit_parts()

    def write_all(self, strips: Callable[[slice], Pixels] | Iterable[Pixels]) -> None:
        """Write the whole image from an iterable of strips, or from a function of a row slice.

        The function is called on the thread pool, so its work is parallel too.
        """
        if callable(strips):
            while self._submitted_rows < self._image.size[1]:
                self._submit(strips)
        else:
            for strip in strips:
                self.write(strip)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._finish()
        finally:
            self._pool.shutdown(cancel_futures=True)

    def _get_next_rows(self) -> slice:
        top = self._submitted_rows
        return slice(top, min(top + STRIP_ROWS, self._image.size[1]))

    def _submit_parts(self) -> None:
        parts, self._parts = self._parts, []
        self._submit(lambda _: parts[0] if len(parts) == 1 else np.concatenate(parts))

    def _submit(self, get_pixels: Callable[[slice], Pixels]) -> None:
        rows = self._get_next_rows()
        self._submitted_rows = rows.stop
        self._pending.append(self._pool.submit(self._encode_strip, rows, get_pixels))
        self._write_pending(max_remaining=2 * self._thread_count - 1)

    def _encode_strip(self, rows: slice, get_pixels: Callable[[slice], Pixels]) -> Any:
        return self._encoder.encode_strip(self._image.convert_strip(rows, get_pixels(rows)))

    def _write_pending(self, max_remaining: int) -> None:
        while len(self._pending) > max_remaining:
            self._encoder.write_strip(self._pending.popleft().result())

    def _finish(self) -> None:
        if self._submitted_rows < (height := self._image.size[1]):
            raise ValueError(f"Fewer rows were written than the height of {height}.")
        self._write_pending(max_remaining=0)
        self._encoder.finish()


def encode_photo(
    photo: Photo,
    format: Format = "png",
    *,
    quality: int | None = None,
    keep_metadata: bool = False,
    is_data: bool = False,
) -> bytes:
    """Return the file's bytes for a photo whose pixels are (H, W, 3), or (H, W) for grey.

    `keep_metadata` embeds `photo.exif`. See `ImageWriter` for the other parameters.
    """
    file = io.BytesIO()
    with ImageWriter(
        file,
        photo.size,
        format,
        channel_count=np.atleast_3d(photo.pixels).shape[2],
        alpha=photo.alpha,
        tags=photo.tags,
        exif=photo.exif if keep_metadata else None,
        is_data=is_data,
        quality=quality,
    ) as writer:
        writer.write_all(photo.pixels.__getitem__)
    return file.getvalue()


def save_photo(
    photo: Photo,
    path: str | os.PathLike[str],
    format: Format | None = None,
    *,
    quality: int | None = None,
    keep_metadata: bool = False,
    is_data: bool = False,
) -> None:
    """Write `encode_photo`'s result atomically. The format defaults to that of `path`'s suffix."""
    format = get_format(Path(path), format)
    data = encode_photo(
        photo, format, quality=quality, keep_metadata=keep_metadata, is_data=is_data
    )
    write_atomically(Path(path), data)


def require_format(
    format: str, allowed: Collection[str] = tuple(SUFFIXES), *, quality: int | None = None
) -> None:
    """Raise `InputError` unless `format` is in `allowed` and `quality` is valid for it."""
    if format not in allowed:
        raise InputError(f"format must be one of {', '.join(allowed)}, not {format!r}.")
    if quality is not None and format not in DEFAULT_QUALITY:
        lossy_formats = " and ".join(DEFAULT_QUALITY)
        raise InputError(f"quality applies only to {lossy_formats}, and the format is {format}.")
    if quality is not None and quality not in range(1, 101):
        raise InputError(f"quality must be an integer from 1 to 100, not {quality!r}.")


def get_format(path: Path, format: Format | None = None) -> Format:
    """Return `format` if `path`'s suffix matches it, or the suffix's format if it is None."""
    if format is not None:
        require_format(format)
    suffix = _SUFFIX_ALIASES.get(path.suffix.lower(), path.suffix.lower())
    candidates = {name: SUFFIXES[name] for name in SUFFIXES if format in (None, name)}
    for name, expected_suffix in candidates.items():
        if expected_suffix == suffix:
            return name
    suffixes = " or ".join(dict.fromkeys(candidates.values()))
    raise InputError(f"Cannot write {path.name}: the name must end in {suffixes}.")
