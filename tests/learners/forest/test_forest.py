import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as theirs
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, mean_absolute_error, r2_score

import fivefold as ff
from fivefold.core import deadline

NAMES = ["RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor"]
every_forest = pytest.mark.parametrize("name", NAMES)


def problem(name, n_rows=300):
    """Only the first three of six columns matter."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 6))
    y = 2 * X[:, 0] + np.abs(X[:, 1]) - X[:, 2] + 0.5 * random.normal(size=n_rows)
    return X, np.array(["a", "b", "c"])[np.digitize(y, [0, 2])] if "Classifier" in name else y


def make(name, n_estimators=12, **settings):
    return getattr(ff, name)(n_estimators, random_state=0, **settings)


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@every_forest
def test_as_accurate_as_scikit_learn(name):
    X, y = problem(name, 5000)
    ours, peer = (
        model.fit(X[:1000], y[:1000]) for model in (make(name, 60), getattr(theirs, name)(60, random_state=0))
    )
    assert ours.score(X[1000:], y[1000:]) > peer.score(X[1000:], y[1000:]) - 0.015
    assert_allclose(ours.feature_importances_, peer.feature_importances_, atol=0.03)


@every_forest
def test_a_forest_is_the_mean_of_its_trees(name):
    X, y = problem(name)
    X[:, 1], X[::7, 0] = np.round(X[:, 1] * 2), np.nan
    forest = make(name, min_samples_leaf=3, categorical_features=[1]).fit(X, y)
    trees, (paths, starts) = forest.estimators_, forest.decision_path(X)
    assert len({tree.export_text() for tree in trees}) == 12
    assert_allclose(outputs(forest, X), np.mean([outputs(tree, X) for tree in trees], axis=0), atol=1e-12)
    assert_allclose(forest.feature_importances_, np.mean([tree.feature_importances_ for tree in trees], axis=0))
    assert_array_equal(forest.apply(X).T, [tree.apply(X) for tree in trees])
    for tree, start, stop in zip(trees, starts[:-1], starts[1:], strict=True):
        assert_array_equal(paths[:, start:stop].toarray(), tree.decision_path(X).toarray())
        assert tree.min_samples_leaf == 3 <= tree.tree_.n_node_samples.min()
        assert tree.max_features_ == (2 if is_classifier(forest) else 6)


@every_forest
def test_on_exact_values_a_tree_is_that_of_its_own_parameters(name):
    X, y = problem(name)
    forest = make(name, 3, bootstrap=False, max_bins=None, max_features=2).fit(X, y)
    for tree in forest.estimators_:
        assert clone(tree).fit(X, y).export_text() == tree.export_text()


def test_bins_bound_the_thresholds():
    X, y = problem("")
    trees = [tree.tree_ for tree in make("RandomForestRegressor", max_bins=4).fit(X[:, :1], y).estimators_]
    cuts = np.unique(np.concatenate([tree.threshold[tree.children_left >= 0] for tree in trees]))
    assert_array_equal(np.bincount(np.searchsorted(cuts, X[:, 0])), [75] * 4)


def lone_stump(X, y, weights=None, **settings):
    return make(NAMES[1], 1, bootstrap=False, max_depth=1, **settings).fit(X, y, weights).estimators_[0].tree_


@pytest.mark.parametrize("limit", ["min_samples_leaf", "min_weight_fraction_leaf"])
@pytest.mark.parametrize(("n_rows", "n_least"), [(20, 3), (100, 7)])
@pytest.mark.parametrize("weight", [1, 0.1, 0.3, 0.7])
@pytest.mark.parametrize("side", [1, -1])
def test_a_leaf_exactly_at_its_least_size_is_allowed(limit, n_rows, n_least, weight, side):
    X, weights = side * np.arange(n_rows)[:, None], np.full(n_rows, weight)
    for n_odd in (n_least, n_least - 1):
        stump = lone_stump(X, np.arange(n_rows) < n_odd, weights, **{limit: n_least / n_rows})
        assert stump.n_node_samples.min() == n_least


@pytest.mark.parametrize("n_rows", [10, 30, 70, 110])
@pytest.mark.parametrize("step", [0.6, 1, 7])
def test_a_gain_exactly_at_the_least_asked_is_enough(n_rows, step):
    X, y = np.arange(n_rows)[:, None], step * (np.arange(n_rows) < 0.3 * n_rows - 0.5)
    assert [lone_stump(X, y, min_impurity_decrease=y.var() * factor).n_leaves for factor in (1, 1.0001)] == [2, 1]


@every_forest
def test_limits_hold_for_the_rows_as_they_are_predicted(name):
    X, y = problem(name, 3000)
    X[:, 1], X[::7, 0] = np.round(X[:, 1] * 4), np.nan
    forest = make(name, 3, bootstrap=False, min_samples_leaf=4, categorical_features=[1]).fit(X, y)
    counts = np.ravel(forest.decision_path(X)[0].sum(axis=0))
    assert_array_equal(counts, np.concatenate([tree.tree_.n_node_samples for tree in forest.estimators_]))
    assert counts.min() == 4


def drawn_by(tree, X, y):
    """A full tree on distinct targets predicts its own rows exactly, and no others."""
    return (tree.predict(X) == y).reshape(len(y), -1).all(axis=1)


@pytest.mark.parametrize("name", NAMES[1::2])
@pytest.mark.parametrize("n_targets", [1, 2])
def test_out_of_bag_predictions_come_from_the_trees_that_lack_the_row(name, n_targets):
    X, y = problem(name, 120)
    y = y if n_targets == 1 else np.column_stack([y, X[:, 3]])
    forest = make(name, 30, bootstrap=True, oob_score=True).fit(X, y)
    unseen = np.array([~drawn_by(tree, X, y) for tree in forest.estimators_])
    sums = np.einsum("tr,tr...->...r", unseen, [tree.predict(X) for tree in forest.estimators_])
    assert_allclose(unseen.mean(), np.exp(-1), atol=0.02)
    assert_allclose(forest.oob_prediction_, (sums / unseen.sum(axis=0)).T)
    assert_allclose(forest.oob_score_, r2_score(y, forest.oob_prediction_))
    forest.set_params(oob_score=mean_absolute_error).fit(X, y)
    assert_allclose(forest.oob_score_, mean_absolute_error(y, forest.oob_prediction_))


@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample"])
def test_the_out_of_bag_score_is_about_that_of_scikit_learn(class_weight):
    X, y = problem(NAMES[0], 1000)
    forest = make(NAMES[0], 60, oob_score=True, class_weight=class_weight).fit(X, y)
    peer = theirs.RandomForestClassifier(60, oob_score=True, class_weight=class_weight, random_state=0).fit(X, y)
    assert forest.oob_score_ == accuracy_score(y, forest.classes_[forest.oob_decision_function_.argmax(axis=1)])
    assert_allclose(forest.oob_score_, peer.oob_score_, atol=0.025)


@pytest.mark.parametrize("scale", [2.0**-800, 2.0**800])
def test_the_out_of_bag_score_does_not_depend_on_the_unit(scale):
    X, y = problem(NAMES[1], 100)
    forest = make(NAMES[1], 40, oob_score=True)
    assert forest.fit(X, y).oob_score_ == forest.fit(X, y * scale).oob_score_


def test_rows_in_every_sample_are_left_out_with_a_warning():
    X, y = problem(NAMES[1])
    with pytest.warns(ff.FivefoldWarning, match="use more trees") as caught:
        forest = make(NAMES[1], 2, oob_score=True).fit(X, y)
    scored = ~np.isnan(forest.oob_prediction_)
    assert caught[0].filename == __file__ and str(caught[0].message).startswith(f"{np.sum(~scored)} rows")
    assert_allclose(forest.oob_score_, r2_score(y[scored], forest.oob_prediction_[scored]))


@pytest.mark.parametrize(("max_samples", "n_draws"), [(None, 100), (17, 17), (0.29, 29), (1.5, 150), (1e-9, 1)])
@pytest.mark.parametrize("weights", [None, np.linspace(0, 5, 100)], ids=["plain", "weighted"])
def test_the_size_of_the_sample(max_samples, n_draws, weights):
    forest = make(NAMES[1], 3, max_samples=max_samples).fit(*problem("", 100), weights)
    assert [tree.tree_.weighted_n_node_samples[0] for tree in forest.estimators_] == [n_draws] * 3


def test_weights_are_the_chances_of_being_drawn():
    weights = np.array([0, 1, 3, 0, 6, 0])
    forest = make(NAMES[0], 20, max_samples=2000).fit(np.zeros((6, 1)), np.arange(6), weights)
    shares = forest.predict_proba([[0]])[0]
    assert_allclose(shares, weights / 10, atol=0.01)
    assert not shares[weights == 0].any()


@pytest.mark.parametrize("name", NAMES[::2])
@pytest.mark.parametrize(
    ("class_weight", "share"), [(None, 0.1), ("balanced", 0.5), ("balanced_subsample", 0.5), ({1: 3}, 0.25)]
)
def test_class_weights_move_the_prior(name, class_weight, share):
    forest = make(name, 30, class_weight=class_weight).fit(np.zeros((500, 1)), (np.arange(500) < 50).astype(int))
    assert_allclose(forest.predict_proba([[0]])[0, 1], share, atol=0.015)


@pytest.mark.parametrize("settings", [{"oob_score": True}, {"max_samples": 5}], ids=str)
def test_sampling_options_need_the_bootstrap(settings):
    with pytest.raises(ff.InputError, match="bootstrap=True"):
        make(NAMES[3], **settings).fit(*problem(""))


@every_forest
def test_warm_start_gives_the_forest_of_one_fit(name):
    X, y = problem(name)
    X[:, 1] = np.round(X[:, 1] * 2)
    settings = {"min_samples_leaf": 3, "bootstrap": True, "categorical_features": [1]}
    whole, grown = make(name, 30, oob_score=True, **settings).fit(X, y), make(name, 4, warm_start=True, **settings)
    grown.fit(X, y).fit(X, y).set_params(n_estimators=30, oob_score=True).fit(X, y)
    grown._predictor._check()
    assert_array_equal(outputs(grown, X), outputs(whole, X))
    assert_array_equal(grown.feature_importances_, whole.feature_importances_)
    assert grown.oob_score_ == whole.oob_score_
    assert grown.estimators_[-1].export_text() == whole.estimators_[-1].export_text()


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        ({"n_estimators": 2}, lambda X, y: (X, y)),
        ({"criterion": "absolute_error"}, lambda X, y: (X, y)),
        ({}, lambda X, y: (X[:, 1:], y)),
        ({}, lambda X, y: (X, X[:, :2])),
        ({}, lambda X, y: (X, y[1:])),
    ],
    ids=["fewer trees", "criterion", "columns", "targets", "rows"],
)
def test_a_refused_warm_start_keeps_the_earlier_trees(settings, change):
    X, y = problem("")
    forest = make(NAMES[1], 4, warm_start=True).fit(X, y)
    expected = forest.predict(X)
    with pytest.raises(ff.InputError):
        forest.set_params(**{"n_estimators": 8} | settings).fit(*change(X, y))
    assert_array_equal(forest.predict(X), expected)


def test_at_the_deadline_the_forest_is_the_trees_so_far():
    X, y = problem("")
    with deadline.within(0):
        forest = make(NAMES[1]).fit(X, y)
    assert_array_equal(forest.predict(X), make(NAMES[1], 1).fit(X, y).predict(X))
