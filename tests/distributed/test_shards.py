import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fivefold as ff
from fivefold.distributed import boosting, logistic

pytestmark = pytest.mark.usefixtures("client")

random = np.random.default_rng(0)
X = random.normal(size=(9000, 5)) * [1, 10, 0.1, 1, 1] + [0, 0, 0, 1e4, 0]
X = X[np.argsort(VALUE := X[:, 0] * X[:, 4] + X[:, 1] / 10 + random.normal(size=9000) / 2)]
VALUE = np.sort(VALUE)  # so that most shards hold one class
TARGETS = {"value": VALUE, "two": VALUE > 0, "three": np.array(["低", "mid", "高"])[np.digitize(VALUE, [-1, 1])]}
WEIGHTS, CHUNKS = random.integers(4, size=9000) * (np.arange(9000) > 1000), (1000, 0, 2500, 1, 2499, 3000)


def both(estimator, y=None, **weights):
    def cut(array):
        return da.from_array(array, (CHUNKS, *[2] * (array.ndim - 1)))

    sharded = clone(estimator).fit(
        cut(X), None if y is None else cut(y), **{name: cut(one) for name, one in weights.items()}
    )
    return sharded, clone(estimator).fit(X, y, **weights)


@pytest.mark.parametrize("weights", [{}, {"sample_weight": WEIGHTS}], ids=["even", "weighted"])
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (ff.LinearRegression(), VALUE),
        (ff.LinearRegression(fit_intercept=False), np.column_stack([VALUE, VALUE**2])),
        (ff.Ridge(300.0), VALUE),
        (ff.LogisticRegression(tol=1e-8), TARGETS["two"]),
        (ff.LogisticRegression(class_weight="balanced", tol=1e-8), TARGETS["three"]),
        (ff.LogisticRegression(C=0.01, l1_ratio=1, tol=1e-8), TARGETS["two"]),
    ],
)
def test_linear_models_equal_local_ones(estimator, y, weights):
    sharded, local = both(estimator, y, **weights)
    assert_allclose(sharded.coef_, local.coef_, rtol=1e-6, atol=1e-6)
    method = "predict_proba" if hasattr(local, "classes_") else "predict"
    assert_allclose(getattr(sharded, method)(X), getattr(local, method)(X), atol=1e-6)
    if isinstance(local, ff.LinearRegression):
        assert str(sharded.summary()) == str(local.summary())


def test_a_hessian_too_large_to_form(monkeypatch):
    monkeypatch.setattr(logistic, "_LARGEST_MATRIX", 3)
    sharded, local = both(ff.LogisticRegression(tol=1e-8), TARGETS["three"])
    assert_allclose(sharded.coef_, local.coef_, atol=1e-6)


@pytest.mark.parametrize("count", [2, 0.999])
def test_components_equal_local_ones(count):
    sharded, local = both(ff.PCA(count, whiten=True))
    for name in ("components_", "explained_variance_", "singular_values_", "noise_variance_", "mean_", "n_samples_"):
        assert_allclose(getattr(sharded, name), getattr(local, name), rtol=1e-6, atol=1e-9)
    assert_allclose(sharded.transform(X), local.transform(X), atol=1e-6)


@pytest.mark.parametrize("stop", ["centres", "reassignments"])
def test_k_means_is_the_same_from_the_same_start(stop):
    sharded, local = both(ff.KMeans(4, init=X[[0, 1, 2, 8000]], stop=stop, tol=0.003))
    assert_allclose(sharded.cluster_centers_, local.cluster_centers_, atol=1e-8)
    assert_array_equal(sharded.labels_, local.labels_)
    assert (sharded.n_iter_, sharded.inertia_) == (local.n_iter_, pytest.approx(local.inertia_))


@pytest.mark.parametrize("target", TARGETS)
def test_boosting_grows_the_local_trees(target):
    kind = ff.GradientBoostingRegressor if target == "value" else ff.GradientBoostingClassifier
    sharded, local = both(kind(n_estimators=8), TARGETS[target])
    method, new = "predict" if target == "value" else "predict_proba", X + random.normal(size=X.shape) / 9
    assert_allclose(getattr(sharded, method)(new), getattr(local, method)(new), atol=1e-4)
    assert_allclose(sharded.train_score_, local.train_score_, rtol=1e-5)


def test_boosting_on_frames_whose_shards_hold_different_categories(tmp_path):
    own = np.random.default_rng(1)
    shop, x = np.sort(own.integers(40, size=400_000)), own.normal(size=400_000)
    y = (np.sin(shop) + x + own.logistic(size=400_000)) > 0
    frame, is_test = (
        pd.DataFrame({"店": [f"s{one}" for one in shop], "x": np.where(x > 2, np.nan, x), "y": y}),
        own.random(400_000) < 0.1,
    )
    shards = dd.from_pandas(train := frame[~is_test], npartitions=5)
    model = ff.GradientBoostingClassifier(n_estimators=30, subsample=0.8, random_state=0)
    ff.save(clone(model).fit(shards[["店", "x"]], shards["y"]), tmp_path / "m.ffm")
    fits = ff.load(tmp_path / "m.ffm"), model.fit(train[["店", "x"]], train["y"])
    sharded, local = (ff.metrics.log_loss(y[is_test], one.predict_proba(frame[is_test])) for one in fits)
    assert sharded == pytest.approx(local, rel=0.01) and fits[0].do_early_stopping_


def test_a_worker_lost_in_boosting_changes_nothing(kill_a_worker, monkeypatch):
    model = ff.GradientBoostingClassifier(n_estimators=6, subsample=0.7, max_features=0.6, random_state=0)
    expected, tell = both(model, TARGETS["three"])[0].predict_proba(X), boosting.Crew.tell

    def tell_and_kill(self, *order):
        if len(self._orders) == 100:
            kill_a_worker()
        tell(self, *order)

    monkeypatch.setattr(boosting.Crew, "tell", tell_and_kill)
    assert_array_equal(both(model, TARGETS["three"])[0].predict_proba(X), expected)


def test_what_has_no_sharded_form_is_gathered():
    with pytest.warns(ff.FivefoldWarning, match="absolute_error.*gathered"):
        sharded, local = both(ff.GradientBoostingRegressor(loss="absolute_error", n_estimators=3), VALUE)
    assert_array_equal(sharded.predict(X), local.predict(X))


@pytest.mark.parametrize(
    ("rows", "y", "words"),
    [(X, VALUE[1:], "9,000 rows"), (np.where(X > 30, np.nan, X), VALUE, "NaN"), (X[:0], VALUE[:0], "no rows")],
)
def test_bad_input_is_named(rows, y, words):
    with pytest.raises(ff.InputError, match=words):
        ff.Ridge().fit(da.from_array(rows, (3000, -1)), y)


def test_one_column_of_parquet_parts_stays_beside_the_others(tmp_path):
    dd.from_pandas(pd.DataFrame(X, columns=[*"abcde"]).assign(y=VALUE), npartitions=7).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    model = ff.Ridge().fit(table[[*"abcde"]], table["y"])
    assert_allclose(model.coef_, ff.Ridge().fit(X, VALUE).coef_, rtol=1e-6)
    assert model.feature_names_in_.tolist() == [*"abcde"]


def test_targets_and_weights_may_be_cut_otherwise():
    expected, frame = ff.Ridge().fit(X, VALUE, 2).coef_, dd.from_pandas(pd.DataFrame(X), npartitions=3)
    for rows, y in (
        (frame, da.from_array(VALUE, 1234)),
        (frame, VALUE),
        (da.from_array(X, (4000, 5)), dd.from_pandas(pd.Series(VALUE), npartitions=2)),
    ):
        assert_allclose(ff.Ridge().fit(rows, y, 2).coef_, expected, rtol=1e-6)
    sharded, local = both(ff.KMeans(3, init=X[[1500, 4000, 8000]]), sample_weight=WEIGHTS)
    assert_array_equal(sharded.labels_, local.labels_)
