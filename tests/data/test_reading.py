import datetime
import gzip
import warnings

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fivefold import FivefoldWarning, InputError, read_table

PEOPLE = pl.DataFrame(
    {
        "姓名": ["张三", "李四, 二哥", '王"五"', "两\n行"],
        "年龄": [30, None, -5, 41],
        "score": [1.5, 2.0, None, 1e-7],
        "born": [datetime.date(1990, 1, 31), None, datetime.date(2001, 12, 1), datetime.date(1970, 1, 1)],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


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
    table = pl.DataFrame(columns)
    assert_frame_equal(read(table.write_csv()), table)
    assert_frame_equal(read("\n" + table.write_csv() + "\n \n"), table)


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
        (["True", "false", "True"], ["True", "false", "True"]),
        (["2024-01-31 10:00:00", "NA"], [datetime.datetime(2024, 1, 31, 10), None]),
        (["2024-01-31", "2024-02-31"], ["2024-01-31", "2024-02-31"]),
        (["01/02/2024", "03/04/2024"], ["01/02/2024", "03/04/2024"]),
        (["1"] * 500 + ["2.5"], [1.0] * 500 + [2.5]),
        ([""] * 500 + ["2"], [None] * 500 + [2]),
    ],
)
def test_a_type_is_chosen_for_the_whole_column(read, cells, expected):
    values = read("k,x\n" + "".join(f"k{i},{cell}\n" for i, cell in enumerate(cells)))["x"].to_list()
    assert [(type(value), value) for value in values] == [(type(value), value) for value in expected]


@pytest.mark.parametrize("cell", ["1,5", "$12", "12%", "1 200", "twelve"])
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


def test_a_blank_line_is_a_row_only_in_a_table_of_one_column(read):
    assert read("x\n1\n\n2\n")["x"].to_list() == [1, None, 2]
    assert read("x,y\n1,2\n\n,\n3,4\n").rows() == [(1, 2), (None, None), (3, 4)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("a,b\n1,2\n3\n", r"line 3 \('3'\) has 1 cell but the first line has 2"),
        ('a,b\n"1,\n1",2\n3\n', "line 4"),
        ("a,b\n1,2,3\n", "line 2 .* has 3 cells"),
        ("Sales\na;b\n1;2\n", "remove any title"),
        ("Sales,\na,b\n1,2\n", "column 2 has no name"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3 .* quotation marks"),
        ("a,b\n1,2\na,b\n3,4\n", "row 2 repeats the names"),
        (bytes(range(256)), "not text"),
        (gzip.compress(b"a,b\n1,2\n")[:-6], "gzip data is damaged"),
        (b"PAR1 nonsense PAR1", "Parquet data is damaged"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(read, content, cause):
    with pytest.raises(InputError, match=f"cannot read '.*t.csv': .*{cause}") as refusal:
        read(content)
    assert "\n" not in str(refusal.value)


def test_lines_that_may_not_be_what_they_seem_get_a_warning(read):
    with pytest.warns(FivefoldWarning, match="add a header"):
        read("5.1,3.5,setosa\n4.9,3.0,setosa\n")
    with pytest.warns(FivefoldWarning, match="'合计'"):
        read("城市,人数\n北京,1\n上海,2\n合计,3\n")
    with warnings.catch_warnings(action="error"):
        assert read("name,2023,2024\na,1.5,2\n").shape == (1, 3)


def test_overrides(read):
    assert read("név:x\nő:1\n".encode("cp1250"), encoding="cp1250", separator=":").rows() == [("ő", 1)]
    assert read("\ufeffa\tb,c\n1\tx,y\n", encoding="utf-8", separator="tab").columns == ["a", "b,c"]
    for options, cause in [
        ({"encoding": "ascii"}, "not ascii text"),
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"separator": "::"}, "one ASCII character"),
    ]:
        with pytest.raises(InputError, match=cause):
            read("年龄,b\n1,2\n", **options)


def test_what_is_no_table_is_named(read, tmp_path):
    with pytest.raises(InputError, match=r"no file '.*absent\.csv'"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="only CSV and Parquet"):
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


def test_cells_divided_by_spaces_get_a_warning(read):
    with pytest.warns(FivefoldWarning, match="read as one column; if spaces divide"):
        assert read("city size kind\nOslo 3 port\nBern 1 inland\n").shape == (2, 1)
