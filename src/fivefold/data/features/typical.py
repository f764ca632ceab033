"""A few values that stand for each column, so that a model can compare a row with its data, yet hold no rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import Column
from fivefold.base.schema import Schema
from fivefold.data.sampling import Rows, some_rows

Floats = NDArray[np.float64]

TYPICAL_ROWS = 32  # the fewest that stand for a table

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 512, 16_384, 2**20


def typical_values(schema: Schema, columns: Sequence[Column]) -> Floats:
    """(TYPICAL_ROWS, columns). Each value stands for an equal slice of its own column, and NaN for missing cells."""
    typical = np.full((TYPICAL_ROWS, len(columns)), np.nan)
    if not columns:
        return typical
    rows = some_rows(len(columns[0]), int(np.clip(_MOST_CELLS // len(columns), _FEWEST_ROWS, _MOST_ROWS)))
    X = np.sort(np.array([_cells(schema, place, column, rows) for place, column in enumerate(columns)]), axis=1)
    alike: dict[tuple[str, int], list[int]] = {}  # done together, for the sake of wide tables
    for place, key in enumerate(zip(schema.kinds, np.isfinite(X).sum(axis=1).tolist(), strict=True)):
        alike.setdefault(key, []).append(place)
    for (kind, n_present), places in alike.items():
        if count := round(TYPICAL_ROWS * n_present / max(len(rows), 1)):
            ordered = X[places, :n_present]
            ordered = np.array(list(map(_commonest_first, ordered))) if kind == "category" else ordered
            typical[:count, places] = (_means if kind == "number" else _middles)(ordered, count).T
    return typical


def _cells(schema: Schema, place: int, column: Column, rows: Rows) -> Floats:
    """Infinity counts as missing."""
    cells = schema.encode_column(place, column)[rows]
    return np.where(np.isinf(cells), np.nan, cells)


def _commonest_first(codes: Floats) -> Floats:
    """So that the rare levels share a slice, and none of them takes the place of a common one."""
    whole = codes.astype(np.intp)
    return codes[np.argsort(-np.bincount(whole)[whole], kind="stable")]


def _middles(ordered: Floats, count: int) -> Floats:
    return ordered[:, (2 * np.arange(count) + 1) * ordered.shape[1] // (2 * count)]


def _means(ordered: Floats, count: int) -> Floats:
    """They keep a column's mean, however long its tail. A cell on the border of two slices is shared between them."""
    n_cells, middles = ordered.shape[1], _middles(ordered, count)
    borders = np.arange(count + 1) * n_cells / count
    pieces = np.union1d(borders, np.arange(n_cells))
    firsts, shares = np.searchsorted(pieces, borders), np.diff(pieces) * count / n_cells
    # Measured from its middle, a slice of equal values keeps them to the bit.
    offsets = shares * ordered[:, pieces[:-1].astype(np.intp)] - shares * middles.repeat(np.diff(firsts), axis=1)
    return middles + np.add.reduceat(offsets, firsts[:-1], axis=1)
