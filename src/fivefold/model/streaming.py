"""Predictions for a file, a piece at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from fivefold.data import parts, writing
from fivefold.data.applying import spelt_table
from fivefold.data.formats.source import Request
from fivefold.data.options import ReadOptions
from fivefold.model.predictions import prediction_table
from fivefold.model.special.base import SpecialModel, Warn


def predicted_pieces(
    path: str,
    model: Any,
    keep: Sequence[str],
    reasons: Callable[..., Any] | None,
    options: ReadOptions,
    has_types: bool,
    warn: Warn,
) -> Iterator[pl.DataFrame]:
    """`model` is one that reads a table's columns. `has_types` is false for a format of text."""
    spellings, n_done = model._reader.spellings, 0
    pieces = parts.pieces_of(path, Request(options, warn, spellings))
    while True:
        with parts.naming(path, n_done):
            if (source := next(pieces, None)) is None:
                return
            rows, is_special = spelt_table(source, spellings, options, warn), isinstance(model, SpecialModel)
            kept = list(dict.fromkeys([*(model._labels_of(rows) if is_special else ()), *keep]))
            table, n_done = prediction_table(model, rows, kept, reasons), n_done + rows.n_rows
        yield writing.lists_as_text(table) if is_special and not has_types else table
