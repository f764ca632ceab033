"""A table that is too large to hold: a folder or a glob of parts, or one long file, read a piece at a time."""

import codecs
import glob
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fivefold.base.columns import list_some
from fivefold.core.errors import InputError, Warn
from fivefold.core.limits import LONGEST_CELL
from fivefold.data.files import reading, shown
from fivefold.data.formats.names import named_as_table
from fivefold.data.formats.opening import open_table, open_text, refusing_damaged_parquet
from fivefold.data.formats.source import Request, Source

PIECE_BYTES = 2**25
PIECE_CELLS = 2**22

_PART = re.compile(r"[^._~].*\.(parquet|(csv|tsv)(\.gz)?)", re.IGNORECASE)
_MOST_LEVELS = 1000
_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS_OF_A_PART = 200_000, 6_000_000, 200


def parts_of(source: Any) -> list[str] | None:
    """The files, if this is a glob, or a folder of tables with no class folders. 2 comes before 10."""
    if not isinstance(source, str | os.PathLike):
        return None
    name = os.path.expanduser(source)  # noqa: PTH111 (a Path would tidy a pattern)
    if os.path.isdir(name):  # noqa: PTH112 (unlike Path's, it bears a long name)
        found = [entry for entry in Path(name).iterdir() if entry.name[0] not in "._~"]
        if any(map(Path.is_dir, found)) or not any(_PART.fullmatch(entry.name) for entry in found):
            return None
        found = [entry for entry in found if named_as_table(entry.name)]
    elif re.search("[*?]", name) and not os.path.lexists(name):
        matched = map(Path, glob.glob(name, recursive=True))  # noqa: PTH207
        if not (found := [entry for entry in matched if entry.is_file() and entry.name[0] not in "._~"]):
            raise InputError(f"no file matches {shown(source)}; check the pattern")
    else:
        return None
    if others := sorted(entry.name for entry in found if not _PART.fullmatch(entry.name)):
        raise InputError(
            f"parts must be .parquet, .csv or .tsv files, unlike {list_some(others, 3)}; use a narrower glob"
        )
    files = [str(entry.absolute()) for entry in found]  # a cluster's workers may have started elsewhere
    return sorted(files, key=lambda one: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), one))


def is_long_file(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(path := Path(source).expanduser()):  # noqa: PTH113
        return False
    is_packed = path.suffix.lower() in (".gz", ".parquet")
    return bool(_PART.fullmatch(f"a{path.name}")) and path.stat().st_size > PIECE_BYTES * (1 if is_packed else 4)


@contextmanager
def naming(path: str, first_row: int = 0) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"in {shown(path)}{f', counting after its row {first_row:,}' * bool(first_row)}: {error}"
        ) from None


def pieces_of(path: str, request: Request) -> Iterator[Source]:
    """A file of no bytes has none. One with a header alone has one, of no rows."""
    with reading(path) as file:
        start = file.read(4)
    if start == b"PAR1" and request.options.format in (None, "parquet"):
        yield from _parquet_pieces(path)
    elif start:
        yield from _text_pieces(path, request, start.startswith(b"\x1f\x8b"), looks_at_others=True)


def _parquet_pieces(path: str) -> Iterator[Source]:
    with refusing_damaged_parquet():
        scan = pl.scan_parquet(Path(path).expanduser(), glob=False, hive_partitioning=False)
        size = max(1, PIECE_CELLS // max(1, len(scan.collect_schema())))
        for first in range(0, max(1, scan.select(pl.len()).collect().item()), size):
            yield Source(scan.slice(first, size).collect(), ["Parquet"])


def _text_pieces(path: str, request: Request, is_gzip: bool, looks_at_others: bool) -> Iterator[Source]:
    """Each piece after the first gets the lines down to the header too, and is read as a file of its own."""
    head, quiet = b"", replace(request, warn=lambda _: None)

    def others_than(number: int) -> Iterator[pl.DataFrame]:
        """The file is read again, but only to check a row that looks like a total."""
        pieces = _text_pieces(path, quiet, is_gzip, looks_at_others=False) if looks_at_others else ()
        return (source.table for other, source in enumerate(pieces) if other != number)

    for number, (text, is_last) in enumerate(_stretches(path, is_gzip)):
        if is_last and not number:
            yield open_table(text, path, request)
            return
        own = replace(request, has_top=not number, has_foot=is_last, other_pieces=partial(others_than, number))
        source = open_text(head + text, path, own)
        if not number:
            has_hint = text.removeprefix(codecs.BOM_UTF8)[:5].lower().lstrip(b'"').startswith(b"sep=")
            head = b"".join(islice(io.BytesIO(text), source.lines_above + has_hint))
            options = replace(request.options, separator=request.options.separator or source.separator)
            request = replace(request, options=options)
        yield source


def _stretches(path: str, is_gzip: bool) -> Iterator[tuple[bytes, bool]]:
    """Whole rows, and whether they are the last. A short end joins the rows above, by which its foot is judged."""
    with reading(path) as stored:
        file: Any = gzip.GzipFile(fileobj=stored) if is_gzip else stored
        try:
            text = file.read(PIECE_BYTES)
            if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\n" not in text:
                text += file.read()
            while text.strip():
                text = _to_a_rows_end(text, file)
                following = file.read(PIECE_BYTES)
                if len(following) < PIECE_BYTES // 4:
                    text, following = text + following, b""
                yield text, not following.strip()
                text = following
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError("it is damaged or cut short; copy the file again") from None


def _to_a_rows_end(text: bytes, file: Any) -> bytes:
    """A line's end within quotation marks is no row's end. But a stray mark must not swallow the file."""
    lines = [text, file.readline()]
    n_marks, size = sum(line.count(b'"') for line in lines), 0
    while n_marks % 2 and size < 4 * LONGEST_CELL and (line := file.readline()):
        n_marks, size = n_marks + line.count(b'"'), size + len(line)
        lines.append(line)
    return b"".join(lines)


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
