"""Splitting delimited text into cells. The first line names the columns, and every other line is a row."""

import csv
import io
from collections import Counter
from itertools import islice

import polars as pl

from fivefold.base.columns import quote
from fivefold.core.errors import InputError

_SEPARATORS = ",\t;|"
_HEADER_RULE = "the first line must name the columns, so remove any title above it"


def split_cells(text: str, separator: str | None) -> pl.DataFrame:
    """Every cell as text, or null where it is empty."""
    if not text or text.isspace():
        raise InputError("it is empty")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    separator = _checked(separator) if separator is not None else _likely_separator(text)
    grid = _split_regular(text, separator)
    return _with_header(_split_by_line(text, separator) if grid is None else grid)


def _checked(separator: str) -> str:
    separator = "\t" if separator in ("tab", r"\t") else separator
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"the separator must be one ASCII character such as ';', or 'tab', not {separator!r}")
    return separator


def _likely_separator(text: str) -> str:
    """The one that cuts the first lines most evenly, and then into the most cells."""
    start = text[:100_000]

    def fit(separator: str) -> tuple[float, int]:
        widths = [len(row) for row in islice(filter(None, csv.reader(io.StringIO(start), delimiter=separator)), 50)]
        return (widths.count(widths[0]) / len(widths), widths[0]) if widths and widths[0] > 1 else (0, 0)

    best = max(_SEPARATORS, key=fit)
    if fit(best)[0]:
        return best
    # A first line of one cell is a table of one column, or else a title, which the true separator will expose.
    lines = start.splitlines()[1:50]
    return next((mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) > len(lines)), ",")


def _split_regular(text: str, separator: str) -> pl.DataFrame | None:
    """The quick way, for text whose lines all hold the same number of cells."""
    try:
        grid = pl.read_csv(text.encode(), separator=separator, has_header=False, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    if grid.to_series(-1).has_nulls():
        # polars pads a short line with nulls and says nothing; the count of separators gives it away.
        quoted = (
            sum(grid.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0)) if '"' in text else 0
        )
        if text.count(separator) - quoted != grid.height * (grid.width - 1):
            return None
    return grid.select(pl.all().replace("", None)) if '""' in text else grid


def _split_by_line(text: str, separator: str) -> pl.DataFrame:
    """The slow way, which passes over blank lines and can say which line is at fault."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
    rows: list[list[str]] = []
    line = 1
    try:
        for row in reader:
            if len(row) > 1 or (row and row[0].strip()):
                if rows and len(row) != len(rows[0]):
                    raise _uneven(line, row, rows, separator)
                rows.append(row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} cannot be split into cells ({error}); check its quotation marks") from None
    columns = enumerate(zip(*rows, strict=True))
    return pl.DataFrame(
        [pl.Series(str(index), [cell or None for cell in cells], pl.String) for index, cells in columns]
    )


def _uneven(line: int, row: list[str], earlier: list[list[str]], separator: str) -> InputError:
    if len(row) < len(earlier[0]):
        advice = "complete the line, or remove it if it is not a row"
    else:
        advice = f"put quotation marks around a cell that holds {separator!r}"
        advice = f"{_HEADER_RULE}, or {advice}" if len(earlier) == 1 or len(earlier[0]) == 1 else advice
    return InputError(
        f"line {line} ({quote(separator.join(row))}) has {len(row)} cell{'s' * (len(row) != 1)} "
        f"but the first line has {len(earlier[0])}; {advice}"
    )


def _with_header(grid: pl.DataFrame) -> pl.DataFrame:
    if grid.is_empty():
        raise InputError("it has no cells")
    columns = []
    for position, (name, cells) in enumerate(zip(grid.row(0), grid[1:], strict=True), 1):
        if name and name.strip():
            columns.append(cells.alias(name))
        elif cells.null_count() < len(cells):
            if position > 1:
                raise InputError(f"column {position} has no name; {_HEADER_RULE}")
            columns.append(cells.alias("Unnamed: 0"))  # the row labels that pandas and R write, under pandas' name
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise InputError(f"{count} columns are named {quote(name)}; the first line must give each its own name")
    return pl.DataFrame(columns)
