"""The API as a supervisor's child. The argument is the descriptor of the listening socket."""

import socket
import sys

from unshade_service.api.server import run_api
from unshade_service.backend.settings import ServerSettings
from unshade_service.launcher.supervisor import run_as_child

run_as_child(lambda: run_api(ServerSettings.load(), socket.socket(fileno=int(sys.argv[1]))))
