import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import fivefold as ff
from fivefold.core import deadline


def problem(n_rows=1000, n_columns=5, noise=1.0):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + noise * random.normal(size=n_rows)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]], ids=["binary", "multiclass"])
def test_a_stage_is_the_model_of_that_many_rounds(cuts):
    X, y = problem()
    X[:, 0], X[::7, 1] = np.round(X[:, 0] * 2), np.nan
    y = np.array(["a", "b", "c"])[np.digitize(y, cuts)]
    settings = {"subsample": 0.7, "max_features": 3, "categorical_features": [0], "random_state": 0}
    model, shorter = (ff.GradientBoostingClassifier(n_estimators=n, **settings).fit(X, y) for n in (6, 4))
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 6
        assert_array_equal(stages[3], getattr(shorter, method)(X))
        assert_array_equal(stages[5], getattr(model, method)(X))
    assert model.apply(X).shape == (1000, 6, model.n_trees_per_iteration_)
    assert (model.n_classes_, model.max_features_, model.is_categorical_.sum()) == (len(cuts) + 1, 3, 1)


@pytest.mark.parametrize(("least", "expected"), [(7, 7), (0.07, 7), (8, 8), (50, 50), (51, 100)])
@pytest.mark.parametrize("side", [1, -1])
def test_a_leaf_exactly_at_its_least_size_is_allowed(least, expected, side):
    X, y = side * np.arange(100.0)[:, None], np.arange(100) < 7
    model = ff.GradientBoostingRegressor(n_estimators=1, max_depth=1, min_samples_leaf=least).fit(X, y)
    assert np.unique(model.apply(X), return_counts=True)[1].min() == expected


def test_every_tree_keeps_to_the_limits():
    X, y = problem(3000)
    X[:, 0], X[::5, 1] = np.round(X[:, 0] * 5), np.nan
    model = ff.GradientBoostingRegressor(
        n_estimators=20, max_leaf_nodes=13, min_samples_leaf=33, categorical_features=[0]
    )
    sizes = [np.unique(leaves, return_counts=True)[1] for leaves in model.fit(X, y).apply(X).T]
    assert {len(each) for each in sizes} == {13} and np.concatenate(sizes).min() >= 33


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_unlimited_leaves_fit_every_row(loss):
    X, y = problem(3000)
    model = ff.GradientBoostingRegressor(
        loss=loss, max_leaf_nodes=None, min_samples_leaf=1, n_estimators=15, learning_rate=1.0
    )
    assert_allclose(model.fit(X, y).predict(X), y, atol=1e-4)


def test_thousands_of_levels():
    random = np.random.default_rng(0)
    effects, levels = random.normal(size=3000), random.integers(3000, size=90_000)
    table = pl.DataFrame({"shop": [f"s{level}" for level in levels], "noise": random.normal(size=len(levels))})
    y = effects[levels] + 0.3 * random.normal(size=len(levels))
    model = ff.GradientBoostingRegressor(learning_rate=0.3, n_estimators=60, early_stopping=False).fit(
        table[:80_000], y[:80_000]
    )
    assert model.score(table[80_000:], y[80_000:]) > 0.85  # the noise leaves 0.92


def test_one_split_finds_a_scattered_set_and_new_levels_join_the_larger_side():
    X = np.tile(np.arange(20.0), 30)[:, None]
    y = np.isin(X[:, 0], [1, 7, 8, 13, 19])
    model = ff.GradientBoostingRegressor(n_estimators=1, learning_rate=1.0, max_depth=1, categorical_features=[0])
    for target in (y, ~y):
        assert_allclose(model.fit(X, target).predict(X), target, atol=1e-6)
        assert_array_equal(model.predict([[99], [np.nan], [1.5]]), model.predict([[0]] * 3))


def test_many_classes_some_of_them_rare():
    random = np.random.default_rng(0)
    y = np.append(random.integers(40, size=3000), [40, 41, 41])
    X = 3 * random.normal(size=(42, 6))[y] + random.normal(size=(len(y), 6))
    model = ff.GradientBoostingClassifier(n_estimators=40).fit(X[1000:], y[1000:])
    assert log_loss(y[:1000], model.predict_proba(X[:1000]), labels=range(42)) < 0.7
    assert model.train_score_[-1] < 0.05


@pytest.mark.parametrize(("class_weight", "share"), [(None, 0.1), ("balanced", 0.5), ({True: 3}, 0.25)])
def test_class_weights_move_the_prior(class_weight, share):
    model = ff.GradientBoostingClassifier(class_weight=class_weight).fit(np.zeros((200, 1)), np.arange(200) < 20)
    assert_allclose(model.predict_proba([[0]])[0, 1], share, atol=1e-6)


def test_each_tree_samples_its_own_rows_and_moves_all():
    X, y = problem(4000)
    model = ff.GradientBoostingRegressor(n_estimators=20, subsample=0.3, random_state=0).fit(X, y)
    counts = model._predictor.cover[model._predictor.roots]
    assert len(set(counts)) > 10
    assert_allclose(counts, 1200, atol=120)
    assert_allclose(model.train_score_[-1], np.mean((model.predict(X) - y) ** 2), rtol=1e-6)
    assert not np.array_equal(model.predict(X), model.set_params(random_state=1).fit(X, y).predict(X))


@pytest.mark.parametrize("loss", ["squared_error", "quantile"])
def test_a_sample_with_no_rows_does_no_harm(loss):
    X, y = problem(30)
    model = ff.GradientBoostingRegressor(loss=loss, subsample=0.01, random_state=0).fit(X, y)
    assert y.min() <= model.predict(X).min() <= model.predict(X).max() <= y.max()


@pytest.mark.parametrize("strong", [0, 5, 9])
def test_a_node_sees_its_share_of_the_features(strong):
    X, _ = problem(200, 10)
    model = ff.GradientBoostingRegressor(
        n_estimators=600, max_depth=1, learning_rate=1e-6, max_features=0.3, random_state=0
    )
    trees = model.fit(X, X[:, strong])._predictor
    assert_allclose(np.mean(trees.feature[trees.roots] == strong), 0.3, atol=0.06)


def test_early_stopping_keeps_the_best_round():
    X, y = problem(2000, noise=2)
    model = ff.GradientBoostingRegressor(n_estimators=500, early_stopping=True, n_iter_no_change=7, random_state=0).fit(
        X, y
    )
    assert model.n_estimators_ == np.argmin(model.validation_score_) + 1 == len(list(model.staged_predict(X)))
    assert model.n_iter_ == model.n_estimators_ + 7 == len(model.train_score_) < 100
    assert model._predictor.cover[0] == 1800
    both = 0.9 * model.train_score_ + 0.1 * model.validation_score_
    assert_allclose(both[model.n_estimators_ - 1], np.mean((model.predict(X) - y) ** 2), rtol=1e-6)
    assert model.set_params(tol=1.0).fit(X, y).n_iter_ == 7


@pytest.mark.parametrize(
    ("n_rows", "settings", "n_fitted"),
    [
        (10_000, {}, 10_000),
        (10_010, {}, 9009),
        (10_010, {"early_stopping": False}, 10_010),
        (10_010, {"n_iter_no_change": None}, 10_010),
        (100, {"early_stopping": True, "validation_fraction": 30}, 70),
        (1, {"early_stopping": True}, 1),
    ],
    ids=str,
)
def test_the_rows_held_out(n_rows, settings, n_fitted):
    model = ff.GradientBoostingRegressor(n_estimators=1, **settings).fit(*problem(n_rows))
    assert model._predictor.cover[0] == n_fitted and model.do_early_stopping_ == (n_fitted < n_rows)


def test_holding_out_keeps_the_shares_of_the_classes_and_a_row_of_each():
    y = np.repeat(np.arange(5), [600, 300, 98, 1, 1])
    model = ff.GradientBoostingClassifier(n_estimators=1, early_stopping=True, validation_fraction=0.5, random_state=0)
    shares = model.fit(np.zeros((1000, 1)), y).predict_proba([[0]])[0]
    assert_allclose(shares, [0.6, 0.3, 0.098, 0.002, 0.002], atol=0.0015)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_at_the_deadline_the_model_is_the_rounds_so_far(n_jobs):
    X, y = problem(3000, 20)
    with deadline.within(0.05):
        model = ff.GradientBoostingRegressor(n_estimators=10**9, n_jobs=n_jobs).fit(X, y)
    assert_array_equal(model.predict(X), ff.GradientBoostingRegressor(n_estimators=model.n_iter_).fit(X, y).predict(X))


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*its training loss rose")
def test_too_large_a_rate_is_refused_or_stays_finite():
    X, y = problem()
    assert np.isfinite(ff.GradientBoostingClassifier(learning_rate=50.0).fit(X, y > 0).predict_proba(X)).all()
    for rate in (5.0, 1e30):
        with pytest.raises(ff.InputError, match="diverged"):
            ff.GradientBoostingRegressor(learning_rate=rate).fit(X, y)


@pytest.mark.parametrize(("verbose", "rounds"), [(0, []), (1, [10, 20]), (2, range(1, 21))])
def test_verbose_prints_the_losses(verbose, rounds, capsys):
    model = ff.GradientBoostingRegressor(n_estimators=20, early_stopping=True, random_state=0, verbose=verbose).fit(
        *problem(3000, 20)
    )
    assert capsys.readouterr().out.splitlines() == [
        f"round {n}: loss {model.train_score_[n - 1]:.6g}, held out {model.validation_score_[n - 1]:.6g}"
        for n in rounds
    ]
