"""The figures on the page are those of the rows."""

import re

import numpy as np
import polars as pl
import pytest

import fivefold as ff
from fivefold.cli import main
from fivefold.core import deadline
from fivefold.model.evaluation import Truth
from fivefold.report.page.features import strength, target_feature
from fivefold.report.page.language import Language
from fivefold.report.page.phrases import telling_words
from fivefold.report.page.plots import axis_for, histogram
from fivefold.report.page.scores import score_text
from fivefold.report.page.weak_spots import worst_segments

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning", "error::RuntimeWarning")


def numbers(text):
    return [float(one.replace(",", "")) for one in re.findall(r"[-+]?\d[\d,]*(?:\.\d+)?", text)]


def test_the_sections_come_in_order_and_each_chart_has_one_sentence(binary, regression, report):
    for model in (binary, regression):
        page = report(model)
        order = ["verdict", "data", "contest", "scores", "slider", "weak-spots", "reasons", "repeat"]
        assert list(page.sections) == order and {"Leaderboard", "Score against time"} < set(page.figures)
        guides = [page.text(figure.find("figcaption/p")) for figure in page.figures.values()]
        assert all(guide.endswith((".", ":")) and ". " not in guide for guide in guides)


def test_the_data(binary, customers, report):
    page, table = report(binary), customers()
    left = (table["churn"] == "left").sum()
    assert page.bars("The target, “churn”")["left"] == f"{left} · {left / 600:.1%}"
    assert page.bars("Missing values") == {"visits": f"{table['visits'].null_count() / 600:.1%}"}
    assert page.bars("What the columns hold")["Oslo"] == f"{(table['city'] == 'Oslo').mean():.1%}"
    assert f"{table['joined'].min()} to {table['joined'].max()}" in page.sections["data"]
    share = (table.filter(plan="plus")["churn"] == "left").mean()
    assert page.bars("How “churn” changes with the strongest columns")["plus"] == f"{share:.1%}"
    angry = table.filter(pl.col("note").str.contains("refund"))["churn"]
    assert page.bars("Words that go with “churn”") == {f"refund ({len(angry)} rows)": f"{(angry == 'left').mean():.1%}"}
    assert {"Columns in pairs", "A map of the rows"} < set(page.figures)


def test_the_confusion_matrix_and_the_worst_rows(binary, customers, report):
    rows = customers(300, seed=1)
    page, predicted, sureness = report(binary, rows), binary.predict(rows), binary.predict_proba(rows).max(axis=1)
    counts = ff.metrics.confusion_matrix(rows["churn"], predicted)
    assert [list(map(int, row[1:])) for row in page.rows("Confusion matrix")] == counts.tolist()
    worst = np.argsort(-sureness * (predicted != rows["churn"].to_numpy()), kind="stable")[:10].tolist()
    expected = [[f"Row {at + 1}", rows["churn"][at], predicted[at], f"{sureness[at]:.1%}"] for at in worst]
    assert [row[:4] for row in page.rows("The worst rows")] == expected


def test_the_noisy_segment_is_found(regression, customers, report):
    rows = customers(500, seed=1)
    page, noisy = report(regression, rows), rows.filter(city="成都")
    label, error = next(iter(page.bars("The worst segments").items()))
    assert label == f"city: 成都 ({len(noisy)} rows)"
    assert float(error) == pytest.approx(np.abs(regression.predict(noisy) - noisy["spend"].to_numpy()).mean(), abs=0.05)
    assert list(page.bars("Which columns matter"))[:2] == ["age", "plan"]


def test_chance_seldom_makes_a_segment_or_a_telling_word():
    random, truth, n_found = np.random.default_rng(0), Truth(np.zeros(400), np.ones(400), None), np.zeros(2)
    features = [target_feature("", random.normal(size=400), None) for _ in range(20)]
    texts = [" ".join(random.choice([a + b for a in "abcdefgh" for b in "xyz"], 4)) for _ in range(400)]
    for _ in range(40):
        errors = random.random(400) < 0.3
        n_found += bool(worst_segments(features, errors, truth)), bool(telling_words(texts, errors, truth.weights, 2))
    assert n_found.max() <= 6


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_chinese_phrase_stands_for_its_pieces(n_classes):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 300)
    texts = ["".join(random.choice(list("客户来电咨询套餐流量"), 9)) + "信号太差" * (code == 2) for code in y.tolist()]
    first, *others = telling_words(texts, y.astype(float), np.ones(300), n_classes)
    assert (first.word, first.code, first.rows.tolist()) == ("信号太差", 2 * bool(n_classes), (y == 2).tolist())
    assert not {"信号", "太差", "信号太"} & {one.word for one in others}


@pytest.mark.parametrize("kind", ["binary", "regression"])
def test_the_reasons_for_a_row_add_up_to_its_prediction(request, customers, report, kind):
    model, rows = request.getfixturevalue(kind), customers(100, seed=1)
    page, outputs = (
        report(model, rows),
        model.predict(rows) if kind == "regression" else 100 * model.predict_proba(rows)[:, 0],
    )
    panels = page.figures["The reasons for single predictions"].findall(".//div[@class='panel']")
    assert len(panels) == 3
    for panel in panels:
        (row, _), (start, end) = numbers(page.text(panel.find("h4"))), numbers(page.text(panel.find("p")))
        assert end == pytest.approx(outputs[int(row) - 1], abs=0.1)
        assert start + sum(map(float, page.bars(panel).values())) == pytest.approx(end, abs=0.5)


def test_a_class_keeps_its_colour(train, report):
    page, styles = report(train("iris", None)), []
    for title in ("A map of the rows", "Precision against recall", "How each column moves the prediction"):
        styles.append({page.text(key): key[0].get("class") for key in page.figures[title].iter("li")})
    assert len(styles[0]) == 3 and styles[0] == styles[1] == styles[2]


def test_a_crowded_table_is_summarised_and_its_markup_stays_text(crowded, crowded_table, report):
    page, markup = report(crowded), crowded_table.columns[-2]
    assert len(page.html) < 400_000 and len(page.rows("Confusion matrix")) == 10
    assert "of 120 classes" in page.sections["scores"] and "of 150 columns" in page.sections["data"]
    assert markup[:25] in page.sections["data"] and markup[-25:] in page.sections["data"]
    for html in (page.html, crowded._repr_html_(), ff.profile(crowded_table)._repr_html_()):
        assert "<img" not in html and "<b>目标" not in html and html.count("</style>") == 1


def test_out_of_time_the_page_is_written_without_explanations(binary, report):
    with deadline.within(0):
        page = report(binary)
    assert "time ran out" in page.sections["reasons"] and "ROC curve" in page.figures


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.head(1),
        lambda rows: pl.concat([rows.head(1)] * 20),
        lambda rows: rows.filter(churn="left"),
        lambda rows: rows.with_columns(churn=pl.when(pl.col("age") > 50).then(pl.lit("new")).otherwise("churn")),
        lambda rows: rows.with_columns(age=None, note=None, plan=None, joined=None),
        lambda rows: rows.with_columns(age=pl.col("age") * 1e300, visits=float("inf"), spend=pl.col("spend") * 1e-300),
        lambda rows: rows.with_columns(age=pl.col("age") + 1e15, spend=pl.col("spend") * 1e90),
    ],
    ids=["one row", "copies", "one class", "a new class", "empty columns", "extremes", "far from 0"],
)
def test_degenerate_rows(binary, regression, customers, report, change):
    for model in (binary, regression):
        page = report(model, change(customers(60, seed=1)))
        assert "Every measure" in page.figures
        assert not re.findall(r"(?i)(?<![a-z])nan(?![a-z])|[ML:]-?inf", page.html)


def test_strength_is_the_adjusted_share_of_variance():
    random = np.random.default_rng(0)
    x = random.integers(0, 4, 200).astype(float)
    y = x + random.normal(size=200)
    within = sum(y[x == level].var() * (x == level).sum() for level in range(4))
    found = strength(target_feature("x", x, None), target_feature("y", y, None), np.ones(200))
    assert found == pytest.approx(1 - within / (200 - 4) / y.var(ddof=1))


@pytest.mark.parametrize("most", [2, 4, 10])
def test_bands_rise_and_a_common_value_stands_alone(most):
    random = np.random.default_rng(most)
    for share in (0, 0.55, 0.9):
        values = np.sort(np.where(random.random(5000) < share, 0, random.exponential(size=5000)))
        codes = target_feature("", values, None).bands(most)
        assert (np.diff(codes) >= 0).all() and max(2, most - 1) <= codes.max() + 1 <= most
        assert not share or np.array_equal(codes == 0, values == 0)


@pytest.mark.parametrize(
    ("ends", "lang", "labels"),
    [
        ((0.28, 0.31), "en", "0.28 0.29 0.30 0.31"),
        ((0, 600_000), "en", "0 200k 400k 600k"),
        ((0, 600_000), "zh", "0 20万 40万 60万"),
        ((1e9, 1e9 + 3), "en", "1000000000 1000000002"),
    ],
)
def test_ticks(ends, lang, labels):
    assert " ".join(label for _, label in axis_for(ends, "", Language(lang)).ticks) == labels


@pytest.mark.parametrize("values", [[0, 1], [7], [-1, 0, 1, 2, 3, 4], [2019, 2020, 2021]])
def test_each_of_a_few_whole_bars_is_named(values):
    ticks = histogram(np.repeat(values, 9).astype(float), "", Language("en")).x.ticks
    assert [label for _, label in ticks] == list(map(str, values))


def test_a_large_squared_error_is_written_out():
    assert score_text("mse", 5.69e9, Language("en")) == "5,690,000,000"


def test_a_grey_track_means_the_whole(binary, report):
    figures = report(binary).figures
    tracked = {title for title, figure in figures.items() if "tracked" in str([it.attrib for it in figure.iter()])}
    assert "Missing values" in tracked and "How “churn” changes with the strongest columns" not in tracked


def test_one_column_is_not_called_the_main_one(train, customers, binary, report):
    assert "relies most" in report(binary).sections["verdict"]
    assert "relies most" not in report(train(customers().select("age", "churn"), "churn")).sections["verdict"]


def test_a_profile_agrees_with_itself_and_spreads_dots_that_would_pile_up(tmp_path, parse):
    at = np.arange(210)
    pl.DataFrame({"a": at % 6, "b": at % 7, "paid": np.where(at % 5, "是", "否")}).write_csv(tmp_path / "a.csv")
    assert main(["profile", str(tmp_path / "a.csv"), "--report", str(tmp_path / "a.html")]) == 0
    page = parse((tmp_path / "a.html").read_text("utf-8"))
    assert "2 of numbers, 1 of categories" in page.sections["verdict"]
    assert all("0 to 5, median 2.5" in page.sections[name] for name in ("data", "columns"))
    assert page.bars("What the columns hold")["yes"] == "80.0%" and "yes 80.0%" in page.sections["columns"]
    paths = [path for path in page.figures["Columns in pairs"].iter("path") if "dots" in path.get("class")]
    assert len({dot for path in paths for dot in path.get("d").split("M")}) > 200


def test_jupyter(binary, customers, parse):
    model, board = parse(binary._repr_html_()), parse(binary.leaderboard._repr_html_())
    assert "clearly beats the baseline" in model.html and f"{binary.test['accuracy']['value']:.1%}" in model.html
    assert [board.text(row[0]) for row in board.root.find(".//tbody")] == ["gradient boosting", "baseline"]
    profile = parse(ff.profile(customers(), "churn")._repr_html_())
    assert [profile.text(row[0]) for row in profile.root.find(".//tbody")] == customers().columns
    assert "<script" not in model.html + board.html + profile.html


def test_free_text_is_shown_as_it_was_written(train, customers, report):
    table = customers().select("churn", note="Dear ＡＣＭＥ， " + pl.col("note").str.to_titlecase())
    model = train(table, "churn")
    for page in (report(model), report(model, table)):
        shown = {int(row[0].removeprefix("Row ")) - 1: row[4] for row in page.rows("The worst rows")}
        assert shown and shown == {at: table["note"][at] for at in shown}
        assert "note = Dear ＡＣＭＥ" in page.sections["reasons"]
