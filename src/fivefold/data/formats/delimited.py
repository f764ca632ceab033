"""CSV and its kin. Python splits the first rows, to find the table; polars splits the rest if it is regular."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base.columns import quote
from fivefold.core import limits
from fivefold.core.errors import InputError
from fivefold.data.formats.aligned import split_aligned
from fivefold.data.formats.header import HEAD_ROWS, NOTE, Header, Row, filled, find_header
from fivefold.data.formats.rows import table_of
from fivefold.data.formats.separators import NO_SEPARATOR, SPACES, checked_separator, likely_separator
from fivefold.data.formats.source import Request, Source, counted
from fivefold.data.number_formats import PLAIN, shows_a_point

_HINT = re.compile(rb'"?sep=(.)"?[,;\t]*\n')  # the first line by which Excel is told the separator
_HEAD_BYTES = 2_000_000
_COLONS = re.compile(r"\w+::.*::")  # MovieLens
_TWO_COLONS = "\x1e"  # stands for them, since a separator is one character
_NAMES = {
    ",": "commas",
    ";": "semicolons",
    "\t": "tabs",
    SPACES: "spaces",
    NO_SEPARATOR: "one column",
    _TWO_COLONS: "::",
}


class _Dialect(NamedTuple):
    separator: str
    quoted: bool = True
    padded: bool = False  # with a space after each separator
    escaped: bool = False  # with \" for a quotation mark inside a cell, as Spark and MySQL write it


class _QuotingError(InputError):
    pass


def read_delimited(data: bytes, request: Request) -> Source:
    """`data` is UTF-8."""
    if b"\r" in data:
        data = data.replace(b"\r\r\n" if b"\r\r\n" in data[:100_000] else b"\r\n", b"\n").replace(b"\r", b"\n")
    if data.endswith((b"\x1a", b"\x1a\n")):  # the end-of-file mark of DOS
        data = data.rstrip(b"\x1a\n")
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_CELL))
    separator = request.options.separator
    if hint := _HINT.match(data):
        data, separator = data[hint.end() :], separator or hint[1].decode()
    lines = _first_lines(data)
    if separator is None and len({line.count("::") for line in lines if line.strip()}) == 1 and _COLONS.match(lines[0]):
        data, separator = data.replace(b"::", _TWO_COLONS.encode()), _TWO_COLONS
    separator = likely_separator(lines) if separator is None else checked_separator(separator)
    if separator == ";" and _is_padded_with_commas(lines):
        data = b"\n".join(line.rstrip(b",") for line in data.split(b"\n"))
        lines = _first_lines(data)
    dialect = _dialect(lines, separator)
    try:
        return _read_in(dialect, data, request)
    except _QuotingError as error:
        others = [dialect._replace(escaped=True)] if b'\\"' in data else []
        others += [dialect._replace(quoted=False)] if separator == "\t" and not _quotes_by_rule(lines) else []
        for other in others:
            with suppress(InputError):
                return _read_in(other, data, request)
        raise InputError(str(error)) from None


def _is_padded_with_commas(lines: list[str]) -> bool:
    """A spreadsheet that expects commas splits such a file at its decimals, and saves every line with as many."""
    return lines[0].rstrip("\n").endswith(",") and len({line.count(",") for line in lines if line.strip()}) == 1


def _quotes_by_rule(lines: list[str]) -> bool:
    """Whether the writer of these lines with tabs evidently puts cells in quotation marks."""
    return 10 * sum(bool(re.search(r'(^|\t)"[^"]*"(\t|$)', line)) for line in lines) > len(lines)


def _read_in(dialect: _Dialect, data: bytes, request: Request) -> Source:
    separator = dialect.separator
    numbered = _rows(data, dialect)
    head, size = [], 0
    for line, row in numbered:
        head.append((line, row))
        size += len(row)
        if len(head) >= (request.options.header or 0) + (HEAD_ROWS if size < 100_000 else 20):
            break
    header = find_header([row for _, row in head], request)
    sample = [row for _, row in head[header.start :]]
    names, width = _names_and_width(header, sample)
    body = None
    is_plain = separator.isascii() and separator != SPACES and not (dialect.padded or dialect.escaped)
    # polars would pad short lines past any limit. Full ones have a byte or more for each cell.
    if sample and is_plain and _count(data, "\n") * width <= max(len(data), limits.MOST_UNPACKED_CELLS):
        floats = _float_columns(sample, width, separator, request)
        body = _split_regular(data, dialect, head[header.start][0] - 1, width, floats)
    if body is None:
        rows = [*head[header.start :], *numbered]
        if names is None and 5 * sum(len(row) not in (0, width) for row in sample) > len(sample):
            width = max(len(row) for _, row in rows)  # lists of any length, such as baskets
        body, short = _split_by_line(rows, width, separator)
    else:
        short = _short_rows(data, dialect, head[header.start][0], body)
    table, kept = table_of(body, names, request)
    if padded := int((short & kept).sum()):
        first = int(short[kept].argmax()) + 1
        request.warn(f"padded {counted(padded, 'short row')} with missing values (the first is row {first:,})")
    parsed = [name for name, dtype in table.schema.items() if dtype == pl.Float64]
    details, above = [_NAMES.get(separator, f"divided by {separator!r}")], head[header.start][0] - 1 if sample else 0
    return Source(table, details, separator, declared=(), parsed=parsed, lines_above=above)


def _first_lines(data: bytes) -> list[str]:
    """Also refuses a line past the limits, before anything splits it."""
    stream, lines = io.BytesIO(data), []
    for number in range(1, HEAD_ROWS + 1):
        line = stream.readline(20 * limits.LONGEST_CELL).decode(errors="ignore")
        if len(line) > limits.MOST_COLUMNS:
            marks = max(map(re.sub(r'"[^"]*"', "", line).count, ",;\t|"))
            limits.require_columns(marks + 1)
            if len(line) > ((marks or line.count(" ")) + 1) * (limits.LONGEST_CELL + 3) + line.count('"'):
                raise limits.cell_too_long(f"line {number}")
        lines.append(line)
        if stream.tell() == len(data) or (stream.tell() > _HEAD_BYTES and number > 5):
            break
    return lines


def _dialect(lines: list[str], separator: str) -> _Dialect:
    split = [line for line in lines if separator in line and "---" not in line][-30:]
    # A quoted cell may follow its separator closely, since many readers see the quotation mark only there.
    bare = [re.sub(r'"[^"]*"', '"', line).rstrip().rstrip(separator).replace(f'{separator}"', "x") for line in split]
    padded = bool(bare) and all(line.count(separator) == line.count(f"{separator} ") > 0 for line in bare)
    # Many programs write tabs with no quoting, so that a cell may start with a quotation mark of its own.
    loose = separator in ("\t", NO_SEPARATOR) and any(
        re.match(r'"(?:[^"]|"")*"[^"\n]', cell) for line in lines if '"' in line for cell in line.split(separator)
    )
    return _Dialect(separator, not loose, padded and separator != "\t")


def _rows(data: bytes, dialect: _Dialect) -> Iterator[tuple[int, Row]]:
    """Each row, with the line on which it starts."""
    if dialect.separator == SPACES:
        rows = split_aligned(data.decode().removesuffix("\n").split("\n"))
        limits.require_columns(max(map(len, rows)))
        yield from enumerate(rows, 1)
        return
    reader = csv.reader(
        map(bytes.decode, io.BytesIO(data)),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded,
        escapechar="\\" if dialect.escaped else None,
        strict=not dialect.padded,
    )
    line = 1
    try:
        for row in reader:
            limits.require_columns(len(row))
            yield line, [cell.strip() for cell in row] if dialect.padded else row
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.cell_too_long(f"line {line}") from None
        raise _QuotingError(f"line {line} cannot be split into cells ({error}); check its quotation marks") from None


def _names_and_width(header: Header, sample: list[Row]) -> tuple[Row | None, int]:
    rows = [row for row in sample if filled(row) > 1]
    widths = Counter(map(len, rows))
    if header.names is None:
        return None, max((width for width, uses in widths.items() if 10 * uses >= len(rows)), default=1)
    width = len(header.names)
    # R names no column of row labels.
    if set(widths) == {width + 1} and len({row[0] for row in rows}) == len(rows) > 1 and any(row[-1] for row in rows):
        return ["", *header.names], width + 1
    return header.names, max(width, 1)


def _float_columns(sample: list[Row], width: int, separator: str, request: Request) -> set[int]:
    """Columns that start as plain fractions, which polars parses faster as it splits. A model's rows stay as text."""
    if request.known:
        return set()
    plain = separator == "," and request.options.decimal_mark != ","
    # The first row and the last ones may be totals or means.
    columns = [list(filter(None, column)) for column in islice(zip_longest(*sample[1:-3][:50]), width)]
    return {
        position
        for position, cells in enumerate(columns)
        if all(map(PLAIN.fullmatch, cells)) and any("." in cell if plain else shows_a_point(cell) for cell in cells)
    }


def _split_regular(data: bytes, dialect: _Dialect, skip: int, width: int, floats: set[int]) -> pl.DataFrame | None:
    try:
        body = pl.read_csv(
            data,
            separator=dialect.separator,
            quote_char='"' if dialect.quoted else None,
            has_header=False,
            skip_lines=skip,
            schema={str(position): pl.Float64 if position in floats else pl.String for position in range(width)},
        )
    except pl.exceptions.PolarsError:
        return _split_regular(data, dialect, skip, width, set()) if floats else None
    has_quotes = b'"' in data
    columns = []
    for column in body:
        if column.dtype == pl.Float64:
            column = column.fill_nan(None) if math.isnan(column.sum()) else column
        elif has_quotes and (column == "").any():
            column = column.replace("", None)
        columns.append(column)
    return pl.DataFrame(columns)


def _short_rows(data: bytes, dialect: _Dialect, first_line: int, body: pl.DataFrame) -> NDArray[np.bool_]:
    """polars pads a short line with nulls and says nothing; the count of separators gives it away."""
    short = np.zeros(body.height, bool)
    if body.width == 1 or not body.to_series(-1).has_nulls():
        return short
    above = b"".join(islice(io.BytesIO(data), first_line - 1))
    mark, text = dialect.separator, [column for column in body if column.dtype == pl.String]
    inside = sum(int(column.str.count_matches(mark, literal=True).sum()) for column in text) if b'"' in data else 0
    if _count(data, mark) - _count(above, mark) - inside != body.height * (body.width - 1):
        widths = [len(row) for line, row in _rows(data, dialect) if line >= first_line][: body.height]
        short[: len(widths)] = np.array(widths) < body.width
    return short


def _count(data: bytes, mark: str) -> int:
    """As `bytes.count`, but with vector instructions, in blocks that stay in the cache."""
    octets = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(octets[at : at + 2**18] == ord(mark))) for at in range(0, len(octets), 2**18))


def _split_by_line(rows: list[tuple[int, Row]], width: int, separator: str) -> tuple[pl.DataFrame, NDArray[np.bool_]]:
    """The slow way, which can say which line is at fault. Also gives which rows were short."""
    limits.require_shape(len(rows), width)
    after_gap = False
    for index, (line, row) in enumerate(rows):
        at_foot = len(rows) - index <= 20
        after_gap |= at_foot and 2 * index > len(rows) and not filled(row)
        is_note = at_foot and bool(row) and bool(NOTE.match(row[0]))
        if filled(row[width:]) or (is_note and separator == SPACES):
            if not (is_note or (after_gap and all(len(other) != width for _, other in rows[index:]))):
                later = sum(bool(filled(other[width:])) for _, other in rows[index + 1 :])
                raise InputError(
                    f"line {line} ({quote(separator.join(row))}) has {len(row)} cells but the table has "
                    f"{counted(width, 'column')}{f', and so for {later:,} more' if later else ''}; correct or remove "
                    f"such lines, put quotation marks around a cell that holds {separator!r}, or give --separator or "
                    "--header"
                )
            row[:] = [separator.join(row)]
    columns = islice(zip_longest(*(row for _, row in rows), [""] * width), width)
    body = [pl.Series(str(j), [cell or None for cell in cells[:-1]], pl.String) for j, cells in enumerate(columns)]
    return pl.DataFrame(body), np.array([len(row) < width for _, row in rows], bool)
