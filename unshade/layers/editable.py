"""Layers that are computed a window at a time, so that a chain of edits needs no full-size copy."""

import io
import math
import os
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from unshade.choices import Format
from unshade.errors import InputError
from unshade.images import Limits, Photo, Size, Source, encode_photo, get_format, read_photo
from unshade.images.colour import Linear, Pixels, to_linear, to_srgb
from unshade.images.exif import CameraExif
from unshade.images.limits import LAYER_LIMITS
from unshade.images.resample import fit_within, require_same_shape, resize, shrink
from unshade.images.write import ImageWriter, require_format
from unshade.images.writers.encoder import Writable
from unshade.layers.manifest import LAYERS_VERSION, LayerManifest, require_known_version
from unshade.layers.scene import SceneMaps
from unshade.utils.cpus import count_available_cpus
from unshade.utils.files import write_atomically

Window = slice | tuple[slice, slice]
Layer = Callable[[Window], Linear]
"""Returns the linear (h, w, 3) values in some rows, or rows and columns. They may be read-only."""

TILE_ROWS, TILE_COLUMNS = 64, 1024  # the temporaries of one tile stay in the processor's cache
MAX_SCALE = 1e20


@dataclass(frozen=True, eq=False, repr=False)
class Layers:
    """The input and output of every edit. The image is `reflectance × shading + specular`."""

    size: Size
    reflectance: Layer
    shading: Layer
    alpha: Pixels | None
    scale: float
    """The shading value that white stands for in this photo's shading PNG."""
    scene: SceneMaps | None = None
    """Geometry and material maps. Edits that need them compute them if this is None."""
    exif: CameraExif | None = None
    """The camera and lens, if the layer files have them. The edited image keeps them."""
    specular: Callable[[Window], Linear | None] = lambda window: None
    """Highlights that an edit has separated or added. None stands for zeros."""
    separated: Pixels | None = None
    """(H, W) coverage of the pixels whose own highlights have moved to `specular`."""
    original: "Layers | None" = None
    """The unedited layers at their full size, to which points and selections refer."""
    cache: dict[Hashable, Any] = field(default_factory=dict, init=False)
    """Reduced copies and other values that edits derive from these layers."""

    @classmethod
    def decode(
        cls,
        reflectance: Source,
        shading: Source,
        scale: float | None = None,
        scene: bytes | None = None,
    ) -> Self:
        """Read two layer files and a scene file. `scale` replaces a shading's missing metadata."""
        with ThreadPoolExecutor(2) as pool:
            surface, light = pool.map(read_layer, [reflectance, shading])
        require_same_shape("shading", light.size, surface.size)
        gain = get_shading_gain(light, scale)
        return cls(
            surface.size,
            create_layer(surface.pixels, surface.size),
            create_layer(light.pixels, surface.size, gain),
            surface.alpha,
            gain if scale is None else scale,
            None if scene is None else SceneMaps.decode(scene),
            surface.exif,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the manifest `<stem>.json` at `path`, and the layer files beside it."""
        manifest = LayerManifest.read(Path(path))
        paths = {name: Path(path).parent / file for name, file in manifest.files.items()}
        # The scene file can be recomputed from the two layers, so a set is usable without it.
        has_scene = "scene" in paths and paths["scene"].is_file()
        scene = paths["scene"].read_bytes() if has_scene else None
        return cls.decode(paths["reflectance"], paths["shading"], manifest.scale, scene)

    def multiply(self, dtype: DTypeLike = np.float32) -> Pixels:
        """Return the (H, W, 3) image: linear light as float32, or sRGB codes as uint8 or uint16."""
        return evaluate_layer(self._compute_image, self.size, dtype)

    def write(self, file: Writable, format: Format = "png", *, quality: int | None = None) -> None:
        """Encode the image into `file`, a strip at a time. `quality` is for lossy formats."""
        with ImageWriter(
            file, self.size, format, alpha=self.alpha, exif=self.exif, quality=quality
        ) as writer:
            writer.write_all(lambda rows: _evaluate_rows(self._compute_image, self.size, rows))

    def encode(
        self, format: Format = "png", max_size: int | None = None, *, quality: int | None = None
    ) -> bytes:
        """Return the image as a file's bytes, with no side over `max_size` pixels."""
        require_format(format, quality=quality)
        if fit_within(self.size, max_size) != self.size:
            photo = shrink(Photo(self.multiply(), self.alpha, exif=self.exif), max_size)
            return encode_photo(photo, format, quality=quality, keep_metadata=True)
        file = io.BytesIO()
        self.write(file, format, quality=quality)
        return file.getvalue()

    def save(
        self,
        path: str | os.PathLike[str],
        format: Format | None = None,
        max_size: int | None = None,
        *,
        quality: int | None = None,
    ) -> None:
        """Write the image to `path`. The format defaults to that of the suffix."""
        format = get_format(Path(path), format)
        write_atomically(Path(path), self.encode(format, max_size, quality=quality))

    def _compute_image(self, window: Window) -> Linear:
        diffuse = np.multiply(
            convert_to_planes(self.reflectance(window)), convert_to_planes(self.shading(window))
        )
        if (specular := self.specular(window)) is not None:
            diffuse += convert_to_planes(specular)
        return np.asarray(diffuse.transpose(1, 2, 0), np.float32)

    def __repr__(self) -> str:
        return f"<Layers {self.size[0]}×{self.size[1]}>"


@dataclass(frozen=True, eq=False)
class _StoredLayer:
    pixels: Pixels
    gain: float

    def __call__(self, window: Window) -> Linear:
        linear = to_linear(self.pixels[window])
        return linear if self.gain == 1 else linear * np.float32(self.gain)


def create_layer(pixels: Pixels, size: Size, gain: float = 1.0) -> Layer:
    """Return a layer of `size` from (h, w, 3) sRGB codes or linear floats, times `gain`."""
    return _StoredLayer(resize(pixels, size), gain)


def convert_to_planes(pixels: Linear) -> Linear:
    """Return (h, w, C) `pixels` as (C, h, w) with contiguous rows, copying only if necessary.

    NumPy broadcasts over planes five times as fast as over interleaved channels, so edited layers
    return transposed views of planes.
    """
    planes = pixels.transpose(2, 0, 1)
    return planes if planes.strides[2] == planes.itemsize else np.ascontiguousarray(planes)


def map_row_blocks(function: Callable[[slice], None], height: int) -> None:
    """Call `function` on a thread pool with row slices that cover `height` rows."""
    blocks = [slice(top, min(top + TILE_ROWS, height)) for top in range(0, height, TILE_ROWS)]
    with ThreadPoolExecutor(count_available_cpus()) as pool:
        list(pool.map(function, blocks))


def split_columns(width: int) -> list[slice]:
    """Return the column slices of the tiles that cover `width` columns."""
    return [slice(left, left + TILE_COLUMNS) for left in range(0, width, TILE_COLUMNS)]


def evaluate_layer(layer: Layer, size: Size, dtype: DTypeLike = np.float32) -> Pixels:
    """Return all of `layer` as (H, W, 3) linear floats or sRGB codes."""
    values = np.empty((size[1], size[0], 3), dtype)

    def evaluate_block(rows: slice) -> None:
        linear = _evaluate_rows(layer, size, rows)
        values[rows] = linear if values.dtype.kind == "f" else to_srgb(linear, dtype)

    map_row_blocks(evaluate_block, size[1])
    return values


def _evaluate_rows(layer: Layer, size: Size, rows: slice) -> Linear:
    values = np.empty((len(range(size[1])[rows]), size[0], 3), np.float32)
    for columns in split_columns(size[0]):
        tile = layer((rows, columns))
        for channel in range(3):
            values[:, columns, channel] = tile[..., channel]
    return values


def read_layer(source: Source, limits: Limits = LAYER_LIMITS) -> Photo:
    """Read a layer file or an array. Floats are linear here, as they are in a `Decomposition`."""
    is_float = isinstance(source, np.ndarray) and source.dtype.kind == "f"
    layer = read_photo(source, linear=is_float, limits=limits)
    require_known_version(layer.tags.get("version", str(LAYERS_VERSION)))
    return layer


def get_shading_gain(shading: Photo, scale: float | None) -> float:
    """Return the factor for a shading file's values: its `scale` tag, or else `scale`."""
    stated = shading.tags.get("scale", 1.0 if shading.pixels.dtype.kind == "f" else scale)
    if stated is None:
        raise InputError(
            "The shading file has no scale in its metadata; an editor may have dropped it. "
            "Give the scale from the photo's .json manifest or job."
        )
    try:
        gain = float(stated)
    except ValueError:
        gain = math.nan
    if not 0 < gain < MAX_SCALE:
        raise InputError(f"The shading's scale must be a positive number, not {stated!r}.")
    return gain
