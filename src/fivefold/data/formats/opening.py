"""From a file's bytes to a table of cells: unpacking, decoding, and choosing the reader."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from charset_normalizer import from_bytes

from fivefold.core import limits
from fivefold.core.errors import InputError
from fivefold.data.formats.arff import read_arff
from fivefold.data.formats.delimited import read_delimited
from fivefold.data.formats.json_rows import read_json
from fivefold.data.formats.names import format_by_name
from fivefold.data.formats.packing import unpacked
from fivefold.data.formats.source import Request, Source
from fivefold.data.formats.svmlight import looks_like_svmlight, read_svmlight
from fivefold.data.options import ReadOptions

_TEXT_READERS = {"csv": read_delimited, "json": read_json, "arff": read_arff, "svmlight": read_svmlight}
_TITLES = {"csv": "text", "json": "JSON", "arff": "ARFF", "svmlight": "SVMlight"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def binary_format(raw: bytes, options: ReadOptions) -> str | None:
    """Of unpacked bytes; None for text."""
    if options.format is not None:
        return options.format if options.format in ("excel", "parquet") else None
    if raw.startswith(_WORKBOOKS):
        return "excel"
    return "parquet" if raw.startswith(b"PAR1") and (raw.endswith(b"PAR1") or b"\0" in raw) else None


def open_table(raw: bytes, name: str, request: Request) -> Source:
    form = binary_format(raw := unpacked(raw), request.options)
    if form == "excel":
        from fivefold.data.formats.workbook import read_workbook

        source = read_workbook(raw, request)
    elif form == "parquet":
        source = Source(_read_parquet(raw), ["Parquet"])
    else:
        return open_text(raw, name, request)
    _require_short_cells(source.table)
    return source


def open_text(raw: bytes, name: str, request: Request) -> Source:
    raw, encoding = as_utf8(raw, request.options.encoding)
    if not raw or raw.isspace():
        raise InputError("it is empty")
    kind = request.options.format or text_format(raw[:100_000].decode(errors="ignore"), name, request)
    try:
        source = _TEXT_READERS[kind](raw, request)
    except UnicodeEncodeError:
        raise InputError("it holds half of a \\u escape pair; correct or remove it") from None
    source.details[:0] = [_TITLES[kind], encoding]
    _require_short_cells(source.table)
    return source


def text_format(start: str, name: str, request: Request) -> str:
    if re.match(r'\s*(\{\s*["}]|\[\s*[\[{])', start):
        return "json"
    if re.match(r"(?i)\s*<(\?xml|!doctype|html|table|meta)\b", start):
        raise InputError("it is HTML or XML; open it in a spreadsheet and save it as .xlsx or .csv")
    if re.search(r"(?im)^[ \t]*@relation\s", start) and start.lstrip()[:1] in "%@":
        return "arff"
    if request.options.separator is None and ":" in start and looks_like_svmlight(start, request):
        return "svmlight"
    named = format_by_name(name)
    return named if named in _TEXT_READERS else "csv"


def as_utf8(raw: bytes, encoding: str | None) -> tuple[bytes, str]:
    if encoding is None:
        match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "gb18030", "cp1252"]).best()
        if match is None:
            raise InputError("it is not text in a usual encoding; if it is a text file, name one with --encoding")
        return (raw if match.encoding == "utf_8" and not match.bom else str(match).encode()), match.encoding
    try:
        return raw.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try utf-8, gb18030 or cp1252") from None
    except UnicodeError as error:
        raise InputError(f"it is not {encoding} text ({error}); try another --encoding") from None


@contextmanager
def refusing_damaged_parquet() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("its Parquet data is damaged or cut short; copy the file again") from None


def _read_parquet(raw: bytes) -> pl.DataFrame:
    with refusing_damaged_parquet():
        scan = pl.scan_parquet(io.BytesIO(raw))
        limits.require_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return scan.collect()


def _require_short_cells(table: pl.DataFrame) -> None:
    for column in table:
        is_coded = column.dtype in (pl.Categorical, pl.Enum)
        if is_coded or (column.dtype == pl.String and column.estimated_size() > limits.LONGEST_CELL):
            cells = column.alias("").cast(pl.String)
            if not (cells.str.len_bytes() > limits.LONGEST_CELL).any():
                continue
            rows = (cells.str.len_chars() > limits.LONGEST_CELL).arg_true()
            if len(rows):
                raise limits.cell_too_long(f"column {column.name!r}, row {rows[0] + 1},")
