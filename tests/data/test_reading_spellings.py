import json
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fivefold as ff
from fivefold import FivefoldWarning, InputError
from fivefold.base.cells import Matcher
from fivefold.data.options import ReadOptions
from fivefold.data.reading import table_to_apply, table_to_learn

JANUARY = [date(2024, 1, 5), date(2024, 1, 25)]


def column(read, cells, **options):
    return read("\ufeffk\tx\n" + "".join(f"k{i}\t{cell}\n" for i, cell in enumerate(cells)), **options)["x"].to_list()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "7"], [1234.5, 7.0]),
        (["1.234,5", "-0,25"], [1234.5, -0.25]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1,200", "856"], [1200, 856]),
        (["1 234,5", "1\u202f000", "1,5E-03"], [1234.5, 1000.0, 0.0015]),
        (["1'234.5", "1,38,374"], [1234.5, 138374.0]),
        (["$1,234", "-$5", "($7)", "$ (8)", "$ -"], [1234, -5, -7, -8, None]),
        (["1.234,50 €", "3,00-"], [1234.5, -3.0]),
        (["12%", "0", "7 %"], [12, 0, 7]),
        (["￥１２", "３元", "−4"], [12, 3, -4]),
        (["1.1万", "2亿", "300"], [11000, 200000000, 300]),
        (["1", "—", "..", "*", "N.A.", "暂无", "\\N"], [1, *[None] * 6]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["Yes", "NO ", "是", "?"], [True, False, True, None]),
        (["Y", "n"], [True, False]),
        (["1:41:32", "59:01", "-0:00:05", "100:00:00", "-"], [6092, 3541, -5, 360000, None]),
        (["1:02.1", "0:59,25", "2:00"], [62.1, 59.25, 120.0]),
        (["20240105T093000", "0000-00-00"], [datetime(2024, 1, 5, 9, 30), None]),
        (["01/2024", "11/2023"], [date(2024, 1, 1), date(2023, 11, 1)]),
        (["2024/1/5", "2024/01/25"], JANUARY),
        (["2024年1月5日", "２０２４年01月25日"], JANUARY),
        (["5/1/2024", "25/1/2024"], JANUARY),
        (["1/5/24", "1/25/24"], JANUARY),
        (["05.01.2024", "06.01.2024"], [date(2024, 1, 5), date(2024, 1, 6)]),
        (["5-Jan-24", "25JAN2024"], JANUARY),
        (["Friday, January 5th, 2024", "Jan. 25 2024"], JANUARY),
        (["2024年1月", "2024年12月"], [date(2024, 1, 1), date(2024, 12, 1)]),
        (["1/25/2024 12:05 AM", "1/5/2024 1:05:09 PM"], [datetime(2024, 1, 25, 0, 5), datetime(2024, 1, 5, 13, 5, 9)]),
        (["2024年1月5日 下午3:04", "2024年1月6日"], [datetime(2024, 1, 5, 15, 4), datetime(2024, 1, 6)]),
        (["2024-01-05T08:00:00+08:00", "2024-01-05T00:00:00Z"], [datetime(2024, 1, 5, tzinfo=UTC)] * 2),
        (["2024-01-05 01:02:03.25"], [datetime(2024, 1, 5, 1, 2, 3, 250000)]),
    ],
)
@pytest.mark.parametrize("copies", [1, 2600])
def test_spellings(read, cells, expected, copies):
    values = column(read, cells * copies)[: len(cells)]
    assert [(type(value), value) for value in values] == [(type(value), value) for value in expected]


@pytest.mark.filterwarnings("ignore:.*looks like numbers")
@pytest.mark.parametrize(
    "cells",
    [
        ["$5", "€5"],
        ["12%", "0.5"],
        ["1,5", "1.5"],
        ["(1)", "(2)"],
        ["2-", "1"],
        ["1.2.10", "1.3.11"],
        ["10.0.0.1", "10.0.0.2"],
        ["2010-11", "2011-12"],
        ["13/1/2024", "1/13/2024"],
        ["F", "F"],
        ["09:30:15", "23:00:00"],
        ["9:30", "9:31:15"],
        ["50:50", "70:30"],
        ["1:41:32", "1:61:00"],
        ["N", "T"],
        ["yes", "no", "maybe"],
        ["+", "-"],
        ["2²", "3"],
        ["1"] * 300 + ["007"],
        ["1"] * 300 + ["1234567890123456"],
    ],
)
def test_text_that_no_one_format_fits_is_unchanged(read, cells):
    assert column(read, cells) == cells


def test_two_readings_are_refused_with_the_option_that_settles_them(read):
    with pytest.raises(InputError, match=r"column 'x' holds '1,234'.*--decimal"):
        column(read, ["5", "1,234"])
    with pytest.raises(InputError, match=r"column 'x' holds '01/02/2024'.*--date-order"):
        column(read, ["01/01/2024", "01/02/2024"])
    assert column(read, ["1,234"], decimal="comma") == [1.234]
    assert column(read, ["1,234"], decimal=".") == [1234]
    assert column(read, ["1.234"], decimal=",") == [1234]
    assert column(read, ["01/02/2024"], date_order="dmy") == [date(2024, 2, 1)]
    assert column(read, ["01/02/03"], date_order="ymd") == [date(2001, 2, 3)]
    with pytest.raises(InputError, match="date_order must be one of"):
        column(read, ["1"], date_order="day")


def test_the_rest_of_the_file_is_evidence(read):
    assert read("a\tb\tc\n1,234\t0,5\t1.234\n").row(0) == (1.234, 0.5, 1234)
    assert read("a\tb\n1,234\t0.5\n").row(0) == (1234, 0.5)
    assert read("a,b\n01/02/2024,25/02/2024\n").row(0) == (date(2024, 2, 1), date(2024, 2, 25))
    for content, value in [("a;b\n1,234;x\n", 1.234), ('a,b\n"1,234",x\n', 1234), ("a;b\n1.234;x\n", 1.234)]:
        with pytest.warns(FivefoldWarning, match="column 'a'.*--decimal"):
            assert read(content)["a"][0] == value


def applied(learnt, batch, **options):
    spellings = json.loads(json.dumps(table_to_learn(learnt)[1]))
    return table_to_apply(batch, spellings, ReadOptions(**options)).columns[0]


@pytest.mark.parametrize(
    ("learnt", "batch", "expected"),
    [
        ("1,5", "1,234", 1.234),
        ("1,234.5", "1,234", 1234),
        ("1.234,5", "1.234", 1234),
        ("1,5", "1.234", 1.234),
        (1500, "1,234", 1234),
        (1.5, "$1,234", 1234),
        (1.5, "007", 7),
        ("yes", "否", 0),
        (1, "Yes", 1),
    ],
)
def test_training_settles_a_batch_of_one_row(learnt, batch, expected):
    assert applied({"x": [learnt]}, {"x": batch}).numbers().tolist() == [expected]


def test_what_training_cannot_settle_names_the_option():
    with pytest.raises(InputError, match=r"'x'.*--decimal"):
        applied({"x": [1.5]}, {"x": "1,234"}).numbers()
    assert applied({"x": [1.5]}, {"x": "1,234"}, decimal="comma").numbers() == 1.234
    with pytest.raises(InputError, match=r"'x'.*--date-order"):
        applied({"x": ["2024-01-25"]}, {"x": "01/02/2024"}).seconds()
    february = datetime(2024, 2, 1, tzinfo=UTC).timestamp()
    for batch in ("01/02/2024", "2024-02-01", "2024年2月1日", "20240201", date(2024, 2, 1)):
        assert applied({"x": ["25/01/2024"]}, {"x": batch}).seconds() == february


def test_other_columns_show_that_the_spelling_has_changed():
    assert applied({"x": ["1,234.5"], "y": ["0.5"]}, {"x": "1,234", "y": "0,5"}).numbers() == 1.234


def test_a_bad_cell_is_named_and_not_its_dressed_neighbours():
    with pytest.raises(InputError, match="row 3: 'lots' is not a number"):
        applied({"x": [1]}, {"x": ["$1", "$2", "lots"]}).numbers()
    with pytest.raises(InputError, match="row 2: 'soon' is not a date"):
        applied({"x": ["2024-01-25"]}, {"x": ["Jan 5, 2024", "soon"]}).seconds()


def test_a_new_answer_is_counted_as_a_new_category():
    with pytest.warns(FivefoldWarning, match="1 of 3 rows hold values not seen"):
        np.testing.assert_array_equal(applied({"x": ["yes"]}, {"x": ["YES ", "maybe", 0]}).numbers(), [1, np.nan, 0])


def test_answers_match_across_spellings_but_grades_do_not():
    assert [Matcher(["No", "Yes"]).code(value) for value in ("是", "n", True, 0, 2)] == [1, 0, 1, 0, None]
    assert Matcher(["F", "M"]).code("no") is None
    assert Matcher([0, 1, 2]).code("yes") is None


def test_a_frame_is_typed_like_a_file_but_for_its_labels():
    text = ["$1", "$2"]
    frame = pd.DataFrame({"a": text, "b": pd.Categorical(text), "c": ["1", "2"], "d": ["5 Jan 2024", None]})
    table, _ = table_to_learn(frame.assign(e=["Y", "N"], y=["Yes", "No"]), target="y")
    assert [column.kind for column in table.columns] == ["number", "category", "category", "date", "number", "category"]


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
def test_a_model_predicts_the_same_from_every_spelling(tmp_path):
    random = np.random.default_rng(0)
    pay, rate, member = random.integers(500, 9000, 80), random.uniform(1, 9, 80).round(3), random.random(80) < 0.5
    label = np.where(pay / 9000 + rate / 9 + member + random.normal(0, 0.3, 80) > 1.5, "Yes", "No")
    clean = pl.DataFrame({"pay": pay, "rate": rate, "member": member, "y": label})
    rows = clean.rows()
    files = {
        "clean.csv": clean.write_csv(),
        "clean.json": clean.write_json(),
        "bare.csv": clean.drop("y").write_csv(include_header=False),
        "us.csv": "Pay\n\npay,rate,member,y\n" + "".join(f'"${p:,}",{r}%,{"NY"[m]},{y}\n' for p, r, m, y in rows),
        "de.csv": "pay;rate;member;y\n"
        + "".join(f"{p:_};{r};{'否是'[m]};{y}\n" for p, r, m, y in rows).replace(".", ",").replace("_", "."),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    expected = None
    for trained_on in ("clean.csv", "us.csv", "de.csv"):
        ff.save(ff.train(tmp_path / trained_on, target="y", trials=1), tmp_path / "m.ffm")
        model = ff.load(tmp_path / "m.ffm")
        assert model.classes_.tolist() == ["No", "Yes"]
        expected = model.predict_proba(clean) if expected is None else expected
        for batch in (*(tmp_path / name for name in files), clean, clean.to_pandas(), clean.to_dicts()):
            np.testing.assert_array_equal(model.predict_proba(batch), expected)
