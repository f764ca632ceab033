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
        self._optional = {column.name for column in columns if not column.is_used}
        # A category may be written in many ways, so each is read the usual way once, and remembered: a text as it is,
        # and another value with its type, since 1, 1.0 and true are one key.
        self._columns: list[tuple[str, dict[Any, float], Callable[[Any], float | None] | None]] = []
        for name, kind in columns:
            is_answer = (model._reader.spellings.get(name) or {}).get("type") == "truth"
            read = _number if kind == "number" and not is_answer else _seconds if kind == "date" else None
            self._columns.append((name, {}, read))

    def read(self, rows: list[Any]) -> list[list[float]] | None:
        """The cells, as the monitor sees them."""
        found = []
        for row in rows:
            if type(row) is not dict or not self._is_able:
                return None
            own = []
            for name, known, read in self._columns:
                if (value := row.get(name)) is None:
                    cell = math.nan if name in row else self._of_absent(name, row)
                elif read:
                    cell = read(value)
                elif (kind := type(value)) is str:
                    cell = known.get(value)
                else:
                    cell = None if kind is list or kind is dict else known.get((kind, value))
                if cell is None:
                    return None
                own.append(cell)
            found.append(own)
        return found

    def _of_absent(self, name: str, row: dict[str, Any]) -> float | None:
        return ABSENT if name in self._optional and name.strip() not in map(str.strip, row) else None

    def learn(self, row: dict[str, Any], cells: Floats) -> None:
        """From a row that went the usual way. A value that draws a warning must go that way again."""
        for (name, known, read), cell in zip(self._columns, cells.tolist(), strict=True):
            if self._is_able and not read and math.isfinite(cell) and len(known) < _MOST_REMEMBERED:
                value = row.get(name)
                if len(str(value)) < _LONGEST_REMEMBERED:
                    known[value if type(value) is str else (type(value), value)] = cell


def _number(value: Any) -> float | None:
    if type(value) is str and len(value) < 30 and is_beyond_doubt(value):
        value = cells.as_number(value)
    return float(value) if type(value) in (float, int) and abs(value) < 1e300 else None


def _seconds(value: Any) -> float | None:
    return cells.as_seconds(value) if type(value) is str and _ISO_DATE.fullmatch(value) else None
