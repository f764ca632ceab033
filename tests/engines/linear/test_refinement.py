"""Large ridge problems, factored in float32: the answer has float64's digits, or another method takes over."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fivefold import InputError, Ridge
from fivefold.engines.linear import least_squares, refinement
from fivefold.engines.linear.least_squares import LeastSquares

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("shape", [(300, 90), (90, 300), (90, 90)])]


@pytest.fixture(autouse=True)
def refined(monkeypatch):
    """Small problems take the method of large ones. Lists whether each fit did end that way."""
    monkeypatch.setattr(least_squares, "_SIDE_OF_A_TARGET", 40)
    monkeypatch.setattr(least_squares, "_CELLS_AT_ONCE", 10_000)
    monkeypatch.setattr(refinement, "_SIDE_OF_A_BLOCK", 32)
    outcomes, method = [], LeastSquares.by_refinement

    def watched(problem, alphas):
        outcomes.append((coefficients := method(problem, alphas)) is not None)
        return coefficients

    monkeypatch.setattr(LeastSquares, "by_refinement", watched)
    return outcomes


def data(shape, dtype=np.float64):
    random = np.random.default_rng(shape)
    X = (random.standard_normal(shape) + 0.5).astype(dtype)
    return X, X[:, :2] + random.standard_normal((len(X), 2)) + 5, random.integers(0, 4, len(X))


def exact(X, Y, weights, alpha, has_intercept=True):
    """By the singular values of the rows with the penalty's below them."""
    X, roots = X.astype(np.float64), np.sqrt(weights)[:, None]
    x_means, y_means = (np.average(each, 0, weights) * has_intercept for each in (X, Y))
    A = np.vstack([(X - x_means) * roots, np.sqrt(alpha) * np.eye(X.shape[1])])
    slopes = np.linalg.lstsq(A, np.vstack([(Y - y_means) * roots, np.zeros((X.shape[1], 2))]))[0]
    return slopes.T, y_means - x_means @ slopes


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_answer_is_exact_and_the_same_on_any_threads(shape, dtype, fit_intercept, refined):
    X, Y, weights = data(shape, dtype)
    X += 1000 * fit_intercept
    one, two = (Ridge(0.7, fit_intercept=fit_intercept, n_jobs=n_jobs).fit(X, Y, weights) for n_jobs in (1, 2))
    slopes, intercepts = exact(X, Y, weights, 0.7, fit_intercept)
    assert refined == [True, True]
    assert_allclose(one.coef_, slopes, rtol=0, atol=1e-11)
    assert_allclose(one.intercept_, intercepts, rtol=0, atol=1e-7)
    assert_array_equal(one.coef_, two.coef_)


@pytest.mark.parametrize("unit", [0, 1e-100, 1e100])
def test_the_targets_may_have_any_size(shape, unit, refined):
    X, Y, weights = data(shape)
    assert_allclose(Ridge().fit(X, Y * unit, weights).coef_, exact(X, Y, weights, 1)[0] * unit, 0, 1e-11 * unit)
    assert refined == [True]


@pytest.mark.parametrize(("unit", "alpha"), [(1, 1e-6), (1e25, 1e50), (1e-25, 1e-50), (1e-21, 1e-42)])
def test_what_float32_cannot_hold_is_still_right(shape, unit, alpha):
    X, Y, weights = data(shape)
    X[:, 1] = X[:, 0]
    slopes = exact(X, Y, weights, alpha / unit**2)[0]
    assert_allclose(Ridge(alpha).fit(X * unit, Y, weights).coef_ * unit, slopes, rtol=0, atol=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_missing_value_is_named(shape, bad):
    X, Y, _ = data(shape)
    X[17, 5] = bad
    with pytest.raises(InputError, match=r"NaN|inf"):
        Ridge().fit(X, Y)
