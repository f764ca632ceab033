"""The robust losses: their leaf values, their coverage, and targets with outliers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_pinball_loss

import fivefold as ff
from fivefold.learners.boosting.quantiles import weighted_quantile

LOSSES = ["squared_error", "absolute_error", "huber", "quantile"]


def problem(n_rows):
    random = np.random.default_rng(0)
    X = random.uniform(size=(n_rows, 3))
    signal = 4 * X[:, 0] + np.sin(6 * X[:, 1])
    return X, signal + (0.1 + X[:, 2]) * random.normal(size=n_rows), signal


def pinball(residuals, weights, level):
    return np.maximum(level * residuals, (level - 1) * residuals) @ weights


@pytest.mark.parametrize("level", [1e-9, 0.1, 0.25, 0.5, 0.9, 1 - 1e-9])
def test_a_weighted_quantile_minimises_the_pinball_loss(level):
    random = np.random.default_rng(0)
    for n_values in range(1, 60):
        values = np.round(random.normal(size=n_values), n_values % 3)
        weights = np.append(1, random.integers(-1, 4, n_values - 1)).astype(np.float32)
        counted, before = np.maximum(weights, 0), values.copy()
        best = pinball(values - values[:, None], counted, level).min()
        assert pinball(values - weighted_quantile(values, weights, level), counted, level) <= best + 1e-9
        assert_array_equal(values, before)


@pytest.mark.parametrize("n_values", [1, 2, 7, 1000])
def test_with_equal_weights_the_median_is_the_usual_one(n_values):
    values = np.random.default_rng(0).normal(size=n_values)
    assert_allclose(weighted_quantile(values, np.full(n_values, 0.1, np.float32), 0.5), np.median(values))


@pytest.mark.parametrize(
    ("settings", "level", "factor"),
    [
        ({"loss": "absolute_error"}, 0.5, 2),
        ({"loss": "quantile", "alpha": 0.8}, 0.8, 1),
        ({"loss": "quantile", "quantile": 0.1}, 0.1, 1),
    ],
    ids=str,
)
def test_each_leaf_takes_the_quantile_of_its_residuals(settings, level, factor):
    X, y, _ = problem(600)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    model = ff.GradientBoostingRegressor(n_estimators=3, learning_rate=0.5, **settings).fit(X, y, weights)
    before = np.full(len(y), np.quantile(y, level, weights=weights, method="inverted_cdf"))
    for after, leaves, loss in zip(model.staged_predict(X), model.apply(X).T, model.train_score_, strict=True):
        assert len(set(leaves)) > 2
        for rows in leaves == np.unique(leaves)[:, None]:
            step = np.quantile((y - before)[rows], level, weights=weights[rows], method="inverted_cdf")
            assert_allclose((after - before)[rows], 0.5 * step, atol=1e-9)
        assert_allclose(loss, factor * mean_pinball_loss(y, after, alpha=level, sample_weight=weights), rtol=1e-6)
        before = after


def test_a_huber_leaf_is_the_median_plus_the_mean_clipped_deviation():
    X, y, _ = problem(602)
    model = ff.GradientBoostingRegressor(loss="huber", alpha=0.7, n_estimators=1, learning_rate=1.0).fit(X, y)
    delta, leaves = np.quantile(np.abs(y - np.median(y)), 0.7, method="inverted_cdf"), model.apply(X)[:, 0]
    for rows in leaves == np.unique(leaves)[:, None]:
        median = np.median(y[rows])
        assert_allclose(model.predict(X[rows]), median + np.clip(y[rows] - median, -delta, delta).mean())


@pytest.mark.parametrize("level", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("subsample", [1.0, 0.5])
def test_a_quantile_covers_its_share_of_new_rows(level, subsample):
    X, y, _ = problem(16_000)
    model = ff.GradientBoostingRegressor(
        loss="quantile", alpha=level, max_leaf_nodes=8, subsample=subsample, random_state=0
    )
    below = y[8000:] <= model.fit(X[:8000], y[:8000]).predict(X[8000:])
    for noisy in (X[8000:, 2] < 0.5, X[8000:, 2] >= 0.5):
        assert_allclose(below[noisy].mean(), level, atol=0.03)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
@pytest.mark.parametrize(("size", "early_stopping"), [(1e3, False), (1e38, False), (1e3, True), (1e12, True)])
def test_outliers_do_not_move_a_robust_loss(loss, size, early_stopping):
    X, y, signal = problem(3000)
    model = ff.GradientBoostingRegressor(loss=loss, max_leaf_nodes=8, early_stopping=early_stopping, random_state=0)
    clean = np.abs(model.fit(X, y).predict(X) - signal).mean()
    y[::100] = size
    assert np.abs(model.fit(X, y).predict(X) - signal).mean() < 1.5 * clean


def test_ordinary_rows_are_still_learnt_beside_huge_ones():
    X, y, signal = problem(3000)
    y[:30], X[:30, 2] = 1e9, 2
    model = ff.GradientBoostingRegressor(learning_rate=0.5, max_leaf_nodes=4, n_estimators=80).fit(X, y)
    assert np.abs(model.predict(X) - signal)[30:].mean() < 0.25


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("scale", "shift"), [(1, 2.0**30), (2.0**-700, 0), (2.0**700, 0)])
def test_the_unit_and_origin_of_the_target_do_not_matter(loss, scale, shift):
    X, y, _ = problem(501)
    y = np.round(y * 2**16) / 2**16
    model = ff.GradientBoostingRegressor(loss=loss, n_estimators=5, max_leaf_nodes=4)
    expected = model.fit(X, y).predict(X)
    assert_allclose((model.fit(X, y * scale + shift).predict(X) - shift) / scale, expected, atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_target_that_is_mostly_zero(loss):
    X, *_ = problem(1000)
    y = 5.0 * (X[:, 0] > 0.95)
    assert ff.GradientBoostingRegressor(loss=loss, min_samples_leaf=2).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("loss", LOSSES)
def test_rows_of_no_weight_have_no_say(loss):
    X, y, _ = problem(600)
    model = ff.GradientBoostingRegressor(loss=loss, n_estimators=5)
    expected = model.fit(X[:400], y[:400]).predict(X)
    y[400:] = 1e300
    assert_allclose(model.fit(X, y, np.arange(600) < 400).predict(X), expected, atol=1e-6)
