"""Rows as the monitor sees them: a matrix that also tells a missing value from a new one, and from none given."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.cells import is_void
from fivefold.base.columns import Column, Table
from fivefold.base.schema import Schema
from fivefold.core.errors import InputError
from fivefold.data.features.inputs import Inputs, texts_of
from fivefold.model.summary import Floats, as_cells
from fivefold.model.trained import Model

UNSEEN, ABSENT = -np.inf, np.inf  # and NaN is missing


class Watched(NamedTuple):
    name: str
    kind: str  # as in a schema; or `text`, whose cells are lengths; or `constant`, whose usual cell is 0; or `empty`

    @property
    def is_used(self) -> bool:
        return self.kind not in ("constant", "empty")


def watched_columns(model: Model) -> list[Watched]:
    """In the order of the cells."""
    columns, summary = model._columns, model._summary
    unused = zip(summary.constants.names, summary.constant_values, strict=True) if summary else ()
    return [
        *map(Watched, columns.schema.names, columns.schema.kinds),
        *(Watched(name, "text") for name in columns.text_names),
        *(Watched(name, "constant" if np.isfinite(value) else "empty") for name, value in unused),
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
        elif not watched[place].is_used:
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
    usual = model._summary.constant_values[place]
    try:
        if not np.isfinite(usual):
            return np.where(_is_void(column), np.nan, UNSEEN)
        values = _encoded(model._summary.constants, place, column, lambda _: None)
    except InputError:
        return np.full(len(column), UNSEEN)
    return np.where(np.isnan(values), np.nan, np.where(values == usual, 0, UNSEEN))


def _is_void(column: Column) -> NDArray[np.bool_]:
    """Marks such as `NA` and `?` are no values either."""
    values, codes = column.distinct
    return np.array([*map(is_void, values), True])[codes]
