"""What `predict` writes for a source of rows: all at once, or a piece of a file at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import warn_user, warnings_kept
from fivefold.data import parts, writing
from fivefold.data.applying import spelt_table
from fivefold.data.formats.source import Request
from fivefold.data.options import ReadOptions
from fivefold.model.predictions import prediction_table
from fivefold.model.special.base import SpecialModel
from fivefold.model.trained import Model


class Piece(NamedTuple):
    table: pl.DataFrame
    path: str
    rows_before: int  # in that file
    warnings: list[str]


class Predicting(NamedTuple):
    model: Model | SpecialModel
    options: ReadOptions
    keep: Sequence[str]
    reasons: Callable[..., Any] | None
    has_types: bool  # false for a format of text

    def whole(self, source: Any) -> pl.DataFrame:
        return self._table(source, self.model._read(source, self.options))

    def pieces(self, path: str) -> Iterator[Piece]:
        """For a model that `_takes_pieces`."""
        spellings, n_done = self.model._reader.spellings, 0  # type: ignore[union-attr]
        sources = parts.pieces_of(path, Request(self.options, warn_user, spellings))
        while True:
            token = warnings_kept.set(notes := list[str]())
            try:
                with parts.naming(path, n_done):
                    if (source := next(sources, None)) is None:
                        return
                    table = self._table(path, spelt_table(source, spellings, self.options, warn_user))
            finally:
                warnings_kept.reset(token)
            yield Piece(table, path, n_done, notes)
            n_done += table.height

    def _table(self, source: Any, rows: Table) -> pl.DataFrame:
        kept = list(dict.fromkeys([*self.model._kept_unasked(source, rows), *self.keep]))
        table = prediction_table(self.model, rows, kept, self.reasons)
        return writing.lists_as_text(table) if isinstance(self.model, SpecialModel) and not self.has_types else table
