from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss

import fivefold as ff
from fivefold.core import deadline

EXACT = {"subsample": 1.0, "split_noise": 0.0, "learning_rate": 1.0, "n_estimators": 1}


def sides_of(column, is_category):
    """Every way in which a level may send rows to the right."""
    missing = np.isnan(column)
    if missing.any():
        yield missing
    for value in np.unique(column[~missing]):
        yield column != value if is_category else column > value


def brute_force(X, gradients, hessians, depth, l2, categories=()):
    """Each row's step under the greedy symmetric tree."""

    def sums(leaves):
        return np.bincount(leaves, gradients), np.bincount(leaves, hessians) + l2

    leaves = np.zeros(len(X), int)
    for _ in range(depth):
        options = [2 * leaves + right for j in range(X.shape[1]) for right in sides_of(X[:, j], j in categories)]
        leaves = max(options, key=lambda option: (sums(option)[0] ** 2 / sums(option)[1]).sum())
    return -np.divide(*sums(leaves))[leaves]


def table(seed, n_rows=301):
    random = np.random.default_rng(seed)
    X = random.integers(0, 9, (n_rows, 5)).astype(float)
    y = np.sin(X[:, 0]) + (X[:, 1] == 3) + X[:, 2] * X[:, 3] / 30 + random.normal(scale=0.5, size=n_rows)
    for column in (1, 2):
        X[(y > 1) & (random.random(n_rows) < 0.3), column] = np.nan
    return X, y, random.integers(1, 4, n_rows).astype(float)


@pytest.mark.parametrize(("seed", "depth"), list(product(range(3), (1, 3, 6))))
def test_a_regression_tree_is_the_greedy_one(seed, depth):
    X, y, weights = table(seed)
    model = ff.SymmetricBoostingRegressor(**EXACT, max_depth=depth, l2_regularization=2.0, categorical_features=[1])
    mean = np.average(y, weights=weights)
    expected = mean + brute_force(X, weights * (mean - y), weights, depth, 2.0, [1])
    assert_allclose(model.fit(X, y, weights).predict(X), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_each_round_of_a_classifier_is_a_newton_step(seed):
    X, y, _ = table(seed)
    y, scores = y > 0.7, np.full(len(y), np.log((y > 0.7).mean() / (y <= 0.7).mean()))
    for _ in range(3):
        chances = 1 / (1 + np.exp(-scores))
        scores = scores + 0.5 * brute_force(X, chances - y, chances * (1 - chances), 2, 3.0)
    model = ff.SymmetricBoostingClassifier(**EXACT | {"n_estimators": 3, "learning_rate": 0.5}, max_depth=2)
    assert_allclose(model.fit(X, y).predict_proba(X)[:, 1], 1 / (1 + np.exp(-scores)), atol=1e-4)


def test_few_rows_and_many_give_the_same_predictions():
    """They take different kernels, and a level that tests only for a missing value has an infinite threshold."""
    X, y, _ = table(0, 3000)
    model = ff.SymmetricBoostingRegressor(n_estimators=30, max_depth=4, categorical_features=[1]).fit(X, y)
    X[::7, 2], X[::11, 0], X[::13, 1] = np.inf, np.nan, 77
    assert_array_equal(model.predict(X)[:200], [model.predict(row[None])[0] for row in X[:200]])


def test_it_is_about_as_good_as_leaf_wise_boosting():
    X, y = make_classification(3000, 12, n_informative=6, n_classes=5, random_state=0)
    models = ff.SymmetricBoostingClassifier(learning_rate=0.15), ff.GradientBoostingClassifier()
    symmetric, leafwise = (
        log_loss(y[2000:], model.set_params(random_state=0).fit(X[:2000], y[:2000]).predict_proba(X[2000:]))
        for model in models
    )
    assert symmetric < leafwise
    X, y = make_friedman1(2000, noise=1, random_state=0)
    assert ff.SymmetricBoostingRegressor(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.92


def test_a_deadline_leaves_a_usable_model():
    X, y, _ = table(0)
    with deadline.within(0):
        model = ff.SymmetricBoostingRegressor(n_estimators=10**6).fit(X, y)
    assert model.n_estimators_ < 10**4 and model.score(X, y) > 0.5
