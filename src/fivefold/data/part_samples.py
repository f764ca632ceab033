"""A random sample of a table in parts, drawn a piece at a time."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fivefold.base.columns import list_some
from fivefold.core.errors import InputError, Warn
from fivefold.data.files import shown
from fivefold.data.formats.source import Request, Source
from fivefold.data.parts import naming, pieces_of

_MOST_LEVELS = 1000
_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS_OF_A_PART = 200_000, 6_000_000, 200


class Sampled(NamedTuple):
    """Of one part."""

    path: str
    n_rows: int
    source: Source | None  # some of its rows, with `_DRAW`; None for a file of no bytes
    rate: float  # below which every draw is among them
    notes: list[str]


_DRAW = "\0draw"


def draws(number: int, piece: int, n_rows: int, seed: int) -> Any:
    """A number from 0 to 1 for each row, the same on every pass."""
    return np.random.default_rng([seed, number, piece, 0x5A]).random(n_rows)


def sample_part(numbered: tuple[int, str], request: Request, n_parts: int, seed: int, with_levels: bool) -> Sampled:
    """The rows of the lowest draws. `with_levels` adds a row for each value of every column that has few."""
    (number, path), notes, n_rows, kept, rate = numbered, list[str](), 0, None, 1.0
    with naming(path):
        for piece, source in enumerate(pieces_of(path, replace(request, warn=notes.append))):
            table = source.table.with_columns(pl.Series(_DRAW, draws(number, piece, source.table.height, seed)))
            n_rows += table.height
            table = table if kept is None else pl.concat([kept.table, table], how="vertical_relaxed")
            most = max(2 * min(_SAMPLE_ROWS, _SAMPLE_CELLS // table.width) // n_parts, _FEWEST_ROWS_OF_A_PART)
            own = table[_DRAW].to_numpy()
            rate = min(rate, float(np.partition(own, most)[most])) if len(own) > most else rate
            kept = replace(source, table=table.filter((own < rate) | (_firsts(table) if with_levels else False)))
    return Sampled(path, n_rows, kept, rate, notes)


def _firsts(table: pl.DataFrame) -> Any:
    """Whether each row is the first with some value, in a column that could be of categories."""
    flags = np.zeros(table.height, bool)
    for column in (one.alias("") for one in table if not (one.dtype.is_nested() or one.dtype == pl.Object)):
        if (
            column.head(10 * _MOST_LEVELS).n_unique() <= _MOST_LEVELS
            and len(places := column.arg_unique()) <= _MOST_LEVELS
        ):
            flags[places.to_numpy()] = True
    return flags


class Sample(NamedTuple):
    source: Source
    draws: Any  # of its rows
    n_rows: int  # in all the parts
    sizes: list[int]  # of each


def joined_sample(parts: Iterable[Sampled], warn: Warn, with_levels: bool) -> Sample:
    """Every row is as likely to be in it, but for those that bring a rare value."""
    parts = list(parts)
    if not (filled := [(part, part.source) for part in parts if part.source is not None and part.n_rows]):
        raise InputError(f"the {len(parts):,} parts have no rows")
    (first, source), n_rows = filled[0], sum(part.n_rows for part in parts)
    for part, own in filled:
        if odd := sorted(set(own.table.columns) ^ set(source.table.columns)):
            raise InputError(
                f"{shown(part.path)} and {shown(first.path)} differ in the columns {list_some(odd)}; match them"
            )
        for note in dict.fromkeys(part.notes):
            warn(f"{shown(part.path)}: {note}")
    try:
        table = pl.concat(
            [own.table.select(own.table[name] for name in source.table.columns) for _, own in filled],
            how="vertical_relaxed",
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the parts' columns differ in type ({str(error).splitlines()[0]}); save them alike") from None
    rate = min(*(part.rate for part in parts), min(_SAMPLE_ROWS, _SAMPLE_CELLS // table.width) / n_rows)
    table = table.filter((table[_DRAW].to_numpy() < rate) | (_firsts(table) if with_levels else False))
    parsed = [name for name in source.parsed if table[name].dtype.is_float()]
    return Sample(
        replace(source, table=table.drop(_DRAW), parsed=parsed),
        table[_DRAW].to_numpy(),
        n_rows,
        [part.n_rows for part in parts],
    )
