"""The `decompose` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unshade.choices import MAX_MB, MAX_MEGAPIXELS
from unshade.cli import flags
from unshade.errors import InputError
from unshade.options import DecomposeOptions

if TYPE_CHECKING:
    from unshade.batch.running import SetMode


@flags.expand_options
def decompose(
    inputs: Annotated[
        list[Path], typer.Argument(readable=False, help="Photos, and directories of photos.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The directory for the layers.")],
    options: DecomposeOptions,
    mask: Annotated[
        Path | None, typer.Option(help="Only its white or opaque part takes part in the solve.")
    ] = None,
    joint: Annotated[
        bool,
        typer.Option("--joint", help="The photos show one scene: give a material one reflectance."),
    ] = False,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="The photos are video frames, in natural name order.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Redo every photo, and replace files that were modified."),
    ] = False,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Send the photos to this service.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(envvar="UNSHADE_API_KEY", help="The service's key.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Jobs in flight with --server.")] = 4,
    device: flags.Device = None,
    max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS,
    max_mb: flags.MaxMb = MAX_MB,
) -> None:
    """Split photos into reflectance and shading. Run it again to resume."""
    from unshade.batch import Batch, Executor, LocalExecutor, RemoteExecutor, create_plan
    from unshade.cli.report import run_and_report

    if joint and sequence:
        raise InputError("--joint and --sequence exclude each other. Pass one of them.")
    limits = flags.create_limits(max_mb, max_megapixels)
    mode: SetMode | None = "joint" if joint else "sequence" if sequence else None
    batch = Batch(create_plan(inputs, output, options), options, mask, limits, force, mode)
    executor: Executor[Any] = (
        RemoteExecutor(server, key, jobs, options.model)
        if server
        else LocalExecutor(options.model, device)
    )
    if not run_and_report(batch, executor):
        raise typer.Exit(1)
