"""Rules as sentences, in the table's own names and values."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.cells import as_text
from fivefold.base.schema import Schema


class Condition(NamedTuple):
    """low <= value <= high. Both are one code for a category, and NaN for "is missing"."""

    column: int
    low: float
    high: float


class Rule(NamedTuple):
    conditions: Iterable[Condition]
    counts: NDArray[np.float64]  # of the training rows that it decides, by class
    label: int


def narrowed(conditions: dict[int, Condition], new: Condition) -> dict[int, Condition]:
    """The conditions, by column, with one more. Two on the same column become one."""
    old = conditions.get(new.column, new)
    return conditions | {new.column: Condition(new.column, max(old.low, new.low), min(old.high, new.high))}


class Wording(NamedTuple):
    names: Sequence[Any]
    categorical: NDArray[np.bool_]
    booleans: Sequence[int]  # the true-or-false columns
    schema: Schema | None
    target: str | None
    classes: NDArray[Any]

    def premise(self, rule: Rule) -> str:
        return " and ".join(self._condition(*condition) for condition in rule.conditions)

    def conclusion(self, rule: Rule) -> str:
        target = "class" if self.target is None else _shown(self.target)
        total = rule.counts.sum()
        rows = f"{total:,.1f}".removesuffix(".0")
        right = f", {_percent(rule.counts[rule.label] / total)} right" if total else ""
        return f"{target} = {_shown(self.classes[rule.label])} ({rows} row{'s' * (rows != '1')}{right})"

    def _condition(self, column: int, low: float, high: float) -> str:
        name = _shown(self.names[column])
        if math.isnan(low):
            return f"{name} is missing"
        if (low, high) == (-math.inf, math.inf):
            return f"{name} is present"
        if self.categorical[column]:
            levels = (False, True) if column in self.booleans else self.schema.levels(column) if self.schema else ()
            return f"{name} = {_shown(levels[int(low)] if levels else low)}"
        above, up_to = (self._threshold(column, bound) for bound in (math.nextafter(low, -math.inf), high))
        if high == math.inf:
            return f"{name} > {above}"
        return f"{name} <= {up_to}" if low == -math.inf else f"{above} < {name} <= {up_to}"

    def _threshold(self, column: int, value: float) -> str:
        if self.schema and self.schema.kinds[column] == "date" and -6e10 < value < 2.5e11:  # the years of `datetime`
            return str(datetime(1970, 1, 1) + timedelta(seconds=value))
        return as_text(value)


def _percent(share: float) -> str:
    """Never 100% for a rule that makes a mistake."""
    return f"{share if share == 1 else min(share, 0.99):.0%}"


def _shown(value: Any) -> str:
    """Quoted only where it would otherwise be invisible or break the line."""
    text = as_text(value)
    return text if text and text.isprintable() and text == text.strip() else repr(text)
