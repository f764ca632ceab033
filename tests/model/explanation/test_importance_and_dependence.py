import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff
from fivefold.core import deadline
from fivefold.data.features.inputs import Inputs
from fivefold.model.evaluation import Truth
from fivefold.model.explanation.estimators import AsItPredicts, columns_of
from fivefold.model.explanation.importance import permutation_importance

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

SLOPES = np.array([2.0, 0.5, 0.0])
# A swap adds 2 slope² to a mean squared error of 1.
TRUE_RISES = np.sqrt(1 + 2 * SLOPES**2) - 1


def plane(n, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    return X, X @ SLOPES + random.normal(size=n)


@pytest.fixture(scope="module")
def line():
    model = ff.LinearRegression().fit(*plane(20))
    model.coef_, model.intercept_ = SLOPES, 0.0
    return model


@pytest.fixture(scope="module")
def shop():
    random, n = np.random.default_rng(1), 400
    city, glad = random.choice(["北京", "b", "c"], n, p=[0.6, 0.3, 0.1]), random.random(n) < 0.5
    words = [f"the {'best' if one else 'worst'} of all {random.integers(10**6)} that we have seen" for one in glad]
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(int(day)) for day in random.integers(300, size=n)]
    y = np.where(glad & (city != "b"), "yes", "no")
    frame = pl.DataFrame({"words": words, "day": days, "noise": random.normal(size=n), "city": city, "y": y})
    return ff.train(frame, target="y", trials=1, folds=2, models="logistic"), frame


def test_importance_is_the_rise_in_rmse_and_nothing_for_an_unused_column(line):
    found = ff.permutation_importance(line, *plane(30_000))
    assert (found.columns, found.metric, found.rows) == (["x0", "x1", "x2"], "rmse", 19_998)
    assert_allclose(found.value, TRUE_RISES, rtol=0.05)
    assert found.low[2] == found.value[2] == found.high[2] == 0


def test_its_interval_holds_the_true_rise_95_times_in_100(line):
    found = [ff.permutation_importance(line, *plane(200, seed)) for seed in range(300)]
    held = np.mean([(one.low <= TRUE_RISES) & (one.high >= TRUE_RISES) for one in found], axis=0)
    assert (held[:2] > 0.9).all() and (held[:2] < 0.99).all()


def test_weights_groups_and_the_deadline(line):
    X, y = plane(300)

    def rise(X, y, weights, groups=None):
        return permutation_importance(AsItPredicts.of(line), columns_of(line), Inputs(X, []), Truth(y, weights, groups))

    plain = rise(X, y, np.ones(300))
    padded = rise(np.tile(X, (2, 1)), np.append(y, y * np.nan), np.repeat([7.0, 0.0], 300))
    assert_allclose(padded[1:4], plain[1:4])
    copies = np.arange(3000) % 30
    alone, grouped = (rise(X[copies], y[copies], np.ones(3000), groups) for groups in (None, copies))
    assert grouped.high[0] - grouped.low[0] > 3 * (alone.high[0] - alone.low[0])
    assert_array_equal(rise(X, y, np.ones(300), np.zeros(300, int)).low, plain.low)
    wide = ff.Ridge().fit(rows := np.random.default_rng(0).normal(size=(3000, 100)), rows[:, 0])
    with deadline.within(0):
        hurried = ff.permutation_importance(wide, rows, rows[:, 0])
    assert 4 <= hurried.rows < 3000 and hurried.low[0] > hurried.high[1:].max()


def test_importance_of_classes_in_the_tables_own_columns(shop):
    model, frame = shop
    found = ff.permutation_importance(model, frame.with_columns(y=pl.when(pl.col("noise") < 2).then("y")))
    assert (found.columns, found.metric) == (["words", "day", "noise", "city"], "log_loss")
    assert min(found.low[[0, 3]]) > 0.1 > max(found.high[[1, 2]])


def test_an_estimators_labels_go_by_value():
    X, y = plane(300)
    labels = np.where(y > 0, "up", "down")
    found = ff.permutation_importance(ff.LinearSVC().fit(X, labels), X, ["new", *labels[1:]])
    assert found.value.argmax() == 0 and found.low[0] > 0 and found.rows < 300


def test_dependence_is_the_mean_prediction_with_the_column_set():
    X, y = plane(200)
    model = ff.RandomForestClassifier(5, random_state=0).fit(X, np.digitize(y, [-1, 1]))
    values, kind, outputs = ff.partial_dependence(model, X, 1)
    assert kind == "number" and len(values) == 20 and np.isin(values, X[:, 1]).all() and (np.diff(values) > 0).all()
    assert_allclose(outputs, [model.predict_proba(np.where([0, 1, 0], value, X)).mean(axis=0) for value in values])


def test_dependence_reaches_past_a_value_that_most_rows_share(line):
    X = plane(1000)[0]
    X[50:, 0], X[0, 0] = 0, 9
    values, _, outputs = ff.partial_dependence(line, X, "x0")
    assert len(values) > 15 and 0 in values
    assert_allclose(outputs, 2 * values + 0.5 * X[:, 1].mean())


def test_dependence_speaks_in_labels_and_dates(shop):
    model, frame = shop
    values, kind, outputs = ff.partial_dependence(model, frame, "city")
    assert (values.tolist(), kind) == (["北京", "b", "c"], "category")
    assert_allclose(outputs[1], model.predict_proba(frame.with_columns(city=pl.lit("b"))).mean(axis=0))
    days = ff.partial_dependence(model, frame, "day")
    assert days.kind == "date" and np.isin(days.values, frame["day"].to_numpy()).all()


def test_dependence_on_a_time_sets_the_day_and_keeps_each_rows_hour():
    hours = np.arange(0, 24 * 100, 5)
    when = np.datetime64("2024-01-01", "ms") + hours.astype("timedelta64[h]")
    frame = pl.DataFrame({"when": when, "y": hours // 24 + 100.0 * (hours % 24 >= 12)})
    values, _, outputs = ff.partial_dependence(ff.train(frame, "y", trials=1, folds=2, models="tree"), frame, "when")
    days = (values - np.datetime64("2024-01-01")) / np.timedelta64(1, "D")
    assert (days == days.round()).all()
    assert_allclose(outputs, days + 50, atol=12)


def test_refusals(shop, line):
    model, frame = shop
    for call, message in {
        lambda: ff.partial_dependence(model, frame, "words"): "'words' is free text",
        lambda: ff.partial_dependence(model, frame, "City"): "does not use a column 'City'; did you mean 'city'",
        lambda: ff.partial_dependence(line, plane(9)[0], 3): "does not use a column '3'; it uses 'x0', ",
        lambda: ff.partial_dependence(model, frame.with_columns(noise=None), "noise"): "'noise' has no value",
        lambda: ff.permutation_importance(model, frame.drop("y")): "target 'y' is not in the data",
        lambda: ff.permutation_importance(model, frame, frame["y"]): "leave y out",
        lambda: ff.permutation_importance(model, frame[:3]): "needs 4 rows or more with a known target, and has 3",
        lambda: ff.permutation_importance(line, plane(9)[0]): "pass the true values as y",
        lambda: ff.permutation_importance(line, plane(9)[0], np.ones((9, 2))): "a column for each",
    }.items():
        with pytest.raises(ff.InputError, match=message):
            call()
