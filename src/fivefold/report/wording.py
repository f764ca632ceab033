"""Users' names, and figures with their intervals, as short text."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from fivefold.base.cells import display_width
from fivefold.metrics._figure import Figure, UndefinedError
from fivefold.metrics._intervals import interval

_DAY = 24 * 3600
_LONGEST_DURATION = 300 * _DAY


def short_names(names: Iterable[Any], width: int = 28) -> list[str]:
    """One line each, at most `width` columns wide. Names that would then look alike are numbered."""
    short = [_shortened(_one_line(name), width) for name in names]
    counts, taken = Counter(short), set(short)
    numbers: Counter[str] = Counter()
    for place, name in enumerate(short):
        if counts[name] > 1:
            while short[place] in taken:
                numbers[name] += 1
                short[place] = f"{name} #{numbers[name]}"
            taken.add(short[place])
    return short


def _one_line(name: Any) -> str:
    printable = "".join(character if character.isprintable() else " " for character in str(name))
    return " ".join(printable.split()) or repr(name)


def _shortened(name: str, width: int) -> str:
    """The middle goes, since names mostly differ at an end."""
    kept = width
    short = name
    while display_width(short) > width:
        kept -= 1
        short = f"{name[: kept - kept // 2]}…{name[len(name) - kept // 2 :]}"
    return short


def captioned(name: str, text: str) -> str:
    return f"{name}: {text}" if name else text


def number(value: float) -> str:
    """At least three significant digits."""
    if not value or not 1e-3 <= abs(value) < 1e9:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def with_interval(figure: Figure) -> str:
    """The value and its 95% interval, where the rows can give one."""
    shown = "{:.3f}".format if figure.scale in ("share", "odds") else number
    try:
        low, high = interval(figure)
    except UndefinedError:
        return shown(figure.value)
    return f"{shown(figure.value)} ({shown(low)} to {shown(high)})"


def kind_of_dates(seconds: Any) -> str:
    """A schema keeps times of day and durations as dates, by their seconds; all of them lie close to 1970."""
    seconds = seconds[~np.isnan(seconds)]
    if ((seconds >= 0) & (seconds < _DAY)).all():
        return "clock"
    return "seconds" if (np.abs(seconds) <= _LONGEST_DURATION).all() else "date"


def value_text(kind: str, value: Any) -> str:
    if kind == "clock":
        return str(np.datetime64(int(value), "s")).partition("T")[2]
    if kind == "seconds":
        return f"{value_text('number', value)} s"
    if kind == "date":
        return str(np.datetime64(round(value), "s")).removesuffix("T00:00:00").replace("T", " ")
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
