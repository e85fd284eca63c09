import numpy as np
import torch

from unshade.solver.crf import compute_penalties, run_mean_field
from unshade.solver.labels import cluster_colours
from unshade.solver.nystrom import factorise_comparisons


def test_mean_field_iteration_matches_dense_sum(device):
    rng, levels, margin = np.random.default_rng(0), np.array([-2.0, -1.0, -0.2]), 0.4
    same, darker = rng.random((2, 5, 5))
    scores, unary = np.stack([same + same.T, darker, darker.T], axis=2), rng.random((5, 3))
    start, cost = np.exp(-unary) / np.exp(-unary).sum(1, keepdims=True), unary.copy()
    for i, j, label, other_label in np.ndindex(5, 5, 3, 3):
        step = levels[label] - levels[other_label]
        mu = [abs(step), max(step + margin, 0), max(margin - step, 0)]
        cost[i, label] += scores[i, j] @ mu * start[j, other_label]

    factors = factorise_comparisons(
        torch.tensor(scores, device=device), torch.arange(5, device=device), 1e-3
    )
    costs = compute_penalties(torch.tensor(levels, device=device)[:, None], margin)

    def pairwise(marginals):
        return sum(w @ mu.T for w, mu in zip(factors.filter(marginals), costs, strict=True))

    marginals = run_mean_field(torch.tensor(unary, device=device), pairwise, 1)
    np.testing.assert_allclose(
        marginals.cpu(), np.exp(-cost) / np.exp(-cost).sum(1, keepdims=True), 1e-4
    )


def test_cluster_colours_finds_centres_and_ignores_zero_weights(device):
    torch.manual_seed(0)
    expected = torch.tensor([[0.0, 1.0], [1.0, 0.0], [2.0, 2.0]], device=device)
    points = expected.repeat(50, 1) + 0.01 * torch.randn(150, 2, device=device)
    points = torch.cat([points, torch.full((50, 2), 9.0, device=device)])
    weights = (torch.arange(200, device=device) < 150).float()
    torch.testing.assert_close(
        cluster_colours(points, weights, 3, 0.05), expected, atol=0.01, rtol=0
    )
