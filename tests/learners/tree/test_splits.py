"""Every node of a tree against a search through all the splits that there are."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy

import fivefold as ff

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


def tree_for(criterion, **settings):
    kind = ff.DecisionTreeClassifier if criterion in ("gini", "entropy") else ff.DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **settings)


def loss(criterion, y, weights):
    """The impurity of some rows times their weight."""
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y, weights) / weights.sum()
        return weights.sum() * (
            1 - shares @ shares if criterion == "gini" else -xlogy(shares, shares).sum() / np.log(2)
        )
    if criterion == "absolute_error":
        return (np.abs(y - y[:, None]) @ weights).min()
    y = y.reshape(len(y), -1)
    mean = weights @ y / weights.sum()
    terms = (y - mean) ** 2 if criterion == "squared_error" else xlogy(y, y / mean)
    return weights @ terms.mean(axis=1)


def left_sides(column, categorical):
    missing, values = np.isnan(column), np.unique(column[~np.isnan(column)])
    if categorical:
        for size in range(1, len(values) + 1):
            yield from (np.isin(column, chosen) for chosen in combinations(values, size))
        return
    for value in values:
        yield column <= value
        if missing.any():
            yield (column <= value) | missing


def assert_every_node_is_best(model, X, y, weights, categorical=(), slack=0):
    tree, passes = model.tree_, model.decision_path(X).toarray().astype(bool)
    min_weight = model.min_weight_fraction_leaf * weights.sum()
    depths = [passes[passes[:, node]].all(axis=0)[: node + 1].sum() - 1 for node in range(tree.node_count)]

    def loss_of(rows):
        return loss(model.criterion, y[rows], weights[rows])

    assert tree.node_count > 3
    for node in range(tree.node_count):
        rows = np.flatnonzero(passes[:, node])
        assert tree.n_node_samples[node] == len(rows)
        assert_allclose(tree.weighted_n_node_samples[node], weights[rows].sum())
        assert_allclose(tree.impurity[node] * weights[rows].sum(), loss_of(rows), atol=1e-9)
        if depths[node] == model.max_depth or loss_of(rows) < 1e-12:
            assert tree.children_left[node] == -1
            continue
        possible = [
            loss_of(rows[left]) + loss_of(rows[~left])
            for feature in range(X.shape[1])
            for left in left_sides(X[rows, feature], feature in categorical)
            if min(left.sum(), (~left).sum()) >= model.min_samples_leaf
            and min(weights[rows[left]].sum(), weights[rows[~left]].sum()) >= min_weight
        ]
        assert bool(possible) == (tree.children_left[node] >= 0)
        if possible:
            reached = loss_of(passes[:, tree.children_left[node]]) + loss_of(passes[:, tree.children_right[node]])
            assert_allclose(reached, min(possible), atol=1e-8 + slack * loss_of(rows))


def problem(criterion, n_rows=70, n_classes=3, n_targets=1, seed=0):
    """A column of distinct values, one of few, and two whose gaps belong with their low and their high values."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=n_rows), random.integers(6, size=(n_rows, 3))])
    signal = X @ random.normal(size=(4, n_targets)) + random.normal(size=(n_rows, n_targets))
    X[X[:, 2] == 0, 2] = X[X[:, 3] == 5, 3] = np.nan
    y = signal.squeeze()
    if criterion in ("gini", "entropy"):
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return X, np.abs(y) + 0.1 if criterion == "poisson" else y, random.uniform(0.2, 3, n_rows)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 6}, {"min_weight_fraction_leaf": 0.08}], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_numbers_and_missing_values(criterion, settings, weighted):
    X, y, weights = problem(criterion, seed=int(weighted))
    model = tree_for(criterion, **settings).fit(X, y, weights if weighted else None)
    assert_every_node_is_best(model, X, y, weights if weighted else np.ones(len(y)))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_more_distinct_values_than_a_byte_holds(criterion):
    X, y, weights = problem(criterion, 330, n_classes=2)
    X[::9, 0] = np.nan
    assert_every_node_is_best(tree_for(criterion, max_depth=3).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 6}, {"min_weight_fraction_leaf": 0.04}], ids=str)
@pytest.mark.parametrize("gaps", [False, True])
def test_the_trees_of_a_forest_with_a_bin_for_each_value(criterion, settings, gaps):
    """Forests search in 32 bits, so gains within a few millionths tie."""
    X, y, weights = problem(criterion, 255, n_classes=2)
    X[::9, 0] = np.nan if gaps else X[::9, 0]
    kind = ff.RandomForestRegressor if criterion == "squared_error" else ff.RandomForestClassifier
    forest = kind(1, criterion=criterion, bootstrap=False, max_features=None, random_state=0, **settings)
    assert_every_node_is_best(forest.fit(X, y, weights).estimators_[0], X, y, weights, slack=1e-5)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 4, 5, 11])
def test_any_number_of_classes(criterion, n_classes):
    X, y, weights = problem(criterion, n_classes=n_classes)
    assert_every_node_is_best(tree_for(criterion).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
@pytest.mark.parametrize("n_targets", [2, 5])
def test_several_targets(criterion, n_targets):
    X, y, weights = problem(criterion, n_targets=n_targets)
    assert_every_node_is_best(tree_for(criterion, min_samples_leaf=2).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_the_best_set_of_categories(criterion):
    X, y, weights = problem(criterion, 120, n_classes=2)
    X = np.where(np.isnan(X[:, 1:]), np.nan, X[:, 1:] * 3 % 7)
    model = tree_for(criterion, categorical_features=[0, 1, 2]).fit(X, y, weights)
    assert_every_node_is_best(model, X, y, weights, categorical=(0, 1, 2))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_scattered_categories_take_one_split_for_each_answer(criterion):
    random = np.random.default_rng(0)
    answers, X = random.integers(1, 5, 600), np.tile(np.arange(600.0), 3)[:, None]
    y = np.tile(answers, 3)
    model = tree_for(criterion, categorical_features=[0]).fit(X, y)
    assert model.get_n_leaves() == 4
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_rows_of_no_weight_are_as_if_absent(criterion):
    X, y, weights = problem(criterion)
    weights[::3] = 0
    kept = weights > 0
    without = tree_for(criterion).fit(X[kept], y[kept], weights[kept])
    assert_array_equal(tree_for(criterion).fit(X, y, weights).predict(X), without.predict(X))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 2.0**40), (2.0**-600, 0), (2.0**600, 0)])
def test_the_unit_and_origin_of_the_target_change_no_split(criterion, scale, shift):
    X, y, _ = problem(criterion)
    y = np.round(y * 64) / 64
    expected = tree_for(criterion, max_depth=4).fit(X, y).apply(X)
    assert_array_equal(tree_for(criterion, max_depth=4).fit(X, y * scale + shift).apply(X), expected)


def test_a_split_that_gains_nothing_itself_is_still_made():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert tree_for("gini").fit(X, [0, 1, 1, 0]).score(X, [0, 1, 1, 0]) == 1


def test_poisson_never_predicts_zero():
    X, y = np.arange(40.0)[:, None], np.repeat([0, 3, 0, 1], 10)
    assert tree_for("poisson").fit(X, y).predict(X).min() > 0


def test_random_cuts_are_uniform_over_the_range_and_not_over_the_rows():
    X = np.array([0, 0.01, 0.02, 0.03, 1])[:, None]
    stumps = ff.ExtraTreesRegressor(400, max_depth=1, random_state=0).fit(X, np.arange(5)).estimators_
    cuts = np.sort([stump.tree_.threshold[0] for stump in stumps])
    assert_allclose(cuts, np.linspace(0, 1, 400), atol=0.08)
