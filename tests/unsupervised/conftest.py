import json

import numpy as np
import polars as pl
import pytest

from fivefold.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder of its own. Gives its JSON, its text, or with `status` its complaint."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, status=0):
        code, said = main(list(map(str, arguments))), capsys.readouterr()
        assert code == status, said.err
        if status:
            assert said.err.count("\n") == 1 and not said.out
            return said.err
        return json.loads(said.out) if "--json" in arguments else said.out

    return run_command


@pytest.fixture
def shoppers(tmp_path):
    """Three kinds of shopper in mixed columns, saved as Excel does in China. Row 8 has an impossible age."""
    random, kind = np.random.default_rng(0), np.arange(300) % 6 // 2 * (np.arange(300) % 12 > 3)
    table = pl.DataFrame(
        {
            "客户编号": [f"C{number:04}" for number in range(300)],
            "年龄": np.where(np.arange(300) == 7, 130, (25 + 20 * kind + random.normal(0, 2, 300)).round()).astype(int),
            "cost $5": (100 * np.array([1, 9, 5])[kind] + random.normal(0, 30, 300)).round(2),
            "<b>城市": np.array(["北京", "上海", "=1+1"])[kind],
            "会员": np.array(["否", "是", "否"])[kind],
            "joined": [f"202{own}-0{1 + number % 3}-15" for number, own in enumerate(kind)],
            "kind": kind,
        }
    )
    (tmp_path / "shoppers.csv").write_bytes(table.write_csv(line_terminator="\r\n").encode("gb18030"))
    return table
