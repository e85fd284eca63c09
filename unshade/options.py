"""The options of a decomposition, declared once for the library, the command and the API."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from unshade.choices import LayerFormat, Shading
from unshade.errors import InputError

MAX_STROKES = 200
MAX_STROKE_POINTS = 1000
MAX_STROKES_BYTES = 1_000_000
MAX_REPORTED_ERRORS = 5

ExtraLayer = Literal["diffuse-shading", "specular", "normals", "depth"]


@dataclass(frozen=True, init=False)
class Flag:
    """`Annotated` metadata for a field whose command-line option is not just `--field-name`.

    Args:
        names: The option's names, such as `--colour` and `--color`.
        parse: Converts the option's text to the field's value. It may raise `ValueError`.
        multiple: The option repeats, and the field takes the list of parsed values.
        metavar: The placeholder in `--help`.
        help: Replaces the field's description in `--help`.
    """

    names: tuple[str, ...]
    parse: Callable[[str], object] | None
    multiple: bool
    metavar: str | None
    help: str | None

    def __init__(
        self,
        *names: str,
        parse: Callable[[str], object] | None = None,
        multiple: bool = False,
        metavar: str | None = None,
        help: str | None = None,
    ) -> None:
        vars(self).update(names=names, parse=parse, multiple=multiple, metavar=metavar, help=help)


class Options(BaseModel):
    """The base of all option models: immutable, with no unknown fields and no NaN or infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Like the constructor, but an invalid value raises a one-line `InputError`."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise InputError(format_validation_error(error)) from None


def format_validation_error(error: ValidationError, labels: Mapping[str, str] | None = None) -> str:
    """Return `error` on one line. `labels` gives the names to show instead of fields' own."""
    messages = []
    for problem in error.errors()[:MAX_REPORTED_ERRORS]:
        location = [str(part) for part in problem["loc"]]
        location[:1] = [(labels or {}).get(name, name) for name in location[:1]]
        message = problem["msg"].removeprefix("Value error, ")
        messages.append(f"{'.'.join(location)}: {message}" if location else message)
    return "; ".join(messages)


class Stroke(Options):
    """A polyline along which one of the layers is constant."""

    kind: Literal["same_reflectance", "same_shading"] = Field(
        description="The layer that is constant along the stroke."
    )
    points: tuple[tuple[float, float], ...] = Field(
        min_length=2,
        max_length=MAX_STROKE_POINTS,
        description="`[[x, y], …]` in pixels of the upright photo.",
    )


def _split_names(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def _sort_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))


def _read_json_file(path: str) -> object:
    with Path(path).open("rb") as file:
        data = file.read(MAX_STROKES_BYTES + 1)
    if len(data) > MAX_STROKES_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_STROKES_BYTES:,} bytes")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON ({error})") from None


MaxSize = Annotated[
    int | None,
    Field(ge=1, lt=2**31, description="Shrink the result to at most this many pixels a side."),
]


class DecomposeOptions(Options):
    """How to decompose a photo and how to write its layers."""

    model: Annotated[str, Flag(help="default, zhou2015, or the path of a weights file.")] = Field(
        "default", description="The model's name."
    )
    shading: Shading = Field(
        "colour", description="`colour` takes the lamps' colour out of the reflectance."
    )
    linear: bool = Field(False, description="The photo's values are linear light, not sRGB.")
    max_size: MaxSize = None
    strokes: Annotated[tuple[Stroke, ...], Flag(parse=_read_json_file, metavar="FILE.json")] = (
        Field(
            (),
            max_length=MAX_STROKES,
            description="Polylines that constrain the solve: a JSON list of objects with `kind` "
            "(`same_reflectance` or `same_shading`) and `points`.",
        )
    )
    tileable: bool = Field(False, description="The photo wraps around, and so do the layers.")
    format: LayerFormat = Field(
        "png", description="`png` has 16 bits and `png8` 8; `tiff` and `exr` are linear float."
    )
    preview: bool = Field(False, description="Add a small JPEG of photo and layers side by side.")
    extra_layers: Annotated[
        tuple[ExtraLayer, ...],
        BeforeValidator(_split_names),
        AfterValidator(_sort_names),
        Flag(parse=str, metavar="LIST"),
    ] = Field(
        (),
        description="Add any of `diffuse-shading`, `specular`, `normals` and `depth`, "
        "separated by commas.",
    )
    keep_metadata: bool = Field(
        False, description="Copy camera and lens EXIF, but never position or serial numbers."
    )
