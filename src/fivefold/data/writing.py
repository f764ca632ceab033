"""Writing a table so that a spreadsheet shows what it holds, and runs none of it."""

import codecs
import gzip
import io
import json
from collections.abc import Callable
from pathlib import Path

import polars as pl

from fivefold.core.errors import InputError
from fivefold.data.files import FilePath, replacing, shown

_FORMULA = r"(?s)^\s*[=+\-@].|^[\t\r]"  # a sign alone, a common label, is no formula
_NUMBER = r"^\s*[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\s*$"


def write_table(table: pl.DataFrame, path: FilePath) -> None:
    """Write in the format that the extension names, wholly or not at all."""
    content = format_for(path)(table)
    with replacing(path) as file:
        file.write(content)


def format_for(path: FilePath) -> Callable[[pl.DataFrame], bytes]:
    name = Path(path).name.lower()
    convert = _FORMATS.get(Path(name.removesuffix(".gz")).suffix or ".csv")
    if convert is None:
        raise InputError(f"cannot write {shown(path)}: the name must end in one of {', '.join(_FORMATS)}")
    return (lambda table: gzip.compress(convert(table), 6, mtime=0)) if name.endswith(".gz") else convert


def names_a_table(path: FilePath) -> bool:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix in (*_FORMATS, ".xlsx", ".xls")


def as_csv(table: pl.DataFrame, separator: str = ",") -> bytes:
    """UTF-8 text, with an apostrophe before each name or cell that a spreadsheet would take for a formula."""
    for name, dtype in table.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            raise InputError(f"column {name!r} holds {dtype.base_type()} values, which CSV cannot; write .parquet")
    names = _defused(pl.Series(table.columns)).to_list()
    header = pl.DataFrame([names], orient="row").write_csv(include_header=False, separator=separator)
    body = pl.DataFrame([_defused(column) for column in table]).write_csv(include_header=False, separator=separator)
    return (header + body).encode()


def lists_as_text(table: pl.DataFrame) -> pl.DataFrame:
    """For a format of text, with each list as JSON."""

    def written(column: pl.Series) -> pl.Series:
        cells = (None if cell is None else json.dumps(cell, ensure_ascii=False) for cell in column.to_list())
        return pl.Series(column.name, list(cells), pl.String)

    return pl.DataFrame([written(one) if one.dtype in (pl.List, pl.Object) else one for one in table.get_columns()])


def has_types(path: FilePath | None) -> bool:
    return str(path or "").lower().removesuffix(".gz").endswith((".parquet", ".json", ".jsonl"))


def _defused(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    cells = column.alias("").cast(pl.String)
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return pl.select(pl.when(is_formula).then("'" + cells).otherwise(cells)).to_series().alias(column.name)


def _for_spreadsheets(text: bytes) -> bytes:
    """Excel reads UTF-8 only after a byte-order mark. ASCII goes without, as the mark trips up some other readers."""
    return text if text.isascii() else codecs.BOM_UTF8 + text


def _as_parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


_FORMATS: dict[str, Callable[[pl.DataFrame], bytes]] = {
    ".csv": lambda table: _for_spreadsheets(as_csv(table)),
    ".txt": lambda table: _for_spreadsheets(as_csv(table)),
    ".tsv": lambda table: _for_spreadsheets(as_csv(table, "\t")),
    ".parquet": _as_parquet,
    ".json": lambda table: table.write_json().encode(),
    ".jsonl": lambda table: table.write_ndjson().encode(),
}
