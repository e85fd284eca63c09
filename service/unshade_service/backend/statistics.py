"""Counts kept in Redis, so that any API replica can report on all workers."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from typing import cast

from redis import Redis
from redis.client import Pipeline

from unshade.jobs import Job

BUCKET_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

_COUNTS_KEY = "unshade:counts"


@dataclass
class StageTimes:
    buckets: list[float] = field(default_factory=lambda: [0.0] * (len(BUCKET_SECONDS) + 1))
    total_seconds: float = 0


@dataclass
class Counts:
    retries: float = 0
    ended: dict[tuple[str, str], float] = field(default_factory=dict)  # by kind and status
    stages: dict[tuple[str, str], StageTimes] = field(  # by kind and stage
        default_factory=lambda: defaultdict(StageTimes)
    )


def count_status_change(pipeline: Pipeline, job: Job) -> None:
    """Count an existing job's transition to its current status."""
    if job.status == "queued":
        pipeline.hincrby(_COUNTS_KEY, "retries")
    elif job.ended:
        pipeline.hincrby(_COUNTS_KEY, f"ended|{job.kind}|{job.status}")
        for stage, seconds in job.timings.items():
            bucket = bisect_left(BUCKET_SECONDS, seconds)
            pipeline.hincrby(_COUNTS_KEY, f"bucket|{job.kind}|{stage}|{bucket}")
            pipeline.hincrbyfloat(_COUNTS_KEY, f"seconds|{job.kind}|{stage}", seconds)


def read_counts(redis: Redis) -> Counts:
    counts = Counts()
    for name, value in cast(dict[bytes, bytes], redis.hgetall(_COUNTS_KEY)).items():
        match name.decode().split("|"):
            case ["retries"]:
                counts.retries = float(value)
            case ["ended", kind, status]:
                counts.ended[kind, status] = float(value)
            case ["bucket", kind, stage, bucket]:
                counts.stages[kind, stage].buckets[int(bucket)] = float(value)
            case ["seconds", kind, stage]:
                counts.stages[kind, stage].total_seconds = float(value)
    return counts
