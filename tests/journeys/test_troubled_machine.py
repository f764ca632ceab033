"""Full disks, closed pipes and nowhere to write. Starting Python is slow, so one process runs many commands."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import fivefold as ff

TRAIN = "train data.csv --target y --models tree --trials 1 --folds 2"
PRINTING = [
    "train --help",
    "--version",
    "profile data.csv",
    f"{TRAIN} --out other.ffm --json",
    "predict m.ffm data.csv",
    "predict m.ffm parts",
    "evaluate m.ffm data.csv",
    "explain m.ffm",
    "monitor m.ffm data.csv --json",
    "models list",
    "cluster data.csv --k 2",
    "reduce data.csv",
    "density data.csv --method histogram --column a",
    "anomalies data.csv --top 500",
    "baskets baskets.txt",
    "reinforce FrozenLake-v1 --agent value-iteration --test-episodes 2",
    "algorithms",
]
# Each command meets its trouble afresh. What it says goes through a pipe, to which no limit on files applies.
RUNNER = """
import contextlib, io, json, os, resource, sys
from fivefold.cli import main

results, outcomes = os.fdopen(os.dup(1), "w"), []
for trouble, command in json.loads(sys.argv[1]):
    reading, writing = os.pipe()
    os.close(reading)
    os.dup2(writing if trouble == "pipe" else os.open("/dev/full" if trouble == "full" else os.devnull, os.O_WRONLY), 1)
    most = trouble if isinstance(trouble, int) else resource.RLIM_INFINITY
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, resource.RLIM_INFINITY))
    with contextlib.redirect_stderr(io.StringIO()) as said:
        outcomes.append([main(command.split()), said.getvalue()])
json.dump(outcomes, results)
results.close()
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FIVEFOLD_STORE", "store")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # it is a buffer that fails again at exit
    a, b = np.random.default_rng(0).normal(size=(2, 600)).round(3)
    (table := pl.DataFrame({"a": a, "b": b, "y": np.where(a > b, "yes", "no")})).write_csv("data.csv")
    (tmp_path / "parts").mkdir()
    table.write_csv("parts/1.csv")
    (tmp_path / "baskets.txt").write_text("tea,milk\ntea,milk,jam\njam\n" * 9)
    ff.save(model := ff.train(table, "y", models="tree", trials=1, folds=2), "m.ffm")
    ff.Store().add(model, "m")


def outcomes(cases, **environment):
    """The status and the standard error of each command. The process itself must end quietly."""
    arguments = [sys.executable, "-B", "-c", RUNNER, json.dumps(cases)]
    result = subprocess.run(arguments, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    return dict(zip(cases, json.loads(result.stdout), strict=True))


def errors_in(said):
    return [line for line in said.splitlines() if "error" in line.lower() and "warning" not in line]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_closed_pipe_is_silent_and_a_full_standard_output_is_one_line():
    cases = [(trouble, command) for trouble in ("full", "pipe") for command in PRINTING]
    for (trouble, command), (status, said) in outcomes(cases).items():
        if trouble == "pipe":
            assert (status, errors_in(said)) == (141, []), command
        else:
            assert status == 2 and len(errors_in(said)) == 1 and said.endswith("No space left on device\n"), command


def test_a_full_disk_is_one_line_and_leaves_every_file_as_it_was(tmp_path):
    for name in ("old.csv", "old.parquet", "old.html", "old.onnx"):
        (tmp_path / name).write_text("old")
    commands = [
        f"{TRAIN} --out m.ffm",
        f"{TRAIN} --name m",
        "predict m.ffm data.csv --out old.csv",
        "predict m.ffm parts --out old.parquet",
        "predict m.ffm parts",
        "explain m.ffm data.csv --out old.csv",
        "profile data.csv --report old.html",
        "evaluate m.ffm data.csv --report old.html",
        "monitor m.ffm data.csv --report old.html",
        "export m.ffm --onnx old.onnx",
        "cluster data.csv --k 2 --out old.csv",
        "cluster data.csv --k 2 --save m.ffm",
        "models promote m:1",
    ]
    before = contents(tmp_path)
    for (_, command), (status, said) in outcomes([(200, command) for command in commands]).items():
        assert status == 2 and errors_in(said) == said.splitlines()[-1:] and "cannot" in errors_in(said)[0], (
            command,
            said,
        )
    assert contents(tmp_path) == before and ff.Store().verify() == []


def test_a_model_is_saved_though_the_home_the_store_and_the_checkpoint_cannot_be_written(tmp_path):
    (tmp_path / "plain").touch()
    names = "HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "FIVEFOLD_STORE"
    nowhere = dict.fromkeys(names, str(tmp_path / "plain" / "below"))
    cases = [
        (None, f"{TRAIN} --report r.html --lang zh"),
        (None, f"{TRAIN} --name m"),
        (60_000, "train data.csv --target y --models logistic --trials 6 --out small.ffm"),
    ]
    usual, stored, cramped = outcomes(cases, **nowhere).values()
    assert usual[0] == 0 and "the model is not in the store" in usual[1] and (tmp_path / "r.html").exists()
    assert stored[0] == 2 and len(stored[1].splitlines()) == 1 and "choose another --store" in stored[1]
    assert cramped[0] == 0 and "could not be resumed" in cramped[1] and ff.load("small.ffm").rows == 600
    assert ff.load("data.ffm").rows == 600 and not list(tmp_path.glob(".*"))


def test_kernels_are_compiled_where_they_cannot_be_kept(fivefold, tmp_path):
    result = fivefold("predict", "m.ffm", "data.csv", FIVEFOLD_CACHE_DIR=str(tmp_path / "data.csv" / "below"))
    assert len(result.stdout.splitlines()) == 601 and result.stderr.count("FIVEFOLD_CACHE_DIR") == 1


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_without_a_standard_error_the_result_and_the_status_are_as_usual(command, redirection):
    script = f'"$0" profile data.csv --json {redirection} && "$0" trian {redirection}'
    result = subprocess.run(["sh", "-c", script, command], capture_output=True, text=True)
    assert result.returncode == 2 and json.loads(result.stdout)["rows"] == 600
