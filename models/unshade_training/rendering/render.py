"""Rendering a directory of views and its texture bank, in a pool of processes."""

import multiprocessing
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from unshade.errors import InputError, UnshadeError
from unshade.utils.cpus import count_available_cpus
from unshade_training.rendering.formats import TEXTURE_BANK_FILE
from unshade_training.rendering.materials import FINISHES
from unshade_training.rendering.texture_bank import assemble_texture_bank
from unshade_training.rendering.worker import (
    RenderJob,
    load_assets,
    render_scene,
    sample_bank_entry,
)


@dataclass(frozen=True)
class SceneResult:
    """`error` is None if all of the scene's views are on disk."""

    number: int
    error: str | None = None


def render_scenes(
    output_directory: Path,
    numbers: Iterable[int],
    *,
    seed: int,
    size: int,
    furniture_directory: Path,
    texture_directory: Path,
    model_directories: Sequence[Path] = (),
    print_directory: Path | None = None,
    process_count: int | None = None,
    textures_per_finish: int = 96,
    device: str | None = None,
) -> Iterator[SceneResult]:
    """Write the texture bank and the scenes that `output_directory` lacks.

    Args:
        output_directory: Receives the files that `formats` describes.
        numbers: The scenes. Each depends only on `seed`, its number and the assets.
        seed: Seeds the scenes and the texture bank.
        size: The width and height of a view, in pixels.
        furniture_directory: Contains Sweet Home 3D libraries.
        texture_directory: Contains colour maps, named by material as at ambientCG.
        model_directories: Contain glTF and OBJ models, in metres with y up.
        print_directory: Contains photos, for framed pictures and labels.
        process_count: By default, the number of available cores.
        textures_per_finish: Entries in the texture bank for each finish.
        device: "cpu", "cuda" or "cuda:N"; by default CUDA if it is available.

    Yields:
        A result for each scene as it completes. One that fails does not stop the others.
    """
    if device is not None and device.partition(":")[0] not in ("cpu", "cuda"):
        raise InputError(f"device must be cpu, cuda or cuda:N, not {device!r}.")
    job = RenderJob(
        output_directory,
        seed,
        size,
        furniture_directory,
        texture_directory,
        tuple(model_directories),
        print_directory,
        device,
    )
    load_assets(job)  # reports missing assets before any process starts
    process_count = process_count or count_available_cpus()
    pool = ProcessPoolExecutor(process_count, multiprocessing.get_context("spawn"))
    try:
        if not (output_directory / TEXTURE_BANK_FILE).exists():
            _write_texture_bank(pool, job, textures_per_finish)
        yield from _render_missing_scenes(pool, job, numbers, max_pending=2 * process_count)
    except BrokenExecutor:
        raise UnshadeError(
            "A render process was killed or crashed. Run the command again to resume, with fewer "
            "--processes if memory ran out."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _write_texture_bank(pool: Executor, job: RenderJob, textures_per_finish: int) -> None:
    indices = np.indices((len(FINISHES), textures_per_finish)).reshape(2, -1).tolist()
    entries = list(pool.map(partial(sample_bank_entry, job), *indices, chunksize=8))
    assemble_texture_bank(entries).save(job.output_directory / TEXTURE_BANK_FILE)


def _render_missing_scenes(
    pool: Executor, job: RenderJob, numbers: Iterable[int], max_pending: int
) -> Iterator[SceneResult]:
    pending: dict[Future[None], int] = {}

    def collect_results() -> Iterator[SceneResult]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            error = future.exception()
            if isinstance(error, UnshadeError | BrokenExecutor | ImportError):
                raise error  # every other scene would fail too
            yield SceneResult(pending.pop(future), None if error is None else repr(error))

    for number in numbers:
        if all(path.exists() for path in job.get_view_paths(number)):
            yield SceneResult(number)
            continue
        pending[pool.submit(render_scene, job, number)] = number
        if len(pending) >= max_pending:
            yield from collect_results()
    while pending:
        yield from collect_results()
