"""Write the pages of docs/reference/ from the code. With --check, fail if any is out of date."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from unshade.cli import app
from unshade.jobs import REQUEST_TYPES
from unshade_service.backend.settings import ServerSettings

REFERENCE_DIRECTORY = Path(__file__).parent / "reference"
NOTICE = "<!-- Generated from the code by `make references`. Do not edit. -->"
BOUND_SYMBOLS = {"exclusiveMinimum": ">", "minimum": "≥", "maximum": "≤", "exclusiveMaximum": "<"}
OVERFLOW_BOUND = 1e6
FIELD_HEADER = ("Field", "Type", "Default", "Description")

Schema = dict[str, Any]
"""A JSON Schema, as pydantic generates it."""


def generate_commands() -> Iterator[str]:
    yield "# Commands"
    yield "`unshade COMMAND --help` prints the same."
    yield from _describe_command(typer.main.get_command(app), "unshade")


def generate_options() -> Iterator[str]:
    yield "# Job options"
    yield (
        "The fields of each kind of job, over [HTTP](../http.md) and in the "
        "[Python client](../python.md). In a multipart form, lists and objects are JSON text."
    )
    definitions: dict[str, Schema] = {}
    for request_type in sorted(REQUEST_TYPES.values(), key=lambda each: each.path):
        schema = request_type.model_json_schema()
        definitions |= schema.get("$defs", {})
        uploads = [
            (
                f"`{name}`"
                + (
                    f", `{name}_1` … `{name}_{upload.numbered_count}`" * bool(upload.numbered_count)
                ),
                "file",
                "required" if upload.required else "",
                upload.description,
            )
            for name, upload in request_type.uploads.items()
        ]
        yield f"## POST {request_type.path}"
        yield schema["description"]
        yield _format_table(FIELD_HEADER, [*uploads, *_describe_fields(schema)])
    for name, schema in sorted(definitions.items()):
        yield f"## {name}"
        yield schema.get("description", "")
        if "properties" in schema:
            yield _format_table(FIELD_HEADER, _describe_fields(schema))
        else:
            yield _format_type(schema)


def generate_settings() -> Iterator[str]:
    yield "# Server settings"
    yield (
        "The environment variables of `unshade serve`, `unshade api` and `unshade worker`. "
        "See [operations](../operations.md)."
    )
    rows = [
        (f"`UNSHADE_{name.strip('`').upper()}`", *cells)
        for name, *cells in _describe_fields(ServerSettings.model_json_schema())
    ]
    yield _format_table(("Variable", *FIELD_HEADER[1:]), rows)


def _describe_command(command: Any, name: str) -> Iterator[str]:
    context = command.context_class(command, info_name=name, show_default=True)
    yield f"## {name}"
    yield f"```text\n{name} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield command.help or ""
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    if rows := [(f"`{usage}`", text.replace("<", "&lt;")) for usage, text in records]:
        yield _format_table(("Argument or option", "Description"), rows)
    for subcommand_name, subcommand in getattr(command, "commands", {}).items():
        yield from _describe_command(subcommand, f"{name} {subcommand_name}")


def _describe_fields(schema: Schema) -> Iterator[tuple[str, str, str, str]]:
    for name, field in schema["properties"].items():
        default = "required" if name in schema.get("required", ()) else ""
        if field.get("default") not in (None, [], {}):
            default = f"`{json.dumps(field['default']).strip(chr(34))}`"
        yield f"`{name}`", _format_type(field), default, field.get("description", "")


def _format_type(schema: Schema) -> str:
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(_format_type(each) for each in choices if each.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if items := schema.get("prefixItems"):
        return f"[{', '.join(map(_format_type, items))}]"
    if schema.get("type") == "array":
        limit = f"up to {schema['maxItems']:,} × " if "maxItems" in schema else ""
        return f"list of {limit}{_format_type(schema['items'])}"
    return f"{schema.get('type', 'any')} {_format_bounds(schema)}".strip()


def _format_bounds(schema: Schema) -> str:
    """Return the tightest lower and upper bound, except those that only prevent overflow."""
    bounds = [(schema[key], sign) for key, sign in BOUND_SYMBOLS.items() if key in schema]
    lower = sorted((bound for bound in bounds if bound[1] in ">≥"), key=lambda bound: -bound[0])
    upper = sorted(bound for bound in bounds if bound[1] in "<≤" and bound[0] < OVERFLOW_BOUND)
    return ", ".join(f"{sign} {value:,g}" for value, sign in lower[:1] + upper[:1])


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table without padding, so that a changed cell changes only its line."""
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |"
        for row in (header, ["---"] * len(header), *rows)
    )


PAGES = {"commands": generate_commands, "options": generate_options, "settings": generate_settings}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    for name, generate_blocks in PAGES.items():
        path = REFERENCE_DIRECTORY / f"{name}.md"
        text = "\n\n".join(filter(None, [NOTICE, *generate_blocks()])) + "\n"
        if not check:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, "utf-8")
        elif not path.is_file() or path.read_text("utf-8") != text:
            sys.exit(f"{path} is out of date. Run `make references`.")


if __name__ == "__main__":
    main()
