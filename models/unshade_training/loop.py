"""The training loop that every task shares: schedule, checkpoints and validation."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from unshade.errors import InputError
from unshade.utils.overwrite import OverwritePolicy
from unshade_models.weights import encode_weights
from unshade_training.checkpoint import Checkpoint

SYNCHRONISE_EVERY = 10  # steps; bounds how far the host runs ahead of a GPU
EAGER_STEPS = 3  # before a CUDA graph is captured; they compile kernels and create optimiser state


@dataclass(frozen=True)
class Schedule:
    """A run ends after `steps`, or after `minutes` of training if that comes first."""

    steps: int
    batch: int
    rate: float
    seed: int = 0
    save_every: int = 200
    minutes: float | None = None


@dataclass(frozen=True)
class Report:
    """Mean training losses since the previous report, and scores on held-out scenes."""

    step: int
    progress: float
    training: dict[str, float]
    validation: dict[str, float]


class Task(Protocol):
    """A network, its data and its losses."""

    architecture: str
    configuration: dict[str, object]
    """What identifies the run besides its schedule. A checkpoint resumes only if it is equal."""
    capturable: bool
    """Whether `run_step` always does the same device work, so that a CUDA graph can replay it."""

    @property
    def module(self) -> nn.Module: ...

    @property
    def optimisers(self) -> Sequence[Optimizer]: ...

    def get_rate_factor(self, step: int, progress: float) -> float:
        """Return the learning rate's multiplier at `step`, which is `progress` (0–1) of the run."""

    def load_batch(self, step: int, rng: np.random.Generator) -> None:
        """Do the host's part of a step."""

    def run_step(self) -> dict[str, Tensor]:
        """Update the weights from the loaded batch, and return each loss term."""

    def export_weights(self) -> dict[str, Tensor]:
        """Return the tensors of the weights file."""

    def validate(self, weights_path: Path) -> dict[str, float]:
        """Score the present weights, which are also in `weights_path`, on held-out scenes."""


def train(
    task: Task, schedule: Schedule, output: Path, policy: OverwritePolicy
) -> Iterator[Report]:
    """Train `task`, resuming from the checkpoint beside `output` if there is one.

    Every `schedule.save_every` steps and at the end, this writes both files and yields a report.
    """
    identity = {"seed": schedule.seed, "batch": schedule.batch, "rate": schedule.rate}
    checkpoint = Checkpoint(
        output.with_suffix(".checkpoint"),
        task.configuration | identity,
        task.module,
        task.optimisers,
    )
    first_step, earlier_seconds = checkpoint.restore()
    policy.check(output)
    step, start_time = first_step, time.monotonic() - earlier_seconds

    def get_progress() -> float:
        minutes = (time.monotonic() - start_time) / 60
        return min(1, max(step / schedule.steps, minutes / (schedule.minutes or np.inf)))

    schedulers = [
        LambdaLR(optimiser, lambda index: task.get_rate_factor(first_step + index, get_progress()))
        for optimiser in task.optimisers
    ]
    run_step = _replay_as_graph(task.run_step) if task.capturable else task.run_step
    history: list[Tensor] = []
    names: list[str] = []
    while True:
        finished = get_progress() >= 1
        if finished or (history and step % schedule.save_every == 0):
            policy.write(output, encode_weights(task.architecture, task.export_weights()))
            checkpoint.save(step, time.monotonic() - start_time)
            means = torch.stack(history).mean(0).tolist() if history else []
            training = dict(zip(names, means, strict=False))
            yield Report(step, get_progress(), training, task.validate(output))
            history.clear()
        if finished:
            return
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(rng.integers(2**31))
        task.load_batch(step, rng)
        losses = run_step()
        names = list(losses)
        history.append(torch.stack(list(losses.values())))
        step += 1
        for scheduler in schedulers:
            scheduler.step()
        if step % SYNCHRONISE_EVERY == 0:
            recent = torch.stack(history[-SYNCHRONISE_EVERY:]).sum(1)
            if not recent.isfinite().any():
                raise InputError(f"Training diverged at step {step}. Lower --rate.")


def _replay_as_graph(run_step: Callable[[], dict[str, Tensor]]) -> Callable[[], dict[str, Tensor]]:
    """Wrap `run_step` so that, after `EAGER_STEPS` calls, each call is one CUDA graph launch."""

    def iterate_steps() -> Iterator[dict[str, Tensor]]:
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        for _ in range(EAGER_STEPS):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                losses = run_step()
            torch.cuda.synchronize()
            yield losses
        with torch.cuda.graph(graph, stream=stream):
            losses = run_step()
        while True:
            graph.replay()
            yield losses

    return iterate_steps().__next__
