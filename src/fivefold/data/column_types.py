"""Giving a type to columns read as text. A type is chosen for a whole column, and only if no cell is lost by it."""

import re

import polars as pl

from fivefold.base.cells import MISSING_MARKS, as_number, as_text
from fivefold.base.columns import Column, quote
from fivefold.core.threads import parallel_map, usable_cores

# Digits that a number would not keep: a postcode's leading zero, or more than the 15 that a float holds.
_CODE = r"^[+-]?(0\d+|\d{16,})$"
_DATE_FORMATS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M")
_DRESSED_NUMBER = re.compile(r"(?!\d\d?\.\d\d?\.\d{4})\W{0,3}\d[\d.,'’\s]*\W{0,2}[元万]?")


def type_columns(cells: pl.DataFrame) -> pl.DataFrame:
    # Nameless meanwhile, because polars takes a name such as `^a.*$` for a pattern.
    typed = parallel_map(
        lambda column: _typed(column.alias("")).alias(column.name), cells.get_columns(), usable_cores()
    )
    return pl.DataFrame(typed)


def _typed(cells: pl.Series) -> pl.Series:
    # The first cells are enough to rule out most text, and plain numbers need no tidying.
    first = _tidied(cells.head(100))
    if first.count() and _as_numbers(first) is None and _as_dates(first) is None:
        return cells
    if (typed := _as_numbers(cells)) is not None:
        return typed
    tidy = _tidied(cells)
    typed = _as_numbers(tidy)
    typed = _as_dates(tidy) if typed is None else typed
    return cells if typed is None else typed


def _tidied(cells: pl.Series) -> pl.Series:
    cell = pl.first().str.strip_chars()
    return cells.to_frame().select(pl.when(~cell.str.to_lowercase().is_in(MISSING_MARKS)).then(cell)).to_series()


def _as_numbers(cells: pl.Series) -> pl.Series | None:
    if not cells.count():
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.count() < cells.count():
        return None
    if not (numbers == numbers.floor()).all() or cells.str.contains(r"[^\d+-]").any():
        numbers = numbers.fill_nan(None)
        if not numbers.count():
            return None
        # `nan` among whole numbers is a missing mark like any other, and must not turn them into floats.
        return numbers if numbers.count() == cells.count() else _as_numbers(cells.clone().set(numbers.is_null(), None))
    return None if cells.str.contains(_CODE).any() else numbers.cast(pl.Int64)


def _as_dates(cells: pl.Series) -> pl.Series | None:
    """ISO dates only: in other spellings the order of day and month is a guess."""
    if not cells.count() or not cells.str.contains(r"^\d{4}-\d\d-\d\d").all():
        return None
    dates = cells.str.to_date("%Y-%m-%d", strict=False)
    for pattern in _DATE_FORMATS:
        if dates.count() < cells.count():
            dates = cells.str.to_datetime(pattern, time_unit="us", strict=False)
    return dates if dates.count() == cells.count() else None


def spoilt_numbers(column: Column) -> str | None:
    """If a column of text looks meant as numbers, say which cell stands in the way."""
    values, codes = column.distinct
    rows = codes[codes >= 0]
    sample = [as_text(values[code]).strip() for code in rows[:: 1 + len(rows) // 200]]
    sample = [text for text in sample if text.lower() not in MISSING_MARKS]
    if not sample or sum(bool(_DRESSED_NUMBER.fullmatch(text)) for text in sample) < 0.8 * len(sample):
        return None
    for row, code in enumerate(codes, 1):
        if code >= 0 and as_number(values[code]) is None:
            return (
                f"column {column.name!r} looks like numbers but is read as text, because row {row} holds "
                f"{quote(values[code])}; write numbers plainly, like -1234.5, and leave unknown cells empty"
            )
    return None
