"""The handlers of the jobs that edit a decomposed photo."""

from functools import partial
from typing import Any

from unshade import edits
from unshade.choices import SUFFIXES
from unshade.edits.options import SelectionOptions
from unshade.images import Photo, encode_photo
from unshade.jobs.base import EmptyResult
from unshade.jobs.edits import RelightRequest, SelectionRequest
from unshade.progress import Stages
from unshade_worker.attempt import Attempt, JobResult
from unshade_worker.model_cache import ModelCache
from unshade_worker.registry import register_handler


@register_handler(RelightRequest)
def run_relight_job(request: RelightRequest, attempt: Attempt, models: ModelCache) -> JobResult:
    stages = Stages(attempt.report_progress)
    with stages.run("read", 0.0, 0.7):
        photo = attempt.open_source(request.reflectance_from).load_layers()
        inputs: dict[str, Any] = {
            name: attempt.read_optional_upload(name) for name in attempt.record.uploads
        }
        if request.shading_from:
            inputs["light"] = attempt.open_source(request.shading_from).load_layers()
    with stages.run("edit", 0.7, 1.0):
        edited = edits.edit(photo, request, limits=attempt.backend.limits, **inputs)
    write_image = partial(edited.write, format=request.format, quality=request.quality)
    return JobResult(
        result=EmptyResult(),
        encode=lambda: {"image" + SUFFIXES[request.format]: write_image},
        timings=stages.timings,
    )


@register_handler(SelectionRequest)
def run_selection_job(request: SelectionRequest, attempt: Attempt, models: ModelCache) -> JobResult:
    stages = Stages(attempt.report_progress)
    with stages.run("read", 0.0, 0.5):
        photo = attempt.open_source(request.reflectance_from).load_layers()
    with stages.run("select", 0.5, 1.0):
        matte = edits.select(
            photo,
            **request.model_dump(include=set(SelectionOptions.model_fields)),
            mask=attempt.read_optional_upload("mask"),
            max_size=request.max_size,
            limits=attempt.backend.limits,
        )
    return JobResult(
        result=EmptyResult(),
        encode=lambda: {"mask.png": encode_photo(Photo(matte), "png8", is_data=True)},
        timings=stages.timings,
    )
