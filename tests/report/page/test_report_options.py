"""`--report` and `--lang`."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import fivefold as ff
from fivefold.cli import main
from fivefold.core import deadline
from fivefold.model.trained import Model
from fivefold.search import training

TRAIN = "train data.csv --target churn --ignore note --models boosting --trials 1 --folds 2"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, customers):
    monkeypatch.chdir(tmp_path)
    customers(200).write_csv("data.csv")
    return lambda command: (main(shlex.split(command)), *capsys.readouterr())


@pytest.fixture
def written(parse):
    return lambda path: parse(Path(path).read_text("utf-8"))


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
def test_the_page_tells_how_to_repeat_the_run(run, written):
    status, out, err = run(f"{TRAIN} --seed 3 --cost fn=2 --holdout 0.3 --report first.html --json")
    assert status == 0 and json.loads(out)["task"] == "binary" and "Saved the report as first.html" in err
    first = written("first.html")
    command, python = ("".join(code.itertext()) for code in first.root.iter("pre"))
    for repeat in (lambda: run(command.removeprefix("fivefold ")), lambda: exec(python, {})):
        repeat()
        again = written("report.html")
        assert all(again.sections[name] == first.sections[name] for name in ("verdict", "scores", "slider"))
        Path("report.html").unlink()


def test_evaluate_scores_for_the_class_and_prices_given(run, written, customers):
    run(TRAIN)
    customers(150, seed=1).with_columns(city=customers(150, seed=1)["city"].replace("Oslo", "Rome")).write_csv(
        "new.csv"
    )
    status, out, _ = run("evaluate data.ffm new.csv --positive stayed --cost fn=3 --report e.html --lang zh --json")
    page, result = written("e.html"), json.loads(out)
    assert status == 0 and f"实际为“stayed”的行，模型找出了 {result['test']['recall']['value']:.1%}" in page.html
    assert f"总代价 {150 * result['test']['cost']['value']:.0f} " in page.sections["slider"]
    assert "训练时没见过的取值（“Rome”）" in page.sections["verdict"]


@pytest.mark.parametrize("target", ["", "--target churn", "--target spend", "--target city", "--target note"])
def test_profile(run, written, customers, target):
    assert run(f"profile data.csv {target} --report p.html")[0] == 0
    page = written("p.html")
    assert "200 rows and 8 columns" in page.sections["verdict"]
    assert [row[0] for row in page.rows("Each column")] == customers().columns
    assert ("Which columns go with the target" in page.figures) == bool(target)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--report data.csv", "uses it already"),
        ("--report absent/r.html", "absent"),
        ("--report r.pdf", "end it in .html"),
        ("--report r.html --lang fr", "must be en (English) or zh"),
    ],
)
@pytest.mark.parametrize("command", [TRAIN, "profile data.csv", "evaluate data.ffm data.csv"])
def test_a_bad_option_is_refused_before_any_work(run, command, options, words):
    before = Path("data.csv").read_bytes()
    status, out, err = run(f"{command} {options}")
    assert (status, out, len(err.splitlines())) == (2, "", 1) and words in err
    assert list(Path().iterdir()) == [Path("data.csv")] and Path("data.csv").read_bytes() == before


def test_rows_in_place_of_the_path_are_refused(binary, customers):
    with pytest.raises(ff.InputError, match="takes the path of a file first"):
        binary.report(customers())


@pytest.mark.parametrize("seconds", [5, 60])
def test_the_report_has_its_time_within_that_of_train(run, monkeypatch, seconds):
    clock, search, left = [0.0], training.run, []

    def use_all_the_time(request, started, share_for_later):
        trained = search(request, started, share_for_later)
        clock[0] = (1 - share_for_later) * seconds
        return trained

    monkeypatch.setattr(deadline, "now", lambda: clock[0])
    monkeypatch.setattr(training, "run", use_all_the_time)
    monkeypatch.setattr(Model, "report", lambda *_, **__: left.append(deadline.remaining()))
    assert run(f"{TRAIN} --time {seconds} --report r.html")[0] == 0
    assert seconds / 2 < clock[0] < clock[0] + 1 <= clock[0] + left[0] < seconds


def test_chinese_names_in_the_c_locale(tmp_path, customers, written):
    """Python falls back on UTF-8 there, so it is also told to warn of a file opened in the locale's encoding."""
    table = customers(200).select(年龄="age", 城市="city", 是否流失="churn")
    table.write_csv(tmp_path / "客户.csv")
    others = (
        "numba.core.config",
        "numpy.testing._private.utils",
        "matplotlib.font_manager",
    )  # some versions do just that
    script = "import sys, numba; from fivefold.cli import main; sys.exit(main(sys.argv[1:]))"
    arguments = "train 客户.csv --target 是否流失 --models tree --trials 1 --report 报告.html --lang zh"
    result = subprocess.run(
        [
            sys.executable,
            "-Xwarn_default_encoding",
            *(f"-Wignore:::{module}" for module in others),
            "-c",
            script,
            *arguments.split(),
        ],
        cwd=tmp_path,
        env=os.environ | {"LC_ALL": "C"},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0 and "'是否流失'" in result.stdout and "报告.html" in result.stderr
    assert "EncodingWarning" not in result.stderr and "'encoding' argument" not in result.stderr
    page = written(tmp_path / "报告.html")
    assert page.root.find(".//meta").get("charset") == "utf-8" and "客户.csv" in page.html
    assert page.text(page.root.find(".//h1")) == "预测“是否流失”" and "北京" in page.bars("各列的分布")
