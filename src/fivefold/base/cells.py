"""What one cell means: whether it is missing, its number, its text, and which known category it is."""

import datetime
import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np

# Missing among numbers only: among words, `NA` may be Namibia and `none` an answer.
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING_MARKS = frozenset({"", "na", "n/a", "<na>", "nan", "null", "none", "?", "-", "--", ".", *_SPREADSHEET_ERRORS})
NO_VALUE_WORDS = MISSING_MARKS | {
    *("n.a.", "n.a", "#na", "n/d", "n.d.", "nat", "nil", "missing", "(null)", "(blank)", "\\n"),
    *("0000-00-00", "0000-00-00 00:00:00"),  # MySQL's
    *("无", "暂无", "空", "空值", "缺失", "无数据", "暂无数据", "暂无信息", "未填写"),
}
YES_AND_NO = (("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("是", "否"))
TRUTH_VALUES = {word: word == pair[0] for pair in YES_AND_NO for word in pair}

_NUMBER = re.compile(r"[+-]?((\d++\.?\d*+|\.\d++)(e[+-]?\d{1,6})?|inf|infinity)", re.ASCII)
_EPOCH = datetime.datetime(1970, 1, 1)
_NUMBER_TYPES = (numbers.Real, Decimal, np.bool_)
_DATE_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def is_number(value: Any) -> bool:
    return isinstance(value, _NUMBER_TYPES) and not is_date(value)


def is_date(value: Any) -> bool:
    return isinstance(value, _DATE_TYPES)


def is_missing(value: Any) -> bool:
    """Blank text is missing too, since a CSV file cannot tell it from no value."""
    if isinstance(value, str):
        return not value.strip()
    # pandas' NA is known by name, so that pandas need not be installed. NaN and NaT differ from themselves.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def is_missing_mark(text: str) -> bool:
    """Whether text, among numbers or dates, stands for no value: a usual word, or no letter or digit at all."""
    return text.strip().lower() in NO_VALUE_WORDS or not any(map(str.isalnum, text))


def as_text(value: Any) -> str:
    """A cell as a CSV file would hold it; 3.0 is `3`, because a null turns a column of integers into floats."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < 2**53:
        return str(int(value))
    return str(value)


def display_width(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def as_number(value: Any) -> float | None:
    """The cell's number, NaN if it is missing, or None if it is a word."""
    if is_number(value):
        return float(value)
    word = as_text(value).strip().lower()
    if is_missing_mark(word):
        return math.nan
    if word in TRUTH_VALUES:
        return float(TRUTH_VALUES[word])
    return float(word) if _NUMBER.fullmatch(word) else None


def is_void(value: Any) -> bool:
    """Whether the cell, among numbers, would be missing or infinite."""
    number = as_number(value)
    return number is not None and not math.isfinite(number)


def as_seconds(value: Any) -> float | None:
    """Seconds since 1970-01-01 UTC for a date, since midnight for a time, and a duration's length; else None."""
    if isinstance(value, str):
        if is_missing_mark(value):
            return math.nan
        try:
            value = (datetime.time if value.strip()[2:3] == ":" else datetime.datetime).fromisoformat(value.strip())
        except ValueError:
            return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(array_as_seconds(np.asarray(value)))
    if isinstance(value, datetime.datetime):
        return value.timestamp() if value.tzinfo else (value - _EPOCH).total_seconds()
    if isinstance(value, datetime.date):
        return (value - _EPOCH.date()).total_seconds()
    if isinstance(value, datetime.time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    return value.total_seconds() if isinstance(value, datetime.timedelta) else None


def array_as_seconds(array: np.ndarray) -> np.ndarray:
    """`as_seconds` for a datetime64 or timedelta64 array, to the microsecond."""
    ticks = array.astype(f"{array.dtype.char}8[us]")
    return np.where(np.isnat(ticks), np.nan, ticks.astype(np.int64) / 1e6)


class Matcher:
    """Finds a value among known categories: as written, or else loosely when only one category fits.

    Loosely means apart from case, outer spaces, full-width forms and the spelling of a number, so `YES ` is `yes`, and
    the integer 1234 is the postcode `01234`. Where the categories hold a yes and a no, any spelling of those fits.
    """

    def __init__(self, levels: Sequence[Any]) -> None:
        self._levels = levels
        self._exact = {as_text(level): code for code, level in enumerate(levels)}

    def code(self, value: Any) -> int | None:
        text = as_text(value)
        if text in self._exact:
            return self._exact[text]
        key = _loose_key(text)
        return self._loose[key] if key in self._loose else self._answers.get(_TRUTH_OF_KEY.get(key))

    @cached_property
    def _loose(self) -> dict[Any, int | None]:
        return _sole_codes(_loose_key(as_text(level)) for level in self._levels)

    @cached_property
    def _answers(self) -> dict[Any, int | None]:
        """The codes of yes and no. Beside other categories, `F` or `1` is more likely a grade than an answer."""
        keys = [_loose_key(as_text(level)) for level in self._levels]
        if len(keys) > 2:
            keys = [key if isinstance(key, str) and key not in ("t", "f") else None for key in keys]
        codes = _sole_codes(map(_TRUTH_OF_KEY.get, keys))
        return {truth: codes[truth] for truth in (True, False)} if True in codes and False in codes else {}


_TRUTH_OF_KEY: dict[Any, bool] = {**TRUTH_VALUES, Decimal(1): True, Decimal(0): False}


def _sole_codes(keys: Iterable[Any]) -> dict[Any, int | None]:
    """Each key's position, or None if it has several."""
    codes: dict[Any, int | None] = {}
    for code, key in enumerate(keys):
        codes[key] = None if key in codes else code
    return codes


def _loose_key(text: str) -> Any:
    word = unicodedata.normalize("NFKC", text).strip().casefold()
    try:
        return Decimal(word) if _NUMBER.fullmatch(word) else word  # exact, unlike a float, for long ids
    except InvalidOperation:
        return word
