"""One process's handles on the shared state."""

from unshade.images import Limits
from unshade_service.backend.job_repository import JobRepository
from unshade_service.backend.redis_client import FailoverRedis
from unshade_service.backend.settings import ServerSettings
from unshade_service.backend.stores import open_store


class Backend:
    """Connects lazily, so a process may start while Redis or the store is down."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.limits = Limits(
            max_bytes=round(settings.max_upload_mb * 1e6),
            max_pixels=round(settings.max_megapixels * 1e6),
        )
        self.redis = FailoverRedis(settings.redis_url)
        self.jobs = JobRepository(self.redis, settings)
        self.store = open_store(settings)
