"""`unshade train`."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from unshade.cli.flags import Device
from unshade.cli.report import print_stderr
from unshade.cli.research import Split
from unshade.errors import InputError
from unshade.evaluation.names import Streams


def train(
    directory: Annotated[
        Path,
        typer.Argument(
            help="The output of `unshade render`, images/ with truth/NAME-albedo.png, or photos "
            "with judgements in IIW's format."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .safetensors to write.")],
    start: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this model, such as default.")
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, help="Optimiser steps.", show_default="6000; the paper's network: 100000"
        ),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="Fit the whole schedule into this much training time.")
    ] = None,
    batch: Annotated[
        int | None,
        typer.Option(
            min=1, help="Batch size.", show_default="3 views; the paper's network: 128 pairs"
        ),
    ] = None,
    rate: Annotated[
        float | None, typer.Option(help="The learning rate.", show_default="by the task")
    ] = None,
    save_every: Annotated[
        int | None,
        typer.Option(min=1, help="Steps between checkpoints.", show_default="by the task"),
    ] = None,
    split: Split = None,
    streams: Annotated[
        Streams | None,
        typer.Option(help="Each adds to the one before (Table 1).", show_default="global"),
    ] = None,
    augment: Annotated[
        bool, typer.Option(help="Add the judgements that symmetry and transitivity imply.")
    ] = True,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")] = 0,
    device: Device = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an output file that training did not write.")
    ] = False,
) -> None:
    """Train a model that --model can load. Run it again to resume.

    Albedo trains the default model. Judgements train the paper's network, or the one in --from.
    """
    from unshade.datasets.cases import find_cases, find_judged_cases
    from unshade.registry import get_weights_path
    from unshade.utils.overwrite import OverwritePolicy
    from unshade_training import dense, loop
    from unshade_training.judgement_task import JudgementTask, choose_learner

    if output.suffix.lower() != ".safetensors":
        raise InputError(f"Cannot write {output.name}: the name must end in .safetensors.")
    for flag, value in {"--rate": rate, "--minutes": minutes}.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{flag} is {value}. It must be a finite number above 0.")
    policy = OverwritePolicy([get_weights_path(start)] if start else [], force)

    def create_schedule(default: loop.Schedule) -> loop.Schedule:
        return loop.Schedule(
            steps or (sys.maxsize if minutes else default.steps),
            batch or default.batch,
            rate or default.rate,
            seed,
            save_every or default.save_every,
            minutes,
        )

    task: loop.Task
    if find_judged_cases(directory):
        learner = choose_learner(start, streams, seed, device)
        schedule, metric = create_schedule(learner.schedule), "Percent missed"
        task = JudgementTask(learner, start, find_cases(directory, split), schedule, augment)
    elif split or streams or not augment:
        raise InputError(
            f"--split, --streams and --no-augment are for judgements, and {directory} has none."
        )
    else:
        default = dense.FINE_TUNING_SCHEDULE if start else dense.FROM_SCRATCH_SCHEDULE
        schedule, metric = create_schedule(default), "Loss"
        task = dense.DenseTask(directory, start, schedule, device)
    for report in loop.train(task, schedule, output, policy):
        print_stderr(
            f"Step {report.step}, {report.progress:.0%} done. Training: "
            f"{_format_scores(report.training)}. {metric} on held-out scenes: "
            f"{_format_scores(report.validation)}."
        )
    print_stderr(f"The model is in {output}.")


def _format_scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in scores.items()) or "no new steps"
