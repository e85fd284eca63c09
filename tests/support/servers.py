"""The service as users run it: `unshade serve`, or its parts around a Redis of their own."""

import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families
from redis import Redis

from tests.support.processes import TIMEOUT_SECONDS, Process, find_free_ports, wait_until
from unshade_service.launcher.embedded_queue import find_queue_server

UNSHADE = [Path(sys.executable).with_name("unshade")]
STUB_JOBS = [sys.executable, "-m", "tests.support.stub_jobs"]
WAIT = {"Prefer": f"wait={TIMEOUT_SECONDS - 10}"}


class Server(Process):
    """A process that answers HTTP. `http` sends the first of its keys, if it has any."""

    def __init__(self, command, log, **settings):
        (self.port,) = find_free_ports(1)
        super().__init__([*command, "--port", self.port], log, **settings)
        self.url = f"http://127.0.0.1:{self.port}"
        key = settings.get("api_keys", "").split(",")[0]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False
        )

    def wait_until_ready(self):
        self.wait_until(lambda: self.http.get("/readyz").is_success)

    def get_job(self, job_id):
        return self.http.get(f"/v1/jobs/{job_id}").raise_for_status().json()

    def wait_for_job(self, job_id):
        job = self.http.get(f"/v1/jobs/{job_id}", headers=WAIT).raise_for_status().json()
        assert job["finished_at"], job
        return job

    def download_file(self, job, name):
        return self.http.get(job["files"][name]).raise_for_status().content

    def get_metric(self, name, **labels):
        """Return the sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


@contextmanager
def run_server(directory, data_directory=None, **settings):
    """Yield a ready `unshade serve`, logging in `directory`. `api_keys="k"` sets its variable."""
    command = [*UNSHADE, "serve", "--data-dir", data_directory or directory / "data"]
    server = Server(command, directory / "serve.log", **settings)
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.http.close()
        server.kill()


class RedisServer(Process):
    """A queue server on a loopback port, with its data in `directory`."""

    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        (self.port,) = find_free_ports(1)
        self.url = f"redis://127.0.0.1:{self.port}"
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --appendfsync always"
        command = [find_queue_server(), *options.split(), "--repl-diskless-sync-delay", 0]
        super().__init__(command, directory / "redis.log", cwd=directory)
        self.client = Redis.from_url(self.url)
        wait_until(self.client.ping)


class Cluster:
    """Redis, a directory store, and as many APIs and workers as a test starts."""

    def __init__(self, directory, program=STUB_JOBS, **settings):
        self.directory, self._program = directory, program
        self.jobs_directory = directory / "files" / "jobs"
        self.redis_server = RedisServer(directory)
        self.redis, self.processes = self.redis_server.client, [self.redis_server]
        store_url = self.jobs_directory.parent.as_uri()
        self.settings = {"redis_url": self.redis_server.url, "store_url": store_url} | settings

    def start_api(self, **settings):
        server = self._start(Server, [*self._program, "api"], settings)
        server.wait_until(lambda: server.http.get("/livez").is_success)
        return server

    def start_worker(self, **settings):
        return self._start(Process, [*self._program, "worker"], settings)

    def start_replica(self):
        """Start a second queue server, and wait until it replicates the first."""
        replica = RedisServer(self.directory / "replica")
        self.processes.append(replica)
        replica.client.replicaof("127.0.0.1", self.redis_server.port)
        wait_until(
            lambda: self.redis.info("replication").get("slave0", {}).get("state") == "online"
        )
        return replica

    def _start(self, process_type, command, settings):
        log = self.directory / f"{len(self.processes)}.log"
        self.processes.append(process_type(command, log, **self.settings | settings))
        return self.processes[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.kill()
        self.redis.close()
