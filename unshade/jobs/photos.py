"""The jobs on photos."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import BaseModel, Field

from unshade.images import Size
from unshade.images.coordinates import require_inside
from unshade.images.resample import require_same_shape
from unshade.jobs.base import JobId, JobRequest, Upload
from unshade.options import DecomposeOptions

MAX_PAIRS = 10_000
MAX_POINTS = 2_000

Point = tuple[float, float]
ModelName = Annotated[str, Field(description="One of the names at /v1/models.")]

_PHOTO = Upload("The photo.", required=True)


class DecompositionResult(BaseModel):
    """How to read a decomposition's layer files."""

    version: int = Field(description="The version of the layer format.")
    scale: float = Field(description="The factor by which reflectance × shading gives the photo.")
    width: int = Field(description="Of the layers, in pixels.")
    height: int = Field(description="Of the layers, in pixels.")
    encoding: str = Field(description="The transfer function of the layers: `srgb` or `linear`.")
    depth_range: tuple[float, float] | None = Field(
        None, description="The depths that black and white stand for in a PNG `depth` layer."
    )


class DecompositionRequest(DecomposeOptions, JobRequest):
    """Split a photo into reflectance and shading.

    The files are `reflectance`, `shading`, `scene` and those that the options ask for.
    linear(photo) = linear(reflectance) × linear(shading) × `result.scale`.
    """

    kind = "decomposition"
    path = "/v1/decompositions"
    result_type = DecompositionResult
    uploads: ClassVar = {
        "image": _PHOTO,
        "mask": Upload("Only what is white here takes part in the solve."),
    }

    match_to: JobId | None = Field(
        None,
        description="A decomposition of the same scene, or of the previous frame: a material gets "
        "the reflectance that it has there.",
    )
    sequence: bool = Field(
        False, description="`match_to` is the previous frame, and has no effect across a cut."
    )

    def get_sources(self) -> dict[str, str]:
        return {"match_to": self.match_to} if self.match_to else {}

    def check_images(self, sizes: Mapping[str, Size]) -> None:
        require_same_shapes("image", {name: sizes[name] for name in sizes.keys() & self.uploads})


class PairScores(BaseModel):
    """Probabilities for the reflectance at a pair's first point, relative to its second."""

    same: float = Field(description="That both points have the same reflectance.")
    darker: float = Field(description="That the first point is darker.")
    brighter: float = Field(description="That the first point is brighter.")


class ComparisonResult(BaseModel):
    scores: list[PairScores] = Field(description="One entry per pair, in the request's order.")


class ComparisonRequest(JobRequest):
    """Compare the reflectance at pairs of points.

    `result.scores` has one `{"same", "darker", "brighter"}` per pair, said of its first point.
    """

    kind = "comparison"
    path = "/v1/comparisons"
    result_type = ComparisonResult
    uploads: ClassVar = {"image": _PHOTO}

    pairs: list[tuple[Point, Point]] = Field(
        min_length=1,
        max_length=MAX_PAIRS,
        description="`[[[x1, y1], [x2, y2]], …]` in pixels of the upright photo.",
        examples=[[[[10, 20], [40, 30]]]],
    )
    model: ModelName = "default"

    def check_images(self, sizes: Mapping[str, Size]) -> None:
        require_inside((point for pair in self.pairs for point in pair), sizes["image"])


class OrderingResult(BaseModel):
    levels: list[float] = Field(description="One per point; larger is a brighter reflectance.")


class OrderingRequest(JobRequest):
    """Order points by reflectance.

    `result.levels` has one number per point, and larger is brighter.
    """

    kind = "ordering"
    path = "/v1/orderings"
    result_type = OrderingResult
    uploads: ClassVar = {"image": _PHOTO}

    points: list[Point] = Field(
        min_length=1,
        max_length=MAX_POINTS,
        description="`[[x, y], …]` in pixels of the upright photo.",
        examples=[[[10, 20], [40, 30], [25, 5]]],
    )
    model: ModelName = "default"

    def check_images(self, sizes: Mapping[str, Size]) -> None:
        require_inside(self.points, sizes["image"])


def require_same_shapes(reference: str, sizes: Mapping[str, Size]) -> None:
    """Raise `InputError` unless every size has the aspect ratio of `sizes[reference]`."""
    for name, size in sizes.items():
        require_same_shape(f"'{name}'", size, sizes[reference])
