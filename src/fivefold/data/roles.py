"""What a column is to a learner: a number, a category, text, a date, or something that it cannot use."""

import re
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import CellTypeError, Column
from fivefold.data.column_types import spoilt_numbers
from fivefold.data.counters import FEWEST_IDS, LEAST_DISTINCT, named_as_id, numbers_are_ids
from fivefold.data.number_formats import CODE
from fivefold.data.sampling import part_of, some_rows

Role = Literal["number", "category", "text", "date", "id", "constant", "empty", "nested"]

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([ T]\d.*)?"
)
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Chinese and Korean
# In those scripts a word is about two characters long.
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|(?<!\S)\W?[^\W\d_{_UNSPACED}]{{2,}}(?![\w-]*\d)|(?<!\S)[aI] ")
_WORDS_IN_A_SENTENCE = 5
_MOST_PLAIN_CODES = 20
_SAMPLE_ROWS = 20_000


def role_of(column: Column) -> Role:
    if column.stored_as == "number":
        return role_of_numbers(column, column.numbers())
    try:
        column = stand_in(column)
        kind = column.kind
    except CellTypeError:
        return "nested"
    if kind == "date":
        seconds = column.seconds()
        return "constant" if seconds.min() == seconds.max() else "date"
    if kind == "empty":
        return kind
    return role_of_numbers(column, column.numbers()) if kind == "number" else _role_of_words(column)


def stand_in(column: Column) -> Column:
    """A sample of a long column of text that hardly repeats, whose every value would be slow to list; else itself."""
    if len(column) <= 5 * _SAMPLE_ROWS or column.stored_as != "other":
        return column
    sample = part_of(column, some_rows(len(column), _SAMPLE_ROWS))
    values, codes = sample.distinct
    present = np.count_nonzero(codes >= 0)
    if present < _SAMPLE_ROWS / 2 or sample.kind != "category" or holds_numbers(sample):
        return column
    # Both rows of a pair must be drawn, so a sample's share of repeats is smaller by the share of rows drawn.
    repeats = (1 - len(values) / present) * len(column) / _SAMPLE_ROWS
    is_prose = len(values) > present / 2 and _mean_words(_some_texts(sample)) >= _WORDS_IN_A_SENTENCE
    return sample if repeats < 1 - LEAST_DISTINCT or is_prose else column


def role_of_numbers(column: Column, numbers: NDArray[np.float64]) -> Role:
    if not len(numbers):
        return "empty"
    low, high = numbers.min(), numbers.max()
    if not -np.inf < low <= high < np.inf:
        numbers = numbers[np.isfinite(numbers)]
        if not len(numbers):
            return "empty"
        low, high = numbers.min(), numbers.max()
    elif low == high:
        return "constant"
    if low in (0, 1) and high in (0, 1) and _holds_truths(column):
        return "category"
    return "id" if high >= low + FEWEST_IDS - 1 and numbers_are_ids(column.name, numbers) else "number"


def _holds_truths(column: Column) -> bool:
    if column.stored_as == "number":
        return str(column.data.dtype).lower().startswith("bool")
    return all(isinstance(value, bool | np.bool_) for value in column.distinct.values)


def _role_of_words(column: Column) -> Role:
    values, codes = column.distinct
    counts = np.bincount(codes + 1)[1:]
    present = counts.sum()
    if len(values) == 1 and present == len(codes):
        return "constant"
    if holds_numbers(column) and not any(
        cells.as_text(value).strip().lower() in cells.TRUTH_VALUES for value in values
    ):
        return "number"
    texts = _some_texts(column)
    dated = _look_like_dates(texts)
    if dated and all(cells.as_seconds(value) is not None for value in values):
        return "date"
    if len(values) < FEWEST_IDS:
        return "category"
    novelty = np.count_nonzero(counts == 1) / present  # the chance that the next row's value is new (Good, 1953)
    if not dated and _mean_words(texts) >= _WORDS_IN_A_SENTENCE:
        return "text" if novelty > 0.1 or len(values) > 200 else "category"
    if len(values) > LEAST_DISTINCT * present:
        if named_as_id(column.name):
            return "id"
        return "text" if dated or _are_words(texts) or spoilt_numbers(column) else "id"
    return "text" if novelty > 1 / 3 and not dated and _are_words(texts) else "category"


def _some_texts(column: Column) -> list[str]:
    values = column.distinct.values
    return [cells.as_text(value)[:500].strip() for value in values[:: 1 + len(values) // 200]]


def _mean_words(texts: list[str]) -> float:
    return sum(len(_WORD.findall(text)) for text in texts) / len(texts)


def _are_words(texts: list[str]) -> bool:
    """Whether short texts are names or phrases, whose parts mean something, and not codes."""
    if len({re.sub(r"\d+", "", text) for text in texts}) <= max(1, len(texts) / 10):  # `user 17`, `订单17`
        return False
    if _mean_words(texts) >= 1.5:
        return True
    joined = "".join(texts).lower()
    letters = [character for character in joined if character.isalpha()]
    # Vowels are 23% of random Latin letters, and about 40% of those in words.
    spoken = sum(letter in "aeiouy" or not letter.isascii() for letter in letters)
    return len(letters) > 0.6 * len(joined) and spoken > 0.3 * len(letters)


def _look_like_dates(texts: list[str]) -> bool:
    return sum(bool(_DATE.fullmatch(text)) for text in texts) > 0.7 * len(texts)


def spoilt_dates(column: Column) -> bool:
    """Whether a column that is not read as dates looks meant as them."""
    return _look_like_dates(_some_texts(column))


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
