"""The handlers of the photo and face jobs. Each adapts a request to a call of the library."""

from contextlib import nullcontext
from functools import partial

from unshade import faces
from unshade.choices import RELATIONS
from unshade.faces.crops import convert_to_photo
from unshade.images import Photo, encode_photo, read_photo
from unshade.jobs import (
    REQUEST_TYPES,
    ComparisonRequest,
    DecompositionRequest,
    FaceAnalysisRequest,
    FaceCompositionRequest,
    OrderingRequest,
)
from unshade.jobs.base import EmptyResult
from unshade.jobs.faces import FaceAnalysisResult
from unshade.jobs.photos import ComparisonResult, DecompositionResult, OrderingResult, PairScores
from unshade.pipeline import create_manifest, run_decomposition, write_layers
from unshade.points import compare, order
from unshade.progress import Stages
from unshade_worker import edit_handlers  # noqa: F401 (importing registers its handlers)
from unshade_worker.attempt import Attempt, JobFunction, JobResult
from unshade_worker.model_cache import ModelCache
from unshade_worker.registry import HANDLERS, register_handler


@register_handler(DecompositionRequest)
def run_decomposition_job(
    request: DecompositionRequest, attempt: Attempt, models: ModelCache
) -> JobResult:
    reference = attempt.open_source(request.match_to).load_layers() if request.match_to else None
    with nullcontext() if reference else attempt.release_compute_lock():
        decomposition = run_decomposition(
            attempt.read_upload("image"),
            request,
            mask=attempt.read_optional_upload("mask"),
            limits=attempt.backend.limits,
            network=models.get_network(request.model),
            match_to=None if request.sequence else reference,
            previous_frame=reference if request.sequence else None,
            progress=attempt.report_progress,
        )
    manifest = create_manifest(decomposition, request)
    return JobResult(
        result=DecompositionResult.model_validate(manifest, from_attributes=True),
        write_files=partial(write_layers, decomposition, request),
        model=request.model,
        model_version=decomposition.model_version,
        timings=decomposition.timings,
    )


@register_handler(ComparisonRequest)
def run_comparison_job(
    request: ComparisonRequest, attempt: Attempt, models: ModelCache
) -> JobResult:
    network, stages = models.get_network(request.model), Stages(attempt.report_progress)
    photo = _read_photo(attempt, stages)
    with stages.run("compare", 0, 1):
        scores = compare(photo, request.pairs, model=network, progress=attempt.report_progress)
    rows = [PairScores(**dict(zip(RELATIONS, row, strict=True))) for row in scores.tolist()]
    return JobResult(
        ComparisonResult(scores=rows),
        model=request.model,
        model_version=network.version,
        timings=stages.timings,
    )


@register_handler(OrderingRequest)
def run_ordering_job(request: OrderingRequest, attempt: Attempt, models: ModelCache) -> JobResult:
    network, stages = models.get_network(request.model), Stages(attempt.report_progress)
    photo = _read_photo(attempt, stages)
    with stages.run("order", 0, 1):
        levels = order(photo, request.points, model=network, progress=attempt.report_progress)
    return JobResult(
        OrderingResult(levels=levels.tolist()),
        model=request.model,
        model_version=network.version,
        timings=stages.timings,
    )


@register_handler(FaceAnalysisRequest)
def run_face_analysis_job(
    request: FaceAnalysisRequest, attempt: Attempt, models: ModelCache
) -> JobResult:
    stages = Stages(attempt.report_progress)
    with stages.run("analyze", 0, 1):
        (analysis,) = faces.analyze(models.face_dictionary, [attempt.read_upload("image")])
    return JobResult(FaceAnalysisResult.model_validate(analysis), timings=stages.timings)


@register_handler(FaceCompositionRequest)
def run_face_composition_job(
    request: FaceCompositionRequest, attempt: Attempt, models: ModelCache
) -> JobResult:
    stages = Stages(attempt.report_progress)
    with stages.run("compose", 0, 1):
        grey = faces.compose(
            models.face_dictionary,
            attempt.read_upload("image"),
            light=attempt.read_optional_upload("light_image") or request.light,
            pose=attempt.read_optional_upload("pose_image") or request.pose,
        )
    photo = convert_to_photo(grey)
    return JobResult(
        EmptyResult(), lambda: {"image.png": encode_photo(photo, "png8")}, timings=stages.timings
    )


def bind_handlers(models: ModelCache) -> dict[str, JobFunction]:
    """Return job kind → a function that runs an attempt of that kind with `models`."""

    def run_handler(attempt: Attempt) -> JobResult:
        job = attempt.record.job
        return HANDLERS[job.kind](REQUEST_TYPES[job.kind].of(**job.options), attempt, models)

    return dict.fromkeys(HANDLERS, run_handler)


def _read_photo(attempt: Attempt, stages: Stages) -> Photo:
    with attempt.release_compute_lock(), stages.run("read", 0, 0):
        return read_photo(attempt.read_upload("image"), limits=attempt.backend.limits)
