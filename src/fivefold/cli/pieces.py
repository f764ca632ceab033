"""`predict` for a table that is too long to hold, or in parts."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from difflib import get_close_matches
from itertools import chain

import polars as pl

from fivefold.core.errors import warn_user
from fivefold.data.files import shown
from fivefold.model.streaming import Piece, Predicting

_MOST_ALIKE_WARNINGS = 10


def predicted_pieces(
    predicting: Predicting, files: list[str], cluster: str | None
) -> Generator[pl.DataFrame, None, None]:
    if cluster is None:
        yield from _with_warnings_said(chain.from_iterable(map(predicting.pieces, files)))
        return
    from fivefold.distributed.applying import map_on

    with closing(map_on(cluster, lambda path: list(predicting.pieces(path)), files)) as by_file:
        yield from _with_warnings_said(chain.from_iterable(by_file))


def _with_warnings_said(pieces: Iterable[Piece]) -> Iterator[pl.DataFrame]:
    """Each with its place. A thousand pieces may say much the same, so after some only news is said."""
    said, n_unsaid = list[str](), 0
    for table, path, rows_before, warnings in pieces:
        for warning in warnings:
            if warning in said or (len(said) >= _MOST_ALIKE_WARNINGS and get_close_matches(warning, said, 1, 0.8)):
                n_unsaid += 1
            else:
                said.append(warning)
                warn_user(
                    f"in {shown(path)}{f', counting after its row {rows_before:,}' * bool(rows_before)}: {warning}"
                )
        yield table
    if n_unsaid:
        warn_user(f"later pieces of the table gave {n_unsaid:,} more warning{'s' * (n_unsaid > 1)} like those")
