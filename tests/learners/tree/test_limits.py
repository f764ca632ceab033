"""The limits on growth, and pruning, against their definitions and against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as theirs

import fivefold as ff
from fivefold.core import deadline


def problem(n_rows=300, n_columns=4):
    """Values that float32 holds, as scikit-learn rounds to it."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns)).astype(np.float32).astype(float)
    return X, X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=n_rows), random.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 7},
        {"min_samples_leaf": 0.031},
        {"min_samples_split": 25},
        {"min_samples_split": 0.101},
        {"min_weight_fraction_leaf": 0.03},
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 19},
        {"max_leaf_nodes": 12, "max_depth": 4},
        {"min_impurity_decrease": 0.02},
        {"ccp_alpha": 0.02},
        {"criterion": "poisson", "min_impurity_decrease": 0.004},
        {"criterion": "absolute_error", "max_depth": 2},
    ],
    ids=str,
)
def test_the_same_tree_as_scikit_learn(settings):
    X, y, weights = problem()
    y = y - y.min() + 1
    ours = ff.DecisionTreeRegressor(random_state=0, **settings).fit(X, y, weights)
    peer = theirs.DecisionTreeRegressor(random_state=0, **settings).fit(X, y, weights)
    assert (ours.get_n_leaves(), ours.get_depth()) == (peer.get_n_leaves(), peer.get_depth())
    assert_allclose(ours.predict(X), peer.predict(X))
    assert_allclose(np.sort(ours.tree_.value.ravel()), np.sort(peer.tree_.value.ravel()))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("cuts", [[0], [-1, 0, 1]])
@pytest.mark.parametrize("settings", [{"min_impurity_decrease": 0.01}, {"ccp_alpha": 0.02}], ids=str)
def test_the_same_classifier_as_scikit_learn(criterion, cuts, settings):
    X, y, weights = problem(600)
    y = np.digitize(y, cuts)
    settings = settings | {"criterion": criterion, "class_weight": {0: 2}, "min_samples_leaf": 10, "random_state": 0}
    ours = ff.DecisionTreeClassifier(**settings).fit(X, y, weights)
    peer = theirs.DecisionTreeClassifier(**settings).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-12)
    assert_allclose(ours.feature_importances_, peer.feature_importances_, atol=1e-12)


@pytest.mark.parametrize(
    "settings", [{"min_samples_leaf": 7}, {"min_samples_leaf": 0.07}, {"min_weight_fraction_leaf": 0.07}], ids=str
)
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("side", [1, -1])
def test_a_leaf_exactly_at_its_least_size_is_allowed(settings, criterion, side):
    X = side * np.arange(100.0)[:, None]  # and 0.07 * 100 rounds to just above 7
    for n_odd in (7, 6):
        y = 1.0 + (np.arange(100) < n_odd)
        model = ff.DecisionTreeRegressor(criterion=criterion, max_depth=1, **settings).fit(X, y, np.full(100, 0.1))
        assert model.tree_.n_node_samples.min() == 7


def test_a_node_exactly_at_the_size_to_split_is_split():
    X, y = np.arange(10.0)[:, None], np.arange(10)
    assert [ff.DecisionTreeRegressor(min_samples_split=n).fit(X, y).get_n_leaves() for n in (10, 11)] == [2, 1]


def test_a_gain_exactly_at_the_least_asked_is_enough():
    X, y = np.arange(10.0)[:, None], np.repeat([0.0, 0.6], 5)
    leaves = [ff.DecisionTreeRegressor(min_impurity_decrease=g).fit(X, y).get_n_leaves() for g in (0.09, 0.0900001)]
    assert leaves == [2, 1]


@pytest.mark.parametrize(("given", "count"), [(0.29, 29), ("sqrt", 10), ("log2", 6), (3, 3), (None, 100), (0.001, 1)])
def test_the_count_of_features(given, count):
    X, y, _ = problem(10, 100)
    assert ff.DecisionTreeRegressor(max_features=given).fit(X, y).max_features_ == count


def test_constant_features_do_not_use_up_the_draw():
    X, y, _ = problem(50)
    X = np.column_stack([np.ones((50, 20)), X[:, 0]])
    assert_array_equal(ff.DecisionTreeRegressor(max_features=1, random_state=0).fit(X, y).predict(X), y)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_limits_hold_with_categories_and_missing_values(splitter):
    X, y, _ = problem(2000)
    X[:, 0], X[::5] = np.round(X[:, 0] * 4), np.where(X[::5] > 0, np.nan, 0)
    limits = {"min_samples_leaf": 9, "min_samples_split": 30, "max_depth": 7}
    model = ff.DecisionTreeRegressor(splitter=splitter, categorical_features=[0], random_state=0, **limits).fit(X, y)
    counts, inner = np.ravel(model.decision_path(X).sum(axis=0)), model.tree_.children_left >= 0
    assert_array_equal(counts, model.tree_.n_node_samples)
    assert counts.min() >= 9 and counts[inner].min() >= 30 and model.get_depth() == 7


def test_the_pruning_path_is_that_of_scikit_learn():
    X, y, weights = problem()
    ours = ff.DecisionTreeRegressor(random_state=0).cost_complexity_pruning_path(X, y, weights)
    peer = theirs.DecisionTreeRegressor(random_state=0).cost_complexity_pruning_path(X, y, weights)
    assert_allclose(ours.ccp_alphas, peer.ccp_alphas, atol=1e-12)
    assert_allclose(ours.impurities, peer.impurities, atol=1e-12)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_each_alpha_of_the_path_gives_its_tree(criterion):
    X, y, weights = problem(80)
    classes = criterion in ("gini", "entropy")
    model = (ff.DecisionTreeClassifier if classes else ff.DecisionTreeRegressor)(criterion=criterion, random_state=0)
    y = y > 0 if classes else y
    path = model.cost_complexity_pruning_path(X, y, weights)
    last_of_ties = np.append(np.diff(path.ccp_alphas) > 1e-12, True)
    for alpha, impurity in zip(path.ccp_alphas[last_of_ties], path.impurities[last_of_ties], strict=True):
        tree = model.set_params(ccp_alpha=alpha).fit(X, y, weights).tree_
        leaves = tree.children_left < 0
        assert_allclose(
            tree.impurity[leaves] @ tree.weighted_n_node_samples[leaves] / weights.sum(), impurity, atol=1e-12
        )
    assert model.get_n_leaves() == 1


def test_a_large_tree_stops_at_the_deadline():
    X, y, _ = problem(20_000, 20)
    with deadline.within(0):
        model = ff.DecisionTreeRegressor().fit(X, y)
    assert model.get_n_leaves() == 2 and model.score(X, y) > 0.1


def test_a_tree_grown_a_branch_at_a_time_is_the_same_tree():
    X, y, _ = problem(20_000, 30)
    X[:, 2] = np.round(X[:, 2] * 5)
    settings = {"categorical_features": [2], "max_depth": 9, "random_state": 0}
    at_once = ff.DecisionTreeRegressor(max_leaf_nodes=10**6, **settings).fit(X, y)
    assert_allclose(ff.DecisionTreeRegressor(**settings).fit(X, y).predict(X), at_once.predict(X))
