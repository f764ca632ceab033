"""Amounts written with their unit: `86㎡`, `2h 50m`, `18:55`. As categories, their many values would teach little."""

import re
from collections import Counter

import polars as pl

from fivefold.data.spelling import Spelling, tidied

# A measure is one of these two, or else the unit that follows each number.
CLOCK, SPAN = "<clock>", "<span>"

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_TIMES = {
    CLOCK: r"^(?P<h>[0-9]{1,2}):(?P<m>[0-5][0-9])$",
    SPAN: (
        r"^(?:(?P<d>[0-9]{1,5}) ?(?:d|days?|天) ?)?(?:(?P<h>[0-9]{1,5}) ?(?:h|hrs?|hours?|小时) ?)?"
        r"(?:(?P<m>[0-9]{1,5}) ?(?:m|mins?|minutes?|分钟?) ?)?(?:(?P<s>[0-9]{1,5}) ?(?:s|secs?|seconds?|秒))?$"
    ),
}
_NUMBER = r"[+-]?[0-9][0-9.,]*"
_WITH_UNIT = re.compile(rf"{_NUMBER} ?((?:[^\W\d_]|°)\D{{0,11}}[23]?)")
_USUAL = 0.8  # of the cells that are filled; the rest may be stray words
_MOST_LEVELS = 30  # so few values serve well as categories: 1 stop, 2 stops
_MOST_LABELS = 100


def measure_of(text: pl.Series, *, is_target: bool) -> str | None:
    """How most cells are written, if they are amounts of many sizes and none lacks its unit."""
    present = text.drop_nulls()
    spread = present.gather_every(1 + len(present) // 200)
    if 2 * spread.str.contains(r"^\W*\d").sum() <= len(spread):
        return None
    measure = _usual_measure(tidied(spread).drop_nulls())
    if measure is None or present.n_unique() <= (_MOST_LABELS if is_target else _MOST_LEVELS):
        return None
    tidy = tidied(present.unique())
    if (tidy.str.contains(f"^{_NUMBER}$") & tidy.str.contains("[1-9]")).any():
        return None  # beside 15k, 900 may be in either unit
    return None if measure == CLOCK and tidy.str.contains("^(2[4-9]|[3-9][0-9]):").any() else measure


def _usual_measure(tidy: pl.Series) -> str | None:
    enough = max(_USUAL * len(tidy), 1)
    if tidy.str.contains(_TIMES[CLOCK]).sum() >= enough:
        return CLOCK
    units = Counter(found[1] for found in map(_WITH_UNIT.fullmatch, tidy) if found)
    spans = tidy.filter(tidy.str.contains(_TIMES[SPAN]))
    if len(spans) >= enough and spans.str.contains(r"\d\D+\d").any():  # 5m alone may be metres or millions
        return SPAN
    return next((unit for unit, count in units.most_common(1) if count >= enough), None)


def as_plain_numbers(text: pl.Series, measure: str) -> pl.Series:
    """The cells in this measure as bare numbers, with times in seconds; and the others as they are."""
    tidy = tidied(text)
    if measure in _TIMES:
        parts = tidy.str.extract_groups(_TIMES[measure]).struct.unnest().cast(pl.Int64)
        seconds = pl.sum_horizontal(pl.col(name) * _SECONDS[name] for name in parts.columns)
        plain = parts.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(seconds)).to_series()
    else:
        plain = tidy.str.extract(rf"^({_NUMBER}) ?{pl.escape_regex(measure)}$")
    return plain.cast(pl.String).fill_null(text).alias(text.name)


def measure_spelling(measure: str) -> Spelling:
    return {"measure": measure} | ({"duration": True} if measure in _TIMES else {})
