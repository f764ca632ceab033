"""Rows that repeat an earlier row."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import Column
from fivefold.data.sampling import Rows, part_of, some_rows

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HARMLESS = 0.01  # of the rows: so few copies cannot move a score by more than that share


def duplicate_rows(columns: Sequence[Column], aside: str = "") -> str | None:
    """Hashes rows a column at a time, dropping those that are already unique: most tables need a column or two."""
    if not columns:
        return None
    n_rows = len(columns[0])
    rows, hashes = np.arange(n_rows), np.zeros(n_rows, np.uint64)
    for done, column in enumerate(sorted(columns, key=lambda column: column.stored_as != "number"), 1):
        hashes = (hashes ^ _keys(column, rows)) * _MIXER
        hashes ^= hashes >> np.uint64(32)
        if done & (done - 1) == 0 or done == len(columns):
            ordered = np.sort(hashes)
            repeats = int(np.count_nonzero(ordered[1:] == ordered[:-1]))
            if repeats <= _HARMLESS * n_rows:
                return None
            if repeats < len(rows) / 4:
                _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
                rows, hashes = rows[sizes[group] > 1], hashes[sizes[group] > 1]
    if _by_chance(columns, repeats):
        return None
    copy = np.argmin(np.isin(np.arange(len(rows)), np.unique(hashes, return_index=True)[1]))
    original = np.argmax(hashes == hashes[copy])
    return (
        f"{repeats:,} of {n_rows:,} rows {'is a duplicate' if repeats == 1 else 'are duplicates'}{aside} (row "
        f"{rows[copy] + 1} repeats row {rows[original] + 1}); remove any that were entered twice, since a copy among "
        "the test rows flatters the score"
    )


def _keys(column: Column, rows: Rows) -> NDArray[np.uint64]:
    if column.stored_as not in ("number", "date"):
        few = len(rows) < len(column) / 50
        return (part_of(column, rows).distinct.codes if few else column.distinct.codes[rows]).astype(np.uint64)
    numbers = (column.numbers() if column.stored_as == "number" else column.seconds())[rows] + 0.0  # -0 is 0
    numbers[np.isnan(numbers)] = np.nan
    return numbers.view(np.uint64)


def _by_chance(columns: Sequence[Column], repeats: int) -> bool:
    """Whether independent columns with so few values would give about as many repeats."""
    n_rows = len(columns[0])
    rows, pairs = some_rows(n_rows, 2000), n_rows * (n_rows - 1) / 2
    for column in columns:
        counts = np.unique(_keys(column, rows), return_counts=True)[1]
        pairs *= max(1, int(counts @ (counts - 1))) / (len(rows) * (len(rows) - 1))
        if pairs < 0.05:
            return False
    return repeats <= 2 * pairs + 3 * np.sqrt(pairs)
