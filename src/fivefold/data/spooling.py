"""Writing a table that comes in pieces. They wait on disk until the last has come, so that a failure writes nothing."""

import codecs
import gzip
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from fivefold.core.errors import InputError
from fivefold.data.files import is_stream, replacing, shown
from fivefold.data.writing import as_csv


def write_pieces(pieces: Iterable[pl.DataFrame], path: str | None, show: Callable[[bytes], None]) -> int:
    """As `write_table` would write them joined; or as CSV to `show`. Returns the number of rows."""
    target = None if path is None else Path(path).expanduser()
    beside = None if target is None or is_stream(target) else target.parent
    with ExitStack() as stack:
        with _keeping_in(beside):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".fivefold-", dir=beside)))
        files, schemas = list[Path](), []
        name, n_rows, is_ascii = "" if target is None else target.name.lower(), 0, True
        for piece in pieces:
            files.append(folder / f"{len(files)}.arrow")
            with _keeping_in(folder.parent):
                piece.write_ipc(files[-1], compression="lz4")
            schemas.append(piece.clear())
            n_rows, is_ascii = n_rows + piece.height, is_ascii and _is_ascii(piece)
        if not files:
            raise InputError("the parts are all empty")
        schema = pl.concat(schemas, how="vertical_relaxed").schema
        tables = (
            pl.DataFrame([one.cast(schema[one.name]) for one in pl.read_ipc(file.read_bytes())]) for file in files
        )
        if path is None:
            for chunk in _as_text(tables, ".csv", True):
                show(chunk)
            return n_rows
        file: Any = stack.enter_context(replacing(path))
        file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, 0)) if name.endswith(".gz") else file
        if (suffix := Path(name.removesuffix(".gz")).suffix) == ".parquet":
            pl.concat(
                [pl.scan_ipc(one, glob=False) for one in files], how="vertical_relaxed", parallel=False
            ).sink_parquet(file)
        else:
            file.writelines(_as_text(tables, suffix, is_ascii))
    return n_rows


@contextmanager
def _keeping_in(folder: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = "a temporary folder" if folder is None else shown(folder)
        raise InputError(f"cannot keep the results in {where}: {error.strerror or error}") from None


def _is_ascii(table: pl.DataFrame) -> bool:
    texts = (one.alias("").cast(pl.String) for one in table if one.dtype in (pl.String, pl.Categorical, pl.Enum))
    return "".join(table.columns).isascii() and all((one.str.len_bytes() == one.str.len_chars()).all() for one in texts)


def _as_text(tables: Iterable[pl.DataFrame], suffix: str, is_ascii: bool) -> Iterator[bytes]:
    if suffix == ".jsonl":
        yield from (table.write_ndjson().encode() for table in tables)
    elif suffix == ".json":
        yield b"["
        yield from (b"," * bool(at) + table.write_json().encode()[1:-1] for at, table in enumerate(filter(len, tables)))
        yield b"]"
    else:
        separator = "\t" if suffix == ".tsv" else ","
        for at, table in enumerate(tables):
            text = as_csv(table, separator)
            yield text[len(as_csv(table.clear(), separator)) :] if at else codecs.BOM_UTF8 * (not is_ascii) + text
