"""The result of decomposing a photo, and its layer files."""

import io
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np

from unshade.choices import LayerFormat
from unshade.errors import InputError
from unshade.images import Size
from unshade.images.colour import Linear, Pixels
from unshade.images.exif import CameraExif
from unshade.images.write import SAMPLE_TYPES, require_format
from unshade.images.writers.encoder import Writable
from unshade.layers.editable import Layers, create_layer, evaluate_layer
from unshade.layers.manifest import LayerManifest, LayerSet
from unshade.layers.preview import encode_preview
from unshade.layers.quantisation import get_stored_scale
from unshade.layers.scene import SCENE_FILE_NAME, SceneMaps
from unshade.layers.source import ArrayLayers, LayerSource
from unshade.layers.surface import SurfaceLayers
from unshade.layers.writing import LAYER_NAMES, write_layer_images
from unshade.options import DecomposeOptions, ExtraLayer
from unshade.utils.overwrite import OverwritePolicy
from unshade.utils.strips import iterate_strips

PREVIEW_FILE_NAME = "preview.jpg"


@dataclass(eq=False)
class Decomposition:
    """A photo's layers in linear light: `photo = reflectance * shading`.

    After a solve, the two arrays are computed when one is first read. Until then, `encode` and
    `save` compute them in strips and never hold either in memory.
    """

    reflectance: Linear = field(repr=False)
    """(H, W, 3), at most 1."""
    shading: Linear = field(repr=False)
    """(H, W, 3), above 0 and at most `scale`."""
    scale: float
    """A PNG stores `shading / scale`; float formats store the shading itself."""
    alpha: Pixels | None = field(default=None, repr=False)
    model: str = ""
    model_version: str = ""
    timings: dict[str, float] = field(default_factory=dict)
    scene: SceneMaps | None = field(default=None, repr=False)
    """What edits and the extra layers need. None for a model without a surface head."""
    exif: CameraExif | None = field(default=None, repr=False)
    """The camera and lens to embed in the layer files."""
    extra_layers: tuple[ExtraLayer, ...] = ()
    """The extra layers that `encode` and `save` write by default."""
    _source: LayerSource | None = field(default=None, repr=False, kw_only=True)

    @classmethod
    def from_source(cls, source: LayerSource, scale: float) -> Self:
        """Return a decomposition whose arrays `source` computes on demand."""
        placeholder = np.empty((0, 0, 3), np.float32)
        result = cls(placeholder, placeholder, scale, _source=source)
        del result.reflectance, result.shading
        return result

    if not TYPE_CHECKING:  # which would accept any attribute

        def __getattr__(self, name: str) -> Any:
            if name not in LAYER_NAMES or self._source is None:
                raise AttributeError(f"'Decomposition' object has no attribute {name!r}")
            self._source = self._source.compute_arrays()
            for layer_name in LAYER_NAMES:
                vars(self).setdefault(layer_name, getattr(self._source, layer_name))
            return vars(self)[name]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the manifest `<stem>.json` at `path`, and the layer files beside it."""
        manifest, layers = LayerManifest.read(Path(path)), Layers.load(path)
        shading = evaluate_layer(layers.shading, layers.size)
        return cls(
            evaluate_layer(layers.reflectance, layers.size),
            shading,
            max(layers.scale, float(shading.max())),
            layers.alpha,
            manifest.model,
            manifest.model_version,
            dict(manifest.timings),
            layers.scene,
        )

    @property
    def size(self) -> Size:
        """The width and height in pixels."""
        return self.get_source().size

    @property
    def layers(self) -> Layers:
        """The same layers in the form that edits take."""
        reflectance, shading = (
            create_layer(x, self.size) for x in (self.reflectance, self.shading)
        )
        return Layers(self.size, reflectance, shading, self.alpha, self.scale, self.scene)

    @cached_property
    def normals(self) -> Linear:
        """(H, W, 3) unit vectors in camera space: x right, y up, z towards the viewer."""
        return self._compute_extra_layer("normals")

    @cached_property
    def depth(self) -> Linear:
        """(H, W) distance along the optical axis, relative to the foreground's median."""
        return self._compute_extra_layer("depth")

    @cached_property
    def specular(self) -> Linear:
        """(H, W, 3) linear light, where `photo = reflectance * diffuse_shading + specular`."""
        return self._compute_extra_layer("specular")

    @cached_property
    def diffuse_shading(self) -> Linear:
        """(H, W, 3), the shading without its highlights."""
        return self._compute_extra_layer("diffuse-shading")

    def record(
        self, format: LayerFormat = "png", extra_layers: Sequence[ExtraLayer] | None = None
    ) -> LayerManifest:
        """Return the manifest of the files in `format`, without their names."""
        require_format(format, get_args(LayerFormat))
        dtype, (width, height) = SAMPLE_TYPES[format], self.size
        has_depth = "depth" in self._select_extra_layers(extra_layers)
        return LayerManifest(
            scale=get_stored_scale(self.scale, dtype),
            width=width,
            height=height,
            encoding="linear" if dtype is np.float32 else "srgb",
            depth_range=self._create_surface_layers().depth_range if has_depth else None,
            model=self.model,
            model_version=self.model_version,
            timings=self.timings,
        )

    def write_files(
        self,
        open_file: Callable[[str], Writable],
        format: LayerFormat = "png",
        preview: bool = False,
        extra_layers: Sequence[ExtraLayer] | None = None,
    ) -> None:
        """Stream all files in one pass over the photo.

        Args:
            open_file: Returns the stream for a name such as `shading.png`. The caller closes it.
            format: The format of the layers.
            preview: Add `preview.jpg`.
            extra_layers: Any of `diffuse-shading`, `specular`, `normals` and `depth`.
        """
        names, source = self._select_extra_layers(extra_layers), self.get_source()
        write_layer_images(
            open_file,
            source,
            self.record(format, names),
            format,
            alpha=self.alpha,
            exif=self.exif,
            surface=self._create_surface_layers() if names else None,
            extra_layers=names,
        )
        if self.scene is not None:
            open_file(SCENE_FILE_NAME).write(self.scene.encode())
        if preview:
            open_file(PREVIEW_FILE_NAME).write(encode_preview(source, self.alpha))

    def encode(
        self,
        format: LayerFormat = "png",
        preview: bool = False,
        extra_layers: Sequence[ExtraLayer] | None = None,
    ) -> dict[str, bytes]:
        """Return the files of `write_files` by name, such as `reflectance.png`."""
        files: defaultdict[str, io.BytesIO] = defaultdict(io.BytesIO)
        self.write_files(files.__getitem__, format, preview, extra_layers)
        return {name: file.getvalue() for name, file in files.items()}

    def save(
        self,
        folder: str | os.PathLike[str],
        stem: str,
        *,
        format: LayerFormat = "png",
        preview: bool = False,
        extra_layers: Sequence[ExtraLayer] | None = None,
        force: bool = False,
    ) -> Path:
        """Write each file as `<stem>-<name>` in `folder`, then `<stem>.json`, and return its path.

        Raises `InputError` if that would replace anything but unmodified layers, unless `force`.
        """
        manifest, layer_set = self.record(format, extra_layers), LayerSet(Path(folder), stem)
        layer_set.write(
            lambda open_file: self.write_files(open_file, format, preview, extra_layers),
            manifest,
            OverwritePolicy(force=force),
        )
        return layer_set.manifest_path

    def _create_surface_layers(self) -> SurfaceLayers:
        if self.scene is None:
            raise InputError(
                "The extra layers need scene maps, which this decomposition lacks. "
                "Pass extra_layers to decompose, or use the default model."
            )
        return SurfaceLayers(self.get_source(), self.scene)

    def _compute_extra_layer(self, name: ExtraLayer) -> Linear:
        reflectance, shading = self.reflectance, self.shading
        surface = self._create_surface_layers()
        layer = np.empty(shading.shape[: 2 if name == "depth" else 3], np.float32)
        for rows in iterate_strips(shading.shape[:2]):
            layer[rows] = surface.compute_strips([name], rows, reflectance[rows], shading[rows])[
                name
            ]
        return layer

    def get_source(self) -> LayerSource:
        """Return the layers as a source of strips, without computing the arrays."""
        if self._source is None:
            return ArrayLayers(self.reflectance, self.shading)
        if vars(self).keys().isdisjoint(LAYER_NAMES):
            return self._source
        # The arrays may have been modified. The same backend quantises them to the same bytes.
        return ArrayLayers(self.reflectance, self.shading, self._source.backend)

    def _select_extra_layers(self, names: Sequence[ExtraLayer] | None) -> tuple[ExtraLayer, ...]:
        names = self.extra_layers if names is None else names
        return DecomposeOptions.of(extra_layers=names).extra_layers
