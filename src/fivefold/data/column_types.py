"""Giving a type to columns of text. A format is chosen for a whole column, and no cell is lost by it in silence."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from fivefold.base import cells as cell
from fivefold.base.columns import CellTypeError, Column, Table, quote
from fivefold.core.threads import parallel_map, usable_cores
from fivefold.data.ambiguity import Judge
from fivefold.data.date_formats import DATE_LIKE, read_dates, read_iso
from fivefold.data.durations import DURATION, TIME_OF_DAY, read_durations
from fivefold.data.formats.source import Source
from fivefold.data.measures import as_plain_numbers, measure_of, measure_spelling
from fivefold.data.number_formats import CODE, DRESSED, first_misfit, number_spelling, read_numbers, read_plain
from fivefold.data.options import ReadOptions
from fivefold.data.spelling import Reading, Spelling, Spellings, read_truths, read_two_answers, tidied
from fivefold.data.strays import about_strays, few_strays

_DATE_OR_INTERVAL = r"\d\d?\.\d\d?\.(\d{4}|\d\d$)|\[.*,|\(.*(,.*\]|, )"
_DRESSED_NUMBER = re.compile(rf"(?!{_DATE_OR_INTERVAL})\W{{0,3}}\d[\d.,'’\s]*\W{{0,2}}[万亿]?元?")


def type_columns(
    source: Source,
    options: ReadOptions,
    warn: Callable[[str], None],
    *,
    target: str | list[str] | None,
    as_written: Collection[str],
    lossless: bool,
) -> tuple[Table, Spellings]:
    """The table with its text read as numbers, dates and truths; and how each column was written."""
    table = Table.of(source.table)
    untouched = {name.strip() for name in as_written}
    targets = {name.strip() for name in ([target] if isinstance(target, str) else target or [])}
    remarks: dict[str, str] = {}

    def despite_strays(name: str, text: pl.Series, is_target: bool) -> list[Reading]:
        readings = readings_of(text)
        if not (readings or lossless or is_target) and (strays := few_strays(text)) is not None:
            readings = [Reading(r.values, r.spelling | {"strays": True}) for r in readings_of(text.set(strays, None))]
            if readings:
                remarks[name] = about_strays(name, text, strays, readings[0].spelling["type"])
        return readings

    def candidates(column: Column) -> list[Reading]:
        if column.name.strip() in untouched or (text := text_of(column)) is None:
            return []
        is_target = column.name.strip() in targets
        readings = despite_strays(column.name, text, is_target)
        if not (readings or lossless) and (measure := measure_of(text, is_target=is_target)):
            amounts = despite_strays(column.name, as_plain_numbers(text, measure), is_target)
            readings = [Reading(r.values, r.spelling | measure_spelling(measure)) for r in amounts]
        if not readings or (lossless and readings[0].spelling.get("duration") and text.str.contains(TIME_OF_DAY).all()):
            return []
        if readings[0].spelling["type"] == "truth":
            return [] if is_target or _has_a_word_for_no(text, readings[0].values) else readings
        if source.is_declared_text(column.name) and text.str.contains(r"^\s*([+-]?[0-9]+)?\s*$").all():
            return []  # whole numbers that were stored as text may be meant as labels
        return readings[:1] if holds_true_fractions(source, column) else readings

    found = parallel_map(candidates, table.columns, usable_cores())

    def certain() -> list[tuple[str, Spelling]]:
        pairs = zip(table.columns, found, strict=True)
        spellings = [(c.name, r[0].spelling) for c, r in pairs if len(r) == 1 and c.name not in source.exact]
        return spellings + [(name, {"decimal": "."}) for name in source.parsed]

    judge = Judge(options, source.separator, certain, {}, warn)
    columns, spellings = [], Spellings()
    for column, readings in zip(table.columns, found, strict=True):
        if readings:
            values, spelling = judge.choose(column.name, partial(doubtful_cell, column, readings), readings)
            column = Table.of(values.alias(column.name).to_frame()).columns[0]
            column.remark = remarks.get(column.name)
        else:
            spelling = _spelling_of_type(column)
        columns.append(column)
        spellings[column.name] = spelling | ({"target": True} if column.name.strip() in targets else {})
    return Table(columns, table.n_rows, table.named), spellings


def _has_a_word_for_no(text: pl.Series, truths: pl.Series) -> bool:
    """Beside `yes` alone, `none` or `-` is the other answer; and `无` or `None` is an answer beside both."""
    if truths.null_count() == text.null_count():
        return False
    marks = {mark.strip().lower() for mark in text.filter(truths.is_null()).drop_nulls().unique()} - {""}
    return bool(marks & {"none", "nil", "无"} or (marks and truths.drop_nulls().n_unique() < 2))


def first_cells(cells: pl.Series) -> list[str]:
    return (cells.drop_nulls() if cells.has_nulls() else cells).head(30).to_list()


def readings_of(cells: pl.Series) -> list[Reading]:
    first = first_cells(cells)
    if not first:
        return []
    if readings := read_plain(cells, first) or read_iso(cells, first) or read_two_answers(cells, first):
        return readings
    if any(re.match(CODE, text) for text in first) and cells.cast(pl.Int128, strict=False).count() == cells.count():
        return []
    # The first cells are enough to rule out most text.
    words = [text.strip().lower() for text in first if not cell.is_missing_mark(text)]
    if any(word.isalpha() and word not in cell.TRUTH_VALUES and "inf" not in word for word in words):
        return []
    start = tidied(pl.Series(first))
    is_value = start.str.contains(DRESSED) | start.str.contains(DATE_LIKE) | start.str.contains(DURATION)
    if not (is_value | start.is_in(list(cell.TRUTH_VALUES))).all():
        return []
    return on_distinct(cells, _read_tidy)


def _read_tidy(tidy: pl.Series) -> list[Reading]:
    numbers = read_plain(tidy, first_cells(tidy)) or read_numbers(tidy)
    return numbers or read_dates(tidy) or read_durations(tidy) or read_truths(tidy)


def on_distinct(cells: pl.Series, read: Callable[[pl.Series], list[Reading]]) -> list[Reading]:
    """Read each distinct cell once, where that saves work."""
    if len(cells) < 5000 or cells.head(5000).n_unique() > 2500:
        return read(tidied(cells))
    distinct = cells.drop_nulls().unique()
    codes = cells.cast(pl.Enum(distinct)).to_physical()
    return [Reading(values.gather(codes), spelling) for values, spelling in read(tidied(distinct))]


def text_of(column: Column) -> pl.Series | None:
    """The cells of a column that holds some text and is not declared categorical."""
    if isinstance(column.data, pl.Series) and column.data.dtype != pl.Object:
        return column.data if column.data.dtype == pl.String else None
    try:
        if column.stored_as != "other" or not any(isinstance(value, str) for value in column.distinct.values):
            return None
    except CellTypeError:
        return None
    return distinct_text(column).gather(column.distinct.codes)


def distinct_text(column: Column) -> pl.Series:
    """The distinct cells, then a null for the code -1."""
    texts = (cell.as_text(value).encode(errors="replace").decode() for value in column.distinct.values)
    return pl.Series([*texts, None], dtype=pl.String)


def holds_true_fractions(source: Source, column: Column) -> bool:
    """A number that was stored as one, beside text, settles that the point is a decimal point."""
    if isinstance(column.data, pl.Series):
        return column.name in source.exact
    return any(isinstance(value, float) and value % 1 > 0 for value in column.distinct.values)


def doubtful_cell(column: Column, readings: list[Reading]) -> str:
    values, codes = column.distinct
    return cell.as_text(values[codes[(readings[0].values != readings[1].values).arg_max() or 0]])


def _spelling_of_type(column: Column) -> Spelling:
    kind: str = column.stored_as
    if kind == "other" and not isinstance(column.data, pl.Series):
        with suppress(CellTypeError):
            kind = column.kind
    if kind != "number":
        return {"type": "date" if kind == "date" else "text"}
    if str(column.data.dtype).lower().startswith("bool"):
        return {"type": "truth"}
    numbers = column.numbers()
    whole = not any((np.floor(part) < part).any() for part in (numbers[:100], numbers))
    return number_spelling(None, "", whole=True) if whole else number_spelling(".", ".", whole=False)


def spoilt_numbers(column: Column) -> str | None:
    """If a column of text looks meant as numbers, say which cell stands in the way."""
    if isinstance(column.data, pl.Series):
        present = column.data.drop_nulls()
        spread = present.gather_every(1 + len(present) // 200).to_list()
    else:
        values, codes = column.distinct
        rows = codes[codes >= 0]
        spread = [values[code] for code in rows[:: 1 + len(rows) // 200]]
    sample = [text.strip() for text in map(cell.as_text, spread) if not cell.is_missing_mark(text)]
    if not sample or sum(bool(_DRESSED_NUMBER.fullmatch(text)) for text in sample) < 0.8 * len(sample):
        return None
    is_text = isinstance(column.data, pl.Series) and column.data.dtype == pl.String
    text = column.data if is_text else distinct_text(column).gather(column.distinct.codes)
    if text.cast(pl.Float64, strict=False).count() == text.count():
        return None  # codes
    if (row := first_misfit(tidied(text))) is None:
        return None
    return (
        f"column {column.name!r} looks like numbers but is read as text, because row {row + 1} holds "
        f"{quote(text[row])}; write its numbers in one way, like -1234.5, and leave unknown cells empty"
    )
