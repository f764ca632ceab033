"""AdaBoost against its formulas, the tree engine and scikit-learn."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.datasets import load_breast_cancer, make_classification, make_friedman1
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff
from fivefold.core import deadline
from fivefold.engines.trees.ensemble import TreeEnsemble


def classes(n_classes, n_rows=400):
    X, y = make_classification(n_rows, 11, n_informative=6, n_redundant=0, n_classes=n_classes, random_state=0)
    return X.astype(np.float32), y


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("depth", [1, 2])
def test_agrees_with_scikit_learn(n_classes, depth):
    X, y = classes(n_classes)
    weights, settings = np.random.default_rng(0).uniform(0, 2, len(y)), {"n_estimators": 20, "learning_rate": 0.7}
    ours = ff.AdaBoostClassifier(ff.DecisionTreeClassifier(max_depth=depth), **settings).fit(X, y, weights)
    theirs = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=depth), **settings).fit(X, y, weights)
    assert isinstance(ours._predictor, TreeEnsemble)
    # In a small node of a deeper tree, two features can part the rows alike.
    for name in ["estimator_weights_", "estimator_errors_"] + ["feature_importances_"] * (depth == 1):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    for name in ("decision_function", "predict_proba", "predict"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-10)
        assert_allclose(*(list(getattr(model, f"staged_{name}")(X)) for model in (ours, theirs)), atol=1e-10)
    assert_allclose(list(ours.staged_score(X, y, weights)), list(theirs.staged_score(X, y, weights)))


@pytest.mark.parametrize("seed", range(20))
def test_a_presorted_stump_is_the_tree_engines(seed):
    random = np.random.default_rng(seed)
    n_rows, n_columns = random.integers(80, 300), random.integers(1, 20)
    X, y = random.normal(size=(n_rows, n_columns)).round(seed % 3), random.integers(2 + seed % 4, size=n_rows)
    X[X > 1.5], weights = np.inf, random.exponential(size=n_rows) * (random.random(n_rows) < 0.8)
    ours = ff.AdaBoostClassifier(n_estimators=1).fit(X, y, weights).estimators_[0]
    theirs = ff.DecisionTreeClassifier(max_depth=1).fit(X, y, weights / weights.sum())
    for name in ("feature", "threshold", "impurity", "value", "n_node_samples", "weighted_n_node_samples"):
        assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), atol=1e-12)
    assert_allclose(ours.predict_proba(X * np.nan), theirs.predict_proba(X * np.nan))


@pytest.mark.parametrize("values", [(0, 1e-7), (1.7e9, 1.7e9 + 1), (1, np.nextafter(1, 2)), (-np.inf, np.inf)])
def test_close_values_are_split_and_a_perfect_learner_ends_the_fit(values):
    X, y = np.repeat(values, 5)[:, None], np.repeat([0, 1], 5)
    model = ff.AdaBoostClassifier().fit(X, y)
    assert model.score(X, y) == 1 and len(model.estimators_) == 1


def test_training_error_is_within_the_bound_of_freund_and_schapire():
    X, y = classes(2)
    model = ff.AdaBoostClassifier().fit(X, y)
    bounds = np.cumprod(2 * np.sqrt(model.estimator_errors_ * (1 - model.estimator_errors_)))
    margins = (2 * y - 1) * model.decision_function(X) * model.estimator_weights_.sum() / 4
    assert_allclose(np.exp(-margins).mean(), bounds[-1])
    assert np.all(1 - np.array(list(model.staged_score(X, y))) <= bounds)


def test_breast_cancer():
    pipeline = make_pipeline(StandardScaler(), ff.AdaBoostClassifier())
    assert cross_val_score(pipeline, *load_breast_cancer(return_X_y=True)).mean() > 0.95


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("base", [ff.LogisticRegression(C=50), linear_model.RidgeClassifier()], ids=["ours", "foreign"])
def test_any_classifier_is_boosted_as_scikit_learn_would(base, n_classes):
    X, y = classes(n_classes)
    X, y = sparse.csr_array(X.astype(float)), np.array(["no", "yes", "或许"])[y]
    ours, theirs = (
        kind(base, n_estimators=4).fit(X, y) for kind in (ff.AdaBoostClassifier, ensemble.AdaBoostClassifier)
    )
    assert len(ours.estimators_) > 1
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert_allclose(list(ours.staged_decision_function(X))[-1], theirs.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("base", [None, ff.Ridge(), neighbors.KNeighborsRegressor()], ids=["tree", "ours", "foreign"])
def test_regressor_follows_druckers_formulas(loss, base):
    X, y = make_friedman1(200, noise=1, random_state=0)
    model = ff.AdaBoostRegressor(base, n_estimators=6, learning_rate=0.5, loss=loss, random_state=0).fit(X, y)
    opinions, weights = np.array([member.predict(X) for member in model.estimators_]), np.ones(len(y))
    for opinion, say in zip(opinions, model.estimator_weights_, strict=True):
        errors = np.abs(opinion - y) / np.abs(opinion - y).max()
        losses = {"linear": errors, "square": errors**2, "exponential": 1 - np.exp(-errors)}[loss]
        beta = 1 / (1 / np.average(losses, weights=weights) - 1)
        assert_allclose(say, -0.5 * np.log(beta))
        weights *= beta ** (0.5 * (1 - losses))
    for stop, stage in enumerate(model.staged_predict(X), 1):
        says = model.estimator_weights_[:stop]
        assert_array_equal(stage, np.quantile(opinions[:stop], 0.5, axis=0, weights=says, method="inverted_cdf"))
    assert_array_equal(model.predict(X), stage)


def test_regressor_scores_as_scikit_learns():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    ours, theirs = (
        kind(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for kind in (ff.AdaBoostRegressor, ensemble.AdaBoostRegressor)
    )
    assert ours > theirs - 0.02


def test_regressor_ignores_rows_of_no_weight():
    X, y = make_friedman1(200, random_state=0)
    model, weights = ff.AdaBoostRegressor(n_estimators=5, random_state=0), np.arange(200) < 150
    expected = model.fit(X[weights], y[weights]).predict(X)
    assert_allclose(model.fit(X, np.where(weights, y, 1e9), weights).predict(X), expected)


def test_trees_speak_of_the_tables_names_and_categories():
    frame = pl.DataFrame({"颜色": ["red", "green", "blue", None] * 20, "size": np.arange(80.0)})
    y = np.arange(80) % 2
    first = ff.AdaBoostClassifier().fit(frame, y).estimators_[0]
    assert "颜色" in first.export_text() and first.score(frame, y) == 1


def test_input_that_the_base_estimator_cannot_take_is_refused():
    X, y = classes(2)
    model = ff.AdaBoostClassifier(ff.LogisticRegression(), n_estimators=2)
    with pytest.raises(ff.InputError, match="NaN"):
        model.fit(X, y).predict(X * np.nan)
    with pytest.raises(ff.InputError, match="only numbers"):
        model.fit(pl.DataFrame({"colour": ["red", "blue"]}), [0, 1])
    with pytest.raises(ff.InputError, match="takes no categorical_features"):
        model.set_params(categorical_features=[0]).fit(X, y)
    for base in (neighbors.KNeighborsClassifier(), ff.Ridge(), "tree", ff.DecisionTreeClassifier):
        with pytest.raises(ff.InputError, match="a classifier whose fit takes sample_weight"):
            ff.AdaBoostClassifier(base).fit(X, y)


def test_a_useless_first_learner_is_kept_with_a_warning():
    with pytest.warns(ff.FivefoldWarning, match="too high to boost"):
        model = ff.AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert len(model.estimators_) == 1 and np.isfinite(model.predict_proba([[0, 0]])).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [ff.AdaBoostClassifier, ff.AdaBoostRegressor])
def test_a_huge_learning_rate_does_not_overflow_and_a_deadline_stops_the_rounds(kind):
    X, y = classes(3)
    assert np.isfinite(kind(learning_rate=1e4, random_state=0).fit(X, y).predict(X)).all()
    with deadline.within(0):
        assert len(kind(random_state=0).fit(X, y).estimators_) == 1


def test_our_estimators_are_saved_and_others_are_refused(tmp_path):
    X, y = classes(3)
    for model in (ff.AdaBoostClassifier(ff.LogisticRegression()), ff.AdaBoostRegressor(ff.Ridge(), random_state=0)):
        ff.save(model.set_params(n_estimators=3).fit(X, y), tmp_path / "m.ffm")
        assert_array_equal(ff.load(tmp_path / "m.ffm").predict(X), model.predict(X))
        for damage in ({"members": []}, {"weights": np.ones(9)}, {"weights": -model._predictor.weights}):
            with pytest.raises(ff.InputError):
                replace(model._predictor, **damage)._check()
    with pytest.raises(ff.InputError, match="cannot hold a RidgeClassifier"):
        ff.save(ff.AdaBoostClassifier(linear_model.RidgeClassifier(), n_estimators=2).fit(X, y), tmp_path / "m.ffm")


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 0.5}], ids=str)
def test_a_trees_class_weights_do_not_undo_the_boosting(class_weight):
    X, y = make_classification(200, 6, n_informative=4, n_classes=3, weights=[0.6, 0.3], random_state=0)
    ours, theirs = (
        booster(base(max_depth=1, class_weight=class_weight), n_estimators=3).fit(X, y)
        for booster, base in [
            (ff.AdaBoostClassifier, ff.DecisionTreeClassifier),
            (ensemble.AdaBoostClassifier, tree.DecisionTreeClassifier),
        ]
    )
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
