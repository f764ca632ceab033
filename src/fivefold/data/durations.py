"""Reading a column of text as lengths of time, such as 1:41:32, in seconds."""

import polars as pl

from fivefold.data.spelling import Reading

DURATION = (
    r"^(?P<minus>-?)(?P<first>[0-9]{1,5}):(?:(?P<middle>[0-5][0-9]):)?(?P<last>[0-5][0-9])(?P<fraction>[.,][0-9]+)?$"
)
TIME_OF_DAY = r"^\s*([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]+)?\s*$"


def read_durations(tidy: pl.Series, *, has_short: bool = False, wanted: bool = False) -> list[Reading]:
    """A short cell such as 9:30 may be hours and minutes, minutes and seconds, or a ratio.

    It is minutes and seconds if the column is known to have such (`has_short`), or one has a fraction, or one is past
    23 and the column is of durations: as its long cells show, or because these are `wanted`.
    """
    if not tidy.count() or not tidy.str.contains(DURATION).all():
        return []
    parts = tidy.str.extract_groups(DURATION).struct.unnest().cast(dict.fromkeys(("first", "middle", "last"), pl.Int64))
    first, middle, last, fraction = map(pl.col, ("first", "middle", "last", "fraction"))
    short = parts.filter(first.is_not_null() & middle.is_null())
    if len(short) and not (has_short or short["fraction"].count()):
        is_of_durations = wanted or parts["middle"].count()
        if not (is_of_durations and (short["first"] > 23).any()):
            return []
    seconds = 60 * pl.coalesce(60 * first + middle, first) + last
    if has_fractions := parts["fraction"].count() > 0:  # as text, so that 1:02.1 is exactly 62.1
        seconds = (seconds.cast(pl.String) + fraction.str.replace(",", ".").fill_null("")).cast(pl.Float64)
    values = parts.select(pl.when(pl.col("minus") == "-").then(-seconds).otherwise(seconds)).to_series()
    spelling = {"type": "number", "whole": not has_fractions, "duration": True, "has_short": len(short) > 0}
    return [Reading(values, spelling)]


def first_non_duration(tidy: pl.Series) -> int | None:
    """In a column with some durations, the first cell that is none; or else the first short one."""
    if not (fits := tidy.str.contains(DURATION)).any():
        return None
    return (~fits if not fits.all() else tidy.str.count_matches(":") == 1).arg_max()
