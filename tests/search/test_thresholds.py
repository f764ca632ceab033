"""Costs and metrics that choose a decision threshold in `train`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pytest import approx
from scipy.special import expit

import fivefold as ff
from fivefold import metrics

QUICK = {"trials": 1, "models": "logistic"}


def patients(n, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    return pl.DataFrame({"x": x, "y": np.where(random.random(n) < expit(2 * x - 4), "ill", "well")})


KNOWN, NEW = patients(6000, 0), patients(6000, 1)


@pytest.fixture(scope="module")
def model():
    return ff.train(KNOWN, "y", cost="fn=20,fp=1", **QUICK)


def test_the_threshold_is_near_the_one_that_theory_gives_and_is_stored(model, tmp_path):
    assert model.positive == "ill" and model.cost == {"fn": 20, "fp": 1} and 0.03 < model.threshold < 0.08
    ff.save(model, tmp_path / "m.ffm")
    loaded = ff.load(tmp_path / "m.ffm")
    assert_array_equal(loaded.predict(NEW) == "ill", model.predict_proba(NEW)[:, 0] >= model.threshold)
    assert loaded.test == model.test and loaded.test.confusion.counts.sum() == 1200


def test_evaluate_scores_the_decisions_that_predict_makes(model):
    scores, decisions = model.evaluate(NEW), model.predict(NEW)
    assert scores["cost"]["value"] == approx(metrics.mean_cost(NEW["y"], decisions, fn=20, pos_label="ill"))
    assert_array_equal(scores.confusion.counts, metrics.confusion_matrix(NEW["y"], decisions))
    assert scores["cost"]["baseline"] == approx((NEW["y"] == "well").mean())  # it does best to flag everyone
    other = model.evaluate(NEW, positive="well")
    assert other["cost"] == approx(scores["cost"])
    assert other["recall"]["value"] == approx(metrics.recall_score(NEW["y"], decisions, pos_label="well"))
    assert model.evaluate(NEW, cost={"fn": 1})["cost"]["value"] == approx(1 - scores["accuracy"]["value"])


@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy", "mcc"])
def test_a_metric_of_decisions_chooses_its_threshold(metric):
    tuned, plain = ff.train(KNOWN, "y", metric=metric, **QUICK), ff.train(KNOWN, "y", **QUICK)
    assert plain.threshold is None and "cost" not in plain.test and tuned.threshold < 0.45
    assert tuned.evaluate(NEW)[metric]["value"] > plain.evaluate(NEW)[metric]["value"]


def test_the_test_rows_play_no_part_in_the_threshold():
    flipped = NEW.with_columns(pl.col("x").neg())
    assert len({ff.train(KNOWN, "y", metric="f1", test=test, **QUICK).threshold for test in (NEW, flipped)}) == 1


def test_a_model_that_memorises_still_gets_an_honest_threshold():
    model = ff.train(KNOWN, "y", cost={"fn": 20}, metric="cost", trials=1, models="forest")
    assert model.threshold < 0.1 and model.leaderboard[0]["score"] == approx(model.test["cost"]["value"], abs=0.15)


@pytest.mark.parametrize("spelling", ["fp=1, fn=20", "FN = 20，FP = 1", "fn:20", {"fn": 20.0}])
def test_spellings_of_a_cost(model, spelling):
    assert model.evaluate(NEW[:200], cost=spelling) == model.evaluate(NEW[:200])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"cost": cost}, "must be like fn=20,fp=1") for cost in ("20", "", "tp=1", "fn=1,fn=2", "fn=1,000", 5, {})),
        *(({"cost": cost}, "number above 0") for cost in ("fn=0", "fn=-1", "fn=x", "fn=", "fp=inf")),
        ({"metric": "cost"}, "needs the price of each mistake"),
        ({"cost": "fn=2", "target": "x"}, "two classes only, and this task is regression"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ff.InputError, match=message):
        ff.train(KNOWN, **{"target": "y"} | options)


def test_rows_that_come_in_groups_widen_the_interval():
    table = KNOWN[:300].with_row_index("person")
    copies = pl.concat([table] * 9)
    model = ff.train(copies, "y", group="person", **QUICK)
    grouped, once, naive = (model.evaluate(rows)["log_loss"] for rows in (copies, table, copies.drop("person")))
    assert grouped == approx(once) and naive["high"] - naive["low"] < (once["high"] - once["low"]) / 2


def test_costs_lower_the_held_out_cost_on_mammography(shared_data):
    table, costs = ff.read_table(shared_data / "tables/mammography.csv.gz"), []
    for seed in range(5):
        held_out = np.random.default_rng(seed).random(len(table)) < 0.25
        model = ff.train(table.filter(~held_out), "calcification", cost="fn=20,fp=1", trials=2, folds=3, seed=seed)
        new = table.filter(held_out)
        decisions = model.predict(new), model.classes_[model.predict_proba(new).argmax(axis=1)]
        costs.append([metrics.mean_cost(new["calcification"], one, fn=20, fp=1) for one in decisions])
    tuned, default = np.mean(costs, axis=0)
    assert tuned < 0.8 * default, costs


def test_a_class_that_is_hardly_ever_predicted_draws_advice():
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    rows = pl.DataFrame({"x": x, "y": np.where(random.random(6000) < expit(x - 3), "ill", "well")})
    with pytest.warns(ff.FivefoldWarning):
        plain, tuned = ff.train(rows, "y", **QUICK), ff.train(rows, "y", metric="f1", **QUICK)
    assert "of the test rows of class 'ill', since it predicts the likelier" in plain.warnings[-1]
    assert "likelier" not in "".join(tuned.warnings)
