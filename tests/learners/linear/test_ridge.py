import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fivefold import InputError, LinearRegression, Ridge
from fivefold.core import deadline


def data(n_rows, n_columns, n_targets=1):
    random = np.random.default_rng(0)
    X, Y = random.standard_normal((n_rows, n_columns)) + 1, random.standard_normal((n_rows, n_targets))
    return X, (Y + X[:, :1] + 5).squeeze(), random.integers(0, 4, n_rows)


def large_sparse():
    random = np.random.default_rng(0)
    X = sparse.random_array((3000, 4000), density=0.003, rng=random, format="csr")
    return X, X @ random.standard_normal(4000) + 2, random.uniform(0, 2, 3000)


@pytest.mark.parametrize("shape", [(60, 5), (20, 70), (20, 20), (30_000, 40)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_agrees_with_scikit_learn(shape, fit_intercept, container):
    X, Y, weights = data(*shape, n_targets=3)
    settings = {"alpha": np.array([0.1, 20, 0.1]), "fit_intercept": fit_intercept}
    ours = Ridge(**settings).fit(container(X), Y, weights)
    theirs = linear_model.Ridge(**settings, solver="svd").fit(X, Y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-10)
    assert (ours.solver_, ours.n_iter_) == ("cholesky", None)


@pytest.mark.parametrize("shape", [(60, 5), (20, 70)])
@pytest.mark.parametrize("alpha", [0, 1e-12])
def test_a_vanishing_penalty_gives_least_squares(shape, alpha):
    X, y, _ = data(*shape)
    X[:, 1] = X[:, 0]
    model = Ridge(alpha).fit(X, y)
    assert model.solver_ == "svd"
    assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X), atol=1e-8)
    assert_allclose(model.coef_, LinearRegression().fit(X, y).coef_, atol=1e-2 if alpha else 1e-9)


@pytest.mark.parametrize("shape", [(60, 5), (20, 70)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_shifting_columns_and_target_moves_only_the_intercept(shape, container):
    X, y, weights = data(*shape)
    X, y = (X + 1e9) - 1e9, (y + 1e9) - 1e9
    assert_allclose(
        Ridge().fit(container(X + 1e9), y + 1e9, weights).coef_, Ridge().fit(X, y, weights).coef_, atol=1e-11
    )


@pytest.mark.parametrize("alpha", [1e-2, 1e-5, 1e-7])
def test_dependent_columns_and_a_small_penalty_keep_their_digits(alpha):
    X, y, _ = data(2000, 6)
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    model = Ridge(alpha).fit(X, y)
    assert model.solver_ == "cholesky"
    assert_allclose(model.coef_, linear_model.Ridge(alpha, solver="svd").fit(X, y).coef_, rtol=1e-7)


def test_rows_of_no_weight_do_no_harm_however_far_away():
    X, y, _ = data(200, 4)
    kept = np.arange(200) % 10 == 3
    model = Ridge().fit(np.where(kept[:, None], X, 1e12), np.where(kept, y, -1e12), kept)
    assert_allclose(model.coef_, Ridge().fit(X[kept], y[kept]).coef_)


def test_float32_is_summed_in_float64():
    X, y, _ = data(5000, 9)
    X = X.astype(np.float32)
    assert_array_equal(Ridge().fit(X, y).coef_, Ridge().fit(X.astype(np.float64), y).coef_)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("is_large", [False, True])
def test_optimality_conditions(positive, is_large):
    X, y, weights = large_sparse() if is_large else data(50, 12)
    model = Ridge(0.5, positive=positive, tol=1e-10).fit(X, y, weights)
    residuals = weights * (model.predict(X) - y)
    gradient = X.T @ residuals + 0.5 * model.coef_
    assert (model.n_iter_ is not None) == is_large
    assert abs(residuals.sum()) < 1e-4
    assert_allclose(np.minimum(gradient, model.coef_) if positive else gradient, 0, atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("positive", [False, True])
def test_iterations_stop_at_the_limit_or_the_deadline(positive):
    X, y, _ = large_sparse()
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        assert Ridge(max_iter=2, positive=positive).fit(X, y).n_iter_.tolist() == [2]
    with deadline.within(0):
        assert Ridge(positive=positive).fit(X, y).n_iter_.tolist() == [1]


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("make", [lambda: data(50, 3), lambda: data(3, 50), large_sparse])
@pytest.mark.parametrize("kind", [Ridge, LinearRegression])
def test_every_method_notices_nan(kind, make, positive):
    X, y, _ = make()
    (X.data if sparse.issparse(X) else X.ravel())[-1] = np.nan
    with pytest.raises(InputError, match="contains NaN"):
        kind(positive=positive).fit(X, y, np.arange(len(y))[::-1])


@pytest.mark.parametrize("alpha", [-1, np.inf, [1, -1], [1, 2, 3], [], "1", [[1, 2]], None])
def test_bad_alpha(alpha):
    with pytest.raises(InputError, match="alpha"):
        Ridge(alpha).fit(*data(9, 2, n_targets=2))


def test_assigning_coefficients_changes_the_predictions():
    X, y, _ = data(20, 2)
    model = Ridge().fit(X, y)
    model.coef_, model.intercept_ = [1, 0], 2
    assert_array_equal(model.predict(X), X[:, 0] + 2)
    with pytest.raises(InputError, match=r"coef_ must have shape \(2,\)"):
        model.coef_ = [1, 2, 3]


def test_a_target_of_one_column_has_scikit_learns_shapes():
    X, Y = np.arange(12.0).reshape(6, 2), np.arange(6.0)[:, None]
    ours, theirs = Ridge().fit(X, Y), linear_model.Ridge().fit(X, Y)
    assert (ours.coef_.shape, ours.intercept_.shape) == (theirs.coef_.shape, theirs.intercept_.shape)


@pytest.mark.parametrize("shape", [(1200, 1000), (1000, 1200)])
@pytest.mark.parametrize("positive", [False, True])
def test_a_direct_method_is_not_begun_without_the_time_for_it(shape, positive):
    X, y, _ = data(*shape)
    with deadline.within(0):
        ridge, plain = Ridge(positive=positive).fit(X, y), LinearRegression(positive=positive).fit(X, y)
    assert ridge.n_iter_.tolist() == [1] and not hasattr(plain, "rank_")
    assert ridge.score(X, y) > 0 and plain.score(X, y) > 0


def test_a_small_problem_is_solved_exactly_however_late():
    X, y, _ = data(60, 5)
    with deadline.within(0):
        late = Ridge().fit(X, y)
    assert_array_equal(late.coef_, Ridge().fit(X, y).coef_)
