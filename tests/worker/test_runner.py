"""No job is lost or stuck, whatever happens to its worker."""

import signal

import pytest

from tests.support.calls import get_problem, submit_stub_job, wait_until_stage
from tests.support.processes import wait_until
from tests.support.servers import Cluster


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), lease_seconds=2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def api(shared_cluster):
    return shared_cluster.start_api()


@pytest.fixture
def cluster(shared_cluster, api):
    """The shared cluster, with no workers and no jobs."""
    process_count = len(shared_cluster.processes)
    yield shared_cluster
    for process in shared_cluster.processes[process_count:]:
        process.kill()
    shared_cluster.redis.flushall()


def list_ended_attempts(worker):
    return [event for event in worker.read_log_events() if event["message"] == "attempt ended"]


def test_job_of_killed_worker_reruns_ahead_of_queue(cluster, api, barrier):
    first = cluster.start_worker()
    job_id, later_id = submit_stub_job(api, barrier=barrier), submit_stub_job(api)
    wait_until_stage(api, job_id)
    first.kill()
    wait_until(lambda: api.get_job(job_id)["status"] == "queued")
    barrier.touch()
    second = cluster.start_worker()

    job, later = api.wait_for_job(job_id), api.wait_for_job(later_id)
    assert (job["status"], job["attempts"], job["result"]) == ("succeeded", 2, {"pid": second.pid})
    assert job["finished_at"] < later["finished_at"]
    assert api.get_metric("unshade_retries_total") == 1
    wait_until(lambda: api.get_metric("unshade_live_workers") == 1)


def test_resumed_worker_cannot_overwrite_newer_result(cluster, api, barrier):
    suspended = cluster.start_worker()
    job_id = submit_stub_job(api, encode_barrier=barrier)
    wait_until_stage(api, job_id, "encode")
    suspended.send_signal(signal.SIGSTOP)
    barrier.touch()
    second = cluster.start_worker()
    job = api.wait_for_job(job_id)

    suspended.send_signal(signal.SIGCONT)
    wait_until(lambda: list_ended_attempts(suspended))
    assert api.get_job(job_id) == job
    assert api.download_file(job, "pid") == str(second.pid).encode()
    assert len(list((cluster.jobs_directory / job_id).iterdir())) == 1
    assert api.get_metric("unshade_jobs_total") == 1


def test_job_dequeued_but_never_claimed_still_runs(cluster, api):
    job_id = submit_stub_job(api)
    assert cluster.redis.lmove("rq:queue:unshade", "rq:queue:unshade:intermediate")
    cluster.start_worker()
    assert api.wait_for_job(job_id)["attempts"] == 1
    assert cluster.redis.keys("rq:job:*") + cluster.redis.keys("rq:queue:*") == []


def test_job_that_kills_workers_fails_after_three_attempts_and_spares_concurrent_job(
    cluster, api, barrier
):
    concurrent_id, job_id = (
        submit_stub_job(api, encode_barrier=barrier),
        submit_stub_job(api, action="kill worker"),
    )
    worker = cluster.start_worker(worker_concurrency=2)
    for _ in range(3):
        assert worker.wait() == -signal.SIGKILL
        barrier.touch()
        worker.start()

    job, concurrent = api.wait_for_job(job_id), api.wait_for_job(concurrent_id)
    assert (job["status"], job["attempts"], job["error"]["code"]) == ("failed", 3, "worker_lost")
    assert (concurrent["status"], concurrent["attempts"]) == ("succeeded", 2)


def test_long_job_keeps_lease_until_deadline(cluster, api, barrier):
    worker = cluster.start_worker(job_timeout_seconds=4)
    job = api.wait_for_job(submit_stub_job(api, barrier=barrier))
    assert (job["error"]["code"], job["attempts"]) == ("deadline_exceeded", 1)
    assert api.wait_for_job(submit_stub_job(api))["result"] == {"pid": worker.pid}


def test_hung_job_fails_and_worker_exits(cluster, api):
    worker = cluster.start_worker(job_timeout_seconds=0.5)
    assert (
        api.wait_for_job(submit_stub_job(api, action="hang"))["error"]["code"]
        == "deadline_exceeded"
    )
    assert worker.wait() == 1


@pytest.mark.parametrize("action", ["hang in native code", "raise fatal error"])
def test_unusable_worker_exits_and_job_is_requeued(cluster, api, action):
    worker = cluster.start_worker(job_timeout_seconds=0.5)
    job_id = submit_stub_job(api, action=action)
    assert worker.wait() == 1
    wait_until(lambda: api.get_job(job_id)["status"] == "queued")
    assert api.get_job(job_id)["attempts"] == 1


def test_failing_job_fails_once_and_leaves_worker_usable(cluster, api):
    worker = cluster.start_worker(store_retries=0)
    for action, code, expected_text in [
        ("raise input error", "invalid_input", "The stub's input is invalid."),
        ("raise key error", "internal_error", "internal error"),
        ("exhaust memory", "out_of_memory", "out of memory"),
        ("exceed file size limit", "disk_full", "disk space"),
    ]:
        job = api.wait_for_job(submit_stub_job(api, action=action))
        assert (job["status"], job["attempts"], job["error"]["code"]) == ("failed", 1, code)
        assert expected_text in job["error"]["detail"]
        assert "private" not in str(job)
        assert not list(cluster.jobs_directory.glob(f"{job['id']}/*"))
    assert api.wait_for_job(submit_stub_job(api))["result"] == {"pid": worker.pid}
    assert "/a/private/path" in worker.log.read_text()


def test_sigterm_finishes_running_job_and_takes_no_other(cluster, api, barrier):
    worker = cluster.start_worker()
    job_id, next_id = submit_stub_job(api, barrier=barrier), submit_stub_job(api)
    wait_until_stage(api, job_id)
    worker.send_signal(signal.SIGTERM)
    wait_until(lambda: api.http.get("/readyz").status_code == 503)
    get_problem(api.http.get("/readyz"), 503, "no_worker")
    barrier.touch()
    assert worker.wait() == 0
    assert (api.get_job(job_id)["status"], api.get_job(next_id)["status"]) == (
        "succeeded",
        "queued",
    )


def test_concurrent_job_computes_while_another_is_encoded(cluster, api, barrier, tmp_path):
    worker = cluster.start_worker(worker_concurrency=2)
    first_id = submit_stub_job(api, encode_barrier=barrier)
    second_id = submit_stub_job(api, barrier=tmp_path / "second")
    wait_until_stage(api, second_id)
    assert (
        api.get_job(first_id)["status"] == "running"
    )  # it succeeds only once its files are stored

    worker.send_signal(signal.SIGTERM)
    (tmp_path / "second").touch()
    barrier.touch()
    assert worker.wait() == 0
    for job_id in first_id, second_id:
        assert api.download_file(api.get_job(job_id), "pid") == str(worker.pid).encode()


def test_unclaimed_job_fails_with_queue_timeout(cluster):
    api = cluster.start_api(queue_timeout_seconds=0.2)
    assert api.wait_for_job(submit_stub_job(api))["error"]["code"] == "queue_timeout"
    assert cluster.redis.llen("rq:queue:unshade") == 0


def test_hung_encoder_ends_worker_although_other_jobs_keep_arriving(cluster, api, barrier):
    worker = cluster.start_worker(worker_concurrency=2, job_timeout_seconds=0.5)
    hung_id = submit_stub_job(api, encode_barrier=barrier)
    wait_until(lambda: submit_stub_job(api) and not worker.alive)
    assert api.get_job(hung_id)["error"]["code"] == "deadline_exceeded"


def test_large_result_is_streamed_to_store(cluster, api):
    worker = cluster.start_worker()
    job = api.wait_for_job(submit_stub_job(api, chunk_count=3000))
    assert api.http.head(job["files"]["data"]).headers["content-length"] == "300000000"
    assert api.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert worker.measure_peak_memory() < 250e6
