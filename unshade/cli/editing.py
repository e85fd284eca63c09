"""The commands that edit photos. docs/recipes.md shows them at work."""

__lazy_modules__ = ["unshade.cli.edit_runner"]

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from unshade.choices import MAX_MB, MAX_MEGAPIXELS, Format
from unshade.cli import flags
from unshade.cli.edit_runner import EditRunner
from unshade.edits.options import (
    DelightOptions,
    DistantLight,
    LightingOptions,
    OutputOptions,
    PaintOptions,
    PointLight,
    RegionOptions,
    SelectionOptions,
    SwatchOptions,
    TransferOptions,
)
from unshade.options import DecomposeOptions, Flag

Input = Annotated[
    Path,
    typer.Argument(
        help="A photo, the .json that `unshade decompose` wrote for it, or a directory of either."
    ),
]
Mask = Annotated[
    Path | None,
    typer.Option(
        help="White or opaque where to apply, or a directory of masks named as the photos."
    ),
]


def _split_numbers(text: str, names: tuple[str, ...], required_count: int) -> dict[str, str]:
    values = [value.strip() for value in text.split(",")]
    if not required_count <= len(values) <= len(names):
        expected = ",".join(names[:required_count]).upper()
        optional = ",".join(names[required_count:]).upper()
        suffix = f", and optionally {optional}" if optional else ""
        raise ValueError(f"expected {expected}{suffix}, not {text!r}")
    return dict(zip(names, values, strict=False))


def _parse_point(text: str) -> tuple[str, ...]:
    return tuple(_split_numbers(text, ("x", "y"), 2).values())


def _parse_light(light_type: type[DistantLight | PointLight], text: str) -> BaseModel:
    position = ("azimuth", "elevation") if light_type is DistantLight else ("x", "y", "distance")
    values = _split_numbers(text, (*position, "intensity", "colour", "softness"), len(position))
    return light_type.model_validate(values)


_POINT_FLAGS = {
    "points": Flag(
        "--point",
        parse=_parse_point,
        multiple=True,
        metavar="X,Y",
        help="Select the material at this pixel of the upright photo. Repeatable.",
    ),
    "exclude_points": Flag(
        "--exclude",
        parse=_parse_point,
        multiple=True,
        metavar="X,Y",
        help="Leave out the material at this pixel. Repeatable.",
    ),
}
_DISTANT_LIGHT_FLAG = Flag(
    "--light",
    parse=partial(_parse_light, DistantLight),
    multiple=True,
    metavar="AZIMUTH,ELEVATION[,INTENSITY[,COLOUR[,SOFTNESS]]]",
    help="Add a distant light. Degrees: 0,0 is the camera, positive is right and up. Repeatable.",
)
_POINT_LIGHT_FLAG = Flag(
    "--point-light",
    parse=partial(_parse_light, PointLight),
    multiple=True,
    metavar="X,Y,DISTANCE[,INTENSITY[,COLOUR[,SOFTNESS]]]",
    help="Add a lamp in front of that pixel; a DISTANCE of 1 is at the camera. Repeatable.",
)
Region = Annotated[RegionOptions, flags.Fields("connected", "tolerance", "snap", **_POINT_FLAGS)]


def _create_runner(
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="The image to write (.png, .jpg, .webp, .tif or .exr), or a directory for a "
            "directory of inputs.",
        ),
    ],
    sizing: Annotated[OutputOptions, flags.Fields("max_size")],
    decomposition: Annotated[DecomposeOptions, flags.Fields("model", "shading", "linear")],
    format: Annotated[
        Format | None, typer.Option(help="png8 makes an 8-bit PNG.", show_default="by the suffix")
    ] = None,
    quality: Annotated[
        int | None, typer.Option(help=OutputOptions.model_fields["quality"].description)
    ] = None,
    force: flags.Force = False,
    device: flags.Device = None,
    max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS,
    max_mb: flags.MaxMb = MAX_MB,
) -> "EditRunner":
    limits = flags.create_limits(max_mb, max_megapixels)
    return EditRunner(
        output, format, quality, sizing.max_size, decomposition, force, device, limits
    )


def _add_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the first parameter of `command`, a runner, by the options that create one."""
    _, *own = inspect.signature(command).parameters.values()
    shared = dict(inspect.signature(_create_runner).parameters)
    if "shading" in (parameter.name for parameter in own):  # the command's own meaning wins
        annotation = Annotated[DecomposeOptions, flags.Fields("model", "linear")]
        shared["decomposition"] = shared["decomposition"].replace(annotation=annotation)

    @wraps(command, assigned=("__name__", "__doc__"))
    def run_command(**values: Any) -> None:
        command(_create_runner(**{name: values.pop(name) for name in shared}), **values)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    vars(run_command)["__signature__"] = inspect.Signature(parameters)
    return flags.expand_options(run_command)


@_add_shared_options
def relight(
    runner: "EditRunner",
    photo: Input,
    lighting: Annotated[
        LightingOptions,
        flags.Fields(
            "ambient",
            "white_balance",
            "specular",
            "exposure",
            light_colour=Flag("--light-colour", "--light-color"),
            lights=_DISTANT_LIGHT_FLAG,
        ),
    ],
    lamps: Annotated[LightingOptions, flags.Fields(lights=_POINT_LIGHT_FLAG)],
    transfer: Annotated[
        TransferOptions, flags.Fields("strength", align=Flag("--align/--no-align"))
    ],
    light: Annotated[
        Path | None, typer.Argument(help="Another shot, or its .json, to take the light from.")
    ] = None,
    shadows: Annotated[bool, typer.Option(help="Whether added lights cast shadows.")] = True,
) -> None:
    """Add or change lights, fix the white balance or highlights, or take another shot's light."""
    lights = [x.model_copy(update={"shadows": shadows}) for x in (*lighting.lights, *lamps.lights)]
    runner.edit_images(photo, dict(lighting) | dict(transfer) | {"lights": lights}, light=light)


@_add_shared_options
def delight(
    runner: "EditRunner",
    photo: Input,
    amount: Annotated[
        TransferOptions, flags.Fields(strength=Flag(help="0 keeps the light, 1 removes all of it."))
    ],
    options: Annotated[DelightOptions, flags.Fields("keep_brightness")],
    lighting: Annotated[LightingOptions, flags.Fields("exposure")],
) -> None:
    """Take the light out of a texture or a scan."""
    runner.edit_images(photo, dict(options) | dict(lighting) | {"delight": amount.strength})


@_add_shared_options
def recolour(
    runner: "EditRunner",
    photo: Input,
    paint: Annotated[PaintOptions, flags.Fields("texture", colour=Flag("--colour", "--color"))],
    region: Region,
    mask: Mask = None,
) -> None:
    """Give a product or a surface a new colour, and keep its shadows and highlights."""
    if paint.colour is None:
        raise typer.BadParameter("Give the new colour, such as 3366cc.", param_hint="--colour")
    runner.edit_images(photo, dict(paint) | dict(region), mask=mask)


@_add_shared_options
def retexture(
    runner: "EditRunner",
    photo: Input,
    swatch: Annotated[Path, typer.Option(help="A tileable, evenly lit image of the material.")],
    tiling: SwatchOptions,
    region: Region,
    mask: Mask = None,
) -> None:
    """Tile a material over a floor or a wall, in perspective and under the photo's light."""
    runner.edit_images(photo, dict(tiling) | dict(region), mask=mask, swatch=swatch)


@_add_shared_options
def compose(
    runner: "EditRunner",
    photo: Input,
    reflectance: Annotated[
        Path | None, typer.Option(help="An edited reflectance to use instead of the photo's.")
    ] = None,
    shading: Annotated[
        Path | None, typer.Option(help="A painted shading to use instead of the photo's.")
    ] = None,
) -> None:
    """Multiply a photo's layers back together, after you have edited either."""
    runner.edit_images(photo, {}, reflectance=reflectance, shading=shading)


@_add_shared_options
def select(
    runner: "EditRunner",
    photo: Input,
    options: Annotated[SelectionOptions, flags.Fields("connected", "tolerance", **_POINT_FLAGS)],
    mask: Annotated[
        Path | None,
        typer.Option(
            help="A rough outline, which snaps to the material inside it; with --point, the "
            "region to select within. Or a directory of masks named as the photos."
        ),
    ] = None,
) -> None:
    """Write a soft mask of the clicked material, across shadows and highlights."""
    options.require_seed(mask is not None)
    runner.select_materials(photo, options, mask)
