"""OpenEXR, through the `exr` extra."""

from math import prod
from typing import Any

import numpy as np

from unshade.errors import ImageError
from unshade.images.colour import (
    SRGB_CHROMATICITIES,
    Chromaticities,
    Pixels,
    compute_luminance_weights,
)
from unshade.images.colour_space import ADOBE_RGB, BT2020, CIE_XYZ, DISPLAY_P3, ColourMetadata
from unshade.images.extras import import_extra
from unshade.images.photo import Size
from unshade.images.readers.failures import create_corrupt_error, create_unsupported_error
from unshade.images.stored import FileData, StoredImage, extract_tags, open_stream
from unshade.images.transfer import Transfer

ExrHeader = dict[str, Any]

_RGB, _LUMINANCE_CHROMA = ("R", "G", "B"), ("Y", "RY", "BY")
_BEAUTY_LAYERS = ("combined", "beauty", "rgba", "rgb", "image", "finalimage")

_ACES_WHITE = (0.32168, 0.33767)
_ACES_AP0 = (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE)
# The parts of a `colorInteropID`, which is `<transfer>_<primaries>_<scene or display>`.
_INTEROP_TRANSFERS: dict[str, Transfer] = {
    "lin": "linear",
    "srgb": "srgb",
    "srgbe": "srgb",
    "g18": 1.8,
    "g22": 2.2,
    "g24": 2.4,
    "g26": 2.6,
    "pq": "pq",
    "hlg": "hlg",
}
_INTEROP_CHROMATICITIES: dict[str, Chromaticities] = {
    "rec709": SRGB_CHROMATICITIES,
    "ap0": _ACES_AP0,
    "ap1": (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, *_ACES_WHITE),
    "p3d65": DISPLAY_P3,
    "rec2020": BT2020,
    "adobergb": ADOBE_RGB,
    "ciexyzd65": CIE_XYZ,
}


def read_exr(data: FileData) -> StoredImage:
    """Read the data window of the main RGB, luminance-chroma or grey layer in any part."""
    openexr = import_extra("exr")
    headers = [part.header for part in openexr.File(open_stream(data), header_only=True).parts]
    if any(header["type"] in (openexr.deepscanline, openexr.deeptile) for header in headers):
        raise create_unsupported_error("EXR", "deep data (deep EXR)")
    part_index, prefix, colour_names = _select_layer(headers)
    header = headers[part_index]
    size, tags = _get_size(header), extract_tags(header)
    colour = _describe_colour(headers[0] | header)

    def decode() -> Pixels:
        parts = openexr.File(open_stream(data), separate_channels=True).parts
        if len(parts) != len(headers):  # the library omits the parts that it cannot read
            raise create_corrupt_error("EXR")
        channels = parts[part_index].channels
        names = [prefix + name for name in (*colour_names, "A") if prefix + name in channels]
        samples = np.empty((size[1], size[0], len(names)), np.float32)
        for index, name in enumerate(names):
            samples[..., index] = _upsample_channel(channels[name].pixels, size)
        if colour_names == _LUMINANCE_CHROMA:
            _convert_luminance_chroma(samples, colour.chromaticities or SRGB_CHROMATICITIES)
        return samples

    return StoredImage(
        size,
        decode,
        sample_count=sum(len(each["channels"]) * prod(_get_size(each)) for each in headers),
        is_premultiplied=tags.get("alpha") != "straight",
        ignores_zero_alpha=True,
        colour=colour,
        tags=tags,
        read_exif=lambda: {name.removeprefix("Exif:"): value for name, value in header.items()},
    )


def _select_layer(headers: list[ExrHeader]) -> tuple[int, str, tuple[str, ...]]:
    """Return the part index, the channel name prefix and the colour channels of the main layer."""
    layers: dict[tuple[int, str], set[str]] = {}
    for part_index, header in enumerate(headers):
        for channel in header["channels"]:
            layer, dot, name = channel.name.rpartition(".")
            layers.setdefault((part_index, layer + dot), set()).add(name)
    colour_layers = [
        (part_index, prefix, colour_names)
        for (part_index, prefix), names in layers.items()
        for colour_names in (_RGB, _LUMINANCE_CHROMA)
        if names.issuperset(colour_names)
    ]
    unnamed = [layer for layer in colour_layers if not layer[1]]
    beauty = [
        layer for layer in colour_layers if layer[1][:-1].split(".")[-1].lower() in _BEAUTY_LAYERS
    ]
    if unnamed or beauty or len(colour_layers) == 1:
        return (unnamed or beauty or colour_layers)[0]
    grey_layers = [
        (part_index, prefix, (name,))
        for (part_index, prefix), names in layers.items()
        for name in sorted(names - {"A"})
    ]
    if len(grey_layers) > 1:
        grey_layers = [layer for layer in grey_layers if layer[1:] == ("", ("Y",))]
    if grey_layers:
        return grey_layers[0]
    channel_names = [channel.name for header in headers for channel in header["channels"]]
    raise ImageError(
        f"The EXR file has no main R, G and B channels, only {', '.join(channel_names[:8])}. "
        "Save the image as a single-layer RGB EXR."
    )


def _describe_colour(header: ExrHeader) -> ColourMetadata:
    if header.get("acesImageContainerFlag") == 1:
        return ColourMetadata(chromaticities=_ACES_AP0)
    interop_id = str(header.get("colorInteropID", "unknown"))
    transfer, _, rest = interop_id.rpartition(":")[2].partition("_")
    chromaticities = _INTEROP_CHROMATICITIES.get(rest.partition("_")[0])
    if transfer in _INTEROP_TRANSFERS and chromaticities is not None:
        return ColourMetadata(transfer=_INTEROP_TRANSFERS[transfer], chromaticities=chromaticities)
    if "chromaticities" in header and interop_id != "data":
        return ColourMetadata(chromaticities=tuple(header["chromaticities"]))
    if interop_id not in ("data", "unknown", ""):
        raise create_unsupported_error("EXR", f"the colour space {interop_id[:60]!r}")
    return ColourMetadata(transfer="linear")


def _upsample_channel(plane: Pixels, size: Size) -> Pixels:
    """Interpolate a subsampled channel, whose samples lie on every n-th pixel from the first."""
    for axis, length in enumerate(size[::-1]):
        if plane.shape[axis] != length:
            positions = np.arange(length) * plane.shape[axis] / length
            indices = positions.astype(np.intp)
            weights = np.expand_dims(positions - indices, 1 - axis).astype(np.float32)
            before, after = (plane.take(indices + step, axis, mode="clip") for step in (0, 1))
            plane = before * (1 - weights) + after * weights
    return plane


def _convert_luminance_chroma(samples: Pixels, chromaticities: Chromaticities) -> None:
    """Replace Y, RY = (R − Y) / Y and BY = (B − Y) / Y with R, G and B, in place."""
    red_weight, green_weight, blue_weight = compute_luminance_weights(chromaticities)
    luminance = samples[..., 0].copy()
    with np.errstate(all="ignore"):  # non-finite values are replaced later
        samples[..., 0] = (samples[..., 1] + 1) * luminance
        samples[..., 2] = (samples[..., 2] + 1) * luminance
        luminance -= samples[..., 0] * red_weight + samples[..., 2] * blue_weight
        samples[..., 1] = luminance / green_weight


def _get_size(header: ExrHeader) -> Size:
    low, high = header["dataWindow"]
    return int(high[0]) - int(low[0]) + 1, int(high[1]) - int(low[1]) + 1
