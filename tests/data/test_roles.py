import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fivefold.base.columns import Table
from fivefold.data.roles import role_of

N = 60
RANDOM = np.random.default_rng(0)
SHUFFLED = RANDOM.permutation(N).tolist()
FILTERED = np.flatnonzero(RANDOM.random(400) < 0.5).tolist()
GIVEN = ["Anna", "Boris", "Carmen", "David", "Elena", "Farid", "Grace", "Hiro"]
FAMILY = ["Smith", "Okafor", "Ivanov", "Garcia", "Tanaka", "Meyer", "Rossi", "Dubois"]
NAMES = [f"{given} {family}" for given in GIVEN for family in FAMILY]
CHINESE_NAMES = [family + given for family in "王李张刘陈杨赵黄" for given in ("伟", "芳", "秀英", "敏", "建国", "磊")]


def codes(alphabet, length):
    return ["".join(RANDOM.choice(list(alphabet), length)) for _ in range(N)]


@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("x", list(range(N)), "number"),
        ("paid", list(range(N)), "number"),
        ("PassengerId", list(range(N)), "id"),
        ("客户编号", list(range(N)), "id"),
        *[(name, list(range(1, N + 1)), "id") for name in ("No", "次序", "?编号", "", "Unnamed: 0", "X", "zq")],
        ("zq", SHUFFLED, "id"),
        ("zq", FILTERED, "id"),
        ("zq", [*range(N), 3, 4], "id"),
        ("Order No.", [7 * i * i for i in range(N)], "id"),
        ("userid", [7 * i * i for i in range(N)], "id"),
        ("zq", list(range(1960, 2020)), "number"),
        ("zq", [1_700_000_000 + i for i in range(N)], "number"),
        ("zq", [5 * i for i in range(400)], "number"),
        ("zq", [i + i * i // 100 for i in range(2000)], "number"),
        ("zq", RANDOM.choice(500_000, 500, replace=False).tolist(), "number"),
        *[(name, list(range(N)), "number") for name in ("t", "day", "time_index", "月份", "price", "年龄")],
        ("x", [True, False] * 30, "category"),
        ("x", [True, None, False] * 20, "category"),
        ("x", NAMES + NAMES[:15], "text"),
        ("x", NAMES * 10, "category"),
        ("x", CHINESE_NAMES + CHINESE_NAMES[:9], "text"),
        ("x", [name.replace(" ", "") for name in NAMES], "text"),
        ("x", [f"{name} wrote to say that it was late {i}" for name in NAMES for i in range(4)] * 2, "text"),
        ("x", [f"Customer {i}" for i in range(N)], "id"),
        ("x", [f"订单编号{i}" for i in range(N)], "id"),
        ("x", codes("0123456789abcdef", 32), "id"),
        ("x", codes("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 6), "id"),
        ("x", [f"PC {17000 + i * 7 // 10}" for i in range(N)], "category"),
        ("x", [f"{i}.5" for i in range(N)] + ["unknown"], "text"),
        ("x", [f"2024-01-0{1 + i % 9}" for i in range(N)], "date"),
        ("x", [datetime.date(2024, 1, 1)] * N, "constant"),
        ("shop_id", [1, 2, 3] * 20, "number"),
        ("x", [f"C-{i}" for i in range(N)], "id"),
        ("x", [f"city {i // 3}" for i in range(N)], "category"),
        ("x", ["a long answer that many people gave", "another answer of some length"] * 30, "category"),
        ("x", [f"a sentence with the number {i}" for i in range(N)], "text"),
        ("x", [f"这是第{i}条很长的评论" for i in range(N)], "text"),
        ("x", [datetime.date(2024, 1, 1 + i % 9) for i in range(N)], "date"),
        ("x", [f"2024年1月{1 + i % 9}日" for i in range(N)], "category"),
        ("x", [f"{i}.5" for i in range(N)] + [" "], "number"),
        ("x", [f"{i}" for i in range(N)] + ["?"], "number"),
        ("x", ["yes", "no", "none"] * 20, "category"),
        ("x", ["10001", "10002"] * 30, "category"),
        ("x", ["01234", "10002", "NA"] * 20, "category"),
        ("x", ["NA", "?"] * 30, "category"),
        ("x", [7] * N, "constant"),
        ("x", ["a"] * N, "constant"),
        ("x", ["a", None] * 30, "category"),
        ("x", [None] * N, "empty"),
        ("x", [np.inf, np.nan] * 30, "empty"),
        ("x", [[1]] * N, "nested"),
    ],
)
def test_roles(form, name, values, role):
    assert role_of(Table.of(form({name: values})).columns[0]) == role


def test_a_long_column_is_judged_as_a_short_one_is():
    rows = np.random.default_rng(0).permutation(150_000)
    frame = pl.DataFrame({"code": rows, "shop": rows // 5}).select(("K" + pl.all().cast(pl.String)).name.keep())
    assert [role_of(column) for column in Table.of(frame).columns] == ["id", "category"]


def test_whole_measurements_are_not_taken_for_ids():
    random = np.random.default_rng(1)
    for n in (12, 30, 100, 1000):
        for span in (n, 5 * n, 50 * n, n * n):
            draws = [random.integers(0, span, n), random.normal(span, span / 5, n).round()]
            for numbers in (*draws, np.sort(draws[0])):
                assert role_of(Table.of({"zq": numbers}).columns[0]) == "number"
