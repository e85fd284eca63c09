"""One method for each kind of job."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from unshade.client.jobs import JobClient, get_job_id, get_result_field
from unshade.images import Source
from unshade.jobs import (
    ComparisonRequest,
    DecompositionRequest,
    FaceAnalysisRequest,
    FaceCompositionRequest,
    Job,
    OrderingRequest,
    RelightRequest,
    SelectionRequest,
)
from unshade.jobs.photos import DecompositionResult
from unshade.layers import LayerManifest, Layers, save_layers
from unshade.progress import Progress

Point = Sequence[float]
"""x, y in pixels of the upright photo."""


class Comparison(NamedTuple):
    """The probabilities of the first point's reflectance, relative to the second's."""

    same: float
    darker: float
    brighter: float


class Client(JobClient):
    """A connection to an unshade server. Each method returns when its job has succeeded."""

    def decompose(
        self,
        image: Source,
        *,
        mask: Source | None = None,
        match_to: Job | str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job:
        """Split a photo. `options` are the other fields of `unshade.jobs.DecompositionRequest`.

        `match_to` is a decomposition of the same scene, whose reflectances this one should share.
        """
        request = DecompositionRequest.of(match_to=match_to and get_job_id(match_to), **options)
        return self.run(request, progress, image=image, mask=mask)

    def relight(
        self,
        photo: Job | str,
        light: Job | str | None = None,
        *,
        reflectance: Source | None = None,
        shading: Source | None = None,
        mask: Source | None = None,
        swatch: Source | None = None,
        files: Mapping[str, Source] | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job:
        """Edit a decomposed photo, and return the job whose file is `image`.

        `options` are the other fields of `unshade.jobs.RelightRequest`. `files` holds the uploads
        that the entries of `edits` name, such as `mask_1` and `swatch_1`.
        """
        request = RelightRequest.of(
            reflectance_from=get_job_id(photo),
            shading_from=get_job_id(light) if light else None,
            **options,
        )
        uploads = {"reflectance": reflectance, "shading": shading, "mask": mask, "swatch": swatch}
        return self.run(request, progress, **{**uploads, **(files or {})})

    def select(
        self,
        photo: Job | str,
        *,
        mask: Source | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job:
        """Select a material in a decomposed photo, and return the job whose file is `mask`.

        `options` are the other fields of `unshade.jobs.SelectionRequest`, such as `points`.
        """
        request = SelectionRequest.of(reflectance_from=get_job_id(photo), **options)
        return self.run(request, progress, mask=mask)

    def compare(
        self, image: Source, pairs: Sequence[Sequence[Point]], *, model: str = "default"
    ) -> list[Comparison]:
        """Return the scores of each pair of points, said of the first point's reflectance."""
        job = self.run(ComparisonRequest.of(pairs=pairs, model=model), image=image)
        return [Comparison(**scores) for scores in get_result_field(job, "scores")]

    def order(
        self, image: Source, points: Sequence[Point], *, model: str = "default"
    ) -> list[float]:
        """Return one level for each point; a larger one is a brighter reflectance."""
        job = self.run(OrderingRequest.of(points=points, model=model), image=image)
        return list(get_result_field(job, "levels"))

    def analyze_face(self, image: Source) -> dict[str, Any]:
        """Return the face's `subject`, `pose` and `light`, with `scores` and `codes`."""
        return self.run(FaceAnalysisRequest(), image=image).result or {}

    def compose_face(
        self, image: Source, *, light: Source | None = None, pose: Source | None = None
    ) -> bytes:
        """Return the face as a PNG. A `str` is a training label, and any other source is a face."""
        factors = {"light": light, "pose": pose}
        labels = {name: value for name, value in factors.items() if isinstance(value, str)}
        faces = {f"{name}_image": value for name, value in factors.items() if name not in labels}
        return self.file(self.run(FaceCompositionRequest.of(**labels), None, image=image, **faces))

    def layers(self, job: Job) -> Layers:
        """Return a decomposition's layers, ready for the library's edits."""
        scale = get_result_field(job, "scale")
        scene = self.file(job, "scene") if "scene" in job.files else None
        return Layers.decode(self.file(job, "reflectance"), self.file(job, "shading"), scale, scene)

    def save(
        self, job: Job, folder: str | os.PathLike[str], stem: str, *, force: bool = False
    ) -> Path:
        """Write a decomposition's files as the command does, and return the path of `<stem>.json`.

        Without `force`, only unmodified layers are replaced.
        """
        manifest = create_job_manifest(job)
        return save_layers(Path(folder), stem, self.files(job), manifest, force)


def create_job_manifest(job: Job) -> LayerManifest:
    """Return the manifest of a decomposition job's files."""
    get_result_field(job, "scale")
    return LayerManifest(
        **DecompositionResult.model_validate(job.result).model_dump(),
        model=job.model or "",
        model_version=job.model_version or "",
        timings=job.timings,
    )
