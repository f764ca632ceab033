"""TreeSHAP against the definition of a Shapley value."""

import math
import runpy
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_LEFT
from fivefold.engines.trees.shapley import TreeShap

_RANDOM = runpy.run_path(str(Path(__file__).with_name("test_ensemble.py")))
random_ensemble, rows_around, SPECIAL = (_RANDOM[name] for name in ("random_ensemble", "rows_around", "SPECIAL"))


def with_covers(trees, zeros=0.0):
    """Random covers that add up, with this share of the leaves empty."""
    random = np.random.default_rng(3)
    cover = random.integers(1, 50, len(trees.feature)) * (random.random(len(trees.feature)) >= zeros) * 1.0
    for node in np.flatnonzero(trees.feature != LEAF)[::-1]:
        cover[node] = cover[trees.left[node]] + cover[trees.left[node] + 1]
    return replace(trees, cover=cover)


def worth(trees, X, known):
    """The mean scores when only the `known` features are: the paper's algorithm 1."""

    def below(node):
        left, feature = trees.left[node], trees.feature[node]
        if feature == LEAF:
            return trees.values[left]
        if not known[feature]:
            share = trees.cover[left] / trees.cover[node] if trees.cover[node] else 0.5
            return share * below(left) + (1 - share) * below(left + 1)
        cells, threshold = X[:, feature].astype(float), trees.threshold[node]
        if trees.rule[node] == CATEGORY_SET:
            goes_left = np.isin(cells, trees.set_levels[slice(*trees.set_starts[int(threshold) :][:2])])
        else:
            goes_left = np.where(np.isnan(cells), trees.rule[node] == MISSING_LEFT, cells <= threshold)
        return np.where(goes_left[:, None], below(left), below(left + 1))

    scores, width = np.tile(trees.baseline, (len(X), 1)), trees.values.shape[1]
    for tree, root in enumerate(trees.roots):
        first = tree * width % len(trees.baseline)
        scores[:, first : first + width] += below(root)
    return scores


def assert_equals_brute_force(trees, X, players=None):
    players = np.arange(trees.n_features) if players is None else np.array(players)
    n = players.max() + 1
    teams = [frozenset(team) for size in range(n + 1) for team in combinations(range(n), size)]
    worths = {team: worth(trees, X, np.isin(players, list(team))) for team in teams}
    expected = np.zeros((len(X), n, len(trees.baseline)))
    for team in teams:
        for player in set(range(n)) - team:
            expected[:, player] += (worths[team | {player}] - worths[team]) / (n * math.comb(n - 1, len(team)))
    shap = TreeShap(trees, players, n)
    assert_allclose(shap.values(X), expected, rtol=0, atol=1e-12)
    assert_allclose(shap.expected, worths[frozenset()][0], rtol=0, atol=1e-12)
    assert_allclose(shap.expected + shap.values(X).sum(axis=1), trees.scores(X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("zeros", [0.0, 0.5, 1.0])
@pytest.mark.parametrize(("n_leaves", "n_scores", "width"), [(1, 1, 1), (2, 1, 1), (9, 3, 1), (12, 3, 3), (60, 1, 1)])
def test_random_trees_with_sets_gaps_repeats_and_empty_branches(n_leaves, n_scores, width, zeros):
    trees = with_covers(random_ensemble(6, n_leaves, n_scores, width, n_features=5, seed=n_leaves), zeros)
    assert_equals_brute_force(trees, rows_around(SPECIAL, 5)[:70])


def test_float32_rows_branch_as_they_do_in_predicting():
    assert_equals_brute_force(with_covers(random_ensemble(4, 10)), rows_around(SPECIAL, dtype=np.float32)[:40])


def test_several_features_can_be_one_player_and_a_player_can_have_none():
    trees = with_covers(random_ensemble(4, 25, n_features=7))
    assert_equals_brute_force(trees, rows_around(SPECIAL, 7)[:40], players=[0, 4, 0, 1, 4, 4, 3])


@pytest.mark.parametrize(
    "estimator",
    [
        ff.GradientBoostingClassifier(n_estimators=3, max_leaf_nodes=8, min_samples_leaf=3),
        ff.RandomForestClassifier(n_estimators=3, max_depth=5, random_state=0),
        ff.DecisionTreeRegressor(max_depth=7),
        ff.AdaBoostClassifier(ff.DecisionTreeClassifier(max_depth=3), n_estimators=4),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_fitted_trees(estimator):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(200, 3)), random.integers(6, size=200)])
    y = np.digitize(X[:, 0] * X[:, 1] + np.isin(X[:, 3], (1, 4)), [-0.2, 0.8])
    X[random.random(X.shape) < 0.1] = np.nan
    trees = estimator.set_params(categorical_features=[3]).fit(X, y)._predictor
    assert_equals_brute_force(trees, X[:40])


def chain(depth, n_features):
    """A tree in which every test ends in a leaf of 0 on the left, and only the last leaf on the right is 1."""
    tests, n_nodes = 2 * np.arange(depth), 2 * depth + 1
    feature, left, cover = np.full(n_nodes, LEAF, np.int32), np.zeros(n_nodes, np.int32), np.empty(n_nodes)
    feature[tests], left[tests], left[-1] = np.arange(depth) % n_features, tests + 1, 1
    cover[::2] = (1 - 1 / depth) ** np.arange(depth + 1)
    cover[1::2] = cover[:-1:2] / depth
    sets = np.zeros(1, np.int64), np.empty(0)
    nodes = np.zeros(1, np.int32), feature, np.zeros(n_nodes), np.zeros(n_nodes, np.uint8), left, *sets
    return TreeEnsemble(*nodes, cover, np.array([[0.0], [1.0]]), np.zeros(1), "sum", n_features)


@pytest.mark.parametrize(("depth", "n_features"), [(17, 17), (300, 300), (5000, 25)])
def test_very_deep_trees_keep_their_digits(depth, n_features):
    trees, X = chain(depth, n_features), np.ones((2, n_features))
    trees._check()
    X[1, 0] = -1
    shap, share = TreeShap(trees, np.arange(n_features), n_features), (1 - 1 / depth) ** (depth // n_features)
    passing, failing = shap.values(X)[:, :, 0]
    assert_allclose(passing, (1 - share**n_features) / n_features, rtol=1e-9)  # by symmetry
    # The failed feature takes away all that the k features before it in the order have built up.
    assert_allclose(failing[0], -np.mean(share ** (n_features - np.arange(n_features))), rtol=1e-9)
    assert abs(shap.expected[0] + failing.sum()) < 1e-11


def test_a_row_gets_the_same_bits_in_any_batch_and_on_any_threads():
    shap, X = TreeShap(with_covers(random_ensemble(9, 30, 2, 2)), np.arange(4), 4), rows_around(SPECIAL)
    whole = shap.values(X)
    assert_array_equal(shap.values(X, n_threads=3), whole)
    for rows in (slice(0), slice(7, 8), slice(31, 64), slice(None, None, -3)):
        assert_array_equal(shap.values(X[rows]), whole[rows])


@pytest.mark.parametrize("cover", [np.nan, np.inf, -1.0])
def test_covers_that_a_damaged_file_may_hold_still_add_up(cover):
    trees, X = with_covers(random_ensemble(3, 12)), rows_around(SPECIAL)
    trees.cover[::3] = cover
    shap = TreeShap(trees, np.arange(4), 4)
    assert_allclose(shap.expected + shap.values(X).sum(axis=1), trees.scores(X), atol=1e-12)
