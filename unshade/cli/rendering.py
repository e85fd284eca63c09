"""`unshade render`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from unshade.cli.flags import Device
from unshade.cli.report import print_stderr
from unshade.errors import MissingExtraError, UnshadeError

DEBIAN_FURNITURE = Path("/usr/share/sweethome3d/furniture")


def render(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Directory for views/, images/ and truth/.")
    ],
    textures: Annotated[
        Path, typer.Option(help="Directory of colour maps, named by material as at ambientCG.")
    ],
    scenes: Annotated[int, typer.Option(min=1, help="Each gives 1 to 4 views.")] = 1000,
    first: Annotated[
        int, typer.Option(min=0, help="The first scene's number, to divide work among machines.")
    ] = 0,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    size: Annotated[int, typer.Option(min=32, max=2048, help="Pixels on each side.")] = 448,
    furniture: Annotated[
        Path, typer.Option(help="Directory of Sweet Home 3D furniture libraries.")
    ] = DEBIAN_FURNITURE,
    models: Annotated[
        list[Path] | None,
        typer.Option(help="Directory of glTF and OBJ models, in metres with y up. Repeatable."),
    ] = None,
    prints: Annotated[
        Path | None, typer.Option(help="Directory of photos, for framed pictures and labels.")
    ] = None,
    textures_per_finish: Annotated[
        int, typer.Option(min=1, help="Entries in the texture bank for each finish.")
    ] = 96,
    processes: Annotated[int | None, typer.Option(min=1, show_default="one per core")] = None,
    photos: Annotated[
        bool, typer.Option(help="Also write photos to images/ and their albedo to truth/.")
    ] = True,
    device: Device = None,
) -> None:
    """Path-trace random scenes with true albedo, gloss and geometry. Run it again to resume."""
    if not all(find_spec(package) for package in ("mitsuba", "pyoidn", "trimesh")):
        raise MissingExtraError("Rendering", "train")
    from unshade_training.rendering.render import render_scenes

    results = render_scenes(
        output,
        range(first, first + scenes),
        seed=seed,
        size=size,
        furniture_directory=furniture,
        texture_directory=textures,
        model_directories=models or (),
        print_directory=prints,
        process_count=processes,
        textures_per_finish=textures_per_finish,
        device=device,
    )
    rendered_count = 0
    for result in track(results, "Rendering", total=scenes):
        if result.error is None:
            rendered_count += 1
        else:
            print_stderr(f"Skipping scene {result.number}: {result.error}")
    if not rendered_count:
        raise UnshadeError(f"None of the {scenes} scenes could be rendered.")
    if photos:
        from unshade_training.export import export_photos

        export_photos(output, seed)
    print_stderr(f"{rendered_count} scenes are in {output}.")
