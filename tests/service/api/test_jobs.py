"""The lifecycle of a job, whatever its kind."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.calls import (
    create_auth_headers,
    create_png,
    get_problem,
    submit_stub_job,
    wait_until_stage,
)
from tests.support.processes import wait_until
from tests.support.servers import WAIT
from unshade.jobs import Job


def test_submit_returns_202_with_location(api):
    response = api.http.post("/v1/stubs", json={})
    assert (response.status_code, response.json()["status"]) == (202, "queued")
    job = Job(**api.http.get(response.headers["location"], headers=WAIT).json())
    assert (job.id, job.status, job.progress.fraction) == (response.json()["id"], "succeeded", 1)
    assert job.expires_at - job.finished_at == timedelta(hours=24)
    assert set(job.timings) == {"encode", "store"}


@pytest.mark.parametrize("prefer", ["wait=99", 'respond-async, WAIT="99"', "wait=" + "9" * 400])
def test_prefer_wait_returns_finished_job(api, prefer):
    response = api.http.post("/v1/stubs", json={}, headers={"Prefer": prefer})
    assert (response.status_code, response.json()["status"]) == (200, "succeeded")


@pytest.mark.parametrize("prefer", ["wait=0.1", "wait=-1", "wait=soon"])
def test_prefer_wait_returns_unfinished_job_on_timeout(api, barrier, prefer):
    response = api.http.post(
        "/v1/stubs", json={"barrier": str(barrier)}, headers={"Prefer": prefer}
    )
    again = api.http.get(response.headers["location"], headers={"Prefer": prefer})
    assert (response.status_code, again.status_code) == (202, 200)
    assert again.json()["finished_at"] is None


def test_cancel_stops_queued_and_running_jobs_and_leaves_ended_ones(api, barrier):
    running_id, queued_id = submit_stub_job(api, barrier=barrier), submit_stub_job(api)
    wait_until_stage(api, running_id)
    assert api.get_job(running_id)["progress"] == {"stage": "waiting", "fraction": 0.4}
    for job_id in queued_id, running_id:
        assert api.http.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "canceled"

    done = api.wait_for_job(
        submit_stub_job(api)
    )  # the one worker is free, though the barrier never opened
    assert (api.get_job(queued_id)["attempts"], api.get_job(running_id)["status"]) == (
        0,
        "canceled",
    )
    assert api.http.post(f"/v1/jobs/{done['id']}/cancel").json() == done


def test_delete_removes_job_in_any_state_with_its_files(api, cluster, barrier):
    def submit_job(headers=None, **data):
        return api.http.post(
            "/v1/stubs", files={"image": create_png()}, data=data, headers=headers
        ).json()

    done, running, queued = submit_job(WAIT), submit_job(encode_barrier=str(barrier)), submit_job()
    wait_until_stage(api, running["id"], "encode")
    for job in done, running, queued:
        assert (cluster.jobs_directory / job["id"]).exists()
        assert api.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
    barrier.touch()
    api.wait_for_job(submit_stub_job(api))
    for job in done, running, queued:
        get_problem(api.http.get(f"/v1/jobs/{job['id']}"), 404, "job_not_found")
        assert not list(cluster.jobs_directory.glob(f"{job['id']}/*"))
        assert not cluster.redis.keys(f"*{job['id']}*")


def test_idempotency_key_creates_one_job(api, cluster):
    def submit_job(image=None, key="ours", **data):
        headers = WAIT | {"Idempotency-Key": "one", "Authorization": f"Bearer {key}"}
        return api.http.post(
            "/v1/stubs", files={"image": image or create_png()}, data=data, headers=headers
        )

    before = set(cluster.jobs_directory.iterdir())
    with ThreadPoolExecutor(8) as pool:
        (job_id,) = set(pool.map(lambda _: submit_job().json()["id"], range(8)))
    assert set(cluster.jobs_directory.iterdir()) - before == {cluster.jobs_directory / job_id}

    get_problem(submit_job(create_png(seed=1)), 422, "idempotency_key_reused")
    get_problem(submit_job(action="other"), 422, "idempotency_key_reused")
    assert submit_job(key="theirs").json()["id"] != job_id
    api.http.delete(f"/v1/jobs/{job_id}")
    assert submit_job(create_png(seed=1)).json()["status"] == "succeeded"


def test_full_queue_refuses_new_jobs_but_not_repeats_or_idle_keys(api, barrier):
    def submit_job(key):
        return api.http.post("/v1/stubs", json={}, headers={"Idempotency-Key": f"full-{key}"})

    wait_until_stage(api, submit_stub_job(api, barrier=barrier))
    with ThreadPoolExecutor(12) as pool:
        responses = list(pool.map(submit_job, range(12)))
    statuses = [response.status_code for response in responses]
    assert sorted(statuses) == [202] * 4 + [429] * 8
    get_problem(responses[statuses.index(429)], 429, "queue_full")
    assert submit_job(statuses.index(202)).json() == responses[statuses.index(202)].json()
    assert api.get_metric("unshade_queue_depth") == 4
    assert api.get_metric("unshade_oldest_job_age_seconds") > 0
    other_key = [
        api.http.post("/v1/stubs", json={}, headers=create_auth_headers("theirs")) for _ in range(2)
    ]
    assert [response.status_code for response in other_key] == [202, 429]

    barrier.touch()
    wait_until(lambda: api.get_metric("unshade_queue_depth") == 0)
    assert submit_job(statuses.index(429)).status_code == 202


def test_metrics_and_logs_record_job(api, cluster):
    api.wait_for_job(submit_stub_job(api))
    counted = [
        ("unshade_jobs_total", {"kind": "stub", "status": "succeeded"}),
        ("unshade_stage_seconds_count", {"kind": "stub", "stage": "store"}),
    ]
    before = [api.get_metric(name, **labels) for name, labels in counted]
    job = api.http.post("/v1/stubs", json={}, headers=WAIT | {"X-Request-ID": "trace-1"}).json()
    assert [api.get_metric(name, **labels) - 1 for name, labels in counted] == before
    assert api.get_metric("unshade_request_seconds_count", route="/v1/jobs/{job_id}", status="200")

    for process in api, cluster.stub_worker:
        events = wait_until(
            lambda p=process: [e for e in p.read_log_events() if e.get("job_id") == job["id"]]
        )
        assert {event["request_id"] for event in events} == {"trace-1"}


def test_log_escapes_request_text(api):
    response = api.http.get("/v1/jobs/a%0A%1B[31m", headers={"X-Request-ID": 'b"} {'})
    get_problem(response, 404, "job_not_found")
    wait_until(lambda: any(event.get("job_id") == "a\n\x1b[31m" for event in api.read_log_events()))
    assert "\x1b" not in api.log.read_text()
    assert response.headers["x-request-id"].isalnum()


def test_prefer_headers_form_one_list_whose_first_wait_counts(api, barrier):
    headers = [("Prefer", "respond-async"), ("Prefer", "wait=99")]
    assert api.http.post("/v1/stubs", json={}, headers=headers).json()["status"] == "succeeded"
    headers = [("Prefer", "wait=0"), ("Prefer", "wait=600")]
    response = api.http.post("/v1/stubs", json={"barrier": str(barrier)}, headers=headers)
    assert response.status_code == 202


def test_form_carries_numbered_uploads_and_json_objects(api):
    files = {"image_2": create_png(seed=2)}
    data = {"payload": '{"a": [1, 2]}', "action": "[1]"}
    job = api.http.post("/v1/stubs", files=files, data=data, headers=WAIT).json()
    assert (job["options"]["payload"], job["options"]["action"]) == ({"a": [1, 2]}, "[1]")
    assert api.download_file(job, "copy_2") == files["image_2"]
    response = api.http.post("/v1/stubs", files={"image_3": create_png()})
    assert "image_1, image_2" in get_problem(response, 422, "invalid_request")


def test_api_processes_share_request_metrics(cluster):
    server = cluster.start_api(api_processes=2, log_level="debug")

    def count_answering_processes():
        server.http.get("/v1/models", headers={"Connection": "close"})
        return len({event["pid"] for event in server.read_log_events() if "path" in event})

    wait_until(lambda: count_answering_processes() == 2)
    for _ in range(20):
        server.http.get("/v1/jobs", headers={"Connection": "close"})
    wait_until(lambda: server.get_metric("unshade_request_seconds_count", route="/v1/jobs") == 20)
    assert server.stop() == 0
