"""What a page is made of. All text here is plain; the templates escape it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

COLOURS = ("c0", "c1", "c2", "c3", "c4", "c5")  # styles in page.css, as are `rest`, `guide` and `q0` to `q3`


class Key(NamedTuple):
    style: str
    label: str


class Panel(NamedTuple):
    """One of several small charts."""

    title: str
    body: Any
    note: str = ""


@dataclass
class Gallery:
    kind: ClassVar[str] = "gallery"
    panels: list[Panel]


@dataclass
class Figure:
    title: str
    guide: str  # one sentence on how to read it
    body: Any  # None where there is nothing to draw, and the guide says why
    legend: Sequence[Key] = ()
    note: str = ""
    wide: bool = False


class Section(NamedTuple):
    name: str  # its anchor, and the key of its title
    lead: str
    figures: list[Figure]


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    ends: tuple[float, float] | None = None  # of its interval
    style: str = "c0"


@dataclass
class Bars:
    """Bars from 0, or dots on a scale that need not hold 0."""

    kind: ClassVar[str] = "bars"
    rows: list[Bar]
    mark: float | None = None  # where a line crosses them all
    reach: Sequence[float] = ()  # more values that the scale must hold
    dots: bool = False

    def __post_init__(self) -> None:
        values = [value for bar in self.rows for value in (bar.value, *(bar.ends or ()))]
        values += [value for value in (self.mark, *self.reach, None if self.dots else 0) if value is not None]
        self._low, self._high = min(values), max(values)

    def place(self, value: float) -> float:
        """In per cent of the width."""
        width = self._high - self._low
        return round(100 * (value - self._low) / width, 2) if width else 50.0 * self.dots


@dataclass
class Stacks:
    """For each label, shares that sum to 1."""

    kind: ClassVar[str] = "stacks"
    rows: list[tuple[str, list[tuple[str, float]]]]


class Spark(NamedTuple):
    """A table's cell that holds a tiny histogram beside its text."""

    text: str
    heights: list[float]  # from 0 to 1


class Lines(list[str]):
    """A table's cell of several lines."""


@dataclass
class Table:
    kind: ClassVar[str] = "table"
    header: list[str]
    rows: list[list[Any]]
    figures: Sequence[int] = ()  # the columns that hold them
    stacked: bool = False  # on a phone, each row becomes a list


@dataclass
class Matrix:
    kind: ClassVar[str] = "matrix"
    names: list[str]  # of the rows; there may be one more than columns
    cells: list[list[tuple[str, float]]]  # the text, and the shade from 0 to 1
    heads: Literal["names", "numbers"]


@dataclass
class Board:
    kind: ClassVar[str] = "board"
    cells: list[list[tuple[str, str, float | None]]]  # a mark, a figure under it, and the shade; None for grey


@dataclass
class Code:
    kind: ClassVar[str] = "code"
    text: str


class Field(NamedTuple):
    name: str
    label: str
    value: str
    choices: Sequence[str] = ()


@dataclass
class Form:
    kind: ClassVar[str] = "form"
    action: str
    fields: list[Field]
    button: str


class Link(NamedTuple):
    label: str
    address: str
    is_here: bool = False


class Outcome(NamedTuple):
    label: str
    style: str
    counts: list[float]  # at each step of the slider
    price: float | None = None  # of one such row, which the reader may change


class Ratio(NamedTuple):
    label: str
    above: list[int]  # the outcomes to add up
    below: list[int]


@dataclass
class Slider:
    kind: ClassVar[str] = "slider"
    label: str
    steps: list[str]
    start: int
    outcomes: list[Outcome]
    ratios: list[Ratio] = field(default_factory=list)
    has_optimum: bool = True  # if not, the cost only falls as the slider moves

    def share(self, ratio: Ratio) -> float | None:
        above, below = (sum(self.outcomes[at].counts[self.start] for at in part) for part in ratio[1:])
        return above / below if below else None

    @property
    def total(self) -> float:
        return sum(outcome.counts[self.start] for outcome in self.outcomes)

    @property
    def cost(self) -> float:
        return sum(outcome.counts[self.start] * (outcome.price or 0) for outcome in self.outcomes)


class Tile(NamedTuple):
    label: str
    value: str
    notes: Sequence[str] = ()


class Caution(NamedTuple):
    title: str
    grave: bool
    lines: list[str]


class Verdict(NamedTuple):
    tone: Literal["good", "doubtful", "bad"]
    headline: str
    paragraphs: list[str]
    tiles: list[Tile]
    cautions: list[Caution]
    tiles_note: str = ""
