import csv
import gzip
import os
import stat
import threading
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fivefold import InputError
from fivefold.data.files import replacing, require_writable
from fivefold.data.writing import write_table

TABLE = pl.DataFrame({"姓名": ["张三", "a,b"], "prediction": [-3.0, 0.1 + 0.2]})


def cells_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_formulas_open_as_text_and_numbers_as_numbers(tmp_path, dtype):
    formulas = ["=1+1", "@x", "+a", "-2+3", " =1", "\t1", "=\n1"]
    harmless = ["-3", "+1.5e3", "<=50K", "-", "a=b"]
    labels = pl.Series("=name", formulas + harmless, dtype)
    write_table(pl.DataFrame([labels, pl.Series("-1", [-3] * len(labels))]), tmp_path / "p.csv")
    header, *rows = cells_of(tmp_path / "p.csv")
    assert header == ["'=name", "-1"]
    assert rows == [[f"'{cell}", "-3"] for cell in formulas] + [[cell, "-3"] for cell in harmless]


def test_only_text_beyond_ascii_gets_the_mark_that_excel_needs(tmp_path):
    write_table(TABLE, tmp_path / "chinese.csv")
    write_table(TABLE.select("prediction"), tmp_path / "plain.csv")
    assert (tmp_path / "chinese.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert (tmp_path / "plain.csv").read_bytes().startswith(b"prediction\n")


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.CSV", pl.read_csv),
        ("p", pl.read_csv),
        ("p.csv.gz", lambda path: pl.read_csv(gzip.decompress(path.read_bytes()))),
        ("p.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("p.parquet", pl.read_parquet),
        ("p.json", pl.read_json),
        ("p.jsonl", pl.read_ndjson),
    ],
)
def test_the_extension_chooses_the_format_and_no_digit_is_lost(tmp_path, name, read):
    write_table(TABLE, tmp_path / name)
    assert_frame_equal(read(tmp_path / name), TABLE, check_exact=True)


def test_what_cannot_be_written_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match=r"must end in one of \.csv"):
        write_table(TABLE, tmp_path / "p.xlsx")
    with pytest.raises(InputError, match="'tags' holds List"):
        write_table(pl.DataFrame({"tags": [[1]]}), tmp_path / "p.csv")
    with pytest.raises(InputError, match="cannot write"):
        write_table(TABLE, tmp_path / "absent" / "p.csv")
    assert not list(tmp_path.iterdir())


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("p.csv", "old")]


def test_links_modes_and_pipes_are_kept(tmp_path):
    real, link, pipe = tmp_path / "real.csv", tmp_path / "link.csv", tmp_path / "pipe"
    real.touch(0o600)
    link.symlink_to(real)
    write_table(TABLE, link)
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    os.mkfifo(pipe)
    writer = threading.Thread(target=write_table, args=(TABLE, pipe))
    writer.start()
    assert pipe.read_bytes() == real.read_bytes()
    writer.join()
    assert pipe.is_fifo()


def test_an_output_is_checked_before_the_work(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    for path, cause in [(data, "an input"), (tmp_path, "a folder"), (tmp_path / "a" / "b", "no folder")]:
        with pytest.raises(InputError, match=cause):
            require_writable(path, [data])


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs /dev/fd")
def test_a_redirected_stream_keeps_what_it_already_holds(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("before", file=log, flush=True)
        write_table(pl.DataFrame({"x": [1]}), f"/dev/fd/{log.fileno()}")
        print("after", file=log)
    assert (tmp_path / "log").read_text() == "before\nx\n1\nafter\n"
