"""A few rows of JSON, read without making a table. Any cell in doubt sends its request the usual way."""

import math
import re
from collections.abc import Callable
from typing import Any

from fivefold.base import cells
from fivefold.data.number_formats import is_beyond_doubt
from fivefold.deploy.monitor.observing import ABSENT, Watched
from fivefold.model.summary import Floats
from fivefold.model.trained import Model

_ISO_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d:\d\d)?", re.ASCII)
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 10_000, 200


class QuickRows:
    def __init__(self, model: Model, columns: list[Watched]) -> None:
        self._is_able = not model._columns.text_names
        # A category may be written in many ways, so each spelling is read the usual way once, and remembered.
        self._known: dict[int, dict[tuple[type, Any], float]] = {}
        self._columns, self._readers = columns, list[tuple[str, Callable[[Any], float | None], bool]]()
        for place, (name, kind) in enumerate(columns):
            is_answer = (model._reader.spellings.get(name) or {}).get("type") == "truth"
            read = _number if kind == "number" and not is_answer else _seconds if kind == "date" else None
            self._readers.append((name, read or _recalled(self._known.setdefault(place, {})), kind == "constant"))

    def read(self, rows: list[dict[str, Any]]) -> list[list[float]] | None:
        """The cells, as the monitor sees them."""
        if not self._is_able:
            return None
        found = []
        for row in rows:
            own = []
            for name, read, is_optional in self._readers:
                if name in row:
                    cell = math.nan if (value := row[name]) is None else read(value)
                else:
                    cell = ABSENT if is_optional and name.strip() not in map(str.strip, row) else None
                if cell is None:
                    return None
                own.append(cell)
            found.append(own)
        return found

    def learn(self, row: dict[str, Any], read: Floats) -> None:
        """From a row that went the usual way. A value that draws a warning must go that way again."""
        for place, known in self._known.items():
            value, cell = row.get(self._columns[place].name), float(read[place])
            if math.isfinite(cell) and len(known) < _MOST_REMEMBERED and len(str(value)) < _LONGEST_REMEMBERED:
                known[type(value), value] = cell


def _recalled(known: dict[tuple[type, Any], float]) -> Callable[[Any], float | None]:
    return lambda value: None if type(value) in (list, dict) else known.get((type(value), value))


def _number(value: Any) -> float | None:
    if type(value) is str and len(value) < 30 and is_beyond_doubt(value):
        value = cells.as_number(value)
    return float(value) if type(value) in (float, int) and abs(value) < 1e300 else None


def _seconds(value: Any) -> float | None:
    return cells.as_seconds(value) if type(value) is str and _ISO_DATE.fullmatch(value) else None
