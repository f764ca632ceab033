import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse
from sklearn import model_selection as peer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff
from fivefold import metrics

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 3))
VALUE = X[:, 0] + RANDOM.normal(size=120)
TWO, THREE = np.array(["no", "yes"])[(VALUE > 0.5) * 1], np.digitize(VALUE, [-0.5, 1])
GROUPS = np.arange(120) // 6


class Spy(DummyClassifier):
    """Remembers its rows, by the first column."""

    def fit(self, X, y, sample_weight=None):
        self.rows_ = np.asarray(X)[:, 0].astype(int)
        return super().fit(X, y, sample_weight)


def fitted_rows(**options):
    result = metrics.cross_validate(Spy(), np.arange(120)[:, None], TWO, return_estimator=True, **options)
    return [spy.rows_ for spy in result["estimator"]]


@pytest.mark.parametrize(
    ("y", "scoring"),
    [
        *((TWO, name) for name in (None, "roc_auc", "neg_log_loss", "f1_macro")),
        (TWO == "yes", "neg_brier_score"),
        *((THREE, name) for name in ("roc_auc_ovr", "neg_log_loss", "balanced_accuracy", "recall_weighted")),
        *((VALUE, name) for name in (None, "neg_root_mean_squared_error", "neg_mean_absolute_error")),
    ],
)
def test_scores_as_in_scikit_learn(y, scoring):
    model, cv = ff.Ridge() if y is VALUE else ff.LogisticRegression(), metrics.KFold(3)
    ours, theirs = (side.cross_val_score(model, X, y, cv=cv, scoring=scoring) for side in (metrics, peer))
    assert_allclose(ours, theirs)


def test_folds_are_shuffled_stratified_and_seeded():
    held_out = [np.setdiff1d(np.arange(120), rows) for rows in fitted_rows()]
    assert sorted(np.concatenate(held_out)) == list(range(120))
    assert np.ptp([(TWO[rows] == "yes").sum() for rows in held_out]) <= 1
    assert np.array_equal(fitted_rows(), fitted_rows()) and not np.array_equal(
        fitted_rows(random_state=1), fitted_rows()
    )


def test_hold_out_repeats_groups_and_time_order():
    assert [len(rows) for rows in fitted_rows(cv=0.25)] == [90]
    assert len(fitted_rows(cv=metrics.RepeatedStratifiedKFold(n_splits=3, n_repeats=2))) == 6
    for rows in (*fitted_rows(groups=GROUPS), *fitted_rows(groups=GROUPS.astype(str), cv=0.3)):
        assert set(np.bincount(GROUPS[rows], minlength=20)) == {0, 6}
    assert [rows.max() for rows in fitted_rows(cv=metrics.TimeSeriesSplit(3))] == [29, 59, 89]


def test_weights_count_in_fitting_and_in_scoring():
    weights, split = np.arange(120) % 4, (np.arange(80), np.arange(80, 120))
    mean = np.average(VALUE[:80], weights=weights[:80])
    for model in (DummyRegressor(), make_pipeline(StandardScaler(), DummyRegressor())):
        result = metrics.cross_validate(
            model, X, VALUE, cv=[split], scoring=["mse", metrics.huber_loss], sample_weight=weights
        )
        assert result["test_mse"] == approx([np.average((VALUE[80:] - mean) ** 2, weights=weights[80:])])
        assert set(result) == {"test_mse", "test_huber_loss", "fit_time", "score_time"}


def test_any_container_and_any_metric():
    expected = metrics.cross_val_score(ff.LogisticRegression(), X, TWO, scoring="log_loss")
    for form in (pd.DataFrame(X, index=np.arange(120)[::-1]), pl.DataFrame(X), sparse.coo_array(X), X.tolist()):
        for scoring in (metrics.cross_entropy, metrics.logistic_loss):
            assert metrics.cross_val_score(ff.LogisticRegression(), form, TWO, scoring=scoring) == approx(expected)


def test_a_fold_that_lacks_a_class_is_still_scored():
    split = (np.arange(120), np.flatnonzero(THREE == 1))
    (loss,) = metrics.cross_val_score(ff.LogisticRegression(), X, THREE, scoring="log_loss", cv=[split])
    assert loss == approx(-ff.LogisticRegression().fit(X, THREE).predict_log_proba(X[THREE == 1])[:, 1].mean())


def test_a_learning_curve_closes_the_gap_even_on_rows_sorted_by_class():
    order = np.argsort(TWO)
    curve = metrics.learning_curve(
        ff.LogisticRegression(), X[order], TWO[order], train_sizes=[4, 96], scoring="log_loss"
    )
    assert curve.train_sizes.tolist() == [4, 96] and curve.test_scores.shape == (2, 5)
    whole = metrics.cross_validate(
        ff.LogisticRegression(), X[order], TWO[order], scoring="log_loss", return_train_score=True
    )
    assert_allclose([curve.train_scores[1], curve.test_scores[1]], [whole["train_score"], whole["test_score"]])
    gaps = (curve.test_scores - curve.train_scores).mean(axis=1)
    assert gaps[0] > 3 * gaps[1] > 0
    assert metrics.learning_curve(ff.Ridge(), X, VALUE).train_sizes.tolist() == [9, 31, 52, 74, 96]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": VALUE[1:]}, "X has 120 rows, but y has 119"),
        ({"cv": 1}, "cv must be a whole number of at least 2"),
        ({"cv": 500}, "cv cannot split these rows"),
        ({"cv": "five"}, "cv must be a number of folds"),
        ({"scoring": "rmes"}, "did you mean 'rmse'"),
        ({"scoring": "log_loss"}, "scoring needs predict_proba"),
        ({"estimator": ff.Ridge}, "estimator must be an estimator"),
        ({"train_sizes": [500]}, "train_sizes must hold"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ff.InputError, match=message):
        metrics.learning_curve(**{"estimator": ff.Ridge(), "X": X, "y": VALUE} | options)


@pytest.mark.filterwarnings("error")
def test_the_loss_of_a_sound_fit_falls_and_settles():
    curve = metrics.loss_curve(make_pipeline(StandardScaler(), ff.LogisticRegression()).fit(X, THREE))
    assert curve.status == "converged" and (np.diff(curve.training) <= 0).all() and curve.held_out is None
    stopped = ff.GradientBoostingRegressor(n_estimators=500, early_stopping=True, random_state=0).fit(X, VALUE)
    curve = metrics.loss_curve(stopped)
    assert curve.status == "converged" and len(curve.held_out) == len(curve.training) == stopped.n_iter_


def test_a_fit_that_stops_short_or_diverges_says_so():
    with pytest.warns(ConvergenceWarning, match="has not converged"):
        short = ff.LogisticRegression(max_iter=1).fit(X, TWO)
    with pytest.warns(ConvergenceWarning, match="diverged.*learning_rate=2.5"):
        wild = ff.GradientBoostingRegressor(learning_rate=2.5).fit(X, VALUE)
    slow = ff.GradientBoostingRegressor(learning_rate=0.001).fit(X, VALUE)
    cases = [(short, "not converged"), (slow, "not converged"), (wild, "diverged"), ([3, 1, np.nan], "diverged")]
    for fit, status in cases:
        with pytest.warns(ConvergenceWarning, match=status):
            assert metrics.loss_curve(fit).status == status
    with pytest.raises(ff.InputError, match="no loss by round"):
        metrics.loss_curve(ff.Ridge().fit(X, VALUE))


def contrarian(X, y, new):
    return np.full(len(new), np.bincount(y, minlength=2).argmin())


@pytest.mark.parametrize("learner", [ff.DecisionTreeClassifier(), ff.LogisticRegression(), contrarian])
def test_no_free_lunch(learner):
    assert metrics.no_free_lunch(learner) == 0.5
    assert metrics.no_free_lunch(learner, np.arange(5), [0, 2, 4], n_classes=3) == approx(2 / 3)


def test_a_lunch_for_the_learner_that_fits_the_prior():
    def smooth(labels):
        return np.count_nonzero(np.diff(labels)) <= 1

    options = {"space": np.arange(5), "train": [0, 1, 3], "prior": smooth}
    # Of the ten smooth labellings, two change just before point 2 and two just before point 4.
    assert metrics.no_free_lunch(KNeighborsClassifier(1), **options) == approx(4 / 20)
    assert metrics.no_free_lunch(contrarian, **options) > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": 1000}, "space has over"),
        ({"space": [1, 1, 2]}, "each point once"),
        ({"train": 8}, "leave some to test on"),
        ({"space": 4, "train": 13}, "over 4,096 fits"),
        ({"learner": lambda X, y, new: [7] * len(new)}, "a label from 0 to 1"),
    ],
)
def test_no_free_lunch_refuses_what_it_cannot_enumerate(options, message):
    with pytest.raises(ff.InputError, match=message):
        metrics.no_free_lunch(**{"learner": contrarian} | options)
