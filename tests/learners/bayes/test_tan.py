from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import mutual_info_score

import fivefold as ff


def linked(seed):
    """Six columns of three states, each often a copy of an earlier one plus the class."""
    random = np.random.default_rng(seed)
    y, X = random.integers(3, size=400), random.integers(3, size=(400, 6))
    for column in range(1, 6):
        X[:, column] = np.where(random.random(400) < 0.4, (X[:, random.integers(column)] + y) % 3, X[:, column])
    return X[:, random.permutation(6)], y


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_and_the_tables_are_the_papers(seed):
    X, y = linked(seed)
    model = ff.TANClassifier(categorical_features=range(6)).fit(X, y)
    information = np.zeros((6, 6))
    for (a, b), label in product(combinations(range(6), 2), range(3)):
        information[a, b] += np.mean(y == label) * mutual_info_score(X[y == label, a], X[y == label, b])
    parents = {int(child[1:]): int(parent[1:]) for parent, child in model.edges_}
    assert set(map(frozenset, parents.items())) == set(
        map(frozenset, zip(*minimum_spanning_tree(-information).nonzero(), strict=True))
    )
    for row, label in product(X[:5], range(3)):
        same, expected = X[y == label] == row, np.mean(y == label)
        for column in range(6):
            naive = (same[:, column].sum() + 1) / (len(same) + 3)
            given = same[same[:, parents[column]], column] if column in parents else np.empty(0)
            expected *= (given.sum() + 5 * naive) / (len(given) + 5)
        assert np.exp(model.predict_joint_log_proba([row]))[0, label] == pytest.approx(expected)


@pytest.mark.parametrize("shrinkage", [0, 5])
def test_with_missing_cells_as_states_the_joint_sums_to_one(shrinkage):
    X, y = linked(0)
    X = np.where(np.random.default_rng(1).random((400, 3)) < 0.2, np.nan, X[:, :3])
    model = ff.TANClassifier(shrinkage=shrinkage, categorical_features=range(3)).fit(X, y)
    assert_allclose(np.exp(model.predict_joint_log_proba([*product([0, 1, 2, np.nan], repeat=3)])).sum(), 1)


def test_it_learns_exclusive_or_of_numbers():
    X = np.random.default_rng(0).normal(size=(2000, 4))
    y = X[:, 1] * X[:, 3] > 0
    assert ff.TANClassifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9


def test_columns_of_ids_are_not_joined_into_a_huge_table():
    ids = np.arange(5000)
    assert ff.TANClassifier(categorical_features=[0, 1]).fit(np.column_stack([ids, ids]), ids % 2).edges_ == []


def test_it_prints_in_the_tables_own_names():
    table = pl.DataFrame({"天气": ["晴", "雨"] * 4, "heat": [30.0, 10] * 4})
    lines = [line.split() for line in str(ff.TANClassifier(shrinkage=0).fit(table, [0, 0, 1, 1] * 2)).splitlines()]
    assert lines[2:] == [
        ["天气"],
        ["晴", "0.500", "0.500"],
        ["雨", "0.500", "0.500"],
        ["heat", "|", "天气"],
        ["<=", "20", "|", "晴", "0.000", "0.000"],
        [">", "20", "|", "晴", "1.000", "1.000"],
        ["<=", "20", "|", "雨", "1.000", "1.000"],
        [">", "20", "|", "雨", "0.000", "0.000"],
    ]


def test_weights_that_sum_to_one_are_not_one_row_of_evidence():
    X, y = linked(0)
    shares = np.full(len(y), 1 / len(y))
    assert_allclose(
        ff.TANClassifier().fit(X, y, shares).predict_proba(X), ff.TANClassifier().fit(X, y).predict_proba(X)
    )
    assert ff.BayesianNetwork().fit(X, sample_weight=shares).edges_ == ff.BayesianNetwork().fit(X).edges_ != []


def test_a_value_on_a_printed_cut_goes_where_the_text_says():
    model = ff.TANClassifier().fit([[0.1]] * 10 + [[0.7]] * 10, [0] * 10 + [1] * 10)
    assert "<= 0.4 " in model.export_text() and model.predict([[0.4], [0.41]]).tolist() == [0, 1]
