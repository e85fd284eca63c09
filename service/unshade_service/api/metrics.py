"""Prometheus metrics of this API's requests and, read from Redis, of the queue and all workers."""

import os
import time
from collections.abc import Iterator
from itertools import accumulate
from typing import cast

from prometheus_client import (
    CollectorRegistry,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from redis import RedisError

from unshade_service.backend.callback_outbox import CALLBACKS_KEY
from unshade_service.backend.connection import Backend
from unshade_service.backend.job_repository import QUEUED, RUNNING
from unshade_service.backend.statistics import BUCKET_SECONDS, read_counts
from unshade_service.backend.worker_registry import list_live_workers


class Metrics:
    def __init__(self, backend: Backend) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(_JobCollector(backend))
        ProcessCollector(registry=self._registry)
        self.request_seconds = Histogram(
            "unshade_request_seconds", "Time per request.", ["route", "status"], registry=None
        )
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # several processes share the port
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        else:
            self._registry.register(self.request_seconds)

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _JobCollector(Collector):
    def __init__(self, backend: Backend) -> None:
        self._redis = backend.redis

    def collect(self) -> Iterator[Metric]:
        try:
            metrics = [*self._collect_gauges(), *self._collect_counters()]
        except RedisError:
            metrics = []  # the process's own metrics matter most in an outage
        yield GaugeMetricFamily("unshade_redis_up", "Whether Redis answered.", bool(metrics))
        yield from metrics

    def _collect_gauges(self) -> Iterator[Metric]:
        redis = self._redis
        oldest = cast(list[tuple[bytes, float]], redis.zrange(QUEUED, 0, 0, withscores=True))
        age = max(time.time() - oldest[0][1], 0) if oldest else 0
        yield GaugeMetricFamily("unshade_queue_depth", "Jobs waiting.", redis.zcard(QUEUED))
        yield GaugeMetricFamily("unshade_oldest_job_age_seconds", "Of the jobs waiting.", age)
        yield GaugeMetricFamily("unshade_running_jobs", "Jobs running.", redis.zcard(RUNNING))
        worker_count, callback_count = len(list_live_workers(redis)), redis.zcard(CALLBACKS_KEY)
        yield GaugeMetricFamily("unshade_live_workers", "Workers alive.", worker_count)
        yield GaugeMetricFamily("unshade_pending_callbacks", "Not yet delivered.", callback_count)

    def _collect_counters(self) -> Iterator[Metric]:
        counts = read_counts(self._redis)
        yield CounterMetricFamily("unshade_retries", "Jobs queued again.", counts.retries)

        ended = CounterMetricFamily("unshade_jobs", "Jobs ended.", labels=["kind", "status"])
        for labels, count in counts.ended.items():
            ended.add_metric(labels, count)
        yield ended

        stages = HistogramMetricFamily(
            "unshade_stage_seconds", "Time per stage of a job.", labels=["kind", "stage"]
        )
        bounds = [*map(str, BUCKET_SECONDS), "+Inf"]
        for labels, times in counts.stages.items():
            buckets = list(zip(bounds, accumulate(times.buckets), strict=True))
            stages.add_metric(labels, buckets, times.total_seconds)
        yield stages
