import pytest
import torch

from unshade.solver.landmarks import choose_landmarks, create_grid
from unshade.solver.nystrom import factorise_comparisons


def create_low_rank_scores(seed, device, points=60, materials=5):
    """A classifier that depends on the two materials alone, so that its matrix has low rank."""
    generator = torch.Generator().manual_seed(seed)
    same, darker = torch.rand(2, materials, materials, generator=generator, dtype=torch.float64)
    table = torch.stack([same + same.T, darker, darker.T], dim=2)
    material = torch.arange(points) % materials
    return table[material][:, material].to(device)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("relation", range(3), ids=["same", "darker", "brighter"])
def test_filter_matches_dense_matrix(seed, relation, device):
    scores, landmarks = create_low_rank_scores(seed, device), torch.arange(3, 15, device=device)
    factors = factorise_comparisons(scores[landmarks], landmarks, eigenvalue_threshold=0.01)
    torch.manual_seed(seed)
    values = torch.rand(60, 4).to(scores)
    torch.testing.assert_close(
        factors.filter(values)[relation], scores[..., relation] @ values, atol=0.01, rtol=0
    )


def test_pair_scores_match_dense_matrix(device):
    scores, landmarks = create_low_rank_scores(0, device), torch.arange(10, device=device)
    first, second = torch.arange(20, 40, device=device), torch.arange(57, 37, -1, device=device)
    factors = factorise_comparisons(scores[landmarks], landmarks, eigenvalue_threshold=0.01)
    torch.testing.assert_close(
        factors.compute_scores(first, second), scores[first, second], atol=1e-3, rtol=0
    )


@pytest.mark.parametrize(
    ("size", "columns", "rows"),
    [((400, 400), 8, 8), ((512, 341), 10, 6), ((8000, 20), 64, 1), ((1, 900), 1, 64)],
)
def test_grid_follows_aspect_ratio(size, columns, rows):
    points = create_grid(*size)
    assert (len(points[:, 0].unique()), len(points[:, 1].unique())) == (columns, rows)
    torch.testing.assert_close(points.mean(0), torch.tensor(size) / 2)


def test_landmarks_avoid_empty_nodes():
    centres = torch.cartesian_prod(torch.arange(40.0), torch.arange(40.0))
    area = (centres.norm(dim=1) < 20).float()
    landmarks = choose_landmarks(centres, area)
    assert area[landmarks].all()
    assert len(landmarks.unique()) > 45
