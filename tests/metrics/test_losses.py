"""Each loss against its formula, row by row; against peers; and against the learners that minimise it."""

import math

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose
from pytest import approx
from sklearn import metrics as peer

import fivefold as ff
from fivefold import metrics


def slow_mean(loss, rows, *columns):
    return math.fsum(w * loss(*row) for w, *row in zip(rows.w, *columns, strict=True)) / math.fsum(rows.w)


@pytest.mark.parametrize(
    ("name", "options", "loss"),
    [
        ("mean_squared_error", {}, lambda r: r * r),
        ("mean_absolute_error", {}, abs),
        ("huber_loss", {"delta": 0.7}, lambda r: r * r if abs(r) <= 0.7 else 2 * 0.7 * (abs(r) - 0.35)),
        ("huber_loss", {"delta": 0.7}, lambda r: 2 * scipy.special.huber(0.7, r)),
        ("epsilon_insensitive_loss", {"epsilon": 0.3}, lambda r: max(0, abs(r) - 0.3)),
        ("mean_pinball_loss", {"alpha": 0.8}, lambda r: 0.8 * r if r > 0 else -0.2 * r),
    ],
)
def test_regression_formulas(rows, name, options, loss):
    value = getattr(metrics, name)(rows.value, rows.predicted, **options, **rows.options)
    assert type(value) is float and value == approx(slow_mean(loss, rows, rows.value - rows.predicted), rel=1e-13)


def test_rmse_and_r2_formulas(rows):
    square = slow_mean(lambda y, f: (y - f) ** 2, rows, rows.value, rows.predicted)
    mean = slow_mean(float, rows, rows.value)
    variance = slow_mean(lambda y: (y - mean) ** 2, rows, rows.value)
    assert metrics.root_mean_squared_error(rows.value, rows.predicted, **rows.options) == approx(math.sqrt(square))
    assert metrics.r2_score(rows.value, rows.predicted, **rows.options) == approx(1 - square / variance)


@pytest.mark.parametrize(
    "name", ["mean_squared_error", "root_mean_squared_error", "mean_absolute_error", "r2_score", "mean_pinball_loss"]
)
@pytest.mark.parametrize("multioutput", ["uniform_average", "raw_values", [1, 3]])
def test_several_targets_as_in_scikit_learn(rows, name, multioutput):
    y, f = np.column_stack([rows.value, rows.f]), np.column_stack([rows.predicted, rows.p])
    ours, theirs = (getattr(side, name)(y, f, multioutput=multioutput, **rows.options) for side in (metrics, peer))
    assert_allclose(ours, theirs, rtol=1e-12)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_rmse_and_r2_hold_in_any_unit_and_far_from_the_origin(rows, unit):
    y, f = rows.value, rows.predicted
    assert metrics.root_mean_squared_error(y * unit, f * unit) / unit == approx(metrics.root_mean_squared_error(y, f))
    assert metrics.r2_score(y * unit, f * unit) == approx(metrics.r2_score(y, f))
    assert metrics.r2_score(y + 1e9, f + 1e9) == approx(metrics.r2_score(y, f), abs=1e-6)


def test_a_column_is_not_broadcast_against_a_vector():
    assert metrics.mean_squared_error([1, 2, 3], [[1], [2], [5]]) == approx(4 / 3)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("logistic_loss", lambda m: math.log(1 + math.exp(-m))),
        ("exponential_loss", lambda m: math.exp(-m)),
        ("hinge_loss", lambda m: max(0, 1 - m)),
        ("squared_hinge_loss", lambda m: max(0, 1 - m) ** 2),
        ("error_rate", lambda m: m < 0),
        ("accuracy_score", lambda m: m > 0),
    ],
)
@pytest.mark.parametrize("labels", [(-1, 1), (0, 1), (False, True), ("no", "yes"), ("否", "是"), (2.5, 7.5)])
def test_margin_formulas(rows, name, loss, labels):
    expected = slow_mean(loss, rows, (2 * rows.y - 1) * rows.f)
    assert getattr(metrics, name)([labels[y] for y in rows.y], rows.f, **rows.options) == approx(expected, rel=1e-13)


def test_the_positive_class_of_a_margin():
    assert metrics.hinge_loss(["a", "b"], [3, -3], pos_label="a") == 0
    assert metrics.hinge_loss(["a", "a"], [3, 3], labels=["a", "b"]) == 4
    assert (metrics.hinge_loss([1, 1], [3, 3]), metrics.hinge_loss([-1, -1], [3, 3])) == (0, 4)
    with pytest.raises(ff.InputError, match="only 'a', so name the positive class with pos_label"):
        metrics.hinge_loss(["a", "a"], [3, 3])


def test_error_rate_tells_scores_from_labels():
    assert metrics.error_rate([-1, 1, 1], [-3, 2, -5]) == approx(1 / 3)
    assert metrics.error_rate([-1, 1, 1], [0, 1, -1]) == approx(2 / 3)  # 0 may be a third class
    assert metrics.error_rate([0, 1, 1], [0, 2, 1]) == approx(1 / 3)
    with pytest.raises(ff.InputError, match=r"y_pred must hold labels.*threshold"):
        metrics.error_rate([0, 1], [0.2, 0.9])


def test_formulas_of_several_classes(rows):
    def surprise(y, scores):
        return -math.log(math.exp(scores[y]) / sum(map(math.exp, scores)))

    def brier(y, p):
        return sum((share - (label == y)) ** 2 for label, share in enumerate(p))

    def hinge(y, scores):
        return max(0, 1 - scores[y] + max(score for label, score in enumerate(scores) if label != y))

    y, options = rows.classes, rows.options
    assert metrics.cross_entropy(y, rows.logits, **options) == approx(slow_mean(surprise, rows, y, rows.logits))
    assert metrics.log_loss(y, rows.proba, **options) == approx(slow_mean(surprise, rows, y, rows.logits))
    assert metrics.brier_score_loss(y, rows.proba, **options) == approx(slow_mean(brier, rows, y, rows.proba))
    assert metrics.hinge_loss(y, rows.logits, **options) == approx(slow_mean(hinge, rows, y, rows.logits))
    assert_allclose(metrics.softmax(rows.logits), rows.proba)
    assert_allclose(metrics.softmax(rows.logits, axis=0), scipy.special.softmax(rows.logits, axis=0))


def test_losses_of_classes_as_in_scikit_learn(rows):
    sure = np.round(rows.p)
    for name, y, predicted in [
        *((name, rows.y, p) for name in ("log_loss", "brier_score_loss") for p in (rows.p, sure)),
        *((name, rows.classes, rows.proba) for name in ("log_loss", "brier_score_loss")),
        ("log_loss", np.eye(4)[rows.classes], rows.proba),
        ("hinge_loss", rows.y, rows.f),
        ("hinge_loss", rows.classes, rows.logits),
    ]:
        ours, theirs = (getattr(side, name)(y, predicted, **rows.options) for side in (metrics, peer))
        assert ours == approx(theirs, rel=1e-12)


def test_labels_name_the_columns_in_their_own_order():
    p = [[0.1, 0.2, 0.7], [0.5, 0.25, 0.25]]
    assert metrics.log_loss(["a", "c"], p, labels=["c", "b", "a"]) == approx(-math.log(0.7 * 0.5) / 2)
    assert metrics.log_loss([1, 1], [0.5, 0.25]) == approx(-math.log(0.125) / 2)
    assert metrics.brier_score_loss(["a", "b"], [1, 0], pos_label="a") == 0
    assert metrics.brier_score_loss(["a", "a"], [1, 1], pos_label="a", labels=["a", "b"]) == 0


@pytest.mark.parametrize("scale", [1, 10_000])
def test_two_class_cross_entropy_is_the_logistic_loss(rows, scale):
    f = rows.f * scale
    expected = approx(metrics.logistic_loss(rows.y, f, **rows.options), rel=1e-13)
    assert metrics.cross_entropy(rows.y, f, **rows.options) == expected
    assert metrics.cross_entropy(rows.y, np.column_stack([5 - f / 2, 5 + f / 2]), **rows.options) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("score", "loss"), [(-10_000, 10_000), (10_000, 0), (50, math.exp(-50)), (600, math.exp(-600))]
)
def test_logarithmic_losses_are_exact_at_extreme_scores(score, loss):
    assert metrics.logistic_loss([1, -1], [score, -score]) == approx(loss, rel=1e-14, abs=0)
    assert metrics.cross_entropy([1, 0], [[0, score], [score, 0]]) == approx(loss, rel=1e-14, abs=0)


@pytest.mark.filterwarnings("error")
def test_extreme_scores_raise_no_floating_point_warning():
    assert metrics.softmax([[10_000, -10_000, 10_000]]).tolist() == [[0.5, 0, 0.5]]
    assert metrics.exponential_loss([1, -1], [-10_000, 0]) == math.inf
    assert metrics.exponential_loss([1, -1], [-10_000, 0], sample_weight=[0, 1]) == 1


def test_cross_entropy_takes_soft_labels_and_notices_probabilities(rows):
    expected = -(rows.proba[::-1] * np.log(rows.proba)).sum(axis=1).mean()
    assert metrics.cross_entropy(rows.proba[::-1], rows.logits) == approx(expected)
    with pytest.warns(ff.FivefoldWarning, match="use log_loss"):
        metrics.cross_entropy(rows.classes, rows.proba)


def test_learners_report_the_losses_that_the_metrics_give(rows):
    X, weights, few = np.column_stack([rows.f, rows.predicted]), rows.options["sample_weight"], {"n_estimators": 5}
    for y in (rows.y, rows.classes):
        model = ff.GradientBoostingClassifier(**few).fit(X, y, weights)
        assert model.train_score_[-1] == approx(metrics.cross_entropy(y, model.decision_function(X), **rows.options))
        model = ff.LogisticRegression(C=np.inf).fit(X, y, weights)
        assert model.loss_curve_[-1] == approx(metrics.cross_entropy(y, model.decision_function(X), **rows.options))
    for loss, name in [("squared_error", "mean_squared_error"), ("quantile", "mean_pinball_loss")]:
        model = ff.GradientBoostingRegressor(loss=loss, alpha=0.5, **few).fit(X, rows.value, weights)
        assert model.train_score_[-1] == approx(getattr(metrics, name)(rows.value, model.predict(X), **rows.options))
