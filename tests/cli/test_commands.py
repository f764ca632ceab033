import csv
import io
import json
from pathlib import Path

import pytest

import fivefold as ff
from fivefold.base import catalog
from fivefold.cli import main

ROWS = [f"{i:05},{i % 23},{'[/b]' if i % 3 else '=x'},{'=1+1' if i % 23 > 11 else '-3'}\n" for i in range(120)]
DATA = "id,[red]x,kind,y\n" + "".join(ROWS)
QUICK = "--trials 1 --folds 2"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds `data.csv`; give its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(DATA)
    return lambda command: (main(command.split()), *capsys.readouterr())


@pytest.fixture
def trained(run):
    status, out, _ = run(f"train data.csv --target y {QUICK} --json")
    assert status == 0
    return json.loads(out)


def test_train_as_json(trained):
    assert (trained["task"], trained["metric"], trained["rows"]) == ("binary", "log_loss", 120)
    assert trained["seconds"] > 0 and ff.load(trained["model"]).leaderboard == trained["leaderboard"]
    assert "'[red]x' may leak" in trained["warnings"][0] and "'id' is an id" in trained["warnings"][-1]
    assert all({"name", "score", "seconds", "error"} <= row.keys() for row in trained["leaderboard"])
    for metric in ("roc_auc", "accuracy", "log_loss"):
        assert trained["test"][metric]["low"] <= trained["test"][metric]["value"] <= trained["test"][metric]["high"]


def test_train_as_text(run):
    status, out, err = run(
        f"train data.csv --target [red]x {QUICK} --ignore id --ignore kind --task regression --out m"
    )
    assert status == 0 and "Task: regression, predicting '[red]x' from 1 column" in err
    assert all(part in out for part in ("'[red]x' (regression)", "baseline", "95% interval", "Saved the model as m"))


def test_an_example_needs_no_target_and_is_saved_here(run):
    assert run(f"train iris {QUICK}")[0] == 0
    assert run("predict iris.ffm iris")[1].startswith("prediction,p_setosa,p_versicolor,p_virginica\nsetosa,")


def test_predict_keeps_cells_as_written_and_in_order(run, trained):
    status, out, _ = run("predict data.ffm data.csv --keep kind --keep id")
    header, *rows = csv.reader(io.StringIO(out))
    assert status == 0 and header == ["kind", "id", "prediction", "p_-3", "p_=1+1"]
    assert [row[1] for row in rows] == [f"{i:05}" for i in range(120)]
    assert (rows[0][0], rows[0][2], rows[1][0], rows[22][2]) == ("'=x", "-3", "[/b]", "'=1+1")
    assert [[float(cell) for cell in row[3:]] for row in rows] == ff.load("data.ffm").predict_proba("data.csv").tolist()
    assert run("predict data.ffm data.csv --keep kind --keep id --out p.csv")[:2] == (0, "")
    assert Path("p.csv").read_text() == out


def test_evaluate_says_what_is_undefined(run, trained):
    Path("few.csv").write_text("y,kind,[red]x\n-3,new,1\n-3,=x,2\n,=x,3\n")
    status, out, err = run("evaluate data.ffm few.csv --json")
    result = json.loads(out)
    assert status == 0 and result["test"]["accuracy"]["value"] == 1 and result["test"]["roc_auc"]["value"] is None
    assert len(result["warnings"]) == 2 and all(warning in err for warning in result["warnings"])
    assert "the rows hold only one class" in run("evaluate data.ffm few.csv")[1]


def test_evaluate_prints_intervals_the_baseline_and_the_confusion_matrix(run):
    status, out, err = run(f"train data.csv --target y {QUICK} --cost fn=20,fp=1 --positive -3")
    assert status == 0 and "The positive class is '-3'\n" in err and "from a probability of" in out
    result, lines = json.loads(run("evaluate data.ffm data.csv --json")[1]), run("evaluate data.ffm data.csv")[1]
    assert result["cost"] == {"fn": 20, "fp": 1} and result["threshold"] == ff.load("data.ffm").threshold
    table = [line.split() for line in lines.splitlines()]
    for name, score in result["test"].items():
        (row,) = (row for row in table if row[:2] != [name, "is"] and row[:1] == [name])
        keys = ["value", "low", "high", "baseline", "baseline_low", "baseline_high"]
        printed = [float(cell) for cell in row[1:] if cell not in ("to", "undefined")]
        assert printed == pytest.approx([score[key] for key in keys if score[key] is not None], rel=1e-3)
    for label, counts in zip(*result["confusion"].values(), strict=True):
        assert [label, *map(str, counts)] in table
    predicted = [line.split(",")[0] for line in run("predict data.ffm data.csv")[1].splitlines()]
    assert predicted.count("-3") == sum(counts[0] for counts in result["confusion"]["counts"])


def test_many_classes_get_their_commonest_mistakes(run):
    rows = [f"{index % 20 + index % 3},类{index % 20}" for index in range(400)]
    Path("many.csv").write_text("\n".join(["x,y", *rows]), encoding="utf-8")
    status, out, _ = run("train many.csv --target y --trials 1 --models tree")
    assert status == 0 and "kinds of mistake" in out and max(map(len, out.splitlines())) < 100


def test_each_named_learner_is_tried_before_any_is_tried_again(run):
    result = json.loads(run("train iris --models boosting,forest,knn,tree --trials 4 --folds 2 --json")[1])
    assert {row["name"] for row in result["leaderboard"]} == {"boosting", "forest", "knn", "tree", "baseline"}


def test_predict_as_json(run, trained):
    inline = json.loads(run("predict data data.csv --keep id --json")[1])
    to_file = json.loads(run("predict data data.csv --keep id --out p.json --json")[1])
    assert inline.pop("predictions") == json.loads(Path("p.json").read_text())
    assert to_file == inline | {"out": "p.json"} and to_file["rows"] == 120


def test_commands_name_a_model_alike(run):
    for command in (f"train data.csv --target y {QUICK}", "cluster data.csv --k 2"):
        saved = json.loads(run(f"{command} --save a.ffm --name a --store s --json")[1])
        assert (saved["model"], saved["name"]) == ("a.ffm", "a") and ff.Store("s").find("a").version == saved["version"]
    for command in (
        "predict {} data.csv",
        "evaluate {} data.csv",
        "explain {}",
        "monitor {} data.csv",
        "export {} --out o",
    ):
        result = json.loads(run(f"{command.format('a:1')} --store s --json")[1])
        assert (result["model"], result["version"]) == ("a", 1) and "warnings" in result


def test_warnings_of_many_parts_say_where_and_do_not_drown_news(run, trained):
    Path("parts").mkdir()
    for number in range(30):
        Path(f"parts/{number}.csv").write_text(f"[red]x,kind\n1,new{number}\n2,=x\n" + "3\n" * (number == 29))
    status, out, err = run("predict data.ffm parts")
    assert status == 0 and len(out.splitlines()) == 62 and err.count("not seen") == 10
    assert "0.csv': column 'kind'" in err and "29.csv': padded 1 short row" in err and "20 more warnings" in err


def test_algorithms(run):
    estimators = {learner.estimator for learner in catalog.learners()}
    assert {row["estimator"] for row in json.loads(run("algorithms --json")[1])["algorithms"]} == estimators
    assert estimators <= set(run("algorithms")[1].split())


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("train absent.csv --target y", "'absent.csv'"),
        ("train absent/data.csv --target y", "'absent/data.csv'"),
        ("train . --target y", "differ in the columns"),
        ("train data.csv --target Kind --json", "did you mean 'kind'"),
        ("train constant.csv --target y", "'y' is constant"),
        ("train empty.csv --target y", "is empty"),
        ("train header.csv --target y", "is empty"),
        ("train data.csv --target y --out absent/m.ffm", "no folder 'absent'"),
        ("train data.csv --target y --out data.csv", "an input"),
        ("train data.csv --target y --test absent.csv", "'absent.csv'"),
        ("train data.csv --target y --time soon", "--time"),
        ("train data.csv --target y --trials 1.5", "--trials must be a whole number"),
        ("cluster data.csv --k 2.5", "--k must be a whole number"),
        ("models compare data.ffm data.ffm data.csv --header 0.5", "--header must be a whole number"),
        ("train diabetes --metric micro_f1", "for several targets"),
        ("train amounts.csv --target y --metric f1", "--metric f1 is for classes"),
        ("predict data.ffm data.csv --cluster local", "--cluster is for a folder"),
        ("monitor data.ffm data.csv --cluster local", "--cluster is for a folder"),
        ("train data.csv --tagret y", "--target"),
        ("train data.csv --target y --out constant.csv", "end it in .ffm"),
        ("train data.csv --target y --out models/", "a folder"),
        ("train data.csv --target y --test ./data.csv", "the training data itself"),
        ("train data.csv --target y --ignore id,kind", "repeat the option"),
        ("train data.csv --target y --ignore id kind", "'kind' belongs to no option"),
        ("predict data.ffm data.csv --out results/", "a folder"),
        ("trian data.csv", "train"),
        ("predict data.ffm constant.csv --out p.csv", "'[red]x'"),
        ("predict data.ffm word.csv --out p.csv", "row 2: 'ten' is not a number"),
        ("predict data.ffm data.csv --keep ID", "did you mean 'id'"),
        ("predict data.ffm again.csv --keep prediction", "cannot keep column 'prediction'"),
        ("predict data.ffm data.csv --out p.xlsx", "must end in"),
        ("predict absent.ffm data.csv", "'absent.ffm'"),
        ("predict cut.ffm data.csv --out p.csv", "'cut.ffm' is not a model file, or is damaged"),
        ("predict data.csv data.ffm", "'data.csv' is not a model file"),
        ("predict ridge.ffm data.csv", "holds a Ridge"),
        ("evaluate data.ffm word.csv", "target 'y' is not in the data"),
        ("evaluate data.ffm header.csv", "no rows"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, trained, command, named):
    Path("constant.csv").write_text("kind,y\n" + "a,1\nb,1\n" * 9)
    Path("word.csv").write_text("[red]x,kind,prediction\n1,=x,1\nten,=x,1\n")
    Path("again.csv").write_text("[red]x,kind,prediction\n1,=x,1\n")
    Path("amounts.csv").write_text("x,y\n" + "".join(f"{at % 3},{at / 7}\n" for at in range(9)))
    Path("empty.csv").touch()
    Path("header.csv").write_text("kind,y\n")
    Path("cut.ffm").write_bytes(Path("data.ffm").read_bytes()[:-100])
    ff.save(ff.Ridge().fit([[0], [1]], [0, 1]), "ridge.ffm")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(command)
    assert (status, out) == (2, "") and named in err and len(err.splitlines()) == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_working_folder_that_is_gone_is_named(tmp_path, monkeypatch, capsys):
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert main(["models", "list"]) == 2 and "working folder" in capsys.readouterr().err
