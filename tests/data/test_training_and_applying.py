"""What is learnt from a table must be found again in the same table, and in each of its rows alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fivefold as ff
from fivefold import FivefoldWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore:no learner beat")
AMOUNTS = [f"{7 * i % 59}.25" for i in range(60)]
DAYS = [f"2024-03-{1 + i % 28:02}" for i in range(60)]


def encoded(cells, **parameters):
    frame = pl.DataFrame({"x": cells})
    encoder = ff.TableEncoder("trees", **parameters)
    matrix = encoder.fit_transform(frame)
    np.testing.assert_array_equal(encoder.transform(frame), matrix)
    for row in range(4):
        np.testing.assert_array_equal(encoder.transform(frame[row : row + 1]), matrix[row : row + 1])
    return encoder, matrix


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cells", "levels", "missing"),
    [
        (["yes", "none"], 2, 0),
        (["是", "-"], 2, 0),
        (["Yes", "No", "None"], 3, 0),
        (["yes", None], 1, 1),
        (["Y", "n", "?", "YES"], 2, 1),
    ],
)
def test_answers_are_matched_as_they_were_learnt(cells, levels, missing):
    codes = encoded(cells * 5)[1][:, 0]
    assert (len(set(codes[~np.isnan(codes)])), np.isnan(codes).sum()) == (levels, 5 * missing)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cells", [["1.10", "1.1", "1.2"], ["01/02/2020", "02/03/2020", "03/04/2020"], ["$5", "5", "6"]]
)
def test_a_column_asked_for_as_a_category_stays_as_written(cells):
    assert len(set(encoded(cells * 5, kinds={"x": "category"})[1][:, 0])) == 3


@pytest.mark.parametrize(("clean", "kind"), [(AMOUNTS, "number"), (DAYS, "date")])
def test_a_few_words_count_as_missing(clean, kind):
    with pytest.warns(FivefoldWarning, match=f"words among its {kind}s"):
        encoder, matrix = encoded([clean[0], "refused", "<5", *clean[3:]])
    assert encoder.kinds_ == {"x": kind}
    np.testing.assert_array_equal(matrix, encoded([clean[0], None, None, *clean[3:]])[1])


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3"] * 30 + ["4+"],
        AMOUNTS + ["refused"] * 10,
        [f"{i // 2}" for i in range(1000)] + [f"C{i}" for i in range(30)],
    ],
)
def test_levels_and_codes_are_not_stray_words(cells):
    assert ff.profile({"x": cells}).columns[0]["kind"] != "number"


def test_train_names_stray_words_once_and_read_table_keeps_them(tmp_path):
    path = tmp_path / "t.csv"
    pl.DataFrame({"x": ["tbd", *AMOUNTS[1:]], "y": AMOUNTS[::-1]}).write_csv(path)
    with pytest.warns(FivefoldWarning, match="row 1 holds 'tbd'"):
        assert ff.read_table(path)["x"][0] == "tbd"
    with pytest.warns(FivefoldWarning, match=r"1 of 60 rows \('tbd'; the first is row 1\)"):
        model = ff.train(path, "y", trials=1, folds=2)
    ff.save(model, tmp_path / "m.ffm")
    assert [note for note in model.warnings if "'x' has" in note] == ff.profile(path).columns[0]["warnings"]
    with pytest.warns(FivefoldWarning, match="'later'"):
        assert ff.load(tmp_path / "m.ffm").predict({"x": "later"}) == model.predict({"x": None})
    with pytest.raises(InputError, match="target column 'x' looks like numbers"):
        ff.train(path, "x", trials=1)


@pytest.mark.filterwarnings("ignore:column 'x1' is constant")
def test_a_bare_matrix_may_keep_its_unused_columns():
    X = np.random.default_rng(0).normal(size=(200, 4))
    X[:, 1], X[:, 3] = 1, X[:, 2] + X[:, 0]
    model = ff.train(X, "x3", trials=1, folds=2)
    predictions = model.predict(X[:, :3])
    assert np.corrcoef(predictions, X[:, 3])[0, 1] > 0.8
    np.testing.assert_array_equal(predictions, model.predict(X[:, [0, 2]]))


def test_periods_are_dates():
    months = pd.DataFrame({"x": pd.period_range("2020-01", periods=30, freq="M")})
    encoder = ff.TableEncoder()
    np.testing.assert_array_equal(
        encoder.fit_transform(months), encoder.transform({"x": months.x.astype(str).tolist()})
    )


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
def test_a_folder_of_texts_is_profiled_and_its_model_takes_any_table(tmp_path):
    for label, count in (("a", 8), ("b", 6)):
        (tmp_path / "texts" / label).mkdir(parents=True)
        for i in range(count):
            (tmp_path / "texts" / label / f"{i}.txt").write_text(f"this is note {i} about {label}")
    found = ff.profile(tmp_path / "texts", encoding="big5")
    assert (found.rows, found.classes) == (14, {"a": 8, "b": 6}) and "do not apply" in found.warnings[0]
    (tmp_path / "new.ndjson").write_text('{"text": "about a"}\n{"text": "about b"}\n')
    assert len(ff.train(tmp_path / "texts", trials=1, folds=2).predict(tmp_path / "new.ndjson")) == 2


@pytest.mark.filterwarnings("ignore:.*words among its numbers")
@pytest.mark.parametrize(
    ("first", "seconds"),
    [(["01:41:32"], [6092]), (["59:01", "9:30"], [3541, 570]), (["DNF", "1:41:32"], [np.nan, 6092])],
)
def test_durations_are_seconds(first, seconds):
    _, matrix = encoded([*first, *(f"02:{minute:02}:07" for minute in range(60))])
    np.testing.assert_array_equal(matrix[: len(first) + 1], np.c_[[*seconds, 7207]])


def test_a_model_of_durations_takes_seconds_and_refuses_what_may_be_hours_and_minutes():
    encoder, _ = encoded([f"1:{minute:02}:07" for minute in range(60)])
    for cell, seconds in (("6092", 6092), (6092, 6092), ("59:01", 3541)):
        assert encoder.transform([{"x": cell}]).item() == seconds
    for cell in ("1:41", "soon"):
        with pytest.raises(InputError, match=f"row 2: '{cell}' is not a duration"):
            encoder.transform({"x": ["1:41:32", cell]})
