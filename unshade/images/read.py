"""From a path, bytes or an in-memory image to an upright sRGB photo, or to a mask."""

import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from unshade.errors import ImageError, InputError
from unshade.images.colour import Pixels, to_depth
from unshade.images.colour_space import convert_to_srgb, resolve_colour_space
from unshade.images.exif import extract_camera_exif
from unshade.images.formats import identify_format
from unshade.images.limits import DEFAULT_LIMITS, Limits
from unshade.images.masks import compute_coverage, threshold_mask
from unshade.images.photo import Photo, Size, get_size
from unshade.images.readers.arrays import Tensor, read_array, read_tensor
from unshade.images.readers.failures import translate_decode_errors
from unshade.images.readers.pillow import read_pillow_image
from unshade.images.resample import require_same_shape, resize, shrink
from unshade.images.stored import FileData, StoredImage

Source = str | os.PathLike[str] | bytes | Pixels | Image.Image | Tensor
"""A path, a file's bytes, a PIL image, an (H, W) or (H, W, 1–4) RGB array, or a torch tensor."""

_ARRAY_FORMAT = "array"
_MAX_ENCODED_FLOAT = 1.001  # allows for rounding in the caller's arithmetic
_PIPE_CHUNK_BYTES = 1 << 20


class Header(NamedTuple):
    """An image's format and upright size."""

    format: str
    width: int
    height: int


def read_header(source: Source, limits: Limits = DEFAULT_LIMITS) -> Header:
    """Return the format and upright size, checked against `limits` without decoding any pixel.

    A path is memory-mapped, so most of a large file is never read.
    """
    format_name, stored = _open_source(source, limits, _map_file)
    return Header(format_name, *stored.upright_size)


def read_photo(
    source: Source,
    *,
    mask: Source | None = None,
    linear: bool = False,
    max_size: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Photo:
    """Decode a photo, make it upright and convert it to sRGB primaries.

    Args:
        source: The photo. Float files hold linear light. Everything else, float arrays included,
            is sRGB-encoded unless its metadata or `linear` says otherwise.
        mask: An image whose black or transparent pixels are excluded from the photo's mask, as
            are the photo's own transparent pixels.
        linear: Declares the samples to be linear light.
        max_size: Shrinks the photo so that no side is longer, in pixels.
        limits: The largest input to accept.
    """
    photo = shrink(_decode_photo(source, linear, limits), max_size)
    solved = None if photo.alpha is None else threshold_mask(photo.alpha)
    if solved is not None and not solved.any():
        raise ImageError("The image is fully transparent. Check its alpha channel.")
    if mask is not None:
        selected = threshold_mask(read_mask(mask, photo.size, limits))
        solved = selected if solved is None else solved & selected
        if not solved.any():
            raise InputError("The mask selects no visible pixel. White selects; black leaves out.")
    return replace(photo, mask=None if solved is None or solved.all() else solved)


def read_mask(source: Source, size: Size, limits: Limits = DEFAULT_LIMITS) -> Pixels:
    """Return a mask's (H, W) coverage at `size`, as uint8 or uint16 fractions of full scale."""
    format_name, stored = _open_source(source, limits, read_file)
    require_same_shape("mask", stored.upright_size, size)
    with translate_decode_errors(format_name):
        samples, alpha = stored.decode_samples()
    return resize(compute_coverage(samples, alpha), size)


def read_file(path: Path, limits: Limits) -> bytes:
    """Return the content of a file or pipe, which must be within `limits.max_bytes`."""
    try:
        byte_count = path.stat().st_size
        limits.check_bytes(byte_count)
        with path.open("rb") as file:
            chunks = [file.read(byte_count)]
            while chunk := file.read(_PIPE_CHUNK_BYTES):  # a pipe's size is reported as 0
                chunks.append(chunk)
                byte_count += len(chunk)
                limits.check_bytes(byte_count)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return b"".join(chunks)


def _map_file(path: Path, limits: Limits) -> FileData:
    if path.is_file():
        # An empty file cannot be mapped, and `read_file` reports any other failure.
        with suppress(OSError, ValueError), path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return read_file(path, limits)


def _decode_photo(source: Source, linear: bool, limits: Limits) -> Photo:
    format_name, stored = _open_source(source, limits, read_file)
    with translate_decode_errors(format_name):
        samples, alpha = stored.decode_samples()
        if format_name == _ARRAY_FORMAT and samples.dtype.kind == "f" and not linear:
            samples = _quantise_encoded_floats(samples)
        exif = stored.read_exif()
        colour_space = resolve_colour_space(stored.colour, exif, samples.shape[2])
        pixels = convert_to_srgb(samples, colour_space, linear)
    if format_name == _ARRAY_FORMAT and np.may_share_memory(pixels, samples):
        pixels = pixels.copy()  # the caller may reuse its buffer while the photo is in use
    limits.check_size(*get_size(pixels))
    camera_exif = extract_camera_exif(exif, stored.size, stored.orientation)
    return Photo(pixels, alpha, tags=stored.tags, exif=camera_exif)


def _quantise_encoded_floats(samples: Pixels) -> Pixels:
    if (samples > _MAX_ENCODED_FLOAT).any():
        raise ImageError(
            "The array has floats above 1. Divide sRGB values by 255, "
            "or pass linear=True if they are linear light."
        )
    return to_depth(np.nan_to_num(samples), np.uint16)


def _open_source(
    source: Source, limits: Limits, load_file: Callable[[Path, Limits], FileData]
) -> tuple[str, StoredImage]:
    """Return the format's name and the header, which is within `limits`."""
    if isinstance(source, str | os.PathLike | bytes):
        data = source if isinstance(source, bytes) else load_file(Path(source), limits)
        limits.check_bytes(len(data))
        input_format = identify_format(data)
        stored = input_format.read(data)
        format_name = stored.format_name or input_format.name
    elif isinstance(source, np.ndarray):
        format_name, stored = _ARRAY_FORMAT, read_array(source)
    elif isinstance(source, Tensor):
        format_name, stored = _ARRAY_FORMAT, read_tensor(source)
    elif isinstance(source, Image.Image):
        format_name = source.format or "PIL image"
        limits.check_size(*source.size)
        with translate_decode_errors(format_name):
            stored = read_pillow_image(source)
    else:
        raise InputError(
            "An image must be a path, bytes, a NumPy array, a PIL image or a torch tensor, "
            f"not {type(source).__name__}."
        )
    if min(stored.size) < 1:
        raise ImageError("The image has no pixels.")
    limits.check_size(*stored.upright_size)
    limits.check_samples(stored.sample_count)
    return format_name, stored
