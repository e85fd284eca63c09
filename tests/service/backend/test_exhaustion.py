"""Redis runs out of memory, or fails over."""

import pytest

from tests.support.calls import get_problem, submit_stub_job, wait_until_stage
from tests.support.processes import wait_until
from tests.support.tcp_proxy import TcpProxy

PAYLOAD = {"payload": {"numbers": list(range(100_000, 130_000))}}


def fill_redis(cluster, api):
    """Queue large jobs up to `maxmemory`, then lower it so that Redis stays past the limit."""
    used_bytes = cluster.redis.info("memory")["used_memory"]
    cluster.redis.config_set("maxmemory", used_bytes + 4_000_000)
    job_ids = []
    while (response := api.http.post("/v1/stubs", json=PAYLOAD)).status_code == 202:
        job_ids.append(response.json()["id"])
    assert "out of memory" in get_problem(response, 503, "queue_unavailable")
    cluster.redis.config_set("maxmemory", used_bytes + 1_500_000)
    assert "out of memory" in get_problem(api.http.get("/readyz"), 503, "queue_unavailable")
    return job_ids


def test_full_redis_still_runs_reads_and_deletes_jobs(cluster, api):
    job_ids = fill_redis(cluster, api)
    assert api.http.post(f"/v1/jobs/{job_ids[0]}/cancel").json()["status"] == "canceled"
    cluster.start_worker()
    for job_id in job_ids[1:]:
        assert api.download_file(api.wait_for_job(job_id), "pid")
    assert api.http.get("/v1/jobs").json()["jobs"]
    get_problem(api.http.post("/v1/stubs", json={}), 503, "queue_unavailable")

    for job_id in job_ids:
        assert api.http.delete(f"/v1/jobs/{job_id}").status_code == 204
    api.wait_until_ready()
    assert api.wait_for_job(submit_stub_job(api))["status"] == "succeeded"


def test_full_redis_recovers_by_expiry(cluster):
    api = cluster.start_api(job_ttl_seconds=0.5)
    job_ids = fill_redis(cluster, api)
    cluster.start_worker()
    api.wait_until_ready()
    wait_until(lambda: not cluster.redis.keys("unshade:job:*"))
    get_problem(api.http.get(f"/v1/jobs/{job_ids[0]}"), 410, "job_expired")


@pytest.fixture
def endpoint(cluster):
    with TcpProxy(cluster.redis_server.port) as proxy:
        cluster.settings |= {"redis_url": f"redis://127.0.0.1:{proxy.port}", "lease_seconds": 5}
        yield proxy


def test_processes_follow_failover_to_replica(cluster, endpoint, barrier):
    replica, worker, api = cluster.start_replica(), cluster.start_worker(), cluster.start_api()
    done = api.wait_for_job(submit_stub_job(api))
    running_id, queued_id = submit_stub_job(api, barrier=barrier), submit_stub_job(api)
    wait_until_stage(api, running_id)

    cluster.redis.execute_command("FAILOVER")
    wait_until(lambda: replica.client.info("replication")["role"] == "master")
    for response in api.http.post("/v1/stubs", json={}), api.http.get("/readyz"):
        get_problem(response, 503, "queue_unavailable")  # the endpoint still names the old primary
    assert api.get_job(done["id"]) == done

    endpoint.target_port = replica.port
    api.wait_until_ready()
    new_id = submit_stub_job(api)
    barrier.touch()
    for job_id in running_id, queued_id, new_id:
        assert api.wait_for_job(job_id)["result"] == {"pid": worker.pid}
    assert api.get_metric("unshade_jobs_total") == 4
