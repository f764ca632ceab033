"""Votes and means, the estimators' interface, and their stored steps."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff
from fivefold.learners.neighbors import predictor

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.standard_normal((200, 6)), RANDOM.standard_normal((50, 6))
LABELS, TARGETS = RANDOM.choice(["a", "b", "丙"], 200), RANDOM.standard_normal((200, 2))


def test_breast_cancer():
    model = make_pipeline(StandardScaler(), ff.KNeighborsClassifier())
    assert cross_val_score(model, *load_breast_cancer(return_X_y=True)).mean() > 0.95


@pytest.mark.parametrize("weights", ["uniform", "distance", np.cosh])
@pytest.mark.parametrize(
    "metric", [{}, {"p": 1}, {"p": 3}, {"p": np.inf}, *({"metric": m} for m in ("cosine", "l1", "chebyshev"))], ids=str
)
def test_agrees_with_scikit_learn(weights, metric):
    for name, y, method in [
        ("KNeighborsClassifier", LABELS, "predict_proba"),
        ("KNeighborsRegressor", TARGETS, "predict"),
        ("KNeighborsRegressor", TARGETS[:, 0], "predict"),
        ("KNeighborsRegressor", TARGETS[:, :1], "predict"),
    ]:
        ours, peer = (getattr(library, name)(7, weights=weights, **metric).fit(X, y) for library in (ff, theirs))
        for rows in (NEW, None):
            assert_allclose(getattr(ours, method)(rows), getattr(peer, method)(rows), atol=1e-10, strict=True)
        for attribute in ("effective_metric_", "effective_metric_params_", "n_samples_fit_", "n_features_in_"):
            assert getattr(ours, attribute) == getattr(peer, attribute)


@pytest.mark.parametrize("name", ["NearestNeighbors", "KNeighborsClassifier", "KNeighborsRegressor"])
def test_has_scikit_learns_parameters(name):
    assert getattr(theirs, name)().get_params().items() <= getattr(ff, name)().get_params().items()


@pytest.mark.parametrize("method", ["kneighbors_graph", "radius_neighbors_graph"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_graphs_agree_with_scikit_learn(method, mode):
    for rows in (NEW, None):
        searches = (library.NearestNeighbors(radius=2).fit(X) for library in (ff, theirs))
        ours, peer = (getattr(search, method)(rows, mode=mode) for search in searches)
        assert type(ours) is type(peer)
        assert_allclose(ours.toarray(), peer.toarray(), rtol=1e-10)


def test_weights_are_one_over_the_distance():
    model = ff.KNeighborsRegressor(2, weights="distance").fit([[0], [4], [50]], [10, 30, 99])
    assert_allclose(model.predict([[1]]), (10 / 1 + 30 / 3) / (1 / 1 + 1 / 3))


def test_exact_matches_share_all_the_weight():
    model = ff.KNeighborsClassifier(4, weights="distance").fit([[0], [0], [1e-9], [0]], list("abcb"))
    assert_allclose(model.predict_proba([[0]]), [[1 / 3, 2 / 3, 0]])


def test_infinite_weights_of_a_function_share_everything():
    model = ff.KNeighborsRegressor(3, weights=lambda d: np.where(d, 1, np.inf)).fit([[0], [0], [1]], [1, 2, 9])
    assert model.predict([[0]]) == 1.5


@pytest.mark.parametrize("p", [3, np.inf])
def test_minkowskis_order_survives_saving(p, tmp_path):
    search = ff.NearestNeighbors(p=p).fit(X)
    ff.save(search, tmp_path / "search.ffm")
    assert_array_equal(ff.load(tmp_path / "search.ffm").kneighbors(NEW), search.kneighbors(NEW))


def test_a_tied_vote_goes_to_the_first_class():
    assert ff.KNeighborsClassifier(2).fit([[0], [3]], ["b", "a"]).predict([[1]]) == "a"


def test_smoothing_adds_evenly_shared_votes():
    model = ff.KNeighborsClassifier(3, smoothing=1.5).fit([[0], [1], [2], [9]], list("aabc"))
    assert_allclose(model.predict_proba([[0]]), [np.array([2.5, 1.5, 0.5]) / 4.5])


def test_times_in_seconds_predict_their_own_targets():
    times = 1.7e9 + np.arange(10)[:, None]
    assert_array_equal(ff.KNeighborsRegressor(weights="distance").fit(times, range(10)).predict(times), range(10))


def test_predicting_none_is_leave_one_out():
    model = ff.KNeighborsRegressor(3)
    expected = cross_val_predict(model, X[:30], TARGETS[:30, 0], cv=LeaveOneOut())
    assert_array_equal(model.fit(X[:30], TARGETS[:30, 0]).predict(None), expected)


def test_fewer_rows_than_neighbours():
    with pytest.warns(ff.FivefoldWarning, match="so all will be used"):
        model = ff.KNeighborsRegressor().fit([[0], [1]], [2, 4])
    assert model.predict([[9]]) == 3


def test_pooling_changes_without_a_new_fit():
    settings = {"n_neighbors": 11, "weights": "distance", "smoothing": 1}
    changed = ff.KNeighborsClassifier().fit(X, LABELS).set_params(**settings)
    assert_array_equal(
        changed.predict_proba(NEW), ff.KNeighborsClassifier(**settings).fit(X, LABELS).predict_proba(NEW)
    )


def test_many_queries_are_pooled_in_blocks(monkeypatch):
    model = ff.KNeighborsRegressor(weights="distance").fit(X, TARGETS)
    expected = model.predict(NEW)
    monkeypatch.setattr(predictor, "_NEIGHBORS_OF_A_BLOCK", 32)
    assert_array_equal(model.predict(NEW), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ff.NearestNeighbors(p=0.5).fit(X), "p must be"),
        (lambda: ff.NearestNeighbors(p=3).fit(sparse.csr_array(X)), "toarray"),
        (lambda: ff.NearestNeighbors(metric="precomputed").fit(X), "metric"),
        (lambda: ff.NearestNeighbors(metric_params={"w": 1}).fit(X), "metric_params"),
        (lambda: ff.NearestNeighbors().fit(pd.DataFrame({"年龄": [1, np.nan]})), "年龄"),
        (lambda: ff.NearestNeighbors().fit(X * 1e200), "rescale"),
        (lambda: ff.NearestNeighbors().fit(X).kneighbors(NEW * np.inf), "NaN or infinity"),
        (lambda: ff.NearestNeighbors().fit(X).kneighbors(NEW[:, :2]), "2 features"),
        (lambda: ff.NearestNeighbors().fit(X).kneighbors(NEW, 0), "n_neighbors"),
        (lambda: ff.NearestNeighbors().fit(X).kneighbors(None, 200), "only 199 other"),
        (lambda: ff.NearestNeighbors().fit(X).kneighbors_graph(mode="weights"), "mode"),
        (lambda: ff.NearestNeighbors().fit(X).radius_neighbors(NEW, np.nan), "radius"),
        (lambda: ff.NearestNeighbors().fit(X).radius_neighbors(NEW, -1), "radius"),
        (lambda: ff.KNeighborsRegressor(weights="near").fit(X, TARGETS), "weights"),
        (lambda: ff.KNeighborsRegressor(weights=np.negative).fit(X, TARGETS).predict(NEW), "from 0 up"),
        (lambda: ff.KNeighborsRegressor(weights=np.sum).fit(X, TARGETS).predict(NEW), "each of the distances"),
        (lambda: ff.KNeighborsRegressor(weights=np.zeros_like).fit(X, TARGETS).predict(NEW), "every neighbour"),
        (lambda: ff.KNeighborsRegressor(1).fit([[0]], [1]).predict(None), "no others"),
    ],
)
def test_bad_input_gets_one_line(call, message):
    with pytest.raises(ff.InputError, match=message) as caught:
        call()
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("rows", [X, X.astype(np.float32), sparse.csr_array(X * (X > 0))], ids=["64", "32", "sparse"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_search_survives_saving(rows, metric, tmp_path):
    search = ff.NearestNeighbors(metric=metric).fit(rows)
    expected = search.kneighbors(NEW)
    ff.save(search, tmp_path / "search.ffm")
    for restored in (ff.load(tmp_path / "search.ffm"), pickle.loads(pickle.dumps(search))):
        assert_array_equal(restored.kneighbors(NEW), expected)


def test_damaged_steps_are_refused():
    vote = ff.KNeighborsClassifier().fit(X, LABELS)._predictor
    mean = ff.KNeighborsRegressor().fit(sparse.csr_array(X), TARGETS)._predictor
    dense, thin = vote.index, mean.index
    for step, damage in [
        (vote, {"labels": vote.labels + 1}),
        (vote, {"labels": vote.labels[1:]}),
        (vote, {"n_neighbors": 0}),
        (vote, {"smoothing": np.nan}),
        (mean, {"targets": mean.targets[:, 1:].copy()}),
        (dense, {"n_columns": 7}),
        (dense, {"values": X * np.nan}),
        (dense, {"metric": "hamming"}),
        (dense, {"metric": np.nan}),
        (thin, {"metric": 3.0}),
        (thin, {"columns": thin.columns + 1}),
        (thin, {"columns": thin.columns[::-1].copy()}),
        (thin, {"starts": thin.starts + 1}),
        (thin, {"starts": None}),
    ]:
        step._check()
        with pytest.raises(ff.InputError):
            replace(step, **damage)._check()
