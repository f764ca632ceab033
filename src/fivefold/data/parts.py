"""A table that is too large to hold: a folder or a glob of parts, or one long file, read a piece at a time."""

import codecs
import glob
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from fivefold.base.columns import list_some
from fivefold.core.errors import InputError
from fivefold.core.limits import LONGEST_CELL
from fivefold.data.files import reading, shown
from fivefold.data.formats.names import named_as_table
from fivefold.data.formats.opening import open_table, open_text, refusing_damaged_parquet
from fivefold.data.formats.source import Request, Source

PIECE_BYTES = 2**25
PIECE_CELLS = 2**22

_PART = re.compile(r"[^._~].*\.(parquet|(csv|tsv)(\.gz)?)", re.IGNORECASE)


def parts_of(source: Any) -> list[str] | None:
    """The files, if this is a glob, or a folder of tables with no class folders. 2 comes before 10."""
    if not isinstance(source, str | os.PathLike):
        return None
    name = os.path.expanduser(source)  # noqa: PTH111 (a Path would tidy a pattern)
    if os.path.isdir(name):  # noqa: PTH112 (unlike Path's, it bears a long name)
        found = [entry for entry in Path(name).iterdir() if entry.name[0] not in "._~"]
        if any(map(Path.is_dir, found)) or not any(_PART.fullmatch(entry.name) for entry in found):
            return None
        found = [entry for entry in found if named_as_table(entry.name)]
    elif re.search("[*?]", name) and not os.path.lexists(name):
        matched = map(Path, glob.glob(name, recursive=True))  # noqa: PTH207
        if not (found := [entry for entry in matched if entry.is_file() and entry.name[0] not in "._~"]):
            raise InputError(f"no file matches {shown(source)}; check the pattern")
    else:
        return None
    if others := sorted(entry.name for entry in found if not _PART.fullmatch(entry.name)):
        raise InputError(
            f"parts must be .parquet, .csv or .tsv files, unlike {list_some(others, 3)}; use a narrower glob"
        )
    files = [str(entry.absolute()) for entry in found]  # a cluster's workers may have started elsewhere
    return sorted(files, key=lambda one: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), one))


def is_long_file(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(path := Path(source).expanduser()):  # noqa: PTH113
        return False
    is_packed = path.suffix.lower() in (".gz", ".parquet")
    return bool(_PART.fullmatch(f"a{path.name}")) and path.stat().st_size > PIECE_BYTES * (1 if is_packed else 4)


@contextmanager
def naming(path: str, first_row: int = 0) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"in {shown(path)}{f', counting after its row {first_row:,}' * bool(first_row)}: {error}"
        ) from None


def pieces_of(path: str, request: Request) -> Iterator[Source]:
    """A file of no bytes has none. One with a header alone has one, of no rows."""
    with reading(path) as file:
        start = file.read(4)
    if start == b"PAR1" and request.options.format in (None, "parquet"):
        yield from _parquet_pieces(path)
    elif start:
        yield from _text_pieces(path, request, start.startswith(b"\x1f\x8b"), looks_at_others=True)


def _parquet_pieces(path: str) -> Iterator[Source]:
    with refusing_damaged_parquet():
        scan = pl.scan_parquet(Path(path).expanduser(), glob=False, hive_partitioning=False)
        size = max(1, PIECE_CELLS // max(1, len(scan.collect_schema())))
        for first in range(0, max(1, scan.select(pl.len()).collect().item()), size):
            yield Source(scan.slice(first, size).collect(), ["Parquet"])


def _text_pieces(path: str, request: Request, is_gzip: bool, looks_at_others: bool) -> Iterator[Source]:
    """Each piece after the first gets the lines down to the header too, and is read as a file of its own."""
    head, quiet = b"", replace(request, warn=lambda _: None)

    def others_than(number: int) -> Iterator[pl.DataFrame]:
        """The file is read again, but only to check a row that looks like a total."""
        pieces = _text_pieces(path, quiet, is_gzip, looks_at_others=False) if looks_at_others else ()
        return (source.table for other, source in enumerate(pieces) if other != number)

    for number, (text, is_last) in enumerate(_stretches(path, is_gzip)):
        if is_last and not number:
            yield open_table(text, path, request)
            return
        own = replace(request, has_top=not number, has_foot=is_last, other_pieces=partial(others_than, number))
        source = open_text(head + text, path, own)
        if not number:
            has_hint = text.removeprefix(codecs.BOM_UTF8)[:5].lower().lstrip(b'"').startswith(b"sep=")
            head = b"".join(islice(io.BytesIO(text), source.lines_above + has_hint))
            options = replace(request.options, separator=request.options.separator or source.separator)
            request = replace(request, options=options)
        yield source


def _stretches(path: str, is_gzip: bool) -> Iterator[tuple[bytes, bool]]:
    """Whole rows, and whether they are the last. A short end joins the rows above, by which its foot is judged."""
    with reading(path) as stored:
        file: Any = gzip.GzipFile(fileobj=stored) if is_gzip else stored
        try:
            text = file.read(PIECE_BYTES)
            if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\n" not in text:
                text += file.read()
            while text.strip():
                text = _to_a_rows_end(text, file)
                following = file.read(PIECE_BYTES)
                if len(following) < PIECE_BYTES // 4:
                    text, following = text + following, b""
                yield text, not following.strip()
                text = following
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError("it is damaged or cut short; copy the file again") from None


def _to_a_rows_end(text: bytes, file: Any) -> bytes:
    """A line's end within quotation marks is no row's end. But a stray mark must not swallow the file."""
    lines = [text, file.readline()]
    n_marks, size = sum(line.count(b'"') for line in lines), 0
    while n_marks % 2 and size < 4 * LONGEST_CELL and (line := file.readline()):
        n_marks, size = n_marks + line.count(b'"'), size + len(line)
        lines.append(line)
    return b"".join(lines)
