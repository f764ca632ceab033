"""What each chart draws, against the metrics."""

import numpy as np
import pytest
from scipy.stats import binomtest

import fivefold as ff
from fivefold import metrics, plot
from fivefold.report.thinning import thinned

random = np.random.default_rng(0)
P = random.random(300).round(2)  # with ties
Y = np.where(random.random(300) < P, "yes", "no")
W = random.integers(0, 4, 300).astype(float)
CLASSES = random.integers(4, size=300)
PROBA = metrics.softmax(random.normal(size=(300, 4)) + 2 * np.eye(4)[CLASSES])
X = random.normal(size=(300, 3))
TARGET = X[:, 0] + X[:, 1] ** 2


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def line(figure, start):
    (found,) = (one for one in figure.axes[0].lines if one.get_label().startswith(start))
    return found.get_xydata().T


def worded(metric, *arguments, **options):
    low, high = metrics.confidence_interval(metric, *arguments, **options)
    return f"{metric(*arguments, **options):.3f} ({low:.3f} to {high:.3f})"


@pytest.mark.parametrize("options", [{}, {"sample_weight": W}, {"pos_label": "no"}])
def test_roc_is_the_metric(options):
    figure = plot.roc_curve(Y, P, **options)
    np.testing.assert_allclose(line(figure, "AUC"), metrics.roc_curve(Y, P, **options)[:2])
    assert legend(figure)[0] == f"AUC {worded(metrics.roc_auc_score, Y, P, **options)}"
    assert f"positive class: {options.get('pos_label', 'yes')}" in figure.axes[0].get_title()


def test_columns_follow_labels():
    expected = line(plot.roc_curve(Y, P), "AUC")
    np.testing.assert_array_equal(line(plot.roc_curve(Y, np.c_[1 - P, P]), "AUC"), expected)
    swapped = plot.roc_curve(Y, np.c_[P, 1 - P], labels=["yes", "no"], pos_label="yes")
    np.testing.assert_array_equal(line(swapped, "AUC"), expected)
    one = plot.roc_curve(CLASSES, PROBA, pos_label=2)
    np.testing.assert_allclose(line(one, "AUC"), metrics.roc_curve(CLASSES == 2, PROBA[:, 2])[:2])


def test_precision_recall_has_the_area_the_break_even_point_and_chance():
    figure = plot.precision_recall_curve(Y, P, sample_weight=W)
    recall, precision = line(figure, "AP")
    assert np.diff(recall) @ precision[1:] == pytest.approx(metrics.average_precision_score(Y, P, sample_weight=W))
    even = metrics.break_even_point(Y, P, sample_weight=W)
    assert [[even, even]] in [one.get_xydata().tolist() for one in figure.axes[0].lines]
    assert legend(figure)[0].startswith(f"AP {worded(metrics.average_precision_score, Y, P, sample_weight=W)}")
    np.testing.assert_allclose(line(figure, "chance")[1], np.average(Y == "yes", weights=W))


@pytest.mark.parametrize(
    ("chart", "metric"),
    [(plot.roc_curve, metrics.roc_auc_score), (plot.precision_recall_curve, metrics.average_precision_score)],
)
def test_many_classes_give_a_curve_each_or_a_mean_for_each_model(chart, metric):
    for code, value in enumerate(metric(CLASSES, PROBA, average=None)):
        assert f"{value:.3f} (" in legend(chart(CLASSES, PROBA))[code]
    figure = chart(CLASSES, {"a": PROBA, "b": PROBA[::-1]})
    assert worded(metric, CLASSES, PROBA) in legend(figure)[0]
    x, y = line(figure, "a:")
    assert np.trapezoid(y, x) == pytest.approx(metric(CLASSES, PROBA), abs=0.002)


def test_of_a_crowd_the_worst_classes_and_the_best_models_are_named():
    y, scores = np.arange(600) % 60, np.random.default_rng(1).random((600, 60))
    rows = legend(plot.roc_curve(y, scores))
    worst = np.sort(np.argsort(metrics.roc_auc_score(y, scores, average=None))[:10])
    assert [row.split(":")[0] for row in rows] == [*(f"class {code}" for code in worst), "50 more", "chance"]
    models = {f"m{noise}": P + noise * X[:, 0] / 10 for noise in range(12, -1, -1)}
    assert any(row.startswith("m0:") for row in legend(plot.roc_curve(Y, models)))
    assert "50 more" in legend(plot.calibration_curve(y, metrics.softmax(scores)))[10]


@pytest.mark.parametrize("scores", [[0.1, 0.2], [[0.9, 0.1], [0.8, 0.2]], np.eye(2, 3)])
@pytest.mark.parametrize("label", [0, 1, "no"])
def test_one_class_is_said_on_the_chart(label, scores):
    (message,) = plot.roc_curve([label] * 2, scores).axes[0].texts
    assert message.get_text() == "AUC is undefined, because the rows hold only one class"


def test_other_undefined_figures_are_said():
    assert "AP is undefined" in plot.precision_recall_curve([0, 0], [0.1, 0.2]).axes[0].texts[0].get_text()
    assert "the rows hold only one class" in legend(plot.precision_recall_curve([1, 1], [0.1, 0.2]))
    assert "the rows hold only one class" in legend(plot.calibration_curve([1, 1], [0.1, 0.2]))
    absent = plot.roc_curve(CLASSES, PROBA @ np.eye(4, 5), labels=range(5))
    assert "class 4: AUC is undefined, with no rows" in legend(absent)


@pytest.mark.parametrize("options", [{}, {"n_bins": 8, "strategy": "quantile", "sample_weight": W}])
def test_calibration_is_the_metric(options):
    drawn = line(plot.calibration_curve(Y, P, **options), "Brier")
    np.testing.assert_allclose(drawn[::-1], metrics.calibration_curve(Y, P, **options))


def test_calibration_has_wilson_intervals_and_a_histogram():
    figure = plot.calibration_curve(Y, P)
    first = Y[P <= 0.2] == "yes"
    expected = binomtest(first.sum(), len(first)).proportion_ci(method="wilson")
    np.testing.assert_allclose(figure.axes[0].collections[0].get_segments()[0][:, 1], expected)
    heights, edges, floor = figure.axes[0].patches[0].get_data()
    counts = np.histogram(P, edges)[0]
    np.testing.assert_allclose(((heights - floor) / (heights - floor).max()) ** 2, counts / counts.max())
    assert legend(figure)[0] == f"Brier score {worded(metrics.brier_score_loss, Y, P)}"


def test_models_of_many_classes_are_calibrated_on_their_likeliest_class():
    drawn = line(plot.calibration_curve(CLASSES, {"a": PROBA, "b": PROBA[::-1]}), "a:")
    np.testing.assert_allclose(drawn[::-1], metrics.calibration_curve(PROBA.argmax(1) == CLASSES, PROBA.max(1)))


@pytest.mark.parametrize("options", [{}, {"sample_weight": W, "labels": [3, 1, 2, 0]}, {"normalize": "pred"}])
def test_confusion_is_the_metric(options):
    models = {"a": PROBA.argmax(1), "b": CLASSES[::-1]}
    for ax, guesses in zip(plot.confusion_matrix(CLASSES, models, **options).axes, models.values(), strict=True):
        cells = np.reshape([float(text.get_text()) for text in ax.texts], (4, 4))
        np.testing.assert_allclose(cells, metrics.confusion_matrix(CLASSES, guesses, **options), atol=0.0051)
        assert [int(tick.get_text()) for tick in ax.get_yticklabels()] == options.get("labels", [0, 1, 2, 3])


def test_of_hundreds_of_classes_the_most_confused_are_drawn():
    y = np.arange(900) % 300
    ax = plot.confusion_matrix(y, np.where(y == 250, 170, y)).axes[0]
    assert {"170", "250"} < {tick.get_text() for tick in ax.get_xticklabels()} and len(ax.texts) == 400
    assert "20 most confused of 300" in ax.get_title()


def test_residuals_leave_out_rows_of_no_weight():
    figure = plot.residuals(TARGET, X[:, 0], sample_weight=W)
    np.testing.assert_allclose(figure.axes[0].collections[0].get_offsets(), np.c_[X[:, 0], TARGET - X[:, 0]][W > 0])
    assert f"RMSE {metrics.root_mean_squared_error(TARGET, X[:, 0], sample_weight=W):.2f}" in legend(figure)[0]
    np.testing.assert_allclose(line(plot.residuals(TARGET, TARGET - 2), "RMSE")[1], 2)


def test_many_rows_give_few_points():
    rows = np.random.default_rng(2).random((2, 100_000))
    x, y = line(plot.roc_curve(rows[0] < rows[1], rows[1]), "AUC")
    assert len(x) <= 2004
    assert np.trapezoid(y, x) == pytest.approx(metrics.roc_auc_score(rows[0] < rows[1], rows[1]), abs=1e-4)
    for predicted in (rows[1], np.zeros(100_000)):
        assert plot.residuals(rows[0], predicted).axes[0].collections[0].get_array().sum() == 100_000


def test_thinning_keeps_the_ends_and_spikes():
    y = np.zeros(50_000)
    y[[1234, 40_001]] = 5, -7
    x, kept = thinned(np.arange(50_000.0), y)
    assert {0, 1234, 40_001, 49_999} < set(x) and kept.sum() == -2


def test_learning_curve_takes_an_estimator_or_a_result():
    curve = metrics.learning_curve(ff.Ridge(), X, TARGET, cv=3, scoring="rmse")
    for figure in (
        plot.learning_curve(ff.Ridge(), X, TARGET, cv=3, scoring="rmse"),
        plot.learning_curve(curve, scoring="rmse"),
    ):
        np.testing.assert_allclose(line(figure, "held out"), [curve.train_sizes, curve.test_scores.mean(1)])
        np.testing.assert_allclose(figure.axes[0].lines[1].get_ydata(), curve.train_scores.mean(1))
        assert figure.axes[0].get_ylabel() == "rmse"
    curve.test_scores[-1, 0] = np.nan
    assert legend(plot.learning_curve(curve))[0] == "held out undefined at 1 of 5 sizes"


def test_loss_curve_draws_both_losses_and_the_verdict():
    model = ff.GradientBoostingRegressor(early_stopping=True, random_state=0).fit(X, TARGET)
    held_out, training, best = plot.loss_curve(model).axes[0].lines[:3]
    np.testing.assert_allclose(held_out.get_ydata(), model.validation_score_)
    np.testing.assert_allclose(training.get_ydata(), model.train_score_)
    assert best.get_xdata() == model.validation_score_.argmin() + 1
    figure = plot.loss_curve({"wild": [1, 1e9, np.inf], "slow": [3, 2, 1]})
    assert [row.split(",")[0] for row in legend(figure)] == ["wild: diverged", "slow: not converged"]
    assert figure.axes[0].get_yscale() == "log"


def test_surrogates_follow_their_formulas_and_bound_the_error():
    figure = plot.surrogate_losses()
    m = line(figure, "hinge")[0]
    hinge = np.maximum(0, 1 - m)
    formulas = {"logistic, in bits": np.log2(1 + np.exp(-m)), "exp": np.exp(-m), "hinge": hinge, "squared": hinge**2}
    for name, expected in formulas.items():
        np.testing.assert_allclose(line(figure, name)[1], expected)
        assert (line(figure, name)[1] >= (m <= 0) - 1e-12).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.roc_curve(Y, P[1:]), "y_score has 299 rows"),
        (lambda: plot.roc_curve(Y, {"a": P, "b": P * np.nan}), r"y_score\['b'\] holds NaN"),
        (lambda: plot.roc_curve(Y, {}), "y_score is an empty dict"),
        (lambda: plot.roc_curve(Y, {"a": P}, name="b"), "name is for one model"),
        (lambda: plot.roc_curve(Y, P, pos_label="maybe"), "pos_label"),
        (lambda: plot.roc_curve(CLASSES, PROBA, pos_label=9), "pos_label"),
        (lambda: plot.roc_curve(CLASSES, P), "y_score is for 2 classes"),
        (lambda: plot.roc_curve(CLASSES, {"a": PROBA, "b": P}), r"y_score\['b'\] is for 2 classes"),
        (lambda: plot.roc_curve(Y, P, ax="left"), "ax must be"),
        (lambda: plot.precision_recall_curve(Y, P, sample_weight=-W), "sample_weight"),
        (lambda: plot.calibration_curve(Y, P * 2), "y_prob must hold probabilities"),
        (lambda: plot.calibration_curve(Y, P, n_bins=0), "n_bins"),
        (lambda: plot.confusion_matrix(CLASSES, {"a": P}), r"y_pred\['a'\] must hold labels"),
        (lambda: plot.confusion_matrix(Y, dict.fromkeys(range(13), Y)), "y_pred holds 13 models"),
        (lambda: plot.confusion_matrix(Y, Y, normalize=True), "normalize"),
        (lambda: plot.residuals(TARGET, Y), "y_pred must hold numbers"),
        (lambda: plot.learning_curve(ff.Ridge()), "X and y are needed"),
        (lambda: plot.learning_curve([1, 2]), "estimator must be"),
        (lambda: plot.loss_curve({"a": ff.Ridge()}), r"estimator\['a'\]: this Ridge"),
        (lambda: plot.surrogate_losses(limit=0), "limit"),
    ],
)
def test_bad_input_names_its_argument(call, message):
    with pytest.raises(ff.InputError, match=message):
        call()
