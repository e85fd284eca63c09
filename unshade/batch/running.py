"""Running a plan: photo by photo, as a sequence or as a joint set. A bad file stops no other."""

import hashlib
import shutil
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, Literal, NamedTuple

from unshade.batch.executors import Executor, LocalExecutor, Task, TaskResult
from unshade.batch.origin import (
    Origin,
    describe_options,
    hash_json,
    hash_location,
    hash_origin,
    hash_verified_files,
)
from unshade.batch.planning import BatchItem, BatchPlan, list_output_names
from unshade.errors import Canceled, UnshadeError
from unshade.images import Limits, read_file
from unshade.layers import LayerManifest
from unshade.options import DecomposeOptions
from unshade.progress import Progress
from unshade.utils.overwrite import OverwritePolicy, hash_file

# Every other photo would fail with the same error.
_FATAL_CODES = {"server_unavailable", "unauthorized", "unknown_model", "model_unavailable"}
_JOINT_DIRECTORY_NAME = ".unshade-joint"
_SOLVE_FRACTION = 0.8  # of a photo's progress; the rest is writing

SetMode = Literal["joint", "sequence"]


class BatchItemResult(NamedTuple):
    item: BatchItem
    status: Literal["done", "skipped", "failed"]
    error: UnshadeError | None = None


@dataclass(frozen=True)
class Batch:
    """A plan, and the settings that apply to all its photos."""

    plan: BatchPlan
    options: DecomposeOptions
    mask: Path | None
    limits: Limits
    force: bool
    mode: SetMode | None = None

    def run(
        self, executor: Executor[Any], advance: Callable[[float], None]
    ) -> Generator[BatchItemResult]:
        """Yield a result as each photo ends. Closing the generator cancels the rest.

        `advance` is called with increments of progress, in photos.
        """
        with closing(executor), ThreadPoolExecutor(executor.concurrency) as pool:
            self.plan.output_directory.mkdir(parents=True, exist_ok=True)
            runner = _BatchRunner(self, executor, pool, advance)
            try:
                if self.mode is None:
                    yield from runner.run_independently()
                elif self.mode == "joint" and isinstance(executor, LocalExecutor):
                    yield from runner.run_jointly(executor)
                else:
                    yield from runner.run_in_order()
            finally:
                runner.canceled.set()
                pool.shutdown(cancel_futures=True)


class _BatchRunner:
    """The state of one run of a batch."""

    def __init__(
        self,
        batch: Batch,
        executor: Executor[Any],
        pool: ThreadPoolExecutor,
        advance: Callable[[float], None],
    ) -> None:
        self.canceled = Event()
        self._batch, self._executor, self._pool, self._advance = batch, executor, pool, advance
        self._items = batch.plan.items
        self._fractions: dict[BatchItem, float] = {}
        self._mask = read_file(batch.mask, batch.limits) if batch.mask else None
        inputs = [batch.mask or Path(), *(item.photo for item in self._items)]
        self._policy = OverwritePolicy(inputs, batch.force)
        self._settings = {
            "mask": hashlib.sha256(self._mask).hexdigest() if self._mask else None,
            "options": describe_options(batch.options),
        }

    def run_independently(self) -> Iterator[BatchItemResult]:
        def process(item: BatchItem) -> BatchItemResult:
            task = self._read_task(item)
            origin = self._create_origin(item, hashlib.sha256(task.photo).hexdigest())
            if self._find_current_manifest(item, origin):
                return self._skip(item)
            self._check_overwrite(item, task)
            result = self._executor.decompose(task)
            written = self._write(item, result, origin)
            self._executor.release(result.reference, task.progress)
            return written

        return self._map(process, self._items)

    def run_in_order(self) -> Iterator[BatchItemResult]:
        """Match each photo to the one before, which is written meanwhile."""
        origins: dict[BatchItem, Origin] = {}
        chain = str(self._batch.mode)
        for item in self._items:
            origins[item] = self._create_origin(item, hash_file(item.photo), chain)
            chain = hash_origin(origins[item])
        finished = self._find_finished_frames(origins)
        pending: list[Future[BatchItemResult]] = []
        previous, last_skipped = None, None
        for item in self._items:
            if item in finished:
                last_skipped = item
                yield self._run_item(self._skip, item)
                continue
            if last_skipped:
                previous = self._load_reference(last_skipped, finished[last_skipped])
                last_skipped = None
            try:
                task = self._read_task(item)
                self._check_overwrite(item, task)
                result = self._executor.decompose(task, previous)
            except UnshadeError as error:
                yield self._fail(item, error)
                continue
            yield from (future.result() for future in pending)
            write = partial(self._write_frame, result, origins[item], previous, task.progress)
            pending, previous = [self._pool.submit(self._run_item, write, item)], result.reference
        yield from (future.result() for future in pending)
        if previous is not None:
            self._executor.release(previous, self._check_canceled)

    def run_jointly(self, executor: LocalExecutor) -> Iterator[BatchItemResult]:
        """Solve each photo alone, then the set, and then write each photo's layers."""
        digests = {item: hash_file(item.photo) for item in self._items}
        set_id = hash_json(["joint", *sorted(map(str, digests.values()))])
        origins = {item: self._create_origin(item, digests[item], set_id) for item in self._items}
        keys = {
            item: hash_json([digest, self._settings, executor.model_version])
            for item, digest in digests.items()
        }
        directory = self._batch.plan.output_directory / _JOINT_DIRECTORY_NAME
        joint_set = executor.open_set(directory)
        current = {x for x in self._items if self._find_current_manifest(x, origins[x])}
        failures: dict[BatchItem, BatchItemResult] = {}
        added: set[BatchItem] = set()

        def add_to_set(item: BatchItem) -> None:
            try:
                task = self._read_task(item)
                executor.add_to_set(joint_set, keys[item], task)
                added.add(item)
                if item not in current:
                    self._check_overwrite(item, task)
            except UnshadeError as error:
                failures[item] = self._fail(item, error)

        def write_layers(item: BatchItem) -> BatchItemResult:
            result = executor.decompose_in_set(joint_set, keys[item], self._read_task(item))
            return self._write(item, result, origins[item])

        list(self._pool.map(add_to_set, [item for item in self._items if item not in current]))
        yield from list(failures.values())
        if outdated := [x for x in self._items if x not in current and x not in failures]:
            list(self._pool.map(add_to_set, current))
            members = [keys[item] for item in self._items if item in added]
            executor.solve_set(joint_set, members, self._batch.options, self._check_canceled)
            yield from self._map(write_layers, outdated)
        yield from (self._run_item(self._skip, item) for item in current)
        shutil.rmtree(directory, ignore_errors=True)

    def _find_finished_frames(
        self, origins: dict[BatchItem, Origin]
    ) -> dict[BatchItem, LayerManifest]:
        """Return the frames with current layers; none, if the rest cannot be matched to them."""
        manifests = {item: self._find_current_manifest(item, origins[item]) for item in self._items}
        finished = {item: manifest for item, manifest in manifests.items() if manifest}
        last = next(reversed(finished), self._items[-1])
        can_resume = last is self._items[-1] or self._load_reference(last, finished[last])
        return finished if can_resume else {}

    def _load_reference(self, item: BatchItem, manifest: LayerManifest) -> Any:
        return self._executor.load_reference(item.layer_set, manifest)

    def _map(
        self, process: Callable[[BatchItem], BatchItemResult], items: list[BatchItem]
    ) -> Iterator[BatchItemResult]:
        futures = [self._pool.submit(self._run_item, process, item) for item in items]
        return (future.result() for future in as_completed(futures))

    def _run_item(
        self, process: Callable[[BatchItem], BatchItemResult], item: BatchItem
    ) -> BatchItemResult:
        try:
            result = process(item)
        except UnshadeError as error:
            return self._fail(item, error)
        self._set_fraction(item, 1)
        return result

    def _fail(self, item: BatchItem, error: UnshadeError) -> BatchItemResult:
        if error.code in _FATAL_CODES:
            raise error
        self._set_fraction(item, 1)
        return BatchItemResult(item, "failed", error.with_traceback(None))

    def _skip(self, item: BatchItem) -> BatchItemResult:
        item.layer_set.remove_staging_directory()
        return BatchItemResult(item, "skipped")

    def _set_fraction(self, item: BatchItem, fraction: float) -> None:
        increment = max(0, fraction - self._fractions.get(item, 0))
        self._fractions[item] = self._fractions.get(item, 0) + increment
        self._advance(increment)

    def _check_canceled(self, _stage: str, _fraction: float) -> None:
        if self.canceled.is_set():
            raise Canceled("The batch was stopped.")

    def _read_task(self, item: BatchItem) -> Task:
        def report_progress(stage: str, fraction: float) -> None:
            self._check_canceled(stage, fraction)
            self._set_fraction(item, _SOLVE_FRACTION * fraction)

        batch = self._batch
        photo = read_file(item.photo, batch.limits)
        is_frame = batch.mode == "sequence"
        return Task(photo, self._mask, batch.options, batch.limits, report_progress, is_frame)

    def _create_origin(self, item: BatchItem, digest: str | None, set_id: str = "") -> Origin:
        location = hash_location(item.photo, item.layer_set.directory)
        origin = {"name": item.photo.name, "location": location, "sha256": digest, **self._settings}
        return {**origin, "set": set_id} if set_id else origin

    def _find_current_manifest(self, item: BatchItem, origin: Origin) -> LayerManifest | None:
        """Return the item's manifest if its layers are complete and were made from `origin`."""
        manifest = None if self._batch.force else LayerManifest.find(item.layer_set.manifest_path)
        is_current = (
            manifest is not None
            and hash_origin(manifest.origin) == hash_origin(origin)
            and self._executor.model_version in (None, manifest.model_version)
            and all((item.layer_set.directory / name).is_file() for name in manifest.files.values())
        )
        return manifest if is_current else None

    def _check_overwrite(self, item: BatchItem, task: Task) -> None:
        """Fail before the solve if the layers could not be written."""
        layer_set = item.layer_set
        manifest = LayerManifest.find(layer_set.manifest_path)
        if manifest and not manifest.sha256 and not self._batch.force:
            digests = hash_verified_files(layer_set, manifest, task.photo, task.limits)
            if digests:
                layer_set.stage_manifest(replace(manifest, sha256=digests))
        layer_set.check_overwrite(list_output_names(task.options), self._policy)

    def _write(self, item: BatchItem, result: TaskResult[Any], origin: Origin) -> BatchItemResult:
        manifest = replace(result.manifest, origin=origin)
        item.layer_set.write(result.write_files, manifest, self._policy)
        return BatchItemResult(item, "done")

    def _write_frame(
        self,
        result: TaskResult[Any],
        origin: Origin,
        previous: Any,
        progress: Progress,
        item: BatchItem,
    ) -> BatchItemResult:
        """Write a frame. The previous one is then no longer needed to resume."""
        written = self._write(item, result, origin | result.origin)
        if previous is not None:
            self._executor.release(previous, progress)
        return written
