"""Reading a clean CSV file. Our time includes finding its encoding, separator, header and formats."""

import tempfile
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.harness import OURS, Race, Scaling


def _clean_csv(rows: int, seed: int) -> tuple[bytes, float]:
    """15 columns of fractions, 9 of whole numbers and 6 of words; and the sum of all the numbers."""
    import polars as pl

    random = np.random.default_rng(seed)
    numbers = [random.normal(50, 20, rows).round(4) for _ in range(15)]
    numbers += [random.integers(10 ** (1 + j % 6), size=rows) for j in range(9)]
    words = [pl.Series(["north", "south", "east", "west"]).gather(random.integers(4, size=rows)) for _ in range(6)]
    table = pl.DataFrame({f"c{j}": column for j, column in enumerate([*numbers, *words])})
    return table.write_csv().encode(), float(sum(column.sum() for column in numbers))


def _reader(module: str, function: str, data: tuple[bytes, float]) -> Callable[[], Any]:
    read = getattr(import_module(module), function)
    file = tempfile.NamedTemporaryFile(suffix=".csv")  # noqa: SIM115 (it lasts as long as the call below)
    file.write(data[0])
    file.flush()
    return lambda: read(file.name)


def _ours(data: tuple[bytes, float]) -> Callable[[], Any]:
    return _reader("fivefold", "read_table", data)


def _polars(data: tuple[bytes, float]) -> Callable[[], Any]:
    return _reader("polars", "read_csv", data)


def _error_factor(data: tuple[bytes, float], table: Any) -> float:
    return 1 + abs(sum(column.sum() for column in table if column.dtype.is_numeric()) / data[1] - 1)


RACES = [
    Race(
        name="read-csv",
        title="a clean CSV file of 30 columns",
        workload=_clean_csv,
        rows=1_000_000,
        contestants={OURS: _ours, "polars": _polars},
        loss_name="1 + error",
        loss=_error_factor,
        loss_slack=1e-12,
        must=1 / 4,
        goal=1 / 3,
    ),
    Scaling(name="read-scaling", title="a clean CSV file", workload=_clean_csv, rows=100_000, contestant=_ours),
]
