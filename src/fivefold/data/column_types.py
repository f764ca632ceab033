"""Giving a type to columns read as text. A type is chosen for a whole column, and only if no cell is lost by it."""

import re

import numpy as np
import polars as pl

from fivefold.base.cells import MISSING_MARKS, as_number, as_text
from fivefold.base.columns import Column, quote
from fivefold.core.threads import parallel_map, usable_cores

# Digits that a number would not keep: a postcode's leading zero, or more than the 15 that a float holds.
CODE = r"^[+-]?(0\d+|\d{16,})$"
_DATE_FORMATS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M")
_DATE_OR_INTERVAL = r"\d\d?\.\d\d?\.\d{4}|\[.*,|\(.*(,.*\]|, )"
_DRESSED_NUMBER = re.compile(rf"(?!{_DATE_OR_INTERVAL})\W{{0,3}}\d[\d.,'’\s]*\W{{0,2}}[元万]?")


def type_columns(cells: pl.DataFrame) -> pl.DataFrame:
    # Nameless meanwhile, because polars takes a name such as `^a.*$` for a pattern.
    typed = parallel_map(
        lambda column: _typed(column.alias("")).alias(column.name), cells.get_columns(), usable_cores()
    )
    return pl.DataFrame(typed)


def _typed(cells: pl.Series) -> pl.Series:
    if (typed := _as_numbers(cells)) is not None:  # plain numbers need no tidying
        return typed
    for part in (cells.head(100), cells):  # the first cells are enough to rule out most text
        tidy = _tidied(part)
        typed = _as_numbers(tidy)
        typed = _as_dates(tidy) if typed is None else typed
        if typed is None and tidy.count():
            break
    return cells if typed is None else typed


def _tidied(cells: pl.Series) -> pl.Series:
    cell = pl.first().str.strip_chars()
    return cells.to_frame().select(pl.when(~cell.str.to_lowercase().is_in(MISSING_MARKS)).then(cell)).to_series()


def _as_numbers(cells: pl.Series) -> pl.Series | None:
    """Casts and NumPy where they will do: each polars expression has a fixed cost, which a wide table multiplies."""
    numbers = cells.cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    if not np.isnan(values).sum() == cells.null_count() < len(cells):
        return None
    if (np.floor(values) < values).any():
        return numbers
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count():
        return None if cells.str.contains(CODE).any() else whole
    return numbers if cells.str.contains(r"[^\d+-]").any() else None  # digits alone: too many for 64 bits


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
