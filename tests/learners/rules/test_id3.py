import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr

import fivefold as ff
from fivefold.engines.discretize import cut_points


def gain(column, y, weights):
    def weighted_bits(rows):
        counts = np.bincount(y[rows], weights[rows])
        return counts.sum() * entr(counts / counts.sum()).sum() / np.log(2)

    return (weighted_bits(slice(None)) - sum(weighted_bits(column == value) for value in set(column))) / weights.sum()


def by_the_paper(X, y, weights, row, depth):
    """The class weights at the node where `row` stops."""
    gains = np.array([gain(column, y, weights) if len(set(column)) > 1 else -1 for column in X.T])
    best = np.argmax(gains >= gains.max() - 1e-9)
    alike = X[:, best] == row[best]
    if depth == 0 or len(set(y)) == 1 or gains[best] == -1 or not alike.any():
        return np.bincount(y, weights, 3)
    return by_the_paper(X[alike], y[alike], weights[alike], row, depth - 1)


@pytest.mark.parametrize(("seed", "depth"), [(0, 1), (1, 2), (2, 9), (3, 9)])
def test_the_tree_is_the_papers(seed, depth):
    random = np.random.default_rng(seed)
    X = random.integers([2, 3, 4, 3, 9 if seed < 3 else 60], size=(190, 5))
    y = (X[:150, 0] + X[:150, 1] * (X[:150, 2] > 1) + (random.random(150) < 0.2)) % 3
    weights = random.uniform(0.5, 3, 150)
    counts = np.array([by_the_paper(X[:150], y, weights, row, depth) for row in X[150:]])
    counts += np.bincount(y, weights) / weights.sum()
    X = np.where(X == 1, np.nan, X)  # "missing" is a value like any other
    model = ff.ID3Classifier(max_depth=depth, categorical_features=list(range(5))).fit(X[:150], y, weights)
    assert_allclose(model.predict_proba(X[150:]), counts / counts.sum(axis=1, keepdims=True))


def test_gains_by_hand():
    table = pl.DataFrame({"all": list("aabb"), "some": list("aaab"), "none": list("abab"), "constant": list("aaaa")})
    model = ff.ID3Classifier().fit(table, [0, 0, 1, 1])
    assert_allclose(model.gains_, [1, 1 - 0.75 * (np.log2(3) - 2 / 3), 0, 0], atol=1e-12)
    assert (model.get_depth(), model.get_n_leaves()) == (1, 2)


def test_numbers_are_cut_into_intervals_first():
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, (600, 2))
    y = (X.astype(int).sum(axis=1) + (random.random(600) < 0.1)).clip(0, 3)
    bins = np.column_stack([cut_points(column, y, None, 4).searchsorted(column) for column in X.T])
    on_bins = ff.ID3Classifier(categorical_features=[0, 1]).fit(bins, y)
    assert on_bins.n_rules_ > 4
    assert_array_equal(ff.ID3Classifier().fit(X, y).predict_proba(X), on_bins.predict_proba(bins))


@pytest.mark.parametrize(
    ("settings", "n_rules"),
    [({}, 4), ({"min_gain": 0.01}, 1), ({"max_depth": 1}, 2), ({"min_samples_split": 11}, 2)],
)
def test_exclusive_or_is_learnt_unless_a_limit_stops_it(settings, n_rules):
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 5)
    model = ff.ID3Classifier(**settings).fit(X, X[:, 0] ^ X[:, 1])
    assert (model.n_rules_, model.score(X, X[:, 0] ^ X[:, 1])) == (n_rules, 1 if n_rules == 4 else 0.5)


def test_a_new_category_stops_at_the_node_that_asks_for_it():
    model = ff.ID3Classifier().fit(pl.DataFrame({"colour": ["red"] * 3 + ["blue"]}), [1, 1, 1, 0])
    with pytest.warns(UserWarning, match="not seen"):
        assert_allclose(model.predict_proba(pl.DataFrame({"colour": ["green"]})), [[0.25, 0.75]])


@pytest.mark.parametrize("learner", [ff.ID3Classifier, ff.C45Classifier])
def test_importances_are_shares_of_the_information_gained(learner):
    rows = np.arange(80)
    X = np.column_stack([rows % 2, rows // 2 % 2, rows // 4 % 2])
    y = np.where(X[:, 1], 2, X[:, 0])  # the second column gains a bit, and the first another on half the rows
    assert_allclose(learner().fit(X, y).feature_importances_, [1 / 3, 2 / 3, 0], atol=1e-12)
    assert_array_equal(learner().fit(X, 0 * y).feature_importances_, [0, 0, 0])
