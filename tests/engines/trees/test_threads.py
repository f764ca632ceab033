"""One thread and several give the same bits, at sizes that take each way of sharing the work."""

import pickle

import numpy as np
import pytest

import fivefold as ff
from fivefold.core import threads
from fivefold.engines.trees import binning
from fivefold.engines.trees.gradient import columns, grower


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    """Whatever the machine has. Threads that must wait for a core show races soonest."""
    monkeypatch.setattr(threads, "usable_cores", lambda: 3)


def problem(n_rows, n_columns):
    """Column 0 has few categories and column 1 more than a byte holds; the last two tie in every split."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    X[:, 0], X[:, 1] = random.integers(7, size=n_rows), random.integers(300, size=n_rows)
    y = X[:, 0] % 3 + X[:, 1] % 2 + X[:, 2] * X[:, 3] + X[:, -2] + random.standard_t(3, size=n_rows)
    X[random.random(X.shape) < 0.03] = np.nan
    X[:, -1] = X[:, -2]
    return X, y, random.integers(0, 9, n_rows) / 3


def assert_same_on_any_threads(model, X, y, weights, counts):
    def fitted(n_jobs):
        model.set_params(n_jobs=n_jobs, random_state=0, categorical_features=[0, 1]).fit(X, y, weights)
        attributes = {name: value for name, value in vars(model).items() if name.endswith("_")}
        return pickle.dumps((vars(model._predictor), attributes)), model.predict(X).tobytes()

    expected = fitted(1)
    for n_jobs in counts:
        same = fitted(n_jobs) == expected
        assert same, f"on {n_jobs} threads"


@pytest.mark.parametrize("shape", [(2500, 22), (50_000, 6)], ids=["sharing features", "sharing rows"])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "quantile", "binary", "multiclass"])
@pytest.mark.parametrize(
    "settings",
    [{"early_stopping": False}, {"early_stopping": True, "subsample": 0.6, "max_features": 0.5}],
    ids=["plain", "sampled"],
)
def test_boosting(shape, loss, settings):
    X, y, weights = problem(*shape)
    if loss in ("binary", "multiclass"):
        model, y = ff.GradientBoostingClassifier(), np.digitize(y, [1] if loss == "binary" else [0, 2])
    else:
        model = ff.GradientBoostingRegressor(loss=loss)
    assert_same_on_any_threads(model.set_params(n_estimators=8, **settings), X, y, weights, (2, 2, 2, 3))


@pytest.mark.parametrize("shape", [(2500, 22), (50_000, 6)], ids=["sharing features", "sharing rows"])
@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_boosting_with_many_tiny_trees(shape, loss):
    """Members meet most often here, and trees that find no split pass the fewest barriers."""
    X, y, _ = problem(*shape)
    for settings in ({"max_depth": 1}, {"min_samples_leaf": 0.6}):
        model = ff.GradientBoostingRegressor(loss=loss, n_estimators=60, early_stopping=False, **settings)
        assert_same_on_any_threads(model, X, y, None, (2, 2, 3))


@pytest.mark.parametrize("shape", [(2500, 90), (33_000, 6)], ids=["sharing features", "sharing rows"])
def test_boosting_with_no_room_to_keep_histograms(shape, monkeypatch):
    X, y, weights = problem(*shape)
    model = ff.GradientBoostingRegressor(n_estimators=3, max_leaf_nodes=60, categorical_features=[0, 1], random_state=0)
    expected = model.fit(X, y, weights).predict(X)
    monkeypatch.setattr(grower, "_HISTOGRAM_BYTES", 0)
    assert_same_on_any_threads(model, X, y, weights, (2, 2, 3))
    assert np.array_equal(model.predict(X), expected)


@pytest.mark.parametrize("shape", [(2500, 22), (50_000, 6)], ids=["sharing features", "sharing rows"])
def test_boosting_that_copies_columns_as_it_goes(shape, monkeypatch):
    X, y, weights = problem(*shape)
    X[:, 4] = np.nan
    model = ff.GradientBoostingRegressor(n_estimators=12, categorical_features=[0, 1], random_state=0)
    expected = model.fit(X, y, weights).predict(X)
    copies, copy_column = [], columns._copy_column
    monkeypatch.setattr(columns, "_copy_column", lambda *arguments: copies.append(copy_column(*arguments)))
    monkeypatch.setattr(binning, "_BYTES_IN_CACHE", 0)
    assert_same_on_any_threads(model, X, y, weights, (2, 3))
    assert copies
    assert np.array_equal(model.predict(X), expected)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_a_tree_grown_in_branches(criterion):
    X, y, weights = problem(24_000, 30)
    if criterion in ("gini", "entropy"):
        model, y = ff.DecisionTreeClassifier(), np.digitize(y, [0, 2])
    else:
        model = ff.DecisionTreeRegressor()
    assert_same_on_any_threads(model.set_params(criterion=criterion, max_depth=6), X, y, weights, (2, 3))


@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesRegressor"])
def test_forests(name):
    X, y, weights = problem(2000, 10)
    model = getattr(ff, name)(40, bootstrap=True, oob_score=True)
    assert_same_on_any_threads(model, X, np.digitize(y, [0, 2]), weights, (2, 2, 3))
