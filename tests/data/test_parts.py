"""A long file loses the same rows in pieces as it does whole."""

import gzip

import polars as pl
import pytest

from fivefold.data import parts
from fivefold.data.formats.source import Request
from fivefold.data.options import DETECT

HEADER, ROWS = "shop;n;price\n", [f"s{at};{at};{at % 7},5\n" for at in range(400)]
TOTAL = "Total;79800;1397,0\n"


@pytest.mark.parametrize("size", [700, 1111, len("".join(ROWS)) + len(HEADER) - 1])
@pytest.mark.parametrize(
    ("top", "foot", "n_rows"),
    [
        ("", TOTAL, 400),
        ("", f"{TOTAL}\nSource: the till\n", 400),
        ("", "Average;199,5;3,49\n", 400),
        ("", TOTAL.removeprefix("Total"), 400),
        (TOTAL, "", 400),
        ("", "Total;12;2,5\n", 401),
    ],
    ids=["total", "and a note", "mean", "no label", "at the top", "a firm"],
)
def test_a_total_is_checked_against_every_piece(size, top, foot, n_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PIECE_BYTES", size)
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress("".join([HEADER, top, *ROWS, foot]).encode()))
    notes = []
    table = pl.concat(piece.table for piece in parts.pieces_of(str(path), Request(DETECT, notes.append)))
    assert table.height == n_rows
    assert ["1 total row" in note for note in notes] == [True] * (n_rows == 400)
