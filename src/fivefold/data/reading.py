"""Reading a table from a file: bytes to text, text to cells, cells to typed columns."""

import gzip
import io
import logging
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from fivefold.base.cells import as_number
from fivefold.base.columns import Table, list_some, quote
from fivefold.core.errors import InputError, warn_user
from fivefold.data import examples
from fivefold.data.column_types import spoilt_numbers, type_columns
from fivefold.data.delimited import split_cells
from fivefold.data.files import FilePath, reading, shown
from fivefold.data.options import DETECT, ReadOptions

Spellings = dict[str, Any]  # for each column, plain values that a model file can hold

_log = logging.getLogger(__name__)

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".arff", ".zip", ".ffm")
_TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")


def read_table(source: FilePath, **options: Any) -> pl.DataFrame:
    """Read a CSV file (gzipped or not), a Parquet file, or a bundled example such as `"iris"`.

    A column becomes numbers or dates only if all its cells are; otherwise its text is unchanged. `encoding` and
    `separator` override what is detected.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"read_table takes the path of a file, not a {type(source).__name__}")
    frame = read_frame(source, ReadOptions.of(options), typed=True)
    for column, dtype in zip(Table.of(frame).columns, frame.dtypes, strict=True):
        if dtype == pl.String and (problem := spoilt_numbers(column)):
            warn_user(problem)
    return frame


def table_to_learn(
    source: Any, options: ReadOptions = DETECT, *, target: str | None = None, warn: Callable[[str], None] = warn_user
) -> tuple[Table, Spellings]:
    """A path, an example's name or any frame, with its columns typed; and how they were written."""
    if isinstance(source, str | os.PathLike):
        source = read_frame(source, options, typed=True, warn=warn)
    table = Table.of(source)
    return table, dict.fromkeys(table.names)


def table_to_apply(
    source: Any, spellings: Spellings, options: ReadOptions = DETECT, *, warn: Callable[[str], None] = warn_user
) -> Table:
    """Rows for a trained model. Cells stay as written until its schema asks a column for numbers or dates."""
    if isinstance(source, str | os.PathLike):
        source = read_frame(source, options, typed=False, warn=warn)
    return Table.of(source)


def read_frame(
    source: FilePath,
    options: ReadOptions,
    *,
    typed: bool,
    warn: Callable[[str], None] = warn_user,
) -> pl.DataFrame:
    """Rows for a trained model are read with `typed=False`: its schema, not the batch, says what each column is."""
    if examples.is_example(source):
        return examples.load_example(str(source))
    with reading(source) as file:
        raw = file.read()
    try:
        raw = _unpacked(raw)
        if raw.startswith(b"PAR1") and (raw.endswith(b"PAR1") or Path(source).suffix == ".parquet"):
            frame, form = _parquet(raw), "Parquet"
        elif Path(os.fspath(source).lower().removesuffix(".gz")).suffix in _OTHER_FORMATS:
            raise InputError("only CSV and Parquet are read; save the table as one of those")
        else:
            text, form = _decoded(raw, options.encoding)
            del raw
            frame = split_cells(text, options.separator)
            del text
            _check_stray_lines(frame, warn)
            frame = type_columns(frame) if typed else frame
    except InputError as error:
        raise InputError(f"cannot read {shown(source)}: {error}") from None
    _log.info(f"Read {shown(source)} ({form}): {frame.height:,} rows, {frame.width:,} columns")
    return frame


def _unpacked(raw: bytes) -> bytes:
    try:
        return gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, zlib.error):
        raise InputError("its gzip data is damaged or cut short; copy the file again") from None


def _parquet(raw: bytes) -> pl.DataFrame:
    try:
        return pl.read_parquet(io.BytesIO(raw))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("its Parquet data is damaged or cut short; copy the file again") from None


def _decoded(raw: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding is None:
        match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "gb18030", "cp1252"]).best()
        if match is None:
            raise InputError("it is not text in a usual encoding; if it is a CSV file, name one with --encoding")
        return str(match), match.encoding
    try:
        return raw.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try utf-8, gb18030 or cp1252") from None
    except UnicodeError as error:
        raise InputError(f"it is not {encoding} text ({error}); try another --encoding") from None


def _check_stray_lines(cells: pl.DataFrame, warn: Callable[[str], None]) -> None:
    """Lines that split like any other, but are probably not what they are taken for."""
    if cells.is_empty():
        return
    names = cells.columns
    if cells.width > 1 and (cells.to_series(-1) == names[-1]).any():
        repeats = np.all([(column == column.name).alias("").fill_null(False) for column in cells], axis=0)
        if repeats.any():
            raise InputError(f"row {repeats.argmax() + 1} repeats the names of the columns; remove it")
    if cells.width == 1 and all(len((cell or "").split()) > 2 for cell in (names[0], *cells.to_series().head(20))):
        warn("the file is read as one column; if spaces divide its cells, save it with commas between them")
    # Whole numbers make fair names (years, positions); fractions hardly do.
    numbers = [as_number(name) for name in names]
    if any(number is not None and number % 1 > 0 for number in numbers):
        first = [as_number(cell or "") for cell in cells.row(0)]
        if all((name is None) == (cell is None) for name, cell in zip(numbers, first, strict=True)):
            warn(f"the first line ({list_some(names, 3)}) is taken as the columns' names; if it is a row, add a header")
    label = next(filter(None, cells.row(-1)), "")
    if label.strip().rstrip(":：").lower() in _TOTALS and (cells.to_series(0) == label).sum() <= 1:
        warn(f"the last row starts with {quote(label)} and is read like the others; remove it if it is a total")
