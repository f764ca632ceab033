import logging

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fivefold import FivefoldWarning, InputError

HEADER, ROWS = "city,people,area\n", "Oslo,7,4.5\nBern,1,0.5\nRome,28,12.75\nNice,3,0.75\n"
CLEAN = pl.read_csv((HEADER + ROWS).encode())


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Cities\n" + HEADER + ROWS, "1 row above"),
        ("Cities,,\n,,\n" + HEADER + ROWS, "1 row above"),
        ("Cities, by size, 2024\n\n" + HEADER + ROWS, "1 row above"),
        ("Report\nYear:,2024\nBy:,Ann\n\n" + HEADER + ROWS, "3 rows above"),
        ("# made by hand, in haste\n# twice\n" + HEADER + ROWS, "2 rows above"),
        ("城市统计表,,\n,,单位：万人\n" + HEADER + ROWS, "2 rows above"),
        ("Cities, by size, 2024\n" + HEADER + ROWS, "1 row above"),
        (HEADER + ",-,%\n" + ROWS, "1 row of units"),
        (HEADER + ",-,-\n" + ROWS, "1 row of units"),
        (HEADER + ",millions,km²\n" + ROWS, "1 row of units"),
        (HEADER + ROWS.replace("\nRome", "\n\n,,\nRome"), "2 blank rows"),
        (HEADER + ROWS.replace("Rome", HEADER + "Rome"), "1 repeated header"),
        (HEADER + ROWS + "Total,39,18.5\n", "1 total row"),
        (HEADER + ROWS + "Total,39,\nAverage,9.75,4.63\n", "2 total rows"),
        (HEADER + ROWS + ",39,18.5\n", "1 total row"),
        (HEADER + "合  计,40,19\n" + ROWS, "1 total row"),
        (HEADER + ROWS.replace("Rome", "小计,8,5\nRome") + "小计,31,13.5\n总计,39,18.5\n", "3 total rows"),
        (HEADER + ROWS + "注：1.年末数。\n2.含郊区。\n数据来源：统计局\n", "3 notes"),
        (HEADER + ROWS + "Source: Eurostat, OECD, UN, IMF\n", "1 note"),
        (HEADER + ROWS + "Total,39,18.5\n\nEurostat\n", "1 blank row, 1 total row .*, 1 note"),
    ],
)
def test_what_surrounds_a_table_is_dropped_and_counted(read, content, note, separator):
    with pytest.warns(FivefoldWarning, match=f"dropped {note}"):
        assert_frame_equal(read(content.replace(",", separator)), CLEAN)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        "sep=;\n" + (HEADER + ROWS).replace(",", ";"),
        (HEADER + ROWS).replace(",", ", "),
        (HEADER + ROWS).replace(",", ", ").replace(", 4.5", ',"4.5"'),
        (HEADER + ROWS).replace(",", "，"),
        (HEADER + ROWS).replace(",", " "),
        "| city | people | area |\n|---|---|---|\n"
        + "".join(f"| {row.replace(',', ' | ')} |\n" for row in ROWS.split()),
        (HEADER + ROWS).replace(",", " ").replace(".", ","),
        (HEADER + ROWS).replace("\n", ",\n"),
        (HEADER + ROWS).replace("\n", "\r\r\n"),
        HEADER + ROWS.replace("\n", ",\n"),
        "".join(f",{line}\n" for line in (HEADER + ROWS).splitlines()),
        "city  people   area\n----  ------  -----\nOslo       7    4.5\nBern       1    0.5\nRome      28  12.75\n"
        "Nice       3   0.75\n",
    ],
)
def test_habits_that_lose_nothing_need_no_warning(read, content):
    assert_frame_equal(read(content), CLEAN)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        "firm,sales\nShell,380\nBP,240\nEni,130\nTotal,260\n",
        "sex,year,n\nMale,1,2\nFemale,1,3\nTotal,1,5\nMale,2,2\nFemale,2,4\nTotal,2,6\n",
        "country,2022,2023,2024\nChad,1.5,2.5,3.5\nPeru,4.5,5.5,6.5\n",
        "2022,2023\n15,25\n45,55\n",
        "0,1,2\n0.5,0.25,3\n0.1,0.2,4\n",
        "name,400,410,420\na,1.5,2.5,3.5\nb,4.5,5.5,6.5\n",
        "name,2024-01-01,2024-02-01\na,1,2\nb,4,5\n",
        "name\nAnn Lee\nBo Li\nCy Young\n",
        "full name\nAnn Lee\nBo Li\nCy Young\n",
        "address\n12 Main St\n3 High St\n45 Low Rd\n",
        "评论\n很好，推荐\n不好，太贵\n一般\n",
        "x\n1\n\n2\n",
        "name,colour\nAnn,red\nBo,red\nCy,blue\n",
        "x,y\na,maybe\nb,y\nc,y\nd,maybe\n",
        "name,a,b\nAnn,1,2\nBo,3,4\nCy,,\n",
        "name,a,b\nAnn,,\nBo,,\nCy,3,4\n",
        "name,a,b\nAnn,x,y\nBo,,\nCy,,\n",
        "id,tags\n1,a|b\n2,c|d\n3,e|f\n",
        "id,text\n1,a;b;c\n2,c;d;e\n",
        "#,name\n1,Ann\n2,Bo\n",
        "a,b\n",
        "q,a\nHow?,so\nWhy?,because\nWhat is the meaning of this very long question?,\n",
        "a,b,c\n1,,x\n2,,y\n",
        "n,at\n1,10:30\n2,11:45\n",
    ],
)
def test_a_clean_file_is_never_harmed(read, content):
    assert_frame_equal(read(content), pl.read_csv(content.encode()))


@pytest.mark.parametrize(
    "content",
    [
        "5.1,3.5,setosa\n4.9,3.0,setosa\n",
        "1,2,3\n4,5,6\n7,8,9\n",
        "39, State-gov, 77516\n50, Private, 83311\n",
        "?,2.5,a\n1,3.5,b\n2,4.5,c\n",
        "2001,5\n2002,7\n2003,4\n",
        "x,o,win\no,x,lose\nx,x,win\no,o,lose\nx,o,win\n",
        'ham\tSee you at 5, ok\nspam\tWin a prize\nham\t"Fine" he said\nham\tA 5" nail\nspam\tCall now\n',
        "1,5;2,5\n3,5;4,5\n",
        "1.5\n2.5\n",
    ],
)
def test_a_first_row_of_data_is_kept(read, content):
    with pytest.warns(FivefoldWarning, match="no row names the columns.*--header 1"):
        table = read(content)
    assert (table.columns[0], table.height) == ("column_1", content.count("\n"))


def test_the_header_and_the_rows_can_be_insisted_on(read):
    assert read("a,b\nc,d\n", header=0).shape == (2, 2)
    assert read("x,y\n5,7\n3,4\n", header=2).to_dicts() == [{"5": 3, "7": 4}]
    assert read(HEADER + ROWS + ",,\nTotal,39,18.5\n", keep_rows=True).height == 6
    with pytest.raises(InputError, match="--header is 9"):
        read(HEADER, header=9)


def test_a_doubtful_total_is_kept_and_named(read):
    with pytest.warns(FivefoldWarning, match="'Total', is not the sum"):
        assert read(HEADER + ROWS + "Total,90,70\n").height == 5


@pytest.mark.parametrize("rows", [2, 400])
def test_short_rows_are_padded_and_counted(read, rows):
    with pytest.warns(FivefoldWarning, match=f"padded 2 short rows .* row {rows + 1}"):
        table = read("a,b,c\n" + '1,"x,y",\n' * rows + "2,z\n3\n4,w,5\n")
    assert table.tail(3).rows() == [(2, "z", None), (3, None, None), (4, "w", 5)]


@pytest.mark.parametrize("rows", [2, 400])
def test_a_quotation_mark_inside_a_cell_joins_no_rows(read, rows):
    table = read("n,item\n" + "1,nail\n" * rows + '2,5" nail\n3,bolt\n4,6" nail\n')
    assert table["item"].tail(3).to_list() == ['5" nail', "bolt", '6" nail']


def test_every_column_gets_a_name_of_its_own(read):
    with pytest.warns(FivefoldWarning, match="2 empty or repeated names"):
        assert read("a,a,,a_2, b \n1,2,3,4,5\n").columns == ["a", "a_2_", "Unnamed: 2", "a_2", "b"]
    with pytest.warns(FivefoldWarning, match="Unnamed: 0"):
        assert read('"a" "b"\n"r1" 1 2\n"r2" 3 4\n').rows() == [("r1", 1, 2), ("r2", 3, 4)]
    tiers = "地区,城镇,,乡村,\n,男,女,男,女\n北京,1,2,3,4\n上海,5,6,7,8\n"
    assert read(tiers).columns == ["地区", "城镇 男", "城镇 女", "乡村 男", "乡村 女"]


def test_padding_goes_though_a_quoted_cell_has_none(read):
    assert read('n, city, note\n1, 北京,"好, 快"\n2, 上海, 慢\n').rows() == [(1, "北京", "好, 快"), (2, "上海", "慢")]


def test_a_first_row_of_dashes_is_data_where_dashes_are_gaps(read):
    assert read("a,b\n-,-\n1,2\n3,-\n5,6\n").rows() == [(None, None), (1, 2), (3, None), (5, 6)]


def test_aligned_cells_may_hold_spaces_or_nothing(read):
    table = read("city      people  area\nNew York       8   7.5\nOslo               4.5\nSan Jose       1   4.0\n")
    assert table.rows() == [("New York", 8, 7.5), ("Oslo", None, 4.5), ("San Jose", 1, 4.0)]
    assert read("home city  head count\nNew York   8\nOslo       1\n").columns == ["home city", "head count"]


def test_what_was_assumed_is_logged(read, caplog):
    with caplog.at_level(logging.INFO, "fivefold"):
        read((HEADER + ROWS).replace(",", ";").encode("utf-16"))
    assert "(text, utf_16, semicolons): 4 rows, 3 columns" in caplog.text


def test_sentences_under_one_name_are_one_column(read):
    assert read("text\nHello, world\nGood day, sir\n")["text"].to_list() == ["Hello, world", "Good day, sir"]


def test_a_header_written_as_a_comment(read):
    assert read("# x y\n1 2.5\n3 4.5\n").to_dict(as_series=False) == {"x": [1, 3], "y": [2.5, 4.5]}


def test_cells_aligned_to_the_right_may_hold_spaces(read):
    table = read("   name     city  n\nAnn Lee New York  1\n     Bo     Oslo 22\n     Cy     Bern  3\n")
    assert table.rows() == [("Ann Lee", "New York", 1), ("Bo", "Oslo", 22), ("Cy", "Bern", 3)]


def test_a_warning_points_to_the_callers_line(read):
    with pytest.warns(FivefoldWarning) as notes:
        read("Cities\n" + HEADER + ROWS)
    assert notes[0].filename.endswith("conftest.py")


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
def test_control_characters_among_the_first_rows(read):
    assert read("value\n1,5\n\n2,\x1f5\n", encoding="utf-8").shape[1] == 2
    with pytest.raises(InputError, match="no cells"):
        read("\u3000\n", encoding="utf-8")
    assert read("\x01  \n", encoding="utf-8").shape == (0, 1)


def test_many_blank_lines_above_the_table(read):
    assert_frame_equal(read("\n" * 150 + HEADER + ROWS), CLEAN)


def test_durations_are_data_and_not_names(read):
    with pytest.warns(FivefoldWarning, match="no row names the columns"):
        assert read("Ann,1:41:32\nBo,1:45:00\nCy,2:01:09\n").row(0) == ("Ann", 6092)
    with pytest.warns(FivefoldWarning, match="1 total row"):
        assert read("leg,time\na,0:41:32\nb,0:45:00\nc,1:01:09\nTotal,2:27:41\n").height == 3


def test_commas_that_pad_a_file_of_semicolons(read):
    with pytest.warns(FivefoldWarning, match="1 blank row"):
        table = read("a;b;;,,\n1,5;2,25;;\n3;4,5;;,\n7;8;;,,\n;;;,,\n")
    assert table.to_dict(as_series=False) == {"a": [1.5, 3, 7], "b": [2.25, 4.5, 8]}


def test_long_rows_are_counted(read):
    with pytest.raises(InputError, match=r"line 32 .* and so for 2 more; correct or remove"):
        read("a,b\n" + ("1,2\n" * 30 + "1,2,3\n") * 3)
