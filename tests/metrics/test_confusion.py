import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn import metrics as peer

import fivefold as ff
from fivefold import metrics

RATES = {
    "precision_score": ({}, lambda tp, fp, fn, tn: tp / (tp + fp)),
    "recall_score": ({}, lambda tp, fp, fn, tn: tp / (tp + fn)),
    "true_positive_rate": ({}, lambda tp, fp, fn, tn: tp / (tp + fn)),
    "false_positive_rate": ({}, lambda tp, fp, fn, tn: fp / (fp + tn)),
    "f1_score": ({}, lambda tp, fp, fn, tn: 2 / ((tp + fp) / tp + (tp + fn) / tp)),
    "fbeta_score": ({"beta": 2}, lambda tp, fp, fn, tn: 5 / ((tp + fp) / tp + 4 * (tp + fn) / tp)),
}


def slow_counts(y, guess, w, label):
    cells = [(True, True), (False, True), (True, False), (False, False)]
    return [sum(c for a, b, c in zip(y, guess, w, strict=True) if (a == label, b == label) == cell) for cell in cells]


@pytest.mark.parametrize("name", RATES)
def test_rates_and_their_averages(rows, name):
    (options, formula), function = RATES[name], getattr(metrics, name)
    counts = np.array([slow_counts(rows.classes, rows.guess, rows.w, label) for label in range(4)])
    each = [formula(*one) for one in counts]
    expected = {
        None: each,
        "macro": np.mean(each),
        "weighted": np.average(each, weights=counts[:, 0] + counts[:, 2]),
        "micro": formula(*counts.sum(axis=0)),
    }
    for average, value in expected.items():
        assert_allclose(function(rows.classes, rows.guess, average=average, **options, **rows.options), value)
    words = np.array(["no", "yes"])
    for label, pos_label in [(1, None), (0, "no")]:
        value = function(words[rows.y], words[(rows.f > 0) * 1], pos_label=pos_label, **options, **rows.options)
        assert value == approx(formula(*slow_counts(rows.y, rows.f > 0, rows.w, label)))


@pytest.mark.parametrize("name", ["precision_score", "recall_score", "f1_score", "fbeta_score"])
@pytest.mark.parametrize("average", [None, "macro", "micro", "weighted"])
@pytest.mark.parametrize("labels", [None, [3, 1], [2], [0, 9, 1]])
@pytest.mark.parametrize("zero_division", [0, 1, np.nan])
def test_rates_as_in_scikit_learn(rows, name, average, labels, zero_division):
    options = RATES[name][0] | rows.options | {"average": average, "labels": labels, "zero_division": zero_division}
    ours, theirs = (getattr(side, name)(rows.classes, np.minimum(rows.guess, 2), **options) for side in (metrics, peer))
    assert_allclose(ours, theirs, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:of the labels 1, 2")
def test_the_label_one_is_positive_even_beside_two():
    assert metrics.recall_score([1, 1, 2], [1, 2, 2]) == peer.recall_score([1, 1, 2], [1, 2, 2]) == 0.5


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_the_matrix(rows, normalize):
    options = rows.options | {"normalize": normalize, "labels": [2, 0, 3, 1]}
    ours = metrics.confusion_matrix(rows.classes, rows.guess, **options)
    assert_allclose(ours, peer.confusion_matrix(rows.classes, rows.guess, **options))
    slow = [[rows.w[(rows.classes == a) & (rows.guess == b)].sum() for b in range(4)] for a in range(4)]
    assert_allclose(metrics.confusion_matrix(rows.classes, rows.guess, **rows.options), slow)


def test_rows_outside_the_labels_are_not_dropped_silently():
    with pytest.warns(ff.FivefoldWarning, match="labels lacks 'c'"):
        assert_array_equal(metrics.confusion_matrix(list("abc"), list("aac"), labels=["a", "b"]), [[1, 0], [1, 0]])


def test_balanced_accuracy_matthews_and_cost(rows):
    y, guess, w = rows.classes, rows.guess, rows.w
    recalls = [w[(y == label) & (guess == label)].sum() / w[y == label].sum() for label in range(4)]
    assert metrics.balanced_accuracy_score(y, guess, **rows.options) == approx(np.mean(recalls))
    a, b = (np.eye(4)[part] - np.average(np.eye(4)[part], axis=0, weights=w) for part in (y, guess))
    correlation = (w @ (a * b)).sum() / math.sqrt((w @ (a * a)).sum() * (w @ (b * b)).sum())
    assert metrics.matthews_corrcoef(y, guess, **rows.options) == approx(correlation)
    _, fp, fn, _ = slow_counts(rows.y, rows.f > 0, w, 1)
    assert metrics.mean_cost(rows.y, rows.f > 0, fn=20, fp=3, **rows.options) == approx((20 * fn + 3 * fp) / w.sum())
    for name, options in [
        ("matthews_corrcoef", {}),
        ("balanced_accuracy_score", {"adjusted": True}),
        ("accuracy_score", {}),
        ("accuracy_score", {"normalize": False}),
    ]:
        ours, theirs = (getattr(side, name)(y, guess, **options, **rows.options) for side in (metrics, peer))
        assert ours == approx(theirs)


def test_an_undefined_rate_within_an_average_counts_as_zero_and_says_so():
    with pytest.warns(metrics.UndefinedMetricWarning, match="predicted to be of class 'c', which counts as 0"):
        assert metrics.precision_score(list("abc"), list("abb"), average="macro") == 0.5
    with pytest.warns(metrics.UndefinedMetricWarning, match="class 'c'"):
        assert_array_equal(metrics.precision_score(list("abc"), list("abb"), average=None), [1, 0.5, np.nan])
