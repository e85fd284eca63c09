"""A small file system that a test can fill."""

import errno
import subprocess
from contextlib import contextmanager
from pathlib import Path


class MountUnavailable(Exception):
    pass


@contextmanager
def mount_tmpfs(directory, megabytes):
    """Yield the path of a new tmpfs. It is mounted in a private namespace, so needs no root."""
    directory.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo mounted && read _'
    command = [
        "sh",
        "-c",
        'exec unshare --map-root-user --mount sh -c "$0" "$1"',
        script,
        directory,
    ]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as holder:
        if not holder.stdout.readline():
            raise MountUnavailable("this needs util-linux's `unshare`, and user namespaces enabled")
        yield Path(f"/proc/{holder.pid}/root{directory}")


def fill_file_system(path):
    """Append to the file `path` until no block is free."""
    with path.open("ab", 0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            assert error.errno == errno.ENOSPC
