"""ID3 and C4.5 against Shapley values that are worked out on their own many-way trees."""

import math
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fivefold as ff
from fivefold.model.explanation.multiway import as_binary


def worth(tree, row, known, node=0):
    """The mean probabilities below a node, when only some columns are known."""
    column, children = tree.column[node], np.arange(*tree.child_starts[node : node + 2])
    if len(children):
        keys, value = tree.key[children], row[column]
        takes = np.isnan(keys) if math.isnan(value) else keys == value if tree.by_category[node] else keys >= value
        if column in known and takes.any():
            return worth(tree, row, known, children[takes.argmax()])
        if column not in known or (math.isnan(value) and tree.spreads_missing):
            below = [worth(tree, row, known, child) for child in children]
            return np.average(below, axis=0, weights=tree.weight[children])
    counts, cells = tree.prior.copy(), slice(*tree.count_starts[node : node + 2])
    counts[tree.count_labels[cells]] += tree.counts[cells]
    return counts / counts.sum()


def brute_force(tree, row):
    n = len(row)
    worths = {team: worth(tree, row, team) for size in range(n + 1) for team in combinations(range(n), size)}
    values = np.zeros((n, tree.n_outputs))
    for team, without in worths.items():
        for column in set(range(n)) - set(team):
            values[column] += (worths[tuple(sorted([*team, column]))] - without) / (n * math.comb(n - 1, len(team)))
    return worths[()], values


@pytest.mark.parametrize("name", ["ID3Classifier", "C45Classifier"])
def test_it_is_exact_with_gaps_that_tell_gaps_that_are_spread_and_new_categories(name):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(400, 2)), random.integers(5, size=(400, 2))])
    y = np.digitize(X[:, 0] + np.isin(X[:, 2], (1, 4)) + (X[:, 3] == 2) + X[:, 1] / 2, [0, 1.2])
    X[(random.random(X.shape) < 0.15) & [True, False, True, False]] = np.nan
    X[(y == 2) & (random.random(400) < 0.6), 1] = np.nan
    model = getattr(ff, name)(max_depth=4, categorical_features=[2, 3]).fit(X, y)
    tree, odd = model._predictor, [[np.nan] * 4, [np.inf, -np.inf, 9, -1], [0, 0, 1.5, np.nan], [np.nan, 0, 1, 7]]
    rows = np.vstack([X[:12], odd])
    binary, spreads = as_binary(tree)
    binary._check()
    assert np.isnan(tree.key[1:]).any() and spreads.any() == (name == "C45Classifier")
    found = ff.explain(model, rows)
    baselines, values = zip(*(brute_force(tree, row) for row in rows), strict=True)
    assert_allclose(found.contributions, values, rtol=0, atol=1e-12)
    assert_allclose(found.baseline, baselines[0], rtol=0, atol=1e-12)
    assert_allclose(found.baseline + found.contributions.sum(axis=1), model.predict_proba(rows), rtol=0, atol=1e-12)
