"""The `unshade` command. Each command imports what it needs when it runs, so help is instant."""

__lazy_modules__ = ["importlib.metadata"]

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from unshade.cli import (
    analysis,
    editing,
    faces,
    models,
    photos,
    points,
    rendering,
    research,
    servers,
    training,
)
from unshade.cli.report import print_stderr
from unshade.errors import UnshadeError

app = typer.Typer(
    help="Split a photo into reflectance and shading, and relight one photo with another's light.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    photos.decompose,
    editing.select,
    editing.recolour,
    editing.retexture,
    editing.relight,
    editing.delight,
    editing.compose,
    points.compare,
    points.order,
    servers.serve,
    servers.api,
    servers.worker,
    rendering.render,
    training.train,
    research.evaluate,
    research.judgements,
):
    app.command()(command)
app.add_typer(analysis.app, name="analyze")
app.add_typer(models.app, name="models")
app.add_typer(faces.app, name="faces")


def _print_version(requested: bool) -> None:
    if requested:
        print(f"unshade {version('unshade')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    show_version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command, and print an expected error as one line with exit status 1."""
    try:
        app(prog_name="unshade")
    except (UnshadeError, OSError) as error:
        print_stderr(f"Error: {error}")
        sys.exit(1)
