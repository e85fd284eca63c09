"""The files that the renderer writes and the trainer reads: views and the texture bank."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from unshade.utils.files import write_atomically

VIEWS_DIRECTORY = "views"
TEXTURE_BANK_FILE = "textures.safetensors"

GROUP_COUNT = 3  # light groups, each stored separately
SAMPLE_COUNT = 4  # per pixel, on a 2×2 grid in row-major order
MATERIAL_COUNT = 256  # rows of `View.materials`; row 0 is the background
TEXTURE_SIZE = 512
NORMAL_SCALE = 127
UV_PERIOD = 8  # metres
UV_SCALE = 32767 / UV_PERIOD


class Lighting(IntEnum):
    """What a view's light groups contain, which determines how they may be mixed."""

    ROOM = 0  # daylight, ceiling lamps, shaded lamps
    SUNLIT_ROOM = 1  # the same, with direct sun in the daylight
    STUDIO = 2  # three alternative key lights, each with its own fill
    OUTDOOR = 3  # the sky, and two alternative suns


class _TensorFile:
    """A dataclass of arrays, stored as one safetensors file with a tensor per field."""

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the file at `path`."""
        return cls(**load_file(path))

    def save(self, path: Path) -> None:
        """Write the file at `path` atomically."""
        tensors = {name: array.copy(order="C") for name, array in vars(self).items()}
        write_atomically(path, save(tensors))


@dataclass(frozen=True)
class View(_TensorFile):
    """The G-buffers of one S×S view. Under one group, a pixel is albedo × diffuse + specular.

    Attributes:
        diffuse: float16 (groups, 3, S, S), light ÷ albedo, with emission and metals' reflections.
            Each group is normalised to a typical level of 1, unless it is nearly black.
        specular: float16 (groups, S, S), on the same scale and not multiplied by albedo.
        normals: int8 (3, S, S), × NORMAL_SCALE in camera space: x right, y up, z to the viewer.
            The mean over a pixel's samples, with zero for the background.
        log_depth: float16 (S, S), natural log of metres along the optical axis.
        material: uint8 (samples, S, S), rows of `materials`; 0 where nothing was hit.
        uv: int16 (2, samples, S, S), (metres mod UV_PERIOD) × UV_SCALE.
        baked_albedo: uint8 sRGB (3, S, S), the mean over a pixel's samples of the albedo of
            materials that have their own texture, with zero for the other samples.
        materials: float32 (MATERIAL_COUNT, 6): finish index (-1: keep this colour), linear R, G
            and B, whether it has its own texture, and gloss from 0 to 1.
        info: float32 (3,): the `Lighting`, whether the background has a valid albedo, and the
            field of view in degrees.
    """

    diffuse: NDArray[Any]
    specular: NDArray[Any]
    normals: NDArray[Any]
    log_depth: NDArray[Any]
    material: NDArray[Any]
    uv: NDArray[Any]
    baked_albedo: NDArray[Any]
    materials: NDArray[Any]
    info: NDArray[Any]


@dataclass(frozen=True)
class TextureBank(_TensorFile):
    """The albedo maps that views are painted with.

    Attributes:
        texels: uint8 sRGB (T, TEXTURE_SIZE, TEXTURE_SIZE, 3), tileable. u selects the column and
            v the row.
        entries: float32 (finishes, K, 5): index into `texels` (-1: plain colour), linear mean R, G
            and B, and metres per repeat. A finish's entries are equally likely.
    """

    texels: NDArray[Any]
    entries: NDArray[Any]


def get_view_path(output_directory: Path, scene_name: str, view_index: int) -> Path:
    """Return the path of one view of the scene named `<kind><seed>x<number:05>`."""
    return output_directory / VIEWS_DIRECTORY / f"{scene_name}-v{view_index}.safetensors"
