"""Dates as a trend and their parts in the calendar, and the time from each date to the next ones."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Step

Floats = NDArray[np.float64]

DAY = 86_400
YEAR = 365.2425
_MOST_PAIRED_DATES = 5


def _start_of(unit: str, seconds: Floats) -> NDArray[Any]:
    return (seconds // DAY).astype(np.int64).astype("datetime64[D]").astype(f"datetime64[{unit}]")


def _days_into(unit: str, seconds: Floats) -> Floats:
    return seconds // DAY - _start_of(unit, seconds).astype("datetime64[D]").astype(np.int64)


PARTS: dict[str, Callable[[Floats], Any]] = {
    "trend": lambda seconds: seconds / DAY,
    "month": lambda seconds: _start_of("M", seconds).astype(np.int64) % 12 + 1,
    "day of year": lambda seconds: _days_into("Y", seconds) + 1,
    "day of month": lambda seconds: _days_into("M", seconds) + 1,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7 + 1,  # Monday is 1
    "hour": lambda seconds: seconds % DAY // 3600,
    "minute": lambda seconds: seconds % 3600 // 60,
    "season sine": lambda seconds: np.sin(2 * np.pi / (YEAR * DAY) * seconds),
    "season cosine": lambda seconds: np.cos(2 * np.pi / (YEAR * DAY) * seconds),
}
CYCLES = ("month", "weekday", "hour")  # categories to a learner that cannot cut a number where it likes
_SEASONAL = ("month", "day of year", "season sine", "season cosine")
_FOR_TREES = ("month", "day of year", "day of month", "weekday", "hour", "minute")
_FOR_OTHERS = ("month", "day of month", "weekday", "hour", "minute", "season sine", "season cosine")


@dataclass(eq=False)
class Calendar(Step):
    """A part that never varied in training is left out, and so are those of the year if that spanned little of one."""

    _kind: ClassVar[str] = "calendar"
    _version: ClassVar[int] = 1

    parts: list[tuple[int, str]]  # a column, and a key of PARTS
    gaps: list[tuple[int, int]]  # the days from one column to another

    @classmethod
    def learn(cls, X: Floats, columns: list[int], for_trees: bool) -> "Calendar":
        parts, wanted = [], _FOR_TREES if for_trees else _FOR_OTHERS
        for column in columns:
            seconds = X[~np.isnan(X[:, column]), column]
            names = [name for name in wanted if len(seconds) and np.ptp(PARTS[name](seconds))]
            is_brief = not names or np.ptp(seconds) < YEAR * DAY / 2
            parts += [(column, name) for name in ("trend", *names) if not (is_brief and name in _SEASONAL)]
        return cls(parts, list(combinations(columns[:_MOST_PAIRED_DATES], 2)))

    @property
    def n_outputs(self) -> int:
        return len(self.parts) + len(self.gaps)

    @property
    def columns(self) -> list[int]:
        return [*(column for column, _ in self.parts), *(column for pair in self.gaps for column in pair)]

    @property
    def cyclic(self) -> list[bool]:
        return [name in CYCLES for _, name in self.parts] + [False] * len(self.gaps)

    def apply(self, X: Floats) -> list[Floats]:
        parts = [np.where(np.isnan(X[:, at]), np.nan, PARTS[name](np.nan_to_num(X[:, at]))) for at, name in self.parts]
        return parts + [(X[:, second] - X[:, first]) / DAY for first, second in self.gaps]

    def names(self, inputs: list[str]) -> list[str]:
        gaps = [f"{inputs[second]}: days after {inputs[first]}" for first, second in self.gaps]
        return [f"{inputs[column]}: {name}" for column, name in self.parts] + gaps

    def _check(self) -> None:
        self._require(all(name in PARTS for _, name in self.parts), "an unknown part")
