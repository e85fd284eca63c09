"""Where a decomposition's layers come from: arrays on the host, or a computation on a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from unshade.images import Size
from unshade.images.colour import Linear, Pixels, to_linear
from unshade.images.photo import get_size
from unshade.utils.strips import iterate_strips

Strip = Any
"""Float32 rows of a layer, as a NumPy array or a torch tensor in its backend's layout."""


class ArrayBackend(Protocol):
    """An array library and a device, so that this package needs no torch import."""

    @property
    def namespace(self) -> Any:
        """The `numpy` or `torch` module."""

    def map_rows[Result](self, function: Callable[[slice], Result], size: Size) -> Iterator[Result]:
        """Yield `function` of consecutive row slices of an image. It may run on other threads."""

    def to_strip(self, pixels: Pixels) -> Strip:
        """Return a copy of (rows, W, 3) sRGB codes or linear floats, in linear light."""

    def to_pixels(self, values: Strip, dtype: type[np.generic]) -> Pixels:
        """Return `values` as a new (rows, W, 3) host array, truncated to `dtype`."""


class NumpyBackend:
    """The `ArrayBackend` of (rows, W, 3) NumPy arrays."""

    @property
    def namespace(self) -> Any:
        return np

    def map_rows[Result](self, function: Callable[[slice], Result], size: Size) -> Iterator[Result]:
        return map(function, iterate_strips((size[1], size[0], 3)))

    def to_strip(self, pixels: Pixels) -> Linear:
        return to_linear(pixels).copy()

    def to_pixels(self, values: Linear, dtype: type[np.generic]) -> Pixels:
        return values.astype(dtype)


class LayerSource(ABC):
    """The reflectance and shading of one photo, in linear light."""

    def __init__(self, size: Size, backend: ArrayBackend) -> None:
        self.size, self.backend = size, backend

    @abstractmethod
    def compute_strips(self, rows: slice) -> tuple[Strip, Strip]:
        """Return `rows` of the reflectance and of the shading."""

    @abstractmethod
    def subsample(self, step: int) -> "LayerSource":
        """Return the source of every `step`th row and column, from `step // 2`."""

    def iterate_strips(self) -> Iterator[tuple[Strip, Strip]]:
        """Yield consecutive rows of the reflectance and of the shading."""
        return self.backend.map_rows(self.compute_strips, self.size)

    def compute_arrays(self) -> "ArrayLayers":
        """Evaluate both layers into host memory."""
        layers = [np.empty((self.size[1], self.size[0], 3), np.float32) for _ in range(2)]

        def fill_rows(rows: slice) -> None:
            for layer, strip in zip(layers, self.compute_strips(rows), strict=True):
                layer[rows] = self.backend.to_pixels(strip, np.float32)

        for _ in self.backend.map_rows(fill_rows, self.size):
            pass
        return ArrayLayers(layers[0], layers[1], self.backend)


class ArrayLayers(LayerSource):
    """The source of two (H, W, 3) arrays."""

    def __init__(
        self, reflectance: Linear, shading: Linear, backend: ArrayBackend | None = None
    ) -> None:
        super().__init__(get_size(reflectance), backend or NumpyBackend())
        self.reflectance, self.shading = reflectance, shading

    def compute_strips(self, rows: slice) -> tuple[Strip, Strip]:
        to_strip = self.backend.to_strip
        return to_strip(self.reflectance[rows]), to_strip(self.shading[rows])

    def subsample(self, step: int) -> "ArrayLayers":
        window = (slice(step // 2, None, step),) * 2
        return ArrayLayers(self.reflectance[window], self.shading[window], self.backend)
