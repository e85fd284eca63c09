import json
from types import SimpleNamespace

import numpy as np
import torch
from scipy.spatial.distance import pdist

from tests.support import images
from unshade.evaluation.approximation import (
    compute_ranks,
    measure_matrix_ranks,
    measure_nystrom_errors,
)
from unshade.evaluation.mosaic import TILE_SIZE, arrange_tiles
from unshade.evaluation.sampling import sample_poisson_disk, sample_uniform
from unshade.images import read_photo


class IdealNetwork:
    """The ideal classifier of §3.1, for four materials in upright stripes."""

    device = torch.device("cpu")
    architecture = "default"

    def analyse(self, linear):
        def compare(first, second):
            return torch.eye(3)[(second.mT - first).sign() % 3]

        return SimpleNamespace(describe=lambda points: points[:, :1] // 16, compare=compare)


def test_ideal_classifier_has_material_rank_and_zero_nystrom_error():
    photo, rng = read_photo(images.create_photo()), np.random.default_rng(0)
    actual = measure_matrix_ranks(photo, IdealNetwork(), rng)
    assert (actual["same"]["within 1%"], actual["darker"]["within 1%"]) == (4, 3)
    errors = measure_nystrom_errors(photo, IdealNetwork(), rng)
    assert max(errors["64"].values()) < 1e-4
    assert errors["8"]["grid"] > 0.1  # its three columns miss a stripe


def test_compute_ranks_follows_tolerance():
    assert compute_ranks(torch.tensor([1, 0.07, 0.03, 0.005]).diag()) == [1, 2, 3]


def test_sample_poisson_disk_separates_points_within_mask():
    rng, valid_mask = np.random.default_rng(0), images.create_disc_alpha(200, 120) > 0
    points = sample_poisson_disk(rng, valid_mask, 64)
    assert len(points) == 64
    assert valid_mask[points[:, 1], points[:, 0]].all()
    assert pdist(points).min() > 3 * pdist(sample_uniform(rng, valid_mask, 64)).min()
    assert len(sample_poisson_disk(rng, np.eye(3, dtype=bool), 64)) == 3


def test_arrange_tiles_selects_most_central_tile():
    tiles = np.arange(8, dtype=np.uint8)[:, None, None, None] * np.ones(
        (TILE_SIZE, TILE_SIZE, 3), np.uint8
    )
    embedding = np.array([[1, 1], [0, 0], [2, 2], [9, 1], [10, 0], [9, 9], [10, 10], [8, 8]])
    assert arrange_tiles(tiles, embedding)[::TILE_SIZE, ::TILE_SIZE, 0].tolist() == [
        [1, 4],
        [255, 6],
    ]


def test_analyze_commands_write_results(run_unshade, scenes, tmp_path):
    arguments = scenes / "images" / "s0-light0.png", "-o"
    assert "| darker" in run_unshade("analyze", "rank", *arguments, tmp_path / "rank.json")
    run_unshade("analyze", "nystrom", *arguments, tmp_path / "errors.json")
    [errors] = json.loads((tmp_path / "errors.json").read_text())["photos"].values()
    assert errors["64"]["grid"] < errors["8"]["grid"]
    run_unshade("analyze", "mosaic", *arguments, tmp_path / "mosaic.png", "--patches", 50)
    assert read_photo(tmp_path / "mosaic.png").size == (5 * TILE_SIZE, 5 * TILE_SIZE)
