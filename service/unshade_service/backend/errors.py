"""The errors with which the service refuses a request or fails a job."""

import errno
import os

from unshade.errors import InputError, UnshadeError


class SetupError(UnshadeError):
    """The operator's settings or machine do not allow a server to start."""

    code = "invalid_setup"


class JobNotFound(InputError):
    """Another key's job gets this error too, so that nobody learns that it exists."""

    code = "job_not_found"

    def __init__(self, job_id: str) -> None:
        super().__init__(
            f"There is no job {job_id}. It was deleted, expired long ago, or the id is wrong."
        )


class JobExpired(InputError):
    code = "job_expired"

    def __init__(self, job_id: str) -> None:
        super().__init__(f"Job {job_id} has expired and its files are gone. Submit it again.")


class FileMissing(InputError):
    code = "file_not_found"


class SourceUnusable(InputError):
    """A job that another builds on is not a finished decomposition."""

    code = "source_unusable"


class IdempotencyKeyReused(InputError):
    code = "idempotency_key_reused"

    def __init__(self) -> None:
        super().__init__(
            "This Idempotency-Key was already used with a different request. Use a new key."
        )


class QueueFull(UnshadeError):
    code = "queue_full"

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"The queue is at its limit of {limit} jobs (UNSHADE_MAX_QUEUED). Try again shortly."
        )


class QueuedJobsLimit(UnshadeError):
    code = "queued_jobs_limit"

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"This key is at its limit of {limit} queued jobs (UNSHADE_MAX_QUEUED_PER_KEY). "
            "Wait for some to start, or cancel them."
        )


class StoredBytesLimit(UnshadeError):
    code = "stored_bytes_limit"

    def __init__(self, limit_mb: float) -> None:
        super().__init__(
            f"This key's stored files would pass its limit of {limit_mb:g} MB "
            "(UNSHADE_MAX_STORED_MB_PER_KEY). Delete jobs, or wait for them to expire."
        )


class StoreUnavailable(UnshadeError):
    code = "store_unavailable"

    def __init__(self) -> None:
        super().__init__("The file store cannot be reached. Try again shortly.")


class DiskFull(UnshadeError):
    code = "disk_full"

    def __init__(self) -> None:
        super().__init__(
            "The server has run out of disk space. Delete finished jobs, or try again later."
        )

    @staticmethod
    def matches(error: Exception) -> bool:
        """Return whether `error` reports a full disk. Native libraries pass on only its text."""
        codes = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
        return any(os.strerror(code) in str(error) for code in codes)
