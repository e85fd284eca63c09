import signal

from tests.support.calls import create_png, get_problem
from tests.support.processes import wait_until
from tests.support.servers import UNSHADE, WAIT, Cluster


def test_relight_fails_if_cached_source_is_deleted_while_queued(tmp_path):
    with Cluster(tmp_path, UNSHADE) as cluster:
        worker, api = cluster.start_worker(), cluster.start_api()
        source = api.http.post(
            "/v1/decompositions", files={"image": create_png()}, headers=WAIT
        ).json()
        request = {"reflectance_from": source["id"]}
        assert api.http.post("/v1/relights", json=request, headers=WAIT).json()["files"]
        worker.send_signal(signal.SIGSTOP)
        relight = api.http.post("/v1/relights", json=request).json()
        assert api.http.delete(f"/v1/jobs/{source['id']}").status_code == 204
        worker.send_signal(signal.SIGCONT)
        error = api.wait_for_job(relight["id"])["error"]
    assert error["code"] == "job_not_found"
    assert source["id"] in error["detail"]


def test_cleanup_removes_expired_jobs_and_orphan_directories(cluster):
    orphan, unrelated = (
        cluster.jobs_directory / ("a" * 32) / "input",
        cluster.jobs_directory / "holiday",
    )
    for directory in orphan, unrelated:
        directory.mkdir(parents=True)
        (directory / "image#1").write_bytes(b"half a file")
    api = cluster.start_api(job_ttl_seconds=1, api_keys="ours,theirs")
    waiting = api.http.post("/v1/stubs", files={"image": create_png()}).json()
    wait_until(lambda: not orphan.parent.exists())
    assert (
        cluster.jobs_directory / waiting["id"]
    ).exists()  # a job starts to expire only when it ends

    cluster.start_worker()
    headers = WAIT | {"Idempotency-Key": "k"}
    job = api.http.post("/v1/stubs", files={"image": create_png()}, headers=headers).json()
    wait_until(lambda: not cluster.redis.keys("unshade:job:*"))
    assert [path.name for path in cluster.jobs_directory.iterdir() if path.is_dir()] == ["holiday"]
    assert not cluster.redis.keys("unshade:idempotency:*")

    for response in (
        api.http.get(f"/v1/jobs/{job['id']}"),
        api.http.get(job["files"]["copy"]),
        api.http.post("/v1/relights", json={"reflectance_from": job["id"]}),
    ):
        assert f"{job['id']} has expired" in get_problem(response, 410, "job_expired")
    other_key = api.http.get(f"/v1/jobs/{job['id']}", headers={"Authorization": "Bearer theirs"})
    get_problem(other_key, 404, "job_not_found")
