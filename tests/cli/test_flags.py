from typing import Annotated

import pytest
import typer
from pydantic import Field
from typer.testing import CliRunner

from unshade.cli.flags import Fields, expand_options
from unshade.errors import InputError
from unshade.options import Flag, Options


class ExampleOptions(Options):
    gain: float = Field(1.0, ge=0, description="The `gain`.")
    colour: Annotated[str | None, Flag("--colour", "--color")] = None
    sizes: Annotated[list[int], Flag("--size", parse=int, multiple=True)] = Field([])
    dry_run: bool = False


def invoke(annotation, *arguments):
    """Return the model that a command with this parameter receives, or else its output."""
    received, app = [], typer.Typer()

    def command(options: annotation):
        received.append(options)

    app.command()(expand_options(command))
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return received[0] if received else result.output


def test_expand_options_sets_only_given_fields():
    options = invoke(ExampleOptions, "--color", "red", "--size", "1", "--size", "2", "--gain", "1")
    assert options == ExampleOptions(colour="red", sizes=[1, 2], gain=1)
    assert options.model_fields_set == {"colour", "sizes", "gain"}


def test_expand_options_selects_and_renames_fields():
    annotation = Annotated[ExampleOptions, Fields("dry_run", gain=Flag("--level"))]
    assert invoke(annotation, "--level", "3", "--dry-run") == ExampleOptions(gain=3, dry_run=True)
    help_text = invoke(annotation, "--help")
    assert "The gain." in help_text and "--colour" not in help_text


@pytest.mark.parametrize("arguments", [("--gain", "-1"), ("--gain", "nan"), ("--size", "big")])
def test_expand_options_names_the_invalid_option(arguments):
    with pytest.raises(InputError, match=f"^{arguments[0]}: "):
        invoke(ExampleOptions, *arguments)
