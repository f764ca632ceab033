"""Reading a table from a file or a frame: bytes to cells in `formats`, then cells to typed columns."""

import logging
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, warn_user
from fivefold.data import examples
from fivefold.data.applying import spelt_table
from fivefold.data.column_types import spoilt_numbers, type_columns
from fivefold.data.files import FilePath, reading, shown
from fivefold.data.formats.source import Request, Source, counted
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.spelling import Spellings

_log = logging.getLogger(__name__)

STANDARD_INPUT = "-"
_Result = TypeVar("_Result")


def read_table(source: FilePath, **options: Any) -> pl.DataFrame:
    """Read a table as people save it: CSV or other text, Excel, Parquet, JSON, ARFF or SVMlight, compressed or not.

    `source` is a path, `"-"` for standard input, or a bundled example such as `"iris"`. A column becomes numbers,
    dates or Booleans only if one format fits all its cells; otherwise its text is unchanged. A warning counts any
    rows that are dropped.

    The options override what is detected: `encoding`, `separator`, `format`, `sheet`, `header`, `decimal`,
    `date_order` and `keep_rows`.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"read_table takes the path of a file, not a {type(source).__name__}")
    table, _ = table_to_learn(source, ReadOptions.of(options), lossless=True)
    for column in table.columns:
        if column.data.dtype == pl.String and (problem := spoilt_numbers(column)):
            warn_user(problem)
    return pl.DataFrame([column.data.alias(column.name) for column in table.columns])


def table_to_learn(
    source: Any,
    options: ReadOptions = DETECT,
    *,
    target: str | list[str] | None = None,
    as_written: Collection[str] = (),
    lossless: bool = False,
    warn: Callable[[str], None] = warn_user,
) -> tuple[Table, Spellings]:
    """A path, an example's name or any frame, with its columns typed; and how they were written.

    A `target` of yes and no keeps its labels, and the columns `as_written` keep their text. Unless `lossless`, a few
    words among the numbers or dates of another column become missing, and its `remark` says so.
    """

    def typed(cells: Source, note: Callable[[str], None]) -> tuple[Table, Spellings]:
        return type_columns(cells, options, note, target=target, as_written=as_written, lossless=lossless)

    return _read(source, Request(options, warn), typed)


def table_to_study(
    source: Any, options: ReadOptions, target: str | None, warn: Callable[[str], None]
) -> tuple[Table, Spellings, Table]:
    """As `table_to_learn`, and then the table as it was written, to be given back with the results."""

    def both(cells: Source, note: Callable[[str], None]) -> tuple[Table, Spellings, Table]:
        return *type_columns(cells, options, note, target=target, as_written=(), lossless=False), Table.of(cells.table)

    return _read(source, Request(options, warn), both)


def table_to_apply(
    source: Any, spellings: Spellings, options: ReadOptions = DETECT, *, warn: Callable[[str], None] = warn_user
) -> Table:
    """Rows for a trained model. Cells stay as written until its schema asks a column for numbers or dates."""
    request = Request(options, warn, spellings)
    return _read(source, request, lambda cells, _: spelt_table(cells, spellings, options, warn))


def text_to_apply(text: bytes, spellings: Spellings, options: ReadOptions, warn: Callable[[str], None]) -> Table:
    """As `table_to_apply`, for a request's body. It is never unpacked, since a small one could fill the memory."""
    from fivefold.data.formats.opening import open_text

    return spelt_table(open_text(text, "", Request(options, warn, spellings)), spellings, options, warn)


def _read(given: Any, request: Request, finish: Callable[[Source, Callable[[str], None]], _Result]) -> _Result:
    """`finish` takes the cells, and where to put notes. A file's are held back, so that a refusal stands alone."""
    if examples.is_example(given):
        given = examples.load_example(given)
    if not isinstance(given, str | os.PathLike):
        return finish(Source(given), request.warn)
    from fivefold.data.formats.opening import open_table

    name = name_of_source(given)
    notes: list[str] = []
    raw = content_of(given)
    with naming(given):
        source = open_table(raw, os.fspath(given), replace(request, warn=notes.append))
        del raw
        result = finish(source, notes.append)
    rows, columns = source.table.shape
    _log.info(f"Read {name} ({', '.join(source.details)}): {counted(rows, 'row')}, {counted(columns, 'column')}")
    for note in notes:
        request.warn(f"{name}: {note}")
    return result


def name_of_source(path: FilePath) -> str:
    return "standard input" if path == STANDARD_INPUT else shown(path)


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Say which file a refusal is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot read {name_of_source(path)}: {error}") from None


def content_of(path: FilePath) -> bytes:
    if path == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped to standard input; pipe a table in, or name a file")
        return sys.stdin.buffer.read()
    if os.path.isdir(Path(path).expanduser()):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        raise InputError(f"cannot read {shown(path)} as a table: it is a folder; name a file in it")
    with reading(path) as file:
        return file.read()
