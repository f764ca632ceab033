import datetime
import logging
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff
from fivefold import FivefoldWarning, InputError
from fivefold.base import catalog
from fivefold.search.options import Size, choose_learners

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


def train(table, target="churn", **options):
    return ff.train(table, target, **{"trials": 1, "folds": 2} | options)


def with_target(values):
    """A table whose one input tells the target's values apart."""
    return {"x": [float(sorted(set(values), key=str).index(value)) for value in values], "y": values}


@pytest.mark.parametrize("learner", [one for one in catalog.learners() if one.tasks], ids=lambda one: one.estimator)
def test_every_learner_takes_a_mixed_table_and_beats_the_baseline(customers, learner, tmp_path):
    target, other = ("spend", "churn") if "regression" in learner.tasks else ("churn", "spend")
    table = customers.with_columns(pl.when(pl.int_range(300) % 11 > 0).then(pl.col("age", "plan")), w=pl.col("age"))
    weight = {"weight": "w"} if learner.takes_weights else {}
    model = train(table, target, models=learner.name, ignore=other, trials=len(learner.portfolio) + 2, **weight)
    assert [row["error"] for row in model.leaderboard] == [None] * len(model.leaderboard)
    assert model.leaderboard[0]["name"] == learner.name
    assert model.test[model.metric]["value"] < model.test[model.metric]["baseline"]
    ff.save(model, tmp_path / "m.ffm")
    for copy in (ff.load(tmp_path / "m.ffm"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(table), model.predict(table), strict=True)
        assert (copy.leaderboard, copy.test) == (model.leaderboard, model.test)


@pytest.mark.parametrize(
    ("values", "options", "task"),
    [
        (["a", "b"] * 20, {}, "binary"),
        ([0.5, 1.5] * 20, {}, "binary"),
        ([-3, 0, 10] * 20, {}, "multiclass"),
        (list(range(26)) * 6, {}, "multiclass"),
        ([count for count in range(15) for _ in range(2 ** (7 - count // 2))], {}, "regression"),
        ([1, 2, 3, 4, 5, 6, 7, 8], {}, "regression"),
        ([0.5, 1, 1.5] * 20, {}, "regression"),
        ([1, 2, 3] * 20, {"task": "regression"}, "regression"),
        ([1, 2, 3] * 20, {"metric": "mae"}, "regression"),
        ([0.5, 1, 1.5] * 20, {"task": "multiclass"}, "multiclass"),
    ],
)
def test_the_task_is_inferred_and_said(values, options, task, caplog):
    with caplog.at_level(logging.INFO, "fivefold"):
        assert train(with_target(values), "y", models="tree", **options).task == task
    assert f"Task: {task}" in caplog.text


@pytest.mark.parametrize("form", [dict, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("labels", [["01", "=1+1"], [False, True], [-3, 2**60 + 1], [0.0, 1.0]])
def test_labels_keep_their_type(form, labels):
    table = form(with_target(labels * 60))
    model = train(table, "y")
    assert repr(model.classes_.tolist()) == repr(labels)
    assert repr(model.predict(table).tolist()) == repr(labels * 60)
    assert model.evaluate(table)["accuracy"]["value"] == 1


@pytest.mark.parametrize("classes", [False, True])
def test_bad_targets_are_left_out_and_counted(classes):
    x = np.arange(100.0) % 37
    y = (x > 18) * 1.0 if classes else x * 2.5
    spoilt = np.concatenate([[np.nan] * 3, [np.inf], y[4:]])
    with pytest.warns(FivefoldWarning, match="'y': 4 of 100 rows are empty or infinite"):
        model = train({"x": x, "y": spoilt}, "y")
    assert model.rows == 96
    assert_array_equal(model.predict({"x": x}), train({"x": x[4:], "y": y[4:]}, "y").predict({"x": x}))


def test_rare_classes_stay_in_the_model(customers):
    labels = ["once", "twice", "twice", *customers["churn"][3:]]
    model = train(customers.with_columns(churn=pl.Series(labels)), folds=5)
    assert model.classes_.tolist() == ["left", "once", "stayed", "twice"]
    assert any("'once', 'twice' have too few rows" in warning for warning in model.warnings)
    probabilities = model.predict_proba(customers)
    assert (probabilities > 0).all()
    assert_allclose(probabilities.sum(axis=1), 1)


def test_unusable_columns_are_named_and_not_needed_later(customers):
    table = customers.with_columns(
        nothing=None,
        same=1,
        code=pl.format("C-{}", pl.int_range(300)),
        row=pl.int_range(300) + 1,
    )
    model = train(table)
    for name, reason in {"nothing": "empty", "same": "constant", "code": "ids", "row": "row numbers"}.items():
        assert any(f"'{name}'" in warning and reason in warning for warning in model.warnings)
    assert_array_equal(model.predict_proba(customers), train(customers).predict_proba(customers))


def test_train_gives_the_findings_of_the_profile(customers):
    spoilt = pl.when(pl.int_range(300) == 7).then(pl.lit("ask")).otherwise(pl.col("spend").cast(pl.String))
    table = customers.with_columns(spoilt.alias("spend"), outcome=pl.col("churn").str.to_uppercase())
    findings = ff.profile(table, "churn").warnings
    assert train(table).warnings == findings
    assert "'spend' may leak" in findings[0] and "'outcome' may leak" in findings[1] and "'ask'" in findings[2]


def test_a_seed_repeats_whatever_holds_the_table(customers, tmp_path):
    customers.write_csv(tmp_path / "c.csv")
    customers.write_parquet(tmp_path / "c.parquet")
    forms = [customers.to_pandas(), customers.lazy(), customers.to_arrow(), tmp_path / "c.csv", tmp_path / "c.parquet"]
    first = train(customers, ignore="spend")
    for form in forms:
        model = train(form, ignore="spend")
        assert model.test == first.test
        assert_array_equal(model.predict_proba(form), first.predict_proba(customers))
    assert train(customers, ignore="spend", seed=1).test != first.test


@pytest.mark.parametrize(("metric", "sign"), [("log_loss", 1), ("roc_auc", -1)])
def test_the_leaderboard_has_each_trial_and_the_baseline_best_first(customers, metric, sign):
    model = train(customers, trials=5, metric=metric, ignore="spend", models="logistic")
    scores = [sign * row["score"] for row in model.leaderboard]
    assert scores == sorted(scores) and [row["name"] for row in model.leaderboard] == ["logistic"] * 5 + ["baseline"]


def test_the_model_learns_from_the_held_out_part_but_not_from_a_test_file(customers):
    options = {"target": "spend", "models": "linear", "ignore": ["churn", "plan"]}
    line = np.polyval(np.polyfit(customers["age"], customers["spend"], 1), customers["age"])
    shifted = customers.with_columns(pl.col("spend") + 100)
    held_out, tested, untested = (
        train(customers, **options, **more) for more in ({}, {"test": shifted}, {"holdout": 0})
    )
    for model in (held_out, tested, untested):
        assert_allclose(model.predict(customers), line)
    assert tested.test["mae"]["value"] == pytest.approx(100) and untested.test == {}


def test_the_test_score_is_of_rows_that_the_tested_fit_never_saw():
    """With 60 columns of noise for 100 rows, a fit that had seen them would look good."""
    random = np.random.default_rng(0)
    table = {f"x{j}": random.normal(size=100) for j in range(60)}
    table["y"] = 10 * table["x0"] + random.normal(size=100)
    model = train(table, "y", models="linear", folds=10)
    assert model.test["rmse"]["low"] > 1 > model.evaluate(table)["rmse"]["high"]


def test_noise_gets_the_baseline_and_a_warning():
    random = np.random.default_rng(0)
    model = train({name: random.normal(size=60) for name in "abcdefghijklmnopqrsty"}, "y", models="linear")
    assert model.leaderboard[0]["name"] == "baseline" and "no learner beat the baseline" in model.warnings[-1]


def test_weights_count_and_are_no_input(customers):
    weights = np.arange(300) % 4
    table = customers.select("age", "spend", w=pl.Series(weights))
    model = train(table, "spend", models="linear", weight="w")
    line = np.polyval(np.polyfit(table["age"], table["spend"], 1, w=np.sqrt(weights)), table["age"])
    assert_allclose(model.predict(table.drop("w")), line)
    assert model.evaluate(table)["mae"]["value"] == pytest.approx(
        np.average(abs(line - table["spend"].to_numpy()), weights=weights)
    )


def test_a_learner_that_takes_no_weights_is_left_out_or_refused(customers):
    plain, weighted = (choose_learners(None, "binary", Size(300, 2, 2), flag) for flag in (False, True))
    assert [learner.name for learner in plain if learner not in weighted] == ["knn"]
    with pytest.raises(InputError, match=r"^knn takes no weights; leave it out"):
        train(customers, models="tree,knn", weight="age")


def test_groups_and_order_remove_a_score_that_would_not_last():
    random = np.random.default_rng(0)
    customer = np.repeat(np.arange(40), 10)
    table = {"customer": customer, "town": [f"t{c}" for c in customer], "y": random.normal(size=40)[customer]}
    scores = [
        train(table, "y", models="ridge", **options).test["r2"]["value"]
        for options in ({"ignore": "customer"}, {"group": "customer"}, {"order_by": "customer"})
    ]
    assert scores[0] > 0.9 and max(scores[1:]) < 0.3


def test_the_positive_class(customers):
    assert train(customers).positive == "left"
    assert train(with_target([1, 1, 0] * 20), "y").positive == 1
    model = train(customers, positive="STAYED", ignore="spend")
    stayed = customers.filter(churn="stayed")
    assert model.evaluate(customers)["recall"]["value"] == pytest.approx(np.mean(model.predict(stayed) == "stayed"))


@pytest.mark.parametrize("n_rows", range(4, 12))
@pytest.mark.parametrize("target", ["churn", "spend"])
def test_a_handful_of_rows_is_enough(customers, n_rows, target):
    table = pl.concat([customers.filter(churn="left").head(1), customers.filter(churn="stayed").head(n_rows - 1)])
    model = train(table, target, folds=5, trials=4)
    assert not any(row["error"] for row in model.leaderboard) and len(model.predict(table)) == n_rows


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": None}, "name the column to predict"),
        ({"target": "Churn"}, "target 'Churn' is not in the data; did you mean 'churn'"),
        ({"target": [[1], 2]}, "name of a column"),
        ({"ignore": ["agee"]}, "'agee' is not in the data; did you mean 'age'"),
        ({"ignore": ["age", "plan", "spend"]}, "no column to learn from"),
        ({"task": "regression"}, "row 1: 'left' is not a number"),
        ({"task": "classification"}, "no task 'classification'"),
        ({"target": "plan", "task": "binary"}, "needs two classes"),
        ({"target": "spend", "task": "multiclass"}, "300 classes"),
        ({"target": "spend", "positive": 1}, "two classes only"),
        ({"positive": "gone"}, "'gone' is not one of the classes"),
        ({"metric": "auc"}, "did you mean 'roc_auc'"),
        ({"target": "plan", "metric": "average_precision"}, "does not apply to a multiclass task"),
        ({"models": "logistic,ridge"}, "no binary model 'ridge'"),
        ({"models": []}, "choose from"),
        ({"models": [ff.Ridge()]}, "no binary model 'Ridge"),
        ({"models": ff.Ridge()}, "no binary model 'Ridge"),
        ({"metric": np.ones(2)}, "no metric"),
        *(({name: np.ones(300)}, f"{name} must be the name of") for name in ("weight", "group", "order_by", "ignore")),
        ({"test": 0.2}, "use --holdout"),
        ({"metric": "rmse"}, "leave --task and --metric to be inferred"),
        ({"weight": "plan"}, "is not a number; each row needs a weight"),
        ({"weight": "churn"}, "cannot be the target"),
        ({"order_by": "plan"}, "is not a date .* --order-by needs"),
        ({"test": {"churn": ["left"], "age": [1], "spend": [1]}}, "--test: column 'plan' is not in the data"),
        ({"test": "iris", "holdout": 0.1}, "not both"),
        *(({name: value}, f"--{name} must be") for name, value in [("time", 0), ("time", np.nan), ("trials", 0)]),
        *(({name: value}, f"--{name} must be") for name, value in [("folds", 1), ("holdout", 1), ("seed", -1)]),
    ],
)
def test_bad_options(customers, options, cause):
    with pytest.raises(InputError, match=cause):
        train(customers, **options)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([], "table is empty"),
        ([None] * 9, "no value in any row"),
        ([np.inf] * 9, "no value in any row"),
        (["a"] * 8 + [None], "is constant: every row holds 'a'"),
        ([2.5] * 9, "is constant"),
        ([1, 2, 2], "only 3 rows"),
        ([f"{i}" for i in range(40)] + ["x"], "looks like numbers .* row 41"),
        ([datetime.date(2024, 1, day) for day in range(1, 9)], "holds dates"),
        ([1.5, 2, 3, 1e200], "row 4: 1e.200 is too large"),
    ],
)
def test_bad_targets(y, cause):
    with pytest.raises(InputError, match=cause):
        train({"x": list(range(len(y))), "y": y}, "y")


@pytest.mark.parametrize("target", ["spend", "age"])
def test_a_frame_with_a_mark_among_whole_numbers_trains_like_its_file(customers, tmp_path, target):
    customers.with_columns(customers["age"].cast(str).scatter(5, "?")).write_csv(tmp_path / "c.csv")
    from_frame, from_file = (train(data, target) for data in (pd.read_csv(tmp_path / "c.csv"), tmp_path / "c.csv"))
    assert from_frame.task == "regression"
    assert_allclose(from_frame.predict(customers), from_file.predict(customers))


@pytest.mark.parametrize("labels", [["FALSE", "TRUE"], [0, 1], [0.5, 1.5]])
def test_a_mark_among_numbers_or_truth_values_is_no_class(labels):
    table = with_target([*map(str, labels), "NA"] * 60)
    model = train(table, "y")
    assert (model.task, model.classes_.tolist(), model.rows) == ("binary", labels, 120)
    assert model.evaluate(table)["accuracy"]["value"] == 1


def test_a_mark_among_words_is_a_class_with_a_warning():
    model = train(with_target(["EU", "NA", "none"] * 60), "y")
    assert model.classes_.tolist() == ["EU", "NA", "none"]
    assert model.warnings[0] == "target 'y': 'NA' counts as a class; if it means unknown, empty those cells"


@pytest.mark.parametrize("target", ["churn", "age"])
def test_many_whole_numbers_as_text_get_a_warning(customers, target):
    model = train(customers.with_columns(pl.col("age").cast(str)), target, models="tree")
    assert sum("'age' holds whole numbers as text" in warning for warning in model.warnings) == 1


def test_options_take_the_numbers_that_pandas_names_columns_with(customers):
    table = customers.select("age", "spend", "plan", w=pl.col("age") % 3 + 1).to_pandas()
    by_name = train(table, "spend", weight="w", ignore="plan")
    by_number = train(table.set_axis(range(4), axis=1), np.int64(1), weight=3, ignore=2)
    assert by_number.test == by_name.test


def test_the_training_data_is_refused_as_the_test(customers):
    with pytest.raises(InputError, match="the training data itself"):
        train(customers, test=customers)


def test_evaluate_finds_the_weight_despite_spaces_around_its_name(customers):
    table = customers.select("age", "spend", w=pl.col("age") % 3)
    model = train(table, "spend", weight="w")
    assert model.evaluate(table.rename({"w": " w"})) == model.evaluate(table)


def test_a_warning_points_at_the_callers_line(customers):
    model = train(customers)
    with pytest.warns(FivefoldWarning, match="not seen in training") as caught:
        model.predict(customers.with_columns(plan=pl.lit("new")))
    assert caught[0].filename == __file__
