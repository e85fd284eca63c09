import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from unshade.datasets.augmentation import augment_judgements
from unshade.datasets.judgements import Judgements
from unshade.errors import LimitError

FLIPPED = {"=": "=", "<": ">", ">": "<"}
CHAINED = {"==": "=", "=<": "<", "<=": "<", "<<": "<", "=>": ">", ">=": ">", ">>": ">"}
POINT = st.integers(0, 7)
ROWS = st.lists(st.tuples(POINT, POINT, st.sampled_from("=<>"), st.sampled_from([0.4, 0.5, 1])))


def run_augmentation(rows, count=8):
    table = np.array([(i, j, "=<>".index(r), w) for i, j, r, w in rows]).reshape(-1, 4)
    integers = table.astype(int)
    result = augment_judgements(
        Judgements(np.zeros((count, 2)), integers[:, :2], integers[:, 2], table[:, 3])
    )
    actual = dict(zip(map(tuple, result.pairs.tolist()), result.relations, strict=True))
    assert len(actual) == len(result.pairs)
    return {pair: "=<>"[relation] for pair, relation in actual.items()}


def compute_naive_closure(rows, count=8):
    votes = {pair: set() for pair in itertools.permutations(range(count), 2)}
    for i, j, relation, weight in rows:
        if weight >= 0.5 and i != j:
            votes[i, j].add(relation)
            votes[j, i].add(FLIPPED[relation])
    closure = {}
    while decided := {pair: min(v) for pair, v in votes.items() if len(v) == 1}:
        closure |= decided
        votes = {pair: v for pair, v in votes.items() if pair not in closure}
        for (i, j), k in itertools.product(votes, range(count)):
            if chain := CHAINED.get(closure.get((i, k), "?") + closure.get((k, j), "?")):
                votes[i, j].add(chain)
    return closure


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(ROWS)
def test_augment_equals_naive_closure(rows):
    assert run_augmentation(rows) == compute_naive_closure(rows)


@pytest.mark.parametrize("seed", range(10))
def test_augment_equals_reachability_for_consistent_judgements(seed):
    rng = np.random.default_rng(seed)
    truth, pairs = rng.integers(6, size=40), rng.integers(40, size=(70, 2))

    def relation(i, j):
        return "=><"[np.sign(truth[i] - truth[j])]

    links = np.zeros((40, 40), bool)
    links[*pairs.T] = True
    reached = np.isfinite(shortest_path((links | links.T) & (truth[:, None] <= truth)))
    expected = {(i, j): relation(i, j) for i, j in np.argwhere(reached | reached.T) if i != j}
    assert run_augmentation([(i, j, relation(i, j), 1) for i, j in pairs], 40) == expected


def test_augment_omits_pair_with_conflicting_paths():
    actual = run_augmentation([(0, 1, "<", 1), (1, 2, "<", 1), (0, 3, "=", 1), (3, 2, "=", 1)])
    assert (0, 2) not in actual
    assert actual[1, 0] == ">"


def test_augment_rejects_too_many_points():
    with pytest.raises(LimitError, match="50000 judged points"):
        run_augmentation([], 50_000)
