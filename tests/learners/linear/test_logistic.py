import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from fivefold import InputError, LogisticRegression
from fivefold.core import deadline

pytestmark = pytest.mark.filterwarnings("error")


def data(n_classes, n_rows=300, n_columns=6, density=1.0):
    random = np.random.default_rng(0)
    shape = (n_rows, n_columns)
    if density < 1:
        X = sparse.random_array(shape, density=density, rng=random, format="csr")
    else:
        X = random.standard_normal(shape) + random.standard_normal((n_rows, 1))
    scores = X @ random.standard_normal((n_columns, n_classes)) + random.gumbel(size=(n_rows, n_classes))
    return X, scores.argmax(axis=1), random.uniform(0, 2, n_rows)


def violation(model, X, y, weights):
    """The largest entry of the shortest subgradient of the objective, for each unit of C Σ w."""
    residuals = (model.predict_proba(X) - np.eye(len(model.classes_))[y]) * weights[:, None]
    residuals = residuals[:, -len(model.coef_) :]
    l1, l2 = model.l1_ratio / model.C, (1 - model.l1_ratio) / model.C
    gradient = (X.T @ residuals).T + l2 * model.coef_
    slopes = np.where(model.coef_ == 0, np.maximum(np.abs(gradient) - l1, 0), gradient + l1 * np.sign(model.coef_))
    return max(np.abs(slopes).max(), model.fit_intercept * np.abs(residuals.sum(axis=0)).max()) / weights.sum()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("C", "l1_ratio"), [(1, 0), (1e-4, 0), (np.inf, 0), (0.1, 1), (10, 1), (1, 0.5)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(300, 6, 1), (40, 300, 1), (20_000, 10, 1), (600, 30, 0.2), (1500, 2500, 0.004)])
def test_optimality_conditions(n_classes, C, l1_ratio, fit_intercept, shape):
    X, y, weights = data(n_classes, *shape)
    model = LogisticRegression(C=C, l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=1e-7).fit(X, y, weights)
    assert violation(model, X, y, weights) < 1e-7
    assert fit_intercept or not model.intercept_.any()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings", [{}, {"C": np.inf}, {"class_weight": "balanced"}, {"class_weight": {0: 3}}, {"l1_ratio": 1, "C": 0.05}]
)
def test_agrees_with_scikit_learn(n_classes, settings):
    X, y, weights = data(n_classes)
    solver = "saga" if "l1_ratio" in settings else "newton-cg"
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # scikit-learn 1.10 deprecates C
        theirs = linear_model.LogisticRegression(**settings, solver=solver, tol=1e-9, max_iter=9999).fit(X, y, weights)
    ours = LogisticRegression(**settings).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert (ours.n_iter_.shape, ours.n_iter_.dtype) == (theirs.n_iter_.shape, theirs.n_iter_.dtype)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_follow_the_formula(n_classes):
    X, y, _ = data(n_classes, n_columns=19)
    model = LogisticRegression().fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    expected = special.expit(scores * [-1, 1]) if n_classes == 2 else special.softmax(scores, axis=1)
    assert_allclose(model.predict_proba(X), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l2", "l1_ratio": None}, {}),
        ({"penalty": "l1", "solver": "liblinear"}, {"l1_ratio": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
    ],
)
def test_both_spellings_of_the_penalty(old, new):
    X, y, _ = data(2)
    assert_array_equal(LogisticRegression(**old).fit(X, y).coef_, LogisticRegression(**new).fit(X, y).coef_)


@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine, datasets.load_digits])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_unscaled_columns_converge_in_few_steps(load, l1_ratio):
    X, y = load(return_X_y=True)
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert model.n_iter_[0] < 20
    assert violation(model, X, y, np.ones(len(y))) < 1e-4


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_without_a_penalty_units_shifts_and_equal_weights_do_not_matter(n_classes, container):
    X, y, _ = data(n_classes)
    moved = container(X * [1e-9, 1e9, 1, 1, 1, 1] + [0, 0, 1e9, 0, 0, 0])
    model = LogisticRegression(C=np.inf).fit(moved, y, np.full(len(y), 7))
    assert_allclose(model.predict_proba(moved), LogisticRegression(C=np.inf).fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_without_a_penalty_rare_categories_get_their_own_frequencies(n_classes):
    """Rows that a sample of the Hessian misses must still be fitted, in columns that depend on each other."""
    category = np.append(np.arange(60_000) % 2, np.repeat(np.arange(2, 30), 6))
    y = np.append(np.arange(60_000) // 2 % n_classes, np.tile([0, 1, 1, 1, 1, n_classes - 1], 28))
    model = LogisticRegression(C=np.inf).fit(np.eye(30)[category], y)
    frequencies = [np.bincount(y[category == level]) / np.sum(category == level) for level in range(30)]
    assert_allclose(model.predict_proba(np.eye(30)), frequencies, atol=2e-3)


def test_separable_classes_without_a_penalty_end_finite():
    X = np.arange(10.0)[:, None]
    model = LogisticRegression(C=np.inf).fit(X, X[:, 0] > 4)
    assert_allclose(model.predict_proba(X)[:, 1], X[:, 0] > 4, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_class_of_no_weight_gets_no_probability(n_classes, l1_ratio):
    X, y, _ = data(n_classes)
    assert LogisticRegression(l1_ratio=l1_ratio).fit(X, y, y != 1).predict_proba(X)[:, 1].max() < 1e-6


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_warm_start_is_quick_from_near_and_right_from_far(n_classes, l1_ratio):
    X, y, _ = data(n_classes)
    model = LogisticRegression(warm_start=True, l1_ratio=l1_ratio).fit(X, y)
    expected = model.predict_proba(X)
    assert model.fit(X, y).n_iter_[0] == 1
    model.coef_ = 3 - 50 * model.coef_
    assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=1e-4)
    assert model.fit(X[:, :2], y).coef_.shape[1] == 2


def test_stops_at_the_limit_or_the_deadline():
    X, y, _ = data(2)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        assert LogisticRegression(max_iter=2).fit(X, y).n_iter_[0] == 2
    with deadline.within(0):
        hurried = LogisticRegression().fit(X, y)
    assert hurried.n_iter_[0] == 1
    assert hurried.score(X, y) > 0.7


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_tolerance_of_zero_stops_at_rounding(n_classes, l1_ratio):
    X, y, weights = data(n_classes)
    assert violation(LogisticRegression(tol=0, l1_ratio=l1_ratio).fit(X, y, weights), X, y, weights) < 1e-12


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", [(5000, 300, 1), (30_000, 3000, 0.01)])
def test_threads_change_no_bit(l1_ratio, shape):
    X, y, _ = data(3, *shape)
    results = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            results.append(LogisticRegression(l1_ratio=l1_ratio, C=0.1, n_jobs=n_threads, tol=0.01).fit(X, y).coef_)
    assert_array_equal(*results)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("cell", [np.nan, np.inf])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_nan_is_refused_even_where_its_weight_or_coefficient_is_zero(l1_ratio, cell, container):
    X, y, weights = data(2)
    model = LogisticRegression(l1_ratio=l1_ratio, C=1e-4).fit(X, y)
    X[5, 3], weights[5] = cell, 0
    for call in (lambda: model.predict(container(X)), lambda: model.fit(container(X), y, weights)):
        with pytest.raises(InputError, match="column 3 of X contains NaN or infinity"):
            call()


@pytest.mark.parametrize("settings", [{"C": 0}, {"l1_ratio": 2}, {"penalty": "elasticnet", "l1_ratio": None}])
def test_bad_parameters(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        LogisticRegression(**settings).fit(*data(2))
