"""From a file or a frame to baskets."""

import json
import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from fivefold.base.columns import CellTypeError, Table, quote
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.data import examples
from fivefold.data.applying import spelt_table
from fivefold.data.baskets import lines
from fivefold.data.baskets.layout import LAYOUTS, Layout, layout_of
from fivefold.data.baskets.lines import JUDGED_ROWS
from fivefold.data.baskets.margins import without_margins
from fivefold.data.baskets.spellings import merged_spellings
from fivefold.data.column_types import type_columns
from fivefold.data.formats.header import Row
from fivefold.data.formats.opening import as_utf8, binary_format, open_table, open_text, text_format
from fivefold.data.formats.packing import unpacked
from fivefold.data.formats.source import Request, Source, counted
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.reading import content_of, name_of_source, naming
from fivefold.learners.association.baskets import Baskets

_log = logging.getLogger(__name__)

_JUDGED_CHARACTERS = 2**20


class Read(NamedTuple):
    baskets: Baskets
    names: list[Any] | None  # of the baskets
    layout: Layout
    table: Table | None = None  # as written, if the baskets came from one


class Wanted(NamedTuple):
    """What the user said of the layout; or a model's, which new baskets may or may not share."""

    layout: str | None = None
    order: str | None = None
    item: str | None = None
    known: Layout | None = None


def baskets_of(
    source: Any, layout: str | None = None, order: str | None = None, item: str | None = None, **options: Any
) -> Baskets:
    return read_baskets(source, Wanted(layout, order, item), ReadOptions.of(options)).baskets


def read_baskets(source: Any, wanted: Wanted, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Read:
    if wanted.layout not in (None, *LAYOUTS):
        raise InputError(f"layout must be lines, pairs or table, not {wanted.layout!r}")
    if (wanted.layout == "lines" and (wanted.order or wanted.item)) or (wanted.layout == "table" and wanted.item):
        raise InputError(
            f"--order and --item name the columns of pairs, so they do not go with --layout {wanted.layout}"
        )
    if examples.is_example(source):
        source = examples.load_example(source)
    if not isinstance(source, str | os.PathLike):
        return _in_one_spelling(_of_cells(Source(source), wanted, options, warn, may_be_lines=True), wanted, warn)
    raw, name, notes = content_of(source), name_of_source(source), list[str]()
    with naming(source):
        read = _of_content(unpacked(raw), os.fspath(source), wanted, options, notes.append)
    read = _in_one_spelling(read, wanted, notes.append)
    baskets, layout = read.baskets, read.layout
    how = {"lines": "a basket a line", "table": "a basket a row"}.get(layout.name, f"items in {layout.item!r}")
    how += f", by {layout.order!r}" * (layout.order is not None)
    _log.info(f"Read {name} ({how}): {counted(baskets.n_baskets, 'basket')}, {counted(len(baskets.items), 'item')}")
    for note in notes:
        warn(f"{name}: {note}")
    return read


def _in_one_spelling(read: Read, wanted: Wanted, warn: Warn) -> Read:
    """A table's items are its columns; and a model finds each item among those that it knows."""
    if read.layout.name == "table" or wanted.known is not None:
        return read
    return read._replace(baskets=merged_spellings(read.baskets, warn))


def _of_content(raw: bytes, name: str, wanted: Wanted, options: ReadOptions, warn: Warn) -> Read:
    if (form := binary_format(raw, options)) is None:
        return of_text(raw, name, wanted, options, warn)
    if form == "excel" and not (wanted.order or wanted.item):
        grid = open_table(raw, name, Request(replace(options, header=0, keep_rows=True), lambda _: None)).table
        rows, margins = without_margins(lines.rows_of(column.to_list() for column in grid), _for_lines(options, wanted))
        if _are_lines(rows, wanted):
            return _of_lines(rows, options.header, warn, margins)
    return _of_cells(open_table(raw, name, Request(options, warn)), wanted, options, warn, form == "parquet")


def of_text(raw: bytes, name: str, wanted: Wanted, options: ReadOptions, warn: Warn) -> Read:
    request = Request(options, warn)
    text = as_utf8(raw, options.encoding)[0].decode()
    if not text.strip():
        raise InputError("it is empty")
    form = options.format or text_format(text[:100_000], name, request)
    if form == "json" and (lists := _json_lists(text)) is not None:
        return Read(Baskets.of_lists(lists), None, Layout("lines"))
    if form == "csv" and not (wanted.order or wanted.item):
        start = text[: text.find("\n", _JUDGED_CHARACTERS) + 1 or None]
        rows, margins = lines.split_lines(start, _for_lines(options, wanted))
        if _are_lines(rows, wanted):
            if len(start) < len(text):
                rows, margins = lines.split_lines(text, _for_lines(options, wanted))
            lines.require_closed_quotes(rows)
            return _of_lines(rows, options.header, warn, margins)
        if options.header is None and rows and not margins and len(rows[0]) == 2 and _is_first_pair(rows):
            request = Request(replace(options, header=0), warn)
    return _of_cells(open_text(raw, name, request), wanted, options, warn, may_be_lines=form == "json")


def _for_lines(options: ReadOptions, wanted: Wanted) -> ReadOptions:
    """A model answers every line: among a few baskets, an item that does not recur is no sign of a title."""
    return options if wanted.known is None else replace(options, keep_rows=True)


def _json_lists(text: str) -> list[Any] | None:
    with suppress(ValueError, RecursionError):  # the reader of tables says what is wrong
        if re.match(r"\s*\[\s*\[", text):
            return list(json.loads(text))
        if re.match(r"\s*\[\s*[^\s{]", text):
            return [json.loads(line) for line in text.splitlines() if line.strip()]
    return None


def _is_first_pair(rows: list[Row]) -> bool:
    """Among pairs of texts, a header cannot be told from the rest by its type; but no name recurs as a value."""
    recurs = any(row[:1] == rows[0][:1] or row[1:] == rows[0][1:] for row in rows[1:JUDGED_ROWS])
    return recurs or (len(rows) > 1 and lines.are_numbered([row[0] for row in rows[:JUDGED_ROWS]]))


def _are_lines(rows: list[Row], wanted: Wanted) -> bool:
    if wanted.layout is not None:
        return wanted.layout == "lines"
    if (known := wanted.known) is None:
        return lines.are_baskets(rows)
    if known.columns and any(set(map(str.strip, known.columns)) & set(row) and not known.flags for row in rows[:20]):
        return False
    if known.flags and any(set(map(str.strip, known.flags)) <= set(row) for row in rows[:20]):
        return False
    return len(rows) < 20 or lines.are_baskets(rows)  # a few baskets are too few to judge by


def _of_lines(rows: list[Row], header: int | None, warn: Warn, margins: Sequence[str] = ()) -> Read:
    if margins:
        count, first = counted(len(margins), "row"), quote(margins[0])
        warn(f"dropped {count} of titles or notes ({first}); --keep-rows keeps such rows")
    rows, names = lines.without_labels(rows, header, warn) if rows else (rows, None)
    return Read(Baskets.of_lists(rows), names, Layout("lines"))


def _of_cells(source: Source, wanted: Wanted, options: ReadOptions, warn: Warn, may_be_lines: bool) -> Read:
    written, known = Table.of(source.table), wanted.known
    if known is not None and known.columns and (known.name == "table" or all(map(written.has, known.columns))):
        return Read(*known.baskets(written, spelt_table(source, known.spellings, options, warn)), known, written)
    if may_be_lines and not (wanted.order or wanted.item) and wanted.layout in (None, "lines"):
        with suppress(CellTypeError):
            columns = [column.distinct for column in written.columns]
            if wanted.layout == "lines" or lines.are_baskets([written.names, *_rows(columns, JUDGED_ROWS)]):
                return _of_lines([written.names, *_rows(columns, written.n_rows)], 1, warn)
    typed, spellings = type_columns(source, options, warn, target=None, as_written=(), lossless=False)
    layout = replace(layout_of(written, typed, wanted.layout, wanted.order, wanted.item, warn), spellings=spellings)
    return Read(*layout.baskets(written, typed), layout, written)


def _rows(columns: list[Any], count: int) -> list[Row]:
    return lines.rows_of([values[code] if code >= 0 else None for code in codes[:count]] for values, codes in columns)
