"""Scores must be those of the class that is judged, however that is named."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics as peer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from fivefold import metrics
from fivefold.core.errors import FivefoldWarning

RANKINGS = [metrics.roc_auc_score, metrics.average_precision_score]
X = np.random.default_rng(0).normal(size=(120, 4))
Y = (X[:, 0] + X[:, 3] > 0.3).astype(int)
X = X[:, :3]


@pytest.mark.parametrize("metric", RANKINGS)
@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [2, 0, 1]])
def test_pos_label_picks_its_column(metric, labels):
    y, scores = np.arange(len(X)) % len(labels), X[:, : len(labels)]
    for column, label in enumerate(labels):
        expected = getattr(peer, metric.__name__)(y == label, scores[:, column])
        assert metric(y, scores, labels=labels, pos_label=label) == pytest.approx(expected)


@pytest.mark.parametrize("metric", [metrics.f1_score, metrics.average_precision_score, metrics.mean_cost])
def test_one_beside_two_is_positive_and_says_so(metric):
    guesses = (X[:, 0] > 0) + 1
    with pytest.warns(FivefoldWarning, match="pos_label"):
        assert metric(Y + 1, guesses) == metric(Y + 1, guesses, pos_label=1)


@pytest.mark.parametrize(
    ("estimator", "metric"),
    [(LogisticRegression(), one) for one in (*RANKINGS, metrics.brier_score_loss, metrics.break_even_point)]
    + [(LinearSVC(), one) for one in (*RANKINGS, metrics.logistic_loss, metrics.hinge_loss)],
)
def test_a_scorer_gives_the_named_class_its_own_scores(estimator, metric):
    cv = metrics.KFold(2)
    named = metrics.cross_val_score(estimator, X, Y, scoring=partial(metric, pos_label=0), cv=cv)
    assert named == pytest.approx(metrics.cross_val_score(estimator, X, 1 - Y, scoring=metric, cv=cv), abs=1e-4)


@pytest.mark.parametrize("name", ["roc_auc_ovo", "roc_auc_ovo_weighted", "roc_auc_ovr_weighted"])
def test_many_class_auc_by_name(name):
    score = partial(metrics.cross_val_score, LogisticRegression(), X, Y + (X[:, 1] > 0), cv=2)
    assert score(scoring=name) == pytest.approx(score(scoring=peer.get_scorer(name)))
