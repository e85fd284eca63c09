"""The tables of docs/paper.md that depend on the default model or the solver's settings.

    python benchmarks/paper.py PHOTOS ROOMS [--published FILE] [--only scores|analysis|speed]

PHOTOS holds photos with judgements, and ROOMS holds scenes with true albedo.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

import unshade
from unshade.datasets.augmentation import augment_judgements
from unshade.datasets.cases import Case, find_cases
from unshade.datasets.judgements import Judgements
from unshade.evaluation import approximation
from unshade.evaluation.names import BASELINES, METHODS, POINT_METHODS, STAGES
from unshade.evaluation.report import tabulate_scores
from unshade.evaluation.scoring import Scorer, summarise_results
from unshade.ordering.graph import create_edges, find_nearest_neighbours
from unshade.registry import load_model
from unshade.solver.network import Network
from unshade.utils.tables import Table, format_markdown

ANALYSED_PHOTO_COUNT = 8
REPEAT_COUNT = 5


def score_methods(cases: list[Case], networks: dict[str, Network]) -> Table:
    rows = summarise_results([Scorer(list(BASELINES))(case) for case in cases])
    methods = [*(POINT_METHODS if cases[0].judgements else ()), *STAGES]
    for name, network in networks.items():
        summary = summarise_results([Scorer(methods, network)(case) for case in cases])
        rows |= {f"`{name}`: {METHODS[method]}": summary[method] for method in methods}
    return tabulate_scores(rows)


def join_tables(tables: dict[str, Table]) -> Table:
    for name, table in tables.items():
        table[0][1] = f"`{name}`: {table[0][1]}"
    return [
        [rows[0][0], *(cell for row in rows for cell in row[1:])]
        for rows in zip(*tables.values(), strict=True)
    ]


def measure_speed(photo: unshade.Photo, networks: dict[str, Network]) -> Table:
    rng = np.random.default_rng(0)
    points, pairs = rng.random((500, 2)) * photo.size, rng.random((500, 2, 2)) * photo.size
    jobs: dict[str, Callable[[], object]] = {}
    for name, network in networks.items():
        jobs[f"Compare 500 pairs, `{name}`"] = partial(unshade.compare, photo, pairs, model=network)
        jobs[f"Order 500 points, `{name}`"] = partial(unshade.order, photo, points, model=network)
    jobs["Augment 1,000 points, a tenth of the judgements random"] = partial(
        augment_judgements, create_noisy_judgements(rng)
    )
    table = [["Job", "Seconds", "CPU seconds"]]
    for name, job in jobs.items():
        medians = np.median([measure_time(job) for _ in range(REPEAT_COUNT)], axis=0)
        table.append([name, *(f"{seconds:.2f}" for seconds in medians)])
    return table


def create_noisy_judgements(rng: np.random.Generator) -> Judgements:
    """Neighbours among 1,000 points on eight stripes, which imply nearly every other pair."""
    points = rng.random((1000, 2))
    pairs = create_edges(find_nearest_neighbours(torch.from_numpy(points))).numpy()
    truth = np.sign(np.diff((8 * points[pairs, 0]).astype(int))[:, 0]) % 3
    relations = np.where(rng.random(len(pairs)) < 0.1, rng.integers(3, size=len(pairs)), truth)
    return Judgements(points, pairs, relations, np.ones(len(pairs)))


def measure_time(job: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    return time.perf_counter() - wall, time.process_time() - cpu


def print_table(title: str, table: Table) -> None:
    print(f"{title}\n\n{format_markdown(table)}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("rooms", type=Path)
    parser.add_argument("--published", default="zhou2015", help="a copy of rref.caffemodel")
    parser.add_argument("--only", choices=["scores", "analysis", "speed"])
    arguments = parser.parse_args()
    networks = {"zhou2015": load_model(arguments.published), "default": load_model()}
    judged = find_cases(arguments.photos)
    analysed_cases = judged[:: max(1, len(judged) // ANALYSED_PHOTO_COUNT)][:ANALYSED_PHOTO_COUNT]
    photos = [unshade.read_photo(case.photos[case.name]) for case in analysed_cases]

    if arguments.only in (None, "scores"):
        print_table("Judged photos", score_methods(judged, networks))
        print_table("Lighting sequences", score_methods(find_cases(arguments.rooms), networks))
    if arguments.only in (None, "analysis"):
        for title, measure, tabulate in (
            ("Rank", approximation.measure_matrix_ranks, approximation.tabulate_ranks),
            ("Nyström error", approximation.measure_nystrom_errors, approximation.tabulate_errors),
        ):
            rng = np.random.default_rng(0)
            tables = {
                name: tabulate([measure(photo, network, rng) for photo in photos])
                for name, network in networks.items()
            }
            print_table(title, join_tables(tables))
    if arguments.only in (None, "speed"):
        print_table(
            f"Speed (threads: {torch.get_num_threads()})", measure_speed(photos[0], networks)
        )


if __name__ == "__main__":
    main()
