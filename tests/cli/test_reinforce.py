import json
import sys

import pytest

import fivefold as ff
from fivefold.cli import main


def test_the_policy_on_the_cliff_is_drawn_saved_and_reported(tmp_path, capsys):
    files = "--save", str(tmp_path / "agent.ffm"), "--report", str(tmp_path / "page.html"), "--lang", "zh"
    assert main(["reinforce", "CliffWalking-v1", "--episodes", "2000", *files]) == 0
    said = capsys.readouterr()
    assert f"  {'→ ' * 11}↓\n  ↑ {'× ' * 10}◎" in said.out and "returns -13.00" in said.out
    assert "Episode 2,000 of 2,000" in said.err
    assert ff.load(tmp_path / "agent.ffm").predict(36) == 0
    page = (tmp_path / "page.html").read_text()
    assert "学习曲线" in page and page.count("<b>×</b>") == 10


@pytest.mark.parametrize("no", ["False", "no", "off"])
def test_options_reach_the_environment(no, capsys):
    options = "--option", f"is_slippery={no}", "--option", "desc=['SF', 'HG']", "--discount", "0.5"
    assert main(["reinforce", "FrozenLake-v1", "--agent", "value-iteration", *options, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["policy"] == [["→", "↓"], ["H", "G"]] and result["values"] == [[0.5, 1], [None, None]]
    assert result["return"] == {"value": 1, "low": 1, "high": 1, "episodes": 100, "cut_short": 0}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("Frozen", "FrozenLake"),
        ("Pendulum-v1", "need discrete"),
        ("Taxi-v4 --option rainy", "name=value"),
        ("Taxi-v4 --option rainy=1", "rainy"),
        ("FrozenLake-v1 --option map_name=9x9", "knows no '9x9'"),
        ("Taxi-v4 --trace-decay 2", "--trace-decay"),
        ("Taxi-v4 --episodes 0", "--episodes"),
        ("Taxi-v4 --episodes 100000000000", "0, not 100000000000"),
        ("Taxi-v4 --agent value-iteration --epsilon 0.1", "leave --epsilon out"),
        ("Taxi-v4 --save absent/agent.ffm", "absent"),
    ],
)
def test_a_mistake_gets_one_line(arguments, words, capsys):
    assert main(["reinforce", *arguments.split()]) == 2
    said = capsys.readouterr()
    assert not said.out and said.err.count("\n") == 1 and words in said.err


def test_a_package_that_drawing_needs_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pygame", None)
    assert main(["reinforce", "FrozenLake-v1", "--option", "render_mode=human"]) == 2
    assert "pygame is not installed" in capsys.readouterr().err
