"""The lasso and the elastic net against their optimality conditions, closed forms and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import fivefold as ff
from fivefold.core import deadline
from fivefold.engines.linear import working_sets

pytestmark = pytest.mark.filterwarnings("error")


def correlated(n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns))
    X[:, 1:] += 0.7 * X[:, :-1]
    X = np.where(random.random(X.shape) < 0.5, X + 1, 0) * random.uniform(0.5, 2, n_columns)
    return X, X[:, ::10] @ random.standard_normal(-(-n_columns // 10)) + random.standard_normal(n_rows) + 3


def objective(model, X, y):
    penalty = model.l1_ratio * np.abs(model.coef_).sum() + (1 - model.l1_ratio) * model.coef_ @ model.coef_ / 2
    return np.mean((y - model.predict(X)) ** 2) / 2 + model.alpha * penalty


def assert_optimal(model, X, y, weights=None):
    """Each column's pull equals the L1 penalty if it is in use, and is no more than that if not."""
    residuals = (y - model.predict(X)) * (1 / len(y) if weights is None else weights / weights.sum())
    l1, used = model.alpha * model.l1_ratio, model.coef_ != 0
    pulls = X.T @ residuals - (model.alpha - l1) * model.coef_
    assert used.any()
    assert_allclose(pulls[used], l1 * np.sign(model.coef_[used]), atol=1e-5 * model.alpha)
    assert np.all((pulls if model.positive else np.abs(pulls))[~used] <= l1 + 1e-5 * model.alpha)
    assert abs(residuals.sum()) < 1e-9 if model.fit_intercept else model.intercept_ == 0
    assert not model.positive or model.coef_.min() >= 0


@pytest.mark.parametrize("shape", [(200, 15), (40, 300), (403, 700)])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}], ids=str)
def test_optimality_conditions(shape, l1_ratio, container, options):
    X, y = correlated(*shape)
    weights = np.random.default_rng(1).integers(0, 9, len(y))
    model = ff.ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-14, **options).fit(container(X), y, weights)
    assert_optimal(model, X, y, weights)


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
def test_coordinate_descent_alone_reaches_the_optimum_far_from_zero(container, monkeypatch):
    monkeypatch.setattr(working_sets.WorkingSets, "_gram_matrix", None)
    monkeypatch.setattr(working_sets, "_SMALL_SET", 0)
    monkeypatch.setattr(working_sets, "_LARGEST_MATRIX", 0)
    X, y = correlated(150, 400)
    X[:, 0] += 1e4
    assert_optimal(ff.Lasso(0.1, tol=1e-12).fit(container(X), y), container(X), y)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("tol", [1e-1, 1e-4])
def test_the_gap_bounds_the_distance_from_the_minimum(name, tol):
    X, y = correlated(400, 900)
    model = getattr(ff, name)(0.1, tol=tol).fit(X, y)
    exact = getattr(linear_model, name)(0.1, tol=1e-11, max_iter=10**5).fit(X, y)
    assert -1e-9 <= objective(model, X, y) - objective(exact, X, y) <= model.dual_gap_ + 1e-12
    assert model.dual_gap_ <= tol * y.var()
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model.set_params(max_iter=1).fit(X, y)
    assert 0.01 < objective(model, X, y) - objective(exact, X, y) <= model.dual_gap_


def test_orthogonal_columns_are_soft_thresholded():
    random = np.random.default_rng(0)
    X, y = np.linalg.qr(random.standard_normal((64, 20)))[0] * 8, random.standard_normal(64)
    plain = X.T @ y / 64
    expected = np.sign(plain) * np.maximum(np.abs(plain) - 0.05, 0) / 1.15
    assert_allclose(ff.ElasticNet(0.2, l1_ratio=0.25, fit_intercept=False).fit(X, y).coef_, expected, atol=1e-12)


def test_no_penalty_is_least_squares():
    X, y = correlated(100, 12)
    assert_allclose(ff.Lasso(0).fit(X, y).coef_, ff.LinearRegression().fit(X, y).coef_, atol=1e-9)
    assert_allclose(ff.Lasso(0, positive=True, fit_intercept=False).fit(X, y).coef_, optimize.nnls(X, y)[0], atol=1e-9)


@pytest.mark.parametrize("shape", [(300, 30), (320, 300)])
def test_nearly_equal_columns_converge(shape):
    X, y = correlated(*shape)
    X = 0.03 * X + X[:, :1]
    assert_optimal(ff.Lasso(1e-3, tol=1e-10).fit(X, y), X, y)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_y_does_not_matter(unit):
    X, y = correlated(100, 12)
    assert_allclose(ff.Lasso(0.1 * unit).fit(X, y * unit).coef_ / unit, ff.Lasso(0.1).fit(X, y).coef_)


def test_several_targets_and_a_warm_start():
    X, y = correlated(200, 600)
    model = ff.Lasso(0.1, tol=1e-9, warm_start=True).fit(X, np.column_stack([y, -2 * y]))
    assert_allclose(model.coef_[1], ff.Lasso(0.1, tol=1e-9).fit(X, -2 * y).coef_, atol=1e-6)
    assert_array_equal(model.sparse_coef_.toarray(), model.coef_)
    assert min(model.n_iter_) > 2 and model.dual_gap_.shape == (2,)
    assert model.fit(X, np.column_stack([y, -2 * y])).n_iter_ == [1, 1]
    assert_optimal(model.set_params(tol=1e-14).fit(X, y).set_params(positive=True).fit(X, y), X, y)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1.0}, {"positive": True}], ids=str)
def test_path_is_scikit_learns(options):
    X, y = correlated(60, 130)
    ours = ff.ElasticNet.path(X, y, alphas=12, eps=0.01, tol=1e-10, **options)
    theirs = linear_model.enet_path(X, y, alphas=12, eps=0.01, tol=1e-12, max_iter=10**5, **options)
    assert_allclose(ours[0], theirs[0])
    assert_allclose(ours[1], theirs[1], atol=1e-6)
    assert not ours[1][:, 0].any() and ours[2].max() <= 1e-10 * np.mean(y**2)


def test_path_with_an_intercept_equals_the_fits():
    X, y = correlated(60, 30)
    alphas, coefficients, _ = ff.Lasso.path(sparse.csc_array(X), y, alphas=[0.01, 1, 0.1], fit_intercept=True)
    assert_array_equal(alphas, [1, 0.1, 0.01])
    assert_allclose(coefficients.T, [ff.Lasso(alpha).fit(X, y).coef_ for alpha in alphas], atol=1e-9)


@pytest.mark.parametrize(
    "options", [{"alphas": []}, {"alphas": [-1]}, {"eps": 0}, {"l1_ratio": 0}, {"alpha": 1}, {"tol": -1}], ids=str
)
def test_a_bad_path_is_refused(options):
    with pytest.raises(ff.InputError, match=next(iter(options))):
        ff.ElasticNet.path(*correlated(20, 3), **options)


def test_threads_change_no_bit_of_a_wide_fit_and_a_deadline_ends_it():
    X, y = correlated(600, 2000)
    one, two = (ff.Lasso(0.3, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.coef_, two.coef_)
    with deadline.within(0):
        assert ff.Lasso(0.3).fit(X, y).n_iter_ == 1 < one.n_iter_


@pytest.mark.parametrize("shape", [(30,), (30, 1), (30, 2)])
def test_shapes_follow_the_target_as_in_scikit_learn(shape):
    random = np.random.default_rng(0)
    X, y = random.standard_normal((30, 4)), random.standard_normal(shape)
    ours, theirs = ff.Lasso(0.1).fit(X, y), linear_model.Lasso(0.1).fit(X, y)
    for name in ("coef_", "intercept_", "sparse_coef_", "dual_gap_", "n_iter_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
    assert ours.predict(X).shape == theirs.predict(X).shape
