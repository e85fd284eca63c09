"""The client's errors."""

from unshade.errors import UnshadeError
from unshade.jobs import Job


class ServerUnavailable(UnshadeError):
    """The server cannot be reached, or stayed busy for longer than the client would wait."""

    code = "server_unavailable"


class RequestRefused(UnshadeError):
    """The server refused a request. `code` is the server's, and `status` the HTTP status."""

    def __init__(self, detail: str, *, code: str, status: int) -> None:
        super().__init__(detail)
        self.code, self.status = code, status


class JobFailed(UnshadeError):
    """A job ended without a result. `code` is the job's error code, or `canceled`."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.error.detail if job.error else f"Job {job.id} was {job.status}.")
        self.job, self.code = job, job.error.code if job.error else job.status


class WaitTimeout(UnshadeError):
    """A job has not ended in time. It keeps running; `job` can be waited for again or canceled."""

    code = "wait_timeout"

    def __init__(self, job: Job, seconds: float) -> None:
        super().__init__(
            f"Job {job.id} is still {job.status} after {seconds:g} s. "
            "Check that the server has a worker (GET /readyz), or allow more time."
        )
        self.job = job
