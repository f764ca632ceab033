import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import fivefold as ff

pytestmark = pytest.mark.filterwarnings("error")

# Between them they reach descent alone, Newton's method alone, and one after the other.
SHAPES = {"small": (200, 5, 1), "tall": (14_000, 12, 1), "wide": (60, 400, 1), "sparse": (800, 3000, 0.005)}


def data(n_rows, n_columns, density):
    random = np.random.default_rng(0)
    if density < 1:
        X = sparse.random_array((n_rows, n_columns), density=density, rng=random, format="csr")
    else:
        X = random.standard_normal((n_rows, n_columns)) + random.standard_normal((n_rows, 1))
    y = X @ random.standard_normal(n_columns)
    return X, (y - y.mean()) / y.std() + 0.3 + 0.5 * random.standard_normal(n_rows), random.uniform(0, 2, n_rows)


def excesses(model, X, targets):
    """How far each row is from having no loss, with the sign of the way that its score should move."""
    residuals = targets - X @ model.coef_.ravel() - model.intercept_
    if hasattr(model, "epsilon"):
        return residuals - np.clip(residuals, -model.epsilon, model.epsilon)
    return targets * np.maximum(targets * residuals, 0)


def objective(model, X, targets, weights):
    losses = np.abs(excesses(model, X, targets)) ** (2 if "squared" in model.loss else 1)
    return np.sum(model.coef_**2) / 2 + model.C * weights @ losses


def lower_bound(model, X, targets, weights):
    """The dual objective at the feasible multipliers that best explain the model. No plane can do better."""
    epsilon, slopes = getattr(model, "epsilon", 0), model.coef_.ravel()
    residuals, bounds = targets - X @ slopes - model.intercept_, model.C * weights
    sides = np.sign(residuals) if epsilon else targets
    on_edge = np.abs(np.abs(residuals) - epsilon) < 1e-6
    beta = np.where(on_edge, 0, np.sign(excesses(model, X, targets)) * bounds)
    edge = X[on_edge].toarray() if sparse.issparse(X) else X[on_edge]
    edge = np.column_stack([edge, np.full(len(edge), model.fit_intercept)])
    wanted = np.append(slopes - X.T @ beta, -beta.sum() * model.fit_intercept)
    found = np.linalg.lstsq(edge @ edge.T, edge @ wanted)[0]
    beta[on_edge] = sides[on_edge] * np.clip(found * sides[on_edge], 0, bounds[on_edge])
    assert not model.fit_intercept or abs(beta.sum()) < 1e-6 * np.abs(beta).sum()
    return targets @ beta - epsilon * np.abs(beta).sum() - np.sum((X.T @ beta) ** 2) / 2


def assert_the_default_tol_is_close(exact, X, y, weights):
    """The objective is within `tol` of its minimum for each unit of C Σ weight, and the planes nearly coincide."""
    rough = clone(exact).set_params(tol=1e-4).fit(X, y, weights)
    assert objective(rough, X, y, weights) - objective(exact, X, y, weights) < 1e-4 * exact.C * weights.sum()
    assert np.linalg.norm(rough.coef_ - exact.coef_) < 1e-2 * np.linalg.norm(exact.coef_)


def make(task, is_squared, **settings):
    if task == "classes":
        return ff.LinearSVC(loss="squared_" * is_squared + "hinge", **settings)
    return ff.LinearSVR(loss="squared_" * is_squared + "epsilon_insensitive", epsilon=0.2, **settings)


def every_problem(test):
    for name, values in {"task": ["classes", "values"], "shape": SHAPES, "C": [0.03, 10]}.items():
        test = pytest.mark.parametrize(name, values)(test)
    return pytest.mark.parametrize("fit_intercept", [True, False])(test)


@every_problem
def test_a_squared_loss_ends_with_no_gradient(task, shape, C, fit_intercept):
    X, y, weights = data(*SHAPES[shape])
    y = np.sign(y) if task == "classes" else y
    model = make(task, True, C=C, fit_intercept=fit_intercept, tol=1e-9).fit(X, y, weights)
    beta = 2 * C * weights * excesses(model, X, y)
    assert_allclose(model.coef_.ravel(), X.T @ beta, atol=1e-8 * C * len(y))
    assert abs(beta.sum() if fit_intercept else model.intercept_) < 1e-8 * C * len(y)
    assert_the_default_tol_is_close(model, X, y, weights)


@every_problem
def test_a_loss_with_a_corner_ends_with_no_duality_gap(task, shape, C, fit_intercept):
    X, y, weights = data(*SHAPES[shape])
    y = np.sign(y) if task == "classes" else y
    model = make(task, False, C=C, fit_intercept=fit_intercept, tol=1e-10).fit(X, y, weights)
    assert objective(model, X, y, weights) == pytest.approx(lower_bound(model, X, y, weights), rel=1e-6)
    assert_the_default_tol_is_close(model, X, y, weights)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_l1_penalty_meets_its_conditions(shape):
    X, y, _ = data(*SHAPES[shape])
    model = ff.LinearSVC("l1", C=0.5, tol=1e-8).fit(X, np.sign(y))
    beta, slopes = excesses(model, X, np.sign(y)), model.coef_[0]
    assert_allclose((X.T @ beta)[slopes != 0], np.sign(slopes[slopes != 0]), atol=1e-4)
    assert np.abs(X.T @ beta).max() < 1 + 1e-4 and abs(beta.sum()) < 1e-4


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_many_classes_agree_with_liblinear_where_there_is_no_intercept(loss):
    X, y = datasets.load_iris(return_X_y=True)
    settings = {"loss": loss, "fit_intercept": False, "tol": 1e-9, "max_iter": 10**6}
    ours, theirs = (library.LinearSVC(**settings, random_state=0).fit(X, y) for library in (ff, svm))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_class_weight_is_a_weight_on_its_rows():
    X, y = datasets.load_iris(return_X_y=True)
    expected = ff.LinearSVC().fit(X, y, np.where(y == 1, 5, 1)).coef_
    assert_allclose(ff.LinearSVC(class_weight={1: 5}).fit(X, y).coef_, expected)


@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
def test_attributes_have_the_shapes_of_scikit_learn(name):
    X, y, _ = data(*SHAPES["small"])
    ours, theirs = (getattr(library, name)(C=0.01, tol=0.1).fit(X, np.sign(y)) for library in (ff, svm))
    assert (ours.coef_.shape, ours.intercept_.shape) == (theirs.coef_.shape, theirs.intercept_.shape)


def test_the_linear_kernel_gives_the_same_planes():
    X, y, _ = data(*SHAPES["small"])
    by_kernel, plane = ff.SVC(kernel="linear", tol=1e-9).fit(X, y > 0), ff.LinearSVC(loss="hinge", tol=1e-10)
    assert_allclose(plane.fit(X, y > 0).decision_function(X), by_kernel.decision_function(X), atol=1e-6)
    assert plane.margin_ == pytest.approx(by_kernel.margin_)
    expected = ff.SVR(kernel="linear", tol=1e-9).fit(X, y).predict(X)
    assert_allclose(ff.LinearSVR(epsilon=0.1, tol=1e-10).fit(X, y).predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_columns_of_any_scale_converge(loss):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    assert ff.LinearSVC(loss=loss).fit(X, y).score(X, y) > 0.96


@pytest.mark.parametrize(("C", "unit"), [(1e-9, 1), (1, 1e-6), (1, 0)])
@pytest.mark.parametrize("shape", ["small", "tall", "sparse"])
def test_a_plane_held_flat_still_finds_its_intercept(C, unit, shape):
    X, y, _ = data(*SHAPES[shape])
    X, signs, skewed = X * unit, np.sign(y + 0.5), np.exp(y)
    assert ff.LinearSVC(C=C).fit(X, signs).intercept_ == pytest.approx(signs.mean(), abs=1e-3)
    assert ff.LinearSVC(C=C, loss="hinge").fit(X, signs).intercept_ == pytest.approx(1, abs=1e-3)
    assert np.mean(skewed < ff.LinearSVR(C=C).fit(X, skewed).intercept_) == pytest.approx(0.5, abs=0.01)


def test_a_stopped_fit_says_so():
    X, y, _ = data(*SHAPES["tall"])
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert ff.LinearSVC(loss="hinge", max_iter=2).fit(X, y > 0).n_iter_ == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"penalty": "l1", "loss": "hinge"}, "squared_hinge"), ({"C": 1e308}, "C=1e"), ({"multi_class": "x"}, "ovr")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ff.InputError, match=message):
        ff.LinearSVC(**settings).fit([[0], [1]], [0, 1])
