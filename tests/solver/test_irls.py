import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from unshade.solver.irls import solve_irls
from unshade.solver.regions import find_connected_components


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("has_data_terms", [False, True])
def test_irls_reaches_optimum_of_linear_program(seed, has_data_terms, device):
    rng, node_count, edge_count = np.random.default_rng(seed), 12, 30
    edges = np.array([rng.choice(node_count, 2, replace=False) for _ in range(edge_count)]).T
    differences, weights = rng.normal(size=(edge_count, 1)), rng.uniform(0.5, 3, edge_count)
    data, data_weights = (
        rng.normal(size=(node_count, 1)),
        rng.uniform(0, 1, node_count) * has_data_terms,
    )

    identity = np.eye(node_count)
    terms = np.vstack([identity[edges[0]] - identity[edges[1]], identity])
    targets, costs = np.vstack([differences, data])[:, 0], np.concatenate([weights, data_weights])
    slack = np.eye(len(terms))
    optimum = linprog(
        np.concatenate([np.zeros(node_count), costs]),
        np.block([[terms, -slack], [-terms, -slack]]),
        np.concatenate([targets, -targets]),
        bounds=(None, None),
    ).fun

    tensors = [
        torch.tensor(x, device=device) for x in (edges, differences, weights, data, data_weights)
    ]
    levels = (
        solve_irls(*tensors, rounds=200, linear_iterations=60, tolerance=1e-4).cpu().numpy()[:, 0]
    )
    assert costs @ np.abs(terms @ levels - targets) == pytest.approx(optimum, rel=1e-3)


def test_irls_returns_data_for_nodes_without_edges(device):
    data, empty = torch.tensor([[1.0], [2.0]], device=device), torch.zeros(0, device=device)
    edges = torch.zeros(2, 0, dtype=torch.long, device=device)
    levels = solve_irls(edges, empty[:, None], empty, data, torch.zeros(2, device=device))
    torch.testing.assert_close(levels, data)


@pytest.mark.parametrize("seed", range(6))
def test_connected_components_match_scipy(seed, device):
    rng = np.random.default_rng(seed)
    chain = rng.permutation(3000) if seed % 2 else np.arange(3000)
    edges = np.stack([chain[:-1], chain[1:]])[:, rng.random(2999) > 0.002 * (seed // 2)]
    _, expected = connected_components(coo_array((np.ones(edges.shape[1]), edges), (3000, 3000)))
    roots = find_connected_components(torch.tensor(edges, device=device), 3000).cpu().numpy()
    np.testing.assert_array_equal(np.unique(roots, return_inverse=True)[1], expected)
