import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import fivefold as ff
from fivefold.core import deadline

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((600, 5))
VALUES = scale(X[:, 0] * X[:, 1] + X[:, 2] + 0.1 * RANDOM.standard_normal(600))
LABELS = np.digitize(VALUES, [-0.4, 0.4])


def classifier(**settings):
    small = {"hidden_layer_sizes": (24,), "max_iter": 20, "learning_rate_init": 0.02, "random_state": 0}
    return ff.MLPClassifier(**small | settings)


def regressor(**settings):
    return ff.MLPRegressor(**classifier().get_params() | settings)


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_defaults_are_scikit_learns(name):
    assert getattr(neural_network, name)().get_params().items() <= getattr(ff, name)().get_params().items()


@pytest.mark.parametrize(
    ("name", "y"),
    [("MLPClassifier", LABELS), ("MLPClassifier", LABELS > 0), ("MLPRegressor", VALUES)],
    ids=["multiclass", "binary", "regression"],
)
@pytest.mark.parametrize(
    "settings", [{}, {"solver": "sgd"}, {"solver": "sgd", "nesterovs_momentum": False, "activation": "tanh"}], ids=str
)
def test_from_the_same_start_it_takes_scikit_learns_steps(name, y, settings):
    settings = settings | {"hidden_layer_sizes": (9, 7), "alpha": 0.5, "learning_rate_init": 0.01, "batch_size": 50}
    settings |= {"shuffle": False, "warm_start": True, "max_iter": 1, "random_state": 0}
    theirs = getattr(neural_network, name)(**settings).fit(X, y)
    ours = getattr(ff, name)(**settings, average=False).fit(X, y)
    ours.coefs_, ours.intercepts_ = theirs.coefs_, theirs.intercepts_
    for model in (theirs, ours):
        model.set_params(max_iter=3).fit(X, y)
    for found, expected in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        assert_allclose(found, expected, atol=1e-4)
    assert_allclose(ours.loss_curve_[1:], theirs.loss_curve_[1:], rtol=0.02)  # our penalty is the epoch's last
    for attribute in ("n_layers_", "n_outputs_", "out_activation_", "t_"):
        assert getattr(ours, attribute) == getattr(theirs, attribute)


def test_breast_cancer_with_the_defaults():
    model = make_pipeline(StandardScaler(), ff.MLPClassifier(random_state=0))
    assert cross_val_score(model, *load_breast_cancer(return_X_y=True)).mean() > 0.96


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_every_solver_learns_a_product(solver):
    assert regressor(solver=solver, max_iter=150).fit(X[:400], VALUES[:400]).score(X[400:], VALUES[400:]) > 0.9


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 3e9), (1e-30, 0), (1e200, 0)])
def test_the_targets_unit_does_not_matter(factor, shift):
    predicted = regressor().fit(X, VALUES * factor + shift).predict(X)
    assert_allclose((predicted - shift) / factor, regressor().fit(X, VALUES).predict(X), atol=1e-3)


def test_targets_of_different_sizes_are_learnt_alike_and_a_constant_exactly():
    Y = np.column_stack([1e6 * VALUES, 1e-3 * X[:, 3], np.full(len(X), 0.1)])
    predicted = regressor(max_iter=60).fit(X, Y).predict(X)
    assert ((predicted - Y)[:, :2].std(axis=0) < 0.3 * Y[:, :2].std(axis=0)).all()
    assert_array_equal(predicted[:, 2], Y[:, 2])


def test_poisson_loss_recovers_a_rate():
    rate = 50 * np.exp(0.5 * X[:, 0])
    model = regressor(loss="poisson", hidden_layer_sizes=(), max_iter=200, tol=0)
    model.fit(X, np.random.default_rng(1).poisson(rate))
    assert_allclose(model.coefs_[0][:, 0], [0.5, 0, 0, 0, 0], atol=0.03)
    assert model.intercepts_[0] == pytest.approx(np.log(50), abs=0.03)


def test_coefficients_give_the_predictions_in_the_targets_unit():
    model = regressor().fit(X, 1000 * VALUES + 5000)
    (first, second), (first_biases, second_biases) = model.coefs_, model.intercepts_
    expected = (np.maximum(X @ first + first_biases, 0) @ second + second_biases)[:, 0]
    assert_allclose(model.predict(X), expected, atol=0.01)


def test_an_edit_of_the_coefficients_takes_effect_or_is_refused():
    model = regressor().fit(X, 1000 * VALUES + 5000)
    model.coefs_[1] = np.zeros((24, 1))
    model.intercepts_[1] = np.array([7.0])
    assert_allclose(model.predict(X), 7, atol=1e-3)
    assert type(pickle.loads(pickle.dumps(model.coefs_))) is list
    with pytest.raises(ValueError, match="read-only"):
        model.coefs_[0][0, 0] = 1
    with pytest.raises(ff.InputError, match="shapes"):
        model.coefs_[0] = np.zeros((2, 2))


def test_early_stopping_keeps_the_best_epoch():
    noisy = np.where(np.random.default_rng(1).random(len(X)) < 0.3, 1, LABELS)
    model = classifier(hidden_layer_sizes=(128,), early_stopping=True, max_iter=500, tol=0).fit(X, noisy)
    best = int(np.argmin(model.validation_score_))
    assert model.n_iter_ == len(model.loss_curve_) == len(model.validation_scores_) == best + 12
    assert model.best_validation_score_ == model.validation_scores_[best]
    stopped_there = clone(model).set_params(max_iter=best + 1).fit(X, noisy)
    assert_array_equal(model.predict_proba(X), stopped_there.predict_proba(X))
    assert_array_equal(ff.metrics.loss_curve(model).held_out, model.validation_score_)


def test_a_wild_cell_in_a_held_out_row_does_not_stop_the_fit():
    model = regressor(early_stopping=True, max_iter=200)
    untouched = clone(model).fit(X, VALUES)
    for row in range(len(X)):  # until one is held out: it then leaves the first epoch's loss alone
        wild = X.copy()
        wild[row, 4] = 1e4
        if clone(model).set_params(max_iter=1).fit(wild, VALUES).loss_ == untouched.loss_curve_[0]:
            break
    assert model.fit(wild, VALUES).score(X, VALUES) > 0.95
    assert model.best_validation_score_ > 0.8


def test_early_stopping_leaves_each_class_a_row_to_learn_from():
    y = np.append(np.zeros(30, int), 1)
    model = classifier(early_stopping=True, validation_fraction=0.9, max_iter=200).fit(np.eye(2)[y], y)
    assert_array_equal(model.predict(np.eye(2)), [0, 1])


@pytest.mark.parametrize("settings", [{"alpha": 10.0}, {"weight_decay": 2.0}], ids=str)
def test_penalties_shrink_the_weights(settings):
    free, held = (np.linalg.norm(regressor(**each).fit(X, VALUES).coefs_[0]) for each in ({}, settings))
    assert held < 0.7 * free


def test_dropout_hinders_learning_noise_by_heart():
    noise = np.random.default_rng(1).integers(0, 2, 150)
    free, held = (
        classifier(hidden_layer_sizes=(64, 64), max_iter=100, dropout=dropout).fit(X[:150], noise).score(X[:150], noise)
        for dropout in (0.0, 0.7)
    )
    assert free > 0.97 and held < 0.85


def test_schedules_of_the_learning_rate():
    constant, adaptive, falling = (
        regressor(solver="sgd", learning_rate=schedule, max_iter=1000, tol=1e-3).fit(X, VALUES)
        for schedule in ("constant", "adaptive", "invscaling")
    )
    assert adaptive.loss_curve_[: constant.n_iter_] == constant.loss_curve_
    assert constant.n_iter_ < adaptive.n_iter_ < 1000
    assert falling.loss_curve_[0] == constant.loss_curve_[0] and falling.loss_ > 2 * constant.loss_


def test_partial_fit_goes_on_as_fit_would_also_after_saving(tmp_path):
    model = classifier(shuffle=False)
    for _ in range(4):
        ff.save(model.partial_fit(X, LABELS, classes=[0, 1, 2]), tmp_path / "model.ffm")
        model = ff.load(tmp_path / "model.ffm")
    whole = classifier(shuffle=False, max_iter=4).fit(X, LABELS)
    assert model.loss_curve_ == whole.loss_curve_
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))


def test_partial_fit_may_start_with_one_row():
    labels, values = np.array(["a", "b", "c"])[LABELS], 1e4 * VALUES + 1e6
    by_class, by_value = classifier(), regressor()
    for rows in [slice(0, 1), *[slice(start, start + 50) for start in range(0, 600, 50)] * 15]:
        by_class.partial_fit(X[rows], labels[rows], classes=["c", "b", "a"])
        by_value.partial_fit(X[rows], values[rows])
    assert by_class.score(X, labels) > 0.85 and by_value.score(X, values) > 0.9


@pytest.mark.parametrize("n_rows", [150, 600])
def test_sparse_equals_dense(n_rows):
    cells, y = np.where(X > 0.3, X, 0)[:n_rows], LABELS[:n_rows]
    expected = classifier(early_stopping=True).fit(cells, y).predict_proba(cells)
    cells = sparse.csr_array(cells)
    assert_array_equal(classifier(early_stopping=True).fit(cells, y).predict_proba(cells), expected)


def test_a_weight_repeats_a_row_within_one_batch():
    counts = np.random.default_rng(1).integers(0, 4, 80)
    weighted = classifier().fit(X[:80], LABELS[:80], sample_weight=counts)
    repeated = classifier().fit(X[:80].repeat(counts, axis=0), LABELS[:80].repeat(counts))
    assert_array_equal(weighted.predict_proba(X), repeated.predict_proba(X))


def test_weights_set_the_odds():
    y = np.arange(1000) % 2
    model = classifier(max_iter=100).fit(np.zeros((1000, 1)), y, sample_weight=1 + 3 * y)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.8, abs=0.02)


def test_divergence_warns_and_leaves_a_finite_model():
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model = regressor(solver="sgd", learning_rate_init=100.0).fit(1e3 * X, VALUES)
    assert np.isfinite(model.predict(X)).all()


def test_too_few_epochs_warn_but_a_deadline_does_not(recwarn):
    with deadline.within(0):
        assert classifier().fit(X, LABELS).n_iter_ == 1
    assert not recwarn
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        classifier(max_iter=2).fit(X, LABELS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: classifier(hidden_layer_sizes=(5, 0)).fit(X, LABELS), "hidden_layer_sizes"),
        (lambda: classifier(hidden_layer_sizes=(10**6, 10**6)).fit(X, LABELS), "the limit is"),
        (lambda: classifier(dropout=1).fit(X, LABELS), "dropout"),
        (lambda: classifier(solver="lbfgs", dropout=0.1).fit(X, LABELS), "takes no dropout"),
        (lambda: classifier().fit(X * 1e30, LABELS), "standardise"),
        (lambda: classifier().fit(np.where(X > 3, np.nan, X), LABELS), "NaN"),
        (lambda: classifier().partial_fit(X, LABELS), "classes must be passed"),
        (lambda: classifier().partial_fit(X, LABELS, classes=[0, 1]), "not among the classes"),
        (lambda: classifier(early_stopping=True).partial_fit(X, LABELS, classes=[0, 1, 2]), "early_stopping"),
        (lambda: regressor(loss="poisson").fit(X, VALUES), "not negative"),
        (lambda: regressor().fit(X, VALUES).partial_fit(X, X), "5 targets"),
        (lambda: regressor().fit(X, VALUES).set_params(hidden_layer_sizes=3).partial_fit(X, VALUES), "cannot go on"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ff.InputError, match=message):
        call()


def test_a_damaged_network_is_refused():
    stored = classifier().fit(X, LABELS)._predictor
    first, second = stored.layers
    for damage in (
        {"layers": []},
        {"layers": [first, second[1:]]},
        {"layers": [first, second * np.nan]},
        {"layers": [first.astype(float), second]},
        {"activation": "swish"},
        {"link": "probit"},
        {"scales": np.ones(2)},
    ):
        with pytest.raises(ff.InputError):
            replace(stored, **damage)._check()


def test_the_portfolio_learns_a_curved_target_in_large_units():
    rows, y = make_friedman1(1500, noise=0.5, random_state=0)
    table = {f"x{index}": 1000 * column for index, column in enumerate(rows.T)} | {"price": 2e5 + 1e4 * y}
    network, plane = (ff.train(table, "price", models=name, trials=1, folds=3) for name in ("mlp", "linear"))
    assert network.leaderboard[0]["score"] < 0.5 * plane.leaderboard[0]["score"]


def test_the_portfolio_does_not_overfit_a_small_noisy_table():
    rows, y = load_diabetes(return_X_y=True)
    table = {f"x{index}": column for index, column in enumerate(rows.T)} | {"y": y}
    network, ridge = (ff.train(table, "y", models=name, trials=2) for name in ("mlp", "ridge"))
    assert network.leaderboard[0]["score"] < 1.05 * ridge.leaderboard[0]["score"]


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_an_untypical_batch_moves_predictions_only_by_learning(loss, first):
    y = np.column_stack([np.exp(VALUES / 2), 100 * (LABELS + 1)])
    model = getattr(regressor(loss=loss, average=False), first)(X, y)
    before, high = model.predict(X), VALUES > 0.5
    model.set_params(learning_rate_init=1e-12)
    assert_allclose(model.partial_fit(X[high], 3 * y[high]).predict(X), before, rtol=1e-3, atol=1e-3)


def test_a_held_out_constant_has_a_score():
    assert regressor(early_stopping=True).fit(X[:10], VALUES[:10]).best_validation_score_ == 0


@pytest.mark.parametrize("n_labels", [2, 3])
def test_several_labels_a_row(n_labels, tmp_path):
    y = X[:, :n_labels] > 0
    model = classifier(early_stopping=True).fit(X, sparse.csr_array(y))
    assert model.score(X, y) > 0.9 and model.best_validation_score_ > 0.8 and model.out_activation_ == "logistic"
    hidden = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
    chances = 1 / (1 + np.exp(-hidden @ model.coefs_[1] - model.intercepts_[1]))
    assert_allclose(model.predict_proba(X), chances, atol=1e-5)
    stepped = classifier(shuffle=False).partial_fit(X, y, classes=range(n_labels))
    ff.save(stepped, tmp_path / "model.ffm")
    stepped = ff.load(tmp_path / "model.ffm").partial_fit(X, y)
    assert_array_equal(stepped.predict_proba(X), classifier(shuffle=False, max_iter=2).fit(X, y).predict_proba(X))
    with pytest.raises(ff.InputError, match="a column for each"):
        stepped.partial_fit(X, y[:, 0])
    with pytest.raises(ff.InputError, match="0 or 1"):
        classifier().fit(X, 2 * y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("hidden", [(1,), (70, 5)])
def test_sparse_rows_are_predicted_with_the_bits_of_dense_ones(dtype, hidden):
    cells = (sparse.random_array((450, 700), density=0.02, rng=0).toarray() * np.tile([1, -1], 350)).astype(dtype)
    model = regressor(hidden_layer_sizes=hidden, activation="tanh", max_iter=2).fit(cells, VALUES[:450])
    cells[0], cells[1, 0], cells[-1] = 0, 1e30, 0
    assert_array_equal(model.predict(sparse.csr_array(cells)), model.predict(cells))
