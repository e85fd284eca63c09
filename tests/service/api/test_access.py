import socket
from unittest.mock import MagicMock

import httpx
import pytest

from tests.support.calls import get_problem, submit_stub_job
from unshade_service.backend.errors import SetupError
from unshade_service.backend.settings import ServerSettings
from unshade_service.launcher.listener import open_listener


@pytest.mark.parametrize(
    "header", [None, "Bearer our", "Bearer oursx", "Basic ours", b"Bearer \xe9"]
)
def test_every_v1_route_requires_key(api, header):
    headers = {"Authorization": header} if header else {}
    paths = api.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1/") for method in paths[path]]
    assert len(routes) >= 11
    with httpx.Client(base_url=api.url, headers=headers, trust_env=False) as anonymous:
        for method, path in routes:
            response = anonymous.request(method, path, content=b"{")
            get_problem(response, 401, "unauthorized")
            assert response.headers["www-authenticate"] == "Bearer"
        for path in "/livez", "/readyz", "/metrics", "/docs":
            assert anonymous.get(path).status_code == 200


def test_key_sees_only_its_own_jobs(api, cluster):
    job = api.wait_for_job(submit_stub_job(api))
    url, other_key = f"/v1/jobs/{job['id']}", {"Authorization": "Bearer theirs"}
    for response in (
        api.http.get(url, headers=other_key),
        api.http.get(job["files"]["pid"], headers=other_key),
        api.http.post(f"{url}/cancel", headers=other_key),
        api.http.delete(url, headers=other_key),
        api.http.post("/v1/relights", json={"reflectance_from": job["id"]}, headers=other_key),
    ):
        get_problem(response, 404, "job_not_found")
    assert api.get_job(job["id"]) == job
    assert b"ours" not in cluster.redis.get(f"unshade:job:{job['id']}")
    assert "theirs" not in api.log.read_text()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:80"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Host": "localhost:8000", "Origin": "http://localhost:3000"},
    ],
)
def test_keyless_server_refuses_foreign_origin(keyless, api, headers):
    get_problem(keyless.http.post("/v1/stubs", json={}, headers=headers), 403, "foreign_origin")
    assert api.http.get("/v1/models", headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:8000"])
def test_keyless_server_accepts_loopback_origin(keyless, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert keyless.http.get("/v1/models", headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "photos.example"])
def test_open_listener_beyond_loopback_requires_keys_or_allow_keyless(cluster, monkeypatch, host):
    create_server = MagicMock()  # so that no test ever opens such a port
    monkeypatch.setattr(socket, "create_server", create_server)
    with pytest.raises(SetupError, match="UNSHADE_API_KEYS"):
        open_listener(host, 8000, ServerSettings(**cluster.settings, api_keys=" , "))
    assert not create_server.called
    open_listener(host, 8000, ServerSettings(**cluster.settings, api_keys="key"))
    open_listener(host, 8000, ServerSettings(**cluster.settings, allow_keyless=True))
    assert create_server.call_count == 2


def test_allow_keyless_accepts_any_host_but_no_foreign_origin(cluster):
    server = cluster.start_api(allow_keyless=True)
    assert server.http.get("/v1/models", headers={"Host": "photos.example"}).status_code == 200
    foreign = server.http.get("/v1/models", headers={"Origin": "https://other.example"})
    get_problem(foreign, 403, "foreign_origin")
    server.kill()
