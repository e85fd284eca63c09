import signal
import sys

import pytest

from tests.support.processes import Process

SUPERVISOR = """
import sys
from unshade_service.launcher import supervisor
supervisor._MIN_HEARTBEAT_TIMEOUT_SECONDS = supervisor._RESTART_INTERVAL_SECONDS = 0
with supervisor.Supervisor(lease_seconds=0.1) as running:
    running.start_stage(supervisor.Child("child", [sys.executable, "-uc", sys.argv[1]]))
    running.run_until_signal()
"""
HANGING_CHILD = """
import signal, time
from unshade_service.backend.liveness import notify_supervisor
signal.signal(signal.SIGTERM, signal.SIG_IGN)
notify_supervisor()
print("child started")
time.sleep(3600)
"""


@pytest.fixture
def supervise(tmp_path):
    processes = []

    def start_supervisor(child_source):
        processes.append(
            Process([sys.executable, "-c", SUPERVISOR, child_source], tmp_path / "log")
        )
        return processes[-1]

    yield start_supervisor
    for process in processes:
        process.kill()


def test_supervisor_replaces_child_without_heartbeat_and_still_stops(supervise):
    process = supervise(HANGING_CHILD)
    process.wait_until(lambda: process.log.read_text().count("child started") > 1)
    assert process.stop(signal.SIGTERM) == 0


def test_supervisor_stops_if_child_never_starts(supervise):
    process = supervise("print('child started'); raise SystemExit(1)")
    assert process.wait() == 1
    assert process.log.read_text().count("child started") == 3
    assert "The child cannot start" in process.log.read_text()
