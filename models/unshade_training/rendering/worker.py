"""What runs in each render process. Mitsuba and the denoiser are loaded only here."""

import atexit
import os
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np

from unshade.errors import UnshadeError
from unshade_training.rendering.bitmaps import find_bitmaps
from unshade_training.rendering.catalogue import Catalogue
from unshade_training.rendering.formats import get_view_path
from unshade_training.rendering.kinds import get_scene_kind
from unshade_training.rendering.materials import FINISHES
from unshade_training.rendering.scene import Scene
from unshade_training.rendering.texture_bank import BankEntry, TextureSampler

_TEXTURE_STREAM = 2**31  # keeps the bank's random numbers apart from every scene's


@dataclass(frozen=True)
class RenderJob:
    """The arguments of `render_scenes` that every process needs."""

    output_directory: Path
    seed: int
    size: int
    furniture_directory: Path
    texture_directory: Path
    model_directories: tuple[Path, ...]
    print_directory: Path | None
    device: str | None

    def get_view_paths(self, number: int) -> list[Path]:
        """Return the files of scene `number`, in the order in which they are written."""
        kind = get_scene_kind(number)
        name = f"{kind.name}{self.seed}x{number:05}"
        return [get_view_path(self.output_directory, name, i) for i in range(kind.view_count)]


@cache
def load_assets(job: RenderJob) -> tuple[Catalogue, TextureSampler]:
    """Index the job's models and images, once per process."""
    photos = find_bitmaps(job.print_directory) if job.print_directory else []
    textures = TextureSampler(find_bitmaps(job.texture_directory), photos)
    return Catalogue(job.furniture_directory, job.model_directories), textures


@cache
def initialise_backend(device: str | None) -> None:
    """Load Mitsuba and the denoiser with one thread each, on "cpu", "cuda" or "cuda:N".

    With `device` None, CUDA is used if it is available.
    """
    os.environ.update(OIDN_NUM_THREADS="1", OIDN_SET_AFFINITY="0", OIDN_DEFAULT_DEVICE="cpu")
    device_type, _, device_index = (device or "").partition(":")
    if device_index or device_type == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = device_index
    import drjit as dr
    import mitsuba as mi

    variants = {"cpu": ["llvm_ad_rgb"], "cuda": ["cuda_ad_rgb"]}
    try:
        mi.set_variant(*variants.get(device_type, ["cuda_ad_rgb", "llvm_ad_rgb"]))
    except ImportError as error:
        raise UnshadeError(
            f"Mitsuba cannot start on device={device!r}. On a CPU it needs LLVM 19, with "
            f"DRJIT_LIBLLVM_PATH set to that library. {error}"
        ) from None
    dr.set_thread_count(1)
    # Without a second thread to drain its queue, Dr.Jit prints a warning at exit.
    atexit.register(dr.set_thread_count, 2)
    if "torch" not in sys.modules:  # pyoidn would import it, at seconds and 300 MB per process
        sys.modules["torch"] = None  # type: ignore[assignment]
        try:
            import_module("pyoidn")
        finally:
            del sys.modules["torch"]


def sample_bank_entry(job: RenderJob, finish_index: int, entry_index: int) -> BankEntry:
    """Sample one entry of the texture bank from its own seed."""
    rng = np.random.default_rng([job.seed, _TEXTURE_STREAM, finish_index, entry_index])
    return load_assets(job)[1].sample_entry(rng, list(FINISHES.values())[finish_index])


def render_scene(job: RenderJob, number: int) -> None:
    """Build scene `number` from its own seed, and write its views."""
    initialise_backend(job.device)
    from unshade_training.rendering.tracer import Tracer
    from unshade_training.rendering.views import choose_camera, create_view

    kind = get_scene_kind(number)
    scene = Scene(np.random.default_rng([job.seed, number]), load_assets(job)[0])
    sample_camera = kind.build(scene)
    tracer = Tracer(scene)
    for view_index, path in enumerate(job.get_view_paths(number)):
        camera = choose_camera(scene, tracer, sample_camera, view_index)
        buffers = tracer.trace_view(scene.rng, camera, job.size)
        create_view(buffers, scene, camera, kind.lighting).save(path)
