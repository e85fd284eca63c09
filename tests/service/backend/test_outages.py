"""Redis, the store and the API fail and recover."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.calls import create_png, get_problem, submit_stub_job, wait_until_stage
from tests.support.processes import wait_until
from unshade.jobs import Job


def test_redis_crash_loses_no_job_and_costs_no_attempt(cluster, api, barrier):
    worker = cluster.start_worker()
    done = api.wait_for_job(submit_stub_job(api))
    running_id, queued_id = submit_stub_job(api, barrier=barrier), submit_stub_job(api)
    wait_until_stage(api, running_id)

    cluster.redis_server.kill()
    for response in (
        api.http.post("/v1/stubs", json={}),
        api.http.get(f"/v1/jobs/{done['id']}"),
        api.http.get("/readyz"),
    ):
        get_problem(response, 503, "queue_unavailable")
    assert api.http.get("/livez").status_code == 200
    assert api.get_metric("unshade_redis_up") == 0
    time.sleep(2.5)  # longer than the lease
    cluster.redis_server.start()
    api.wait_until_ready()
    time.sleep(1.5)  # long enough for a premature sweep to reclaim the job

    barrier.touch()
    assert api.get_job(done["id"]) == done
    for job_id in running_id, queued_id:
        job = api.wait_for_job(job_id)
        assert (job["status"], job["attempts"]) == ("succeeded", 1)
    assert worker.alive


def test_long_poll_receives_result_computed_during_redis_outage(cluster, api, barrier):
    cluster.start_worker()
    with ThreadPoolExecutor() as pool:
        headers = {"Prefer": "wait=600"}
        future = pool.submit(
            api.http.post, "/v1/stubs", json={"barrier": str(barrier)}, headers=headers
        )
        wait_until(lambda: api.get_metric("unshade_running_jobs"))
        cluster.redis_server.kill()
        barrier.touch()
        wait_until(lambda: list(cluster.jobs_directory.glob("*/*/pid.txt")))
        cluster.redis_server.start()
        job = future.result().json()
    assert (job["status"], job["attempts"]) == ("succeeded", 1)


def test_processes_start_before_redis(cluster):
    cluster.redis_server.kill()
    worker, api = cluster.start_worker(), cluster.start_api()
    worker.wait_until(lambda: "waiting for Redis" in worker.log.read_text())
    cluster.redis_server.start()
    api.wait_until_ready()
    assert api.wait_for_job(submit_stub_job(api))["status"] == "succeeded"


def test_job_is_retried_until_store_outage_ends(cluster, api, barrier):
    cluster.start_worker()
    done = api.wait_for_job(submit_stub_job(api))
    job_id = submit_stub_job(api, barrier=barrier)
    moved = cluster.jobs_directory.rename(cluster.directory / "moved")
    cluster.jobs_directory.touch()  # nothing can be read or made below a plain file

    for response in (
        api.http.post("/v1/stubs", files={"image": create_png()}),
        api.http.get(done["files"]["pid"]),
        wait_until(lambda: (probe := api.http.get("/readyz")).is_error and probe),
    ):
        assert str(cluster.directory) not in get_problem(response, 503, "store_unavailable")
    barrier.touch()
    wait_until(lambda: api.get_metric("unshade_retries_total") > 1)

    cluster.jobs_directory.unlink()
    moved.replace(cluster.jobs_directory)
    job = api.wait_for_job(job_id)
    assert (job["status"], job["attempts"]) == ("succeeded", 1)
    assert api.download_file(done, "pid")


def test_stopping_api_answers_long_polls_and_replica_continues(cluster, api):
    with ThreadPoolExecutor() as pool:
        headers = {"Prefer": "wait=600", "Idempotency-Key": "once"}
        future = pool.submit(api.http.post, "/v1/stubs", json={}, headers=headers)
        wait_until(lambda: api.get_metric("unshade_queue_depth"))
        assert api.stop(signal.SIGTERM) == 0
        assert future.result().status_code == 202

    cluster.start_worker()
    job = cluster.start_api().http.post("/v1/stubs", json={}, headers=headers).json()
    assert (job["id"], job["status"]) == (future.result().json()["id"], "succeeded")


def test_job_fails_after_store_retries_with_backoff(cluster, api):
    job_id = submit_stub_job(api)
    cluster.jobs_directory.touch()
    cluster.start_worker(store_retries=2)
    job = Job(**api.wait_for_job(job_id))
    assert (job.status, job.error.code) == ("failed", "store_unavailable")
    assert api.get_metric("unshade_retries_total") == 2
    assert (job.finished_at - job.created_at).total_seconds() > 1 + 2
