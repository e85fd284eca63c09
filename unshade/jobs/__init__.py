"""The job contract between the service, its workers and its clients."""

from unshade.jobs.base import REQUEST_TYPES, JobRequest, Upload
from unshade.jobs.document import (
    JOB_ID_PATTERN,
    Job,
    JobError,
    JobList,
    JobProgress,
    ModelInfo,
    ModelList,
    Problem,
    Status,
)
from unshade.jobs.edits import RelightRequest, SelectionRequest
from unshade.jobs.faces import FaceAnalysisRequest, FaceCompositionRequest
from unshade.jobs.photos import (
    ComparisonRequest,
    DecompositionRequest,
    OrderingRequest,
)

__all__ = [
    "JOB_ID_PATTERN",
    "REQUEST_TYPES",
    "ComparisonRequest",
    "DecompositionRequest",
    "FaceAnalysisRequest",
    "FaceCompositionRequest",
    "Job",
    "JobError",
    "JobList",
    "JobProgress",
    "JobRequest",
    "ModelInfo",
    "ModelList",
    "OrderingRequest",
    "Problem",
    "RelightRequest",
    "SelectionRequest",
    "Status",
    "Upload",
]
