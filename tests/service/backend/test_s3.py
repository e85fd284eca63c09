"""An API and a worker that share nothing but Redis and a real S3 server, behind a proxy."""

from contextlib import ExitStack

import httpx
import pytest
from obstore.store import S3Store

from tests.support.calls import create_png, get_problem, open_stalled_download, submit_stub_job
from tests.support.processes import Process, find_free_ports, wait_until
from tests.support.servers import WAIT, Cluster
from tests.support.skips import require_program
from tests.support.stub_jobs import CHUNK
from tests.support.tcp_proxy import TcpProxy

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    program = require_program("weed", "install SeaweedFS")
    directory = tmp_path_factory.mktemp("s3")
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{suffix}" for part in parts for suffix in ("", ".grpc")]
    ports = dict(zip(names, find_free_ports(len(names)), strict=True))
    options = "-s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3.port.iceberg=0"
    command = [program, "server", f"-dir={directory}", *options.split()]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"]
    command += ["-master.electionTimeout=1s", "-master.raftHashicorp"]
    command += [f"-{part}.localSocket={part}.sock" for part in ("filer", "s3")]
    command += [f"-{name}={port}" for name, port in ports.items()]
    server = Process(command, directory / "s3.log", cwd=directory, **CREDENTIALS)
    try:
        bucket_url = f"http://127.0.0.1:{ports['filer.port']}/buckets/photos/"
        server.wait_until(lambda: httpx.post(bucket_url, trust_env=False).is_success)
        with TcpProxy(ports["s3.port"]) as proxy:
            proxy.rejected_bytes = b"?delete"  # like a provider without DeleteObjects
            yield proxy
    finally:
        server.kill()


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    settings = {
        "store_url": "s3://photos/unshade",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3.port}",
    }
    with Cluster(tmp_path_factory.mktemp("cluster"), **settings, **CREDENTIALS) as cluster:
        cluster.start_worker()
        yield cluster


@pytest.fixture(scope="module")
def api(cluster):
    api = cluster.start_api()
    api.wait_until_ready()
    return api


@pytest.fixture(scope="module")
def large_job(api, s3):
    """A job whose 34 MB result went to S3 at 12 Mbit/s."""
    s3.upload_rate = 12e6 / 8
    job = api.wait_for_job(submit_stub_job(api, chunk_count=340))
    s3.upload_rate = None
    return job


def list_stored_jobs(s3):
    config = {name.lower(): value for name, value in CREDENTIALS.items()}
    endpoint = f"http://127.0.0.1:{s3.target_port}"
    bucket = S3Store(
        "photos", config=config, endpoint=endpoint, client_options={"allow_http": True}
    )
    return {file["path"].split("/")[2] for file in bucket.list("unshade/jobs/").collect()}


def test_large_result_is_stored_over_slow_link_without_retry(api, cluster, large_job):
    assert api.download_file(large_job, "data") == CHUNK * 340
    assert api.get_metric("unshade_retries_total") == 0
    assert not cluster.jobs_directory.exists()


def test_head_reads_only_metadata_and_range_only_its_bytes(api, s3, large_job):
    s3.request_lines.clear()
    url = large_job["files"]["data"]
    assert api.http.head(url).headers["content-length"] == "34000000"
    assert [line.split()[0] for line in s3.request_lines if "data.bin" in line] == ["HEAD"]
    assert api.http.get(url, headers={"Range": "bytes=-1000"}).content == CHUNK[-1000:]


def test_stalled_downloads_from_s3_take_under_one_megabyte_each(api, large_job):
    memory_before = api.measure_memory()
    with ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(open_stalled_download(api, large_job["files"]["data"]))
        assert api.download_file(large_job, "data") == CHUNK * 340
        assert api.measure_memory() - memory_before < 60e6


def test_readiness_caches_store_probe(api, s3):
    s3.request_lines.clear()
    for _ in range(50):
        assert api.http.get("/readyz").status_code == 200
    assert sum(line.startswith("PUT") for line in s3.request_lines) < 10


def test_delete_and_expiry_work_without_delete_objects(api, cluster, s3):
    image = create_png().ljust(6_000_000)  # more than one part
    job = api.http.post("/v1/stubs", files={"image": image}, headers=WAIT).json()
    assert api.download_file(job, "copy") == image
    assert job["id"] in list_stored_jobs(s3)
    assert api.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert job["id"] not in list_stored_jobs(s3)

    job_id = submit_stub_job(cluster.start_api(job_ttl_seconds=0.1))
    wait_until(lambda: not cluster.redis.exists(f"unshade:job:{job_id}"))
    assert job_id not in list_stored_jobs(s3)


def test_jobs_and_expiry_outlast_s3_outage(api, cluster, s3, large_job, barrier):
    expiring_id = api.wait_for_job(submit_stub_job(api))["id"]
    job_id = submit_stub_job(api, barrier=barrier)
    s3.rejected_bytes = b"HTTP/1.1"
    cluster.redis.zadd("unshade:expiry", {expiring_id: 0})
    barrier.touch()
    get_problem(api.http.get(large_job["files"]["data"]), 503, "store_unavailable")
    probe = wait_until(lambda: (response := api.http.get("/readyz")).is_error and response)
    get_problem(probe, 503, "store_unavailable")
    wait_until(lambda: api.get_metric("unshade_retries_total"))
    assert cluster.redis.exists(f"unshade:job:{expiring_id}")  # because its files still exist

    s3.rejected_bytes = b"?delete"
    assert api.wait_for_job(job_id)["status"] == "succeeded"
    wait_until(lambda: expiring_id not in list_stored_jobs(s3))
