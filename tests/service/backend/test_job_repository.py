"""Random histories on a real Redis, checked against reference models."""

import random
import secrets
from collections import Counter

import pytest

from tests.support.servers import Cluster
from unshade.jobs import Job, JobProgress
from unshade_service.backend.job_record import JobRecord, get_utc_now
from unshade_service.backend.job_repository import ENDED, QUEUED, RUNNING, JobRepository
from unshade_service.backend.settings import ServerSettings
from unshade_service.backend.statistics import read_counts


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("redis")) as cluster:
        yield cluster.redis


@pytest.fixture
def repository(redis):
    redis.flushall()
    return JobRepository(redis, ServerSettings.model_construct(lease_seconds=999))


def create_record(owner="me"):
    progress = JobProgress(stage="queued", fraction=0)
    job = Job(
        id=secrets.token_hex(16),
        kind="k",
        status="queued",
        options={},
        progress=progress,
        created_at=get_utc_now(),
    )
    return JobRecord(
        job=job, owner=owner, request_id="r", uploads=[], stored_bytes=1, ttl_seconds=999
    )


@pytest.mark.parametrize("seed", range(4))
def test_only_latest_attempt_ends_job_and_only_once(redis, repository, seed):
    rng = random.Random(seed)
    for _ in range(15):
        redis.flushall()
        job_id = repository.create_job(create_record()).job.id
        status, holder, attempts, tokens = "queued", None, 0, ["unknown"]
        for step in range(20):
            [action] = rng.choices(
                ["claim", "expire", "sweep", "finish", "cancel"], [9, 7, 3, 4, 1]
            )
            token = str(step) if action == "claim" else rng.choice(tokens)
            if action == "expire":
                redis.delete(f"unshade:lease:{job_id}")
            for _ in range(rng.choice([1, 2])):  # a step whose reply was lost runs again
                match action:
                    case "claim":
                        assert bool(repository.claim(job_id, token)) == (status == "queued")
                    case "expire" | "sweep":
                        repository.reclaim_expired_lease(job_id)
                    case "finish":
                        repository.update_if_lease_held(job_id, token, JobRecord.succeed)
                    case "cancel":
                        repository.update(job_id, JobRecord.cancel)

            match action, status:
                case "claim", "queued":
                    status, holder, attempts = "running", token, attempts + 1
                    tokens.append(token)
                case "expire", "running":
                    status = "queued" if attempts < 3 else "failed"
                case "finish", "running" if token == holder:
                    status = "succeeded"
                case "cancel", "queued" | "running":
                    status = "canceled"

            job = repository.get_record(job_id, "me").job
            assert (job.status, job.attempts) == (status, attempts)
            indexes = [
                index for index in (QUEUED, RUNNING, ENDED) if repository.list_job_ids(index)
            ]
            assert indexes == [{"queued": QUEUED, "running": RUNNING}.get(status, ENDED)]
            assert redis.llen("rq:queue:unshade") == (status == "queued")
            listed, _ = repository.list_jobs("me", limit=9, cursor=None, status=status, kind="k")
            assert listed == [job]
            assert read_counts(redis).ended == Counter([("k", status)] * job.ended)


@pytest.mark.parametrize("seed", range(5))
def test_queue_runs_at_most_one_job_of_each_other_owner_first(repository, seed):
    """With one worker: between two turns of a waiting owner, no other owner has two turns."""
    rng = random.Random(seed)
    queued = {owner: [] for owner in "abcde"}
    turns_waited, running_owner = {}, None
    for _ in range(400):
        if rng.random() < 0.52:
            (owner,) = rng.choices("abcde", [8, 4, 1, 1, 1])
            if not queued[owner]:
                turns_waited[owner] = [running_owner] if running_owner != owner else []
            queued[owner].append(repository.create_job(create_record(owner)).job.id)
        elif any(queued.values()):
            record = repository.claim(repository.queue.dequeue(1), "token")
            running_owner = record.owner
            assert record.job.id == queued[running_owner].pop(0)
            assert max(Counter(turns_waited[running_owner]).values(), default=0) <= 1
            for turns in turns_waited.values():
                turns.append(running_owner)
            turns_waited[running_owner] = []


def test_remove_leaves_no_trace_of_job_in_any_status(redis, repository):
    job_ids = [repository.create_job(create_record()).job.id for _ in range(3)]
    repository.claim(job_ids[0], "token")
    repository.update(job_ids[1], JobRecord.cancel)
    assert redis.hget("unshade:stored_bytes", "me") == b"3"
    for job_id in job_ids * 2:
        repository.remove(job_id)
    assert redis.hget("unshade:stored_bytes", "me") == b"0"
    expected = {b"rq:queues", b"unshade:counts", b"unshade:last_owner", b"unshade:stored_bytes"}
    assert set(redis.keys()) == expected
