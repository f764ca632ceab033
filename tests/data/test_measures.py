"""Amounts written with a unit, in training and in new rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fivefold as ff

SIZES = range(20, 140)


def column(cells):
    return ff.profile(pl.DataFrame({"c": list(cells) * 2})).columns[0]


@pytest.mark.parametrize(
    ("cells", "low", "high"),
    [
        ([f"{n}.5㎡" for n in SIZES], 20.5, 139.5),
        ([f"{n}元/平米" for n in SIZES] + ["暂无数据"] * 40, 20, 139),
        ([f"{n} km/h" for n in SIZES] + ["0", "unknown"], 0, 139),
        ([f"{n}m" for n in SIZES], 20, 139),
        ([f"{n // 60}h {n % 60}m" for n in SIZES] + ["19h", "5m"], 300, 19 * 3600),
        ([f"{n // 60}小时{n % 60}分" for n in SIZES], 1200, 139 * 60),
        ([f"{n // 6:02}:{n % 6}0" for n in SIZES], 200 * 60, 1390 * 60),
    ],
)
def test_amounts_are_numbers(cells, low, high):
    found = column(cells)
    assert (found["kind"], found["statistics"]["min"], found["statistics"]["max"]) == ("number", low, high)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{n} stops" for n in range(9)],
        [f"{n}k" for n in SIZES] + ["900"],
        [f"{n} {'kg' if n % 2 else 'lb'}" for n in SIZES],
        [f"{n // 3}:{n % 6}0" for n in SIZES],
        [f"{n:04}a" for n in SIZES],
    ],
)
def test_levels_codes_and_mixed_units_are_not(cells):
    assert column(cells)["kind"] != "number"


def test_read_table_keeps_the_unit(tmp_path):
    pl.DataFrame({"n": SIZES, "area": [f"{n}㎡" for n in SIZES]}).write_csv(tmp_path / "t.csv")
    assert ff.read_table(tmp_path / "t.csv")["area"][0] == "20㎡"


def test_a_model_takes_the_unit_of_training_or_none(tmp_path):
    sizes = np.random.default_rng(0).integers(20, 300, 400)
    rows = pl.DataFrame({"mass": [f"{n} kg" for n in sizes], "fare": [f"{n % 7 + n * 3}元/次" for n in sizes]})
    with pytest.warns(ff.FivefoldWarning):  # of a leak
        ff.save(ff.train(rows, "fare", trials=1, models="linear"), tmp_path / "m.ffm")
    model = ff.load(tmp_path / "m.ffm")
    assert model.predict({"mass": "500KG"})[0] == pytest.approx(1503, abs=5)
    assert_array_equal(model.predict(rows), model.predict({"mass": sizes}))
    assert model.evaluate(rows)["mae"]["value"] < 3
    with pytest.raises(ff.InputError, match="row 2: '5 lb' is not a number"):
        model.predict({"mass": ["5 kg", "5 lb"]})
