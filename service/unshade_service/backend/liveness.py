"""The heartbeat from a child process to the supervisor that started it."""

import os
from contextlib import suppress

HEARTBEAT_FD_VARIABLE = "UNSHADE_SUPERVISOR_FD"


def notify_supervisor() -> None:
    """Tell the supervisor, if there is one, that this process has started and is responsive."""
    if descriptor := os.environ.get(HEARTBEAT_FD_VARIABLE):
        with suppress(OSError):  # the pipe is full while the supervisor is suspended
            os.write(int(descriptor), b".")
