"""The textures that training paints views with, sampled for each finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from unshade.errors import InputError
from unshade_training.rendering.bitmaps import decode_srgb, encode_srgb, reduce_bitmap
from unshade_training.rendering.formats import TEXTURE_SIZE, UV_PERIOD, TextureBank
from unshade_training.rendering.geometry import Array, Rng, sample_log_uniform
from unshade_training.rendering.materials import FINISHES, PHOTO, Finish
from unshade_training.rendering.palette import (
    MAX_ALBEDO,
    MIN_ALBEDO,
    sample_colour,
    sample_weighted,
)

OWN_COLOUR_PROBABILITY = 0.6  # otherwise a colour map is tinted from the finish's palette


@dataclass(frozen=True)
class BankEntry:
    """sRGB texels (None for a plain colour), their linear mean, and metres per repeat."""

    texels: Array | None
    colour: Array
    repeat_metres: float


@dataclass(frozen=True)
class TextureSampler:
    """Samples from procedural patterns, colour maps named as at ambientCG, and photos."""

    colour_maps: Sequence[Path]
    photos: Sequence[Path] = ()

    def sample_entry(self, rng: Rng, finish: Finish) -> BankEntry:
        """Sample one texture, or a plain colour, in the proportions of `finish.textures`."""
        weights = {key: w for key, w in finish.textures.items() if key != PHOTO or self.photos}
        source, colour = sample_weighted(rng, weights), sample_colour(rng, finish.palette)
        # A whole number of repeats per UV_PERIOD leaves no seam where uv wraps.
        repeat_count = round(UV_PERIOD / sample_log_uniform(rng, *finish.repeat_metres))
        if source is None:
            return BankEntry(None, colour, UV_PERIOD / repeat_count)
        if isinstance(source, str):
            photo = _read_bitmap(self.photos[int(rng.integers(len(self.photos)))])
            texture = _scale_to_albedo(_resize_to_bank(photo)[::-1])
        elif isinstance(source, tuple):
            texture = self._sample_colour_map(rng, source, colour)
        else:
            texture = source(rng, colour)
        texture = texture.clip(MIN_ALBEDO, MAX_ALBEDO)
        mean = texture[::3, ::3].mean((0, 1), dtype=float)
        return BankEntry(encode_srgb(texture), mean, UV_PERIOD / repeat_count)

    def _sample_colour_map(self, rng: Rng, prefixes: tuple[str, ...], colour: Array) -> Array:
        paths = [p for p in self.colour_maps if p.name.startswith(prefixes)] or self.colour_maps
        # Larger files are sharper, so they are sampled more often.
        path = sample_weighted(rng, {path: float(path.stat().st_size) for path in paths})
        pixels = _read_bitmap(path)
        if min(pixels.shape[:2]) < TEXTURE_SIZE:  # a crop, which tiles only when mirrored
            padding = [(0, pixels.shape[0]), (0, pixels.shape[1]), (0, 0)]
            pixels = np.pad(pixels, padding, "symmetric")
        texture = _scale_to_albedo(np.rot90(_resize_to_bank(pixels), int(rng.integers(2))))
        if rng.random() < OWN_COLOUR_PROBABILITY:
            return texture
        texture **= rng.uniform(0.7, 1.5)
        texture /= texture[::3, ::3].mean((0, 1))
        return np.asarray(colour.astype(np.float32) * (texture + texture[..., 1:2]) / 2)


def _read_bitmap(path: Path) -> Array:
    try:
        with Image.open(path) as image:
            return reduce_bitmap(image, TEXTURE_SIZE)
    except OSError as error:
        raise InputError(f"Cannot read the texture {path}: {error}.") from None


def _resize_to_bank(pixels: Array) -> Array:
    return np.asarray(Image.fromarray(pixels).resize((TEXTURE_SIZE, TEXTURE_SIZE)))


def _scale_to_albedo(pixels: Array) -> Array:
    return np.asarray(decode_srgb(pixels) * (MAX_ALBEDO - MIN_ALBEDO) + MIN_ALBEDO)


def assemble_texture_bank(entries: Sequence[BankEntry]) -> TextureBank:
    """Pack `entries`, which lists equally many for each of FINISHES, finish by finish."""
    texels: list[Array] = []
    rows = []
    for entry in entries:
        rows.append(
            [-1 if entry.texels is None else len(texels), *entry.colour, entry.repeat_metres]
        )
        if entry.texels is not None:
            texels.append(entry.texels)
    return TextureBank(np.stack(texels), np.array(rows, np.float32).reshape(len(FINISHES), -1, 5))
