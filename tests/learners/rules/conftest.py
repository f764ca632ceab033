import numpy as np
import polars as pl
import pytest


@pytest.fixture
def mixed_table():
    """Makes a table of numbers and text with gaps, and three noisy classes that depend on all of them."""

    def make(seed, n_rows=400, gaps=0.1):
        random = np.random.default_rng(seed)
        age, debt = random.integers(18, 70, n_rows).astype(float), random.normal(size=n_rows).round(2)
        city, job = random.integers(4, size=n_rows), random.integers(3, size=n_rows)
        lost = random.random((3, n_rows)) < gaps
        y = ((age > 40) * 1 + (city == 1) + (debt > 0.5) * (job == 2) + lost[1]) % 3
        y = np.where(random.random(n_rows) < 0.1, random.integers(3, size=n_rows), y)
        columns = {
            "年龄": np.where(lost[0], np.nan, age),
            "cost $5": np.where(lost[1], np.nan, debt),
            "城市": np.where(lost[2], None, np.array(["北京", "上海", "武汉", "New York"])[city]).tolist(),
            "x[0]": np.array(["a", "b", "c"])[job],
        }
        return pl.DataFrame(columns).fill_nan(None), pl.Series("等级", np.array(["低", "中", "高"])[y])

    return make
