"""Bodies in JSON and CSV, to and from rows. No text in a request is ever taken for the name of a file."""

import codecs
import itertools
import json
import sys
from collections.abc import Collection, Iterable
from email.message import Message
from typing import Any

import polars as pl

from fivefold.base.columns import Table
from fivefold.core import limits
from fivefold.core.errors import InputError
from fivefold.data import writing
from fivefold.data.options import ReadOptions
from fivefold.data.reading import text_to_apply
from fivefold.data.spelling import Spellings
from fivefold.deploy.server.answers import Answers
from fivefold.deploy.server.refusals import Refusal, require_rows
from fivefold.deploy.server.served import Batch, Served
from fivefold.deploy.server.settings import LARGEST_SMALL_BODY
from fivefold.model.predictions import result_columns

Rows = list[dict[str, Any]]

_LONGEST_HEADER = 3000


def is_json(content_type: str, body: bytes) -> bool:
    """curl calls anything a form unless it is told, so other types go by the first character."""
    content_type, first = content_type.lower(), body[:100].removeprefix(codecs.BOM_UTF8).lstrip()[:1]
    return "json" in content_type or ("csv" not in content_type and first in (b"{", b"[", b""))


def parsed(body: bytes) -> Any:
    try:
        # A hook in Python lets other threads run between the objects of a large body.
        return json.loads(body, object_hook=(lambda row: row) if len(body) > LARGEST_SMALL_BODY else None)
    except RecursionError:
        raise Refusal(400, "the JSON is nested too deeply") from None
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON in UTF-8: {error}; for CSV, send Content-Type: text/csv") from None


def rows_in(content: Any, key: str = "rows") -> Rows:
    rows = content.get(key) if type(content) is dict else None
    if type(rows) is not list:
        raise InputError(f'the JSON must hold a list of objects, like {{"{key}": [{{"column": "value"}}]}}')
    require_rows(len(rows))
    for number, row in enumerate(rows, 1):
        if type(row) is not dict:
            raise InputError(f'row {number} must be an object, like {{"column": "value"}}')
    return rows


def columns_of(rows: Rows, wanted: Collection[str], of_lists: Collection[str] = ()) -> dict[str, list[Any]]:
    """If one of those wanted is absent, the others' names stay too, so that the error can suggest one."""
    names, stripped = dict.fromkeys(name for row in rows for name in row), set(map(str.strip, wanted))
    others = itertools.islice((name for name in names if name.strip() not in stripped), 100)
    columns = {name: [row.get(name) for row in rows] for name in names if name.strip() in stripped}
    for name, values in columns.items():
        require_plain_cells(name, values, name.strip() in of_lists)
    return columns | ({name: [None] * len(rows) for name in others} if len(columns) < len(wanted) else {})


def require_plain_cells(name: str, values: list[Any], takes_lists: bool = False) -> None:
    numbered: Iterable[tuple[int, Any]] = enumerate(values, 1)
    if takes_lists:
        numbered = ((number, item) for number, cell in numbered for item in (cell if type(cell) is list else [cell]))
    for number, value in numbered:
        kind, fault = type(value), None
        if kind is str and len(value) > limits.LONGEST_CELL:
            raise limits.cell_too_long(f"column {name!r}, row {number},")
        if kind is str and not value.isascii() and value.encode(errors="ignore").decode() != value:
            fault = "the text is not valid Unicode"
        elif kind is int and abs(value) > sys.float_info.max:
            fault = "the number is too large"
        elif kind in (list, dict):
            fault = "a list or an object is no value"
        if fault:
            raise InputError(f"column {name!r}, row {number}: {fault}; send a number, a text, true, false or null")


def batch_of_rows(served: Served, rows: Rows) -> Batch:
    served.require_rows(len(rows))
    names, warnings = [column.name for column in served.columns], list[str]()
    columns = columns_of(rows, names) if rows else {name: [] for name in names}
    batch = served.read(served.table_of(columns, warnings.append), warnings)
    needed = columns.keys() & set(served.model._columns.names)
    for place, row in enumerate(rows):
        if not row.keys() >= needed:
            lines = [
                f"column {name!r} is not in this row, and counts as missing" for name in sorted(needed - row.keys())
            ]
            batch.row_warnings.setdefault(place, []).extend(lines[:10])
    return batch


def options_for(content_type: str) -> ReadOptions:
    header = Message()
    header["Content-Type"] = content_type
    return ReadOptions(format="csv", encoding=header.get_content_charset())


def table_of_csv(body: bytes, content_type: str, spellings: Spellings, warnings: list[str]) -> Table:
    try:
        return text_to_apply(body, spellings, options_for(content_type), warnings.append)
    except InputError as error:
        raise InputError(f"cannot read the CSV: {error}") from None


def warnings_as_headers(warnings: Iterable[str]) -> dict[str, str]:
    """A CSV has no place for them. Proxies refuse headers of over 4 KB."""
    lines = [line[:200] for line in warnings]
    while len(text := json.dumps(lines)) > _LONGEST_HEADER:
        lines = lines[: len(lines) // 2]
    return {"Fivefold-Warnings": text} if lines else {}


def answers_as_csv(served: Served, answers: Answers) -> bytes:
    columns = result_columns(served.model, answers.outputs)
    return writing.as_csv(pl.DataFrame([pl.Series("id", served.ids(answers), pl.String), *columns]))
