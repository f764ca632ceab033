"""Excel and OpenDocument workbooks. Cells become text, so that a sheet is laid out and typed as a CSV file is."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from fivefold.base.columns import list_some
from fivefold.core import limits
from fivefold.core.errors import InputError
from fivefold.data.formats.header import HEAD_ROWS, find_header
from fivefold.data.formats.rows import table_of
from fivefold.data.formats.source import Request, Source
from fivefold.data.number_formats import MAYBE_GROUPED

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^<>]*? )?r="([A-Z]+)(\d+)"[^<>]*(?<!/)>')


def read_workbook(raw: bytes, request: Request) -> Source:
    try:
        if raw.startswith(b"PK"):
            _require_modest_sheets(raw)
        book = fastexcel.read_excel(raw)
        name = _sheet_name(book, request)
        text, numbers = _load(book, name)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        pl.exceptions.PanicException,
    ):
        raise InputError("the workbook is damaged or has a password; open it and save it again without one") from None
    if text.is_empty():
        raise InputError(f"sheet {name!r} is empty")
    grid = pl.DataFrame([_as_text(*pair).alias(str(j)) for j, pair in enumerate(zip(text, numbers, strict=True))])
    head = grid.head(HEAD_ROWS + (request.options.header or 0)).rows()
    header = find_header([[cell or "" for cell in row] for row in head], request)
    table, kept = table_of(grid[header.start :], header.names, request)
    # The table's columns are those of the sheet without the empty ones, so the ones with cells pair off in order.
    body = zip(grid[header.start :].filter(kept), numbers[header.start :].filter(kept), strict=True)
    fractions = [(stored % 1 != 0).any() for cells, stored in body if cells.count()]
    names = [column.name for column in table if column.count()]
    exact = {name for name, fraction in zip(names, fractions, strict=True) if fraction}
    return Source(table, [f"sheet {name!r}"], declared=(), exact=exact)


def _load(book: fastexcel.ExcelReader, name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every cell as text, and the cells that are numbers. Left to itself, fastexcel loses late text among numbers."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    text, numbers = load("string"), load("float")
    # Text such as 1.234 loads as a float too, though its point may mark thousands. Only a stored number has a truth.
    fractions = (cells.filter((stored % 1 != 0).fill_null(False)) for cells, stored in zip(text, numbers, strict=True))
    if any(len(cells) and cells.str.contains(MAYBE_GROUPED).all() for cells in fractions):
        pairs = zip(numbers, load("boolean"), strict=True)
        numbers = pl.DataFrame([stored.set(truths.is_null(), None) for stored, truths in pairs])
    return text, numbers


def _sheet_name(book: fastexcel.ExcelReader, request: Request) -> str:
    """The one asked for; else the first visible one that holds a table, and not just a cover note."""
    names, asked = book.sheet_names, request.options.sheet
    if asked is not None:
        if str(asked) in names:
            return str(asked)
        if str(asked).isdecimal() and 1 <= int(asked) <= len(names):
            return names[int(asked) - 1]
        raise InputError(f"it has no sheet {asked!r}; give a name, or a number from 1: {list_some(names, 20)}")
    if len(names) == 1:
        return names[0]
    known, ranks, sizes = set(request.known), {}, {}
    for name in names:
        sheet = book.load_sheet(name, header_row=None, n_rows=30, dtypes="string")
        if sheet.width and sheet.total_height:
            matches = len(known.intersection(cell for row in sheet.to_polars().rows() for cell in row))
            ranks[name] = (sheet.visible == "visible", 2 * matches > len(known), sheet.width > 1)
            sizes[name] = sheet.width * sheet.total_height
    if not ranks:
        return names[0]
    best = [name for name in ranks if ranks[name] == max(ranks.values())]
    chosen = next(name for name in best if 10 * sizes[name] >= max(map(sizes.__getitem__, best)) or sizes[name] > 60)
    if others := [name for name in ranks if name != chosen]:
        request.warn(f"read sheet {chosen!r} and not {list_some(others)}; --sheet chooses another")
    return chosen


def _as_text(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number to nine places in text, and gives every date a time and every time a date."""
    cell, number = pl.col("text"), pl.col("number")
    moments = text.filter(text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:"))
    plain = cell.str.strip_prefix("1899-12-31 ")
    if len(moments) and moments.str.ends_with(" 00:00:00").all():
        plain = cell.str.strip_suffix(" 00:00:00")
    exact = pl.when(cell.cast(pl.Float64, strict=False) != number).then(number.cast(pl.String))
    frame = pl.DataFrame({"text": text.cast(pl.String), "number": numbers.cast(pl.Float64)})
    return frame.select(exact.otherwise(plain).replace("", None)).to_series()


def _require_modest_sheets(raw: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner would exhaust the memory."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        limits.require_unpacked_size(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            with archive.open(name) as sheet:
                chunk = sheet.read(2**16)
                stated = _DIMENSION.search(chunk)
                if stated and _column_number(stated[1]) * int(stated[2]) <= limits.MOST_UNPACKED_CELLS // 4:
                    continue
                rows = columns = 0  # the stated size counts cells that only have a style
                while chunk:
                    for letters, digits in _FILLED_CELL.findall(chunk):
                        rows, columns = max(rows, int(digits)), max(columns, _column_number(letters))
                    more = sheet.read(2**22)
                    chunk = more and chunk[-200:] + more
                limits.require_shape(rows, columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
