"""What `predict`, `serve` and the store ask of a special model."""

from abc import abstractmethod
from typing import Any, ClassVar

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import Warn, warn_user
from fivefold.core.step import Step
from fivefold.data.options import DETECT, ReadOptions


class SpecialModel(Step):
    task: ClassVar[str]
    _takes_pieces: ClassVar[bool] = False  # whether a table may be cut anywhere, and each piece answered alone

    rows: int  # that it learnt from
    warnings: list[str]

    def predict(self, rows: Any) -> Any:
        """The answer for each row, as a NumPy array. `rows` may be a path, a frame, a list of dicts or a dict."""
        return self.answers(rows)["prediction"].to_numpy()

    def answers(self, rows: Any) -> pl.DataFrame:
        """All that `fivefold predict` writes for the rows."""
        return self._answers(self._read(rows), warn_user)

    @abstractmethod
    def _read(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        """From a path or anything like a table."""

    @abstractmethod
    def _read_text(self, text: bytes, options: ReadOptions, warn: Warn) -> Table:
        """From the body of a request."""

    @abstractmethod
    def _answers(self, table: Table, warn: Warn) -> pl.DataFrame:
        """A row for each of the table's, which may be none. What has no finite value is null."""

    @property
    @abstractmethod
    def _inputs(self) -> dict[str, str]:
        """The kind of each column that a request gives: as in a schema, or `text`, or `list`."""

    @property
    @abstractmethod
    def _example(self) -> dict[str, Any]:
        """A row to start from."""

    @property
    def _optional_inputs(self) -> list[str]:
        """The columns that a request may give too."""
        return []

    def _kept_unasked(self, source: Any, table: Table) -> list[str]:
        """The columns that `predict` keeps of the table read from `source`, to say which row is which."""
        return []

    def _as_json(self, answers: pl.DataFrame) -> list[dict[str, Any]]:
        """Each has a `prediction`."""
        return answers.to_dicts()

    def _about(self) -> dict[str, Any]:
        """What the store lists."""
        return {"task": self.task, "target": None, "metric": None, "rows": self.rows, "test": {}}

    def __repr__(self) -> str:
        return f"<fivefold model: {self.task}, from {self.rows:,} rows>"


def finite(name: str, values: Any) -> pl.Series:
    series = pl.Series(name, values, pl.Float64)
    return series.set(~series.is_finite(), None)
