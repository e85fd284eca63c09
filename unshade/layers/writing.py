"""Streaming the image files of a layer set, in one pass over the photo."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from unshade.choices import SUFFIXES, LayerFormat
from unshade.images.colour import Pixels, to_linear, to_srgb
from unshade.images.exif import CameraExif
from unshade.images.write import SAMPLE_TYPES, ImageWriter
from unshade.images.writers.encoder import Writable
from unshade.layers.manifest import LAYERS_VERSION, LayerManifest
from unshade.layers.quantisation import quantise_layers
from unshade.layers.source import LayerSource
from unshade.layers.surface import GEOMETRY_LAYERS, SurfaceLayers
from unshade.options import ExtraLayer

LAYER_NAMES = ("reflectance", "shading")


def write_layer_images(
    open_file: Callable[[str], Writable],
    source: LayerSource,
    manifest: LayerManifest,
    format: LayerFormat,
    *,
    alpha: Pixels | None,
    exif: CameraExif | None,
    surface: SurfaceLayers | None,
    extra_layers: Sequence[ExtraLayer],
) -> None:
    """Write `LAYER_NAMES` and `extra_layers`, which need `surface`, as `manifest` describes."""

    def quantise_rows(rows: slice) -> tuple[slice, Pixels, Pixels]:
        strips = source.compute_strips(rows)
        return rows, *quantise_layers(source.backend, *strips, manifest.scale, SAMPLE_TYPES[format])

    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(
                ImageWriter(
                    open_file(name + SUFFIXES[format]),
                    source.size,
                    format,
                    channel_count=1 if name == "depth" else 3,
                    alpha=alpha,
                    tags=_create_tags(name, manifest),
                    exif=exif,
                    is_data=name in GEOMETRY_LAYERS,
                )
            )
            for name in (*LAYER_NAMES, *extra_layers)
        }
        for rows, reflectance, shading in source.backend.map_rows(quantise_rows, source.size):
            samples = {"reflectance": reflectance, "shading": shading}
            if surface is not None:
                samples |= _compute_extra_samples(
                    surface, extra_layers, rows, reflectance, shading, manifest.scale
                )
            for name, writer in writers.items():
                writer.write(samples[name])


def _create_tags(name: str, manifest: LayerManifest) -> dict[str, str]:
    encoding = "linear" if name in GEOMETRY_LAYERS else manifest.encoding
    tags = {"version": str(LAYERS_VERSION), "layer": name, "encoding": encoding}
    if name in ("shading", "diffuse-shading"):
        tags["scale"] = repr(manifest.scale)
    if name == "depth" and manifest.depth_range:
        tags["depth_range"] = ",".join(map(repr, manifest.depth_range))
    return tags


def _compute_extra_samples(
    surface: SurfaceLayers,
    names: Sequence[ExtraLayer],
    rows: slice,
    reflectance_samples: Pixels,
    shading_samples: Pixels,
    scale: float,
) -> dict[str, Pixels]:
    """Derive the extra layers from the stored samples, so that the files add up to the photo."""
    reflectance, gain = to_linear(reflectance_samples), np.float32(scale)
    shading = to_linear(shading_samples) * gain
    strips = surface.compute_strips(names, rows, reflectance, shading)
    if shading_samples.dtype.kind != "f":
        if "normals" in strips:
            near, far = surface.depth_range
            strips["normals"] = (0.5 * strips["normals"] + 0.5).clip(0, 1)
            strips["depth"] = ((strips["depth"] - near) / (far - near)).clip(0, 1)
        if "specular" in strips:
            codes = to_srgb(strips["diffuse-shading"] / gain, shading_samples.dtype)
            strips["diffuse-shading"] = codes = np.minimum(codes, shading_samples)
            strips["specular"] = reflectance * (shading - to_linear(codes) * gain)
    return {name: strips[name] for name in names}
