"""`unshade models`: listing and prefetching."""

from typing import Annotated

import typer

from unshade_models.names import BUILT_IN

app = typer.Typer(help="List the models, and fetch them ahead of use.", no_args_is_help=True)


@app.command("list")
def list_models() -> None:
    """List the models that --model takes, besides a weights file."""
    for name, description in BUILT_IN.items():
        print(f"{name:10}{description}")


@app.command()
def pull(
    names: Annotated[
        list[str] | None, typer.Argument(help="The models' names.", show_default="default")
    ] = None,
) -> None:
    """Download and check what each model needs, so that it then works offline."""
    from unshade.registry import load_model

    for name in names or ["default"]:
        network = load_model(name, "cpu")
        print(f"{network.name} is ready, version {network.version}.")
