"""What is stored about a job, and its state transitions."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from unshade.errors import UnshadeError
from unshade.jobs import Job, JobError, JobProgress, Status

MAX_ATTEMPTS = 3


def get_utc_now() -> datetime:
    return datetime.now(UTC)


class JobRecord(BaseModel):
    """The job as its owner sees it, and what only the servers need. Field names are stored."""

    version: Literal[1] = 1
    job: Job
    owner: str
    request_id: str
    uploads: list[str]
    ttl_seconds: float
    idempotency_key: str | None = None
    fingerprint: str | None = None  # of the request, if it came with an idempotency key
    attempt: str | None = None  # the token of the one attempt that may change the job
    file_names: dict[str, str] = {}  # reflectance → reflectance.png
    stored_bytes: int | None = None  # of uploads and results; None until an old record is migrated
    store_failure_count: int = 0
    retry_at: datetime | None = None  # a queued job has no queue entry before this time

    @property
    def expired(self) -> bool:
        return self.job.expires_at is not None and self.job.expires_at <= get_utc_now()

    @property
    def ephemeral(self) -> bool:
        return bool(self.job.options.get("ephemeral"))

    def get_input_path(self, name: str) -> str:
        return f"{self.job.id}/input/{name}"

    def get_output_directory(self) -> str:
        return f"{self.job.id}/{self.attempt}"

    def get_output_path(self, name: str) -> str:
        return f"{self.get_output_directory()}/{self.file_names[name]}"

    def start(self, attempt: str) -> None:
        self.attempt, self.retry_at = attempt, None
        self.job.status, self.job.started_at = "running", get_utc_now()
        self.job.progress = JobProgress(stage="starting", fraction=0)
        self.job.attempts += 1

    def requeue_uncounted(self) -> None:
        """Queue again without counting this attempt, whose failure the job did not cause."""
        self._requeue()
        self.job.attempts -= 1

    def handle_store_failure(self, error: UnshadeError, max_retries: int) -> None:
        """Queue again with exponential backoff (1 s, 2 s, 4 s, …), or fail past `max_retries`."""
        if self.store_failure_count < max_retries:
            self.requeue_uncounted()
            self.retry_at = get_utc_now() + timedelta(seconds=2**self.store_failure_count)
            self.store_failure_count += 1
        else:
            self.fail(error.code, str(error))

    def handle_lost_worker(self) -> None:
        if self.job.attempts < MAX_ATTEMPTS:
            self._requeue()
        else:
            self.fail(
                "worker_lost",
                f"The worker died or hung in each of {MAX_ATTEMPTS} attempts at this job. "
                "The usual cause is too little memory: try a smaller image.",
            )

    def succeed(self) -> None:
        job = self.job
        job.files = {name: f"/v1/jobs/{job.id}/files/{name}" for name in self.file_names}
        job.progress = JobProgress(stage="done", fraction=1)
        self._end("succeeded")

    def fail(self, code: str, detail: str) -> None:
        self.job.error = JobError(code=code, detail=detail)
        self._end("failed")

    def cancel(self) -> None:
        if not self.job.ended:
            self._end("canceled")

    def _requeue(self) -> None:
        self.attempt = None
        self.job.status, self.job.started_at = "queued", None
        self.job.progress = JobProgress(stage="queued", fraction=0)

    def _end(self, status: Status) -> None:
        self.job.status, self.job.finished_at = status, get_utc_now()
        self.job.expires_at = self.job.finished_at + timedelta(seconds=self.ttl_seconds)
