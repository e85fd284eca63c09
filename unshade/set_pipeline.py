"""The decomposition of several photos with one reflectance: a joint set, or a sequence."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from unshade.errors import InputError
from unshade.images import Photo, Source
from unshade.layers import Decomposition
from unshade.layers.scene import SceneMaps
from unshade.options import DecomposeOptions
from unshade.pipeline import Model, SolvedPhoto, read_input, run_decomposition, solve_photo
from unshade.progress import Progress, Stages
from unshade.registry import load_model
from unshade.sets.filters import Image
from unshade.sets.joint import JointSolver
from unshade.sets.store import ArrayStore
from unshade.sets.view import View
from unshade.solver.network import Network
from unshade.solver.preprocess import create_working_photo
from unshade.solver.solve import Solution


def decompose_sequence(
    frames: Iterable[Source | Photo],
    *,
    model: Model = "default",
    mask: Source | None = None,
    device: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Iterator[Decomposition]:
    """Yield the layers of each video frame, without flicker. Only the previous frame is retained.

    The keywords are those of `decompose`, except `match_to`. `progress` restarts at each frame.
    """
    _require_several(frames, "frames")
    parsed, network, previous = DecomposeOptions.of(**options), load_model(model, device), None
    for frame in frames:
        previous = run_decomposition(
            frame, parsed, mask=mask, network=network, previous_frame=previous, progress=progress
        )
        yield previous


def decompose_joint(
    photos: Iterable[Source | Photo],
    *,
    model: Model = "default",
    mask: Source | None = None,
    device: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Iterator[Decomposition]:
    """Yield the layers of each photo of one scene, with one reflectance for each material.

    All photos are solved before the first result, and each is read twice: pass paths, to keep
    them out of memory. The keywords are those of `decompose`, except `match_to`.
    """
    _require_several(photos, "photos")
    parsed, network = DecomposeOptions.of(**options), load_model(model, device)
    sources = {str(index): photo for index, photo in enumerate(photos)}
    with TemporaryDirectory(prefix="unshade-") as directory:
        joint_set = JointSet(Path(directory), network)
        for key, source in sources.items():
            joint_set.add(key, *read_input(source, parsed, mask), progress)
        joint_set.solve(list(sources), parsed, progress)
        for key, source in sources.items():
            yield joint_set.decompose(key, *read_input(source, parsed, mask), progress)


def _require_several(sources: object, name: str) -> None:
    if isinstance(sources, str | bytes | Path | Photo):
        raise InputError(f"{name} is one {type(sources).__name__}; expected a list of photos.")


class JointSet:
    """A joint solve in three steps: `add` each photo, `solve`, and `decompose` each photo.

    What `add` computes is stored in `directory`, so an interrupted set resumes from there.
    """

    def __init__(self, directory: Path, network: Network) -> None:
        self._store, self._network = ArrayStore(directory), network
        self._solver = JointSolver(self._store)

    def __contains__(self, key: str) -> bool:
        return key in self._solver

    @torch.inference_mode()
    def add(
        self, key: str, photo: Photo, options: DecomposeOptions, progress: Progress | None
    ) -> None:
        """Solve `photo` alone, and store the result under `key`."""
        solved = solve_photo(photo, options, self._network, Stages(progress))
        scene = vars(solved.solution.scene) if solved.solution.scene else {}
        log_reflectance = solved.solution.log_reflectance.cpu().numpy()
        self._store.save(f"{key}.solution", {"log_reflectance": log_reflectance, **scene})
        self._solver.add_view(key, solved.create_view())

    @torch.inference_mode()
    def solve(
        self, keys: Sequence[str], options: DecomposeOptions, progress: Progress | None
    ) -> None:
        """Solve the photos that were added under `keys`, which are in name order."""
        composite_options = DecomposeOptions(shading=options.shading, tileable=options.tileable)

        def solve_view(linear: Image, weight: Image) -> View:
            photo = Photo(linear, mask=None if weight.all() else weight > 0)
            return solve_photo(photo, composite_options, self._network, Stages()).create_view()

        with Stages(progress).run("match", 0.8, 0.8) as report:
            self._solver.solve(keys, solve_view, lambda: report(0))

    @torch.inference_mode()
    def decompose(
        self, key: str, photo: Photo, options: DecomposeOptions, progress: Progress | None
    ) -> Decomposition:
        """Return the layers of the `photo` that was added under `key`."""
        stages, device = Stages(progress), self._network.device
        with stages.run("match", 0.8, 0.8):
            arrays = self._store.load(f"{key}.solution")
            log_reflectance = torch.from_numpy(arrays.pop("log_reflectance")).to(device)
            scene = SceneMaps(**arrays) if arrays else None
            specular = torch.tensor(scene.specular[None, ..., 0], device=device) if scene else None
            solution = Solution(log_reflectance, scene, specular, options.tileable)
            working = create_working_photo(photo, device)
            solved = SolvedPhoto(photo, options, self._network, working, solution)
            solved = solved.add_correction(self._solver.compute_correction(key))
        return solved.finish(stages)
