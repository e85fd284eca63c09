import pytest
import yaml

from tests.support.calls import (
    create_auth_headers,
    create_png,
    get_problem,
    submit_stub_job,
    wait_until_stage,
)
from tests.support.processes import ROOT
from tests.support.servers import WAIT
from unshade.client import Client, RequestRefused
from unshade.jobs import DecompositionRequest


@pytest.fixture(scope="module")
def limited(cluster):
    keys = "bulk,small,canceler,producer"
    return cluster.start_api(api_keys=keys, max_queued_per_key=8, max_stored_mb_per_key=0.25)


def test_job_of_second_key_runs_before_backlog_of_first(limited, cluster, barrier):
    wait_until_stage(limited, submit_stub_job(limited, barrier=barrier))
    backlog_ids = [submit_stub_job(limited) for _ in range(8)]
    refusal = limited.http.post("/v1/stubs", json={})
    assert "8 queued jobs (UNSHADE_MAX_QUEUED_PER_KEY)" in get_problem(
        refusal, 429, "queued_jobs_limit"
    )
    location = limited.http.post(
        "/v1/stubs", json={}, headers=create_auth_headers("small")
    ).headers["location"]

    manifest = yaml.safe_load((ROOT / "docker" / "kubernetes" / "autoscaling.yaml").read_text())
    (trigger,) = manifest["spec"]["triggers"]
    assert cluster.redis.llen(trigger["metadata"]["listName"]) == 9

    barrier.touch()
    small = limited.http.get(location, headers=WAIT | create_auth_headers("small")).json()
    start_times = [job["started_at"] for job in (small, *map(limited.wait_for_job, backlog_ids))]
    assert start_times == sorted(start_times)


def test_canceled_uploads_count_against_stored_bytes_until_deleted(limited, barrier):
    image, headers = create_png().ljust(100_000), create_auth_headers("canceler")

    def upload_image(**data):
        return limited.http.post("/v1/stubs", files={"image": image}, data=data, headers=headers)

    wait_until_stage(limited, submit_stub_job(limited, barrier=barrier))
    locations = [upload_image().headers["location"] for _ in range(2)]
    for location in locations:
        assert (
            limited.http.post(f"{location}/cancel", headers=headers).json()["status"] == "canceled"
        )
    detail = get_problem(upload_image(), 429, "stored_bytes_limit")
    assert "0.25 MB (UNSHADE_MAX_STORED_MB_PER_KEY)" in detail
    with pytest.raises(RequestRefused, match="Delete jobs"):
        Client(limited.url, "canceler").submit(DecompositionRequest(), image=image)

    assert upload_image(ephemeral=True).status_code == 202
    limited.http.delete(locations[0], headers=headers)
    assert upload_image().status_code == 202


def test_results_count_against_stored_bytes_unless_ephemeral(limited):
    def run_job(**fields):
        return limited.http.post(
            "/v1/stubs", json=fields, headers=WAIT | create_auth_headers("producer")
        )

    assert run_job(chunk_count=3, ephemeral=True).json()["status"] == "succeeded"
    assert run_job(chunk_count=3).json()["status"] == "succeeded"
    get_problem(run_job(), 429, "stored_bytes_limit")
