"""The trials of a search, as a list that Jupyter shows as a table."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any


class Leaderboard(list[dict[str, Any]]):
    def __init__(self, rows: Iterable[dict[str, Any]] = (), metric: str = "score") -> None:
        super().__init__(rows)
        self._metric = metric

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle of it is a plain list's, which loads without fivefold."""
        return list, (list(self),)

    def _repr_html_(self) -> str:
        return import_module("fivefold.report.page.notebook").leaderboard_html(self, self._metric)
