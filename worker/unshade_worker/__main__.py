"""One worker as a supervisor's child. The argument is its index, which selects its GPU."""

import sys

from unshade_service.backend.settings import ServerSettings
from unshade_service.launcher.supervisor import run_as_child
from unshade_worker.launch import run_worker

run_as_child(lambda: run_worker(ServerSettings.load(), index=int(sys.argv[1])))
