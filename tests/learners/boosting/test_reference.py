"""Boosting against the textbook algorithm in NumPy, and against peers."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import fivefold as ff


def problem(n_rows=400, n_columns=6):
    """Fewer distinct values than bins, so that binning loses nothing."""
    random = np.random.default_rng(0)
    X = np.round(random.normal(size=(n_rows, n_columns)), 1)
    y = X[:, 0] * X[:, 1] + X[:, -1] + 0.5 * random.normal(size=n_rows)
    X[(X[:, 0] > 0.8) & (random.random(n_rows) < 0.7), 0] = X[X[:, -1] < -1, -1] = np.nan
    return X, y, random.integers(1, 9, n_rows) / 4


def reference_tree(X, gradients, hessians, model):
    """Each row's Newton step, and the gains by feature, in a tree that always splits the leaf that gains most."""

    def score(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + model.l2_regularization)

    def leaf(rows, depth):
        sides = [
            (feature, (column <= value) | (np.isnan(column) & missing_left))
            for feature, column in enumerate(X[rows].T)
            for value in np.unique(column)
            for missing_left in {False, bool(np.isnan(column).any())}
            if depth != model.max_depth and len(rows) >= model.min_samples_split
        ]
        splits = [
            (score(rows[left]) + score(rows[~left]) - score(rows), feature, left)
            for feature, left in sides
            if min(left.sum(), (~left).sum()) >= model.min_samples_leaf
        ]
        return *max(splits, key=lambda split: split[0], default=(0, None, None)), rows, depth

    leaves, gains, steps = [leaf(np.arange(len(X)), 0)], np.zeros(X.shape[1]), np.empty(len(X))
    while len(leaves) != model.max_leaf_nodes and max(each[0] for each in leaves) > 1e-9:
        gain, feature, left, rows, depth = leaves.pop(np.argmax([each[0] for each in leaves]))
        leaves += [leaf(rows[left], depth + 1), leaf(rows[~left], depth + 1)]
        gains[feature] += gain
    for *_, rows, _ in leaves:
        steps[rows] = -gradients[rows].sum() / (hessians[rows].sum() + model.l2_regularization)
    return steps, gains


SETTINGS = [
    {"max_leaf_nodes": 9},
    {"max_leaf_nodes": None, "max_depth": 3, "min_samples_leaf": 8},
    {"max_leaf_nodes": None, "min_samples_split": 90},
    {"max_leaf_nodes": 9, "l2_regularization": 25.0},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_squared_error(settings):
    X, y, weights = problem()
    model = ff.GradientBoostingRegressor(n_estimators=3, learning_rate=0.5, **settings).fit(X, y, weights)
    scores, gains = np.full(len(y), np.average(y, weights=weights)), 0
    for staged, loss in zip(model.staged_predict(X), model.train_score_, strict=True):
        steps, own_gains = reference_tree(X, weights * (scores - y), weights, model)
        scores, gains = scores + 0.5 * steps, gains + own_gains
        assert_allclose(staged, scores, atol=1e-5)
        assert_allclose(loss, np.average((scores - y) ** 2, weights=weights), rtol=1e-5)
    assert_allclose(model.feature_importances_, gains / gains.sum(), atol=1e-5)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("cuts", [[0.5], [-0.5, 0.7]], ids=["binary", "multiclass"])
def test_log_loss(settings, cuts):
    X, y, _ = problem()
    y, n_classes = np.digitize(y, cuts), len(cuts) + 1
    weights = np.random.default_rng(1).uniform(0.5, 3, len(y))  # distinct, so that no two splits tie
    model = ff.GradientBoostingClassifier(n_estimators=2, learning_rate=0.5, **settings).fit(X, y, weights)
    scores = np.tile(np.log(np.bincount(y, weights)), (len(y), 1))
    damping = 1 if n_classes == 2 else n_classes / (n_classes - 1)
    for staged, loss in zip(model.staged_predict_proba(X), model.train_score_, strict=True):
        before = softmax(scores, axis=1)
        for label in range(n_classes == 2, n_classes):
            p = before[:, label]
            steps, _ = reference_tree(X, weights * (p - (y == label)), damping * weights * p * (1 - p), model)
            scores[:, label] += 0.5 * steps
        assert_allclose(staged, softmax(scores, axis=1), atol=1e-5)
        assert_allclose(loss, -np.average(np.log(staged[np.arange(len(y)), y]), weights=weights), rtol=1e-5)


@pytest.mark.parametrize("shape", [(3000, 3), (1500, 70), (40_000, 9)], ids=str)
def test_many_rounds_equal_scikit_learn(shape):
    X, y, _ = problem(*shape)
    settings = {"l2_regularization": 1.0, "early_stopping": False}
    ours = ff.GradientBoostingRegressor(n_estimators=10, **settings).fit(X, y)
    assert_allclose(
        ours.predict(X), HistGradientBoostingRegressor(max_iter=10, **settings).fit(X, y).predict(X), atol=1e-5
    )


def test_log_odds_equal_scikit_learn():
    X, y, _ = problem(5000)
    y = np.random.default_rng(1).random(len(y)) < expit(y)
    ours = ff.GradientBoostingClassifier(n_estimators=10, max_leaf_nodes=8).fit(X, y)
    peer = HistGradientBoostingClassifier(max_iter=10, max_leaf_nodes=8).fit(X, y)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-5)


def held_out_loss(model, X, y, held_out):
    model.fit(X[~held_out], y[~held_out])
    if not hasattr(model, "classes_"):
        return np.sqrt(np.mean((model.predict(X[held_out]) - y[held_out]) ** 2))
    right = (model.predict_proba(X[held_out]) * (y[held_out, None] == model.classes_)).sum(axis=1)
    return -np.log(np.maximum(right, 1e-15)).mean()


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")  # new categories among the held-out rows
def test_as_accurate_as_lightgbm_on_real_tables(shared_data):
    ratios = {}
    for about in json.loads((shared_data / "tables/index.json").read_text()):
        if about["name"] == "sms_spam":  # only text
            continue
        table = pd.read_csv(shared_data / "tables" / about["file"], keep_default_na=False, na_values=[""])
        y = table.pop(about["target"]).to_numpy()
        X = table.astype(dict.fromkeys(table.select_dtypes(exclude="number").columns, "category"))
        X.columns = [f"column{index}" for index in range(X.shape[1])]  # LightGBM refuses some names
        # One split of a small table says little.
        splits = np.random.default_rng(0).random((4 if len(y) < 2000 else 1, len(y))) < 0.25
        kind = "Regressor" if about["task"] == "regression" else "Classifier"
        ours = getattr(ff, f"GradientBoosting{kind}")(
            n_estimators=100, learning_rate=0.1, max_leaf_nodes=31, min_samples_leaf=20, early_stopping=False
        )
        peer = getattr(lightgbm, f"LGBM{kind}")(
            n_estimators=100, learning_rate=0.1, num_leaves=31, min_child_samples=20, n_jobs=1, verbose=-1
        )
        ratios[about["name"]] = gmean(
            [held_out_loss(ours, X, y, rows) / held_out_loss(peer, X, y, rows) for rows in splits]
        )
    assert len(ratios) == 11
    assert gmean(list(ratios.values())) < 1.01, ratios
