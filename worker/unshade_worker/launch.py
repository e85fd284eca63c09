"""Starting workers: one in this process, or several under a supervisor."""

import gc
import os

from unshade.utils.cpus import count_available_cpus
from unshade_service.backend.logs import configure_logs
from unshade_service.backend.settings import ServerSettings
from unshade_service.launcher.children import create_worker_children
from unshade_service.launcher.hardware import choose_worker_count
from unshade_service.launcher.supervisor import Supervisor

# On a CPU, a second job would only take cores and memory from the first.
_GPU_CONCURRENCY = 3


def run_workers(settings: ServerSettings) -> None:
    worker_count = choose_worker_count(settings)
    if worker_count == 1:
        run_worker(settings, index=0)
        return
    configure_logs(settings.log_level)
    with Supervisor(settings.lease_seconds) as supervisor:
        supervisor.start_stage(*create_worker_children(worker_count, {}))
        supervisor.run_until_signal()


def run_worker(settings: ServerSettings, index: int) -> None:
    """Load and warm up the models, then run jobs. `index` selects the GPU."""
    configure_logs(settings.log_level)
    # torch, BLAS and libvips size their pools when imported, by default to the whole machine.
    thread_count = max(1, count_available_cpus() // (settings.workers or 1))
    for variable in ("OMP_NUM_THREADS", "VIPS_CONCURRENCY"):
        os.environ.setdefault(variable, str(thread_count))

    from unshade_service.backend.connection import Backend
    from unshade_worker.handlers import bind_handlers
    from unshade_worker.model_cache import ModelCache
    from unshade_worker.runner import Runner

    backend, models = Backend(settings), ModelCache(settings, index)
    model_versions = models.load_all()
    gc.freeze()  # a full collection would otherwise traverse all of torch, between jobs
    default_concurrency = 1 if models.device == "cpu" else _GPU_CONCURRENCY
    Runner(
        backend,
        bind_handlers(models),
        concurrency=settings.worker_concurrency or default_concurrency,
        model_versions=model_versions,
        job_context=models.use_device,
    ).run()
