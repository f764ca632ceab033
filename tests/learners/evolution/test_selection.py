from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

import fivefold as ff
from fivefold.core import deadline


def selector(estimator=None, **settings):
    return ff.GeneticFeatureSelector(estimator, **{"cv": 2, "population_size": 12, "random_state": 0} | settings)


def linear(n_columns=6):
    random = np.random.default_rng(0)
    X = random.standard_normal((120, n_columns))
    return X, 2 * X[:, 1] - X[:, 4] + 0.3 * random.standard_normal(120)


def test_it_finds_the_best_of_all_sets():
    X, y = linear()
    masks = [np.array(mask) for mask in product([False, True], repeat=6) if any(mask)]
    scores = np.array([cross_val_score(LinearRegression(), X[:, mask], y, cv=2).mean() for mask in masks])
    best = np.argmax(scores - 0.02 * np.mean(masks, axis=1))
    fitted = selector(LinearRegression()).fit(X, y)
    assert_array_equal(fitted.support_, masks[best])
    assert fitted.best_score_ == pytest.approx(scores[best])
    assert (np.diff([one["fitness"] for one in fitted.history_]) >= 0).all()
    assert_array_equal(fitted.transform(X), X[:, [1, 4]])


def test_it_finds_columns_that_help_only_together():
    X = np.random.default_rng(0).integers(2, size=(300, 10))
    assert selector(population_size=24).fit(X, X[:, 2] ^ X[:, 7]).get_support(indices=True).tolist() == [2, 7]


@pytest.mark.parametrize("estimator", [ff.Ridge(), ff.LogisticRegression(), make_pipeline(ff.Ridge())], ids=str)
def test_the_score_is_that_of_cross_validation(estimator):
    X, y = linear()
    y = np.sign(y).astype(np.int8) * 100
    fitted = selector(estimator, max_iter=1, population_size=4).fit(X, y)
    assert fitted.best_score_ == pytest.approx(cross_val_score(estimator, fitted.transform(X), y, cv=2).mean())


def test_max_features():
    assert selector(ff.Ridge(), max_features=1).fit(*linear()).get_support(indices=True).tolist() == [1]


@pytest.mark.parametrize(
    "target", [lambda y: (1000 * y).astype(int), lambda y: (y > 0) * 1.0, lambda y: np.where(y > 0, "是", "no")]
)
def test_the_default_tree_suits_the_target(target):
    X, y = linear()
    scoring = "r2" if len(set(target(y))) > 2 else "roc_auc"
    fitted = selector(scoring=scoring, max_iter=3).fit(X, target(y))
    assert fitted.support_[1] and fitted.best_score_ > 0.5


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_mixed_frame_stays_a_frame_and_is_read_by_name(library):
    frame = library.DataFrame({"noise": linear()[1], "颜色": ["红", None, "blue"] * 40, "same": [1] * 120})
    fitted = selector().fit(frame, [1, 0, 0] * 40)
    assert list(fitted.get_feature_names_out()) == ["颜色"]
    chosen = fitted.transform(frame[["颜色", "same"]])
    assert type(chosen) is type(frame) and list(chosen.columns) == ["颜色"]
    assert fitted.transform([{"same": 1, "颜色": "红"}]).to_dicts() == [{"颜色": "红"}]
    with pytest.raises(ff.InputError, match="颜色"):
        fitted.transform(frame[["noise", "same"]])


def test_sparse_input_and_groups():
    X, y = linear()
    fitted = selector(ff.Ridge(), cv=GroupKFold(2)).fit(sparse.csc_array(X), y, groups=np.arange(120) % 4)
    assert_array_equal(fitted.transform(sparse.csr_array(X)).toarray(), X[:, [1, 4]])


def test_every_random_step_is_seeded_so_threads_change_nothing():
    steps = make_pipeline(GaussianRandomProjection(1), ExtraTreesRegressor(1))
    one, two = (selector(steps, max_iter=2, population_size=6, n_jobs=n).fit(*linear()) for n in (1, 2))
    assert one.history_ == two.history_


def test_an_expired_deadline_keeps_every_column():
    with deadline.within(0):
        assert selector(ff.Ridge()).fit(*linear()).support_.all()


@pytest.mark.parametrize("estimator", [None, ff.Ridge(alpha=2.0)], ids=["default", "ridge"])
def test_save_and_load(estimator, tmp_path):
    X, y = linear()
    fitted = selector(estimator, max_iter=2).fit(X, y)
    ff.save(fitted, tmp_path / "m.ffm")
    restored = ff.load(tmp_path / "m.ffm")
    assert repr(restored) == repr(fitted) and restored.history_ == fitted.history_
    assert_array_equal(restored.transform(X), fitted.transform(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": ff.Ridge}, "estimator must be"),
        ({"scoring": "best"}, "scoring must be"),
        ({"cv": 500}, "cannot cross-validate"),
        ({"cv": GroupKFold(2)}, "groups"),
        ({"scoring": lambda *_: np.nan}, "finite score"),
    ],
)
def test_bad_settings_get_one_line(settings, message):
    with pytest.raises(ff.InputError, match=message):
        selector(**settings).fit(*linear())


@pytest.mark.parametrize("listed", [["code"], [2], [False, False, True]])
def test_listed_categories_follow_their_columns(listed):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.random(200), "b": random.random(200), "code": random.integers(10, size=200)})
    selector = ff.GeneticFeatureSelector(ff.NaiveBayes(categorical_features=listed), max_iter=3, random_state=0)
    selector.fit(table, table["code"] % 2)
    assert selector.get_feature_names_out().tolist() == ["code"] and selector.best_score_ == 1


def test_a_missing_label_is_named():
    with pytest.raises(ff.InputError, match="missing labels"):
        ff.GeneticFeatureSelector().fit(np.eye(30), pl.Series(["a", None, "b"] * 10))
