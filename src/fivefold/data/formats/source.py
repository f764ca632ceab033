"""What a format's reader is told, and what it gives back."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from fivefold.data.options import ReadOptions
from fivefold.data.spelling import Spellings


@dataclass(frozen=True)
class Request:
    options: ReadOptions
    warn: Callable[[str], None]
    known: Spellings = field(default_factory=dict)  # the columns in training, if the rows are for a model
    # For a piece of a long table: whether it is the first, whether the last, and a way to read the other pieces.
    has_top: bool = True
    has_foot: bool = True
    other_pieces: Callable[[], Iterable[Any]] = tuple


@dataclass
class Source:
    """A table whose text is not typed yet, and what its format tells of that text."""

    table: Any
    details: list[str] = field(default_factory=list)  # what was assumed, for the log
    separator: str | None = None
    declared: Collection[str] | None = None  # columns whose format says that they are text; None for all
    exact: Collection[str] = ()  # columns of text in which some cells were stored as numbers with a fraction
    parsed: Collection[str] = ()  # columns with a decimal point that were parsed while the text was split
    lines_above: int = 0  # the first row, in delimited text

    def is_declared_text(self, name: str) -> bool:
        return self.declared is None or name in self.declared


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
