"""What the service itself costs: overhead per job, start-up, takeover and a worker's memory.

    python -m benchmarks.service [overhead] [startup] [takeover] [memory] [alpha_tiff]

Run it on an idle machine. The memory measurements need Linux.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measuring import pop_peak_memory
from tests.support.calls import create_png, submit_stub_job, wait_until_stage
from tests.support.processes import wait_until
from tests.support.servers import STUB_JOBS, UNSHADE, WAIT, Cluster
from unshade.images import Photo, encode_photo

OVERHEAD_JOB_COUNT = 300
LARGEST_SIZE = 9200, 6900


def measure_overhead(cluster):
    """Upload a small file, wait for a job that only copies it, and download its two files."""
    worker, api = cluster.start_worker(), cluster.start_api()
    processes = {"API": api, "worker": worker, "Redis": cluster.redis_server}
    files, durations = {"image": create_png(512, 341).ljust(60_000)}, []

    def get_cpu_seconds():
        return {name: sum(psutil.Process(p.pid).cpu_times()[:2]) for name, p in processes.items()}

    api.wait_until_ready()
    cpu_before = get_cpu_seconds()
    for _ in range(OVERHEAD_JOB_COUNT):
        start_time = time.perf_counter()
        job = api.http.post("/v1/stubs", files=files, headers=WAIT).json()
        for name in "copy", "pid":
            api.download_file(job, name)
        durations.append(time.perf_counter() - start_time)
    print(f"overhead per job: median {statistics.median(durations) * 1e3:.1f} ms")
    for name, seconds in get_cpu_seconds().items():
        print(f"  CPU, {name}: {(seconds - cpu_before[name]) / OVERHEAD_JOB_COUNT * 1e3:.1f} ms")


def measure_startup(cluster):
    api = cluster.start_api()
    start_time = time.perf_counter()
    cluster.start_worker()
    api.wait_until_ready()
    print(f"worker start to ready: {time.perf_counter() - start_time:.1f} s")


def measure_takeover(cluster):
    first, api = cluster.start_worker(), cluster.start_api()
    job_id = submit_stub_job(api, barrier=cluster.directory / "never")
    wait_until_stage(api, job_id)
    cluster.start_worker()
    wait_until(lambda: api.get_metric("unshade_live_workers") == 2)
    start_time = time.perf_counter()
    first.kill()
    wait_until(lambda: api.get_job(job_id)["attempts"] == 2)
    print(f"takeover after kill -9: {time.perf_counter() - start_time:.1f} s")


def measure_memory(cluster):
    """Print the peak of one worker, which decomposes and relights noisy photos."""
    worker, api = cluster.start_worker(), cluster.start_api()
    for width, height in (4000, 3000), LARGEST_SIZE:
        files = {"image": encode_photo(Photo(create_noisy_pixels(width, height)), "jpeg")}
        size = f"{width * height / 1e6:.0f} MP"
        job_id = run_job(api, worker, f"{size} decomposition", "/v1/decompositions", files=files)
        sources = {"reflectance_from": job_id, "shading_from": job_id}
        run_job(api, worker, f"{size} relight", "/v1/relights", json=sources)


def measure_alpha_tiff(cluster):
    """Print the peak for the largest output: 63 MP with alpha, as float TIFF."""
    worker, api = cluster.start_worker(max_upload_mb=300), cluster.start_api(max_upload_mb=300)
    pixels = create_noisy_pixels(*LARGEST_SIZE)
    alpha = np.full(pixels.shape[:2], 255, np.uint8)
    alpha[:500] = 0
    body = {
        "files": {"image": encode_photo(Photo(pixels, alpha), "png8")},
        "data": {"format": "tiff"},
    }
    run_job(api, worker, "63 MP with alpha, as float TIFF", "/v1/decompositions", **body)
    print(f"API peak: {pop_peak_memory(api.pid):.2f} GB")


def create_noisy_pixels(width, height):
    rng = np.random.default_rng(0)
    tiles = rng.integers(0, 240, (height // 100, width // 100, 3), np.uint8)
    return tiles.repeat(100, 0).repeat(100, 1) + rng.integers(0, 16, (height, width, 3), np.uint8)


def run_job(api, worker, label, path, **body):
    job = api.http.post(path, **body).raise_for_status().json()
    while not job["finished_at"]:
        job = api.http.get(f"/v1/jobs/{job['id']}", headers=WAIT).json()
    assert job["status"] == "succeeded", job
    print(f"worker peak, {label}: {pop_peak_memory(worker.pid):.2f} GB")
    return job["id"]


PROGRAMS = {
    measure_overhead: STUB_JOBS,
    measure_startup: UNSHADE,
    measure_takeover: STUB_JOBS,
    measure_memory: UNSHADE,
    measure_alpha_tiff: UNSHADE,
}


def main(names):
    for measure, program in PROGRAMS.items():
        if measure.__name__.removeprefix("measure_") in names or not names:
            with tempfile.TemporaryDirectory() as path, Cluster(Path(path), program) as cluster:
                measure(cluster)


if __name__ == "__main__":
    main(sys.argv[1:])
