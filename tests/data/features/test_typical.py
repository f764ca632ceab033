from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff
from fivefold.base.columns import Table
from fivefold.data.features.inputs import InputColumns


def learnt(**columns):
    roles = {name: "category" if values.dtype.kind == "U" else "number" for name, values in columns.items()}
    return InputColumns.learn(Table.of(columns).columns, roles)


@pytest.mark.parametrize("n_rows", [1, 5, 32, 47, 1001])
def test_numbers_keep_their_mean_and_a_constant_its_bits(n_rows):
    tail = np.random.default_rng(0).lognormal(0, 3, n_rows)
    typical = learnt(tail=tail, same=np.full(n_rows, 0.1), huge=np.resize([1.7e308, -1.7e308], n_rows)).typical
    assert_allclose(typical[:, 0].mean(), tail.mean())
    assert (typical[:, 1] == 0.1).all() and np.isfinite(typical).all()


def test_categories_and_gaps_keep_their_shares():
    city = np.repeat(["a", "b", "c", "d"], [240, 5, 715, 0])
    typical = learnt(city=city, gappy=np.resize([1.0, np.nan, np.inf, 1.0], 960), empty=np.full(960, np.nan)).typical
    assert_array_equal(np.bincount(typical[:, 0].astype(int)), [8, 0, 24])
    assert_array_equal(np.isnan(typical).sum(axis=0), [0, 16, 32])


@pytest.mark.parametrize("row", [[2, 0], [-1, 0], [0, np.inf]])
def test_damaged_values_are_refused(row):
    columns = learnt(city=np.array(["a", "b"]), size=np.ones(2))
    columns._check()
    with pytest.raises(ff.InputError, match="a typical"):
        replace(columns, typical=np.tile(np.array(row, float), (32, 1)))._check()
