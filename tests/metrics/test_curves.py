from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn import calibration
from sklearn import metrics as peer

from fivefold import metrics
from fivefold.metrics import _auc


def auc_by_pairs(positive, scores, w):
    wins = (scores[positive, None] > scores[~positive]) + (scores[positive, None] == scores[~positive]) / 2
    return np.average(wins, weights=np.outer(w[positive], w[~positive]))


def test_auc_counts_pairs(rows):
    expected = auc_by_pairs(rows.y == 1, rows.f, rows.w)
    assert metrics.roc_auc_score(rows.y, rows.f, **rows.options) == approx(expected, rel=1e-13)
    assert metrics.roc_auc_score(rows.y, -rows.f, pos_label=0, **rows.options) == approx(expected, rel=1e-13)
    for pos_label in (0, 1):
        both = np.column_stack([1 - rows.p, rows.p])
        assert metrics.roc_auc_score(rows.y, both, pos_label=pos_label, **rows.options) == approx(expected)


def test_auc_of_several_classes(rows):
    y, p, w = rows.classes, rows.proba, rows.w
    against_rest = [auc_by_pairs(y == k, p[:, k], w) for k in range(4)]
    assert_allclose(metrics.roc_auc_score(y, p, average=None, **rows.options), against_rest)
    pairs = [(a, np.isin(y, (a, b))) for a, b in permutations(range(4), 2)]
    by_pairs = np.mean([auc_by_pairs(y[some] == a, p[some, a], w[some]) for a, some in pairs])
    assert metrics.roc_auc_score(y, p, multi_class="ovo", **rows.options) == approx(by_pairs)
    cases = [{"multi_class": "ovr", "average": average} | rows.options for average in ("macro", "weighted", "micro")]
    for options in [*cases, {"multi_class": "ovo", "average": "weighted"}]:
        assert metrics.roc_auc_score(y, p, **options) == approx(peer.roc_auc_score(y, p, **options))


def test_an_absent_class_is_left_out_of_the_mean_and_named(rows):
    some = rows.classes != 2
    y, p = rows.classes[some], rows.proba[some]
    with pytest.warns(metrics.UndefinedMetricWarning, match="no row is of class 2"):
        value = metrics.roc_auc_score(y, p, labels=range(4))
    assert value == approx(np.mean([peer.roc_auc_score(y == k, p[:, k]) for k in (0, 1, 3)]))


@pytest.mark.parametrize(("scores", "area"), [([0, 1, 1, 1], 0.75), ([0, 0, 1e-10, 1e-10], 1.0)])
@pytest.mark.parametrize("weights", [None, [1, 1, 2, 2]])
def test_auc_counts_ties_as_half_and_nothing_else_as_a_tie(scores, area, weights):
    assert metrics.roc_auc_score([0, 0, 1, 1], scores, sample_weight=weights) == area


@pytest.mark.parametrize("seed", range(40))
def test_auc_in_pieces_on_any_threads(seed, monkeypatch):
    random = np.random.default_rng(seed)
    n = random.integers(2, 200)
    y = np.append(random.random(n - 2) < random.choice([0.02, 0.5, 0.98]), [False, True])
    scores = random.choice([-np.inf, -0.0, 0.0, np.inf, *random.normal(size=random.choice([1, 300]))], n)
    monkeypatch.setattr(_auc, "_FEWEST_ROWS_FOR_THREADS", 0)
    for cores in (1, 2, 5):
        monkeypatch.setattr(_auc, "usable_cores", lambda cores=cores: cores)
        assert metrics.roc_auc_score(y, scores) == auc_by_pairs(y, scores, np.ones(n))


def test_the_curves_count_the_rows_at_or_above_each_threshold(rows):
    def flagged(thresholds, label):
        return np.array([rows.w[(rows.f >= t) & (rows.y == label)].sum() for t in thresholds])

    false_rate, true_rate, thresholds = metrics.roc_curve(rows.y, rows.f, drop_intermediate=False, **rows.options)
    assert_allclose(true_rate, flagged(thresholds, 1) / rows.w[rows.y == 1].sum())
    assert_allclose(false_rate, flagged(thresholds, 0) / rows.w[rows.y == 0].sum())
    precision, recall, thresholds = metrics.precision_recall_curve(rows.y, rows.f, **rows.options)
    assert_allclose(precision[:-1], flagged(thresholds, 1) / (flagged(thresholds, 0) + flagged(thresholds, 1)))
    assert_allclose(recall[:-1], flagged(thresholds, 1) / rows.w[rows.y == 1].sum())
    own = rows.f[(positive := (rows.y == 1) & (rows.w > 0))]
    expected = np.average(flagged(own, 1) / (flagged(own, 0) + flagged(own, 1)), weights=rows.w[positive])
    assert metrics.average_precision_score(rows.y, rows.f, **rows.options) == approx(expected)


@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve"])
@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_curves_as_in_scikit_learn(rows, name, drop, pos_label):
    options = {"drop_intermediate": drop, "pos_label": pos_label, "sample_weight": np.ceil(rows.w)}
    ours, theirs = (getattr(side, name)(rows.y, rows.predicted, **options) for side in (metrics, peer))
    for our_part, their_part in zip(ours, theirs, strict=True):
        assert_allclose(our_part, their_part)


@pytest.mark.filterwarnings("ignore:of the labels 1, 2")
def test_areas_as_in_scikit_learn(rows):
    for name, y, scores, options in [
        ("roc_auc_score", rows.y, rows.f, {"max_fpr": 0.3}),
        ("average_precision_score", rows.y + 1, rows.f, {}),
        *(
            ("average_precision_score", rows.classes, rows.proba, {"average": a})
            for a in ("macro", "micro", "weighted")
        ),
    ]:
        ours, theirs = (getattr(side, name)(y, scores, **options, **rows.options) for side in (metrics, peer))
        assert ours == approx(theirs)


def test_the_break_even_point_is_the_mean_over_all_orders_of_tied_rows():
    y, scores = np.array([1, 0, 1, 0, 0, 1, 0]), np.array([9, 8, 5, 5, 5, 5, 1])
    orders = [sorted(order, key=lambda row: -scores[row]) for order in permutations(range(7))]
    assert metrics.break_even_point(y, scores) == approx(np.mean([y[order[:3]].mean() for order in orders]))


def test_precision_equals_recall_at_the_break_even_point(rows):
    scores = rows.f + np.arange(len(rows.f)) * 1e-6
    precision, recall, _ = metrics.precision_recall_curve(rows.y, scores)
    assert [metrics.break_even_point(rows.y, scores)] == approx(precision[precision == recall])


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration(rows, strategy):
    options = {"n_bins": 4, "strategy": strategy}
    assert_allclose(
        metrics.calibration_curve(rows.y, rows.p, **options), calibration.calibration_curve(rows.y, rows.p, **options)
    )


def test_a_probability_on_an_edge_is_in_the_lower_bin():
    p = np.arange(1, 11) / 10
    assert_allclose(metrics.calibration_curve(p > 0.5, p, n_bins=10), [p > 0.5, p])
    shares, means = metrics.calibration_curve([0, 1, 1], [0.1, 0.3, 0.9], n_bins=2, sample_weight=[3, 1, 1])
    assert_allclose([shares, means], [[0.25, 1], [0.15, 0.9]])


@pytest.mark.parametrize(
    ("goal", "merit"),
    [
        ({"fn": 7, "fp": 1}, lambda y, guess, w: -metrics.mean_cost(y, guess, fn=7, sample_weight=w)),
        ({"metric": "f1"}, lambda y, guess, w: peer.f1_score(y, guess, sample_weight=w)),
        ({"metric": "mcc"}, lambda y, guess, w: peer.matthews_corrcoef(y, guess, sample_weight=w)),
        ({"metric": "balanced_accuracy"}, lambda y, guess, w: peer.balanced_accuracy_score(y, guess, sample_weight=w)),
    ],
)
def test_no_threshold_beats_the_best(rows, goal, merit):
    threshold = metrics.best_threshold(rows.y, rows.p, **goal, **rows.options)
    best = max(merit(rows.y, rows.p >= other, rows.w) for other in [*set(rows.p), 2])
    assert merit(rows.y, rows.p >= threshold, rows.w) == approx(best)


def test_of_equal_thresholds_the_calibrated_one_is_chosen():
    assert metrics.best_threshold([0, 1], [0.01, 0.99], fn=3) == 0.25
    assert metrics.best_threshold([0, 1], [0.6, 0.8], fn=3) == approx(0.7)
    assert metrics.best_threshold([0, 1], [0.3, np.nextafter(0.3, 1)]) > 0.3
    assert metrics.best_threshold([0, 0, 1], [1, 1, 1]) > 1
    assert metrics.best_threshold([0, 1, 1], [0, 0, 0]) == 0
