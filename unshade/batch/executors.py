"""The two places where a batch's photos can be decomposed: this process, or a server."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from unshade.client.client import Client, create_job_manifest
from unshade.client.errors import RequestRefused
from unshade.errors import InputError, UnshadeError
from unshade.images import Limits, Photo, read_header
from unshade.layers import Decomposition, LayerManifest, Layers, LayerSet
from unshade.layers.manifest import FileWriter, write_bytes
from unshade.options import DecomposeOptions
from unshade.progress import Progress

if TYPE_CHECKING:
    from unshade.set_pipeline import JointSet

LocalReference = Decomposition | Layers


@dataclass(frozen=True)
class Task:
    """One photo to decompose."""

    photo: bytes
    mask: bytes | None
    options: DecomposeOptions
    limits: Limits
    progress: Progress
    is_frame: bool
    """The photo belongs to a sequence."""


@dataclass(frozen=True)
class TaskResult[Reference]:
    manifest: LayerManifest
    write_files: FileWriter
    """Encodes or downloads the files. Any thread may call it."""
    reference: Reference
    """What the next photo of a set is matched to, until it is released."""
    origin: dict[str, str] = field(default_factory=dict)
    """Fields for the manifest's `origin`, from which `load_reference` restores `reference`."""


class Executor[Reference](Protocol):
    concurrency: int
    model_version: str | None
    """None if it is not known before the first result."""

    def decompose(self, task: Task, previous: Reference | None = None) -> TaskResult[Reference]:
        """Decompose the photo of `task`, as the frame that follows `previous` if that is given."""

    def load_reference(self, layer_set: LayerSet, manifest: LayerManifest) -> Reference | None:
        """Return the reference of a finished layer set, or None if it cannot be restored."""

    def release(self, reference: Reference, progress: Progress) -> None: ...

    def close(self) -> None: ...


class LocalExecutor:
    """Solves one photo at a time, while the previous one is written and the next is read."""

    concurrency = 2

    def __init__(self, model: str, device: str | None) -> None:
        from unshade.registry import load_model

        # Always the same thread, because each thread that calls torch starts a pool of its own.
        self._solver_thread = ThreadPoolExecutor(1)
        self._network = self._solver_thread.submit(load_model, model, device).result()
        self.model_version: str | None = self._network.version

    def decompose(
        self, task: Task, previous: LocalReference | None = None
    ) -> TaskResult[LocalReference]:
        from unshade.pipeline import run_decomposition

        def solve(photo: Photo, options: DecomposeOptions, progress: Progress) -> Decomposition:
            return run_decomposition(
                photo, options, network=self._network, previous_frame=previous, progress=progress
            )

        return _create_result(self._run(solve, task), task.options)

    def open_set(self, directory: Path) -> "JointSet":
        """Return the joint set whose intermediate results are stored in `directory`."""
        from unshade.set_pipeline import JointSet

        return JointSet(directory, self._network)

    def add_to_set(self, joint_set: "JointSet", key: str, task: Task) -> None:
        if key not in joint_set:
            self._run(partial(joint_set.add, key), task)

    def solve_set(
        self, joint_set: "JointSet", keys: list[str], options: DecomposeOptions, progress: Progress
    ) -> None:
        self._solver_thread.submit(joint_set.solve, keys, options, progress).result()

    def decompose_in_set(
        self, joint_set: "JointSet", key: str, task: Task
    ) -> TaskResult[LocalReference]:
        return _create_result(self._run(partial(joint_set.decompose, key), task), task.options)

    def load_reference(self, layer_set: LayerSet, manifest: LayerManifest) -> Layers | None:
        with suppress(InputError):
            return Layers.load(layer_set.manifest_path)
        return None

    def release(self, reference: LocalReference, progress: Progress) -> None:
        """Layers in memory need no release."""

    def close(self) -> None:
        self._solver_thread.shutdown()

    def _run[Result](
        self, function: Callable[[Photo, DecomposeOptions, Progress], Result], task: Task
    ) -> Result:
        """Decode the photo on the calling thread, and run `function` on the solver's."""
        from unshade.pipeline import read_input

        photo, options = read_input(task.photo, task.options, task.mask, task.limits)
        return self._solver_thread.submit(function, photo, options, task.progress).result()


def _create_result(
    decomposition: Decomposition, options: DecomposeOptions
) -> TaskResult[LocalReference]:
    from unshade.pipeline import create_manifest, write_layers

    manifest = create_manifest(decomposition, options)
    return TaskResult(manifest, partial(write_layers, decomposition, options), decomposition)


class RemoteExecutor:
    """Keeps several jobs in flight. A reference is a job id, and releasing it deletes the job."""

    def __init__(self, url: str, key: str | None, concurrency: int, model: str) -> None:
        self.concurrency = concurrency
        self._client = Client(url, key)
        # This also reveals a wrong address or key before any photo is uploaded.
        versions = {info.name: info.version for info in self._client.models()}
        self.model_version: str | None = versions.get(model)

    def decompose(self, task: Task, previous: str | None = None) -> TaskResult[str]:
        read_header(task.photo, task.limits)  # a photo past the limits need not be uploaded
        fields = task.options.model_dump(exclude_defaults=True)
        if previous:
            fields |= {"match_to": previous, "sequence": task.is_frame}
        job = self._client.decompose(task.photo, mask=task.mask, progress=task.progress, **fields)
        return TaskResult(
            create_job_manifest(job),
            lambda open_file: write_bytes(self._client.files(job, task.progress), open_file),
            job.id,
            {"job": job.id},
        )

    def load_reference(self, layer_set: LayerSet, manifest: LayerManifest) -> str | None:
        with suppress(RequestRefused):  # deleted or expired
            job = self._client.job(str(manifest.origin.get("job")))
            return job.id if job.status == "succeeded" else None
        return None

    def release(self, reference: str, progress: Progress) -> None:
        with suppress(UnshadeError):  # the job would expire anyway
            self._client.delete(reference, progress)

    def close(self) -> None:
        self._client.close()
