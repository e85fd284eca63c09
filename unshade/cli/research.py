"""`unshade evaluate` and `unshade judgements`."""

__lazy_modules__ = ["rich.console", "rich.progress", "unshade.datasets.cases"]

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from unshade.choices import MAX_MB, MAX_MEGAPIXELS
from unshade.cli import flags
from unshade.cli.report import print_stderr
from unshade.datasets.cases import Case, find_cases
from unshade.errors import InputError
from unshade.evaluation.names import BASELINES, METHODS, POINT_METHODS, STAGES
from unshade.utils.overwrite import OverwritePolicy
from unshade.utils.tables import format_markdown

Split = Annotated[
    Path | None, typer.Option(help="Use only the names in this .npy, .json or text file.")
]


def evaluate(
    directory: Annotated[
        Path,
        typer.Argument(
            help="Photos with judgements in IIW's format; images/ and truth/NAME-albedo.png; "
            "or a directory for each lighting sequence."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Directory for report.json and report.html.")
    ] = Path("evaluation"),
    split: Split = None,
    model: Annotated[
        str | None,
        typer.Option(help="default, zhou2015 or a weights file.", show_default="default"),
    ] = None,
    outputs: Annotated[
        Path | None, typer.Option(help="Score another method's NAME-reflectance.png files.")
    ] = None,
    linear: Annotated[
        bool, typer.Option("--linear", help="Those files hold linear light, not sRGB.")
    ] = False,
    only: Annotated[
        str | None,
        typer.Option(help=f"Some of {','.join(['bell', *POINT_METHODS, *STAGES])}, to save time."),
    ] = None,
    pictures: Annotated[int, typer.Option(min=0, help="How many cases the page shows.")] = 12,
    force: flags.Force = False,
    device: flags.Device = None,
    max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS,
    max_mb: flags.MaxMb = MAX_MB,
) -> None:
    """Score a model, its stages and the baselines, or another method's outputs."""
    from unshade.evaluation import report
    from unshade.evaluation.methods import ExternalOutputs
    from unshade.evaluation.scoring import Scorer, summarise_results
    from unshade.registry import load_model

    cases = find_cases(directory, split)
    if linear and not outputs:
        raise InputError("--linear describes the files of --outputs. Give that too.")
    limits = flags.create_limits(max_mb, max_megapixels)
    external_outputs = ExternalOutputs(outputs, linear, limits) if outputs else None
    # A missing input or a protected output must fail before the evaluation, which is slow.
    inputs = _list_inputs(cases, split)
    if external_outputs:
        inputs += [external_outputs.get_path(name) for case in cases for name in case.photos]
    policy = OverwritePolicy(inputs, force)
    for name in report.JSON_NAME, report.HTML_NAME:
        policy.check(output / name)
    methods = _select_methods(
        only, bool(model or not external_outputs), bool(external_outputs), bool(cases[0].judgements)
    )
    needs_network = any(method in POINT_METHODS | STAGES for method in methods)
    network = load_model(model or "default", device) if needs_network else None
    output.mkdir(parents=True, exist_ok=True)

    scorer = Scorer(methods, network, external_outputs, limits)
    results = [scorer(case, index < pictures) for index, case in enumerate(track_progress(cases))]
    scored_cases = [case for case, result in zip(cases, results, strict=True) if result.scores]
    protocol = {"set": str(directory), "split": str(split or "none, the whole set")}
    protocol["photos"] = str(sum(len(case.photos) for case in scored_cases))
    if len(scored_cases) < len(cases):
        protocol["left_out"] = f"{len(cases) - len(scored_cases)} with no usable judgement"
    if network:
        protocol["model"] = f"{network.name}, version {network.version}"
    if external_outputs:
        protocol["outputs"] = f"{outputs}, read as {'linear light' if linear else 'tagged or sRGB'}"
    protocol |= report.RULES
    report.write_report(output, protocol, results, policy)
    table = format_markdown(report.tabulate_scores(summarise_results(results)))
    for line in report.format_protocol(protocol):
        print_stderr(line)
    typer.echo(f"\n{table}\n")
    print_stderr(f"Lower is better. The report is in {output / report.HTML_NAME}.")


def _select_methods(
    only: str | None, with_model: bool, with_outputs: bool, judged: bool
) -> list[str]:
    available = BASELINES | (POINT_METHODS if judged else {}) | STAGES
    selected = set(available if with_model else ())
    if only is not None:
        selected = {name.strip().lower() for name in only.split(",")}
        if unknown := selected - set(available):
            raise InputError(f"--only has {min(unknown)!r}. This set has {', '.join(available)}.")
    selected |= {"photo", "flat", *(["outputs"] if with_outputs else [])}
    return [method for method in METHODS if method in selected]


def judgements(
    directory: Annotated[Path, typer.Argument(help="Holds images/ and truth/NAME-albedo.png.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Directory for photos and JSON.")],
    points: Annotated[int, typer.Option(min=2, max=2000, help="Points per photo.")] = 60,
    split: Split = None,
    force: flags.Force = False,
    max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS,
    max_mb: flags.MaxMb = MAX_MB,
) -> None:
    """Turn scenes with true albedo into photos with judgements, in IIW's format."""
    from unshade.evaluation.export import export_judgements, get_export_paths

    cases = find_cases(directory, split)
    policy = OverwritePolicy(_list_inputs(cases, split), force)
    for case in cases:
        for path in chain(*get_export_paths(case, output).values()):
            policy.check(path)
    limits = flags.create_limits(max_mb, max_megapixels)
    judgement_count = sum(
        export_judgements(case, output, points, policy, limits) for case in track_progress(cases)
    )
    photo_count = sum(len(case.photos) for case in cases)
    print_stderr(f"{judgement_count} judgements of {photo_count} photos are in {output}.")


def _list_inputs(cases: "list[Case]", split: Path | None) -> list[Path]:
    return [*(path for case in cases for path in case.paths), *filter(None, [split])]


def track_progress[Item](items: Sequence[Item]) -> Iterable[Item]:
    """Iterate over `items` with a progress bar, if stderr is a terminal."""
    console = Console(stderr=True)
    return track(items, "", console=console, transient=True, disable=not console.is_terminal)
