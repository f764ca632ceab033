import math
from collections import Counter

import pytest
from pytest import approx
from sklearn.metrics import mutual_info_score

import fivefold as ff
from fivefold import metrics


def shares(labels, weights):
    totals = Counter()
    for label, weight in zip(labels, weights, strict=True):
        totals[label] += weight / sum(weights)
    return {label: share for label, share in totals.items() if share}


def entropy(labels, weights):
    return -sum(p * math.log2(p) for p in shares(labels, weights).values())


def test_formulas(rows):
    y, x, w, options = rows.classes, rows.f, rows.w, rows.options
    left = sum(share * entropy(y[x == value], w[x == value]) for value, share in shares(x, w).items())
    assert metrics.entropy(y, **options) == approx(entropy(y, w))
    assert metrics.joint_entropy(y, x, rows.y, **options) == approx(entropy(zip(y, x, rows.y, strict=True), w))
    assert metrics.conditional_entropy(y, x, **options) == approx(left)
    assert metrics.information_gain(y, x, **options) == approx(entropy(y, w) - left)
    assert metrics.gain_ratio(y, x, **options) == approx((entropy(y, w) - left) / entropy(x, w))
    assert metrics.gini(y, **options) == approx(1 - sum(p * p for p in shares(y, w).values()))
    assert metrics.information_gain(y, rows.guess) == approx(mutual_info_score(y, rows.guess) / math.log(2))


def test_the_extremes_are_exact():
    assert str(metrics.entropy(["a", "a"])) == "0.0" and metrics.entropy(range(8)) == 3
    assert metrics.information_gain([0, 0, 1, 1], [0, 1, 0, 1]) == 0
    assert metrics.conditional_entropy([0, 1, 1], ["a", "b", "c"]) == 0


@pytest.mark.parametrize(
    ("name", "gain"),
    [("时间", 0.108), ("方式", 0.143), ("天气", 0.141), ("课业", 0.381), ("疫情", 0.289), ("电视", 0.006)],
)
def test_the_dating_table_of_the_lectures(shared_data, name, gain):
    table = ff.read_table(shared_data / "special/dating.csv")
    assert metrics.entropy(table["约会"]) == approx(0.998, abs=0.001)
    assert metrics.information_gain(table["约会"], table[name]) == approx(gain, abs=0.001)
