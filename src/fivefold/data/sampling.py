"""Looking at some rows of a column or a table, where all of them would take too long."""

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import Column, Table

Rows = NDArray[np.intp]


def fixed_random() -> np.random.Generator:
    """The same draws on every call. Data made from a usual seed, such as 0, would share them and bias the sample."""
    return np.random.default_rng(0x5EED_F1FE_F01D)


def some_rows(n_rows: int, most: int) -> Rows:
    """Ascending, and the same on every call. They are random, since every nth row could keep step with a cycle."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(fixed_random().choice(n_rows, most, replace=False))


def part_of(column: Column, rows: Rows) -> Column:
    data = column.data
    return type(column)(column.name, data.gather(rows) if hasattr(data, "gather") else data.take(rows))


def rows_of(table: Table, rows: Rows) -> Table:
    return Table([part_of(column, rows) for column in table.columns], len(rows))
