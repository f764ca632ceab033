"""How a column is written. A column of text has no reading as numbers or dates, or one, or two that differ."""

from typing import Any, NamedTuple

import polars as pl

from fivefold.base.cells import NO_VALUE_WORDS, TRUTH_VALUES, YES_AND_NO

# Plain values, which a model file can hold. `type` is number, date, truth or text. A number has `decimal` (its mark,
# if the cells show which), `marks` (the points and commas that occur), `whole` and `percent`; a date has `order`.
# Seconds written as 1:41:32 have `duration`, and `has_short` if some were like 59:01.
# A number that was written with a unit has `measure`: see measures.py.
# Any has `strays` if a few words among its cells were taken as missing.
Spelling = dict[str, Any]
Spellings = dict[str, Spelling | None]  # by column, in the table's order; the target's also has `target`

_NO_VALUE = sorted(NO_VALUE_WORDS)


class Reading(NamedTuple):
    values: pl.Series
    spelling: Spelling


def tidied(cells: pl.Series) -> pl.Series:
    """Cells in lower case, without outer spaces or full-width forms, and null for each mark of a missing value."""
    cell = pl.first()
    if (cells.str.len_bytes() != cells.str.len_chars()).any():
        # Superscripts and circled digits are not the digits that NFKC would make of them.
        cell = cell.str.replace_all(r"\p{No}", "x").str.normalize("NFKC").str.replace_all("[−–]", "-")
        cell = cell.str.replace_all("[\u200b\u200e\u200f\ufeff]", "")
    frame = cells.alias("cell").to_frame().select(cell.str.strip_chars().str.to_lowercase())
    cell = pl.first()
    return frame.select(pl.when(~cell.is_in(_NO_VALUE) & cell.str.contains(r"[\p{L}\p{N}]")).then(cell)).to_series()


def read_truths(tidy: pl.Series) -> list[Reading]:
    words = set(tidy.drop_nulls().unique())
    if not words or not words <= TRUTH_VALUES.keys():
        return []
    # A lone F is as likely a sex or a grade, and N beside T a code.
    letters = words & set("yntf")
    if letters and (len({TRUTH_VALUES[word] for word in words}) < 2 or (letters & set("yn") and letters & set("tf"))):
        return []
    return [Reading(tidy.replace_strict(TRUTH_VALUES, default=None, return_dtype=pl.Boolean), {"type": "truth"})]


def read_two_answers(cells: pl.Series, first: list[str]) -> list[Reading]:
    """The quick way, for one spelling of yes and one of no. `first` holds some of the cells."""
    words = set(first)
    for pair in YES_AND_NO:
        for yes, no in (map(case, pair) for case in (str.lower, str.title, str.upper)):
            if words <= {yes, no} and (truths := cells == yes).any() and (others := cells == no).any():
                return [Reading(truths, {"type": "truth"})] if (truths | others).all() else []
    return []
