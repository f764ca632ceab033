import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fivefold as ff
from fivefold.cli import main
from fivefold.model.explanation import effort

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`data.csv`, and a model of each of its three targets."""
    folder, random, n = tmp_path_factory.mktemp("explain"), np.random.default_rng(4), 300
    size, city = random.integers(10, 99, n), random.choice(["北京", "@x", "two\nlines"], n)
    price = 1000 * (size + 30 * (city == "北京") + random.normal(size=n) * 8)
    inputs = {
        "id": [f"{row:05}" for row in range(n)],
        "=size": [None, *(f"{one}.50" for one in size[1:])],
        "城市": city,
    }
    targets = {"price": price, "sold": np.where(price > 80_000, "yes", "no"), "tier": np.digitize(price, [5e4, 8e4])}
    pl.DataFrame(inputs | {"noise": random.random(n).round(2)} | targets).write_csv(folder / "data.csv")
    for target, models in {"price": "ridge", "sold": "boosting", "tier": "logistic"}.items():
        ignore = [name for name in targets if name != target]
        model = ff.train(folder / "data.csv", target=target, ignore=ignore, models=models, trials=1, folds=2)
        ff.save(model, folder / f"{target}.ffm")
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    return lambda command: (main(command.split()), *capsys.readouterr())


def some_rows(name, rows, drop=()):
    pl.read_csv("data.csv", infer_schema=False)[rows].drop(drop).write_csv(name)


@pytest.mark.parametrize("target", ["price", "sold", "tier"])
def test_predict_adds_the_largest_contributions_in_the_users_own_words(run, target):
    status, out, _ = run(f"predict {target}.ffm data.csv --explain 2 --keep id")
    (header, *rows), plain = csv.reader(io.StringIO(out)), run(f"predict {target}.ffm data.csv --keep id")[1]
    assert status == 0 and header[-2:] == ["reason_1", "reason_2"]
    assert [row[:-2] for row in (header, *rows)] == list(csv.reader(io.StringIO(plain)))
    model, cells = ff.load(f"{target}.ffm"), pl.read_csv("data.csv", infer_schema=False)
    found = ff.explain(model, "data.csv")
    for number, (row, own) in enumerate(zip(rows, found.contributions, strict=True)):
        own = own if target == "price" else own[:, list(map(str, model.classes_)).index(row[1])]
        for reason, place in zip(row[-2:], np.argsort(-np.abs(own)), strict=False):
            name, cell = found.columns[place], cells[number, found.columns[place]]
            words, effect = re.fullmatch(r"(.*) \(([-+].*)\)", reason).groups()
            expected = f"{name} is empty" if cell is None else f"{name} = {cell}".replace("\n", " ")
            assert words == "'" * name.startswith("=") + expected
            assert float(effect.replace(",", "")) == pytest.approx(own[place], rel=0.006)


def test_reasons_for_no_rows_and_more_reasons_than_columns(run):
    some_rows("none.csv", slice(0))
    assert run("predict sold.ffm none.csv --explain 9")[1] == "prediction,p_no,p_yes,reason_1,reason_2,reason_3\n"
    assert "reason" not in run("predict sold.ffm data.csv --explain 0")[1]


def test_a_new_category_is_warned_of_once(run):
    Path("new.csv").write_text("=size,城市,noise\n50,上海,0.5\n", encoding="utf-8")
    for command in ("predict sold.ffm new.csv --explain 3", "explain sold.ffm new.csv --out new.json"):
        status, out, err = run(command)
        assert status == 0 and "上海" in out and err.count("not seen in training") == 1


def test_explain_with_data_ranks_the_columns(run):
    status, out, _ = run("explain price.ffm data.csv --json")
    found, direct = json.loads(out), ff.explain(ff.load("price.ffm"), "data.csv")
    size, city, noise = found["columns"]
    assert status == 0 and [size["name"], city["name"], noise["name"]] == ["=size", "城市", "noise"]
    assert (found["scale"], found["metric"], found["rows"], found["baseline"]) == (
        "target",
        "rmse",
        300,
        direct.baseline,
    )
    assert size["effect"] == pytest.approx(np.abs(direct.contributions[:, 0]).mean())
    assert (
        size["importance"]["low"] > city["importance"]["high"] > city["importance"]["low"] > noise["importance"]["high"]
    )
    assert city["dependence"]["values"][np.argmax(city["dependence"]["outputs"])] == "北京"
    title, header, first, second, *_ = run("explain sold.ffm data.csv")[1].splitlines()
    assert title == "What drives 'sold' (binary), on 300 rows" and "95% interval" in header
    assert (
        first.split()[0] == "=size" and float(first.split()[-2]) < float(first.split()[-1]) and second.endswith("北京")
    )


def test_without_the_target_or_with_too_few_rows_there_is_no_importance(run):
    some_rows("bare.csv", slice(50), "tier")
    some_rows("few.csv", slice(3))
    for name, n_warnings in (("bare", 0), ("few", 1)):
        found = json.loads(run(f"explain tier.ffm {name}.csv --json")[1])
        assert found["metric"] is None and found["columns"][0]["importance"] is None
        assert len(found["warnings"]) == n_warnings and len(found["baseline"]) == 3


@pytest.mark.parametrize("target", ["price", "sold", "tier"])
def test_explain_needs_no_data(run, target):
    status, out, _ = run(f"explain {target}.ffm --out effects.csv")
    assert status == 0 and "made-up rows" in out and "Give DATA" in out
    assert pl.read_csv("effects.csv")["column"].to_list() == ["'=size", "城市", "noise"]


def test_one_row_is_told_in_full(run):
    some_rows("one.csv", slice(5, 6))
    title, _, *lines = run("explain price.ffm one.csv")[1].splitlines()
    prediction, baseline = (float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*\d", title))
    assert baseline + sum(float(line.split()[-1].replace(",", "")) for line in lines) == pytest.approx(
        prediction, abs=3
    )
    assert "is predicted to be 'no', with probability" in run("explain sold.ffm one.csv")[1].replace("'yes'", "'no'")


@pytest.mark.parametrize("target", ["price", "sold", "tier"])
def test_out_holds_every_rows_contributions(run, target):
    assert run(f"explain {target}.ffm data.csv --out rows.parquet --keep id")[0] == 0
    table = pl.read_parquet("rows.parquet")
    assert (
        table.columns[-4:] == ["baseline", "effect_=size", "effect_城市", "effect_noise"] and table[3, "id"] == "00003"
    )
    expected = (
        table["prediction"]
        if target == "price"
        else table["p_yes"]
        if target == "sold"
        else table.select("^p_.*$").max_horizontal()
    )
    assert_allclose(table[:, -4:].sum_horizontal(), expected, atol=1e-6)


def test_names_and_values_cannot_command_the_terminal_and_long_names_stay_apart(run):
    first, second = np.random.default_rng(0).normal(size=(2, 60))
    columns = {"a\x1b[2J\nb": np.where(first > 0, "\x1b[31mred", "blue"), "y": (first > 0) + second}
    frame = pl.DataFrame(columns | {f"{'question ' * 9}{end}": second**power for power, end in enumerate("AB", 1)})
    ff.save(ff.train(frame, target="y", models="ridge", trials=1, folds=2), "odd.ffm")
    frame.write_parquet("odd.parquet")
    frame.filter(first > 0)[:1].write_parquet("odd-row.parquet")
    for command in ("explain odd.ffm odd.parquet", "explain odd.ffm odd-row.parquet"):
        out = run(command)[1]
        assert "\x1b" not in out and all(text in out for text in ("a [2J b", "[31mred", "question A", "question B"))
    assert "a [2J b = [31mred (+" in run("predict odd.ffm odd-row.parquet --explain 3")[1]


def test_refusals_are_one_line_and_write_nothing(run, monkeypatch):
    some_rows("none.csv", slice(0))
    monkeypatch.setattr(effort, "MOST_MINUTES", 1e-6)
    for command, message in {
        "predict sold.ffm data.csv --explain -1": "a number of reasons",
        "predict sold.ffm data.csv --explain many": "--explain",
        "predict sold.ffm data.csv --explain 3 --out no.csv": "pass at most",
        "explain sold.ffm data.csv --out no.csv": "pass at most",
        "explain sold.ffm none.csv": "no rows to explain",
        "explain sold.ffm --keep id": "give both",
        "explain sold.ffm data.csv --out data.csv": "an input of this command",
        "explain sold.ffm --out no.xlsx": "must end in",
        "explain sold.ffm iris": "are not in the data",
    }.items():
        status, out, err = run(command)
        assert (status, out, err.count("\n")) == (2, "", 1) and message in err, command
    assert not list(Path().glob("no.*"))


def test_reasons_need_no_scikit_learn_and_no_locale(folder):
    program = """
import sys
from fivefold.cli import main
assert not main("predict sold.ffm data.csv".split()) and "fivefold.model.explanation" not in sys.modules
assert not main("predict sold.ffm data.csv --explain 3".split()) and not main("explain sold.ffm data.csv".split())
assert not {"sklearn", "matplotlib"} & sys.modules.keys()
"""
    bare = os.environ | {"LC_ALL": "C"}
    out = subprocess.run([sys.executable, "-c", program], cwd=folder, env=bare, check=True, capture_output=True).stdout
    assert "城市 = 北京 (".encode() in out and "\n  城市  ".encode() in out


def test_a_column_of_yes_and_no_is_not_called_true_and_false(run):
    at = np.arange(100)
    pl.DataFrame({"member": np.where(at % 2, "Yes", "No"), "spend": 50.5 * (at % 2) + at % 7}).write_csv("yes.csv")
    ff.save(ff.train("yes.csv", "spend", task="regression", models="ridge", trials=1, folds=2), "yes.ffm")
    assert run("explain yes.ffm yes.csv")[1].splitlines()[2].split()[-2:] == ["no", "yes"]
