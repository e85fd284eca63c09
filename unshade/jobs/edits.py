"""The jobs that edit a decomposed photo."""

from collections.abc import Mapping
from typing import ClassVar, get_args

from pydantic import ConfigDict, Field

from unshade.edits.options import EditOptions, MaskName, SelectionOptions, SwatchName
from unshade.errors import InputError
from unshade.images import Size
from unshade.images.coordinates import require_inside
from unshade.images.write import require_format
from unshade.jobs.base import EmptyResult, JobId, JobRequest, Upload
from unshade.jobs.photos import require_same_shapes
from unshade.options import MaxSize


class RelightRequest(EditOptions, JobRequest):
    """Relight, de-light, recolour or retexture a decomposed photo.

    The file is `image`. Send JSON, or multipart to add edited layers, masks or swatches.
    The top-level fields apply first, and then the entries of `edits`.
    """

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"reflectance_from": "a" * 32, "shading_from": "b" * 32, "strength": 0.8}]
        }
    )

    kind = "relight"
    path = "/v1/relights"
    result_type = EmptyResult
    uploads: ClassVar = {
        "reflectance": Upload("An edited reflectance, in place of the job's."),
        "shading": Upload("A painted shading, in place of `shading_from`."),
        "mask": Upload(
            "Where to apply `colour` or `swatch`. Entries of `edits` can name it, or `mask_1` to "
            "`mask_8`.",
            numbered_count=len(get_args(MaskName)) - 1,
        ),
        "swatch": Upload(
            "A material to tile over the selection. Entries of `edits` can name it, or `swatch_1` "
            "to `swatch_4`.",
            numbered_count=len(get_args(SwatchName)) - 1,
        ),
    }

    reflectance_from: JobId = Field(description="The decomposition whose surfaces are shown.")
    shading_from: JobId | None = Field(
        None, description="The decomposition that lends its light. By default, the same one."
    )

    def get_sources(self) -> dict[str, str]:
        named = {"reflectance_from": self.reflectance_from, "shading_from": self.shading_from}
        return {name: job_id for name, job_id in named.items() if job_id}

    def check_images(self, sizes: Mapping[str, Size]) -> None:
        require_format(self.format, quality=self.quality)
        if "shading" in sizes and self.shading_from:
            raise InputError("Give 'shading' or 'shading_from', not both.")
        self.list_edits(sizes.keys() & {*get_args(MaskName), *get_args(SwatchName)})
        require_inside(self.iterate_points(), sizes["reflectance_from"])
        registered = {
            name: size for name, size in sizes.items() if name not in get_args(SwatchName)
        }
        require_same_shapes("reflectance_from", registered)


class SelectionRequest(SelectionOptions, JobRequest):
    """Select a material in a decomposed photo, by click or from a rough mask.

    The file is `mask`: an 8-bit grey PNG at the photo's size, white where selected.
    """

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"reflectance_from": "a" * 32, "points": [[120, 80]]}]}
    )

    kind = "selection"
    path = "/v1/selections"
    result_type = EmptyResult
    uploads: ClassVar = {
        "mask": Upload(
            "With `points`, the region to select within. Without, a rough outline that snaps to "
            "the material inside it."
        )
    }

    reflectance_from: JobId = Field(description="The decomposition of the photo.")
    max_size: MaxSize = None

    def get_sources(self) -> dict[str, str]:
        return {"reflectance_from": self.reflectance_from}

    def check_images(self, sizes: Mapping[str, Size]) -> None:
        self.require_seed("mask" in sizes)
        require_inside((*self.points, *self.exclude_points), sizes["reflectance_from"])
        require_same_shapes("reflectance_from", sizes)
