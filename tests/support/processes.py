"""Real processes for tests, with their output in files."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import redis

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_SECONDS = 120  # it only ends a test that has already failed


def wait_until(condition):
    """Return the first true value of `condition()`. A server that is not up counts as false."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, redis.ConnectionError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise AssertionError(f"still false after {TIMEOUT_SECONDS} s")


def find_free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def create_environment(**settings):
    """Return ours without settings and credentials. `a=1` sets UNSHADE_A, and `A=1` sets A."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("UNSHADE_", "AWS_"))}
    named = {k if k.isupper() else f"UNSHADE_{k.upper()}": str(v) for k, v in settings.items()}
    return kept | named


class Process:
    def __init__(self, command, log, cwd=ROOT, **settings):
        self._command, self._cwd = [str(word) for word in command], cwd
        self._environment = create_environment(**settings)
        self.log = log
        self.start()

    def start(self):
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                self._command,
                cwd=self._cwd,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        self.pid = self.popen.pid

    @property
    def alive(self):
        return self.popen.poll() is None

    def send_signal(self, signal_number):
        self.popen.send_signal(signal_number)

    def wait(self):
        return self.popen.wait(TIMEOUT_SECONDS)

    def stop(self, signal_number=signal.SIGTERM):
        self.send_signal(signal_number)
        return self.wait()

    def kill(self):
        self.stop(signal.SIGKILL)

    def wait_until(self, condition):
        """Like the function `wait_until`, but fail at once, with the log, if the process ends."""

        def check():
            assert self.alive, self.log.read_text()
            return condition()

        return wait_until(check)

    def measure_memory(self):
        """Return the resident bytes of the process."""
        return psutil.Process(self.pid).memory_info().rss

    def measure_peak_memory(self):
        """Return the most bytes that have been resident. This needs Linux."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def read_log_events(self):
        """Return the JSON lines of the log."""
        lines = self.log.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line[0] == "{" and line[-1] == "\n"]
