"""Soak the real service with several keys, callbacks, stalled clients and injected failures.

    python -m benchmarks.soak [--jobs 1000] [--clients 32] [--seed 0] [--timeout 1800]

Everything runs on loopback and in a private tmpfs, so this needs Linux. After a warm-up and a
round without failures, which would show a leak, the last round fills and empties the disk, fails
over to a replica, and kills workers and Redis. The exit status is 1 if an invariant is violated.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path

from tests.support.calls import (
    count_connections,
    create_auth_headers,
    create_png,
    open_stalled_download,
)
from tests.support.file_systems import fill_file_system, mount_tmpfs
from tests.support.processes import wait_until
from tests.support.servers import UNSHADE, Cluster
from tests.support.tcp_proxy import TcpProxy
from tests.support.webhooks import SECRET, WebhookReceiver

KEYS = ["first", "second", "third", "fourth"]
PHOTOS = [create_png(seed=seed) for seed in range(8)]
ACTION_WEIGHTS = {
    "decompose": 5,
    "relight": 10,
    "compare": 1,
    "order": 1,
    "truncate": 2,
    "cancel": 1,
}
EXPECTED_STATUSES = {"truncate": {"failed"}, "cancel": {"canceled", "succeeded"}}
DISK_MB = 256
STALLED_CLIENT_COUNT = 150
IDLE_TIMEOUT_SECONDS = 15
CALLBACK_FAILURE_RATE = 0.2
MAX_GROWTH_MB = 30
MAX_API_MB = 300
RECOVERY_SECONDS = 5  # how long after a failure has ended a 503 may still be due to it


class Soak:
    def __init__(self, stack, directory, seed, timeout_seconds):
        self.seed, self.deadline = seed, time.monotonic() + timeout_seconds
        self.disk = stack.enter_context(mount_tmpfs(directory / "disk", DISK_MB))
        self.receiver = stack.enter_context(WebhookReceiver())
        callback_rng = random.Random(seed)
        self.receiver.choose_status = lambda job: (
            500 if callback_rng.random() < CALLBACK_FAILURE_RATE else 204
        )
        self.cluster = cluster = stack.enter_context(Cluster(directory, UNSHADE))
        self.primary, self.replica = cluster.redis_server, cluster.start_replica()
        self.endpoint = stack.enter_context(TcpProxy(self.primary.port))
        cluster.settings = {
            "redis_url": f"redis://127.0.0.1:{self.endpoint.port}",
            "store_url": (self.disk / "files").as_uri(),
            "api_keys": ",".join(KEYS),
            "webhook_hosts": self.receiver.host,
            "webhook_secret": SECRET,
            "idle_timeout_seconds": IDLE_TIMEOUT_SECONDS,
            "OMP_NUM_THREADS": 1,
        }
        self.workers = [cluster.start_worker() for _ in range(2)]
        self.api = cluster.start_api()
        wait_until(lambda: self.api.get_metric("unshade_live_workers") == 2)
        self.jobs, self.violations, self.failure_counts = {}, [], Counter()
        self.outages, self.refusals = [], []  # (problem code, start time, end time)
        self.source_ids = {key: self.run_job(key, key, "decompose")["id"] for key in KEYS}
        self.large_job = self.run_job("large", KEYS[0], "decompose large")

    def send_request(self, key, method, path, headers=None, **body):
        while time.monotonic() < self.deadline:
            start_time = time.monotonic()
            response = self.api.http.request(
                method, path, headers=create_auth_headers(key) | (headers or {}), **body
            )
            if response.status_code not in (429, 503):
                return response.raise_for_status()
            if response.status_code == 503:
                self.refusals.append((response.json()["code"], start_time, time.monotonic()))
            time.sleep(int(response.headers["Retry-After"]))
        raise TimeoutError("the soak ran past --timeout")

    def run_job(self, name, key=None, action=None):
        rng = random.Random(f"{self.seed} {name}")
        key = key or rng.choices(KEYS, [8, 4, 1, 1])[0]
        action = action or rng.choices(list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values()))[0]
        path, files, data = self.create_request(key, action, rng)
        data["callback_url"] = self.receiver.url
        headers = {"Idempotency-Key": name}
        job = self.send_request(key, "POST", path, headers, files=files, data=data).json()
        url = f"/v1/jobs/{job['id']}"
        if action == "cancel":
            self.send_request(key, "POST", f"{url}/cancel")
        while not job["finished_at"]:
            job = self.send_request(key, "GET", url, {"Prefer": "wait=30"}).json()
        for file_url in job["files"].values():
            response = self.send_request(key, "GET", file_url)
            is_png = response.headers["Content-Type"] == "image/png"
            if is_png and not response.content.endswith(b"IEND\xaeB`\x82"):
                self.violations.append(f"{file_url} is not a complete PNG")
        if job["status"] not in EXPECTED_STATUSES.get(action, {"succeeded"}):
            self.violations.append(f"{action} ended as {job['status']}: {job['error']}")
        self.jobs[job["id"]] = job
        return job

    def create_request(self, key, action, rng):
        """Return the path, files and fields of a job."""
        photo = rng.choice(PHOTOS)
        files = {"image": photo[:-40] if action == "truncate" else photo}
        points = [[rng.randrange(48), rng.randrange(32)] for _ in range(8)]
        match action:
            case "relight":
                return (
                    "/v1/relights",
                    None,
                    {"reflectance_from": self.source_ids[key], "exposure": 1},
                )
            case "compare":
                return "/v1/comparisons", files, {"pairs": json.dumps([points[:2], points[2:4]])}
            case "order":
                return "/v1/orderings", files, {"points": json.dumps(points)}
            case "decompose large":
                return "/v1/decompositions", {"image": create_png(1200, 900)}, {"format": "tiff"}
        return "/v1/decompositions", files, {}

    def run_round(self, name, job_count, client_count, failures=()):
        """Run `job_count` jobs, and more (up to five times as many) until each failure has run."""
        rng, pending_failures = random.Random(self.seed), set(failures)
        job_numbers = count()

        def run_client():
            for number in job_numbers:
                if number >= job_count * (5 if pending_failures else 1):
                    return
                self.run_job(f"{name} {number}")

        with ThreadPoolExecutor(client_count) as pool:
            clients = [pool.submit(run_client) for _ in range(client_count)]
            for inject_failure in cycle(failures):
                if not wait(clients, rng.uniform(2, 6)).not_done:
                    break
                inject_failure(rng)
                pending_failures.discard(inject_failure)
        self.violations += [repr(each.exception()) for each in clients if each.exception()]
        self.violations += [f"no jobs were left for {each.__name__}" for each in pending_failures]

    def stall_clients(self, _):
        self.failure_counts["stalled clients"] += 1
        with ExitStack() as stack:
            for _ in range(STALLED_CLIENT_COUNT):
                path = self.large_job["files"]["shading"]
                stack.enter_context(open_stalled_download(self.api, path, KEYS[0]))
            wait_until(lambda: count_connections(self.api) < STALLED_CLIENT_COUNT / 2)

    def fill_disk(self, rng):
        self.failure_counts["full disk"] += 1
        start_time = time.monotonic()
        fill_file_system(self.disk / "filler")
        time.sleep(rng.uniform(2, 5))
        (self.disk / "filler").unlink()
        self.outages.append(("disk_full", start_time, time.monotonic()))

    def fail_over(self, rng):
        self.failure_counts["failover"] += 1
        start_time = time.monotonic()
        wait_until(lambda: self.replica.client.info("replication")["master_link_status"] == "up")
        wait_until(lambda: get_replica_state(self.primary) == "online")
        self.primary.client.execute_command("FAILOVER")
        self.primary, self.replica = self.replica, self.primary
        wait_until(lambda: self.primary.client.info("replication")["role"] == "master")
        time.sleep(rng.uniform(0, 2))  # until DNS names the new primary
        self.endpoint.target_port = self.primary.port
        self.outages.append(("queue_unavailable", start_time, time.monotonic()))

    def kill_redis(self, rng):
        self.failure_counts["killed Redis"] += 1
        start_time = time.monotonic()
        self.primary.kill()
        time.sleep(rng.uniform(0, 3))
        self.primary.start()
        wait_until(self.primary.client.ping)
        self.outages.append(("queue_unavailable", start_time, time.monotonic()))

    def kill_worker(self, rng):
        self.failure_counts["killed worker"] += 1
        worker = rng.choice(self.workers)
        start_count = worker.log.read_text().count("worker ready")
        worker.kill()
        worker.start()
        worker.wait_until(lambda: worker.log.read_text().count("worker ready") > start_count)

    def measure_memory_mb(self):
        processes = {"api": self.api, "worker 0": self.workers[0], "worker 1": self.workers[1]}
        return {n: round(p.measure_memory() / 1e6) for n, p in processes.items()}

    def check_invariants(self, memory_mb):
        wait_until(lambda: self.api.get_metric("unshade_pending_callbacks") == 0)
        listed = {job["id"]: job for key in KEYS for job in self.list_jobs(key)}
        # The counter changes in the transaction that ends a job, so it would show a second end.
        end_count = self.api.get_metric("unshade_jobs_total")
        checks = {
            "the listed jobs differ from those that the clients saw end": listed == self.jobs,
            "the callbacks differ from the jobs": self.receiver.get_delivered_jobs() == self.jobs,
            f"{end_count:g} ends for {len(self.jobs)} jobs": end_count == len(self.jobs),
            f"the API's peak passed {MAX_API_MB} MB": self.api.measure_peak_memory() / 1e6
            < MAX_API_MB,
        }
        for name, before in memory_mb["warm-up"].items():
            checks[f"{name} leaks memory"] = memory_mb["steady"][name] - before <= MAX_GROWTH_MB
        self.violations += [message for message, holds in checks.items() if not holds]
        for code, start_time, end_time in self.refusals:
            if not any(
                code == cause
                and outage_start <= end_time
                and start_time <= outage_end + RECOVERY_SECONDS
                for cause, outage_start, outage_end in self.outages
            ):
                self.violations.append(f"503 {code} outside an outage")

    def list_jobs(self, key):
        query = {}
        while True:
            page = self.send_request(key, "GET", "/v1/jobs", params=query).json()
            yield from page["jobs"]
            if not page["next_cursor"]:
                return
            query = {"cursor": page["next_cursor"]}


def get_error_code(job):
    return job["error"]["code"] if job["error"] else ""


def get_replica_state(primary):
    return primary.client.info("replication").get("slave0", {}).get("state")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ("jobs", 1000), ("clients", 32), ("seed", 0), ("timeout", 1800):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        soak, memory_mb = Soak(stack, directory, options.seed, options.timeout), {}
        failures = (
            soak.fill_disk,
            soak.fail_over,
            soak.kill_redis,
            soak.stall_clients,
            soak.kill_worker,
        )
        for name, fraction, injected in (
            ("warm-up", 0.2, ()),
            ("steady", 0.3, ()),
            ("failing", 1, failures),
        ):
            soak.run_round(name, round(options.jobs * fraction), options.clients, injected)
            memory_mb[name] = soak.measure_memory_mb()
        soak.check_invariants(memory_mb)
        jobs = soak.jobs.values()
        report = {
            "jobs": Counter(f"{j['kind']} {j['status']} {get_error_code(j)}".strip() for j in jobs),
            "attempts": Counter(job["attempts"] for job in jobs),
            "failures": soak.failure_counts,
            "503 responses": Counter(code for code, _, _ in soak.refusals),
            "callback requests by status": Counter(each[-1] for each in soak.receiver.requests),
            "MB after each round": memory_mb,
            "API peak MB": round(soak.api.measure_peak_memory() / 1e6),
            "violations": soak.violations,
        }
    print(json.dumps(report, indent=2))
    sys.exit(bool(soak.violations))


if __name__ == "__main__":
    main()
