import datetime
import io
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fivefold import FivefoldWarning, InputError
from fivefold.base.schema import Schema

NAN = np.nan
PEOPLE = {"年龄": [30, None, 50], "a:b": ["yes", "no", None], "cost $5": [True, False, True]}
ENCODED = [[30, 1, 1], [NAN, 0, 0], [50, NAN, 1]]


def as_text_frame(table):
    return pl.read_csv(io.StringIO(pl.DataFrame(table).write_csv()), infer_schema=False)


def as_rows(table):
    return [list(row) for row in zip(*table.values(), strict=True)]


FORMS = {
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "pandas": pd.DataFrame,
    "nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "objects": lambda table: pd.DataFrame(table, dtype=object),
    "arrow": pa.table,
    "dict": dict,
    "records": lambda table: pl.DataFrame(table).to_dicts(),
    "rows": as_rows,
    "array": lambda table: np.array(as_rows(table), dtype=object),
}


@pytest.mark.parametrize("repeats", [1, 400])
@pytest.mark.parametrize("learnt_from", FORMS)
def test_every_form_of_a_table_gives_the_same_matrix(learnt_from, repeats):
    people = {name: values * repeats for name, values in PEOPLE.items()}
    schema = Schema.learn(FORMS[learnt_from](people))
    assert schema.categorical == [False, True, False]
    assert schema.levels(1) == ["no", "yes"]
    for form in [*FORMS.values(), as_text_frame]:
        matrix = schema.encode(form(people))
        assert matrix.flags.c_contiguous and matrix.dtype == np.float64
        assert_array_equal(matrix, ENCODED * repeats)


def test_columns_are_found_by_name():
    schema = Schema.learn(pl.DataFrame(PEOPLE))
    assert schema.names == list(PEOPLE)
    shuffled = pl.DataFrame(PEOPLE).select(reversed(PEOPLE)).with_columns(extra=pl.lit([1, 2]))
    assert_array_equal(schema.encode(shuffled), ENCODED)
    assert_array_equal(schema.encode(shuffled.rename({"a:b": " a:b"})), ENCODED)
    with pytest.raises(InputError, match="'年龄' is not in the data"):
        schema.encode(shuffled.drop("年龄"))
    with pytest.raises(InputError, match="did you mean 'A:B '"):
        schema.encode(shuffled.rename({"a:b": "A:B "}))
    with pytest.raises(InputError, match="2 columns, but the model takes 3"):
        schema.encode([[1, "yes"]])


def test_pandas_names_need_not_be_text_but_must_differ():
    frame = pd.DataFrame({0: [1.0, 2.0], ("a", 1): ["x", "y"]})
    assert_array_equal(Schema.learn(frame).encode(frame.iloc[:, ::-1]), [[1, 0], [2, 1]])
    with pytest.raises(InputError, match="more than one column is named 'a'"):
        Schema.learn(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_a_category_is_matched_loosely_only_when_one_fits():
    schema = Schema.learn({"c": ["yes", "No", "NO"]})
    with pytest.warns(FivefoldWarning, match=r"'c': 3 of 7 rows .*'maybe', 'no'"):
        matrix = schema.encode({"c": ["YES", "yes ", "ｙｅｓ", "NO", "no", "maybe", "maybe"]})
    assert_array_equal(matrix[:, 0], [2, 2, 2, 0, NAN, NAN, NAN])


@pytest.mark.parametrize("given", [["01234", "1"], [1234, 1], [1234.0, 1.0], ["1234", "1.0"]])
def test_categories_that_look_like_numbers_match_by_value(given):
    schema = Schema.learn(pl.DataFrame({"code": ["01234", "1", "A7"]}))
    for form in (pl.DataFrame, pd.DataFrame):
        assert_array_equal(schema.encode(form({"code": given * 300}))[:, 0], [0, 1] * 300)


def test_long_ids_are_not_rounded():
    first = 1234567890123456789
    schema = Schema.learn({"id": [str(first), str(first + 1)]})
    assert_array_equal(schema.encode(pl.DataFrame({"id": [first + 1, None, first] * 200}))[:3, 0], [1, NAN, 0])


def test_categorical_types_are_categories_whatever_they_hold():
    frame = pd.DataFrame({"n": pd.Categorical([10, 2, None]), "band": pd.cut([1, 5, 9], [0, 4, 10])})
    schema = Schema.learn(frame)
    assert schema.categories == [[2, 10], ["(0, 4]", "(4, 10]"]]
    assert_array_equal(schema.encode({"n": ["10", "2", ""], "band": ["(0, 4]"] * 3})[:, 0], [1, 0, NAN])
    for dtype in (pl.Categorical, pl.Enum(["z", "a", "unused"])):
        assert Schema.learn(pl.DataFrame({"c": pl.Series(["z", "a"], dtype=dtype)})).levels(0) == ["a", "z"]


def test_object_columns_are_numbers_only_if_every_value_is():
    frame = pd.DataFrame({"n": [1, Decimal("2.5"), pd.NA, np.float32(4)], "mixed": [1, "a", NAN, "1"]})
    schema = Schema.learn(frame)
    assert_array_equal(schema.encode(frame), [[1, 0], [2.5, 1], [NAN, NAN], [4, 0]])
    assert Schema.learn(np.array([["1", "a"]])).categorical == [True, True]


def test_an_empty_column_is_missing_whatever_its_type():
    schema = Schema.learn(pl.DataFrame(PEOPLE))
    for dtype in (pl.Null, pl.String, pl.Float64, pl.Date):
        empty = pl.DataFrame({name: pl.Series([None] * 600, dtype=dtype) for name in PEOPLE})
        assert np.isnan(schema.encode(empty)).all()
    assert np.isnan(Schema.learn({"x": [None, None]}).encode({"x": ["word", 1]})).all()


@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame, dict])
def test_text_in_a_number_column(form):
    schema = Schema.learn({"x": [1.5]})
    matrix = schema.encode(form({"x": ["1e3", " 2 ", "NA", "", "TRUE", "-inf"]}))
    assert_array_equal(matrix[:, 0], [1000, 2, NAN, NAN, 1, -np.inf])
    with pytest.raises(InputError, match="column 'x', row 3: 'ten' is not a number"):
        schema.encode(form({"x": ["1", "NA", "ten", "1_0"]}))


def test_inf_is_kept_unless_asked_and_the_input_is_left_alone():
    X = np.array([[np.inf], [1.0]])
    schema = Schema.learn(X)
    assert_array_equal(schema.encode(X, inf_as_missing=True), [[NAN], [1]])
    assert_array_equal(schema.encode(X), [[np.inf], [1]])


def test_dates_are_seconds_since_1970():
    moments = [datetime.datetime(1970, 1, 2), None, datetime.datetime(2024, 1, 31, 12)]
    schema = Schema.learn(pl.DataFrame({"t": moments}))
    shanghai = pd.DataFrame({"t": pd.to_datetime(moments, utc=True).tz_convert("Asia/Shanghai")})
    forms = [form({"t": moments}) for form in (*FORMS.values(), as_text_frame)]
    for table in [*forms, shanghai, pl.from_pandas(shanghai)]:
        assert_array_equal(schema.encode(table)[:, 0], [86400, NAN, 1706702400])
    others = {"day": [datetime.date(1970, 1, 3)], "time": [datetime.time(1)], "wait": [datetime.timedelta(minutes=2)]}
    for form in (pl.DataFrame, pd.DataFrame):
        assert_array_equal(Schema.learn(form(others)).encode(form(others)), [[172800, 3600, 120]])
    with pytest.raises(InputError, match="row 1: 'soon' is not a date"):
        schema.encode({"t": ["soon"]})


def test_cells_of_other_types_are_refused():
    X = np.ones((3, 2), dtype=object)
    schema = Schema.learn(X)
    X[1, 0] = {"a": 1}
    for call in (Schema.learn, schema.encode):
        with pytest.raises(TypeError, match=r"argument must be .* string.* number"):
            call(X)
    with pytest.raises(ValueError, match="Complex data not supported"):
        Schema.learn(np.ones((2, 2), dtype=complex))
    with pytest.raises(InputError, match="rows of equal length"):
        Schema.learn([[1, 2], [3]])


def test_use_does_not_change_the_pickle():
    schema = Schema.learn(PEOPLE)
    before = pickle.dumps(schema)
    schema.encode(PEOPLE)
    assert pickle.dumps(schema) == before


def test_pandas_needs_no_other_library():
    script = (
        "import sys\n"
        "class Absent:\n"
        "    def find_spec(name, *_):\n"
        "        if name in ('pyarrow', 'polars', 'sklearn', 'numba'): raise ModuleNotFoundError(name)\n"
        "sys.meta_path.insert(0, Absent)\n"
        "import pandas as pd; from fivefold.base.schema import Schema\n"
        "frame = pd.DataFrame({'c': ['b', None, 'a']}); print(Schema.learn(frame).encode(frame).ravel())"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[ 1. nan  0.]", result.stderr


def test_a_dict_of_dicts_gives_its_values_aligned_by_row():
    schema = Schema.learn({"a": [1], "b": [2]})
    assert_array_equal(schema.encode({"a": {7: 10, 8: 20}, "b": {8: 40, 7: 30}}), [[10, 30], [20, 40]])
    with pytest.raises(InputError, match=r"column 'b'.*not 'dict'"):
        schema.encode({"a": 1, "b": {7: 30}})


@pytest.mark.parametrize(
    ("rows", "advice"),
    [(pd.Series({"a": 1}), "iloc"), (sparse.dok_array((2, 2)), "toarray"), ([[1, 2, 3]], "takes 2: 'a', 'b'")],
)
def test_what_is_nearly_a_table_gets_advice(rows, advice):
    with pytest.raises(InputError, match=advice):
        Schema.learn({"a": [1], "b": [2]}).encode(rows)
