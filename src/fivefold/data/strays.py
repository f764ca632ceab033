"""A few words among numbers or dates, such as `refused`. A learner loses less by those cells than by the column."""

import re

import polars as pl

from fivefold.base import cells as cell
from fivefold.base.columns import list_some
from fivefold.data.date_formats import DATE_LIKE
from fivefold.data.durations import DURATION
from fivefold.data.number_formats import DRESSED
from fivefold.data.spelling import tidied

_SHAPES = {"number": DRESSED, "date": DATE_LIKE, "duration": f"{DRESSED}|{DURATION}"}
_MOST_STRAY = 0.05  # of the cells that are filled
_MOST_WORDS = 20  # with more, they are codes like the rest: invoice C536379 beside 536365
_FEWEST_VALUES = 11  # with fewer, a word is one more level: 1, 2, 3, 4+


def misfits(text: pl.Series, kind: str) -> pl.Series:
    """Which cells are filled, but do not look like this kind of value."""
    return (~tidied(text).str.contains(_SHAPES[kind])).fill_null(False)


def few_strays(text: pl.Series) -> pl.Series | None:
    """Which cells are stray words, if the column has a few."""
    present = text.drop_nulls()
    spread = [word for word in present.gather_every(1 + len(present) // 100) if not cell.is_missing_mark(word)]
    if not spread or sum(bool(re.search(r"\d", word[:20])) for word in spread) < 0.8 * len(spread):
        return None
    for kind in _SHAPES:
        if misfits(pl.Series(spread), kind).sum() > 0.2 * len(spread):
            continue
        strays = misfits(text, kind)
        words, values = text.filter(strays), tidied(text.filter(~strays)).drop_nulls()
        is_few = 0 < len(words) <= max(1, _MOST_STRAY * (len(words) + len(values))) and words.n_unique() <= _MOST_WORDS
        return strays if is_few and values.n_unique() >= _FEWEST_VALUES else None
    return None


def about_strays(name: str, text: pl.Series, strays: pl.Series, kind: str) -> str:
    words = text.filter(strays)
    shown = list_some(words.unique(maintain_order=True).to_list(), 3)
    return (
        f"column {name!r} has words among its {kind}s in {len(words):,} of {len(text):,} rows "
        f"({shown}; the first is row {strays.arg_true()[0] + 1:,}); "
        "they count as missing, so correct any that should not"
    )
