"""The tables of docs/faces.md, and how fast a batch is coded.

    python benchmarks/faces.py [YALE_B] [--only tables|speed]

YALE_B is Extended Yale B at 48×42, as a manifest or as an .npz file with the arrays `images`,
`subject`, `light`, `subject_names`, `light_names`, `light_azimuth` and `light_elevation`.
Without it only the synthetic set is measured.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from unshade.faces import FaceSet, read_manifest, train
from unshade.faces.analysis import estimate_labels
from unshade.faces.evaluation import PROTOCOLS, evaluate, format_report
from unshade.faces.synthetic import render_faces

REPEAT_COUNT = 5


def read_yale(path: Path) -> FaceSet:
    if path.suffix != ".npz":
        return read_manifest(path)
    data = np.load(path)
    cells = np.stack([data["subject"], np.zeros_like(data["subject"]), data["light"]], 1)
    angles = np.stack([data["light_azimuth"], data["light_elevation"]], 1)
    return FaceSet(
        torch.from_numpy(data["images"]),
        torch.from_numpy(cells).long(),
        [data["subject_names"].tolist(), [""], data["light_names"].tolist()],
        torch.from_numpy(angles).float(),
    )


def print_speed(name: str, faces: FaceSet) -> None:
    """Time protocol 1's probes from grey crops to codes and labels, with three dictionaries."""
    split = PROTOCOLS["1"].create_splits(faces, 1)[0]
    half, probes = faces.select(split.training), faces.crops[split.probes]
    for title, training, settings in (
        ("half the lights, default", half, None),
        ("half the lights, plain", half, split.paper.clamp_dimensions(half.counts)),
        ("every light, default", faces, None),
    ):
        dictionary = train(training, settings, device="cpu")
        estimate_labels(dictionary, probes[:1])  # builds the Gram tensor
        runs = [measure_time(estimate_labels, dictionary, probes) for _ in range(REPEAT_COUNT)]
        wall, cpu = 1000 * np.median(runs, axis=0) / len(probes)
        print(
            f"{name}, {title}: {wall:.2f} ms an image on {torch.get_num_threads()} threads "
            f"({cpu:.2f} ms of CPU time), {len(probes)} images"
        )


def measure_time(function: Callable[..., object], *arguments: object) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    function(*arguments)
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yale", type=Path, nargs="?")
    parser.add_argument("--only", choices=["tables", "speed"])
    arguments = parser.parse_args()
    sets = [("Yale B", read_yale(arguments.yale), "124")] if arguments.yale else []
    for name, faces, protocol_names in [*sets, ("Synthetic", render_faces(), "34")]:
        if arguments.only != "speed":
            for protocol_name in protocol_names:
                report = evaluate(faces, PROTOCOLS[protocol_name], device="cpu")
                print(format_report(f"{name}, protocol {protocol_name}", report), flush=True)
        if arguments.only != "tables":
            print_speed(name, faces)


if __name__ == "__main__":
    main()
