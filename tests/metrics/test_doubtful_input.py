"""Input that could be read two ways, and figures that claim more than their rows show."""

import numpy as np
import pytest
from sklearn import metrics as peer

import fivefold as ff
from fivefold import metrics
from fivefold.cli.scores import lines
from fivefold.core.errors import FivefoldWarning
from fivefold.model.decisions import Rule
from fivefold.model.evaluation import Truth, evaluate


def test_whole_scores_are_read_by_their_sign():
    assert metrics.error_rate([0, 1, 1], [-1e4, 1e4, 1.0]) == 0
    assert metrics.error_rate([0, 1, 1], [-2, 3, -4]) == pytest.approx(1 / 3)
    assert metrics.error_rate([0, 1, 1], [-2, 1, 1]) == pytest.approx(1 / 3)  # -2 is a third label


def test_a_regressors_guesses_are_not_margins():
    with pytest.raises(ff.InputError, match="apply a threshold"):
        metrics.accuracy_score([1, 2, 2], [1.1, 1.9, 2.2])


def test_a_distribution_given_as_labels_warns():
    with pytest.warns(FivefoldWarning, match="read as labels"):
        metrics.entropy([0.5, 0.5])
    assert metrics.entropy(["a", "b"], sample_weight=[0.5, 0.5]) == 1


def test_log_loss_as_a_sum():
    rows, options = ([0, 1, 1], [0.2, 0.7, 0.4]), {"normalize": False, "sample_weight": [1, 5, 2]}
    assert metrics.log_loss(*rows, **options) == pytest.approx(peer.log_loss(*rows, **options))


def test_intervals_that_cannot_be_trusted_warn():
    with pytest.warns(FivefoldWarning, match="no width"):
        metrics.confidence_interval(metrics.hinge_loss, [0, 1, 1], [-2, 2, 2])
    with pytest.warns(FivefoldWarning, match="misses the figure"):
        metrics.confidence_interval(metrics.entropy, np.arange(200) // 2, n_resamples=50)


def test_a_difference_of_shares_stays_within_one():
    assert metrics.paired_comparison(metrics.accuracy_score, [1, 0], [1, 0], [0, 1])[:3] == (1, -1, 1)


def test_a_comparison_names_the_faulty_scores():
    with pytest.raises(ff.InputError, match=r"scores_b.*NaN"):
        metrics.paired_comparison(metrics.roc_auc_score, [0, 1], [0, 1], [0, np.nan])


@pytest.mark.parametrize("cv", [metrics.KFold, [([0, 1], [500])]])
def test_bad_splits_are_refused(cv):
    with pytest.raises(ff.InputError, match="cv "):
        metrics.cross_val_score(ff.Ridge(), np.eye(6), np.arange(6), cv=cv)


def test_flawless_rows_of_one_class_leave_room_for_the_dearer_mistake():
    high = metrics.confidence_interval(metrics.error_rate, [0] * 30, [0] * 30)[1]
    assert metrics.confidence_interval(metrics.mean_cost, [0] * 30, [0] * 30, fn=20) == pytest.approx((0, 20 * high))


def test_the_baseline_says_why_it_is_undefined():
    y, p = np.array([0, 0, 1]), np.array([[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]])
    rule, truth = Rule(1, None, None), Truth(y, np.ones(3), None)
    scores = evaluate("binary", np.arange(2), rule, truth, p, np.array([0.7, 0.3]), "log_loss")
    assert "  The baseline's mcc is undefined: every row is predicted to be of one class." in lines(scores)


def test_the_interval_of_a_cost_covers_when_the_dear_mistake_is_rare():
    random, truth = np.random.default_rng(0), 0.05 * 0.15 * 20 + 0.95 * 0.15
    covered = []
    for _ in range(400):
        y = random.random(200) < 0.05
        low, high = metrics.confidence_interval(metrics.mean_cost, y, y ^ (random.random(200) < 0.15), fn=20)
        covered.append(low <= truth <= high)
    assert np.mean(covered) > 0.92
