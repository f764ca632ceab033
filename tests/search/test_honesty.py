import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fivefold as ff
from fivefold.search.fitting import Fitter

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


def said(model, words):
    return [warning for warning in model.warnings if words in warning]


@pytest.mark.parametrize("classes", [False, True])
def test_noise_with_a_many_level_category_scores_as_chance_and_says_so(classes):
    random = np.random.default_rng(0)
    table = {"shop": [f"s{code}" for code in random.integers(300, size=1500)], "x": random.normal(size=1500)}
    model = ff.train(
        table | {"y": random.integers(2, size=1500) if classes else random.normal(size=1500)}, "y", trials=6
    )
    figure = model.test[model.metric]
    assert figure["low"] <= figure["baseline"] + 1e-9 and figure["baseline"] - 1e-9 <= figure["high"]
    assert not classes or model.test["roc_auc"]["low"] <= 0.5 <= model.test["roc_auc"]["high"]
    assert said(model, "beat the baseline") and not said(model, "--group")


def test_a_clear_lead_gets_no_warning(customers):
    assert ff.train(customers, "spend", ignore="churn", trials=1).warnings == []


@pytest.mark.parametrize("target", ["churn", "spend"])
def test_a_column_that_copies_the_target_is_named(customers, target):
    model = ff.train(customers.select("age", target, later=customers[target]), target, trials=1, folds=2)
    assert said(model, "'later' may leak")


def visits(name):
    random = np.random.default_rng(0)
    who = random.permutation(np.repeat(np.arange(80), 6))
    return {name: [f"c{one}" for one in who], "x": random.normal(size=480), "y": random.normal(size=80)[who]}


@pytest.mark.parametrize("name", ["customer_id", "客户编号", "who"])
def test_an_entity_in_many_rows_suggests_a_group(name):
    table = visits(name)
    assert said(ff.train(table, "y", trials=1, folds=2), f"--group {name}")
    assert not said(ff.train(table, "y", trials=1, folds=2, group=name), "--group")


def test_a_time_is_no_entity():
    assert not said(ff.train(visits("Arrival_Time"), "y", trials=1, folds=2), "--group")


@pytest.mark.parametrize("option", ["group", "order_by"])
def test_groups_and_order_hold_in_every_split_inner_ones_included(option, monkeypatch):
    table = visits("shop") | {"key": np.random.default_rng(1).integers(40, size=480)}
    key, seen, inner, prepare = table["key"], [], Fitter._inner_splits, Fitter._prepare

    def inner_splits(self, rows):
        seen.extend(("inner", rows[fit], rows[rest]) for fit, rest in inner(self, rows))
        return inner(self, rows)

    monkeypatch.setattr(Fitter, "_inner_splits", inner_splits)
    monkeypatch.setattr(Fitter, "_prepare", lambda *given: (seen.append(("outer", *given[-1])), prepare(*given))[1])
    model = ff.train(table, "y", trials=3, folds=3, **{option: "key"})
    tested = model._evidence.test.places
    seen.append(("test", np.setdiff1d(np.arange(480), tested), tested))
    assert {kind for kind, _, rest in seen if len(rest)} == {"inner", "outer", "test"}
    for _, fit, rest in seen:
        assert not set(key[fit]) & set(key[rest])
        assert option == "group" or not len(rest) or key[fit].max() < key[rest].min()


def test_the_test_parts_targets_play_no_part_in_any_choice(customers):
    table = customers.drop("churn").to_dict(as_series=False)
    first = ff.train(table, "spend", trials=4, folds=2)
    spend, tested = np.array(table["spend"]), first._evidence.test.places
    spend[tested] = spend[tested[::-1]]
    second = ff.train(table | {"spend": spend}, "spend", trials=4, folds=2)
    assert [row["score"] for row in second.leaderboard] == [row["score"] for row in first.leaderboard]
    assert_array_equal(second._evidence.test_outputs, first._evidence.test_outputs)
    assert second.test["r2"]["value"] < 0 < first.test["r2"]["value"]


def noisy(n_rows, seed, noise):
    random = np.random.default_rng(seed)
    x = random.uniform(size=(2, n_rows))
    errors = random.normal(size=n_rows) if noise == "normal" else random.exponential(size=n_rows)
    return {"a": x[0], "b": x[1], "y": 5 * x[0] + (0.2 + 2 * x[1]) * errors}


@pytest.mark.parametrize(
    ("n_rows", "noise", "holdout"), [(1000, "normal", 0.2), (4000, "skewed", 0.2), (2000, "normal", 0)]
)
def test_intervals_cover_nine_new_rows_in_ten_and_widen_with_the_noise(n_rows, noise, holdout):
    model, new = ff.train(noisy(n_rows, 0, noise), "y", trials=3, holdout=holdout), noisy(20_000, 1, noise)
    lower, upper = model.predict_interval(new).T
    covered, calm = (lower <= new["y"]) & (new["y"] <= upper), new["b"] < 0.3
    assert 0.87 < covered.mean() < 0.93 and 0.83 < covered[calm].mean() < 0.98
    assert (upper - lower)[new["b"] > 0.7].mean() > 2 * (upper - lower)[calm].mean()
    assert ((lower <= model.predict(new)) & (model.predict(new) <= upper)).all()


def test_classes_have_no_intervals(customers):
    with pytest.raises(ff.InputError, match="not a number; use predict_proba"):
        ff.train(customers, "churn", trials=1, folds=2).predict_interval(customers)


def test_a_large_holdout_is_not_blamed_on_the_time(customers):
    assert ff.train(customers, "spend", ignore="churn", trials=1, folds=2, holdout=0.7).warnings == []


def test_weights_that_leave_one_class_are_named_as_the_cause(customers):
    with pytest.raises(ff.InputError, match="weight 'w' is 0 for all but one class or value of 'churn'"):
        ff.train(customers.with_columns(w=(customers["churn"] == "left").cast(int)), "churn", weight="w", trials=1)
