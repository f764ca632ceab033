import datetime
import gzip
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fivefold import FivefoldWarning, InputError, read_table

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

PEOPLE = pl.DataFrame(
    {
        "姓名": ["张三", "李四, 二哥", '王"五"', "两\n行"],
        "年龄": [30, None, -5, 41],
        "score": [1.5, 2.0, None, 1e-7],
        "born": [datetime.date(1990, 1, 31), None, datetime.date(2001, 12, 1), datetime.date(1970, 1, 1)],
    }
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_table_reads_the_same_however_it_was_saved(read, separator, line_end, encoding):
    content = PEOPLE.write_csv(separator=separator, line_terminator=line_end).encode(encoding)
    assert_frame_equal(read(content), PEOPLE)


def test_gzip_and_parquet_are_known_by_content(read, tmp_path):
    assert_frame_equal(read(gzip.compress(PEOPLE.write_csv().encode()), "[a]*.csv"), PEOPLE)
    PEOPLE.write_parquet(tmp_path / "saved")
    assert_frame_equal(read_table(tmp_path / "saved"), PEOPLE)


@pytest.mark.parametrize("seed", range(20))
def test_any_cells_survive_both_ways_of_splitting(read, seed):
    random = np.random.default_rng(seed)
    words = ["a", "b c", "d,e", 'f"g', "h\ni", " j ", "中", "k;l", None]
    columns = {f"c{j}": ["a", *(words[i] for i in random.integers(len(words), size=12))] for j in range(3)}
    table = pl.DataFrame(columns).filter(pl.any_horizontal(pl.all().is_not_null()))
    assert_frame_equal(read(table.write_csv()), table)
    assert_frame_equal(read("\n" + table.write_csv() + "\n \n,,,,\n"), table)


def test_codes_stay_text_and_na_is_missing_only_among_numbers(read):
    table = read("country,postcode,id,n,all\nNA,01234,1234567890123456789,NA,NA\nCN,99999,1234567890123456788, 7,\n")
    assert table.rows() == [
        ("NA", "01234", "1234567890123456789", None, "NA"),
        ("CN", "99999", "1234567890123456788", 7, None),
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "nan", "+3"], [1, None, 3]),
        (["1.0", "2", "#DIV/0!"], [1.0, 2.0, None]),
        (["1", "inf", "1e3"], [1.0, np.inf, 1000.0]),
        (["0", "0.5", ".5"], [0.0, 0.5, 0.5]),
        (["1" * 25, "2"], ["1" * 25, "2"]),
        (["nan", "NaN"], ["nan", "NaN"]),
        (['""', '"2"'], [None, 2]),
        (["True", "false", "True"], [True, False, True]),
        (["2024-01-31 10:00:00", "NA"], [datetime.datetime(2024, 1, 31, 10), None]),
        (["2024-01-31", "2024-02-31"], ["2024-01-31", "2024-02-31"]),
        (["1"] * 500 + ["2.5"], [1.0] * 500 + [2.5]),
        ([""] * 500 + ["2"], [None] * 500 + [2]),
    ],
)
def test_a_type_is_chosen_for_the_whole_column(read, cells, expected):
    values = read("k,x\n" + "".join(f"k{i},{cell}\n" for i, cell in enumerate(cells)))["x"].to_list()
    assert [(type(value), value) for value in values] == [(type(value), value) for value in expected]


@pytest.mark.parametrize("cell", ["1,5,", "12%", "1 20", "twelve"])
def test_a_spoilt_number_column_stays_text_and_says_why(read, cell):
    with pytest.warns(FivefoldWarning, match="'x' looks like numbers .* row 301 holds"):
        assert read("x;y\n" + "1;2\n" * 300 + f"{cell};2\n")["x"][-1] == cell


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cell", ["(0,10]", "[0,10)", "(17.5, 35.0]", "[1, 2]", "(1, 2)"])
def test_intervals_are_not_spoilt_numbers(read, cell):
    assert read("x;y\n" + f"{cell};2\n" * 9)["x"][0] == cell


def test_names_come_back_unchanged(read):
    names = ["a:b", "x[0]", '"q"', "年龄", "cost $5", "^a.*$", "*"]
    table = pl.DataFrame([pl.Series(name, ["NA ", "1"] if j % 2 else ["u", "v"]) for j, name in enumerate(names)])
    assert read(table.write_csv()).columns == names


def test_row_labels_and_trailing_separators(read):
    assert read(",a,\n0,x,\n1,y,\n").to_dict(as_series=False) == {"Unnamed: 0": [0, 1], "a": ["x", "y"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("a,b\n1,2,3\n", "line 2 .* has 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3 .* quotation marks"),
        (bytes(range(256)), "not text"),
        (gzip.compress(b"a,b\n1,2\n")[:-6], "gzip data is damaged"),
        (b"PAR1 nonsense PAR1", "Parquet data is damaged"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(read, content, cause):
    with pytest.raises(InputError, match=f"cannot read '.*t.csv': .*{cause}") as refusal:
        read(content)
    assert "\n" not in str(refusal.value)


def test_overrides(read):
    assert read("név:x\nő:1\n".encode("cp1250"), encoding="cp1250", separator=":").rows() == [("ő", 1)]
    assert read("\ufeffa\tb,c\n1\tx,y\n", encoding="utf-8", separator="tab").columns == ["a", "b,c"]
    for options, cause in [
        ({"encoding": "ascii"}, "not ascii text"),
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"separator": "::"}, "one character"),
    ]:
        with pytest.raises(InputError, match=cause):
            read("年龄,b\n1,2\n", **options)


def test_what_is_no_table_is_named(read, tmp_path):
    with pytest.raises(InputError, match=r"no file '.*absent\.csv'"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="it is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="holds no table"):
        read("[1, 2]", "t.json")


@pytest.mark.parametrize(
    ("name", "shape", "target"),
    [
        ("iris", (150, 5), "species"),
        ("breast-cancer", (569, 31), "diagnosis"),
        ("digits", (1797, 65), "digit"),
        ("diabetes", (442, 11), "progression"),
    ],
)
def test_examples(name, shape, target):
    table = read_table(name)
    assert (table.shape, table.columns[-1]) == (shape, target)


def test_a_file_comes_before_an_example(read, tmp_path, monkeypatch):
    read("a,b\n1,2\n", "iris")
    monkeypatch.chdir(tmp_path)
    assert read_table("iris").shape == (1, 2)


def test_real_files_read_with_no_options(shared_data):
    entries = json.loads((shared_data / "as-saved" / "index.json").read_text(encoding="utf-8"))
    assert len(entries) == 13
    for entry in entries:
        table = read_table(shared_data / "as-saved" / entry["file"])
        target = table.to_series(entry["target_position"])
        found = (*table.shape, sum(dtype.is_numeric() for dtype in table.dtypes))
        assert found == (entry["rows"], entry["columns"], entry["numeric_columns"]), entry["file"]
        assert entry["target"] in (None, target.name)
        assert entry["target_mean"] is None or target.mean() == pytest.approx(entry["target_mean"], abs=1e-6)
