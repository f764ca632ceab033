"""Both predictors against the layout's definition, and the check of a loaded ensemble."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import fivefold as ff
from fivefold.engines.trees.ensemble import TreeEnsemble, mean_of_both
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_LEFT, MISSING_RIGHT

# 0.1 and the like lie between two float32, so a predictor that rounded its thresholds would branch wrongly.
SPECIAL = np.array([-np.inf, -1e30, -0.0, 0.1, 0.7, np.inf])


def random_ensemble(n_trees, n_leaves, n_scores=1, width=1, marks=SPECIAL, n_features=4, seed=0):
    """Random trees, in which any feature may be tested both as a number and as a category."""
    random, roots, nodes, sets = np.random.default_rng(seed), [], [], []
    for _ in range(n_trees):
        roots.append(len(nodes))
        leaves = [len(nodes)]
        nodes.append(None)
        for _ in range(n_leaves - 1):
            rule, threshold = random.integers(3), random.choice(marks)
            if rule == CATEGORY_SET:
                threshold = len(sets)
                sets.append(np.unique(random.choice(marks, random.integers(1, 6))))
            nodes[leaves.pop(random.integers(len(leaves)))] = random.integers(n_features), threshold, rule, len(nodes)
            leaves += [len(nodes), len(nodes) + 1]
            nodes += [None, None]
    feature, threshold, rule, left = np.array([node or (LEAF, 0, 0, random.integers(50)) for node in nodes]).T
    return TreeEnsemble(
        np.array(roots, np.int32),
        feature.astype(np.int32),
        threshold.astype(np.float64),
        rule.astype(np.uint8),
        left.astype(np.int32),
        np.cumsum([0, *map(len, sets)], dtype=np.int64),
        np.concatenate([np.empty(0), *sets]),
        np.ones(len(nodes)),
        random.normal(size=(50, width)),
        random.normal(size=n_scores),
        "sum",
        n_features,
    )


def rows_around(marks, n_features=4, dtype=np.float64):
    pool = np.concatenate(
        [marks, marks, np.nextafter(marks[marks > -np.inf], np.inf), np.full(len(marks) // 3, np.nan), [0.0]]
    )
    return np.random.default_rng(1).choice(pool, (530, n_features)).astype(dtype)


def reference_leaf(model, node, row):
    while model.feature[node] != LEAF:
        value, threshold, rule = float(row[model.feature[node]]), model.threshold[node], model.rule[node]
        if rule == CATEGORY_SET:
            goes_left = value in model.set_levels[slice(*model.set_starts[int(threshold) :][:2])].tolist()
        else:
            goes_left = rule == MISSING_LEFT if np.isnan(value) else value <= threshold
        node = model.left[node] + (not goes_left)
    return node


def assert_predicts_by_definition(model, X):
    model._check()
    leaves = np.array([[reference_leaf(model, root, row) for root in model.roots] for row in X])
    expected, width = np.tile(model.baseline, (len(X), 1)), model.values.shape[1]
    for tree, reached in enumerate(leaves.T):
        first = tree * width % len(model.baseline)
        expected[:, first : first + width] += model.values[model.left[reached]]
    assert_array_equal(model.leaves(X), leaves - model.roots)
    for n_rows in (1, 2, 100, 257, 511, 512, len(X)):
        assert_array_equal(model.scores(X[:n_rows]), expected[:n_rows])
    assert_array_equal(model.scores(np.tile(X, (40, 1)), n_threads=2), np.tile(expected, (40, 1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "by_lanes"),
    [
        ((3, 1), True),
        ((9, 31), True),
        ((270, 2), True),
        ((12, 9, 3), True),
        ((2, 256), True),
        ((2, 257), False),
        ((5, 20, 3, 3), False),
    ],
    ids=str,
)
def test_random_trees(shape, by_lanes, dtype):
    model = random_ensemble(*shape)
    assert (model._lane_plan is not None) == by_lanes
    assert_predicts_by_definition(model, rows_around(SPECIAL, dtype=dtype))


@pytest.mark.parametrize("n_marks", [254, 255, 256])
@pytest.mark.parametrize("last", [999.0, np.inf])
@pytest.mark.parametrize("rule", [MISSING_LEFT, MISSING_RIGHT, CATEGORY_SET])
def test_about_as_many_thresholds_as_a_byte_holds(n_marks, last, rule):
    marks, stumps = np.append(np.arange(n_marks - 1.0), last), random_ensemble(n_marks, 2, n_features=1)
    stumps.rule[stumps.roots] = rule
    stumps.threshold[stumps.roots] = np.arange(n_marks) if rule == CATEGORY_SET else marks
    stumps = replace(stumps, set_starts=np.arange(n_marks + 1), set_levels=marks)
    X = np.append(marks, [-1, 0.5, 998, 1000, np.inf, np.nan])[:, None]
    assert_array_equal(stumps.scores(np.tile(X, (2, 1)))[: len(X)], stumps.scores(X))


@pytest.mark.parametrize("name", ["GradientBoosting", "RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_fitted_trees(name, kind):
    marks = np.append(SPECIAL, np.arange(6))
    X = rows_around(marks)
    y = (X[:, 0] > 1).astype(int) + np.isnan(X[:, 1]) + np.isin(X[:, 2], [0.1, 3, np.inf])
    model = getattr(ff, name + kind)(n_estimators=3, categorical_features=[2], random_state=0).fit(X, y)
    assert_predicts_by_definition(model._predictor, X)


def test_links():
    X = rows_around(SPECIAL)
    one, three = random_ensemble(6, 5), random_ensemble(6, 5, 3)
    one.values[:10] *= 1000
    three.values[:10] *= 1000
    assert_allclose(replace(one, link="mean").predict(X), one.scores(X) / 6)
    assert_allclose(replace(one, link="logistic").predict(X), expit(one.scores(X) * [-1, 1]), atol=1e-300)
    assert_allclose(replace(three, link="softmax").predict(X), softmax(three.scores(X), axis=1), atol=1e-300)


def test_parts_and_joins_keep_their_trees():
    X, first, second = rows_around(SPECIAL), random_ensemble(4, 9), random_ensemble(3, 7, seed=1)
    both = mean_of_both(first, second.part(1, 3))
    assert_array_equal(both.leaves(X), np.hstack([first.leaves(X), second.leaves(X)[:, 1:]]))
    assert_allclose(both.part(4, 6).scores(X) - first.baseline, second.part(1, 3).scores(X) - second.baseline)
    both._check()


def test_the_wrong_number_of_columns_is_refused():
    model = random_ensemble(1, 2)
    for method in (model.predict, model.leaves):
        with pytest.raises(ValueError, match="4 columns"):
            method(np.zeros((1, 3)))


def put(name, where, value):
    def damage(model):
        getattr(model, name)[where(model) if callable(where) else where] = value

    return damage


def swap(name, value):
    return lambda model: setattr(model, name, value(getattr(model, name)) if callable(value) else value)


def sets(model):
    return model.rule == CATEGORY_SET


def leaves(model):
    return model.feature == LEAF


DAMAGE = {
    "a feature too high": put("feature", 0, 4),
    "a feature too low": put("feature", 0, -2),
    "a leaf made a node": put("feature", -1, 0),
    "a node made a leaf": put("feature", 0, LEAF),
    "a cycle": put("left", 0, 0),
    "a negative child": put("left", 0, -5),
    "a child that overflows": put("left", 0, 2**31 - 1),
    "a child in another tree": put("left", 0, 18),
    "a shared child": put("left", 0, 3),
    "a value past the table": put("left", leaves, 50),
    "a value before the table": put("left", leaves, -1),
    "a root past the nodes": put("roots", -1, 10**6),
    "a repeated root": put("roots", 1, 0),
    "a negative root": put("roots", 0, -1),
    "no roots": swap("roots", lambda roots: roots[:0]),
    "an unknown rule": put("rule", 0, 3),
    "a set past the last": put("threshold", sets, 1000),
    "a negative set": put("threshold", sets, -1),
    "a NaN threshold": put("threshold", 0, np.nan),
    "an empty set": put("set_starts", 1, 0),
    "a set past the levels": put("set_starts", -1, 1000),
    "no set starts": swap("set_starts", lambda starts: starts[:0]),
    "levels out of order": swap("set_levels", lambda levels: -levels),
    "a short array": swap("threshold", lambda array: array[:-1]),
    "a strided array": swap("threshold", lambda array: array.repeat(2)[::2]),
    "another dtype": swap("left", lambda array: array.astype(np.int64)),
    "a list": swap("cover", list),
    "flat values": swap("values", np.ravel),
    "wide values": swap("values", np.zeros((50, 2))),
    "a NaN value": put("values", ..., np.nan),
    "an infinite baseline": put("baseline", 0, np.inf),
    "no baseline": swap("baseline", np.empty(0)),
    "an unknown link": swap("link", "probit"),
    "a softmax of one score": swap("link", "softmax"),
    "a logistic of two scores": lambda model: vars(model).update(link="logistic", baseline=np.zeros(2)),
    "a fractional width": swap("n_features", 4.0),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_refused(kind):
    model = random_ensemble(3, 9)
    model._check()
    DAMAGE[kind](model)
    with pytest.raises(ff.InputError, match="its trees step has"):
        model._check()
