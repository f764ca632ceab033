import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rich.cells import cell_len

import fivefold as ff
from fivefold.cli import main

N = 200
RANDOM = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "编号": np.arange(N),
        "年龄": [None if i % 10 == 0 else value for i, value in enumerate(RANDOM.normal(40, 9, N))],
        "city": RANDOM.choice(["北京", "Oslo", "[red]"], N),
        "member": RANDOM.random(N) < 0.5,
        "note": [f"the parcel came {i} days too late" for i in range(N)],
        "day": [datetime.date(2024, 1, 1 + i % 30) for i in range(N)],
        "one": [1] * N,
        "void": pl.Series([None] * N, dtype=pl.Float64),
        "y": ["no", "no", "no", "yes"] * 50,
    }
)
KINDS = ["id", "number", "category", "category", "text", "date", "constant", "constant", "category"]


@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.lazy])
def test_any_frame_is_described(form):
    found = ff.profile(form(TABLE), target="y")
    assert (found.rows, found.task, found.classes) == (N, "binary", {"no": 150, "yes": 50})
    assert [column["kind"] for column in found.columns] == KINDS
    _, age, city, _, _, day, _, void, _ = found.columns
    assert (age["missing"], age["missing_count"], void["missing"]) == (0.1, 20, 1)
    ages = TABLE["年龄"].drop_nulls().to_numpy()
    expected = [*np.quantile(ages, [0, 0.25, 0.5, 0.75, 1]), ages.mean(), ages.std(ddof=1)]
    assert list(age["statistics"].values()) == pytest.approx(expected)
    assert age["histogram"]["counts"] == np.histogram(ages, 20)[0].tolist()
    assert {level["value"]: level["count"] for level in city["commonest"]} == dict(TABLE["city"].value_counts().rows())
    assert (day["statistics"]["min"], day["statistics"]["max"]) == ("2024-01-01", "2024-01-30")
    assert [warning.split()[1] for warning in found.warnings] == ["'编号'", "'one'", "'void'"]


def test_the_view_lines_up_and_stays_short():
    rows = str(ff.profile(TABLE)).splitlines()[3:12]
    assert len({cell_len(row[: row.index(f"  {kind}")]) for row, kind in zip(rows, KINDS, strict=True)}) == 1
    wide = pl.DataFrame(RANDOM.normal(size=(30, 600))).with_columns(last=pl.Series(["a", "b"] * 15))
    lines = str(ff.profile(wide)).splitlines()
    assert len(lines) < 50 and max(map(cell_len, lines)) <= 120 and any("last" in line for line in lines)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [1, 2, 40])
@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame])
def test_odd_columns_give_valid_json(form, n):
    columns = {
        "huge": [1e308, -1e308, 0.5, 1.7e308],
        "tiny": [5e-324, 0.0, 1e-320, 0.0],
        "inf": [np.inf, 1.0, -np.inf, np.nan],
        "lists": [[1], [2], None, [3]],
        "time": [datetime.time(hour) for hour in range(4)],
        "span": [datetime.timedelta(days) for days in range(4)],
        "bytes": [b"\xff", b"a", b"b", None],
        "marks": ["1", "?", "2.5", "3"],
        "\x1b[2J\n": ["\x1b[2J", "a\nb", "", " "],
    }
    table = form({name: (values * 10)[:n] for name, values in columns.items()})
    for target in (None, "huge", "marks", "bytes"):
        found = ff.profile(table, target)
        json.dumps(found.columns, allow_nan=False)
        assert "\x1b" not in str(found)


def test_a_target_with_gaps_and_spellings():
    found = ff.profile({"a": RANDOM.normal(size=60), "y": ["cat", "Cat", "dog", None] * 15}, "y")
    assert found.classes == {"cat": 15, "Cat": 15, "dog": 15} and found.columns[1]["warnings"] == found.warnings
    assert "missing in 15 of 60" in found.warnings[0] and "spellings" in found.warnings[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": TABLE, "target": "citi"}, "did you mean 'city'"),
        ({"data": TABLE, "target": TABLE["y"]}, "name of a column"),
        ({"data": TABLE, "target": "void"}, "no value"),
        ({"data": TABLE.clear()}, "no rows"),
        ({"data": TABLE, "encodng": "gbk"}, "no option"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ff.InputError, match=message):
        ff.profile(**arguments)


def test_the_command(tmp_path, capsys):
    path = tmp_path / "data.csv"
    TABLE.with_columns(outcome=pl.col("y").str.len_chars()).write_csv(path, separator=";")
    assert main(["profile", str(path), "--target", "y", "--separator", ";", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["rows"] == N and result["classes"] == [{"value": "no", "count": 150}, {"value": "yes", "count": 50}]
    assert [column["kind"] for column in result["columns"]] == [*KINDS, "number"]
    assert "'outcome' may leak" in result["warnings"][0] and "'编号'" in result["warnings"][1]
    assert main(["profile", "iris"]) == 0
    assert "Target 'species' (multiclass)" in capsys.readouterr().out
