import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy import stats

import fivefold as ff

TRAIN = "train --target churn --ignore value --ignore grade --models tree --trials 1 --folds 2 --json"

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


@pytest.fixture
def data(store, customers):
    customers(200).write_csv("客户(1).csv")
    customers(400, 1).write_csv("new.csv")
    return "客户(1).csv"


@pytest.mark.parametrize(
    ("options", "model", "files", "versions"),
    [
        ("", "客户(1).ffm", ["客户(1).ffm"], ["客户-1:1"]),
        ("--out a.ffm", "a.ffm", ["a.ffm"], []),
        ("--name churn", "churn:1", [], ["churn:1"]),
        ("--store store", "客户-1:1", [], ["客户-1:1"]),
        ("--name churn --out a.ffm", "a.ffm", ["a.ffm"], ["churn:1"]),
    ],
)
def test_where_train_saves(store, command, data, options, model, files, versions):
    status, result, _ = command(f"{TRAIN} {data} {options}")
    assert (status, result["model"], result["version"]) == (0, model, 1 if versions else None)
    assert sorted(set(os.listdir()) - {data, "new.csv", "store"}) == files  # noqa: PTH208
    assert list(map(str, store.versions())) == versions
    assert command(f"predict {model} new.csv")[1].count("\n") == 401


def test_a_store_that_cannot_be_written_costs_only_a_warning_unless_it_was_asked_for(store, command, data):
    store.path.write_text("a file")
    status, result, err = command(f"{TRAIN} {data}")
    assert (status, result["version"]) == (0, None) and "warning: the model is not in the store" in err
    status, _, err = command(f"{TRAIN} {data} --name churn")
    assert status == 2 and err.count("\n") == 1 and "the store" in err


def test_a_file_comes_before_a_name_and_a_name_before_a_folder(store, command, data, models):
    store.add(models["churn"], "churn")
    Path("churn").mkdir()
    assert command("predict churn new.csv")[1].startswith("prediction,p_left")
    Path("churn").rmdir()
    ff.save(models["value"], "churn")
    assert command("predict churn new.csv")[1].startswith("prediction,lower")
    assert "there is no file 'absent.ffm'" in command("predict absent.ffm new.csv")[2]
    assert "there is no model 'absent' in the store" in command("evaluate absent new.csv")[2]


def test_the_life_of_two_versions(store, command, models):
    assert "There is no model" in command("models list")[1]
    first, _ = store.add(models["churn"], "churn"), store.add(models["other"], "churn")
    assert [command(f"models promote churn:{n}")[1] for n in (1, 2)] == ["churn:1 is live\n", "churn:2 is live\n"]
    assert [line.split()[1] == "live" for line in command("models list")[1].splitlines()[1:]] == [False, True]
    assert command("models rollback churn --json")[1]["version"] == 1
    shown = command("models show churn")[1]
    assert "churn:1 (live)" in shown and first.fingerprint in shown and "cost=fn=3" in shown and "roc_auc" in shown
    assert command("models remove churn:1")[0] == 2 and command("models remove churn:2")[1] == "Removed churn:2\n"
    assert (
        command("models history --json")[1]["history"] == store.history() and "rollback" in command("models history")[1]
    )
    assert command("models verify --json")[:2] == (0, {"ok": True, "versions": 1, "problems": []})
    store._file_of(first).unlink()
    status, out, _ = command("models verify")
    assert status == 2 and "churn:1 is damaged" in out


def test_a_stored_version_exports(store, command, models):
    store.add(models["churn"], "churn")
    assert command(f"export churn:1 --onnx a.onnx --store {store.path}")[0] == 0
    assert [tensor.name for tensor in onnx.load("a.onnx").graph.input] == models["churn"]._columns.names


def test_compare_is_a_paired_test(store, command, data, models, customers):
    for name in ("other", "churn", "value"):
        store.add(models[name], "m")
    result, rows = command("models compare m:1 m:2 new.csv --json")[1], customers(400, 1)
    codes = (rows["churn"] == "stayed").to_numpy().astype(int)
    first, second = (-np.log(models[name].predict_proba(rows)[np.arange(400), codes]) for name in ("other", "churn"))
    found, expected = result["metrics"]["log_loss"], stats.ttest_rel(second, first)
    assert (found["first"], found["second"]) == pytest.approx((first.mean(), second.mean()))
    assert (found["low"], found["high"]) == pytest.approx(expected.confidence_interval(), abs=2e-4)
    assert found["better"] == ("second" if expected.pvalue < 0.05 else None)
    assert command("models compare m:2 m:2 new.csv")[1].count("neither clearly") == 11
    assert "predict different things" in command("models compare m:1 m:3 new.csv")[2]


def test_monitor_gates_and_reports(store, command, data, models, customers):
    store.add(models["churn"], "churn")
    status, out, _ = command("monitor churn new.csv --fail-on-drift")
    assert status == 0 and "No column has drifted" in out and "On 400 labelled rows, log_loss is" in out
    customers(400, 1).drop("share").write_csv("less.csv")
    assert command("monitor churn less.csv")[0] == 0
    status, result, _ = command("monitor churn less.csv --fail-on-drift --json --report r.html --lang zh")
    assert status == 3 and result["drift"] and "数据中没有这一列" in Path("r.html").read_text("utf-8")
    assert command("monitor churn less.csv --fail-on-drift --ignore share")[0] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("monitor churn", "the log holds no predictions of churn:1"),
        ("monitor churn iris", "are not in the data"),
        ("monitor churn new.csv --ignore agee", "ignored column 'agee'"),
        ("monitor churn new.csv --last 5", "are for served traffic"),
        ("serve --host 0.0.0.0", "set FIVEFOLD_TOKEN"),
        ("serve --port 70000", "--port must be"),
        ("serve --port 0 --workers 0", "--workers must be"),
        ("serve --port 0 --log-size -1", "--log-size must be"),
        ("serve --port 0 --store empty", "there is no model in the store 'empty'"),
        ("serve --port 0 new.csv", "is not a model file"),
        ("serve --port 0 churn churn:1", "would be served as 'churn'"),
        ("models verify --store absent", "there is no store 'absent'"),
    ],
)
def test_bad_usage_gets_one_line(store, command, data, models, line, message):
    store.add(models["churn"], "churn")
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_show_gives_a_list_as_it_is_typed(store, models, command):
    store.add(models["other"], "churn")
    assert " ignore=value,grade" in command("models show churn")[1]
