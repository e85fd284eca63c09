"""The real API and worker loop with one more job kind, which fails or blocks on request.

python -m tests.support.stub_jobs api --port 8000
python -m tests.support.stub_jobs worker
"""

import ctypes
import os
import resource
import signal
import sys
import time
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel

from unshade.errors import InputError
from unshade.jobs import JobRequest, Upload
from unshade_service.backend.connection import Backend
from unshade_service.backend.logs import configure_logs
from unshade_service.backend.settings import ServerSettings
from unshade_worker.attempt import JobResult
from unshade_worker.execution import FatalWorkerError
from unshade_worker.runner import Runner

CHUNK = bytes(range(250)) * 400


class StubResult(BaseModel):
    pid: int


class StubRequest(JobRequest):
    """Return the worker's process id."""

    kind = "stub"
    path = "/v1/stubs"
    result_type = StubResult
    uploads: ClassVar = {"image": Upload("Returned as the file `copy`.", numbered_count=2)}

    action: str | None = None
    barrier: str | None = None  # the handler runs until this file exists
    encode_barrier: str | None = None
    chunk_count: int = 0  # of the file `data`, which is streamed
    payload: dict[str, list[int]] = {}  # noqa: RUF012


def run_stub_job(attempt):
    request = StubRequest(**attempt.record.job.options)
    while request.barrier and not Path(request.barrier).exists():
        attempt.report_progress("waiting", 0.5)
        time.sleep(0.01)
    files = {"pid.txt": str(os.getpid()).encode()}
    match request.action:
        case "raise input error":
            raise InputError("The stub's input is invalid.")
        case "raise key error":
            raise KeyError("/a/private/path")
        case "exhaust memory":
            bytearray(1 << 60)
        case "exceed file size limit":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
            files["large.txt"] = bytes(2 << 20)
        case "kill worker":
            os.kill(os.getpid(), signal.SIGKILL)
        case "raise fatal error":
            raise FatalWorkerError
        case "hang":
            time.sleep(3600)
        case "hang in native code":
            ctypes.PyDLL(None).sleep(3600)  # PyDLL keeps the interpreter lock
    for name in attempt.record.uploads:
        files[name.replace("image", "copy") + ".png"] = attempt.read_upload(name)
    if request.chunk_count:
        files["data.bin"] = lambda file: [file.write(CHUNK) for _ in range(request.chunk_count)]

    def encode():
        while request.encode_barrier and not Path(request.encode_barrier).exists():
            time.sleep(0.01)
        return files

    return JobResult(StubResult(pid=os.getpid()), encode)


def main(role, *arguments):
    if role == "api":
        from unshade_service.launcher.serve import run_api_processes

        run_api_processes("127.0.0.1", int(arguments[1]))
    else:
        settings = ServerSettings.load()
        configure_logs(settings.log_level)
        concurrency = settings.worker_concurrency or 1
        Runner(Backend(settings), {"stub": run_stub_job}, concurrency=concurrency).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
