"""Time every feature through the library, the command and HTTP, and print Markdown tables.

    python -m benchmarks.speed [PHOTO] [--quick] [--megapixels 0.17 3 12 48] [--features NAME ...]

PHOTO is shrunk or tiled to each size. Each cell runs from input files to saved or downloaded 16-bit
PNGs; the command includes starting Python. --quick is for 0.17 and 12 MP with fewer repeats.
It needs Linux, GNU time and an idle machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import unshade
from benchmarks.measuring import (
    DEFAULT_PHOTO,
    measure_median,
    measure_seconds,
    measure_unit,
    write_test_photo,
)
from tests.support.servers import UNSHADE, run_server
from unshade import faces
from unshade.faces.crops import convert_to_photo
from unshade.faces.synthetic import render_faces
from unshade.images import Photo, save_photo
from unshade.registry import load_model, warm_up

POINT_COUNT = 500
CONCURRENT_JOBS = 4
PREVIEW_SIZE = 1024
EXTRA_LAYERS = "diffuse-shading,specular,normals,depth"
HEADLINE_FEATURES = ("decompose", "relight")
MIN_REPEATS = 3
CELL_SECONDS, QUICK_CELL_SECONDS = 4.0, 0.6


@dataclass(frozen=True)
class Feature:
    """One task in each interface."""

    call_library: Callable[[], object]
    command_words: list[object] | None
    call_server: Callable[[], object]


def run_command(*words):
    """Run `unshade` and return its peak memory in GB."""
    # Under GNU time, because a child of this large process would inherit its peak.
    command = ["time", "-f", "%M", *UNSHADE, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(result.stderr[-500:])
    return int(result.stderr.split()[-1]) * 1024 / 1e9


def create_decomposition_features(directory, size, client, job, published):
    photo, output = directory / "photo.jpg", directory / "output"
    stroke = {"kind": "same_reflectance", "points": (np.c_[[0.2, 0.7]] * size).tolist()}
    (directory / "strokes.json").write_text(json.dumps([stroke]))
    previous = unshade.decompose(photo)

    def download_layers(**options):
        result = client.decompose(photo, **options)
        return [client.file(result, name) for name in result.files if name != "scene"]

    def create_feature(*words, served=None, **options):
        return Feature(
            lambda: unshade.decompose(photo, **options).save(output, "library", force=True),
            ["decompose", photo, "-o", output, "--force", *words],
            partial(download_layers, **options | (served or {})),
        )

    features = {
        "decompose": create_feature(),
        "extra layers": create_feature("--extra-layers", EXTRA_LAYERS, extra_layers=EXTRA_LAYERS),
        "strokes": create_feature("--strokes", directory / "strokes.json", strokes=[stroke]),
        "tileable": create_feature("--tileable", tileable=True),
        "match to a photo": replace(
            create_feature(match_to=previous, served={"match_to": job}), command_words=None
        ),
    }
    if published:
        features["zhou2015"] = create_feature(
            "--model", published, model=published, served={"model": "published"}
        )
    return features


def create_edit_features(directory, size, client, job):
    manifest, output = directory / "layers" / "photo.json", directory / "output" / "edit.png"
    swatch, point = directory / "swatch.png", (size[0] // 2, size[1] * 7 // 8)
    load, click = partial(unshade.Layers.load, manifest), ["--point", "{},{}".format(*point)]
    light, paint = {"azimuth": 40, "elevation": 30}, {"colour": "3366cc", "points": [point]}

    def create_feature(edit, name, *words, max_size=None, other=None, **fields):
        words = [*words, "--max-size", max_size] if max_size else words
        return Feature(
            lambda: output.write_bytes(edit(load()).encode(max_size=max_size)),
            [name, manifest, *words, "-o", output, "--force"],
            lambda: client.file(client.relight(job, other, max_size=max_size, **fields)),
        )

    def create_lighting_feature(*words, max_size=None, **fields):
        relight = partial(unshade.relight, **fields)
        return create_feature(relight, "relight", *words, max_size=max_size, **fields)

    recolour = partial(unshade.recolour, **paint), "recolour", "--colour", "3366cc", *click
    retexture = partial(unshade.retexture, swatch=swatch, points=[point])
    return {
        "relight": create_feature(
            lambda layers: unshade.relight(layers, load()), "relight", manifest, other=job
        ),
        "delight": create_feature(unshade.delight, "delight", delight=1),
        "select": Feature(
            lambda: save_photo(Photo(unshade.select(load(), [point])), output, "png8"),
            ["select", manifest, *click, "-o", output, "--force"],
            lambda: client.file(client.select(job, points=[point]), "mask"),
        ),
        "recolour": create_feature(*recolour, **paint),
        "recolour preview": create_feature(*recolour, max_size=PREVIEW_SIZE, **paint),
        "retexture": create_feature(
            retexture, "retexture", "--swatch", swatch, *click, swatch=swatch, points=[point]
        ),
        "add a light": create_lighting_feature("--light", "40,30", lights=[light]),
        "light preview": create_lighting_feature(
            "--light", "40,30", max_size=PREVIEW_SIZE, lights=[light]
        ),
        "white balance": create_lighting_feature("--white-balance", 1, white_balance=1),
        "remove highlights": create_lighting_feature("--specular", 0, specular=0),
    }


def create_point_features(directory, size, client):
    photo = directory / "photo.jpg"
    points = (np.random.default_rng(0).random((POINT_COUNT, 2)) * size).astype(int).tolist()
    features = {}
    for name, values in {
        "compare": list(zip(points, points[::-1], strict=True)),
        "order": points,
    }.items():
        (directory / f"{name}.json").write_text(json.dumps(values))
        features[name] = Feature(
            partial(getattr(unshade, name), photo, values),
            [name, photo, directory / f"{name}.json"],
            partial(getattr(client, name), photo, values),
        )
    return features


def create_face_features(directory, client):
    face, path = directory / "face.png", directory / "faces.safetensors"
    dictionary, output = faces.Dictionary.load(path), directory / "output" / "face.png"
    return {
        "analyse a face": Feature(
            partial(faces.analyze, dictionary, [face]),
            ["faces", "analyze", path, face],
            partial(client.analyze_face, face),
        ),
        "compose a face": Feature(
            partial(faces.compose, dictionary, face, light=face),
            ["faces", "compose", path, face, "--light", face, "-o", output],
            partial(client.compose_face, face, light=face),
        ),
    }


class SpeedTable:
    """Prints a row as soon as it is measured. A cell that fails doesn't stop the others."""

    def __init__(self, worker_pid, quick, selected_names):
        self._worker_pid, self._quick, self._selected_names = worker_pid, quick, selected_names
        self._unit, self.errors = measure_unit(), []
        print(f"One unit is {self._unit:.3f} s. A cell is the median in seconds (and units), then")
        print("the peak memory in GB; for HTTP, the worker's. * marks a single run.\n")
        print("| Feature | MP | Library | Command | HTTP |\n|---|---|---|---|---|")

    def add_rows(self, features, megapixels):
        for name, feature in features.items():
            if not self._selected_names or name in self._selected_names:
                self._add_row(name, feature, megapixels)

    def _add_row(self, name, feature, megapixels):
        min_repeats = 1 if self._quick and name not in HEADLINE_FEATURES else MIN_REPEATS
        seconds = QUICK_CELL_SECONDS if self._quick else CELL_SECONDS
        measure = partial(measure_median, min_repeats=min_repeats, min_seconds=seconds)

        def measure_command():
            peaks = []
            result = measure(lambda: peaks.append(run_command(*feature.command_words)))
            return replace(result, peak_gb=max(peaks))

        cells = [
            self._format_cell(name, partial(measure, feature.call_library)),
            self._format_cell(name, measure_command) if feature.command_words else "–",
            self._format_cell(name, partial(measure, feature.call_server, pid=self._worker_pid)),
        ]
        print(f"| {name} | {megapixels or '–'} | {' | '.join(cells)} |", flush=True)

    def _format_cell(self, name, measure):
        try:
            result = measure()
        except Exception as error:
            self.errors.append(f"{name}: {error!r}")
            return "failed"
        seconds = f"{result.seconds:.2f}{'*' if result.repeat_count == 1 else ''}"
        return f"{seconds} ({result.seconds / self._unit:.1f}), {result.peak_gb:.1f}"


def measure_stages(photo):
    decomposition = unshade.decompose(photo)
    return decomposition.timings | {"encode": measure_seconds(decomposition.encode)}


def print_stages(stages_by_size):
    names = list(next(iter(stages_by_size.values())))
    print(f"\n| MP | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for size, stages in stages_by_size.items():
        print(f"| {size} | {' | '.join(f'{1e3 * stages[name]:.0f} ms' for name in names)} |")


def measure_job_rate(client, photo):
    photos = [photo.read_bytes()] * 4 * CONCURRENT_JOBS
    with ThreadPoolExecutor(CONCURRENT_JOBS) as pool:
        return len(photos) / measure_seconds(lambda: list(pool.map(client.decompose, photos)))


def write_inputs(directory, photo):
    (directory / "output").mkdir()
    save_photo(unshade.read_photo(photo, max_size=256), directory / "swatch.png")
    rendered = render_faces(8)
    faces.train(rendered).save(directory / "faces.safetensors")
    save_photo(convert_to_photo(rendered.crops[0].numpy()), directory / "face.png")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, nargs="?", default=DEFAULT_PHOTO)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--megapixels", type=float, nargs="+")
    parser.add_argument("--features", nargs="+", help="the names of the rows to measure")
    parser.add_argument("--published", help="also time zhou2015, or this .caffemodel file")
    return parser.parse_args()


def main():
    arguments, stages_by_size = parse_arguments(), {}
    sizes = arguments.megapixels or ([0.17, 12] if arguments.quick else [0.17, 3, 12, 48])
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        photo, published = directory / "photo.jpg", arguments.published
        write_inputs(directory, arguments.photo)
        settings = {"face_dictionary": directory / "faces.safetensors", "workers": 1}
        settings |= {"models": f"published={published}"} if published else {}
        server = stack.enter_context(run_server(directory, **settings))
        client = stack.enter_context(unshade.Client(server.url))
        children = psutil.Process(server.pid).children()
        worker = next(child for child in children if "unshade_worker" in str(child.cmdline()))
        warm_up(load_model())
        table = SpeedTable(worker.pid, arguments.quick, arguments.features)
        for megapixels in sizes:
            size = write_test_photo(arguments.photo, megapixels, photo)
            unshade.decompose(photo).save(directory / "layers", "photo", force=True)
            job, label = client.decompose(photo), f"{megapixels:g}"
            table.add_rows(
                create_decomposition_features(directory, size, client, job, published), label
            )
            table.add_rows(create_edit_features(directory, size, client, job), label)
            if megapixels == sizes[0] or not arguments.quick:
                table.add_rows(create_point_features(directory, size, client), label)
            stages_by_size[label] = measure_stages(photo)
        table.add_rows(create_face_features(directory, client), None)
        print_stages(stages_by_size)
        write_test_photo(arguments.photo, 0.17, photo)
        rate = measure_job_rate(client, photo)
        print(f"\nSmall jobs a second over HTTP, {CONCURRENT_JOBS} at a time: {rate:.1f}")
        print(f"unshade --help: {measure_median(partial(run_command, '--help'), 3).seconds:.2f} s")
    if table.errors:
        sys.exit("\n".join(table.errors))


if __name__ == "__main__":
    main()
