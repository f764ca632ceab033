import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fivefold as ff
from fivefold.base import validation
from fivefold.core import threads
from fivefold.engines.trees import binning, rare
from fivefold.engines.trees.gradient import grower


def words(seed, n_rows=600, n_columns=70, distinct=12):
    """Mostly zeros, with negative and missing cells, empty rows and columns, and three full columns."""
    random = np.random.default_rng(seed)
    values = random.standard_normal(distinct).round(3)[random.integers(distinct, size=(n_rows, n_columns))]
    X = values * (random.random((n_rows, n_columns)) < np.linspace(0, 0.07, n_columns))
    X[random.random(X.shape) < 0.003] = np.nan
    X[:, 5:8] = random.standard_normal((n_rows, 3))
    y = np.nan_to_num(X, nan=2) @ random.standard_normal(n_columns) + 0.1 * random.standard_normal(n_rows)
    return X, y, random.integers(4, size=n_rows) * random.uniform(0.5, 1, n_rows)


@pytest.fixture
def in_full(monkeypatch):
    def fit(estimator, *data):
        with monkeypatch.context() as patch:
            patch.setattr(binning, "find_rare", lambda *_: None)
            return estimator.fit(*data)

    return fit


@pytest.mark.parametrize("max_bins", [None, 255, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_cell_lies_in_its_bin_by_row_and_by_column(form, max_bins):
    X = words(0, distinct=500)[0]
    binned = binning.bin_matrix(form(X), np.zeros(70, bool), None, max_bins, 1, with_rare=True)
    cells, is_rare = binned.rare, binned.rare.usual > 0
    assert np.flatnonzero(~is_rare).tolist() == [5, 6, 7]
    by_row, by_column = np.tile(cells.usual, (2, len(X), 1))
    by_row[np.arange(len(X)).repeat(np.diff(cells.row_starts)), cells.features] = cells.row_codes
    by_column[cells.rows, np.arange(70).repeat(np.diff(cells.column_starts))] = cells.column_codes
    assert_array_equal(by_row, by_column)
    at, values = (binned.offsets[:-1] + by_row)[:, is_rare], X[:, is_rare]
    assert np.where(
        np.isnan(values), by_row[:, is_rare] == 0, (binned.low[at] <= values) & (values <= binned.high[at])
    ).all()
    assert max_bins or np.array_equal(binned.low, binned.high, equal_nan=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "parameters", "n_classes"),
    [
        ("DecisionTreeRegressor", {}, 0),
        ("DecisionTreeRegressor", {"min_samples_leaf": 4, "max_leaf_nodes": 30}, 0),
        ("DecisionTreeRegressor", {"criterion": "absolute_error", "max_depth": 3}, 0),
        ("DecisionTreeClassifier", {}, 2),
        ("DecisionTreeClassifier", {"criterion": "entropy", "max_features": 5}, 6),
        ("ExtraTreesClassifier", {"n_estimators": 3}, 3),
        ("RandomForestRegressor", {"n_estimators": 3, "max_bins": None, "max_features": 0.3}, 0),
    ],
)
def test_a_tree_is_the_one_grown_on_every_cell(in_full, name, parameters, n_classes, seed):
    X, y, weights = words(seed)
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    weights = weights if seed else None
    expected = in_full(getattr(ff, name)(random_state=0, **parameters), X, y, weights)._predictor
    for rows in (X, sparse.csr_array(X)):
        trees = getattr(ff, name)(random_state=0, **parameters).fit(rows, y, weights)._predictor
        for field in ("feature", "threshold", "rule"):
            assert_array_equal(getattr(trees, field), getattr(expected, field))
        assert_allclose(trees.predict(rows), expected.predict(X), rtol=1e-12)


@pytest.mark.parametrize(("n_rows", "n_jobs"), [(600, 1), (6000, 2), (40_000, 2)])
def test_boosting_is_that_on_every_cell(in_full, n_rows, n_jobs):
    X, y, weights = words(1, n_rows)
    settings = {"n_estimators": 4, "subsample": 0.8, "early_stopping": True, "random_state": 0, "n_jobs": n_jobs}
    expected = in_full(ff.GradientBoostingRegressor(**settings), X, y, weights)
    model = ff.GradientBoostingRegressor(**settings).fit(rows := sparse.csr_array(X), y, weights)
    assert_array_equal(model.predict(rows), expected.predict(X))
    assert_array_equal(model.validation_score_, expected.validation_score_)
    assert_array_equal(model.apply(rows), model.apply(X))
    assert_array_equal(list(model.staged_predict(rows)), list(model.staged_predict(X)))


@pytest.mark.parametrize("name", ["GradientBoostingClassifier", "RandomForestClassifier", "DecisionTreeClassifier"])
def test_a_matrix_too_large_to_be_dense_is_learnt(name):
    y, columns = np.arange(4000) % 20 == 0, np.random.default_rng(0).integers(1, 10**6, size=4000)
    X = sparse.csr_array((np.ones(4000), np.where(y, 0, columns), np.arange(4001)), (4000, 10**6))
    X = sparse.hstack([X[:, 1:9], X], format="csr")
    settings = {"n_estimators": 2, "max_features": None} if "Forest" in name else {}
    assert_array_equal(getattr(ff, name)(**settings).fit(X, y).predict(X[:100]), y[:100])


@pytest.mark.parametrize("name", ["GradientBoostingRegressor", "ExtraTreesRegressor"])
@pytest.mark.parametrize("X", [sparse.csr_array((50, 40)), sparse.eye_array(50, format="csr") * np.nan])
def test_columns_that_say_nothing_keep_the_mean(name, X):
    assert_allclose(getattr(ff, name)(n_estimators=2).fit(X, np.arange(50.0)).predict(X).mean(), 24.5)


def test_a_few_rare_columns_among_many_others_are_stored_in_full():
    X = np.hstack([words(0)[0], np.ones((600, 70))])
    assert rare.find_rare(X, np.zeros(140, bool), None, 1) is None


@pytest.mark.parametrize("n_jobs", [3, 8])
@pytest.mark.parametrize("rows_a_shard", [1500, 10**6])
def test_a_large_team_boosts_as_one_thread_does(monkeypatch, n_jobs, rows_a_shard):
    monkeypatch.setattr(threads, "usable_cores", lambda: 8)
    monkeypatch.setattr(grower, "_FEWEST_ROWS_A_SHARD", rows_a_shard)
    monkeypatch.setattr(grower, "_FEWEST_CELLS_AN_ENTRY", 1)
    X, y, weights = words(2, 7000)
    X[:, 6] = np.digitize(X[:, 6], [-1, 0, 1])
    settings = {"n_estimators": 3, "categorical_features": [6], "max_features": 0.5, "random_state": 0}
    team = ff.GradientBoostingRegressor(n_jobs=n_jobs, **settings).fit(sparse.csr_array(X), y, weights)
    assert_array_equal(
        team.predict(X), ff.GradientBoostingRegressor(n_jobs=1, **settings).fit(X, y, weights).predict(X)
    )


@pytest.mark.parametrize("name", ["GradientBoostingRegressor", "RandomForestRegressor", "DecisionTreeRegressor"])
def test_sparse_categories_too_many_to_be_dense_are_refused(monkeypatch, name):
    monkeypatch.setattr(validation, "_MAX_DENSIFIED_BYTES", 8 * 600 * 30)
    X, y, _ = words(0)
    with pytest.raises(ff.InputError, match="600 by 31 would take"):
        getattr(ff, name)(categorical_features=list(range(31))).fit(sparse.csr_array(X), y)


def test_a_weight_gives_the_bins_that_repeating_the_row_does():
    X = words(2, n_rows=4000, distinct=3000)[0]
    times = np.random.default_rng(0).integers(4, size=len(X))
    weighted, repeated = (
        binning.bin_matrix(rows, np.zeros(70, bool), weights, 255, 1, with_rare=True)
        for rows, weights in ((X, times.astype(float)), (X.repeat(times, axis=0), None))
    )
    assert 17 < np.diff(weighted.offsets)[-1] < 60
    assert_array_equal(weighted.high, repeated.high)
