"""The decomposition of one photo, from options to layers."""

# A single photo needs neither OpenCV nor SciPy, which are slow to import.
__lazy_modules__ = ["unshade.sets.filters", "unshade.sets.matching", "unshade.sets.view"]

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from unshade.choices import Shading
from unshade.errors import InputError
from unshade.images import DEFAULT_LIMITS, Limits, Photo, Size, Source, read_header, read_photo
from unshade.images.coordinates import require_inside
from unshade.images.writers.encoder import Writable
from unshade.layers import Decomposition, LayerManifest, Layers
from unshade.layers.scene import SceneMaps
from unshade.options import DecomposeOptions, Stroke
from unshade.progress import Progress, Stages
from unshade.registry import SOLVER_CONFIGS, load_model
from unshade.sets.filters import Image, blur_image, remove_seam, resize_image
from unshade.sets.matching import compute_match_correction
from unshade.sets.view import View, create_view
from unshade.solver.guided_upsample import create_decomposition
from unshade.solver.network import Network
from unshade.solver.preprocess import WorkingPhoto, create_working_photo
from unshade.solver.solve import Solution, solve_reflectance

Model = str | os.PathLike[str] | Network


def decompose(
    source: Source | Photo,
    *,
    model: Model = "default",
    mask: Source | None = None,
    shading: Shading = "colour",
    linear: bool = False,
    max_size: int | None = None,
    strokes: Sequence[Stroke | Mapping[str, Any]] = (),
    tileable: bool = False,
    extra_layers: Sequence[str] | str = (),
    keep_metadata: bool = False,
    match_to: Decomposition | Layers | str | os.PathLike[str] | None = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> Decomposition:
    """Split a photo into a reflectance and a shading whose product is the photo.

    Args:
        source: A path, a file's bytes, an RGB array, a PIL image, a tensor or a `Photo`.
        model: "default", "zhou2015", the path of a weights file, or a loaded network.
        mask: Pixels that are black or transparent in it take no part in the solve.
        shading: "grey" leaves the light's colour in the reflectance, as the paper does.
        linear: The values are linear light, not sRGB.
        max_size: Shrinks the photo to at most this many pixels a side.
        strokes: Polylines, as `{"kind": "same_reflectance" | "same_shading", "points": [[x, y]]}`
            in pixels of the upright photo before it is shrunk.
        tileable: The photo wraps around, and so will the layers.
        extra_layers: The layers that `save` and `encode` add by default.
        keep_metadata: The layer files get the photo's camera and lens EXIF.
        match_to: The layers, or the manifest's path, of another photo of the scene or of the
            previous frame. Surfaces that both show get its reflectance.
        device: "cpu", "cuda" or "cuda:N". By default, CUDA if it is available.
        progress: Called with the stage's name and the fraction done. It may raise to cancel.
    """
    options = DecomposeOptions.of(
        shading=shading,
        linear=linear,
        max_size=max_size,
        strokes=strokes,
        tileable=tileable,
        extra_layers=extra_layers,
        keep_metadata=keep_metadata,
    )
    if isinstance(source, Photo) and (linear or max_size):
        raise InputError("A Photo is already read. Pass linear and max_size to read_photo.")
    if isinstance(match_to, str | os.PathLike):
        match_to = Layers.load(match_to)
    network = load_model(model, device)
    return run_decomposition(
        source, options, mask=mask, network=network, match_to=match_to, progress=progress
    )


@torch.inference_mode()
def run_decomposition(
    source: Source | Photo,
    options: DecomposeOptions,
    *,
    mask: Source | None = None,
    limits: Limits = DEFAULT_LIMITS,
    network: Network | None = None,
    device: str | None = None,
    match_to: Decomposition | Layers | None = None,
    previous_frame: Decomposition | Layers | None = None,
    progress: Progress | None = None,
) -> Decomposition:
    """Read `source` and decompose it. The library, the commands and the worker all call this.

    `network` replaces `options.model` on `device`. `previous_frame` is like `match_to`, but has no
    effect unless the photos overlap. See `decompose` for the other arguments.
    """
    stages = Stages(progress)
    with stages.run("read", 0.0, 0.1):
        photo, options = read_input(source, options, mask, limits)
    solved = solve_photo(photo, options, network or load_model(options.model, device), stages)
    if reference := match_to or previous_frame:
        with stages.run("match", 0.8, 0.8):
            solved = solved.match(create_view(reference), is_sequence=match_to is None)
    return solved.finish(stages)


def read_input(
    source: Source | Photo,
    options: DecomposeOptions,
    mask: Source | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[Photo, DecomposeOptions]:
    """Decode `source`, which needs no device. Returns it with strokes in its own pixels."""
    if isinstance(source, Photo) and mask is not None:
        raise InputError("A Photo is already read. Pass mask to read_photo.")
    if isinstance(source, Photo):
        photo, size = source, source.size
    else:
        photo = read_photo(
            source, mask=mask, linear=options.linear, max_size=options.max_size, limits=limits
        )
        size = read_header(source, limits)[1:] if options.strokes else photo.size
    require_inside((point for stroke in options.strokes for point in stroke.points), size)
    strokes = _scale_strokes(options.strokes, size, photo.size)
    return photo, options.model_copy(update={"strokes": strokes})


def _scale_strokes(strokes: Sequence[Stroke], size: Size, new_size: Size) -> tuple[Stroke, ...]:
    def scale_point(point: tuple[float, float]) -> tuple[float, float]:
        return point[0] * new_size[0] / size[0], point[1] * new_size[1] / size[1]

    return tuple(Stroke(kind=x.kind, points=tuple(map(scale_point, x.points))) for x in strokes)


@dataclass(frozen=True)
class SolvedPhoto:
    """A photo between the working-size solve and the upsampling, where a set may correct it."""

    photo: Photo
    options: DecomposeOptions
    network: Network
    working: WorkingPhoto
    solution: Solution

    def create_view(self) -> View:
        """Return the view of the finished layers, because a reference's view is made from those."""
        return create_view(self._create_decomposition(), self.photo.mask)

    def match(self, reference: View, *, is_sequence: bool) -> "SolvedPhoto":
        """Return a copy whose reflectance agrees with `reference` where they share surfaces."""
        view = self.create_view()
        correction = compute_match_correction(view, reference, is_sequence=is_sequence)
        if correction is None:
            return self
        # In dark areas the upsampling amplifies a correction, which would diverge over a sequence.
        # One step of feedback makes the gain 1 − (1 − g)², which is at most 1.
        corrected = self.add_correction(correction)
        achieved = corrected.create_view().log_reflectance - view.log_reflectance
        return corrected.add_correction(blur_image(correction - achieved, 1))

    def add_correction(self, correction: Image) -> "SolvedPhoto":
        """Return a copy with the (h, w, 3) `correction` added to its log reflectance."""
        current = self.solution.log_reflectance
        correction = resize_image(correction, (current.shape[1], current.shape[2]))
        correction = remove_seam(correction) if self.options.tileable else correction
        corrected = current + torch.from_numpy(correction).to(current).permute(2, 0, 1)
        return replace(self, solution=replace(self.solution, log_reflectance=corrected))

    def finish(self, stages: Stages) -> Decomposition:
        """Return the layers at the photo's size."""
        with stages.run("layers", 0.8, 1.0) as report:
            result = self._create_decomposition(report)
        if self.options.extra_layers and result.scene is None:
            result.scene = compute_scene_maps(self.photo, device=str(self.network.device))
        result.extra_layers = self.options.extra_layers
        result.exif = self.photo.exif if self.options.keep_metadata else None
        result.model, result.model_version = self.network.name, self.network.version
        result.timings = stages.timings
        return result

    def _create_decomposition(
        self, report: Callable[[float], None] = lambda fraction: None
    ) -> Decomposition:
        grey = self.options.shading == "grey"
        return create_decomposition(
            self.photo, self.working, self.solution, grey=grey, report=report
        )


def solve_photo(
    photo: Photo, options: DecomposeOptions, network: Network, stages: Stages
) -> SolvedPhoto:
    """Solve `photo` alone at the working size: 0.1 to 0.8 of a job."""
    with stages.run("features", 0.1, 0.1):
        working = create_working_photo(photo, network.device)
    solution = solve_reflectance(
        network,
        working,
        SOLVER_CONFIGS[network.architecture],
        stages,
        strokes=_scale_strokes(options.strokes, photo.size, (1, 1)),
        tileable=options.tileable,
    )
    return SolvedPhoto(photo, options, network, working, solution)


def write_layers(
    decomposition: Decomposition, options: DecomposeOptions, open_file: Callable[[str], Writable]
) -> None:
    """Stream the files that `options` asks for. `open_file` opens one, such as `shading.png`."""
    decomposition.write_files(open_file, options.format, options.preview, options.extra_layers)


def create_manifest(decomposition: Decomposition, options: DecomposeOptions) -> LayerManifest:
    """Return the manifest that describes the files of `write_layers`."""
    return decomposition.record(options.format, options.extra_layers)


@torch.inference_mode()
def compute_scene_maps(
    photo: Photo, *, network: Network | None = None, device: str | None = None
) -> SceneMaps:
    """Return the scene maps of `photo`, for layers that were stored without them.

    `network` must have a surface head. By default it is the default model on `device`.
    """
    network = network or load_model("default", device)
    scene = solve_photo(photo, DecomposeOptions(), network, Stages()).solution.scene
    if scene is None:
        raise InputError(f"The model {network.name!r} has no surface head. Use the default model.")
    return scene
