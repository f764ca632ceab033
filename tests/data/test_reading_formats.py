import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from fivefold import FivefoldWarning, InputError, read_table
from fivefold.core import limits
from fivefold.data.reading import table_to_apply, table_to_learn

TABLE = pl.DataFrame(
    {
        "名": ["a b", "NA", None],
        "code": ["01234", "99999", "00001"],
        "n": [1, None, 3],
        "x": [1 / 3, 1.234e-12, 2.0],
        "ok": [True, False, None],
        "day": [date(2024, 1, 5), None, date(1999, 12, 31)],
    }
)
RECORDS = json.loads(TABLE.write_json())
ARFF = "@relation r\n@attribute a real\n@attribute b real\n@data\n"
CSV = TABLE.write_csv().encode()


def workbook(**sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(index, 0, row)
    return buffer.getvalue()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


SAVED = {
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped(table=CSV),
    "xlsx": workbook(data=[TABLE.columns, *TABLE.rows()]),
    "records": json.dumps(RECORDS, indent=1),
    "lines": gzip.compress(TABLE.write_ndjson().encode()),
    "wrapped": json.dumps({"code": 200, "result": {"count": 3, "items": RECORDS}}),
    "columns": json.dumps({name: [row[name] for row in RECORDS] for name in TABLE.columns}),
    "columns by row": json.dumps({name: {i: row[name] for i, row in enumerate(RECORDS)} for name in TABLE.columns}),
    "rows by id": json.dumps({f"r{i}": row for i, row in enumerate(RECORDS)}),
    "split": json.dumps({"columns": TABLE.columns, "data": [list(row.values()) for row in RECORDS]}),
    "rows": json.dumps([TABLE.columns, *(list(row.values()) for row in RECORDS)]),
    "arff": "% a, b\n@RELATION t\n@attribute 名 {'a b',NA}\n@attribute code string\n@attribute n integer\n"
    "@attribute 'x' REAL\n@attribute ok {yes,no}\n@attribute day date \"yyyy-MM-dd\"\n@data\n"
    f"'a b', 01234, 1, {1 / 3}, yes, 2024-01-05\n% c\nNA,99999,?,1.234e-12,no,?\n?,'00001',3,2,?,\"1999-12-31\" % d\n",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAVED)
def test_every_format_is_known_by_content_and_gives_the_same_frame(read, form):
    assert_frame_equal(read(SAVED[form], "saved"), TABLE, rel_tol=1e-15, abs_tol=0)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV))))
    assert_frame_equal(read_table("-"), TABLE)


def test_a_sheet_is_laid_out_and_typed_like_text(read):
    rows = [[None, f"r{i}", 1.125, datetime(2024, 1, 5, i % 2)] for i in range(1200)]
    data = [
        [],
        [None, "销售表"],
        [None, "名", "额", "时"],
        *rows,
        [None, "s", "n/a"],
        [None, "t", "2.5"],
        [None, "合计", 1],
    ]
    content = workbook(cover=[["Read me"]], data=data, late=[["x"], *[[1]] * 1200, ["many"]])
    with pytest.warns(FivefoldWarning) as notes:
        table = read(content)
    assert "read sheet 'data' and not 'cover', 'late'" in str(notes[0].message)
    assert table.columns == ["名", "额", "时"]
    assert table[[1, -2, -1]].rows() == [("r1", 1.125, datetime(2024, 1, 5, 1)), ("s", None, None), ("t", 2.5, None)]
    assert read(content, sheet="data", header=3, keep_rows=True).shape == (1203, 3)
    with pytest.warns(FivefoldWarning, match="row 1201 holds 'many'"):
        assert read(content, sheet=3)["x"][-1] == "many"
    with pytest.raises(InputError, match=r"no sheet 'Data'.*'cover', 'data'"):
        read(content, sheet="Data")


def test_a_stored_number_is_never_taken_for_thousands(read):
    assert read(workbook(s=[["a", "b"], [1.234, "0,5"]])).row(0) == (1.234, 0.5)
    assert read(workbook(s=[["a", "b"], ["1.230", "0,5"]])).row(0) == (1230, 0.5)


def test_nested_json_is_flattened(read):
    table = read('{"a": {"b": 1}, "tags": ["x"], "id": 1234567890123456789}\n{"a": {"c": "2"}}\n')
    assert table.columns == ["a.b", "tags", "id", "a.c"]
    assert table.rows() == [(1, '["x"]', "1234567890123456789", None), (None, None, None, 2)]
    assert read('{"a": 1, "b": "x"}').rows() == [(1, "x")]
    assert read("[id],[name]\n1,x\n").columns == ["[id]", "[name]"]


def test_sparse_arff_leaves_out_zeros_and_first_categories(read):
    table = read("@relation r\n@attribute a numeric\n@attribute c {2,1}\n@data\n{0 1.5}\n{1 1}\n{0 ?, 1 '1'}\n")
    assert table.rows() == [(1.5, "2"), (0.0, "1"), (None, "1")]


def test_a_comment_holds_no_data(read):
    assert read(ARFF + "{0 1} % as in row 1 2\n3, 4 % 5\n").rows() == [(1, 0), (3, 4)]
    assert read("1 1:2 2:3 # page\f4\n", "t.svm").rows() == [(1, 2, 3)]


def test_a_long_run_of_digits_or_spaces_is_passed_once(read):
    digits = "1" * 500_000 + "x"
    assert read(f"a,b\n{digits},2\n")["a"][0] == digits
    assert read(ARFF + "'1',a" + " " * 500_000 + "b\n")["a"][0] == 1


def test_a_long_svmlight_file_of_two_features_is_known_by_its_content(read):
    assert read("1 1:0.5 2:0.25\n" * 10_000, "train").shape == (10_000, 3)


def test_svmlight(read, tmp_path):
    table = read("# made\n+1 qid:7 1:0.5 3:2 # note\n-1 qid:8\n", "train")
    assert table.columns == ["label", "qid", "x1", "x2", "x3"]
    assert table.rows() == [(1, 7, 0.5, 0, 2), (-1, 8, 0, 0, 0)]
    (tmp_path / "batch").write_text("0 1:4\n")
    batch = table_to_apply(tmp_path / "batch", table_to_learn(tmp_path / "train")[1])
    assert [column.numbers()[0] for column in batch.select(["x1", "x3"])] == [4, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": 1}\n{"a": }\n', "line 2, column 7 is not JSON"),
        ('[{"a": "\\ud800"}]', "escape"),
        ("@relation r\n@attribute a real\n@data\n1,2\n", "line 4 .* 2 values"),
        ("1 1:2 2:3\n" * 30 + "1 x\n", "line 31"),
        ("1 1:2 2:3\n\n1 2:1 1:1 2:5\n", "line 3 has index 2 twice"),
        ("@relation r\n@attribute age\n@data\n1\n", "line 2 .* needs a name and a type"),
        (ARFF + "{0 1, 0 2}", "line 5 has index 0 twice"),
        (ARFF + "{0 1, 2 2}", "line 5 has index 2, past the last"),
        (ARFF + "{0:1}", "line 5 .* is not a sparse row"),
        (ARFF + "{0 1, 1 2", "line 5 .* is not a sparse row"),
        (ARFF + "{" + "1" * 5000 + " 1}", "line 5 .* is not a sparse row"),
        ("<html><table>", "HTML"),
        (SAVED["xlsx"][:-40], "damaged"),
        (b"\xd0\xcf\x11\xe0 nonsense", "damaged"),
        (zipped(a="x", b="y"), "zip of 'a', 'b'"),
        ("a," * 100_001, "limit is 100,000"),
        ("1 1:1 999999999999:1\n", "limit is 100,000"),
        ("1 1:1 99999:1\n" * 3000, "limit is 268,435,456 cells"),
        ((",".join(["5"] * 5000) + "\n") * 25 + "1\n" * 60_000, "limit is 268,435,456 cells"),
        ("1 " * 600_000, "limit is 100,000"),
        (workbook(s={0: ["a"], 1_000_000: [None] * 16000 + [1]}), "limit is 268,435,456 cells"),
        ("a,b\n1," + "x" * 1_000_001, "limit of 1,000,000 characters"),
        ("a,b\n" + "1,x\n" * 300 + "1," + "x" * 1_000_001, "row 301, has a cell past the limit"),
        ("[" * 100_000, "limit of 100 levels"),
        ('{"a":' * 101 + "1" + "}" * 101, "limit of 100 levels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_and_input_past_a_limit_get_one_line(read, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(content)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped(a=content)])
def test_unpacking_stops_at_the_limit(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 5000)
    monkeypatch.setattr("fivefold.data.formats.packing._MOST_HELD_ON_TRUST", 100)
    assert read(pack(b"a,b\n" + b"1,2\n" * 1000)).height == 1000
    with pytest.raises(InputError, match="unpacked size is past the limit"):
        read(pack(b"a,b\n" + b"1,2\n" * 2000))


@pytest.mark.filterwarnings("ignore:.*no row names")
@pytest.mark.parametrize(
    ("text", "last"),
    [
        ('a,b\n"x",1\n"say \\"hi\\", ok",2\n', ('say "hi", ok', 2)),
        ("y\ttext\n" + "ham\tok\n" * 300 + 'spam\t"never closed\n', ("spam", '"never closed')),
        ("y\ttext\n" + "ham\tok\n" * 300 + 'spam\t"Hi" he said\n', ("spam", '"Hi" he said')),
        ("1::Up (2009)::A|B\n2::Heat, The (1995)::C\n", (2, "Heat, The (1995)", "C")),
        ("@relation r\n@attribute a real\n@attribute b {x,'y z'}\n@data\n1,,x\n2 'y z'\n", (2, "y z")),
    ],
    ids=["backslashes", "open quote", "inner quote", "colons", "weka's spaces"],
)
def test_other_ways_to_divide_and_quote_cells(read, text, last):
    assert read(text).row(-1) == last


def test_a_parquet_category_is_held_to_the_limit_on_cells(tmp_path):
    pl.DataFrame({"a": ["x" * 1_000_001]}, {"a": pl.Categorical}).write_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="1,000,000 characters"):
        read_table(tmp_path / "t.parquet")
