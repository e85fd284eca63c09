"""The documents that the service returns: jobs, problems and models."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]

JOB_ID_PATTERN = r"^[0-9a-f]{32}$"


class JobError(BaseModel):
    """Why a job failed."""

    code: str = Field(description="Stable across releases.", examples=["invalid_image"])
    detail: str = Field(description="The cause, and what to do about it.")


class Problem(JobError):
    """Why a request was refused, as `application/problem+json` (RFC 9457)."""

    type: str = "about:blank"
    title: str
    status: int
    request_id: str = Field(description="Finds this request in the server's log.")


class JobProgress(BaseModel):
    """A job's progress."""

    stage: str = Field(examples=["mean_field"])
    fraction: float = Field(description="Of the whole job, from 0 to 1.", examples=[0.4])


class Job(BaseModel):
    """One job of any kind."""

    id: str = Field(pattern=JOB_ID_PATTERN, examples=["5f0c7a1e9b3d4c62a8e1f07d93b6c254"])
    kind: str = Field(examples=["decomposition"])
    status: Status = Field(description="`succeeded`, `failed` and `canceled` are final.")
    options: dict[str, Any] = Field(description="The request, with its defaults filled in.")
    progress: JobProgress
    files: dict[str, str] = Field(
        {}, description="File name → its path below the server's base URL."
    )
    result: dict[str, Any] | None = Field(None, examples=[{"scale": 2.31}])
    error: JobError | None = None
    model: str | None = None
    model_version: str | None = None
    timings: dict[str, float] = Field({}, description="Stage → seconds.")
    attempts: int = Field(0, description="How many times a worker has started the job.")
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expires_at: datetime | None = Field(
        None, description="When the job and its files are removed. Set when the job ends."
    )

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class JobList(BaseModel):
    """One page of a key's jobs."""

    jobs: list[Job] = Field(description="Newest first.")
    next_cursor: str | None = Field(description="`cursor` for the next page; null on the last.")


class ModelInfo(BaseModel):
    """A model that requests may name."""

    name: str = Field(description="The value for a request's `model`.")
    description: str = Field(description="What the model is.")
    version: str | None = Field(
        None,
        description="The `model_version` that a job would get now. Null while no worker is alive "
        "or the workers differ.",
    )


class ModelList(BaseModel):
    models: list[ModelInfo] = Field(description="The models that this server offers.")
