"""The page's words, from its TOML files, and its numbers, in one language."""

import math
import os
import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib import resources
from numbers import Integral
from pathlib import PurePath
from typing import Any

from fivefold.base.cells import as_text
from fivefold.report.wording import short_names

WORD_FILES = ("words.toml", "monitor.toml", "reinforcement.toml", "structured.toml", "unsupervised/words.toml")

_PLURAL = re.compile(r"(\{(\w+)\}[ a-z]*)\(s\)")
_LONGEST_NAME = 60


@cache
def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files(__package__) / name).read_text("utf-8"))


@cache
def words() -> dict[str, Any]:
    return {key: entry for name in WORD_FILES for key, entry in read_toml(name).items()}


class Language:
    def __init__(self, code: str) -> None:
        self.code = code

    def __call__(self, key: str, /, **values: Any) -> str:
        """Whole numbers get their commas, and `{n} row(s)` its plural."""
        template = words()[key][self.code]
        template = _PLURAL.sub(lambda found: found[1] if values[found[2]] == 1 else f"{found[1]}s", template)
        return template.format(**{name: f"{it:,}" if isinstance(it, Integral) else it for name, it in values.items()})

    def term(self, group: str, name: str) -> str:
        """A metric or a learner. One that has no entry keeps its own name."""
        return self(key) if (key := f"{group}-{name}") in words() else name

    def sentences(self, *sentences: str) -> str:
        return self("between-sentences").join(filter(None, sentences))

    def listed(self, items: list[str]) -> str:
        """As A, B and C."""
        return self("before-last-item").join(filter(None, [self("between-items").join(items[:-1]), *items[-1:]]))

    def span(self, low: str, high: str) -> str:
        return low if low == high else self("span", low=low, high=high)

    def short(self, value: float, step: float) -> str:
        """A multiple of `step` in few characters, such as 250k or 25万."""
        if not value:
            return "0"
        if abs(value) >= 1e13 or step < 1e-5:
            return f"{value:.{max(2, math.ceil(math.log10(abs(value) / step)) + 1)}g}"
        units = words()["units"][self.code]
        size, unit = next(((size, unit) for size, unit in units if abs(value) >= size <= 10 * step), (1, ""))
        if step < 1000:
            size, unit = 1, ""
        return f"{value / size:.{max(0, -math.floor(math.log10(step / size) + 1e-9))}f}{unit}"


def names_of(values: Iterable[Any]) -> list[str]:
    """Users' names and values, each on one line, not too long, and unlike the others."""
    return short_names(map(as_text, values), _LONGEST_NAME)


def name_of(value: Any) -> str:
    return names_of([value])[0]


def in_words(value: Any, say: Language) -> Any:
    """The reader makes Booleans of an input's yes and no, however they were spelt."""
    return say("yes" if value else "no") if isinstance(value, bool) else value


def file_name(data: Any, say: Language) -> str:
    """Empty for a table that is in no file."""
    if not isinstance(data, str | os.PathLike):
        return ""
    return say("standard-input") if data == "-" else name_of(PurePath(data).name or data)


def percent(share: float) -> str:
    """Never 0% or 100% unless it is."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}" if 0 < abs(share) != 1 else f"{share:.0%}"


def count(rows: float) -> str:
    """Weighted rows need not be whole."""
    return f"{rows:,.0f}" if rows >= 99.95 else f"{rows:.3g}"


def signed(values: Iterable[float]) -> list[str]:
    """With the same decimals, which give the largest three digits."""
    values = list(values)
    if not 1e-4 <= (largest := max(map(abs, values))) < 1e12:
        return [f"{value:+.2g}" if value else "0" for value in values]
    decimals = max(0, 2 - math.floor(math.log10(largest)))
    return [f"{value:+,.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}" for value in values]
