"""The options of every edit: one definition for the library, the command, HTTP and the client."""

import re
from collections.abc import Collection, Iterator
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag, WithJsonSchema

from unshade.choices import Format
from unshade.errors import InputError
from unshade.options import MaxSize, Options

KELVIN_RANGE = (1500, 15000)
MAX_LIGHTS = 8
MAX_EDITS = 16
MAX_CLICKS = 64

MaskName = Literal[
    "mask", "mask_1", "mask_2", "mask_3", "mask_4", "mask_5", "mask_6", "mask_7", "mask_8"
]
SwatchName = Literal["swatch", "swatch_1", "swatch_2", "swatch_3", "swatch_4"]


def _normalise_colour(text: str) -> str:
    """Return `#rrggbb` or `3200K` from any usual spelling of either."""
    if digits := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", text.strip().lower()):
        return "#" + "".join(digit * (6 // len(digits[1])) for digit in digits[1])
    kelvin = re.fullmatch(r"([0-9]{4,5}) ?K", text.strip().upper())
    if kelvin and KELVIN_RANGE[0] <= int(kelvin[1]) <= KELVIN_RANGE[1]:
        return f"{int(kelvin[1])}K"
    raise ValueError(
        "write a colour as sRGB hex, such as #3366cc, or as a temperature "
        f"from {KELVIN_RANGE[0]}K to {KELVIN_RANGE[1]}K"
    )


def _reject_black(colour: str) -> str:
    if colour == "#000000":
        raise ValueError("a light cannot be black; lower its intensity or the exposure instead")
    return colour


_COLOUR_PATTERN = r"^(#?([0-9a-fA-F]{3}){1,2}|(1[5-9]|[2-9][0-9]|1[0-4][0-9])[0-9]{2}K|15000K)$"
Colour = Annotated[
    str,
    AfterValidator(_normalise_colour),
    WithJsonSchema({"type": "string", "pattern": _COLOUR_PATTERN}),
]
LightColour = Annotated[
    Colour,
    AfterValidator(_reject_black),
    WithJsonSchema({"type": "string", "pattern": "^(?!#?0+$)" + _COLOUR_PATTERN[1:]}),
]
Point = tuple[float, float]
"""x, y in pixels of the upright photo at its full size."""


class _LightSource(Options):
    intensity: float = Field(
        1.0, ge=0, le=100, description="1 is as bright as the photo's own lit areas."
    )
    colour: LightColour = Field("#ffffff", description="sRGB hex or a temperature.")
    softness: float = Field(
        0.25, ge=0, le=1, description="The source's size: 0 gives hard shadows, 1 a large softbox."
    )
    shadows: bool = Field(True, description="Trace cast shadows through the depth map.")


class DistantLight(_LightSource):
    """A light from one direction. 0, 0 is at the camera."""

    azimuth: float = Field(ge=-180, le=180, description="Degrees; positive is to the right.")
    elevation: float = Field(ge=-90, le=90, description="Degrees; positive is up.")


class PointLight(_LightSource):
    """A lamp in front of the surface that the photo shows at `x`, `y`."""

    x: float = Field(description="Pixels from the photo's left edge.")
    y: float = Field(description="Pixels from the photo's top edge.")
    distance: float = Field(
        ge=0.01,
        le=10,
        description="From that surface towards the camera, which is at a distance of 1.",
    )


def _get_light_type(light: Any) -> str:
    if isinstance(light, dict):
        return "point" if light.keys() & {"x", "y", "distance"} else "distant"
    return "point" if isinstance(light, PointLight) else "distant"


Light = Annotated[
    Annotated[DistantLight, Tag("distant")] | Annotated[PointLight, Tag("point")],
    Discriminator(_get_light_type),
]


class SelectionOptions(Options):
    """Which material to select."""

    points: tuple[Point, ...] = Field(
        (),
        max_length=MAX_CLICKS,
        description="Select the material at each [x, y], in pixels of the upright photo.",
    )
    exclude_points: tuple[Point, ...] = Field(
        (), max_length=MAX_CLICKS, description="Leave out the material at each [x, y]."
    )
    connected: bool = Field(False, description="Keep only the regions that contain a point.")
    tolerance: float = Field(
        0.5, ge=0, le=1, description="Higher values select less similar materials too."
    )

    def require_seed(self, has_mask: bool) -> None:
        """Raise `InputError` unless a point or a mask says what to select."""
        if not (self.points or has_mask):
            raise InputError("A selection needs a point or a rough mask.")


class RegionOptions(SelectionOptions):
    """Where a surface edit applies."""

    snap: bool = Field(False, description="The mask is rough: snap it to the material inside it.")


class PaintOptions(Options):
    """The new colour of a surface."""

    colour: Colour | None = Field(
        None, description="Paint the selection, or the whole image, this colour: #3366cc."
    )
    texture: float = Field(
        1.0, ge=0, le=1, description="How much of the old pattern shows in the new colour."
    )


class SwatchOptions(Options):
    """How a swatch is tiled over the selected plane."""

    swatch_scale: float = Field(
        1.0,
        ge=0.01,
        le=100,
        description="The tile's size. At 1 it is a quarter of the photo's long side.",
    )
    swatch_rotation: float = Field(
        0.0, ge=-360, le=360, description="Degrees anticlockwise, within the plane."
    )


class LightingOptions(Options):
    """Changes to the photo's light."""

    lights: tuple[Light, ...] = Field(
        (),
        max_length=MAX_LIGHTS,
        description="Lights to add: {azimuth, elevation} or {x, y, distance}, each with an "
        "optional intensity, colour, softness and shadows.",
    )
    ambient: float = Field(1.0, ge=0, le=4, description="How much of the photo's own light stays.")
    white_balance: float = Field(
        0.0, ge=0, le=1, description="Remove this fraction of the light's colour, per pixel."
    )
    specular: float = Field(1.0, ge=0, le=4, description="Scale highlights; 0 removes them.")
    exposure: float = Field(0.0, ge=-16, le=16, description="Brighten by this many stops.")
    light_colour: LightColour | None = Field(
        None, description="Tint the light: sRGB hex, or a temperature such as 3200K."
    )


class DelightOptions(Options):
    """Removal of the photo's light."""

    delight: float = Field(0.0, ge=0, le=1, description="0 keeps the light, 1 removes all of it.")
    keep_brightness: bool = Field(
        False, description="De-light to the brightness and colour of the lit area."
    )


class TransferOptions(Options):
    """How another photo's light replaces the photo's own."""

    strength: float = Field(
        1.0, ge=0, le=1, description="0 keeps the photo's own light, 1 takes the other's."
    )
    align: bool = Field(
        True,
        description="Align the other photo first, and refuse it if it shows a different scene.",
    )


class OutputOptions(Options):
    """How to write the edited image."""

    max_size: MaxSize = None
    format: Format = Field(
        "png", description="`png` has 16 bits and `png8` 8; `tiff` and `exr` are linear float."
    )
    quality: int | None = Field(None, ge=1, le=100, description="For `jpeg` and `webp`.")


class _EditFields(LightingOptions, DelightOptions, SwatchOptions, RegionOptions, PaintOptions):
    """The fields that a request and the entries of its `edits` list share."""


class Edit(_EditFields):
    """One entry of `edits`. `mask` and `swatch` name files that are sent with the request."""

    mask: MaskName | None = Field(None, description="The file that limits this edit.")
    swatch: SwatchName | None = Field(None, description="The file to tile over the selection.")

    def find_conflict(self) -> str | None:
        """Return the reason why these fields cannot be applied together, or None."""
        has_region = bool(self.mask or self.points)
        if self.colour and self.swatch:
            return "Give 'colour' or 'swatch', not both. Use 'edits' to apply one after the other."
        if has_region and not (self.colour or self.swatch):
            return "A mask or a point needs a colour or a swatch to paint with."
        if self.swatch and not has_region:
            return "A swatch needs a selection: give a point or a mask."
        if (self.exclude_points or self.connected) and not has_region:
            return "'exclude_points' and 'connected' need a selection: give a point or a mask."
        if self.snap and not self.mask:
            return "'snap' needs a mask."
        return None


class EditOptions(OutputOptions, TransferOptions, _EditFields):
    """What to change before the layers are multiplied back, and how to write the image."""

    edits: tuple[Edit, ...] = Field(
        (),
        max_length=MAX_EDITS,
        description="Further edits, applied in order. Each has the edit fields of this request, "
        'and names its files: {"mask": "mask_1", "swatch": "swatch_1"}.',
    )

    def list_edits(self, file_names: Collection[str]) -> list[Edit]:
        """Return the edit in the top-level fields, followed by the entries of `edits`.

        `file_names` are the masks and swatches that were given. `mask` and `swatch` belong to the
        top-level edit unless an entry names them. Raises `InputError` for a missing or unused
        file, and for fields that conflict.
        """
        named = {name for edit in self.edits for name in (edit.mask, edit.swatch) if name}
        if missing := sorted(named.difference(file_names)):
            raise InputError(f"'edits' names the file '{missing[0]}', which was not given.")
        unnamed = set(file_names) - named
        if unused := sorted(unnamed - {"mask", "swatch"}):
            raise InputError(f"The file '{unused[0]}' is not named by any entry of 'edits'.")
        values = {name: getattr(self, name) for name in _EditFields.model_fields}
        edits = [Edit(**values, **{name: name for name in unnamed}), *self.edits]
        for index, edit in enumerate(edits):
            if conflict := edit.find_conflict():
                raise InputError(f"edits.{index - 1}: {conflict}" if index else conflict)
        return edits

    def iterate_points(self) -> Iterator[Point]:
        """Yield every position that must lie inside the photo."""
        for edit in (self, *self.edits):
            yield from (*edit.points, *edit.exclude_points)
            yield from ((lamp.x, lamp.y) for lamp in edit.lights if isinstance(lamp, PointLight))
