"""Distributions of linear albedo, weighted about as colours occur in real scenes."""

import colorsys
from collections.abc import Callable

import numpy as np

from unshade_training.rendering.geometry import Array, Rng, sample_log_uniform

MIN_ALBEDO, MAX_ALBEDO = 0.015, 0.88

# Steel and aluminium, dark steel, gold and brass, copper.
_METALS = np.array([[0.7, 0.7, 0.72], [0.35, 0.35, 0.36], [0.85, 0.6, 0.25], [0.8, 0.42, 0.28]])


def _convert_hsv(hue: float, saturation: float, value: float) -> Array:
    return np.clip(colorsys.hsv_to_rgb(hue % 1, saturation, value), MIN_ALBEDO, MAX_ALBEDO)


def _sample_white(rng: Rng) -> Array:
    return _convert_hsv(rng.normal(0.11, 0.02), rng.uniform(0, 0.35) ** 2, rng.uniform(0.74, 0.86))


def _sample_beige(rng: Rng) -> Array:
    return _convert_hsv(rng.normal(0.095, 0.02), rng.uniform(0.12, 0.6), rng.uniform(0.35, 0.8))


def _sample_pastel(rng: Rng) -> Array:
    return _convert_hsv(rng.random(), rng.uniform(0.1, 0.55), rng.uniform(0.35, 0.78))


def _sample_grey(rng: Rng) -> Array:
    hue = rng.choice([0.1, 0.6])
    return _convert_hsv(hue, rng.uniform(0, 0.18), sample_log_uniform(rng, 0.08, 0.6))


def _sample_black(rng: Rng) -> Array:
    return _convert_hsv(rng.random(), rng.uniform(0, 0.25), sample_log_uniform(rng, 0.02, 0.06))


def _sample_vivid(rng: Rng) -> Array:
    hue = rng.choice([0, 0, 0.04, 0.12, 0.27, 0.5, 0.6, 0.62, rng.random()]) + rng.normal(0, 0.02)
    return _convert_hsv(hue, rng.uniform(0.55, 0.97), sample_log_uniform(rng, 0.1, 0.75))


def _sample_wood(rng: Rng) -> Array:
    value = sample_log_uniform(rng, 0.06, 0.68)
    hue = 0.03 + 0.085 * value + rng.normal(0.005, 0.008)
    return _convert_hsv(hue, rng.uniform(0.62, 0.95) - 0.2 * value, value)


def _sample_green(rng: Rng) -> Array:
    value = sample_log_uniform(rng, 0.08, 0.38)
    return _convert_hsv(rng.normal(0.25, 0.04), rng.uniform(0.55, 0.92), value)


def _sample_fruit(rng: Rng) -> Array:
    hue = rng.choice([0, 0, 0.04, 0.11, 0.2]) + rng.normal(0, 0.012)
    return _convert_hsv(hue, rng.uniform(0.8, 0.98), rng.uniform(0.3, 0.85))


def _sample_skin(rng: Rng) -> Array:
    value = rng.uniform(0.1, 0.75)
    return _convert_hsv(rng.normal(0.045, 0.01), rng.uniform(0.7, 0.85) - 0.35 * value, value)


def _sample_metal(rng: Rng) -> Array:
    colour = _METALS[rng.choice(len(_METALS), p=[0.55, 0.15, 0.22, 0.08])]
    return np.asarray(colour * rng.uniform(0.75, 1))


PALETTES: dict[str, dict[Callable[[Rng], Array], float]] = {
    "white": {_sample_white: 1},
    "black": {_sample_black: 1},
    "ceiling": {_sample_white: 14, _sample_beige: 1},
    "wall": {
        _sample_white: 8, _sample_beige: 5, _sample_pastel: 3.5, _sample_grey: 4, _sample_vivid: 2.5
    },
    "dark_wall": {_sample_grey: 6, _sample_vivid: 2, _sample_black: 0.7, _sample_wood: 0.5},
    "wood": {_sample_wood: 1},
    "glaze": {
        _sample_white: 5, _sample_beige: 2, _sample_pastel: 1.5, _sample_grey: 1,
        _sample_vivid: 3, _sample_wood: 1,
    },
    "stone": {
        _sample_white: 3, _sample_beige: 4, _sample_grey: 3, _sample_black: 1.2,
        _sample_wood: 1, _sample_pastel: 0.6,
    },
    "fabric": {
        _sample_white: 3, _sample_beige: 3, _sample_pastel: 1.5, _sample_grey: 2.5,
        _sample_black: 1.5, _sample_vivid: 4, _sample_wood: 1.5,
    },
    "any": {
        _sample_white: 4, _sample_beige: 1.5, _sample_pastel: 1, _sample_grey: 2,
        _sample_black: 2.5, _sample_vivid: 3, _sample_wood: 1,
    },
    "ground": {_sample_grey: 5, _sample_beige: 2, _sample_wood: 1.5, _sample_vivid: 0.5},
    "soil": {_sample_green: 3, _sample_wood: 2, _sample_beige: 1.5, _sample_grey: 1},
    "leaf": {_sample_green: 12, _sample_fruit: 0.7, _sample_wood: 0.7},
    "fruit": {_sample_fruit: 5, _sample_green: 1, _sample_wood: 1, _sample_beige: 1},
    "skin": {_sample_skin: 1},
    "metal": {_sample_metal: 1},
}  # fmt: skip


def sample_weighted[T](rng: Rng, weights: dict[T, float]) -> T:
    """Sample a key of `weights` with a probability proportional to its value."""
    values = np.array(list(weights.values()), float)
    return list(weights)[int(rng.choice(len(values), p=values / values.sum()))]


def sample_colour(rng: Rng, palette_name: str) -> Array:
    """Sample a linear RGB albedo from one of `PALETTES`."""
    return sample_weighted(rng, PALETTES[palette_name])(rng)
