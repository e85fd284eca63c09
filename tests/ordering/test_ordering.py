import itertools

import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from unshade.ordering.energy import Energy
from unshade.ordering.graph import choose_edges
from unshade.ordering.graphcut import solve_graph_cut
from unshade.ordering.linear_program import solve_linear_program


@pytest.fixture(params=[solve_graph_cut, solve_linear_program])
def solve(request):
    return request.param


def create_problem(seed, count):
    """Scores in tenths, so that equally good orders are common."""
    rng = np.random.default_rng(seed)
    edges = np.array(list(itertools.combinations(range(count), 2)))
    edges = rng.permuted(edges[rng.random(len(edges)) < 0.7], axis=1)
    return edges, np.round(rng.dirichlet([0.3, 0.5, 0.5], len(edges)), 1)


def evaluate_equation_2(levels, edges, scores):
    step = levels[..., edges[:, 0]] - levels[..., edges[:, 1]]
    penalties = np.stack([abs(step), np.maximum(step + 1, 0), np.maximum(1 - step, 0)], axis=-1)
    return (penalties * scores).sum((-2, -1))


def solve_equation_1(count, edges, scores):
    """The least cost of the program as the paper prints it, with the margin."""
    rows, limits = [], []
    for index, (i, j) in enumerate(edges):
        for low, high, relation in (i, j, 0), (j, i, 0), (i, j, 1), (j, i, 2):
            row = np.zeros(count + scores.size)
            row[[low, high, count + 3 * index + relation]] = 1, -1, -1
            rows.append(row)
            limits.append(-1 if relation else 0)
    return linprog(np.r_[np.zeros(count), scores.ravel()], rows, limits).fun


@pytest.mark.parametrize("seed", range(40))
def test_solver_finds_lowest_brute_force_minimiser(solve, seed):
    count = 2 + seed % 4
    edges, scores = create_problem(seed, count)
    all_levels = np.array(list(itertools.product(range(count + 1), repeat=count)))
    costs = evaluate_equation_2(all_levels, edges, scores)
    expected = all_levels[costs < costs.min() + 1e-9].min(0)
    assert solve(Energy.from_scores(count, edges, scores)).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_solvers_agree_and_reach_minimum_of_equation_1(seed):
    count = 4 + 2 * seed
    edges, scores = create_problem(seed, count)
    energy = Energy.from_scores(count, edges, scores)
    levels = solve_graph_cut(energy)
    assert levels.tolist() == solve_linear_program(energy).tolist()
    assert evaluate_equation_2(levels, edges, scores) == pytest.approx(
        solve_equation_1(count, edges, scores)
    )


def test_solver_keeps_every_level_of_long_chain(solve):
    edges = np.c_[np.arange(79), np.arange(1, 80)]
    levels = solve(Energy.from_scores(80, edges, np.tile([0.2, 0.7, 0.1], (79, 1))))
    assert levels.tolist() == list(range(80))


def test_sparse_graph_recovers_order_from_noisy_comparisons(device):
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=400)
    positions, features = torch.tensor(rng.integers(500, size=(400, 2))), torch.tensor(truth)
    edges = choose_edges(positions.to(device), features[:, None].to(device)).cpu().numpy()
    assert len(edges) < 40 * 400
    assert connected_components(coo_array((np.ones(len(edges)), edges.T), (400, 400)))[0] == 1
    predicted = np.sign(truth[edges[:, 1]] - truth[edges[:, 0]]) % 3
    is_noisy = rng.random(len(edges)) < 0.06
    predicted[is_noisy] = rng.integers(3, size=is_noisy.sum())
    assert (
        solve_graph_cut(Energy.from_scores(400, edges, np.eye(3)[predicted])) == truth
    ).mean() > 0.97
