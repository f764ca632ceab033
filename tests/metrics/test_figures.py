import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import binomtest
from sklearn import metrics as peer

from fivefold.metrics.intervals import UndefinedError, wilson
from fivefold.metrics.registry import metrics_for

ORACLES = {
    "log_loss": lambda y, p, w: peer.log_loss(y, p, sample_weight=w),
    "accuracy": lambda y, p, w: peer.accuracy_score(y, p.argmax(1), sample_weight=w),
    "roc_auc": lambda y, p, w: np.mean([auc_by_pairs(y == k, p[:, k], w) for k in range(p.shape[1])]),
    "precision": lambda y, p, w: peer.precision_score(y, p.argmax(1), pos_label=0, sample_weight=w),
    "recall": lambda y, p, w: peer.recall_score(y, p.argmax(1), pos_label=0, sample_weight=w),
    "f1": lambda y, p, w: peer.f1_score(y, p.argmax(1), pos_label=0, sample_weight=w),
    "rmse": lambda y, f, w: peer.root_mean_squared_error(y, f, sample_weight=w),
    "mae": lambda y, f, w: peer.mean_absolute_error(y, f, sample_weight=w),
    "r2": lambda y, f, w: peer.r2_score(y, f, sample_weight=w),
}
CASES = [(task, name) for task in ("binary", "multiclass", "regression") for name in metrics_for(task)]


def auc_by_pairs(positive, scores, weights):
    wins = (np.sign(scores[positive, None] - scores[~positive]) + 1) / 2
    return np.average(wins, weights=np.outer(weights[positive], weights[~positive]))


def draw(task, n, random):
    """Targets, outputs with many ties, and weights."""
    weights = random.uniform(0.5, 2, n)
    if task == "regression":
        signal = random.normal(size=n)
        return signal + random.normal(size=n), signal[:, None], weights
    if task == "binary":
        positive = expit(random.integers(-3, 3, n) + 0.5)
        probabilities = np.column_stack([1 - positive, positive])
    else:
        probabilities = softmax(random.integers(0, 3, (n, 4)).astype(float), axis=1)
    return (random.random((n, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1), probabilities, weights


@pytest.mark.parametrize(("task", "name"), CASES)
def test_values_match_their_formulas_and_ignore_the_unit_of_weight(task, name):
    y, outputs, weights = draw(task, 150, np.random.default_rng(0))
    estimate = metrics_for(task)[name].estimate(y, outputs, weights, 0)
    assert estimate.value == pytest.approx(ORACLES[name](y, outputs, weights), rel=1e-12)
    assert estimate.low < estimate.value < estimate.high
    assert metrics_for(task)[name].estimate(y, outputs, weights * 1000, 0) == pytest.approx(estimate)


@pytest.mark.parametrize(("task", "name"), CASES)
def test_intervals_cover_the_truth_95_times_in_100(task, name):
    random, metric = np.random.default_rng(1), metrics_for(task)[name]
    truth = metric.estimate(*draw(task, 300_000, random), 1).value
    estimates = [metric.estimate(*draw(task, 200, random), 1) for _ in range(600)]
    assert 0.92 <= np.mean([low <= truth <= high for _, low, high in estimates]) <= 0.98


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_wilson(hits):
    assert wilson(hits / 20, 20)[1:] == pytest.approx(binomtest(hits, 20).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("scores", "area"), [([0, 1, 1, 1], 0.75), ([0, 0, 1e-10, 1e-10], 1.0)])
def test_auc_counts_ties_as_half_and_nothing_else_as_a_tie(scores, area):
    outputs = np.column_stack([1 - np.array(scores), scores])
    estimate = metrics_for("binary")["roc_auc"].estimate(np.array([0, 0, 1, 1]), outputs, np.ones(4), 1)
    assert estimate.value == area and estimate.low < 0.6


def test_undefined_figures_say_why():
    one_class = (np.zeros(3, int), np.tile([0.9, 0.1], (3, 1)), np.ones(3), 1)
    for name in ("roc_auc", "precision", "recall", "f1"):
        with pytest.raises(UndefinedError, match="class"):
            metrics_for("binary")[name].estimate(*one_class)
    with pytest.raises(UndefinedError, match="same in every row"):
        metrics_for("regression")["r2"].estimate(np.ones(3), np.zeros((3, 1)), np.ones(3), None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("y", [[1.0], [0.0, 0.0], [1e100, -1e100]])
def test_degenerate_rows_give_finite_intervals(y):
    estimate = metrics_for("regression")["rmse"].estimate(np.array(y), np.zeros((len(y), 1)), np.ones(len(y)), None)
    assert np.isfinite(estimate).all() and estimate.low <= abs(y[0]) <= estimate.high
