"""Folders of pictures, recordings and text files, from `train` to `predict` and `evaluate`."""

import csv
import io
import json
import runpy
from pathlib import Path

import pytest

import fivefold as ff
from fivefold.cli import main

QUICK = "--trials 1 --folds 2 --models logistic"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[1] / "model/fixtures/make.py"))["write_media"](tmp_path)
    return lambda command: (main(command.split()), *capsys.readouterr())


@pytest.mark.parametrize("kind", ["pictures", "recordings", "texts"])
def test_a_folder_trains_predicts_and_evaluates(run, kind):
    first = min(Path(kind, "a").iterdir())
    first.with_stem("broken").write_bytes(b"")
    status, out, _ = run(f"train {kind}/ {QUICK} --json")
    result = json.loads(out)
    assert status == 0 and (result["model"], result["rows"]) == (f"{kind}.ffm", 12)
    assert result["warnings"] == [f"skipped 'a/broken{first.suffix}': it is empty"]
    rows = list(csv.DictReader(io.StringIO(run(f"predict {kind}.ffm {kind}")[1])))
    assert len(rows) == 12 and all(row["file"][0] == row["prediction"] for row in rows)
    (alone,) = csv.DictReader(io.StringIO(run(f"predict {kind}.ffm {first}")[1]))
    assert alone == rows[0] | {"file": str(first)}
    assert ff.load(f"{kind}.ffm").predict([max(Path(kind, "b").iterdir()), first]).tolist() == ["b", "a"]
    assert json.loads(run(f"evaluate {kind}.ffm {kind} --json")[1])["confusion"]["counts"] == [[6, 0], [0, 6]]


def test_classes_keep_the_names_of_their_folders(run):
    Path("texts/a").rename("texts/0.50")
    Path("texts/b").rename("texts/NA")
    assert run(f"train texts {QUICK}")[0] == 0
    Path("new.csv").write_text("text\ngood\npoor\n")
    assert [line.split(",")[0] for line in run("predict texts.ffm new.csv")[1].split()] == ["prediction", "NA", "0.50"]
    assert ff.load("texts.ffm").predict({"text": ["很好 good"]}).tolist() == ["NA"]


def test_a_model_and_data_of_different_kinds_get_one_line(run):
    run(f"train pictures {QUICK}")
    run(f"train iris {QUICK}")
    for command, cause in [
        ("predict pictures.ffm recordings", "pictures"),
        ("predict pictures.ffm iris.ffm", "cannot read"),
        ("predict iris.ffm pictures", "folder"),
        ("train pictures --target y", "leave --target out"),
    ]:
        status, out, err = run(command)
        assert (status, out) == (2, "") and cause in err.lower() and len(err.splitlines()) == 1, err
