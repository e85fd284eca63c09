import json

from tests.support.calls import create_png
from tests.support.processes import wait_until


def test_migration_lists_and_counts_record_of_first_release_once(cluster, api):
    image = create_png()
    job_id = api.http.post("/v1/stubs", files={"image": image}).json()["id"]
    api.kill()
    record = json.loads(cluster.redis.get(f"unshade:job:{job_id}"))
    del record["stored_bytes"], record["store_failure_count"], record["retry_at"]
    cluster.redis.set(f"unshade:job:{job_id}", json.dumps(record))
    cluster.redis.delete("unshade:stored_bytes", *cluster.redis.keys("unshade:owner_*"))

    api.start()
    cluster.start_api()
    (job,) = wait_until(lambda: api.http.get("/v1/jobs").json()["jobs"])
    assert job["id"] == job_id
    assert cluster.redis.hvals("unshade:stored_bytes") == [b"%d" % len(image)]
    api.http.delete(f"/v1/jobs/{job_id}")
    assert cluster.redis.hvals("unshade:stored_bytes") == [b"0"]
