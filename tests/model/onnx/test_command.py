"""`export`, and `train --exportable`."""

import json
import shutil
import sys
from pathlib import Path

import onnx
import pytest

import fivefold as ff
from fivefold.base import catalog
from fivefold.cli import main

KEPT = Path(__file__).parents[1] / "fixtures"
ROWS = [f"{i % 23},{i % 5},the visitor number {i} said it was fine,{'ab'[i % 23 > 11]}\n" for i in range(90)]
TRAIN = "train data.csv --target y --folds 2 --out m.ffm"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("x,prediction,note,y\n" + "".join(ROWS))
    return lambda command: (main(command.split()), *capsys.readouterr())


def refusal(result):
    status, out, err = result
    assert (status, out, err.count("\n")) == (2, "", 1) and not Path("m.onnx").exists()
    return err


def test_exportable_leaves_out_text_and_exports(run):
    status, out, _ = run(f"{TRAIN} --trials 1 --exportable --json --report r.html")
    assert status == 0 and any("'note' is free text" in warning for warning in json.loads(out)["warnings"])
    assert "--exportable" in Path("r.html").read_text() and "--exportable True" not in Path("r.html").read_text()
    status, out, err = run("export m.ffm --onnx m.onnx")
    assert (status, out) == (0, "") and "as 'input_prediction'" in err and "Wrote m.onnx" in err
    onnx.checker.check_model("m.onnx", full_check=True)
    assert [one.name for one in onnx.load("m.onnx").graph.input] == ["x", "input_prediction"]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_exportable_searches_only_learners_that_export(task, run):
    from fivefold.search.request import Request, set_up

    target = "y" if task == "binary" else "x"
    learners = set_up(Request("data.csv", target, task=task, exportable=True), lambda _: None).learners
    assert len(learners) > 5 and all(learner.exports for learner in learners)
    assert not all(learner.exports for learner in catalog.learners() if task in learner.tasks)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--models logistic", "free text in column 'note'"),
        ("--models svm --ignore note", "'support_vectors' of this model, which uses svm,"),
        ("--models knn --ignore note", "uses knn"),
    ],
)
def test_export_names_what_cannot(options, named, run):
    assert run(f"{TRAIN} --trials 1 {options}")[0] == 0
    line = refusal(run("export m.ffm --onnx m.onnx"))
    assert named in line and "train with --exportable" in line


def test_export_names_a_step_that_reads_files(run):
    shutil.copy(next(KEPT.glob("model-pictures-*.ffm")), "m.ffm")
    assert "'pictures'" in refusal(run("export m.ffm --onnx m.onnx"))


def test_exportable_refuses_what_could_not_export(run):
    Path("grid.json").write_text('{"knn": {"n_neighbors": [3]}, "tree": {"max_depth": [2]}}')
    Path("folder").mkdir()
    assert "svm cannot be exported" in refusal(run("train absent.csv --exportable --models boosting,svm"))
    assert "knn cannot be exported" in refusal(run(f"{TRAIN} --exportable --grid grid.json"))
    assert "takes a table" in refusal(run("train folder --exportable"))
    assert "only free text ('note')" in refusal(run(f"{TRAIN} --exportable --ignore x --ignore prediction"))
    with pytest.raises(ff.InputError, match="estimator must be"):  # or AdaBoost could boost one that does not export
        ff.train("data.csv", "y", exportable=True, grid={"adaboost": {"estimator": [ff.GaussianNB()]}})


def test_a_saved_estimator_exports_but_never_over_itself(run):
    shutil.copy(next(KEPT.glob("Ridge-*.ffm")), "m.ffm")
    assert "is an input" in refusal(run("export m.ffm --onnx m.ffm"))
    assert "no folder" in refusal(run("export m.ffm --onnx absent/m.onnx"))
    assert "--onnx" in refusal(run("export m.ffm"))
    assert "absent.ffm" in refusal(run("export absent.ffm --onnx m.onnx"))
    assert run("export m.ffm --onnx m.onnx")[0] == 0
    onnx.checker.check_model("m.onnx", full_check=True)


def test_without_the_extra_it_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[onnx]"' in refusal(run("export m.ffm --onnx m.onnx"))
