"""A callback receiver on loopback, which verifies with the standardwebhooks library."""

import base64
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        job = Webhook(SECRET).verify(body, dict(self.headers))
        status = self.server.choose_status(job)
        self.server.requests.append((self.path, self.headers["webhook-id"], job, status))
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Location", "/redirected")
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass


class WebhookReceiver(ThreadingHTTPServer):
    """`requests` holds (path, webhook-id, job, status) for each request with a valid signature."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook"
        self.requests, self.choose_status = [], lambda job: 204
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def get_delivered_jobs(self):
        return {job["id"]: job for _, _, job, status in self.requests if status == 204}
