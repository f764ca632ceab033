"""Rows for a trained model. Text stays as written until the model asks a column for numbers or dates."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import CellValueError, Column, Distinct, Table, list_some, quote
from fivefold.data.ambiguity import Judge
from fivefold.data.column_types import (
    distinct_text,
    doubtful_cell,
    first_cells,
    holds_true_fractions,
    on_distinct,
    readings_of,
    text_of,
)
from fivefold.data.date_formats import first_non_date, read_dates, read_iso
from fivefold.data.durations import first_non_duration, read_durations
from fivefold.data.formats.source import Source
from fivefold.data.measures import as_plain_numbers
from fivefold.data.number_formats import first_misfit, is_beyond_doubt, read_numbers, read_plain
from fivefold.data.options import ReadOptions
from fivefold.data.spelling import Reading, Spelling, Spellings, tidied
from fivefold.data.strays import about_strays, misfits

_ANSWERS = cells.Matcher([False, True])


def spelt_table(source: Source, spellings: Spellings, options: ReadOptions, warn: Callable[[str], None]) -> Table:
    table = Table.of(source.table)
    if any(isinstance(column, _SpeltColumn) for column in table.columns):
        return table
    inputs = [name for name, spelling in spellings.items() if not (spelling or {}).get("target")]
    if not table.named and len(table.columns) == len(inputs):  # a bare matrix may hold the unused columns too
        table = table.named_as(inputs)
    stored = {name.strip(): spelling or {} for name, spelling in spellings.items()}

    def certain() -> Iterator[tuple[str, Spelling]]:
        for column in table.columns:
            is_text = stored.get(column.name.strip(), {}).get("type") == "text"
            text = None if is_text or column.name in source.exact else text_of(column)
            if text is not None and len(readings := readings_of(text)) == 1:
                yield column.name.strip(), readings[0].spelling

    judge = Judge(options, source.separator, certain, stored, warn)
    columns = [
        _SpeltColumn(column, source, judge) if column.stored_as in ("other", "category") else column
        for column in table.columns
    ]
    return Table(columns, table.n_rows, table.named)


class _SpeltColumn(Column):
    def __init__(self, column: Column, source: Source, judge: Judge) -> None:
        super().__init__(column.name, column.data)
        self._column, self._source, self._judge = column, source, judge
        self._stored = judge.stored.get(column.name.strip(), {})
        self._is_duration = bool(self._stored.get("duration"))

    @property
    def stored_as(self) -> Literal["number", "date", "category", "other"]:
        return self._column.stored_as

    def _floats(self) -> NDArray[np.float64]:
        return self._column._floats()

    @cached_property
    def distinct(self) -> Distinct:
        return super().distinct if self._stored.get("type") == "truth" else self._column.distinct

    def _factorize(self) -> tuple[list[Any], NDArray[np.intp]]:
        """As in training: any spelling of yes or no is a truth, and a mark such as `?` is missing."""
        values, codes = self._column.distinct
        answers = (_ANSWERS.code(value) for value in values)
        return [
            bool(answer) if answer is not None else None if cells.is_void(value) else value
            for value, answer in zip(values, answers, strict=True)
        ], codes

    def numbers(self) -> NDArray[np.float64]:
        return self._numbers

    def seconds(self) -> NDArray[np.float64]:
        return self._seconds

    @cached_property
    def _text(self) -> pl.Series:
        is_text = isinstance(self.data, pl.Series) and self.data.dtype == pl.String
        text = self.data if is_text else distinct_text(self).gather(self.distinct.codes)
        if measure := self._stored.get("measure"):
            text = as_plain_numbers(text, str(measure))
        kind = "date" if self._stored.get("type") == "date" else "number"
        if self._stored.get("strays") and (strays := misfits(text, "duration" if self._is_duration else kind)).any():
            self._judge.warn(about_strays(self.name, text, strays, kind))
            return text.set(strays, None)
        return text

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        if self._stored.get("type") == "truth":
            return self._answers()
        if not isinstance(self.data, pl.Series) and all(map(is_beyond_doubt, self.distinct.values)):
            return self._column.numbers()
        text = self._text
        readings = read_plain(text, first_cells(text)) or on_distinct(text, self._read_numbers)
        if not readings:
            if not tidied(text).count():
                return np.full(len(self), np.nan)
            if all(cells.is_void(value) or _ANSWERS.code(value) is not None for value in self.distinct.values):
                return self._column.numbers()
            if self._is_duration and (row := first_non_duration(tidied(text))) is not None:
                raise self._refusal(row, "a duration such as 1:41:32", read_durations)
            raise self._refusal(first_misfit(tidied(text)) or 0, "a number", read_numbers)
        chosen = self._choose(readings[:1] if holds_true_fractions(self._source, self) else readings)
        numbers = chosen.values.cast(pl.Float64).to_numpy()
        if self._stored.get("percent") and self.name in self._source.exact and not (np.abs(numbers) > 1).any():
            self._judge.warn(f"column {self.name!r} holds fractions, but 12% was 12 in training; check its scale")
        return numbers

    def _read_numbers(self, tidy: pl.Series) -> list[Reading]:
        """Durations suit any column of numbers, since `read_table` may have turned them into seconds for training."""
        has_short = bool(self._stored.get("has_short"))
        return read_numbers(tidy, wanted=True) or read_durations(tidy, has_short=has_short, wanted=self._is_duration)

    @cached_property
    def _seconds(self) -> NDArray[np.float64]:
        text = self._text
        readings = read_iso(text, first_cells(text)) or on_distinct(text, partial(read_dates, wanted=True))
        if readings:
            return Table.of(self._choose(readings).values.to_frame()).columns[0].seconds()
        if not tidied(text).count():
            return np.full(len(self), np.nan)
        try:
            return self._column.seconds()  # times of day and durations
        except CellValueError:
            row = first_non_date(tidied(text))
            raise self._refusal(row, "a date such as 2024-01-31", read_dates) from None

    def _choose(self, readings: list[Reading]) -> Reading:
        return self._judge.choose(self.name.strip(), partial(doubtful_cell, self, readings), readings)

    def _answers(self) -> NDArray[np.float64]:
        """Yes and no are categories to the user, so another word is a new category and not an error."""
        values, codes = self.distinct
        known = np.array([*map(_ANSWERS.code, values), None], np.float64)
        new = [code for code in np.flatnonzero(np.isnan(known[:-1])) if not cells.is_void(values[code])]
        if new:
            self._judge.warn(
                f"column {self.name!r}: {np.isin(codes, new).sum():,} of {len(self):,} rows hold values not seen in "
                f"training ({list_some(sorted(cells.as_text(values[code]) for code in new), 3)}); they count as missing"
            )
        return known[codes]

    def _refusal(self, row: int, wanted: str, read: Callable[..., list[Reading]]) -> CellValueError:
        fault = f"column {self.name!r}, row {row + 1}: {quote(self._text[row])} is not {wanted}"
        if read(tidied(self._text[row : row + 1]), wanted=True):
            fault += " in the format of the other rows"
        return CellValueError(fault, "correct the cell or leave it empty")
