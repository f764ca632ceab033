"""Rows as the monitor sees them: a matrix that also tells a missing value from a new one, and from none given."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fivefold.base.columns import Column, Table
from fivefold.base.schema import Schema
from fivefold.core.errors import InputError
from fivefold.data.features.inputs import Inputs, texts_of
from fivefold.model.summary import Floats, as_cells
from fivefold.model.trained import Model

UNSEEN, ABSENT = -np.inf, np.inf  # and NaN is missing


class Watched(NamedTuple):
    name: str
    kind: str  # as in a schema; or `text`, whose cells are lengths; or `constant`, whose usual cell is 0


def watched_columns(model: Model) -> list[Watched]:
    """In the order of the cells."""
    columns, constants = model._columns, model._summary.constants.names if model._summary else []
    return [
        *map(Watched, columns.schema.names, columns.schema.kinds),
        *(Watched(name, "text") for name in columns.text_names),
        *(Watched(name, "constant") for name in constants),
    ]


def observe(model: Model, table: Table, warn: Callable[[str], None]) -> tuple[Floats, Inputs | None]:
    """The cells; and the model's inputs, unless a column that it needs is absent."""
    table = table if table.named else table.named_as(model._columns.names)
    watched, schema, given = watched_columns(model), model._columns.schema, set(map(str.strip, table.names))
    places = [place for place, one in enumerate(watched) if one.name.strip() in given]
    cells, texts = np.full((len(watched), table.n_rows), ABSENT), []
    for place, column in zip(places, table.select([watched[place].name for place in places]), strict=True):
        if watched[place].kind == "text":
            texts.append(texts_of(column))
            cells[place] = as_cells(Inputs(np.empty((table.n_rows, 0)), texts[-1:]))[:, 0]
        elif watched[place].kind == "constant":
            cells[place] = _changes(model, place - len(model._columns.names), column)
        else:
            cells[place] = _encoded(schema, place, column, warn)
    is_whole = all(name.strip() in given for name in model._columns.names)
    return cells.T, Inputs(numbers_in(cells.T, model), texts) if is_whole else None


def numbers_in(cells: Floats, model: Model) -> Floats:
    """The matrix of the model's schema."""
    own = np.ascontiguousarray(cells[:, : len(model._columns.schema.names)])
    return np.where(np.isinf(own), np.nan, own)


def _encoded(schema: Schema, place: int, column: Column, warn: Callable[[str], None]) -> Floats:
    values = schema.encode_column(place, column, warn)
    if (lost := ~np.isfinite(values)).any():
        may_be_new = schema.kinds[place] == "category"
        values = np.where(lost, np.where(column.distinct.codes >= 0, UNSEEN, np.nan) if may_be_new else np.nan, values)
    return values


def _changes(model: Model, place: int, column: Column) -> Floats:
    """The model does not use this column, so no value in it is an error."""
    assert model._summary is not None
    try:
        values = _encoded(model._summary.constants, place, column, lambda _: None)
    except InputError:
        return np.full(len(column), UNSEEN)
    return np.where(np.isnan(values), np.nan, np.where(values == model._summary.constant_values[place], 0, UNSEEN))
