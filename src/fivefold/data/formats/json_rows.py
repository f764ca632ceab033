"""JSON and JSON Lines: records, columns or rows of cells, bare or inside a wrapper."""

import json
import re
from itertools import zip_longest
from typing import Any

import polars as pl

from fivefold.base.columns import list_some
from fivefold.core import limits
from fivefold.core.errors import InputError
from fivefold.data.formats.header import HEAD_ROWS, find_header
from fivefold.data.formats.rows import table_of
from fivefold.data.formats.source import Request, Source

_BETWEEN = re.compile(r"[\s,]*")
_SHAPE = 'it holds no table; write a list of records, like [{"a": 1, "b": 2}]'


def read_json(data: bytes, request: Request) -> Source:
    documents = _documents(data.decode())
    _require_shallow(documents)
    path, found = _find_table(documents[0], request) if len(documents) == 1 else ("", documents)
    details = [f"under {path!r}"] if path else []
    names = None
    if isinstance(found, dict) and _is_split(found):
        names, found = [_text(name) or "" for name in found["columns"]], found["data"]
    if isinstance(found, list) and found and all(isinstance(row, list) for row in found):
        return _of_rows(found, names, request, details)
    if isinstance(found, list):
        if not found or not all(isinstance(row, dict) for row in found):
            raise InputError(_SHAPE)
        records = [_flat(row) if dict in map(type, row.values()) else row for row in found]
        keys = dict.fromkeys(key for record in records for key in record)
        limits.require_shape(len(records), len(keys))
        found = {key: [record.get(key) for record in records] for key in keys}
    limits.require_columns(len(found))
    if not found:
        raise InputError(_SHAPE)
    exact = {name for name, values in found.items() if any(type(v) is float and v % 1 > 0 for v in values)}
    table = pl.DataFrame([_series(values).alias(name) for name, values in found.items()])
    return Source(table, details, declared=(), exact=exact)


def _documents(text: str) -> list[Any]:
    decoder, documents = json.JSONDecoder(strict=False), []
    position = len(text) - len(text.lstrip())
    try:
        while position < len(text):
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
            position = gap.end() if (gap := _BETWEEN.match(text, position)) else position
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno} is not JSON ({error.msg}); correct it") from None
    except RecursionError:
        raise _too_deep() from None
    except ValueError:
        raise InputError("it holds a number of thousands of digits; put quotation marks around it") from None
    return documents


def _too_deep() -> InputError:
    return InputError(f"its JSON nesting is past the limit of {limits.DEEPEST_JSON} levels; flatten it")


def _require_shallow(level: list[Any]) -> None:
    for _ in range(limits.DEEPEST_JSON + 1):
        nests = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not nests:
            return
        level = [child for nest in nests for child in nest if type(child) in (dict, list)]
    raise _too_deep()


def _is_split(value: dict[str, Any]) -> bool:
    return isinstance(value.get("columns"), list) and isinstance(value.get("data"), list)


def _find_table(document: Any, request: Request) -> tuple[str, Any]:
    """The path to a list of rows or a dict of columns, and that table."""
    if isinstance(document, list) and len(document) == 2 and list(map(type, document)) == [dict, list]:
        return "1", document[1]  # a page's particulars, then its rows
    if not isinstance(document, dict) or not document:
        return "", document if isinstance(document, list) else []
    tables = _tables(document, "")
    if not tables or (tables[0][0] and len(request.known.keys() & _flat(document).keys()) > 1):
        return "", [document]
    path, table, _ = max(tables, key=lambda found: found[2])
    if others := [other for other, _, _ in tables if other not in (path, "schema.fields")]:
        request.warn(f"read the rows under {path!r} and not {list_some(others)}; save those apart to read them")
    return path, table


def _tables(value: Any, path: str) -> list[tuple[str, Any, int]]:
    """Every table inside a value, with its path and its rows."""
    if isinstance(value, list):
        return [(path, value, len(value))] if value and all(isinstance(row, dict | list) for row in value) else []
    if not isinstance(value, dict) or not value:
        return []
    if _is_split(value):
        return [(path, value, len(value["data"]))]
    parts = list(value.values())
    if all(isinstance(part, list) and not any(isinstance(cell, dict | list) for cell in part) for part in parts):
        if len(lengths := set(map(len, parts))) > 1 and not path:
            raise InputError(f"its columns differ in length, from {min(lengths)} to {max(lengths)} rows")
        return [(path, value, len(parts[0]))] if len(lengths) == 1 else []
    if all(
        isinstance(part, dict) and not any(isinstance(cell, dict | list) for cell in part.values()) for part in parts
    ):
        inner = dict.fromkeys(key for part in parts for key in part)
        # pandas writes a dict for each column, by row; others write a dict for each row, by id.
        mixed = any(len({type(cell) is str for cell in part.values() if cell is not None}) > 1 for part in parts)
        if all(map(str.isdigit, inner)) or not (mixed or all(map(str.isdigit, value)) or len(parts) > len(inner)):
            limits.require_shape(len(inner), len(parts))
            return [(path, {name: [part.get(key) for key in inner] for name, part in value.items()}, len(inner))]
        return [(path, parts, len(parts))] if len(parts) > 1 and parts[0].keys() & parts[1].keys() else []
    return [table for key, part in value.items() for table in _tables(part, f"{path}.{key}" if path else key)]


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        flat.update(_flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


def _text(value: Any) -> str | None:
    return value or None if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _series(values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if types and types <= {int, float} and not any(type(value) is int and abs(value) >= 10**15 for value in values):
        return (
            pl.Series(values, dtype=pl.Int64) if types == {int} else pl.Series(values, dtype=pl.Float64).fill_nan(None)
        )
    return pl.Series([_text(value) if value == value else None for value in values], dtype=pl.String)


def _of_rows(rows: list[list[Any]], names: list[str] | None, request: Request, details: list[str]) -> Source:
    limits.require_shape(len(rows), max(map(len, rows)))
    if names is None:
        names, start = find_header([[_text(cell) or "" for cell in row] for row in rows[:HEAD_ROWS]], request)
        rows = rows[start:]
    columns = [list(cells[:-1]) for cells in zip_longest(*rows, names or [])]
    series = [_series(cells) for cells in columns]
    body = [cells if cells.dtype == pl.Float64 else cells.cast(pl.String) for cells in series]
    table, _ = table_of(pl.DataFrame([cells.alias(str(j)) for j, cells in enumerate(body)]), names, request)
    return Source(table, details, declared=())
