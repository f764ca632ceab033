"""Partial dependence (Friedman, 2001): the mean prediction when one column has the same value in every row.

Of times that span many days only the day is set, and each row keeps its hour. Otherwise the hours that the chosen
values happen to have would drown the trend.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import quote
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, usable_cores
from fivefold.data.features.calendar import DAY
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.data.sampling import some_rows
from fivefold.metrics._inputs import Floats
from fivefold.model.explanation import effort
from fivefold.model.explanation.reference import shuffled

_MOST_VALUES = 20
_MOST_ROWS = 2000
_ROWS_FOR_VALUES = 100_000
_SECONDS_A_BLOCK = 0.2
_CELLS_A_BLOCK = 2**20


class Dependence(NamedTuple):
    """For each of a column's `values`, the mean `outputs` of the model."""

    values: NDArray[Any]  # numbers or dates in order, or categories with the commonest first
    kind: str  # "number", "date" or "category"
    outputs: Floats


def partial_dependence(
    predictor: Predictor, columns: InputColumns, X: Inputs, name: str, seconds: float = 0.3
) -> Dependence:
    """Over as many rows as `seconds` of one core allow, or as the deadline does. An empty column has no values."""
    if name in columns.text_names:
        raise InputError(f"column {quote(name)} is free text, which has no partial dependence; name another")
    place = columns.schema.names.index(name)
    kind, cells = columns.schema.kinds[place], X.X[some_rows(len(X), _ROWS_FOR_VALUES), place]
    cells = cells[np.isfinite(cells)]
    if not len(cells):
        return Dependence(np.empty(0), kind, np.empty((0, predictor.n_outputs)))
    by_day = kind == "date" and len(np.unique(cells // DAY)) > _MOST_VALUES
    values = _commonest(cells) if kind == "category" else _quantiles(cells - cells % DAY if by_day else cells)
    seconds_a_row = len(values) * (effort.seconds_to_predict(predictor, X) + effort.A_CELL * X.width)
    rows, outputs = shuffled(X, min(_MOST_ROWS, int(seconds / seconds_a_row))), []
    size = min(int(_SECONDS_A_BLOCK / seconds_a_row), _CELLS_A_BLOCK // (len(values) * X.width))
    for block in blocks(len(rows), max(1, size)):
        varied = rows[np.arange(block.start, block.stop).repeat(len(values))]
        times_of_day = np.nan_to_num(varied.X[:, place]) % DAY if by_day else 0
        varied.X[:, place] = np.resize(values, len(varied)) + times_of_day
        outputs.append(predictor.predict(varied, usable_cores()))
        if deadline.expired():
            break
    means = np.concatenate(outputs).reshape(-1, len(values), outputs[0].shape[1]).mean(axis=0)
    if kind == "category":
        values = np.array(columns.schema.levels(place), object)[values.astype(np.intp)]
    return Dependence(values, kind, means)


def _commonest(codes: Floats) -> NDArray[Any]:
    distinct, counts = np.unique(codes, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:_MOST_VALUES]]


def _quantiles(cells: Floats) -> NDArray[Any]:
    """Values that occur. Where many rows share one, the quantiles of the distinct values make up the number."""

    def spread(ordered: Floats, count: int) -> Floats:
        return np.unique(ordered[(2 * np.arange(count) + 1) * len(ordered) // (2 * max(count, 1))])

    if len(distinct := np.unique(cells)) <= _MOST_VALUES:
        return distinct
    values = spread(np.sort(cells), _MOST_VALUES)
    return np.union1d(values, spread(distinct, _MOST_VALUES - len(values)))


def as_dates(seconds: Floats) -> NDArray[np.datetime64]:
    return np.round(seconds).astype(np.int64).astype("datetime64[s]")
