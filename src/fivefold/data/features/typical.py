"""A few values that stand for each column, so that a model can compare a row with its data, yet hold no rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import Column, Table
from fivefold.base.schema import Schema
from fivefold.data.sampling import part_of, some_rows

Floats = NDArray[np.float64]

TYPICAL_ROWS = 32  # the fewest that stand for a table

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 512, 16_384, 2**20


def typical_values(schema: Schema, columns: Sequence[Column]) -> Floats:
    """(TYPICAL_ROWS, columns). Each value stands for an equal slice of its own column, and NaN for missing cells."""
    typical = np.full((TYPICAL_ROWS, len(columns)), np.nan)
    if not columns:
        return typical
    rows = some_rows(len(columns[0]), int(np.clip(_MOST_CELLS // len(columns), _FEWEST_ROWS, _MOST_ROWS)))
    X = schema.encode(Table([part_of(column, rows) for column in columns], len(rows)), inf_as_missing=True)
    for place, (kind, cells) in enumerate(zip(schema.kinds, X.T, strict=True)):
        present = np.sort(cells[np.isfinite(cells)])
        if count := round(TYPICAL_ROWS * len(present) / max(len(cells), 1)):
            ordered = _commonest_first(present) if kind == "category" else present
            typical[:count, place] = (_means if kind == "number" else _middles)(ordered, count)
    return typical


def _commonest_first(codes: Floats) -> Floats:
    """So that the rare levels share a slice, and none of them takes the place of a common one."""
    whole = codes.astype(np.intp)
    return codes[np.argsort(-np.bincount(whole)[whole], kind="stable")]


def _middles(ordered: Floats, count: int) -> Floats:
    return ordered[(2 * np.arange(count) + 1) * len(ordered) // (2 * count)]


def _means(ordered: Floats, count: int) -> Floats:
    """They keep the column's mean, however long its tail. A row on the border of two slices is shared between them."""
    borders, middles = np.arange(count + 1) * len(ordered) / count, _middles(ordered, count)
    pieces = np.union1d(borders, np.arange(len(ordered)))
    slices = np.searchsorted(borders, pieces[:-1], "right") - 1
    shares = np.diff(pieces) * count / len(ordered)
    # Measured from its middle, a slice of equal values keeps them to the bit.
    return middles + np.bincount(slices, shares * ordered[pieces[:-1].astype(np.intp)] - shares * middles[slices])
