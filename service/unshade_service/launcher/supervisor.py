"""Keeping child processes running and responsive, and leaving none behind."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn, Self

from unshade.errors import UnshadeError
from unshade_service.backend.errors import SetupError
from unshade_service.backend.liveness import HEARTBEAT_FD_VARIABLE

log = logging.getLogger(__name__)

_EXIT_CANNOT_START = 78  # EX_CONFIG: restarting this child will not help
_MAX_FAILED_STARTS = 3
_RESTART_INTERVAL_SECONDS = 2
_POLL_SECONDS = 0.05
_HEARTBEAT_TIMEOUT_LEASES = 3
_MIN_HEARTBEAT_TIMEOUT_SECONDS = 30  # above the time that the API takes to drain


@dataclass
class Child:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    pass_fds: Sequence[int] = ()
    sends_heartbeats: bool = True


def run_as_child(main: Callable[[], None]) -> NoReturn:
    try:
        main()
    except UnshadeError as error:
        print(error, file=sys.stderr)
        sys.exit(_EXIT_CANNOT_START)
    sys.exit(0)


class _ChildProcess:
    """The current process of one child."""

    def __init__(self, child: Child, process_group: int, lease_seconds: float) -> None:
        self._child, self._process_group, self._lease_seconds = child, process_group, lease_seconds
        self._heartbeat_reader, self._heartbeat_writer = os.pipe()
        for descriptor in (self._heartbeat_reader, self._heartbeat_writer):
            os.set_blocking(descriptor, False)
        self._has_been_ready = not child.sends_heartbeats
        self._failed_start_count = 0
        self._last_heartbeat: float | None
        self._spawn()

    def check_running(self) -> bool:
        """Return whether the process runs, after killing it if it is suspended or hung."""
        now = time.monotonic()
        with suppress(BlockingIOError):
            os.read(self._heartbeat_reader, 1 << 16)
            self._last_heartbeat, self._has_been_ready = now, True
        if self.process.poll() is not None:
            return False
        if not self._is_suspended():
            self._last_unsuspended = now
        timeout = max(
            self._lease_seconds * _HEARTBEAT_TIMEOUT_LEASES, _MIN_HEARTBEAT_TIMEOUT_SECONDS
        )
        is_hung = self._last_heartbeat is not None and now - self._last_heartbeat > timeout
        if is_hung or now - self._last_unsuspended > self._lease_seconds:
            log.warning("killing the %s, which does not respond", self._child.name)
            self.process.kill()
            self._last_heartbeat, self._last_unsuspended = None, now
        return True

    def restart_if_ended(self) -> None:
        if self.check_running():
            return
        status = self.process.returncode
        if status != _EXIT_CANNOT_START:
            if time.monotonic() < self._started_at + _RESTART_INTERVAL_SECONDS:
                return
            self._failed_start_count += status > 0 and not self._has_been_ready
        if status == _EXIT_CANNOT_START or self._failed_start_count >= _MAX_FAILED_STARTS:
            raise SetupError(f"The {self._child.name} cannot start, for the reason above.")
        log.warning("restarting the %s, which ended with status %d", self._child.name, status)
        self._spawn()

    def _is_suspended(self) -> bool:
        with suppress(ChildProcessError):  # it has just ended
            options = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
            return os.waitid(os.P_PID, self.process.pid, options) is not None
        return False

    def _spawn(self) -> None:
        child = self._child
        self.process = subprocess.Popen(
            child.command,
            env={
                **os.environ,
                **child.environment,
                HEARTBEAT_FD_VARIABLE: str(self._heartbeat_writer),
            },
            stdin=subprocess.DEVNULL,
            pass_fds=[*child.pass_fds, self._heartbeat_writer],
            process_group=self._process_group,
        )
        self._started_at = self._last_unsuspended = time.monotonic()
        self._last_heartbeat = None  # loading models may take any time


class Supervisor:
    """Starts children in stages, and on leaving the block stops the stages in reverse order."""

    def __init__(self, lease_seconds: float) -> None:
        self._lease_seconds = lease_seconds
        self._stages: list[list[_ChildProcess]] = []
        self._signal_count = 0

    def __enter__(self) -> Self:
        # The children's process group is led by a shell that kills the group when its input
        # closes, which happens even if this process is killed. It also keeps Ctrl-C from them.
        self._group_leader = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP; read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            process_group=0,
        )
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, self._count_signal)
        return self

    def start_stage(self, *children: Child) -> None:
        group = self._group_leader.pid
        self._stages.append(
            [_ChildProcess(child, group, self._lease_seconds) for child in children]
        )

    def wait_until_ready(self, is_ready: Callable[[], bool], failure_message: str) -> None:
        """Wait for the latest stage. If it ends instead, raise `SetupError(failure_message)`."""
        while not self._signal_count and not is_ready():
            if not all(child.check_running() for child in self._stages[-1]):
                raise SetupError(failure_message)
            time.sleep(_POLL_SECONDS)

    def run_until_signal(self) -> None:
        """Restart children that end or stop responding, until SIGINT or SIGTERM."""
        while not self._signal_count:
            for stage in self._stages:
                for child in stage:
                    child.restart_if_ended()
            time.sleep(_POLL_SECONDS)
        log.info("stopping once the running jobs end; a second signal leaves them for a retry")

    def __exit__(self, *_: object) -> None:
        for stage in reversed(self._stages):
            for child in stage:
                child.process.terminate()
                child.process.send_signal(signal.SIGCONT)
            while self._signal_count < 2 and sum(child.check_running() for child in stage):
                time.sleep(_POLL_SECONDS)
        self._group_leader.communicate()
        for stage in self._stages:
            for child in stage:
                child.process.kill()
                child.process.wait()

    def _count_signal(self, *_: object) -> None:
        self._signal_count += 1
