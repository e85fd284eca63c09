from datetime import timedelta

import pytest

from tests.support.calls import create_auth_headers, get_problem, submit_stub_job
from tests.support.servers import WAIT
from unshade.client import Client
from unshade.jobs import Job

LISTER = create_auth_headers("lister")


@pytest.fixture(scope="module")
def job_ids(api):
    """Five jobs of one key, newest first. The second and fourth failed."""
    submit_stub_job(api)
    bodies = [{"action": "raise input error" if index % 2 else None} for index in range(5)]
    responses = [api.http.post("/v1/stubs", json=body, headers=LISTER | WAIT) for body in bodies]
    return [response.json()["id"] for response in reversed(responses)]


def list_page(api, **query):
    page = api.http.get("/v1/jobs", params=query, headers=LISTER).raise_for_status().json()
    return [job["id"] for job in page["jobs"]], page["next_cursor"]


def test_list_jobs_returns_own_jobs_newest_first(api, job_ids):
    assert list_page(api) == (job_ids, None)
    assert list_page(api, limit=5) == (job_ids, None)


def test_list_jobs_filters_by_status_and_kind(api, job_ids):
    assert list_page(api, status="failed", kind="stub") == (job_ids[1::2], None)
    assert list_page(api, status="queued") == list_page(api, kind="relight") == ([], None)


def test_list_jobs_cursor_survives_insertion_and_deletion(api, job_ids):
    def submit_job():
        return api.http.post("/v1/stubs", json={}, headers=LISTER | WAIT).headers["location"]

    location = submit_job()
    _, cursor = list_page(api, limit=1)
    api.http.delete(location, headers=LISTER)
    location = submit_job()
    assert list_page(api, cursor=cursor) == (job_ids, None)
    api.http.delete(location, headers=LISTER)


def test_list_jobs_omits_ephemeral_job_which_expires_in_a_minute(api, job_ids):
    job = Job(**api.http.post("/v1/stubs", json={"ephemeral": True}, headers=LISTER | WAIT).json())
    assert job.expires_at - job.finished_at == timedelta(minutes=1)
    assert list_page(api) == (job_ids, None)


def test_client_list_jobs_follows_cursors(api, job_ids):
    with Client(api.url, "lister") as client:
        assert [job.id for job in client.list_jobs(page_size=2)] == job_ids
        assert [job.id for job in client.list_jobs(status="succeeded", page_size=1)] == job_ids[::2]


@pytest.mark.parametrize("query", ["limit=0", "cursor=x", "status=done", "kind=photo"])
def test_list_jobs_refuses_invalid_query(api, query):
    detail = get_problem(api.http.get(f"/v1/jobs?{query}"), 422, "invalid_request")
    assert query.partition("=")[0] in detail
