"""Huber regression against its optimality conditions, its limits and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, linear_model, preprocessing
from sklearn.exceptions import ConvergenceWarning

import fivefold as ff

pytestmark = pytest.mark.filterwarnings("error")


def contaminated(n_rows=300, n_columns=6, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns)) * (random.random((n_rows, n_columns)) < 0.6)
    return X, X @ np.arange(n_columns) + 5 + random.standard_cauchy(n_rows)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(300, 6), (3001, 70)])
@pytest.mark.parametrize("options", [{}, {"alpha": 30.0}, {"epsilon": 1.1}, {"fit_intercept": False}], ids=str)
def test_optimality_conditions(container, shape, options):
    X, y = contaminated(*shape)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    model = ff.HuberRegressor(tol=1e-8, **options).fit(container(X), y, weights)
    z = (y - model.predict(X)) / model.scale_
    slopes = np.clip(z, -model.epsilon, model.epsilon)
    assert_allclose(X.T @ (weights * slopes), model.alpha * model.coef_, atol=1e-5)
    assert_allclose(np.average(slopes**2, weights=weights), 1)
    assert abs(weights @ slopes) < 1e-5 if model.fit_intercept else model.intercept_ == 0
    assert_array_equal(model.outliers_, np.abs(z) > model.epsilon)


def test_agrees_with_scikit_learn():
    X, y = contaminated()
    ours, theirs = ff.HuberRegressor().fit(X, y), linear_model.HuberRegressor().fit(X, y)
    for name in ("coef_", "intercept_", "scale_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)


def test_limits_are_least_squares_and_the_median():
    X, y = contaminated()
    assert_allclose(ff.HuberRegressor(epsilon=1e6, alpha=0).fit(X, y).coef_, ff.LinearRegression().fit(X, y).coef_)
    median = linear_model.QuantileRegressor(alpha=0).fit(X, y)
    assert_allclose(ff.HuberRegressor(epsilon=1, alpha=0).fit(X, y).coef_, median.coef_, atol=1e-5)


def test_an_exact_majority_is_fitted_exactly():
    X, _ = contaminated()
    y = X @ np.arange(6) + np.where(np.arange(300) % 10 == 0, 1e3, 0)
    model = ff.HuberRegressor().fit(X, y)
    assert_allclose(model.coef_, np.arange(6), atol=1e-7)
    assert_array_equal(model.outliers_, np.arange(300) % 10 == 0)


@pytest.mark.parametrize("far", [1e6, 1e12, 1e30])
def test_how_far_an_outlier_lies_does_not_matter(far):
    X, y = contaminated()
    near, distant = (ff.HuberRegressor().fit(X, np.append(y[:-3], [size] * 3)) for size in (1e3, far))
    assert_allclose(distant.coef_, near.coef_, atol=1e-6)


def test_a_far_row_that_follows_the_line_is_no_outlier():
    X, y = contaminated()
    X[0], y[0] = [0, 1e11, 0, 0, 0, 0], 1e11
    assert_allclose(ff.HuberRegressor().fit(X, y).coef_[1], 1, rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_matter_without_a_penalty(unit):
    X, y = contaminated()
    scales = 10.0 ** np.arange(-9, 9, 3)
    plain, scaled = ff.HuberRegressor(alpha=0).fit(X, y), ff.HuberRegressor(alpha=0).fit(X * scales, y * unit)
    assert_allclose(scaled.coef_ * scales / unit, plain.coef_, atol=1e-7)
    assert_allclose(scaled.scale_ / unit, plain.scale_)


def test_a_warm_start_goes_on_from_an_unfinished_fit():
    X, y = contaminated()
    cold = ff.HuberRegressor().fit(X, y)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model = ff.HuberRegressor(max_iter=1, warm_start=True).fit(X, y)
    assert_allclose(model.set_params(max_iter=100).fit(X, y).coef_, cold.coef_, atol=1e-6)
    assert model.fit(X, y).n_iter_ <= 2 < cold.n_iter_


def objective(model, X, y):
    z, epsilon = np.abs(y - model.predict(X)) / model.scale_, model.epsilon
    losses = np.where(z < epsilon, z * z, 2 * epsilon * z - epsilon**2)
    return model.scale_ * np.sum(1 + losses) + model.alpha * model.coef_ @ model.coef_


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_columns", [35, 80])
@pytest.mark.parametrize("alpha", [0, 1e-4])
def test_collinear_columns_give_the_fit_of_independent_ones(container, n_columns, alpha):
    for seed in range(6):
        random = np.random.default_rng(seed)
        factors, mixing = random.standard_normal((40, 10)), random.standard_normal((10, n_columns))
        mixing[:, -1] *= 1e4 if seed % 2 else 1
        y = factors[:, :3].sum(axis=1) + random.standard_t(2, 40)
        rotation, lengths, _ = np.linalg.svd(mixing, full_matrices=False)
        X, narrow = factors @ mixing, factors @ rotation * lengths
        model, expected = (ff.HuberRegressor(alpha=alpha).fit(rows, y) for rows in (container(X), narrow))
        assert_allclose(objective(model, X, y), objective(expected, narrow, y), rtol=1e-6)
        assert np.abs(model.coef_).max() < 100


@pytest.mark.parametrize("standardised", [False, True])
@pytest.mark.filterwarnings("error")
def test_a_wide_polynomial_gets_the_shortest_exact_fit(standardised):
    X, y = (part[:30] for part in datasets.load_diabetes(return_X_y=True, scaled=False))
    X = preprocessing.PolynomialFeatures(3).fit_transform(X)
    X = preprocessing.scale(X[:, 1:]) if standardised else X
    shortest = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    model = ff.HuberRegressor(alpha=1e-8).fit(X, y)
    assert np.linalg.norm(model.coef_ - shortest) < 1e-3 * np.linalg.norm(shortest)
