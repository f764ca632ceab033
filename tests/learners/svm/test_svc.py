from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff
from fivefold.learners.svm.pairs import coupled_probabilities

pytestmark = pytest.mark.filterwarnings("error")

XOR = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array(["same", "same", "异", "异"])


def blobs(n_classes, n_rows=240, spread=1.0, seed=0):
    random = np.random.default_rng(seed)
    y = random.permutation(n_rows) % n_classes
    return np.eye(max(n_classes, 3))[y] * 2 + spread * random.standard_normal((n_rows, max(n_classes, 3))), y


@pytest.mark.parametrize("model", [ff.SVC(), ff.LinearSVC()], ids=repr)
def test_breast_cancer(model):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    assert cross_val_score(make_pipeline(StandardScaler(), model), X, y).mean() > 0.95


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_attributes_and_scores_are_those_of_scikit_learn(n_classes, kernel):
    X, y = blobs(n_classes)
    settings = {"kernel": kernel, "tol": 1e-8, "class_weight": {0: 2}, "break_ties": True}
    ours, theirs = ff.SVC(**settings).fit(X, y), svm.SVC(**settings).fit(X, y)
    for name in ("support_", "n_support_", "support_vectors_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    for name in ("dual_coef_", "intercept_", "class_weight_", *["coef_"] * (kernel == "linear")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3, strict=True)
    assert hasattr(ours, "coef_") == (kernel == "linear") and not hasattr(ours, "predict_proba")
    new = blobs(n_classes, seed=1)[0]
    assert_array_equal(ours.predict(new), theirs.predict(new))
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-3, strict=True)


@pytest.mark.parametrize("name", ["SVC", "SVR", "LinearSVC", "LinearSVR"])
def test_parameters_have_the_defaults_of_scikit_learn(name):
    theirs = getattr(svm, name)().get_params() | ({"probability": False} if name == "SVC" else {})
    assert getattr(ff, name)().get_params().items() >= theirs.items()


def test_the_hard_margin_of_three_points():
    model = ff.SVC(kernel="linear", C=np.inf).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    assert_allclose(model.coef_, [[0.5, 0.5]])
    assert_allclose(model.intercept_, [-2])
    assert_array_equal(model.support_, [2, 0])
    assert_allclose(model.dual_coef_, [[-0.25, 0.25]])
    assert model.margin_ == pytest.approx(np.sqrt(2))


@pytest.mark.parametrize("gap", [1, 1e-2, 1e-4])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_hard_margin_is_half_the_gap(gap, unit):
    X = np.random.default_rng(0).standard_normal((700, 3))
    X[:2] = [[1e-300, 0, 0], [-1e-300, 0, 0]]
    signs = np.sign(X[:, 0])
    X[:, 0] += signs * gap / 2
    model = ff.SVC(kernel="linear", C=np.inf).fit(X * unit, signs)
    assert model.margin_ == pytest.approx(unit * gap / 2, rel=2e-3)
    assert (signs * model.decision_function(X * unit)).min() > 1 - 2e-3


@pytest.mark.parametrize("settings", [{"kernel": "rbf"}, {"kernel": "poly", "degree": 2, "coef0": 1}])
def test_a_kernel_separates_xor(settings):
    model = ff.SVC(C=np.inf, tol=1e-9, **settings).fit(*XOR)
    assert_allclose(model.decision_function(XOR[0]), [-1, -1, 1, 1])


def test_the_hard_margin_fits_noise_with_a_narrow_kernel():
    X, y = blobs(3, 600)
    assert ff.SVC(C=np.inf, gamma=3).fit(X, y).score(X, y) == 1


def test_the_hard_margin_separates_breast_cancer():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model = make_pipeline(StandardScaler(), ff.SVC(kernel="linear", C=np.inf)).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() == pytest.approx(1, abs=2e-3)


def test_the_hard_margin_names_the_classes_that_it_cannot_separate():
    with pytest.raises(ff.InputError, match=r"'same' and '异' cannot be separated with the linear kernel.*finite C"):
        ff.SVC(kernel="linear", C=np.inf).fit(*XOR)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "precomputed"])
@pytest.mark.parametrize("n_rows", [20, 600])
def test_the_hard_margin_refuses_one_row_with_both_labels(kernel, n_rows):
    X, y = blobs(2, n_rows, spread=0.2)
    X, y = np.vstack([X, X[:1]]), np.append(y, 1 - y[0])
    with pytest.raises(ff.InputError, match="cannot be separated"):
        ff.SVC(kernel=kernel, C=np.inf).fit(rbf_kernel(X) if kernel == "precomputed" else X, y)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_the_hard_margin_refuses_overlapping_classes(kernel):
    with pytest.raises(ff.InputError, match="cannot be separated"):
        ff.SVC(kernel=kernel, C=np.inf).fit(*blobs(3, 3000))


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("n_rows", [8, 30])
def test_predict_is_the_arg_max_of_predict_proba_on_small_overlapping_classes(n_classes, n_rows):
    for seed in range(5):
        X, y = blobs(n_classes, n_rows, spread=3, seed=seed)
        model = ff.SVC(probability=True, random_state=seed).fit(X, y)
        new = np.vstack([X, blobs(n_classes, 500, spread=3)[0]])
        probabilities = model.predict_proba(new)
        assert_array_equal(model.predict(new), probabilities.argmax(axis=1))
        assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_nearly_as_good_as_the_true_ones(n_classes):
    model = ff.SVC(kernel="linear", probability=True, random_state=0).fit(*blobs(n_classes, 800))
    X, y = blobs(n_classes, 5000, seed=1)
    odds = np.exp(2 * X[:, :n_classes])
    assert log_loss(y, model.predict_proba(X)) < 1.05 * log_loss(y, odds / odds.sum(axis=1, keepdims=True))


def test_probabilities_follow_platts_sigmoid():
    X, y = blobs(2)
    model = ff.SVC(probability=True, random_state=0).fit(X, y)
    expected = 1 / (1 + np.exp(model.probA_ * model.decision_function(X) - model.probB_))
    assert_allclose(model.predict_proba(X)[:, 1], expected)


def test_coupling_recovers_probabilities_whose_pairs_agree():
    truth = np.random.default_rng(0).dirichlet(np.ones(5), 50)
    first, second = np.triu_indices(5, 1)
    assert_allclose(coupled_probabilities(np.log(truth[:, first] / truth[:, second]), 5), truth)


def test_a_precomputed_kernel_gives_the_same_model_and_can_be_split_and_saved(tmp_path):
    X, y = blobs(3)
    K, settings = rbf_kernel(X, gamma=0.3), {"tol": 1e-9, "probability": True, "random_state": 0}
    given, computed = ff.SVC(kernel="precomputed", **settings), ff.SVC(gamma=0.3, **settings)
    assert_array_equal(cross_val_score(given, K, y, cv=2), cross_val_score(computed, X, y, cv=2))
    ff.save(given.fit(K, y), tmp_path / "m.ffm")
    assert_allclose(ff.load(tmp_path / "m.ffm").predict_proba(K), computed.fit(X, y).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(("columns", "message"), [(slice(10), "square"), (slice(None, None, -1), "symmetric")])
def test_a_matrix_that_is_no_kernel_is_refused(columns, message):
    X, y = blobs(2)
    with pytest.raises(ff.InputError, match=message):
        ff.SVC(kernel="precomputed").fit(rbf_kernel(X)[:, columns], y)


def test_support_counts_rows_of_no_weight_and_a_class_of_none_never_wins():
    X, y = blobs(3)
    weights = (y != 1) & (np.arange(len(y)) > 20)
    model, alone = ff.SVC().fit(X, y, weights), ff.SVC().fit(X[weights], y[weights])
    assert_array_equal(model.support_, np.flatnonzero(weights)[alone.support_])
    assert_array_equal(model.predict(X), alone.predict(X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_kernel_function_gives_the_same_model_from_blocks(container, tmp_path):
    X, y = datasets.make_blobs(900, centers=3, cluster_std=3, random_state=0)
    sizes = []

    def kernel(left, right):
        sizes.append(left.shape[0] * right.shape[0])
        return rbf_kernel(left, right, gamma=0.1)

    for learner, settings, method in [
        (ff.SVR, {}, "predict"),
        (ff.SVC, {"probability": True, "random_state": 0}, "predict_proba"),
    ]:
        own = learner(kernel=kernel, tol=1e-7, **settings).fit(container(X), y)
        expected = getattr(learner(gamma=0.1, tol=1e-7, **settings).fit(X, y), method)(X)
        assert_allclose(getattr(own, method)(container(X)), expected, atol=1e-4)
    assert max(sizes) < len(X) ** 2 / 2
    with pytest.raises(ff.InputError, match="cannot hold a function"):
        ff.save(own, tmp_path / "model.ffm")


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda a, b: np.sum(a * b), "each pair of rows"),
        (lambda a, b: np.log(a @ b.T - 1e9), "NaN"),
        (lambda a, b: a @ np.abs(b).T + a[:, :1], "symmetric"),
    ],
)
def test_a_function_that_is_no_kernel_is_refused(kernel, message):
    with pytest.raises(ff.InputError, match=message):
        ff.SVC(kernel=kernel).fit(*blobs(2))


def test_sparse_rows_are_taken():
    X, y = blobs(3)
    X = np.maximum(X, 0)
    scores = ff.SVC().fit(sparse.csr_array(X), y).decision_function(sparse.csr_array(X))
    assert_array_equal(scores, ff.SVC().fit(X, y).decision_function(X))


def test_a_far_column_does_not_spoil_the_default_gamma():
    X, y = blobs(2)
    X[:, 0] += 1.7e9
    assert ff.SVC().fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("learner", [ff.SVR, ff.LinearSVR])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_scaled_target_suits_any_unit(learner, unit):
    X, y = blobs(3)
    model = learner(scale_target=True, epsilon=0.1, tol=1e-9)
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, (y + 100) * unit).predict(X) / unit - 100, expected, atol=1e-6)


def test_a_tube_that_holds_every_target_needs_no_vector():
    X, y = blobs(3)
    model = ff.SVR(epsilon=5).fit(X, y)
    assert len(model.support_) == 0 and model.margin_ == np.inf
    assert_allclose(model.predict(X), 1)


@pytest.mark.parametrize(
    "damage",
    [
        {"kernel": "linear"},
        {"kernel": "cubic"},
        {"degree": 10**9},
        {"gamma": np.nan},
        {"counts": np.array([1, 1, 1], np.int32)},
        {"vectors": np.zeros((1, 3))},
        {"coefficients": np.zeros((1, 1))},
        {"intercepts": np.full(3, np.inf)},
        {"sigmoids": np.zeros((2, 1))},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_step_is_refused(damage):
    step = ff.SVC().fit(*blobs(3))._predictor
    step._check()
    with pytest.raises(ff.InputError):
        replace(step, **damage)._check()
