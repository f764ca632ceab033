"""Reading a column of text as numbers: decimal and thousands marks, currencies, percent signs, 万 and 亿."""

import re
from typing import Any

import polars as pl

from fivefold.base.cells import is_number
from fivefold.data.spelling import Reading, Spelling

# Digits that a number would not keep: a postcode's leading zero, or more than the 15 that a float holds.
CODE = r"^[+-]?(0\d+|\d{16,})$"
PLAIN = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", re.ASCII)
MAYBE_GROUPED = r"^[+-]?[1-9][0-9]{0,2}([.,][0-9]{3})?$"

_CURRENCY = r"(?:us|hk|nt|nz|ca|au|[acrs])?\p{Sc}|usd|eur|gbp|cny|rmb|jpy|chf|inr|cad|aud|hkd"
_SUFFIX = rf"{_CURRENCY}|[%‰]|[美欧日港]?元|kr\.?|zł"
_POWERS = {"千": 3, "万": 4, "百万": 6, "千万": 7, "亿": 8, "万亿": 12}
DRESSED = (
    rf"^(?P<lead>[+-]?)\s*(?:(?P<prefix>{_CURRENCY})\s*)?(?P<open>\(?)\s*(?P<inner>\p{{Sc}})?(?P<sign>[+-]?)\s*"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?\.?(?:e[+-]?[0-9]+)?|inf|infinity)"
    rf"\s*(?P<power>{'|'.join(_POWERS)})?\s*(?P<suffix>{_SUFFIX})?\s*(?P<close>[)-]?)$"
)
_GROUPS = r"[1-9][0-9]{0,2}(?: [0-9]{3})+|[1-9][0-9]{0,2}(?:['’][0-9]{3})+"
_DIGITS = {
    # India groups by twos above the thousands.
    ".": rf"^(?:(?:[0-9]*|{_GROUPS}|[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
    r"(?:\.[0-9]*)?(?:e[+-]?[0-9]+)?|inf|infinity)$",
    ",": rf"^(?:(?:[0-9]*|{_GROUPS}|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+)(?:,[0-9]+)?(?:e[+-]?[0-9]+)?|inf|infinity)$",
}
_SAME_CURRENCY = {"元": "¥", "rmb": "¥", "cny": "¥", "usd": "$", "us$": "$", "美元": "$", "eur": "€", "gbp": "£"}


def number_spelling(decimal: str | None, marks: str, *, whole: bool, percent: bool = False) -> Spelling:
    return {"type": "number", "decimal": decimal, "marks": marks, "whole": whole, "percent": percent}


def shows_a_point(cell: str) -> bool:
    """Whether a plain number's point cannot be a thousands mark."""
    return "." in cell and not re.match(MAYBE_GROUPED, cell)


def is_beyond_doubt(value: Any) -> bool:
    """Whether a cell is the same number in every format."""
    if isinstance(value, str):
        return bool(PLAIN.fullmatch(value)) and ("." not in value or shows_a_point(value))
    return is_number(value)


def read_plain(cells: pl.Series, first: list[str]) -> list[Reading]:
    """The quick way, for a column as a program writes it. `first` holds some of its cells."""
    if not first or not all(map(PLAIN.fullmatch, first)):
        return []
    if any(map(shows_a_point, first)):
        numbers = cells.cast(pl.Float64, strict=False)
        fits = numbers.null_count() == cells.null_count()
        return [Reading(numbers.fill_nan(None), number_spelling(".", ".", whole=False))] if fits else []
    numbers = cells.cast(pl.Int64, strict=False)
    if numbers.null_count() > cells.null_count():
        return []
    low, high = numbers.min(), numbers.max()
    assert isinstance(low, int) and isinstance(high, int)
    # Text that sorts before "1" starts with a sign or a zero; only that, and a huge number, can be a code.
    suspects = cells if max(high, -low) >= 10**15 else cells.filter((cells < "1") & (cells != "0"))
    return [] if suspects.str.contains(CODE).any() else [Reading(numbers, number_spelling(None, "", whole=True))]


def read_numbers(tidy: pl.Series, *, wanted: bool = False) -> list[Reading]:
    """The readings that fit every cell, the decimal point's first. If numbers are `wanted`, codes count as such."""
    if not tidy.count() or not tidy.str.contains(DRESSED).all():
        return []
    parts = _parts(tidy)
    digits = parts["digits"]
    if parts["odd"].any():
        return []
    marks = "".join(mark for mark in ".," if digits.str.contains(mark, literal=True).any())
    if not wanted and _are_labels(parts, marks):
        return []
    decimals = [mark for mark in _DIGITS if digits.str.contains(_DIGITS[mark]).all()]
    if len(decimals) == 2 and not marks:
        decimals = ["."]
    elif len(decimals) == 2:
        grouped = "," if marks == "." else "."
        # A writer of decimals who keeps the zeros of 1,200 would not write 856 without any.
        if digits.str.contains("[.,]..0$").any() and digits.str.contains("^[1-9][0-9]{0,2}$").any():
            decimals = [grouped] if marks == "," else decimals
        if parts["unit"].is_in(["$", "£", "¥"]).any() or parts["power"].count():
            decimals = ["."]
    readings = []
    for decimal in decimals:
        values = _values(parts, decimal, marks)
        percent = bool((parts["unit"] == "%").any())
        spelling = number_spelling(decimal if marks else None, marks, whole=values.dtype == pl.Int64, percent=percent)
        readings.append(Reading(values, spelling))
    return readings


def first_misfit(tidy: pl.Series) -> int | None:
    """The first row that breaks the format which most of the column follows."""
    parts = _parts(tidy)
    fits = max((parts["digits"].str.contains(pattern).fill_null(False) for pattern in _DIGITS.values()), key=_count)
    rows = (tidy.is_not_null() & (~fits | parts["odd"])).arg_true()
    return rows[0] if len(rows) else None


def _count(mask: pl.Series) -> float:
    return float(mask.sum())


def _parts(tidy: pl.Series) -> pl.DataFrame:
    """Each cell's `digits`, `power`, `unit`, whether it is `negative`, and whether it is the `odd` one out."""
    lead, sign, opening, close, digits, unit = map(pl.col, ("lead", "sign", "open", "close", "digits", "unit"))
    parts = tidy.str.extract_groups(DRESSED).struct.unnest()
    parts = parts.with_columns(unit=pl.coalesce("prefix", "inner", "suffix").replace(_SAME_CURRENCY))
    signs = (lead + sign + close).str.len_bytes()
    # Accountants put a loss in brackets, and some ledgers put the minus last; but `2-` is a grade.
    odd = (signs > 1) | ((opening == "(") != (close == ")")) | ((close == "-") & ~digits.str.contains("[.,]"))
    if parts["unit"].count():
        usual = parts["unit"].drop_nulls().mode().sort()[0]
        odd |= unit != usual
        if usual in "%‰":  # beside 12%, a bare 0.5 may mean either 50% or 0.5%
            bare = unit.is_null() & digits.str.contains("[1-9]")
            odd |= pl.when(bare.sum() > unit.count()).then(unit.is_not_null()).otherwise(bare)
    return parts.with_columns(negative=(lead == "-") | (sign == "-") | (close != ""), odd=odd.fill_null(False))


def _are_labels(parts: pl.DataFrame, marks: str) -> bool:
    """Postcodes and long ids, and items numbered (1), (2)."""
    digits = parts["digits"]
    if marks or parts["suffix"].count():
        return not parts["unit"].count() and bool(digits.str.contains(r"^0[0-9]+$").any()) and marks == ","
    return bool(digits.str.contains(CODE).any() or (not parts["unit"].count() and (parts["open"] == "(").all()))


def _values(parts: pl.DataFrame, decimal: str, marks: str) -> pl.Series:
    text = pl.col("digits").str.replace_all("[,'’ ]" if decimal == "." else "[.'’ ]", "").str.replace(",", ".")
    text = pl.when("negative").then("-" + text).otherwise(text)
    scaled = parts["power"].count() > 0
    if scaled:  # as an exponent, so that 1.1万 is exactly 11000
        text += pl.col("power").replace({word: f"e{power}" for word, power in _POWERS.items()}).fill_null("")
    plain = parts.select(text).to_series()
    if decimal not in marks and (whole := plain.cast(pl.Int64, strict=False)).count() == plain.count():
        return whole
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.cast(pl.Int64) if scaled and ((numbers % 1 == 0) & (numbers.abs() < 1e15)).all() else numbers
