"""Naming the columns of a grid's body, and dropping its rows that are not data: blanks, notes and totals."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base.columns import list_some, quote
from fivefold.data.formats.header import NOTE, Row, column_names, filled, is_value
from fivefold.data.formats.source import Request, counted
from fivefold.data.formats.totals import total_rows

_TAIL_ROWS = 60


def table_of(body: pl.DataFrame, header: Row | None, request: Request) -> tuple[pl.DataFrame, NDArray[np.bool_]]:
    """The table, under its names; and which rows of `body` it kept. The body's own names are its positions."""
    keep = np.ones(body.height, bool)
    if not request.options.keep_rows and body.height:
        keep = _data_rows(body, header, request)
        body = body if keep.all() else body.filter(keep)
    given = [name.strip() for name in header or []] + [""] * body.width
    empty = [not name and column.null_count() == len(column) for name, column in zip(given, body, strict=False)]
    if header is None:  # only a margin: a gap between two columns is a column
        first, last = (empty.index(False), len(empty) - empty[::-1].index(False)) if False in empty else (0, 0)
        empty = [not first <= position < last and body.width != len(request.known) for position in range(body.width)]
    columns = [column for column, drop in zip(body, empty, strict=True) if not drop]
    given = [name for name, drop in zip(given, empty, strict=False) if not drop]
    names = column_names(None if header is None else given, len(columns), request)
    if header is not None and (renamed := [new for new, old in zip(names, given, strict=True) if new != old]):
        request.warn(f"{counted(len(renamed), 'empty or repeated name')} became {list_some(renamed)}")
    table = pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
    return table, keep


def _data_rows(body: pl.DataFrame, header: Row | None, request: Request) -> NDArray[np.bool_]:
    blank = _blank_rows(body)
    notes = _notes(body, blank) & request.has_foot
    if body.width == 1:  # there, a blank line between rows is a missing value
        blank &= np.logical_and.accumulate((blank | notes)[::-1])[::-1] & request.has_foot
    repeats = _repeats(body, header)
    keep = ~(blank | notes | repeats)
    totals = total_rows(body, header, keep, request)
    parts = []
    for rows, noun in ((blank, "blank row"), (repeats, "repeated header"), (totals, "total row"), (notes, "note")):
        if rows.any():
            example = "" if rows is blank else f" ({quote(_label(_row(body, int(rows.argmax()))))})"
            parts.append(counted(int(rows.sum()), noun) + example)
    if parts:
        request.warn(f"dropped {', '.join(parts)}; --keep-rows keeps such rows")
    return keep & ~totals


def _row(body: pl.DataFrame, index: int) -> Row:
    return ["" if cell is None else str(cell) for cell in body.row(index)]


def _label(row: Row) -> str:
    return next((cell.strip() for cell in row if cell.strip()), "")


def _blank_rows(body: pl.DataFrame) -> NDArray[np.bool_]:
    rows = None  # those still in question
    for column in sorted(body, key=lambda column: (column.dtype == pl.String, column.null_count())):
        cells = column if rows is None else column.gather(rows)
        empty = cells.is_null() if cells.dtype != pl.String else cells.str.strip_chars().fill_null("") == ""
        rows = empty.arg_true() if rows is None else rows.filter(empty)
        if not len(rows):
            break
    blank = np.zeros(body.height, bool)
    blank[[] if rows is None else rows.to_numpy()] = True
    return blank


def _repeats(body: pl.DataFrame, header: Row | None) -> NDArray[np.bool_]:
    """The header again, where files were joined end to end."""
    named = [(column, name.strip()) for column, name in zip(body, header or [], strict=False) if name.strip()]
    same = np.full(body.height, len(named) > 1 and all(column.dtype == pl.String for column, _ in named))
    for column, name in reversed(named):
        if not same.any():
            break
        same &= (column.str.strip_chars(" \ufeff") == name).fill_null(False).to_numpy()
    return same


def _notes(body: pl.DataFrame, blank: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Lone cells at the foot, from the first that follows a gap, reads as a note, or is unlike its column."""
    notes = np.zeros(body.height, bool)
    foot = body.height
    while foot > max(1, body.height - _TAIL_ROWS) and _is_thin(_row(body, foot - 1)):
        foot -= 1
    above = (
        [row for index in range(max(0, foot - 30), foot) if filled(row := _row(body, index))]
        if foot < body.height
        else []
    )
    for index in range(foot, body.height):
        row = _row(body, index)
        if not (label := _label(row)) or is_value(label):
            continue
        position = [cell.strip() for cell in row].index(label)
        column = [other[position] for other in above if other[position]]
        width = max(map(filled, above), default=0)
        wide = width > 1
        unlike = len(column) > 1 and (
            all(map(is_value, column)) or (width > 2 and len(label) > 20 + 2 * max(map(len, column)))
        )
        after_gap = blank[index - 1] and not blank[: foot - 1][-30:].any()
        if (NOTE.match(label) and (wide or blank[index - 1])) or (wide and position < 2 and (after_gap or unlike)):
            notes[index:] = ~blank[index:]
            break
    return notes


def _is_thin(row: Row) -> bool:
    return filled(row) <= 1 or (bool(NOTE.match(_label(row))) and (filled(row) < len(row) or _label(row)[-1] in ":："))
