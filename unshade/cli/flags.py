"""Command-line options: those derived from option models, and those that commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from unshade.errors import InputError
from unshade.options import Flag, format_validation_error

if TYPE_CHECKING:
    from unshade.images import Limits

PhotoOrLayers = Annotated[
    Path, typer.Argument(help="A photo, or the .json that `unshade decompose` wrote for it.")
]
Model = Annotated[str, typer.Option(help="default, zhou2015, or the path of a weights file.")]
Device = Annotated[
    str | None,
    typer.Option(envvar="UNSHADE_DEVICE", help="cpu, cuda or cuda:N.", show_default="cuda if any"),
]
MaxMegapixels = Annotated[
    float,
    typer.Option(envvar="UNSHADE_MAX_MEGAPIXELS", min=0, help="Refuse larger images."),
]
MaxMb = Annotated[
    float, typer.Option(envvar="UNSHADE_MAX_UPLOAD_MB", min=0, help="Refuse larger photo files.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace files even if they are not unmodified output.")
]

_MAX_LIMIT = 1e9  # in megabytes or megapixels; a larger value means no limit
_CONTEXT_PARAMETER = "typer_context"
_KEYWORD_ONLY = inspect.Parameter.KEYWORD_ONLY


def create_limits(max_mb: float, max_megapixels: float) -> "Limits":
    """Return the limits that `--max-mb` and `--max-megapixels` set."""
    from unshade.images import Limits

    for name, value in (("--max-mb", max_mb), ("--max-megapixels", max_megapixels)):
        if not value > 0:
            raise InputError(f"{name} is {value:g}; expected a number above 0.")
    return Limits(int(min(max_mb, _MAX_LIMIT) * 1e6), int(min(max_megapixels, _MAX_LIMIT) * 1e6))


class Fields:
    """`Annotated` metadata that limits `expand_options` to some of a model's fields.

    A keyword includes that field too, and replaces the `Flag` that the model declares for it.
    """

    def __init__(self, *names: str, **flags: Flag) -> None:
        self.names, self.flags = (*names, *flags), flags


def expand_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter of `command` that is a pydantic model by one option per field.

    The command receives the validated model. Its `model_fields_set` holds only the options that
    the user gave. An invalid value raises an `InputError` that names the option.
    """
    parameters = [inspect.Parameter(_CONTEXT_PARAMETER, _KEYWORD_ONLY, annotation=typer.Context)]
    models: dict[str, tuple[type[BaseModel], dict[str, Flag]]] = {}
    for parameter in inspect.signature(command).parameters.values():
        annotation = parameter.annotation
        model, *metadata = get_args(annotation) if get_origin(annotation) else [annotation]
        if not (inspect.isclass(model) and issubclass(model, BaseModel)):
            parameters.append(parameter.replace(kind=_KEYWORD_ONLY))
            continue
        fields = next((x for x in metadata if isinstance(x, Fields)), Fields(*model.model_fields))
        flags = {
            name: fields.flags.get(name) or _get_flag(model.model_fields[name])
            for name in fields.names
        }
        models[parameter.name] = model, flags
        parameters += [
            _create_parameter(f"{parameter.name}__{name}", name, model.model_fields[name], flag)
            for name, flag in flags.items()
        ]

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**values: Any) -> None:
        context = values.pop(_CONTEXT_PARAMETER)
        for prefix, (model, flags) in models.items():
            texts = {name: values.pop(f"{prefix}__{name}") for name in flags}
            given = {
                name: text
                for name, text in texts.items()
                if context.get_parameter_source(f"{prefix}__{name}").name != "DEFAULT"
            }
            values[prefix] = _create_model(model, flags, given)
        command(**values)

    vars(run)["__signature__"] = inspect.Signature(parameters)
    return run


def _get_flag(field: FieldInfo) -> Flag:
    return next((item for item in field.metadata if isinstance(item, Flag)), Flag())


def _get_option_names(field_name: str, flag: Flag) -> tuple[str, ...]:
    return flag.names or ("--" + field_name.replace("_", "-"),)


def _get_plain_type(annotation: Any) -> Any:
    """Return `annotation` without `Annotated` and `| None`, which typer cannot nest."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _get_plain_type(get_args(annotation)[0])
    return annotation


def _create_parameter(key: str, name: str, field: FieldInfo, flag: Flag) -> inspect.Parameter:
    is_text = flag.multiple or flag.parse
    value_type = list[str] if flag.multiple else str if is_text else field.annotation
    default = inspect.Parameter.empty if field.is_required() else None if is_text else field.default
    option = typer.Option(
        *_get_option_names(name, flag),
        help=(flag.help or field.description or "").replace("`", ""),
        metavar=flag.metavar,
    )
    annotation = Annotated[_get_plain_type(value_type), option]  # type: ignore[valid-type]
    return inspect.Parameter(key, _KEYWORD_ONLY, default=default, annotation=annotation)


def _create_model(
    model: type[BaseModel], flags: dict[str, Flag], given: dict[str, Any]
) -> BaseModel:
    labels = {name: _get_option_names(name, flag)[0] for name, flag in flags.items()}
    values = dict(given)
    for name, text in given.items():
        if parse := flags[name].parse:
            try:
                values[name] = list(map(parse, text)) if flags[name].multiple else parse(text)
            except ValidationError as error:
                raise InputError(f"{labels[name]}: {format_validation_error(error)}") from None
            except (ValueError, OSError) as error:
                raise InputError(f"{labels[name]}: {error}") from None
    try:
        return model(**values)
    except ValidationError as error:
        raise InputError(format_validation_error(error, labels)) from None
