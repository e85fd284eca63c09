"""`unshade analyze`."""

__lazy_modules__ = ["unshade.datasets.cases", "unshade.images"]

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from unshade.choices import MAX_MB, MAX_MEGAPIXELS
from unshade.cli import flags
from unshade.cli.report import print_stderr
from unshade.cli.research import track_progress
from unshade.datasets.cases import list_images, read_case_photo
from unshade.errors import InputError
from unshade.images import Limits, Photo, encode_photo, get_format
from unshade.utils.overwrite import OverwritePolicy
from unshade.utils.tables import format_markdown

Photos = Annotated[list[Path], typer.Argument(help="Photos, or directories of them.")]
JsonOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="A JSON file for each photo's measurements.")
]
Seed = Annotated[int, typer.Option(min=0, help="The random seed.")]

app = typer.Typer(help="Analyse a network, as the paper does.", no_args_is_help=True)


def _create_measurement_command(name: str) -> Callable[..., None]:
    """Return the command for one entry of `unshade.evaluation.approximation.ANALYSES`."""

    def run_analysis(
        photos: Photos,
        output: JsonOutput = None,
        model: flags.Model = "default",
        seed: Seed = 0,
        force: flags.Force = False,
        device: flags.Device = None,
        max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS,
        max_mb: flags.MaxMb = MAX_MB,
    ) -> None:
        from numpy.random import default_rng

        from unshade.evaluation.approximation import ANALYSES
        from unshade.evaluation.report import REPORT_VERSION
        from unshade.registry import load_model

        paths, limits = _list_photos(photos), flags.create_limits(max_mb, max_megapixels)
        policy = OverwritePolicy([*paths, Path(model)], force)
        if output:
            policy.check(output)
        measure, tabulate = ANALYSES[name]
        network, rng = load_model(model, device), default_rng(seed)
        measurements = [measure(photo, network, rng) for photo in _read_photos(paths, limits)]
        typer.echo(format_markdown(tabulate(measurements)))
        if output:
            record = {"version": REPORT_VERSION, "model": network.name, "seed": seed}
            record["photos"] = dict(zip(map(str, paths), measurements, strict=True))
            policy.write(output, json.dumps(record, indent=1).encode())

    return run_analysis


for _name, _help in {
    "rank": "The rank of the comparisons among 500 points: the median over photos (and maximum).",
    "nystrom": "The Nyström scores' RMS error, for grid, random and Poisson-disk landmarks.",
}.items():
    app.command(_name, help=_help)(_create_measurement_command(_name))


@app.command()
def mosaic(
    photos: Photos,
    output: Annotated[Path, typer.Option("--output", "-o", help="The image to write.")],
    patches: Annotated[
        int, typer.Option(min=16, max=100_000, help="The number of patches, over all photos.")
    ] = 5000,
    model: flags.Model = "default",
    seed: Seed = 0,
    force: flags.Force = False,
    device: flags.Device = None,
    max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS,
    max_mb: flags.MaxMb = MAX_MB,
) -> None:
    """Arrange patches by the t-SNE embedding of their features."""
    from unshade.evaluation.mosaic import create_mosaic
    from unshade.registry import load_model

    paths, format = _list_photos(photos), get_format(output)
    policy = OverwritePolicy([*paths, Path(model)], force)
    policy.check(output)
    images = _read_photos(paths, flags.create_limits(max_mb, max_megapixels))
    patches_per_photo = -(-patches // len(paths))
    result = create_mosaic(images, load_model(model, device), patches_per_photo, seed)
    policy.write(output, encode_photo(result, format))
    print_stderr(f"The mosaic is in {output}.")


def _list_photos(inputs: list[Path]) -> list[Path]:
    paths = [
        p for path in inputs for p in (list_images(path).values() if path.is_dir() else [path])
    ]
    if not paths:
        raise InputError(f"{inputs[0]} contains no images.")
    return paths


def _read_photos(paths: list[Path], limits: "Limits") -> "Iterator[Photo]":
    return (read_case_photo(path, limits=limits) for path in track_progress(paths))
