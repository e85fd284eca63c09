"""Procedural albedo patterns. Each returns a tileable (SIZE, SIZE, 3) linear texture."""

import string
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from unshade_training.rendering.bitmaps import decode_srgb, encode_srgb
from unshade_training.rendering.formats import TEXTURE_SIZE as SIZE
from unshade_training.rendering.geometry import (
    Array,
    Rng,
    create_fractal_noise,
    create_noise,
    sample_log_uniform,
)
from unshade_training.rendering.palette import sample_colour

Pattern = Callable[[Rng, Array], Array]
"""Creates a texture, given its linear base colour."""


def _sample_ink(rng: Rng, colour: Array) -> Array:
    if rng.random() < 0.35:
        return colour * sample_log_uniform(rng, 0.4, 1.7)
    return sample_colour(rng, "any")


def _blend_ink(base: Array, ink: Array, coverage: Array) -> Array:
    base, ink = base.astype(np.float32, copy=False), ink.astype(np.float32)
    return np.asarray(base + (ink - base) * coverage[..., None], np.float32)


def _modulate_colour(colour: Array, log_gain: Array) -> Array:
    return np.asarray(colour.astype(np.float32) * np.exp(log_gain, dtype=np.float32)[..., None])


def _sample_word(rng: Rng) -> str:
    word = "".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 10)))
    return word.upper() if rng.random() < 0.3 else word


def _sample_stroke(rng: Rng, start: Array, length: float, curvature: float) -> list[float]:
    heading = rng.uniform(0, 7) + np.cumsum(rng.normal(rng.normal(0, curvature / 3), curvature, 20))
    path = np.cumsum([np.cos(heading), np.sin(heading)], axis=1).T * length / 20
    return list((path + start).ravel().tolist())


def create_stripes(rng: Rng, colour: Array) -> Array:
    """Stripes, or plaid when they cross."""
    position = np.linspace(0, rng.integers(2, 14), SIZE, endpoint=False)
    band = np.tile(colour.astype(np.float32), (SIZE, 1))
    for _ in range(rng.integers(1, 4)):
        band[(position + rng.random()) % 1 < rng.uniform(0.06, 0.5)] = _sample_ink(rng, colour)
    texture = np.tile(band, (SIZE, 1, 1))
    transposed = texture.swapaxes(0, 1)
    return [texture, transposed, (texture + transposed) / 2][int(rng.integers(3))]


def create_blotches(rng: Rng, colour: Array) -> Array:
    """Florals, damasks and dabs of paint."""
    texture, sigma, is_mirrored = colour, sample_log_uniform(rng, 4, 24), rng.random() < 0.5
    size = SIZE // 2 if is_mirrored else SIZE
    for _ in range(rng.integers(1, 4)):
        field = create_noise(rng, (size, size), sigma * rng.uniform(0.6, 1.2))
        if is_mirrored:
            field = (field + field[::-1] + field[:, ::-1] + field[::-1, ::-1]) / 2
        shape = field - rng.uniform(0, 1.2) if rng.random() < 0.7 else 0.2 - np.abs(field)
        sharpness = sigma * (1.5 if rng.random() < 0.85 else 0.1)
        texture = _blend_ink(texture, _sample_ink(rng, colour), np.clip(shape * sharpness, 0, 1))
    return np.tile(texture, (2, 2, 1)) if is_mirrored else texture


def create_motif(rng: Rng, colour: Array) -> Array:
    """A small figure, mirrored and repeated, as on wallpaper and upholstery."""
    size, texture = int(rng.choice([16, 32, 64])), colour
    for _ in range(rng.integers(1, 3)):
        field = create_noise(rng, (size, size), size * rng.uniform(0.06, 0.2))
        field = (field + field.T) / 1.4 if rng.random() < 0.5 else field
        shape = field - rng.uniform(0, 1) if rng.random() < 0.5 else 0.4 - np.abs(field)
        texture = _blend_ink(texture, _sample_ink(rng, colour), np.clip(6 * shape, 0, 1))
    return np.pad(texture, ((0, SIZE - size), (0, SIZE - size), (0, 0)), "symmetric")


def create_artwork(rng: Rng, colour: Array) -> Array:
    """Shapes, pen strokes and lettering."""
    texture = colour
    for _ in range(rng.integers(1, 5)):
        mask = Image.new("L", (SIZE, SIZE))
        draw, primitive = ImageDraw.Draw(mask), rng.integers(5)
        size = sample_log_uniform(rng, 20, 140)
        for start in rng.uniform(-20, SIZE, (rng.integers(2, 4 + int(600 / size)), 2)):
            bounds = [*start, *(start + size * rng.uniform(0.4, 1.6, 2))]
            if primitive == 0:
                draw.ellipse(bounds, 255)
            elif primitive == 1:
                draw.rectangle(bounds, 255)
            elif primitive == 2:
                draw.polygon((rng.normal(0, size, (4, 2)) + start).ravel().tolist(), 255)
            elif primitive == 3:
                draw.line(_sample_stroke(rng, start, 2.5 * size, 0.35), 255, 1 + int(size / 14))
            else:
                font = ImageFont.load_default(int(size))
                draw.text((start[0] - size, start[1]), _sample_word(rng), 255, font)
        texture = _blend_ink(texture, _sample_ink(rng, colour), np.asarray(mask, np.float32) / 255)
    return texture


def create_text(rng: Rng, colour: Array) -> Array:
    """Lines of print."""
    mask, top = Image.new("L", (SIZE, SIZE)), 0
    while top < SIZE - 20:
        height = int(rng.choice([14, 14, 18, 24, 44]))
        line = " ".join(_sample_word(rng) for _ in range(rng.integers(2, 12)))
        ImageDraw.Draw(mask).text((16, top), line, 255, ImageFont.load_default(height))
        top += int(height * rng.choice([1.3, 1.3, 3]))
    ink = sample_colour(rng, "black" if rng.random() < 0.7 else "any")
    return _blend_ink(colour, ink, np.asarray(mask, np.float32)[::-1] / 255)


def create_painting(rng: Rng, colour: Array) -> Array:
    """Shapes under translucent washes."""
    washes = 0.4 * create_noise(rng, (SIZE, SIZE), 24) + 0.15 * create_noise(rng, (SIZE, SIZE), 3)
    return _modulate_colour(
        np.sqrt(create_blotches(rng, colour) * create_artwork(rng, colour)), washes
    )


def create_brush_strokes(rng: Rng, colour: Array) -> Array:
    """Oil paint: strokes of decreasing width, whose colours follow a smooth composition."""
    composition = colour
    for _ in range(4):
        field = create_fractal_noise(rng, SIZE // 8, 2)
        composition = _blend_ink(
            composition, sample_colour(rng, "fabric"), (2 * field - 0.5).clip(0, 1)
        )
    image = Image.fromarray(encode_srgb(composition)).resize((SIZE, SIZE))
    draw, width, spread = ImageDraw.Draw(image), rng.uniform(8, 24), rng.uniform(0.1, 0.45)
    for scale in (1, 0.5, 0.25):
        for start in rng.uniform(0, SIZE, (int(rng.uniform(60, 160) / scale), 2)):
            paint = composition[int(start[1] / 8), int(start[0] / 8)]
            paint = encode_srgb(paint * np.exp(rng.normal(0, spread) + rng.normal(0, 0.1, 3)))
            path = _sample_stroke(rng, start, 5 * width * scale, 0.12)
            draw.line(path, tuple(paint.tolist()), int(width * scale))
    return decode_srgb(np.asarray(image))


def create_speckle(rng: Rng, colour: Array) -> Array:
    """Carpet pile, granite and weave."""
    grain = create_noise(rng, (SIZE, SIZE), rng.uniform(0.6, 2.6))
    return _modulate_colour(colour, grain * sample_log_uniform(rng, 0.04, 0.45))


def create_mottle(rng: Rng, colour: Array) -> Array:
    """Variation in lightness and hue at every scale, as on leaves, fruit and stone."""
    hue = create_fractal_noise(rng, SIZE, 1.5)[..., None] * rng.normal(0, 0.12, 3).astype("f4")
    lightness = create_fractal_noise(rng, SIZE, rng.uniform(0.6, 1.3)) * rng.uniform(0.05, 0.3)
    return _modulate_colour(colour * np.exp(hue), lightness)


def create_skin(rng: Rng, colour: Array) -> Array:
    """Skin with red patches, freckles and tufts of dark hair."""
    redness = (create_noise(rng, (SIZE, SIZE), 18) - 1).clip(0, 0.5) * 2
    texture = _blend_ink(colour, colour * [0.85, 0.45, 0.5], redness)
    freckles = (create_noise(rng, (SIZE, SIZE), 1.5) - rng.uniform(1.8, 3)).clip(0, 1)
    mask = Image.new("L", (SIZE, SIZE))
    draw = ImageDraw.Draw(mask)
    for centre in rng.uniform(0, SIZE, (rng.integers(4, 14), 2)):
        direction = rng.normal(0, 6, 2)
        for root in rng.normal(centre, [16, 3], (150, 2)):
            draw.line([*root, *(root + direction + rng.normal(0, 2, 2))], 230)
    hair = sample_colour(rng, "wood") * 0.2
    return _blend_ink(
        _blend_ink(texture, colour * 0.4, freckles), hair, np.asarray(mask, "f4") / 255
    )


def _create_bond(rng: Rng, row_count: int, column_count: int, spread: float) -> tuple[Array, Array]:
    """Return each cell's log brightness and the mask of joints, for bricks, tiles or boards."""
    y, x = np.mgrid[:SIZE, :SIZE]
    row, joint_width = y * row_count // SIZE, rng.integers(1, 4)
    x = (x + (rng.integers(SIZE, size=row_count)[row] if row_count != column_count else 0)) % SIZE
    joints = y * row_count % SIZE < row_count * joint_width
    joints |= x * column_count % SIZE < column_count * joint_width
    return rng.normal(0, spread, (row_count, column_count))[row, x * column_count // SIZE], joints


def create_tiles(rng: Rng, colour: Array) -> Array:
    """Square or oblong tiles with grout."""
    row_count = int(rng.choice([3, 4, 6, 8, 12, 16]))
    column_count = row_count // int(rng.choice([1, 1, 2]))
    levels, joints = _create_bond(rng, row_count, column_count, rng.random() ** 3 / 2)
    mottle = create_noise(rng, (SIZE, SIZE), 6) * rng.uniform(0, 0.1)
    grout = (sample_colour(rng, "stone") + colour / 2) / 1.5
    return _blend_ink(_modulate_colour(colour, levels + mottle), grout, joints)


def create_wood_grain(rng: Rng, colour: Array) -> Array:
    """Fibres along u."""
    fibres = create_noise(rng, (SIZE, SIZE), (0.9, 28)) + create_noise(rng, (SIZE, SIZE), (5, 50))
    contrast = np.array([0.85, 1, 1.15], np.float32) * rng.uniform(0.03, 0.18)
    return np.asarray(colour.astype(np.float32) * np.exp(fibres[..., None] * contrast))


def create_planks(rng: Rng, colour: Array) -> Array:
    """Floorboards."""
    levels, joints = _create_bond(rng, int(rng.integers(7, 20)), 2, rng.uniform(0.04, 0.28))
    return _modulate_colour(create_wood_grain(rng, colour), levels - joints * rng.uniform(0, 1))
