import socket
import time
from contextlib import ExitStack

import httpx
import pytest

from tests.support.calls import (
    count_connections,
    get_problem,
    open_stalled_download,
    submit_stub_job,
)
from tests.support.processes import TIMEOUT_SECONDS, wait_until
from tests.support.stub_jobs import CHUNK

UPLOAD_HEAD = (
    b"POST /v1/stubs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000\r\n"
    b"Content-Type: multipart/form-data; boundary=b\r\n\r\n"
    b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
)


@pytest.fixture(scope="module")
def path(keyless):
    return keyless.wait_for_job(submit_stub_job(keyless, chunk_count=200))["files"]["data"]


@pytest.fixture(scope="module")
def short_timeout(cluster):
    return cluster.start_api(idle_timeout_seconds=1)


def open_connection(server):
    return socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECONDS)


def test_stalled_downloads_take_under_one_megabyte_each(keyless, path):
    memory_before = keyless.measure_memory()
    with ExitStack() as stack:
        for _ in range(150):
            stack.enter_context(open_stalled_download(keyless, path))
        assert keyless.http.get(path).content == CHUNK * 200
        assert keyless.measure_memory() - memory_before < 150e6


def test_idle_timeout_closes_stalled_connections(short_timeout, cluster, path):
    short_timeout.http.get("/livez", headers={"Connection": "close"})
    jobs_before = set(cluster.jobs_directory.iterdir())
    with ExitStack() as stack:
        stack.enter_context(open_stalled_download(short_timeout, path))
        for sent in b"", UPLOAD_HEAD[:30], UPLOAD_HEAD + bytes(500_000):
            stack.enter_context(open_connection(short_timeout)).sendall(sent)
        refused = stack.enter_context(open_connection(short_timeout))
        refused.sendall(UPLOAD_HEAD.replace(b"stubs", b"unknown"))
        assert refused.recv(12) == b"HTTP/1.1 404"
        refused.sendall(bytes(1000))
        wait_until(lambda: count_connections(short_timeout) == 0)
    assert set(cluster.jobs_directory.iterdir()) == jobs_before
    assert not [event for event in short_timeout.read_log_events() if event["level"] == "error"]


def test_idle_timeout_spares_long_polling_slow_download_and_keep_alive(
    short_timeout, path, barrier
):
    with open_connection(short_timeout) as kept_alive:
        request = b"HEAD /livez HTTP/1.1\r\nHost: localhost\r\n\r\n"
        kept_alive.sendall(request)
        assert kept_alive.recv(4096)
        headers = {"Prefer": "wait=1.6"}
        polled = short_timeout.http.post(
            "/v1/stubs", json={"barrier": str(barrier)}, headers=headers
        )
        assert polled.status_code == 202
        with short_timeout.http.stream("GET", path) as response:
            for _ in response.iter_bytes(1_000_000):
                time.sleep(0.08)
        assert response.num_bytes_downloaded == 20_000_000
        kept_alive.sendall(request)
        assert kept_alive.recv(12) == b"HTTP/1.1 200"


def test_connection_limit_evicts_idle_connection_then_refuses(cluster, path):
    server = cluster.start_api(max_connections=3)  # its client keeps one idle connection
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(open_stalled_download(server, path))
        response = httpx.get(f"{server.url}/v1/models", trust_env=False)
        assert "UNSHADE_MAX_CONNECTIONS" in get_problem(response, 503, "too_many_connections")
        assert server.http.get("/livez").status_code == 200
    server.wait_until_ready()
    server.kill()
