"""Finding, among the first rows of a grid, the names of the columns and the start of the data."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

from fivefold.base.cells import is_missing_mark
from fivefold.base.columns import list_some, quote
from fivefold.core.errors import InputError
from fivefold.data.date_formats import DATE_LIKE
from fivefold.data.formats.source import Request, counted

Row = list[str]
HEAD_ROWS = 200
_MOST_COLUMNS_JUDGED = 300

_NUMBER = re.compile(
    r"[-+−(]?\s?[$€£¥￥₹]?\s?[-+−(]?[.,]?\d+(?:[.,．]\d+|[ '’\xa0\u202f]\d{3})*\.?(?:e[-+]?\d+)?"
    r"\s?[万亿]?[%％‰$€£元]?\)?|-?inf"
)
_DATE = re.compile(DATE_LIKE)
_DURATION = re.compile(r"-?\d+:[0-5]\d(:[0-5]\d|(?=[.,]))([.,]\d+)?")  # but 1:10 may be a ratio, or a name
_RULE = re.compile(r"[-=:+_ ]{3,}")
_UNIT = re.compile(r"[(\[（].*[)\]）]|units?:?|单位[:：]?", re.IGNORECASE)
NOTE = re.compile(
    r"\s*(?:(?:data\s+)?(?:sources?|notes?|footnotes?|remarks?|quelle|fuente|(?:数据|资料)?来源|[备附]?注释?|说明|单位"
    r"|制表人?|填表人|审核人?|数据库|(?:导出|打印|制表)(?:时间|日期))\s*\d?\s*[:：]|©|```|copyright\b|[*#]+ \w"
    r"|(?:generated|exported|downloaded|printed|created|last updated)(?: on| by| at| from|:)|\(?\d+ rows?\b|end of )",
    re.IGNORECASE,
)
_UNIT_SIGNS = frozenset("$€£¥￥%‰℃°")
_POSITIONAL = re.compile(r"column_\d+")


class Header(NamedTuple):
    names: Row | None  # None if no row names the columns
    start: int  # the first row of data


@lru_cache(4096)
def _short_kind(text: str) -> str:
    if is_missing_mark(text):
        return "missing"
    if _DATE.match(text):
        return "date"
    return "number" if _NUMBER.fullmatch(text) or _DURATION.fullmatch(text) else "word"


def kind_of(cell: str) -> str:
    """A rough guess, for layout only: missing, date, number or word."""
    text = cell.strip().lower()
    return _short_kind(text) if len(text) < 50 else "word"


def is_value(cell: str) -> bool:
    return kind_of(cell) in ("number", "date")


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def find_header(head: list[Row], request: Request) -> Header:
    asked, warn = request.options.header, request.warn
    if asked is not None:
        if asked > len(head):
            raise InputError(f"--header is {asked}, but it has {counted(len(head), 'row')}")
        return Header(head[asked - 1] if asked else None, int(asked))
    # NumPy writes its header as a comment.
    head = [
        row[1:] if row[:1] == ["#"] and len(row) == len(below) + 1 and all(map(is_value, below)) else row
        for row, below in zip(head, [*head[1:], []], strict=False)
    ]
    places = [place for place, row in enumerate(head) if filled(row) and not _is_rule(row)]
    if not places:
        raise InputError("it has no cells")
    grid = _Grid([head[place] for place in places], places)
    top, named = grid.by_known_names(request) or grid.first_row()
    names, below = (grid.rows[top] if named else None), top + named
    titles = top
    if names is not None and top and places[top - 1] == places[top] - 1:
        names = grid.joined(top)
        titles -= names != grid.rows[top]
    if titles:
        first = next(cell for cell in grid.rows[0] if cell.strip())
        warn(f"dropped {counted(titles, 'row')} above the table ({quote(first)}); --header names the first to read")
    if names is None:
        return Header(None, places[top])
    start = places[top] + 1
    if start < len(head) and _is_rule(head[start]) and len(names) > 1:
        start += 1
    if not request.options.keep_rows and grid.is_units(below):
        warn(f"dropped 1 row of units ({list_some([c for c in grid.rows[below] if c], 3)}); --keep-rows keeps it")
        start = places[below] + 1
    return Header(names, start)


def _has_prose_commas(row: Row) -> bool:
    return len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])


def _is_rule(row: Row) -> bool:
    return filled(row) > 0 and all(_RULE.fullmatch(cell) for cell in row if cell.strip())


class _Grid:
    """The first rows that are not blank, with what the lower ones show of each column."""

    def __init__(self, rows: list[Row], places: list[int]) -> None:
        self.rows, self.places = rows, places
        lower = [row for row in rows if not NOTE.match(row[0])]
        most = max(map(filled, lower), default=0)
        lower = [row for row in lower if filled(row) > min(2, most / 2)]
        lower = (lower[min(len(lower) // 2, 30) :] if len(lower) > 1 else [])[:40]
        self.kinds: dict[int, str] = {}  # of the columns that hold numbers or dates
        self.used: set[int] = set()
        for position, column in enumerate(zip_longest(*lower, fillvalue="")):
            if filled(column):
                self.used.add(position)
            if position < _MOST_COLUMNS_JUDGED:
                kinds = Counter(kind for kind in map(kind_of, column) if kind != "missing")
                for kind in ("number", "date"):
                    if kinds[kind] > 0.6 * kinds.total():
                        self.kinds[position] = kind

    def by_known_names(self, request: Request) -> tuple[int, bool] | None:
        known = {name.strip() for name in request.known}
        matches = [len(known.intersection(map(str.strip, row))) for row in self.rows[:50]]
        if known and max(matches) >= min(2, len(known) - 1 or 1):
            return matches.index(max(matches)), True
        if known and all(map(_POSITIONAL.fullmatch, known)) and not self.kinds:
            return 0, False
        return None

    def first_row(self) -> tuple[int, bool]:
        """The table's first row, and whether it holds names."""
        rows, width = self.rows, len(self.used)
        top = next((i for i, row in enumerate(rows) if 2 * filled(row) > width and not self._is_comment(i)), 0)
        while top + 1 < len(rows) and self._gives_way(top):
            top += 1
        if self._holds_names(top):
            if top == 1 and not self.kinds and width == 2 and len(rows[0]) == 2 and not rows[0][0].strip():
                return 0, True
            return top, True
        while top and len(rows[top - 1]) == len(rows[top]) and self._fits(top - 1) and not self._misfits(top - 1):
            top -= 1  # a row with many gaps
        above = rows[top - 1]
        if top and len(above) == len(rows[top]) and 3 * filled(above) >= width and not self._is_comment(top - 1):
            return top - 1, True  # a header with gaps
        return top, False

    def _is_comment(self, index: int) -> bool:
        row, later = self.rows[index], self.rows[index + 1 : index + 2]
        return bool(later) and row[0].startswith("#") and (later[0][0].startswith("# ") or len(row) != len(later[0]))

    def _misfits(self, index: int) -> int:
        """The cells that are unlike the numbers or dates under them."""
        row = self.rows[index]
        return sum(kind_of(row[j]) not in (kind, "missing") for j, kind in self.kinds.items() if j < len(row))

    def _fits(self, index: int) -> int:
        row = self.rows[index]
        return sum(kind_of(row[j]) == kind for j, kind in self.kinds.items() if j < len(row))

    def _gives_way(self, index: int) -> bool:
        """Whether a row is a title or a tier of groups, since a likelier header follows."""
        row = self.rows[index]
        holes = [j for j in self.used if j and (j >= len(row) or not row[j].strip())]
        for later in range(index + 1, min(index + 10, len(self.rows)) if self.kinds else 0):
            other = self.rows[later]
            is_full = filled(other) >= len(self.used)
            if self._misfits(later) > self._fits(later) and not NOTE.match(other[0]):
                fills = any(j < len(other) and other[j].strip() for j in holes)
                apart = later == index + 1 and self.places[later] > self.places[index] + 1
                if fills or (is_full and (len(other) != len(row) or (apart and not self.is_units(later)))):
                    return True
            if is_full or not holes:
                break
        following = self.rows[index + 1]
        if _has_prose_commas(row) and not any(cell.startswith(" ") for cell in following):
            is_sentence = bool(self.kinds) or any(map(is_value, row))
            return (
                is_sentence
                and not self._fits(index + 1)
                and filled(following) >= len(self.used)
                and self._holds_names(index + 1)
            )
        return not self.kinds and len(row) + 1 < len(following) == len(self.rows[-1])

    def _holds_names(self, index: int) -> bool:
        row = self.rows[index]
        columns = list(zip_longest(*(other for other in self.rows[index + 1 :] if other != row), fillvalue=""))
        if not columns:
            return 2 * sum(map(is_value, row)) < filled(row) and not any("." in c and is_value(c) for c in row)
        if self._misfits(index):
            return self._misfits(index) * 4 >= self._fits(index) or not self._recurs(row, columns)
        if not self._fits(index):
            return not self._recurs(row, columns)
        numbered = [j for j, kind in self.kinds.items() if kind == "number" and j < min(len(row), len(columns))]
        return self._is_new_label(row, columns) or _are_numbered_names(
            [row[j] for j in numbered if row[j].strip()], [columns[j] for j in numbered if row[j].strip()]
        )

    def _text_columns(self, row: Row, columns: list[tuple[str, ...]]) -> list[tuple[str, Counter[str]]]:
        pairs = enumerate(zip(row[:_MOST_COLUMNS_JUDGED], columns, strict=False))
        return [(cell, Counter(column)) for j, (cell, column) in pairs if j not in self.kinds and cell.strip()]

    def _is_new_label(self, row: Row, columns: list[tuple[str, ...]]) -> bool:
        """Whether the row's words stand over columns of a few varied categories, and are none of them."""
        pairs = self._text_columns(row, columns)
        closed = any(len(counts) > 1 and min(counts.values()) > 2 for _, counts in pairs)
        return closed and not any(cell in counts for cell, counts in pairs)

    def _recurs(self, row: Row, columns: list[tuple[str, ...]]) -> bool:
        """Whether the row's words come again in their own columns, as names do not."""
        pairs = [(cell, counts) for cell, counts in self._text_columns(row, columns) if cell != "y"]
        repeating = [cell in counts for cell, counts in pairs if cell in counts or 2 * len(counts) <= counts.total()]
        return 2 * sum(repeating) > len(repeating) and 3 * sum(repeating) >= len(pairs)

    def joined(self, index: int) -> Row:
        """Names from two tiers: the upper fills the gaps that merged cells leave, and tells repeated names apart."""
        upper, lower = self.rows[index - 1], self.rows[index]
        if filled(upper) < 2 or len(upper) != len(lower):
            return lower
        counts, names, group = Counter(lower), [], ""
        for above, name in zip(upper, lower, strict=True):
            group = above.strip() or group
            names.append(above if not name.strip() else f"{group} {name}".strip() if counts[name] > 1 else name)
        return names

    def is_units(self, index: int) -> bool:
        if index + 1 >= len(self.rows) or self._fits(index) or self._misfits(index + 1):
            return False
        row = self.rows[index]
        if not self._misfits(index) and not any(row[j].strip() in _UNIT_SIGNS for j in self.kinds if j < len(row)):
            return self._has_no_units(index)
        others = [cell.strip() for j, cell in enumerate(row) if j not in self.kinds]
        units = [cell.strip() for j, cell in enumerate(row) if j in self.kinds and cell.strip()]
        if all(map(_UNIT.fullmatch, filter(None, units + others))):
            return True
        unnamed = all(is_missing_mark(cell) or _UNIT.fullmatch(cell) for cell in others)
        return unnamed and max(map(len, units)) <= 20 and (bool(others) or len(set(units)) > 1)

    def _has_no_units(self, index: int) -> bool:
        """A row of dashes alone says that no column has a unit, unless a dash is how the table writes a gap."""
        marks = [cell.strip() for cell in self.rows[index] if cell.strip()]
        later = (cell.strip() for row in self.rows[index + 1 :] for cell in row)
        return bool(self.kinds) and len(marks) > 1 and set(marks) == {"-"} and "-" not in later


def _are_numbered_names(names: Row, columns: list[tuple[str, ...]]) -> bool:
    """Years, positions or wavelengths: whole numbers in a pattern that the rows under them do not share."""

    def pattern(cells: Sequence[str]) -> tuple[bool, bool]:
        if not all(re.fullmatch(r"\d{1,9}", cell.strip()) for cell in cells):
            return False, False
        numbers = [int(cell.strip()) for cell in cells]
        steps = {b - a for a, b in pairwise(numbers)}
        ordered = all(step > 0 for step in steps) or all(step < 0 for step in steps)
        even = ordered and len(steps) == 1 and (len(numbers) > 2 or numbers == [0, 1])
        return ordered and all(1900 <= number <= 2100 for number in numbers), even

    years, even = pattern(names)
    below = [pattern(row) for row in zip(*columns, strict=True)]
    if names == ["0", "1"] and all(cell.strip().isdigit() for column in columns for cell in column):
        return False
    return (years and not any(year for year, _ in below)) or (even and not any(steady for _, steady in below))


def column_names(header: Row | None, width: int, request: Request) -> Row:
    """A name of its own for each column."""
    if header is None:
        known = list(request.known)
        inputs = [name for name in known if not (request.known[name] or {}).get("target")]
        names = next((names for names in (known, inputs) if len(names) == width), [])
        if request.options.header is None and not (names and _POSITIONAL.fullmatch(names[0])):
            called = "are taken in the order of training" if names else "are named column_1, column_2 and so on"
            request.warn(f"no row names the columns, so they {called}; if the first row does, give --header 1")
        return names or [f"column_{position}" for position in range(1, width + 1)]
    given = [name.strip() for name in header[:width]] + [""] * (width - len(header))
    taken, uses, names = set(given), Counter[str](), []
    for position, name in enumerate(given):
        uses[name] += 1
        stem = new = name or f"Unnamed: {position}"  # as pandas names the row labels that it and R write
        if not name or uses[name] > 1:
            new = f"{stem}_{uses[name]}" if name else stem
            while new in taken:
                new += "_"
        taken.add(new)
        names.append(new)
    return names
