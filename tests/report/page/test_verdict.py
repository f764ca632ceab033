"""What the page opens with."""

import re
from pathlib import Path

import numpy as np
import pytest

import fivefold as ff

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


def headline(page):
    return page.text(page.root.find(".//h2"))


def test_it_gives_the_task_the_score_its_interval_and_the_baseline(binary, report):
    verdict, accuracy = report(binary).sections["verdict"], binary.test["accuracy"]
    assert verdict.startswith("The model clearly beats the baseline")
    assert "whether “churn” is “left” or “stayed”" in verdict and "tested on 120 rows" in verdict
    assert "{value:.1%} (95% interval: {low:.1%} to {high:.1%})".format(**accuracy) in verdict
    assert f"always answering “stayed” would get {accuracy['baseline']:.1%}" in verdict
    assert re.search("relies most on “(age” and “note|note” and “age)”", verdict)


def test_noise_is_not_praised(train, binary, customers, report):
    shuffled = customers(seed=1).with_columns(customers(seed=2)["churn"])
    assert headline(report(binary, shuffled)) == "The model does no better than the baseline"
    page = report(train(shuffled, "churn", ignore="note"))
    assert re.search("no better than|not clearly", headline(page))
    assert "No clear gain over the baseline" in page.sections["verdict"]


@pytest.mark.parametrize("metric", ["rmse", "accuracy"])
def test_overlapping_intervals_are_settled_by_a_paired_test(train, report, metric):
    def rows(n_rows, seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=n_rows)
        y = 0.3 * x + random.normal(size=n_rows)
        return {"x": x, "y": y if metric == "rmse" else (x > 1.6) | (random.random(n_rows) < 0.3)}

    model = train(rows(3000, 0), "y", metric=metric, models="ridge" if metric == "rmse" else "boosting")
    function, found = {"rmse": ff.metrics.root_mean_squared_error, "accuracy": ff.metrics.accuracy_score}[metric], set()
    for n_rows in (60, 900):
        given = rows(n_rows, 1)
        score, constant = model.evaluate(given)[metric], 0.0 if metric == "rmse" else False
        assert max(score["low"], score["baseline_low"]) < min(score["high"], score["baseline_high"])
        gap = ff.metrics.paired_comparison(function, given["y"], model.predict(given), np.full(n_rows, constant))
        found.add(is_clear := gap.p_value < 0.05)
        assert (headline(report(model, given)) == "The model clearly beats the baseline") == is_clear
    assert found == {True, False}


def test_a_leak_spoils_a_good_score(train, customers, report):
    table = customers(200).select("age", "churn", copy="churn")
    page = report(train(table, "churn"), lang="zh")
    assert headline(page) == "分数很好，但可能虚高" and "列“copy”可能泄漏了目标“churn”" in page.sections["verdict"]


def test_prices_decide_the_verdict_and_start_the_slider(train, customers, report):
    model = train(customers(), "churn", ignore=["note", "spend"], cost="fn=4,fp=1")
    page, ((_, missed), (alarms, _)) = report(model), model.test.confusion.counts
    assert "goes by “Cost per row”" in page.sections["verdict"]
    assert f"Threshold {100 * model.threshold:.4g}%" in page.sections["slider"]
    assert f"Total cost {4 * missed + alarms} " in page.sections["slider"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group": "joined"}, "No value of “joined” is both among them"),
        ({"order_by": "joined"}, "the latest rows by “joined”"),
        ({"holdout": 0}, "The model has not been tested"),
    ],
)
def test_it_says_how_the_model_was_tested(train, customers, report, options, words):
    assert words in report(train(customers(200).drop("note"), "spend", **options)).sections["verdict"]


def test_it_warns_of_the_training_rows_and_of_few_rows(regression, customers, report):
    assert "These may be the training rows" in report(regression, customers()).sections["verdict"]
    assert "rest on only 30 rows" in report(regression, customers(30, seed=1)).sections["verdict"]


def test_a_loaded_model_has_the_same_scores_and_says_how_to_get_the_rest(binary, customers, report, tmp_path):
    ff.save(binary, tmp_path / "m.ffm")
    loaded = ff.load(tmp_path / "m.ffm")
    fresh, short = report(binary), report(loaded)
    assert list(short.sections) == ["verdict", "contest", "scores", "rest", "repeat"]
    assert headline(short) == headline(fresh) and "fivefold evaluate" in short.sections["rest"]
    assert all(short.rows(title) == fresh.rows(title) for title in ("Every measure", "Confusion matrix"))
    assert list(report(loaded, customers(100, seed=1)).sections) == list(fresh.sections)


def test_the_files_of_earlier_releases_have_a_report(report):
    kept = (ff.load(path) for path in sorted((Path(__file__).parents[2] / "model" / "fixtures").glob("model*.ffm")))
    pages = [report(model, lang="zh") for model in kept]
    assert pages and all("排行榜" in page.figures for page in pages)
