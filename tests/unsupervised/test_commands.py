from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fivefold as ff

ON_SHOPPERS = ("shoppers.csv", "--target", "kind")
TABLE_COMMANDS = [
    ["cluster"],
    ["cluster", "--method", "k-means", "--batch-size", "50", "--k", "3"],
    ["cluster", "--method", "k-medians", "--no-scale"],
    ["reduce", "--whiten"],
    ["density"],
    ["density", "--width", "fd"],
    ["anomalies"],
    ["anomalies", "--method", "one-class-svm"],
]


def test_cluster_finds_the_groups_and_says_what_sets_them_apart(run, shoppers):
    found = run("cluster", *ON_SHOPPERS, "--out", "rows.csv", "--json")
    assert (found["k"], found["method"], found["elbow"]) == (3, "k-prototypes", 3)
    assert found["agreement"]["adjusted_rand"] > 0.98 and "客户编号" not in found["columns"]
    assert [one["rows"] for one in found["clusters"]] == sorted(
        (one["rows"] for one in found["clusters"]), reverse=True
    )
    text = run("cluster", *ON_SHOPPERS)
    assert "会员 is '是' in 100% against 0%" in text and "joined is later" in text and "chosen, elbow" in text
    rows = pl.read_csv("rows.csv")
    assert rows.columns == [*shoppers.columns, "cluster", "distance"] and rows["会员"].equals(shoppers["会员"])
    assert "'=1+1" in rows["<b>城市"]


def test_cluster_warns_when_k_exceeds_the_distinct_rows(run):
    Path("few.csv").write_text("a,b\n" + "1.5,2\n3.5,4\n" * 3)
    for k in (4, 50):
        found = run("cluster", "few.csv", "--k", k, "--json")
        assert found["k"] == 2 and "more than the distinct rows" in found["warnings"][0]


def test_one_wild_row_does_not_decide_k(run):
    rows = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2)[np.arange(300) % 3]
    pl.DataFrame(np.vstack([rows, [900, 900]]), ["a", "b"]).write_csv("rows.csv")
    found = run("cluster", "rows.csv", "--json")
    assert [one["rows"] for one in found["clusters"]] == [100, 100, 100, 1] and "outliers" in found["warnings"][-1]


def test_cluster_weights(run):
    Path("rows.csv").write_text("x,w\n0.5,1\n1.5,3\n10.5,1\n11.5,1\n900.5,0\n")
    run("cluster", "rows.csv", "--k", 2, "--weight", "w", "--no-scale", "--out", "out.csv")
    assert pl.read_csv("out.csv")["distance"].to_list()[:4] == pytest.approx([0.75, 0.25, 0.5, 0.5])


def test_reduce_is_pca_of_the_standardised_columns(run):
    found = run("reduce", "iris", "--components", 2, "--out", "rows.parquet", "--json")
    X, rows = stats.zscore(ff.read_table("iris")[:, :4].to_numpy()), pl.read_parquet("rows.parquet")
    assert rows.columns == ["species", "pc1", "pc2", "reconstruction_error"]
    assert_allclose(rows[:, 1:3], ff.PCA(2).fit_transform(X), atol=1e-9)
    assert rows["reconstruction_error"].sum() / 149 == pytest.approx(found["variance_lost"])


@pytest.mark.parametrize(
    "options", [[], ["--kernel", "cosine"], ["--bandwidth", "40"], ["--width", "50", "--origin", "0"]]
)
def test_a_density_is_in_the_columns_own_units_and_sums_to_one(run, shoppers, options):
    found = run(
        "density", "shoppers.csv", "--column", "cost $5", "--column", "会员", *options, "--save", "m.ffm", "--json"
    )
    assert sorted(found["peaks"]["cost $5"]) == pytest.approx([100, 500, 900], abs=30)
    grid = np.arange(-300.5, 1300)
    total = sum(
        ff.load("m.ffm").predict({"cost $5": grid, "会员": [answer] * len(grid)}).sum() for answer in ("是", "否", None)
    )
    assert total == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("method", ["isolation-forest", "lof", "one-class-svm"])
def test_the_odd_row_comes_first_with_its_column(run, shoppers, method):
    found = run("anomalies", *ON_SHOPPERS, "--method", method, "--out", "rows.csv", "--save", "m.ffm", "--json")
    assert found["anomalies"][0]["row"] == 8 and found["anomalies"][0]["reasons"][0]["text"].startswith("年龄 is 130")
    rows = pl.read_csv("rows.csv")
    assert rows.row(7)[7:9] == (1, True) and rows["is_anomaly"].sum() == found["flagged"] == 3
    new = ff.load("m.ffm").answers(shoppers[:2].with_columns(pl.Series("cost $5", [100.0, 1e5])))
    assert new["prediction"].to_list() == [False, True] and new["reason_1"].to_list() == [None, "cost $5"]


@pytest.mark.parametrize(("name", "published"), [("breastw", 0.99), ("mammography", 0.86)])
def test_the_command_reaches_the_published_auc(run, shared_data, name, published):
    found = run("anomalies", shared_data / f"special/anomaly-{name}.csv.gz", "--target", "anomaly", "--json")
    assert found["roc_auc"] == pytest.approx(published, abs=0.02)


@pytest.mark.parametrize("command", TABLE_COMMANDS, ids=" ".join)
def test_a_saved_model_repeats_the_commands_rows(run, shoppers, command):
    run(
        command[0],
        *ON_SHOPPERS,
        *command[1:],
        "--out",
        "rows.parquet",
        "--name",
        "m",
        "--store",
        "s",
        "--report",
        "r.html",
    )
    shoppers[shoppers.columns[::-1]].write_ndjson("new.jsonl")
    run("predict", "m", "new.jsonl", "--store", "s", "--keep", "客户编号", "--out", "new.parquet")
    rows, new = pl.read_parquet("rows.parquet"), pl.read_parquet("new.parquet")
    own = rows[:, 1 - new.width :]
    assert own[:, :2].rows() == new[:, 1:3].rows() and new["客户编号"].equals(shoppers["客户编号"])
    assert "<b>" not in Path("r.html").read_text() and command[0] in run("models", "list", "--store", "s")
    assert ff.Store("s").load("m").answers(shoppers.clear()).schema == new[:, 1:].schema
    for other in (
        ["evaluate", "m", "new.jsonl"],
        ["explain", "m"],
        ["monitor", "m", "new.jsonl"],
        ["export", "m", "--onnx", "o"],
    ):
        assert f"is a model of {command[0]}" in run(*other, "--store", "s", status=2)


def test_baskets_writes_rules_and_suggests(run):
    Path("orders.csv").write_text("订单号,商品\n" + "".join(f"{n},牛奶\n{n},面包\n{n + 50},茶\n" for n in range(20)))
    found = run(
        "baskets",
        "orders.csv",
        "--out",
        "r.csv",
        "--itemsets",
        "i.json",
        "--save",
        "m.ffm",
        "--report",
        "r.html",
        "--json",
    )
    assert (found["rows"], found["itemsets"], found["rules"]) == (40, 4, 2)
    assert (
        pl.read_csv("r.csv").row(0) == ("面包", "牛奶", 0.5, 1, 2, 0.25)
        and pl.read_json("i.json")["items"][-1].len() == 2
    )
    for content, answer in [
        ("牛奶\n茶\n", "牛奶,面包,1.0,2.0,牛奶\n茶,,,,"),
        ("商品,订单号\n面包,7\n", "7,牛奶,1.0,2.0,面包"),
    ]:
        Path("new.csv").write_text(content)
        assert run("predict", "m.ffm", "new.csv").partition("\n")[2].strip() == answer
    assert "raise --min-support" in run("baskets", "orders.csv", "--max-itemsets", 3, status=2)


@pytest.mark.parametrize("command", ["cluster", "reduce", "density", "anomalies", "baskets"])
@pytest.mark.parametrize(
    "content", ["x\n1.5\n2.5\n", "x,y\n1.5,\n,2.5\n3.5,inf\n", "x,c\n1e300,a\n-1e300,b\n0.5,\n0.5,a\n"]
)
def test_tiny_and_odd_tables(run, command, content):
    Path("rows.csv").write_text(content)
    assert run(command, "rows.csv", "--report", "r.html", "--out", "o.csv", "--lang", "zh", "--json")["rows"] >= 2
    assert "nan" not in Path("r.html").read_text().lower().split("<body>")[1].split("<script>")[0]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["cluster", "--k", "0"], "--k must be from 1"),
        (["cluster", "--ignore", "年令"], "is not in the data"),
        (["cluster", "--column", "客户编号"], "no column to learn from"),
        (["cluster", "--out", "shoppers.csv"], "an input of this command"),
        (["cluster", "--out", "m.ffm"], "use --save"),
        (["cluster", "--save", "m.csv"], "end it in .ffm"),
        (["cluster", "--method", "k-modes", "--batch-size", "9"], "is for k-means"),
        (["reduce", "--components", "2.5"], "a count such as 2"),
        (["reduce", "--components", "99"], "have at most"),
        (["density", "--column", "会员"], "needs a column of numbers"),
        (["density", "--bandwidth", "-1"], "a positive number"),
        (["density", "--width", "1", "--kernel", "tophat"], "choose one"),
        (["anomalies", "--contamination", "5"], "a share above 0"),
        (["baskets", "--min-support", "5"], "--min-support must be"),
        (["baskets", "--out", "a.csv", "--itemsets", "a.csv"], "twice"),
    ],
)
def test_refusals_write_nothing(run, shoppers, arguments, complaint):
    assert complaint in run(arguments[0], "shoppers.csv", *arguments[1:], "--report", "r.html", status=2)
    assert [path.name for path in Path().iterdir()] == ["shoppers.csv"]
