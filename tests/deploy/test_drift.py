import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import fivefold as ff
from fivefold.deploy.monitor.findings import Findings
from fivefold.deploy.monitor.page import monitor_page
from fivefold.deploy.monitor.significance import exact_p_of_rise, p_of_rise, p_of_shares
from fivefold.deploy.server.examples import example_row

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


def flagged(model, rows):
    return {column["name"]: column["reason"] for column in ff.monitor(model, rows)["columns"] if column["drifted"]}


@pytest.mark.parametrize(("n_rows", "n_batches"), [(50, 100), (200, 40), (1000, 20), (100_000, 1)])
@pytest.mark.parametrize("name", ["churn", "value"])
def test_rows_like_the_training_data_seldom_raise_an_alarm(models, customers, name, n_rows, n_batches):
    rows = customers(n_rows * n_batches, seed=n_rows).drop(name)
    assert sum(ff.monitor(models[name], batch)["drift"] for batch in rows.iter_slices(n_rows)) <= 0.05 * n_batches


def test_the_luck_of_a_small_training_table_is_no_drift(customers):
    many, options = customers(20_000, seed=99), {"trials": 1, "models": "forest", "folds": 2, "holdout": 0}
    small = [ff.train(customers(120, seed).drop("value", "grade"), "churn", **options) for seed in range(10)]
    assert sum(ff.monitor(model, many.drop("churn"))["drift"] for model in small) == 0


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", ["age", "spend", "visits", "share"])
def test_half_a_deviation_flags_that_column_alone(models, customers, name, sign):
    for seed in range(1, 4):
        rows = customers(1000, seed)
        assert list(flagged(models["churn"], rows.with_columns(pl.col(name) + sign * rows[name].std() / 2))) == [name]


@pytest.mark.parametrize("name", ["age", "spend", "plan", "shop", "member", "joined", "country"])
def test_new_nulls_flag_that_column_alone(models, customers, name):
    rows = customers(1000, 1).with_columns(pl.when(pl.int_range(1000) >= 300).then(name))
    share, usual = rows[name].is_null().mean(), customers(2000)[name].is_null().mean()
    usual = f"{usual:.1%}" if usual else "0%"
    assert flagged(models["churn"], rows) == {name: f"{share:.1%} of rows are missing, against {usual} in training"}


def test_an_absent_column_and_a_constant_one_that_changes_are_both_flagged(models, customers):
    rows = customers(100, 1).drop("age").with_columns(country=pl.lit("US"), rate=8)
    changed = "it was constant in training, and now differs in 100% of rows"
    assert flagged(models["churn"], rows) == {"age": "the column is absent", "country": changed, "rate": changed}
    assert flagged(models["churn"], customers(100, 1).drop("country").with_columns(rate=pl.lit("7.0"))) == {}


@pytest.mark.parametrize(
    ("change", "name", "reason"),
    [
        (pl.col("plan").replace("plus", "gold"), "plan", "of rows hold values not seen in training"),
        (pl.col("member").replace("No", "maybe"), "member", "of rows hold values not seen in training"),
        (pl.col("plan").replace("plus", "高级"), "plan", "the shares have shifted"),
        (pl.col("joined").str.replace("^202.", "2028"), "joined", "the dates are later: 100% are after 2022-"),
        (pl.col("share") / 1000, "share", "the values have shifted: 100% are under 0.0"),
        (40 + (pl.col("age") - 40) * 3, "age", "the values have shifted"),
    ],
)
def test_the_reason_is_in_words(models, customers, change, name, reason):
    ((found, said),) = flagged(models["churn"], customers(500, 1).with_columns(change.alias(name))).items()
    assert found == name and reason in said


def test_a_change_needs_both_size_and_significance(models, customers):
    slight = pl.col("age") + 1.5, pl.when(pl.int_range(50_000) % 50 > 0).then("plan")
    assert flagged(models["churn"], customers(50_000, 1).with_columns(slight)) == {}
    assert flagged(models["churn"], customers(3, 1).with_columns(pl.col("age") + 100)) == {}


def test_the_distance_is_close_to_kolmogorovs(models, customers):
    rows = customers(1000, 1).with_columns(pl.col("share") ** 2)
    found = {column["name"]: column["distance"] for column in ff.monitor(models["churn"], rows)["columns"]}
    assert 0 <= stats.ks_2samp(rows["share"], customers(2000)["share"]).statistic - found["share"] < 1 / 32
    then, now = (table["plan"].value_counts(normalize=True).sort("plan")[:, 1] for table in (customers(2000), rows))
    assert found["plan"] == pytest.approx((then - now).abs().sum() / 2)


def test_shifted_predictions_and_fallen_scores(models, customers):
    model, rows = models["churn"], customers(1000, 1)
    steady = ff.monitor(model, rows)
    assert steady["performance"]["scores"] == model.evaluate(rows) and not steady["performance"]["worse"]
    assert steady["performance"]["test"] == model.test["log_loss"]["value"]
    older = rows.with_columns(pl.col("age") + 15)
    found = ff.monitor(model, older)
    assert found["predictions"]["drifted"] and found["performance"]["worse"]
    assert found["predictions"]["mean"] == pytest.approx(model.predict_proba(older)[:, 0].mean())
    assert ff.monitor(model, rows.with_columns(churn=None))["performance"] is None


def test_free_text_is_watched_by_its_length():
    random = np.random.default_rng(0)
    texts = [
        " ".join(random.choice(["the", "parcel", "came", "late", "and", "broken"], random.integers(8, 25)))
        for _ in range(600)
    ]
    model = ff.train({"note": texts[:400], "y": [len(text) > 80 for text in texts[:400]]}, "y", trials=1, folds=2)
    assert flagged(model, {"note": texts[400:]}) == {}
    assert "the texts are shorter" in flagged(model, {"note": [text[:30] for text in texts[400:]]})["note"]


def test_a_model_from_before_summaries_says_so():
    old = (ff.load(path) for path in sorted(Path(__file__).parents[1].glob("model/fixtures/model-binary-*.ffm")))
    with pytest.raises(ff.InputError, match="train it again"):
        ff.monitor(next(model for model in old if model._summary is None), {"a": [1]})


def test_p_values_are_no_smaller_than_fishers_where_it_matters():
    random = np.random.default_rng(0)
    for n_then, n_now in random.integers(5, 300, (300, 2)).tolist():
        then, now = random.integers(n_then + 1), random.integers(n_now + 1)
        exact = stats.fisher_exact([[now, n_now - now], [then, n_then - then]], "greater").pvalue
        assert p_of_rise(then, n_then, now, n_now) >= min(exact, 0.1) * (1 - 1e-9)
        assert exact_p_of_rise(then, n_then, now, n_now) == pytest.approx(exact, rel=1e-8, abs=0)
    shares = random.dirichlet(np.full(20, 0.5))
    p = np.array([p_of_shares(*(random.multinomial(n, shares) * 1.0 for n in (2000, 80))) for _ in range(1000)])
    assert (p < 0.02).mean() <= 0.02 and (p < 0.5).any()


def test_a_mostly_missing_column_that_loses_its_values_is_flagged():
    def table(n_rows, one_in):
        rows = range(n_rows)
        return {"x": [row % 7 for row in rows], "pool": [None if row % one_in else row % 3 for row in rows]}

    model = ff.train(table(5000, 25) | {"y": np.arange(5000) % 7 * 1.5}, "y", trials=1, models="ridge", folds=2)
    assert flagged(model, table(1000, 25)) == flagged(model, table(100_000, 28)) == {}
    gone = flagged(model, table(1000, 25) | {"pool": [None] * 1000})
    assert gone == {"pool": "100% of rows are missing, against 96.0% in training"}


def test_times_of_day_and_durations_are_not_told_as_dates_in_1970():
    def table(hour, days):
        rows = range(300)
        times, waits = (
            [datetime.time(hour + row % 2) for row in rows],
            [datetime.timedelta(days + row % 2) for row in rows],
        )
        return pl.DataFrame({"at": times, "wait": waits, "y": np.random.default_rng(0).normal(size=300)})

    model = ff.train(table(8, 1), "y", trials=1, models="ridge", folds=2)
    assert flagged(model, table(20, 5)) == {
        "at": "the values have shifted: 100% are over 09:00:00, against 0% in training",
        "wait": "the values have shifted: 100% are over 172800 s, against 0% in training",
    }
    assert "1970-01" not in monitor_page(Findings.of_rows(model, table(20, 5)), "m", "new.csv", "en")
    assert example_row(model)["at"] == "09:00:00"
    assert model.predict([example_row(model)]) == pytest.approx(model.predict(table(8, 1)[1]))


def test_ignore_takes_none_and_refuses_what_is_no_column(models, customers):
    model, rows = models["churn"], customers(50, 1)
    assert ff.monitor(model, rows, ignore=None) == ff.monitor(model, rows)
    with pytest.raises(ff.InputError, match="ignored column"):
        ff.monitor(model, rows, ignore=1.5)


@pytest.mark.parametrize("nothing", [None, np.nan, np.inf])
def test_values_in_a_column_that_was_empty_are_flagged(nothing):
    x = np.arange(200) % 7 * 1.5
    table = {"x": x, "y": x + np.arange(200) % 2, "fax": [nothing] * 200}
    model = ff.train(table, "y", trials=1, models="ridge", folds=2)
    for same in (table, {"x": x}, table | {"fax": ["NA", ""] * 100}):
        assert flagged(model, same) == {}
    told = "it was empty in training, and now has a value in 50.0% of rows; train again to use it"
    for value in (0, "010-1234"):
        assert flagged(model, table | {"fax": [value, None] * 100}) == {"fax": told}
    assert told in monitor_page(Findings.of_rows(model, table | {"fax": [1, None] * 100}), "m", "new.csv", "en")
