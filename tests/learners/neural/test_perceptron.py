import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff

VARIANTS = ["plain", "pocket", "averaged"]
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((300, 11)) * (RANDOM.random((300, 11)) < 0.6)
SIGNAL = X[:, 0] - X[:, 1] + 0.5 * RANDOM.standard_normal(300)
Y, THREE = (SIGNAL > 0.2).astype(int), np.digitize(SIGNAL, [-0.5, 0.5])


def textbook(n_epochs, rate=1.0, shrinkage=1.0):
    """The weights after every row, with the intercept last."""
    w, history = np.zeros(X.shape[1] + 1), []
    for row, sign in list(zip(np.column_stack([X, np.ones(len(X))]), 2 * Y - 1, strict=True)) * n_epochs:
        is_mistake = sign * (w @ row) <= 0
        w[:-1] *= shrinkage
        w += is_mistake * rate * sign * row
        history.append(w.copy())
    return np.array(history)


def plane(model):
    return np.append(model.coef_, model.intercept_)


def test_defaults_are_scikit_learns():
    assert linear_model.Perceptron().get_params().items() <= ff.Perceptron().get_params().items()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("alpha", [0.0, 0.01, 0.5])
def test_plain_is_the_last_weights_and_averaged_their_mean(form, alpha):
    history = textbook(3, 0.5, 1 - 0.5 * alpha)
    settings = {"shuffle": False, "max_iter": 3, "tol": None, "eta0": 0.5, "penalty": "l2", "alpha": alpha}
    assert_allclose(plane(ff.Perceptron(**settings).fit(form(X), Y)), history[-1], atol=1e-9)
    assert_allclose(plane(ff.Perceptron(**settings, variant="averaged").fit(form(X), Y)), history.mean(0), atol=1e-9)


@pytest.mark.parametrize("y", [Y, THREE], ids=["binary", "multiclass"])
@pytest.mark.parametrize(
    "settings", [{}, {"penalty": "l2", "alpha": 0.01}, {"fit_intercept": False}, {"eta0": 0.3}], ids=str
)
def test_unshuffled_it_equals_scikit_learns(y, settings):
    settings = settings | {"shuffle": False, "max_iter": 4, "tol": None}
    ours, theirs = (module.Perceptron(**settings).fit(X, y) for module in (ff, linear_model))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)


def test_a_class_weight_counts_on_both_sides_of_every_plane():
    weighted = ff.Perceptron().fit(X, THREE, sample_weight=np.where(THREE == 0, 3, 1))
    assert_array_equal(plane(ff.Perceptron(class_weight={0: 3}).fit(X, THREE)), plane(weighted))


def test_the_pocket_holds_weights_that_it_met_and_no_epoch_ends_better():
    history = textbook(20)
    errors = ((history[:, :-1] @ X.T + history[:, -1:] > 0) != Y).mean(axis=1)
    pocket = ff.Perceptron(variant="pocket", shuffle=False, max_iter=20, tol=None).fit(X, Y)
    assert np.abs(history - plane(pocket)).max(axis=1).min() < 1e-9
    assert (pocket.predict(X) != Y).mean() <= errors[len(X) - 1 :: len(X)].min() < errors[-1]


@pytest.mark.parametrize("variant", ["plain", "pocket"])
def test_separable_classes_are_separated(variant):
    rows = X[np.abs(X[:, 0] - X[:, 1] - 0.2) > 0.1]
    y = rows[:, 0] - rows[:, 1] > 0.2
    model = ff.Perceptron(variant=variant, tol=None, max_iter=200).fit(rows, y)
    assert model.score(rows, y) == 1 and model.loss_curve_[-1] == 0


@pytest.mark.parametrize("variant", VARIANTS)
def test_breast_cancer_with_the_defaults(variant):
    model = make_pipeline(StandardScaler(), ff.Perceptron(variant=variant))
    assert cross_val_score(model, *load_breast_cancer(return_X_y=True)).mean() > 0.94


def test_an_l1_penalty_silences_idle_columns():
    model = ff.Perceptron(penalty="l1", alpha=0.03, eta0=0.1, variant="averaged", max_iter=30, tol=None).fit(X, Y)
    free = ff.Perceptron(eta0=0.1, variant="averaged", max_iter=30, tol=None).fit(X, Y)
    assert np.abs(model.coef_[0, 2:]).sum() < 0.5 * np.abs(free.coef_[0, 2:]).sum()
    assert model.score(X, Y) > 0.8


@pytest.mark.parametrize("variant", ["plain", "averaged"])
def test_partial_fit_in_pieces_is_one_epoch_also_after_saving(variant, tmp_path):
    model = ff.Perceptron(variant=variant, shuffle=False)
    for rows in (slice(0, 1), slice(1, 100), slice(100, None)):
        ff.save(model.partial_fit(X[rows], THREE[rows], classes=[0, 1, 2]), tmp_path / "model.ffm")
        model = ff.load(tmp_path / "model.ffm")
    assert_allclose(
        plane(model), plane(ff.Perceptron(variant=variant, shuffle=False, max_iter=1, tol=None).fit(X, THREE))
    )


def test_a_warm_start_goes_on():
    model = ff.Perceptron(shuffle=False, max_iter=2, tol=None, warm_start=True)
    assert_allclose(plane(model.fit(X, Y).fit(X, Y)), textbook(4)[-1], atol=1e-9)


def test_early_stopping_holds_rows_out():
    model = ff.Perceptron(early_stopping=True, validation_fraction=0.2, variant="averaged").fit(X, Y)
    assert model.t_ - 1 == model.n_iter_ * 240
    assert model.n_iter_ < 50 and model.score(X, Y) > 0.8


def test_it_has_no_probabilities_and_predicts_the_highest_score():
    model = ff.Perceptron().fit(X, THREE)
    assert not hasattr(model, "predict_proba")
    assert_array_equal(model.predict(X), (X @ model.coef_.T + model.intercept_).argmax(axis=1))


def test_too_few_epochs_warn():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        ff.Perceptron(max_iter=2).fit(X, Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ff.Perceptron(variant="voted").fit(X, Y), "variant"),
        (lambda: ff.Perceptron().fit(X, 0 * Y), "one class"),
        (lambda: ff.Perceptron().fit(X * 1e300, Y), "too large"),
        (lambda: ff.Perceptron(class_weight="balanced").partial_fit(X, Y, classes=[0, 1]), "as a dict"),
        (lambda: ff.Perceptron().fit(X, Y).partial_fit(X, Y, classes=[0, 1, 2]), "not the same as before"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ff.InputError, match=message):
        call()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_given_start_is_scikit_learns(n_classes):
    y, shape = np.arange(len(X)) % n_classes, (1 if n_classes == 2 else n_classes, X.shape[1])
    ours, theirs = (
        learner(shuffle=False, max_iter=2, tol=None).fit(
            X, y, coef_init=np.ones(shape), intercept_init=np.ones(shape[0])
        )
        for learner in (ff.Perceptron, linear_model.Perceptron)
    )
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    with pytest.raises(ff.InputError, match="coef_init must have shape"):
        ff.Perceptron().fit(X, y, coef_init=[1, 2])
