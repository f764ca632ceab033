"""What a column is to a learner: a number, a category, or something that it cannot use as it stands."""

import re
from typing import Literal

import numpy as np

from fivefold.base import cells
from fivefold.base.columns import CellTypeError, Column
from fivefold.data.column_types import CODE

Role = Literal["number", "category", "text", "date", "id", "constant", "empty", "nested"]

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|index|row_?number)|unnamed: 0|__index_level_0__)|.*[a-z](Id|ID)|.*[编序学工]号"
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([ T]\d.*)?"
)
_FEWEST_IDS = 10  # among fewer rows, any column may happen not to repeat
_MOST_PLAIN_CODES = 20


def role_of(column: Column) -> Role:
    try:
        kind = column.kind
    except CellTypeError:
        return "nested"
    if kind == "empty" or kind == "date":
        return kind
    return _role_of_numbers(column) if kind == "number" else _role_of_words(column)


def _role_of_numbers(column: Column) -> Role:
    numbers = column.numbers()
    finite = numbers[np.isfinite(numbers)]
    if not len(finite):
        return "empty"
    if len(finite) == len(numbers) and finite.min() == finite.max():
        return "constant"
    # Whole numbers that never repeat may as well be prices or years, so the name must say that they are ids.
    named_as_id = _ID_NAME.fullmatch(column.name.strip()) and len(finite) >= _FEWEST_IDS
    return "id" if named_as_id and (finite % 1 == 0).all() and len(np.unique(finite)) == len(finite) else "number"


def _role_of_words(column: Column) -> Role:
    values, codes = column.distinct
    present = np.count_nonzero(codes >= 0)
    if len(values) == 1 and present == len(codes):
        return "constant"
    sample = [cells.as_text(value).strip() for value in values[:: 1 + len(values) // 200]]
    if sum(bool(_DATE.fullmatch(text)) for text in sample) > 0.9 * len(sample):
        return "date"
    if holds_numbers(column):
        return "number"
    if len(values) < _FEWEST_IDS or len(values) <= present / 2:
        return "category"
    if (
        np.mean([len(text.encode(errors="replace")) >= 20 and (" " in text or not text.isascii()) for text in sample])
        > 0.5
    ):
        return "text"
    return "id" if len(values) > 0.9 * present else "category"


def _numbers_in_text(column: Column) -> list[float] | None:
    """The distinct cells of a text column as numbers, NaN for a missing mark; None if any is a word."""
    if column.stored_as != "other":
        return None
    numbers = []
    for value in column.distinct.values:
        if (number := cells.as_number(value)) is None:
            return None
        numbers.append(number)
    return numbers


def _holds_codes(column: Column) -> bool:
    return any(re.match(CODE, cells.as_text(value).strip()) for value in column.distinct.values)


def holds_numbers(column: Column) -> bool:
    """Whether a frame holds numbers as text, as one `?` makes pandas do. Whole numbers alone may be meant as codes."""
    numbers = _numbers_in_text(column) or []
    if any(number % 1 > 0 for number in numbers):
        return True
    return 0 < int(np.isnan(numbers).sum()) < len(numbers) and not _holds_codes(column)


def doubtful_codes(column: Column) -> str | None:
    """If a column of categories could as well be amounts, say so."""
    if len(_numbers_in_text(column) or []) <= _MOST_PLAIN_CODES or _holds_codes(column):
        return None
    return (
        f"column {column.name!r} holds whole numbers as text, so they count as labels; convert it if they are amounts"
    )


def counts_the_rows(column: Column) -> bool:
    numbers = column.numbers()
    return len(numbers) >= _FEWEST_IDS and numbers[0] in (0, 1) and bool((numbers[1:] == numbers[:-1] + 1).all())
