import json

import numpy as np
import polars as pl
import pytest

import fivefold as ff
from fivefold.base.columns import Table
from fivefold.data.profiling.examination import examine

N = 1000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def findings(columns, y=None, about=""):
    table = Table.of(pl.DataFrame(columns if y is None else columns | {"y": y}))
    found = examine(table.columns) if y is None else examine(table.columns[:-1], table.columns[-1])
    return [finding for finding in found.findings if about in finding]


def leaking(columns, y):
    table = pl.DataFrame(columns | {"y": y})
    return {column["name"] for column in ff.profile(table, "y").columns if "leak" in "".join(column["warnings"])}


def emptied(values, where):
    return np.where(where, np.nan, values)


@pytest.mark.parametrize("n", [300, 20_000])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.85, 0.15], [0.2] * 5])
def test_columns_that_give_a_class_away(random, n, shares):
    y = random.choice(len(shares), n, p=shares)
    leaks = {
        "copy": y,
        "recoded": np.array(list("qwert"))[y],
        "finer": [f"{label}/{random.integers(3)}" for label in y],
        "noisy": y + random.normal(0, 0.1, n),
        "flipped": np.where(np.arange(n) % 100 == 0, (y + 1) % len(shares), y),
        "partial": emptied(y, random.random(n) < 0.3),
        "filled": emptied(random.normal(size=n), y != 1),
        "unfilled": emptied(random.normal(size=n), y == 1),
    }
    honest = {
        "strong": y + random.normal(0, 0.4, n),
        "agrees": np.where(random.random(n) < 0.15, (y + 1) % len(shares), y),
        "code": [f"K{i}" for i in range(n)],
        "pairs": [f"K{i // 2}" for i in range(n)],
        "gaps": emptied(random.normal(size=n), random.random(n) < 0.2 + 0.4 * (y == 1)),
    }
    assert leaking(leaks | honest, y) == set(leaks)


def test_a_leak_of_a_rare_class(random):
    y = random.random(100_000) < 0.002
    reason = emptied(random.normal(size=len(y)), ~y)
    assert leaking({"copy": y * 7, "reason": reason, "noise": random.normal(size=len(y))}, y) == {"copy", "reason"}


@pytest.mark.parametrize("n", [150, 20_000])
@pytest.mark.parametrize("skewed", [False, True])
def test_columns_that_give_a_number_away(random, n, skewed):
    y = random.lognormal(size=n) if skewed else random.normal(10, 1, n)
    leaks = {
        "copy": y,
        "log": -np.log(y),
        "noisy": y + random.normal(0, 0.05 * y.std(), n),
        "band": np.array(["low", "mid", "high"])[np.searchsorted(np.quantile(y, [1 / 3, 2 / 3]), y)],
        "filled": emptied(random.normal(size=n), y < np.median(y)) if n > 150 else y,
    }
    honest = {
        "strong": np.log(y) + random.normal(0, np.log(y).std() / 3, n),  # R² 0.9
        "pairs": [f"K{i // 2}" for i in range(n)],
        "gaps": emptied(random.normal(size=n), random.random(n) < 0.5),
    }
    assert leaking(leaks | honest, y) == set(leaks)


def test_a_leak_among_many_columns_and_none_by_chance(random):
    for n in (12, 40, 600):
        X = random.normal(size=(n, 400))
        noise = {f"c{j}": X[:, j] if j % 2 else X[:, j] > 0 for j in range(400)}
        for y in (np.arange(n) % 2, random.normal(size=n)):
            assert not findings(noise, y, "leak")
            assert n < 40 or ["'z'" in finding for finding in findings(noise | {"z": 3 * y}, y, "leak")] == [True]


def test_time_is_no_leak_in_a_smooth_series(random):
    days = np.arange(N)
    assert not findings({"day": days, "when": days.astype("datetime64[D]")}, days + random.normal(size=N))


def test_no_false_leak_or_id_in_real_tables(shared_data):
    for about in json.loads((shared_data / "tables/index.json").read_text()):
        found = ff.profile(shared_data / "tables" / about["file"], about["target"])
        assert not [finding for finding in found.warnings if "leak" in finding], about["name"]
        assert "id" not in [column["kind"] for column in found.columns], about["name"]


@pytest.mark.parametrize("name", ["iris", "breast-cancer", "digits", "diabetes"])
def test_no_false_leak_in_the_examples(name):
    assert not [finding for finding in ff.profile(name).warnings if "leak" in finding or "wild" in finding]


@pytest.mark.parametrize(
    ("draw", "wild", "count"),
    [
        (lambda random: random.normal(40, 10, N), -999, 200),
        (lambda random: random.normal(40, 10, N), 99999, 1),
        (lambda random: random.normal(170, 10, N), 1750, 1),
        (lambda random: random.normal(170, 10, N), -5000, 4),
        (lambda random: random.normal(170, 10, N), np.inf, 1),
        (lambda random: random.lognormal(10, 1, N), -999, 30),
        (lambda random: random.lognormal(11, 1, N), 99999, 30),
        (lambda random: random.lognormal(0, 1, N), 1e6, 1),
        (lambda random: random.integers(1, 6, N), 99, 50),
        (lambda random: random.integers(1, 6, N), 5000, 1),
        (lambda random: random.integers(0, 90, N), -1, 150),
    ],
)
def test_wild_values(random, draw, wild, count):
    values = draw(random).astype(float)
    assert not findings({"v": values}, about="wild")
    values[10 : 10 + count] = wild
    (finding,) = findings({"v": values}, about="wild")
    assert "'v'" in finding and ("inf" if np.isinf(wild) else f"{wild:.0f}") in finding


@pytest.mark.parametrize("n", [30, 300, 3000])
def test_skewed_columns_are_seldom_called_wild(random, n):
    draws = [
        lambda: random.lognormal(0, 2, n),
        lambda: random.pareto(1, n),
        lambda: random.standard_t(2, n),
        lambda: random.exponential(size=n) * (random.random(n) < 0.1),
        lambda: random.geometric(0.3, n),
        lambda: random.choice([19, 49, 99, 199, 999], n),
        lambda: random.integers(-1, 2, n),
    ]
    assert len(findings({f"c{j}": draws[j % len(draws)]() for j in range(350)}, about="wild")) <= 3


@pytest.mark.parametrize(
    "pair", [("Male", "male "), ("New York", "new_york"), ("USA", "U.S.A."), ("北京", "北京市"), ("Female", "Femlae")]
)
def test_spellings_of_one_category(pair):
    (finding,) = findings({"c": [pair[0]] * 50 + [pair[1]] + ["other"] * 9}, about="spellings")
    assert all(repr(part) in finding for part in ("c", *pair))


def test_different_categories_are_not_spellings():
    levels = ["A", "A-", "A+", "C++", "C", "1-2", "12", "Ireland", "male", "type 1", "type 2"]
    assert not findings({"c": levels * 30 + ["Iceland", "female"]})


def test_duplicates_are_counted_as_polars_counts_them(random):
    table = pl.DataFrame({"a": emptied(random.normal(size=N), random.random(N) < 0.2), "b": random.normal(size=N)})
    table = table.with_columns(c=pl.Series(random.choice(["p", "q"], N)))
    assert not findings(table.to_dict())
    table = pl.concat([table, table[5:30], table[5:7]])
    (finding,) = findings(table.to_dict())
    assert finding.startswith(f"{table.height - table.n_unique()} of 1,027") and "row 1001 repeats row 6" in finding
    assert findings(table.with_row_index("id").to_dict(), about="27 of 1,027 rows are duplicates apart from 'id'")


def test_repeats_that_few_values_force_are_not_duplicates(random):
    assert not findings({name: random.integers(0, 4, N) for name in "abcde"})


def test_each_plain_fault_names_its_column(random):
    columns = {
        "次序": np.arange(N),
        "same": ["a"] * N,
        "void": [None] * N,
        "rare": emptied(random.normal(size=N), random.random(N) < 0.9),
        "height": [f"{value:.2f}" for value in random.normal(170, 9, N - 1)] + ["tall"],
        "when": [f"2024-01-{1 + i % 28:02}" for i in range(N - 1)] + ["soon"],
        "fine": random.normal(size=N),
    }
    found = findings(columns, random.random(N) < 0.03)
    words = ["row number", "constant", "empty in every", "mostly missing", "'tall'", "like dates", "imbalanced"]
    assert len(found) == len(words)
    for name, word in zip([*list(columns)[:-1], "y"], words, strict=True):
        assert any(repr(name) in finding and word in finding for finding in found), name


def test_a_counter_is_kept_if_there_is_nothing_else():
    table = Table.of({"n": np.arange(50), "id": np.arange(50)})
    assert examine(table.columns).roles == {"n": "number", "id": "id"}


def test_a_stray_duplicate_is_not_worth_a_word():
    assert ff.profile("iris", "species").warnings == []


@pytest.mark.parametrize(("code", "mean", "scale"), [(-200, 15, 5), (-200, 1000, 200), (888, 40, 8)])
@pytest.mark.parametrize("share", [0.1, 0.9])
def test_a_tables_own_code_for_unknown(random, code, mean, scale, share):
    values = np.where(random.random(N) < share, code, random.normal(mean, scale, N).round(1))
    assert findings({"v": values}, about=f"{code} in {np.sum(values == code)} rows, like a code")


def test_zeros_and_caps_are_no_codes(random):
    values = random.normal(500, 20, N).round(1)
    columns = {"zeros": np.where(random.random(N) < 0.3, 0, values), "capped": values.clip(480, 520)}
    assert not findings(columns, about="wild")


def test_times_with_points_are_not_spoilt_numbers():
    assert not findings({"time": [f"{hour:02}.00.00" for hour in range(24)] * 3})


def test_spoilt_dates_name_the_cell():
    days = [f"2024-03-{day:02}" for day in range(1, 29)]
    assert findings({"d": [*days[:2], "soon", *days]}, about="because row 3 holds 'soon'")


def test_the_view_shows_levels_as_a_reader_would():
    shown = str(ff.profile(pl.DataFrame({"paid": ["Yes"] * 299 + ["No"], "note": ["\n" + " " * 40 + "a", "b"] * 150})))
    assert "yes 100%, no <1%" in shown and "a 50%" in shown


@pytest.mark.parametrize("operation", [np.add, np.subtract, lambda a, b: a * b / 100, lambda a, b: 100 * b / a])
def test_a_target_that_was_worked_out_from_two_columns(random, operation):
    a, b, c = random.uniform(50, 200, (3, N))
    columns, y = {"a": emptied(a, random.random(N) < 0.02), "b": b, "c": c}, operation(a, b)
    assert leaking(columns, y.round(1)) == {"a", "b"}
    assert not leaking(columns, y + random.normal(0, 0.05 * y.std(), N))
