"""Run the CUDA tests, and time the library and the service on a GPU. It takes about 90 seconds.

    python -m benchmarks.gpu [--photo PHOTO] [--parts library tests http] [--workers N]

Each part runs in its own process under a timeout, so a failure doesn't stop the other parts.
Times are medians. The exit status is 1 if any part failed.
"""

import argparse
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.measuring import (
    DEFAULT_PHOTO,
    measure_repeatedly,
    measure_seconds,
    write_test_photo,
)

TIMEOUT_SECONDS = {"library": 40, "tests": 60, "http": 70}
PYTEST_ARGUMENTS = ["-q", "--tb=short", "-k", "cuda", "tests/solver"]
MEGAPIXELS = {"512×341": 0.17, "12 MP": 12}
ROW_SECONDS = 1.0
LOAD_SECONDS = 3.0
CLIENT_COUNTS = {"512×341": 16, "12 MP": 8}
THREAD_COUNT = 3


def print_row(name, value):
    print(f"| {name} | {value} |", flush=True)


def format_median(durations):
    return f"{1e3 * statistics.median(durations):.1f} ms"


def format_timings(timings):
    return ", ".join(f"{stage} {1e3 * seconds:.1f}" for stage, seconds in timings.items()) + " ms"


def run_library_part(arguments, photos):
    import torch

    import unshade
    from unshade.registry import load_model, warm_up
    from unshade.solver.cuda_graphs import EAGER_RUNS

    network = load_model("default", arguments.device)
    name = torch.cuda.get_device_name() if network.device.type == "cuda" else "CPU"
    print(f"| {name}, {os.cpu_count()} cores, torch {torch.__version__} | |\n|---|---|")
    print_row("Warm-up", f"{measure_seconds(partial(warm_up, network)):.1f} s")
    for size, path in photos.items():
        decompose = partial(unshade.decompose, unshade.read_photo(path), model=network)
        durations = [measure_seconds(decompose) for _ in range(EAGER_RUNS + 1)]
        print_row(f"{size}, first calls", ", ".join(format_median([x]) for x in durations))
        rows = {
            "solve": decompose,
            "pixels to both float layers": lambda: decompose().reflectance,  # noqa: B023
            "JPEG to both PNGs": lambda: unshade.decompose(path, model=network).encode(),  # noqa: B023
        }
        for row, work in rows.items():
            print_row(f"{size}, {row}", format_median(measure_repeatedly(work, ROW_SECONDS)))
        print_row(f"{size}, stages", format_timings(decompose().timings))
        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            works = [rows["JPEG to both PNGs"]] * THREAD_COUNT
            results = pool.map(partial(measure_repeatedly, min_seconds=ROW_SECONDS), works)
            print_row(f"{size}, JPEG to PNGs on {THREAD_COUNT} threads", format_rate(results))
    if network.device.type == "cuda":
        print_row("Peak GPU memory", f"{torch.cuda.max_memory_reserved() / 1e9:.1f} GB")


def format_rate(durations_by_client):
    return f"{sum(len(x) / sum(x) for x in durations_by_client):.1f} a second"


def run_http_client(url, path, seconds):
    """Return the durations from upload to both layers downloaded, and the last job's timings."""
    import httpx

    files, timings = {"image": path.read_bytes()}, {}
    with httpx.Client(base_url=url, timeout=30, trust_env=False) as http:

        def run_job():
            response = http.post("/v1/decompositions", files=files, headers={"Prefer": "wait=25"})
            job = response.raise_for_status().json()
            assert job["status"] == "succeeded", job
            for name in ("reflectance", "shading"):
                http.get(job["files"][name]).raise_for_status()
            timings.update(job["timings"])

        return measure_repeatedly(run_job, seconds), timings


def run_http_part(arguments, photos):
    from tests.support.servers import Server
    from unshade_service.backend.settings import ServerSettings
    from unshade_service.launcher.hardware import choose_worker_count

    directory = next(iter(photos.values())).parent
    command = [sys.executable, "-m", "unshade", "serve", "--data-dir", directory / "data"]
    settings = ServerSettings.model_construct(workers=arguments.workers, device=arguments.device)
    command += ["--workers", worker_count := choose_worker_count(settings)]
    start = time.perf_counter()
    server = Server(command, directory / "serve.log", device=arguments.device)
    try:
        with multiprocessing.get_context("spawn").Pool(max(CLIENT_COUNTS.values())) as pool:
            server.wait_until_ready()
            server.wait_until(lambda: server.get_metric("unshade_live_workers") >= worker_count)
            print_row(
                f"Server start, {worker_count} workers", f"{time.perf_counter() - start:.1f} s"
            )
            for size, path in photos.items():
                client, count = partial(run_http_client, server.url, path), CLIENT_COUNTS[size]
                pool.map(client, [ROW_SECONDS] * count, 1)  # every worker captures this shape
                durations, timings = client(ROW_SECONDS)
                print_row(f"{size}, upload to download", format_median(durations))
                print_row(f"{size}, job stages", format_timings(timings))
                results = [
                    durations for durations, _ in pool.map(client, [LOAD_SECONDS] * count, 1)
                ]
                print_row(f"{size}, {count} HTTP clients", format_rate(results))
    except BaseException:
        print((directory / "serve.log").read_text()[-1500:])
        raise
    finally:
        server.kill()


def run_part_in_subprocess(part):
    """Return whether `part` succeeded within its timeout."""
    words = ["benchmarks.gpu", *sys.argv[1:], "--run", part]
    words = ["pytest", *PYTEST_ARGUMENTS] if part == "tests" else words
    with subprocess.Popen([sys.executable, "-m", *words], stderr=subprocess.STDOUT) as process:
        try:
            process.wait(TIMEOUT_SECONDS[part])
        except subprocess.TimeoutExpired:
            print(f"{part}: timed out after {TIMEOUT_SECONDS[part]} s", flush=True)
            process.send_signal(signal.SIGINT)  # lets it stop its server
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
    if process.returncode:
        print(f"{part}: failed with exit status {process.returncode}", flush=True)
    return process.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photo", type=Path, default=DEFAULT_PHOTO, help="resized or tiled")
    parser.add_argument("--parts", nargs="+", choices=TIMEOUT_SECONDS, default=[*TIMEOUT_SECONDS])
    parser.add_argument("--workers", type=int, help="the server's worker processes")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--run", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.run:
        results = [run_part_in_subprocess(part) for part in arguments.parts]
        sys.exit(0 if all(results) else 1)
    with tempfile.TemporaryDirectory() as directory:
        photos = {size: Path(directory, f"{count}.jpg") for size, count in MEGAPIXELS.items()}
        for size, path in photos.items():
            write_test_photo(arguments.photo, MEGAPIXELS[size], path)
        {"library": run_library_part, "http": run_http_part}[arguments.run](arguments, photos)


if __name__ == "__main__":
    main()
