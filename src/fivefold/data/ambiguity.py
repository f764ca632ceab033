"""Choosing between two readings of a column: `1,234`, and `01/02/2024`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from fivefold.base.columns import quote
from fivefold.core.errors import InputError
from fivefold.data.options import ReadOptions
from fivefold.data.spelling import Reading, Spelling

_MARK_NAMES = {".": "point", ",": "comma"}
_DECIMAL_BESIDE = {",": ".", ";": ","}  # a spreadsheet divides cells by semicolons where the comma is taken


@dataclass
class Judge:
    """The option decides; then the spelling in training, unless the other columns show that it has changed; then the
    other columns; then the separator."""

    options: ReadOptions
    separator: str | None
    certain: Callable[[], Iterable[tuple[str, Spelling]]]  # the columns that have one reading
    stored: Mapping[str, Spelling]
    warn: Callable[[str], None]

    def choose(self, name: str, example: Callable[[], str], readings: list[Reading]) -> Reading:
        if len(readings) == 1:
            return readings[0]
        key = "decimal" if readings[0].spelling["type"] == "number" else "order"
        by_key = {reading.spelling[key]: reading for reading in readings}
        about = f"column {name!r} holds {quote(example())}"
        if key == "decimal":
            return by_key[self._decimal(name, about, by_key)]
        return by_key[self._order(name, about, list(by_key))]

    def _decimal(self, name: str, about: str, readings: dict[str, Reading]) -> str:
        mark, stored = readings["."].spelling["marks"], self._stored(name)
        other = "," if mark == "." else "."  # the decimal mark, if `mark` groups thousands
        if self.options.decimal_mark:
            return self.options.decimal_mark
        seen = self._shown("decimal")
        if mark == "." and self.separator == "," and not (stored.get("whole") and stored.get("marks") == "."):
            guess, sure = ".", seen != ","  # what any program writes
        elif settled := self._shown("decimal", changed=True):
            return settled
        elif mark in stored.get("marks", "") and stored.get("decimal") in readings:
            return str(stored["decimal"])
        elif seen:
            return seen
        elif stored.get("whole") and (mark == "," or self.separator == ";"):
            return other
        elif mark == ".":
            guess, sure = ".", self.separator != ";" and not stored.get("whole")
        elif self.separator in _DECIMAL_BESIDE:
            guess, sure = _DECIMAL_BESIDE[self.separator], False
        else:
            raise InputError(
                f"{about}, where the comma may mark decimals or thousands; "
                "give --decimal comma for the first, or --decimal point for the second"
            )
        if not sure:
            role, advice = ("decimals", other) if guess == mark else ("thousands", mark)
            self.warn(
                f"{about}, where the {_MARK_NAMES[mark]} is taken to mark {role}; "
                f"if it does not, give --decimal {_MARK_NAMES[advice]}"
            )
        return guess

    def _order(self, name: str, about: str, orders: list[str]) -> str:
        stored = self._stored(name).get("order")
        for order in (self.options.date_order, self._shown("order", changed=True), stored, self._shown("order")):
            if order in orders:
                return str(order)
        if len(orders) == 2 and orders[1] == "ymd":
            self.warn(f"{about}, which is taken to end in the year; if it starts with it, give --date-order ymd")
            return orders[0]
        choices = " or ".join(f"--date-order {order}" for order in orders)
        raise InputError(f"{about}, where the day or the month may come first; give {choices}")

    def _stored(self, name: str) -> Spelling:
        return self.stored.get(name, {})

    @cached_property
    def _certain(self) -> list[tuple[str, Spelling]]:
        return list(self.certain())

    def _shown(self, key: str, *, changed: bool = False) -> str | None:
        """What the other columns agree on; or only those that are now written otherwise than in training."""
        found = {
            spelling[key]
            for name, spelling in self._certain
            if spelling.get(key) and not (changed and self._stored(name).get(key) in (None, spelling[key]))
        }
        return found.pop() if len(found) == 1 else None
