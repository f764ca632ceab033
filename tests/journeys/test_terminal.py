import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fivefold as ff

ROOT = Path(__file__).parents[2]
CHINESE = "年龄,城市,是否流失\n" + "".join(
    f"{i % 50},{'北京上海'[i % 2 * 2 :][:2]},{'否是'[i % 50 > 24]}\n" for i in range(200)
)


@pytest.fixture
def model(tmp_path):
    (tmp_path / "data.csv").write_text(CHINESE, encoding="utf-8")
    ff.save(ff.train(tmp_path / "data.csv", "是否流失", trials=1, folds=2), tmp_path / "m.ffm")
    return tmp_path / "m.ffm"


def imported_by(result):
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines() if line.startswith("import time:")}


def test_chinese_in_the_c_locale(fivefold, tmp_path):
    (tmp_path / "客户.csv").write_text(CHINESE, encoding="gb18030")
    trained = fivefold("train", "客户.csv", "--target", "是否流失", "--trials", 1, LC_ALL="C")
    assert "gb18030" in trained.stderr and "'是否流失'" in trained.stdout and "客户.ffm" in trained.stdout
    predicted = fivefold("predict", "客户.ffm", "客户.csv", "--keep", "城市", LC_ALL="C")
    assert predicted.stdout.startswith("城市,prediction,p_否,p_是\n北京,否,")
    assert "accuracy" in fivefold("evaluate", "客户.ffm", "客户.csv", PYTHONIOENCODING="ascii").stdout


def test_help_and_predict_import_only_what_they_need(fivefold, model):
    for_help = imported_by(fivefold("--help", PYTHONPROFILEIMPORTTIME="1"))
    assert "cyclopts" in for_help and not for_help & {"numpy", "polars", "numba", "sklearn"}
    predicted = fivefold("predict", model, "data.csv", PYTHONPROFILEIMPORTTIME="1")
    for_predict = imported_by(predicted)
    assert "scipy.linalg" not in predicted.stderr
    assert "polars" in for_predict and not for_predict & {"sklearn", "pandas"}


def test_a_closed_pipe_is_no_error_to_report(command, model, tmp_path):
    (tmp_path / "many.csv").write_text(CHINESE + "30,北京,是\n" * 50_000, encoding="utf-8")
    arguments = [command, "predict", model, tmp_path / "many.csv"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"prediction")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_saves_the_best_model_and_a_stopped_search_resumes(command, fivefold, tmp_path, ending):
    with subprocess.Popen(
        [command, "train", "iris", "--folds", "2", "--trials", "10000"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        next(line for line in process.stderr if "best so far" in line)
        process.send_signal(ending)
        rest = process.stderr.read()
    if ending == signal.SIGINT:
        assert process.returncode == 130 and "--resume" in rest and "Traceback" not in rest and "\x1b" not in rest
        assert ff.load(tmp_path / "iris.ffm").test["accuracy"]["value"] > 0.8
    assert "Resuming after" in fivefold("train", "iris", "--folds", 2, "--trials", 3, "--resume").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["iris.ffm"]


def test_a_terminal_gets_a_live_leaderboard(command, tmp_path):
    ours, theirs = os.openpty()
    arguments, shown = [command, "train", "iris", "--folds", "2", "--trials", "3", "--json"], b""
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "TTY_INTERACTIVE": "1"}
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output so
            while part := os.read(ours, 4096):
                shown += part
        assert len(json.load(process.stdout)["leaderboard"]) == 4
    os.close(ours)
    assert shown.count(b"Trials so far") > 1 and b"\x1b[2K" in shown and b"best so far" not in shown


def test_nothing_is_compiled_after_warmup(fivefold):
    assert "ready" in fivefold("warmup").stdout
    assert "compiling" not in fivefold("train", "iris", "--trials", 5, "--folds", 2).stderr


def test_the_example_runs(tmp_path):
    result = subprocess.run(
        [sys.executable, ROOT / "examples/workflow.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0 and "baseline" in result.stdout, result.stderr
