"""Requests and assertions that the service tests share."""

import io
import socket

import numpy as np
import psutil
from PIL import Image

from tests.support.processes import TIMEOUT_SECONDS, wait_until


def create_png(width=48, height=32, seed=0, brightness=1.0):
    """Return a small image: coloured tiles under a light that fades to the right."""
    tiles = np.random.default_rng(seed).uniform(60, 250, (height // 8 + 1, width // 8 + 1, 3))
    surface = tiles.repeat(8, 0).repeat(8, 1)[:height, :width]
    pixels = surface * np.linspace(1, 0.5, width)[:, None] * brightness
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "PNG")
    return file.getvalue()


def submit_stub_job(api, **fields):
    response = api.http.post("/v1/stubs", json={name: str(value) for name, value in fields.items()})
    assert response.status_code == 202, response.text
    return response.json()["id"]


def wait_until_stage(api, job_id, stage="waiting"):
    wait_until(lambda: api.get_job(job_id)["progress"]["stage"] == stage)


def get_problem(response, status, code):
    """Check that the response is this problem, and return its detail."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    body = response.json()
    assert (response.status_code, body["status"], body["code"]) == (status, status, code), body
    assert body["request_id"] == response.headers["x-request-id"]
    assert ("retry-after" in response.headers) == (status in (429, 503))
    return body["detail"]


def create_auth_headers(key):
    return {"Authorization": f"Bearer {key}"}


def open_stalled_download(server, path, key=None):
    """Return a socket that has requested `path`, and reads only the status line."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(TIMEOUT_SECONDS)
    connection.connect(("127.0.0.1", server.port))
    head = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n\r\n"
    connection.sendall(head.encode())
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def count_connections(server):
    """Return how many connections to its port the server's process holds open."""
    connections = psutil.Process(server.pid).net_connections("tcp")
    return sum(each.laddr.port == server.port and bool(each.raddr) for each in connections)
