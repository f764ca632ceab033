"""The solver that SVC and SVR share, against the optimality conditions and LIBSVM."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels

import fivefold as ff
from fivefold.core import deadline

pytestmark = pytest.mark.filterwarnings("error")

KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "gamma": 0.2, "coef0": 1.0, "degree": 3},
    "rbf": {"kernel": "rbf", "gamma": 0.2},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.01, "coef0": -0.5},
}


def data(n_rows, n_columns=5, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] ** 2 + 0.5 * random.standard_normal(n_rows)
    return X, y, random.uniform(0.1, 3, n_rows)


def gram(X, kernel, **settings):
    return pairwise_kernels(X, metric=kernel, **settings)


def multipliers(model):
    values = np.zeros(model.shape_fit_[0])
    values[model.support_] = model.dual_coef_[0]
    return values


def dual_objective(model, K, targets):
    beta = multipliers(model)
    return beta @ K @ beta / 2 - targets @ beta + getattr(model, "epsilon", 0) * np.abs(beta).sum()


def assert_optimal(model, K, targets, lower, upper):
    """A row's residual is at most ε if its multiplier could rise, at least -ε if it could fall, and ±ε once used."""
    beta, epsilon = multipliers(model), getattr(model, "epsilon", 0)
    assert ((lower <= beta) & (beta <= upper)).all()
    assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
    residuals, slack = targets - K @ beta - model.intercept_[0], 1.25 * model.tol
    assert (residuals <= np.where(beta >= 0, epsilon, -epsilon) + slack)[beta < upper].all()
    assert (residuals >= np.where(beta > 0, epsilon, -epsilon) - slack)[beta > lower].all()


def assert_classifier_is_optimal(model, K, signs, weights=1.0):
    bounds = model.C * weights
    assert_optimal(model, K, signs, np.where(signs < 0, -bounds, 0), np.where(signs > 0, bounds, 0))


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("C", [0.01, 1, 30])
@pytest.mark.parametrize("weighting", ["none", "rows", "classes"])
def test_svc_is_optimal_and_agrees_with_libsvm(kernel, C, weighting):
    X, y, weights = data(300 if weighting == "classes" else 700)  # solved in one round, and in stages
    signs, K = np.where(y > 0.8, 1, -1), gram(X, **KERNELS.get(kernel, KERNELS["rbf"]))
    settings = KERNELS.get(kernel, {"kernel": kernel}) | {"C": C}
    settings["class_weight"] = {-1: 0.5, 1: 2} if weighting == "classes" else None
    arguments = K if kernel == "precomputed" else X, signs, weights if weighting == "rows" else None
    ours, theirs = ff.SVC(**settings).fit(*arguments), svm.SVC(**settings).fit(*arguments)
    assert_classifier_is_optimal(ours, K, signs, {"none": 1.0, "rows": weights, "classes": 2.0**signs}[weighting])
    assert dual_objective(ours, K, signs) == pytest.approx(dual_objective(theirs, K, signs), rel=1e-4)
    assert ours.loss_curve_[-1] == pytest.approx(dual_objective(ours, K, signs), rel=1e-5)
    assert_allclose(ours.decision_function(arguments[0]), K @ multipliers(ours) + ours.intercept_, atol=1e-9)


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize(("C", "epsilon"), [(0.05, 0.1), (1, 0), (10, 0.5)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_svr_is_optimal_and_agrees_with_libsvm(kernel, C, epsilon, is_weighted):
    X, y, weights = data(700 if is_weighted else 300)
    K, weights = gram(X, **KERNELS.get(kernel, KERNELS["rbf"])), weights if is_weighted else np.ones(len(y))
    settings = KERNELS.get(kernel, {"kernel": kernel}) | {"C": C, "epsilon": epsilon}
    arguments = K if kernel == "precomputed" else X, y, weights
    ours, theirs = ff.SVR(**settings).fit(*arguments), svm.SVR(**settings).fit(*arguments)
    assert_optimal(ours, K, y, -C * weights, C * weights)
    assert dual_objective(ours, K, y) == pytest.approx(dual_objective(theirs, K, y), rel=1e-4)
    assert_allclose(ours.predict(arguments[0]), K @ multipliers(ours) + ours.intercept_, atol=1e-9)


@pytest.mark.parametrize(
    ("C", "gamma", "tol", "outlier"),
    [(1, 0.2, 1e-3, 0), (1, 0.2, 1e-9, 0), (1e4, 0.02, 1e-3, 0), (100, 20, 1e-5, 0), (10, 0.2, 1e-4, 1e6)],
)
def test_float32_inside_the_solver_leaves_no_mark(C, gamma, tol, outlier):
    X, y, _ = data(1500)
    X[0] += outlier
    signs = np.where(y > 0.5, 1, -1)
    assert_classifier_is_optimal(ff.SVC(C=C, gamma=gamma, tol=tol).fit(X, signs), gram(X, "rbf", gamma=gamma), signs)


def test_a_nearly_singular_kernel_takes_few_steps():
    X, y, _ = data(400)
    X, signs = X * [1000, 1, 0.01, 30, 1], np.where(y > 0.5, 1, -1)
    model = ff.SVC(kernel="linear").fit(X, signs)
    assert_classifier_is_optimal(model, X @ X.T, signs)
    assert model.n_iter_[0] < 10**6


def test_the_sigmoid_kernel_reaches_a_local_minimum_where_it_is_indefinite():
    X, y, _ = data(700)
    signs, K = np.where(y > 0.5, 1, -1), gram(X, "sigmoid", gamma=1, coef0=1)
    assert np.linalg.eigvalsh(K)[0] < -1
    assert_classifier_is_optimal(ff.SVC(kernel="sigmoid", gamma=1, coef0=1).fit(X, signs), K, signs)


@pytest.mark.parametrize("model", [ff.SVC(), ff.SVC(kernel="poly"), ff.SVR()], ids=repr)
def test_memory_is_far_below_the_kernel_matrix(model):
    X, y, _ = data(6000)
    y = (y > 0.5).astype(int)
    model.fit(X[:700], y[:700])  # compiles
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(X) ** 2  # an eighth of the matrix in float64


def test_a_precomputed_kernel_is_not_copied():
    X, y, _ = data(3000)
    K = gram(X, "rbf", gamma=0.2)
    ff.SVC(kernel="precomputed").fit(K[:600, :600], y[:600] > 0.5)
    tracemalloc.start()
    try:
        ff.SVC(kernel="precomputed").fit(K, y > 0.5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < K.nbytes / 3


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_threads_change_no_multiplier(kernel):
    X, y, _ = data(2500, 30)
    one, two = (ff.SVC(kernel=kernel, n_jobs=n_jobs).fit(X, y > 0.5) for n_jobs in (1, 2))
    assert_array_equal(one.dual_coef_, two.dual_coef_)


def test_a_stopped_fit_says_so_and_is_feasible():
    X, y, _ = data(1000)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        limited = ff.SVC(max_iter=10).fit(X, y > 0.5)
    with deadline.within(0):
        hurried = ff.SVC().fit(X, y > 0.5)
    assert limited.n_iter_[0] == 10
    for model in (limited, hurried):
        assert model.fit_status_ == 1 and abs(model.dual_coef_.sum()) < 1e-9
        with pytest.warns(ConvergenceWarning):
            assert ff.metrics.loss_curve(model).status == "not converged"
    finished = ff.metrics.loss_curve(ff.SVC().fit(X, y > 0.5))
    assert finished.status == "converged" and (np.diff(finished.training) <= 0).all()
