import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fivefold.base.columns import Table
from fivefold.data.roles import role_of

N = 60


@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("x", list(range(N)), "number"),
        ("paid", list(range(N)), "number"),
        ("PassengerId", list(range(N)), "id"),
        ("客户编号", list(range(N)), "id"),
        ("shop_id", [1, 2, 3] * 20, "number"),
        ("x", [f"C-{i}" for i in range(N)], "id"),
        ("x", [f"city {i // 3}" for i in range(N)], "category"),
        ("x", ["a long answer that many people gave", "another answer of some length"] * 30, "category"),
        ("x", [f"a sentence with the number {i}" for i in range(N)], "text"),
        ("x", [f"这是第{i}条很长的评论" for i in range(N)], "text"),
        ("x", [datetime.date(2024, 1, 1 + i % 9) for i in range(N)], "date"),
        ("x", [f"2024年1月{1 + i % 9}日" for i in range(N)], "date"),
        ("x", [f"{i}.5" for i in range(N)] + [" "], "number"),
        ("x", [f"{i}" for i in range(N)] + ["?"], "number"),
        ("x", ["TRUE", "FALSE", "NA"] * 20, "number"),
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
