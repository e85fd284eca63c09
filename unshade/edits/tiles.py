"""The form in which edits compute: one window of all the layers, as planes."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unshade.edits.planes import Planes
from unshade.errors import InputError
from unshade.images import Size
from unshade.images.colour import Linear, Pixels, compute_blackbody_colour, to_fraction, to_linear
from unshade.layers import Decomposition, Layers
from unshade.layers.editable import Window, convert_to_planes

Editable = Decomposition | Layers


class Tile(NamedTuple):
    """(3, rows, columns) linear values, which may be read-only. A `specular` of None is zero."""

    reflectance: Planes
    shading: Planes
    specular: Planes | None = None

    def scale_light(self, gain: Planes | float) -> "Tile":
        specular = None if self.specular is None else self.specular * gain
        return Tile(self.reflectance, self.shading * gain, specular)

    def add_specular(self, specular: Planes | None) -> "Tile":
        if specular is None or self.specular is None:
            return self if specular is None else self._replace(specular=specular)
        return self._replace(specular=self.specular + specular)


def get_layers(photo: Editable) -> Layers:
    if isinstance(photo, Decomposition):
        return photo.layers
    if not isinstance(photo, Layers):
        raise InputError("An edit takes the result of unshade.decompose or of another edit.")
    return photo


def get_original(layers: Layers) -> Layers:
    """Return the unedited, full-size layers that `layers` derive from."""
    return layers.original or layers


def read_tile(layers: Layers, window: Window) -> Tile:
    specular = layers.specular(window)
    return Tile(
        convert_to_planes(layers.reflectance(window)),
        convert_to_planes(layers.shading(window)),
        None if specular is None else convert_to_planes(specular),
    )


def map_tiles(layers: Layers, function: Callable[[Tile, Window], Tile]) -> Layers:
    """Return lazy layers whose values in a window are `function(the old tile, window)`."""
    # Each layer is read separately, so without the memo a chain of n edits would cost 3ⁿ calls.
    memo = threading.local()

    def compute_tile(window: Window) -> Tile:
        if getattr(memo, "window", None) != window:
            memo.tile, memo.window = function(read_tile(layers, window), window), window
        tile: Tile = memo.tile
        return tile

    def compute_specular(window: Window) -> Linear | None:
        specular = compute_tile(window).specular
        return None if specular is None else specular.transpose(1, 2, 0)

    return replace(
        layers,
        reflectance=lambda window: compute_tile(window).reflectance.transpose(1, 2, 0),
        shading=lambda window: compute_tile(window).shading.transpose(1, 2, 0),
        specular=compute_specular,
        original=get_original(layers),
    )


def create_grid(size: Size, sample_count: int, left: int = 0, top: int = 0) -> tuple[slice, slice]:
    """Return a strided window of about `sample_count` pixels over a region of `size`."""
    step = max(1, round((size[0] * size[1] / max(sample_count, 1)) ** 0.5))
    return slice(top, top + size[1], step), slice(left, left + size[0], step)


def get_weights(size: Size, window: Window, *coverages: Pixels | None) -> Planes:
    """Return the product in `window` of the (H, W) `coverages` that are not None."""
    weights = np.broadcast_to(np.float32(1), size[::-1])[window]
    for coverage in coverages:
        if coverage is not None:
            weights = weights * to_fraction(coverage[window])
    return weights


def parse_colour(colour: str) -> Linear:
    """Return the (3, 1, 1) linear RGB of a validated `#rrggbb` or `3200K`."""
    if colour.endswith("K"):
        rgb = compute_blackbody_colour(int(colour[:-1]))
        return np.asarray(rgb / rgb.max(), np.float32).reshape(3, 1, 1)
    return to_linear(np.frombuffer(bytes.fromhex(colour[1:]), np.uint8)).reshape(3, 1, 1)
