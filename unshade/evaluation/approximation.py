"""How low the comparison matrix's rank is (§3.1), and how well Nyström recovers it (§4.2)."""

import numpy as np
import torch
from torch import Tensor

from unshade.evaluation.methods import compute_nystrom_scores
from unshade.evaluation.sampling import SAMPLERS, sample_uniform
from unshade.images import Photo
from unshade.points import PointFeatures
from unshade.registry import SOLVER_CONFIGS
from unshade.solver.network import Network
from unshade.solver.preprocess import create_working_photo
from unshade.utils.tables import Table

POINT_COUNT = 500
TOLERANCES = (0.1, 0.05, 0.01)
LANDMARK_COUNTS = (8, 16, 32, 64, 128, 256)
TEST_PAIR_COUNT = 4000

Measurements = dict[str, dict[str, float]]
"""Values by row and column."""


@torch.inference_mode()
def measure_matrix_ranks(photo: Photo, network: Network, rng: np.random.Generator) -> Measurements:
    """Return the ranks that reproduce the scores among random points within each tolerance."""
    working = create_working_photo(photo, network.device)
    analysis = network.analyse(working.linear)
    positions = sample_uniform(rng, working.mask.cpu().numpy(), POINT_COUNT)
    features = analysis.describe(torch.tensor(positions, device=network.device))
    same, darker, brighter = analysis.compare(features, features).unbind(2)
    interleaved = torch.cat([torch.cat([same, brighter], 1), torch.cat([darker, same], 1)])
    return {
        name: {
            f"within {tolerance:.0%}": rank
            for tolerance, rank in zip(TOLERANCES, compute_ranks(matrix), strict=True)
        }
        for name, matrix in {"same": same, "darker": darker, "W": interleaved}.items()
    }


def compute_ranks(matrix: Tensor) -> list[int]:
    """Return, for each tolerance, the lowest rank whose relative Frobenius error is within it."""
    tail_energy = torch.linalg.svdvals(matrix).square().flip(0).cumsum(0)
    return [int((tail_energy > tolerance**2 * tail_energy[-1]).sum()) for tolerance in TOLERANCES]


@torch.inference_mode()
def measure_nystrom_errors(
    photo: Photo, network: Network, rng: np.random.Generator
) -> Measurements:
    """Return the RMS error of the approximated scores, by landmark count and sampler."""
    working = create_working_photo(photo, network.device)
    analysis, valid_mask = network.analyse(working.linear), working.mask.cpu().numpy()
    trials = [(count, sampler) for count in LANDMARK_COUNTS for sampler in SAMPLERS]
    groups = [sample_uniform(rng, valid_mask, POINT_COUNT)]
    groups += [SAMPLERS[sampler](rng, valid_mask, count) for count, sampler in trials]
    positions = torch.tensor(np.concatenate(groups), device=network.device)
    features_by_point = PointFeatures(analysis, positions, analysis.describe(positions))
    group_indices = torch.arange(len(positions)).split([len(group) for group in groups])
    points, *landmarks = (features_by_point[indices] for indices in group_indices)

    pairs = torch.from_numpy(rng.integers(len(groups[0]), size=(TEST_PAIR_COUNT, 2)))
    exact, errors = points.compare(pairs), Measurements()
    for (count, sampler), landmark_features in zip(trials, landmarks, strict=True):
        error = (
            compute_nystrom_scores(
                landmark_features,
                points,
                pairs,
                SOLVER_CONFIGS[network.architecture].eigenvalue_threshold,
            )
            - exact
        )
        errors.setdefault(str(count), {})[sampler] = float(error.square().mean().sqrt())
    return errors


def tabulate_ranks(measurements: list[Measurements]) -> Table:
    """Tabulate the median over photos, with the maximum in brackets."""
    return _tabulate_measurements("Matrix", measurements, "{median:.0f} ({maximum:.0f})")


def tabulate_errors(measurements: list[Measurements]) -> Table:
    """Tabulate the mean over photos."""
    return _tabulate_measurements("Landmarks", measurements, "{mean:.3f}")


def _tabulate_measurements(
    row_heading: str, measurements: list[Measurements], cell_format: str
) -> Table:
    def format_cell(row: str, column: str) -> str:
        values = [table[row][column] for table in measurements]
        return cell_format.format(
            mean=np.mean(values), median=np.median(values), maximum=max(values)
        )

    columns = list(next(iter(measurements[0].values())))
    return [[row_heading, *columns]] + [
        [row, *(format_cell(row, c) for c in columns)] for row in measurements[0]
    ]


ANALYSES = {
    "rank": (measure_matrix_ranks, tabulate_ranks),
    "nystrom": (measure_nystrom_errors, tabulate_errors),
}
"""Each analysis by name: what it measures on one photo, and how it tabulates several."""
