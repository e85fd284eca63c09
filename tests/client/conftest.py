import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.service_fixtures import dictionary_file, face_set, server  # noqa: F401
from unshade.client import Client


@pytest.fixture
def client(server):  # noqa: F811
    with Client(server.url, "sesame") as client:
        yield client


class FaultInjectingHandler(BaseHTTPRequestHandler):
    """Forwards a request, then drops or replaces the response if the proxy's `fault` says so."""

    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = self.server.target + self.path
        response = httpx.request(
            self.command, url, content=body, headers=dict(self.headers), timeout=60, trust_env=False
        )
        self.server.exchanges.append((self.command, self.path, response))
        fault = self.server.fault(self.command, self.path)
        if fault == "drop":
            return
        self.send_response(fault or response.status_code)
        content = b"busy" if fault else response.content
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Content-Type", response.headers.get("Content-Type", ""))
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = forward_request

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(server):  # noqa: F811
    with ThreadingHTTPServer(("127.0.0.1", 0), FaultInjectingHandler) as proxy:
        proxy.url, proxy.target = f"http://127.0.0.1:{proxy.server_port}", server.url
        proxy.exchanges, proxy.fault, proxy.retry_after = [], lambda method, path: None, "0"
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        yield proxy
        proxy.shutdown()
