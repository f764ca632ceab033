import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fivefold.engines.trees.binning import bin_matrix, cuts_between


def code(column, max_bins=255, weights=None, categorical=False, **options):
    """A column's codes, and the least and greatest value of each code. It stands between two others."""
    X = np.column_stack([np.ones_like(column), column, np.ones_like(column)])
    binned = bin_matrix(X, np.array([False, categorical, False]), weights, max_bins, 2, **options)
    shift, own = binned.shifts[1], slice(*binned.offsets[1:3])
    codes = binned.codes[binned.starts[1] :][: len(X) << shift].view(f"<u{1 << shift}")
    return codes.astype(int), binned.low[own], binned.high[own]


@pytest.mark.parametrize("n_values", [2, 17, 255, 256, 65_535, 65_536])
@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_without_a_limit_a_code_is_the_rank_of_its_value(n_values, categorical, dtype):
    values = np.concatenate([[np.nan, -np.inf], np.arange(n_values - 2), [np.inf]]).astype(dtype)
    ranks = np.random.default_rng(0).permutation(np.tile(np.arange(n_values + 1), 2))
    codes, low, high = code(values[ranks], None, categorical=categorical)
    assert_array_equal(codes, ranks)
    assert_array_equal([low, high], [values, values])


@pytest.mark.parametrize("max_bins", [2, 10, 255, 1000])
def test_bins_hold_their_values_and_equal_shares_of_the_weight(max_bins):
    random = np.random.default_rng(0)
    column = random.lognormal(sigma=3, size=30_000)
    for weights in (None, 1.0 + 2 * (column > 1)):
        codes, low, high = code(column, max_bins, weights)
        masses = np.bincount(codes, weights)[1:]
        assert len(masses) == max_bins and np.all((low[codes] <= column) & (column <= high[codes]))
        assert_allclose(masses, masses.mean(), rtol=0.1)


@pytest.mark.parametrize("common", [-5, 0, 5])
def test_a_common_value_takes_one_bin_and_leaves_the_rest(common):
    column = np.append(np.full(9000, common), np.random.default_rng(0).uniform(-1, 1, 1000))
    codes, low, high = code(column, 50)
    assert low[codes[0]] == high[codes[0]] == common
    assert codes.max() >= 49 and np.bincount(codes[9000:]).max() <= 32


def test_a_long_periodic_column_is_sampled_fairly():
    column = np.arange(400_000) % 2 * 10 + np.random.default_rng(0).random(400_000)
    assert_allclose(np.bincount(code(column, 20)[0])[1:], 20_000, rtol=0.05)


def test_rows_of_no_weight_shape_no_bin():
    codes, low, _ = code(np.array([1, 2, 3, 9.0]), weights=np.array([1, 0, 1, 0.0]))
    assert_array_equal(low, [np.nan, 1, 3])
    assert_array_equal(codes, [1, 1, 2, 2])


def test_rare_categories_and_empty_columns_are_missing():
    assert_array_equal(code(np.array([5, 3, 5, 4, 3.0]), categorical=True, fewest_rows=2)[0], [2, 1, 2, 0, 1])
    assert not code(np.full(5, np.nan))[0].any()


def test_a_cut_separates_any_two_numbers():
    largest = np.finfo(float).max
    values = np.array([-np.inf, -largest, -5e-324, 0, 5e-324, 1, 1 + 2**-52, 1 + 2**-51, largest / 2, largest, np.inf])
    below, above = (values[side] for side in np.triu_indices(len(values), 1))
    cuts = cuts_between(below, above)
    assert np.all((below <= cuts) & (cuts < above))


@pytest.mark.parametrize("middle", [1.0, -1.7e9, 0.0, 1e300])
@pytest.mark.parametrize("categorical", [False, True])
def test_wide_codes_part_values_that_differ_in_their_last_bits(middle, categorical):
    values = middle + np.spacing(abs(middle)) * np.arange(-1500, 1500)
    ranks = np.random.default_rng(0).integers(len(values), size=5000)
    column = np.append(values[ranks], [np.nan, -np.nan])
    expected = np.append(1 + np.unique(ranks, return_inverse=True)[1], [0, 0])
    assert_array_equal(code(column, None, categorical=categorical)[0], expected)


@pytest.mark.parametrize(
    "values",
    [
        np.concatenate([1 + 2.0**-52 * np.arange(100), 1e9 + np.arange(155)]),
        np.append(1e-60 * np.arange(-127, 127), 1),
        1e300 * np.arange(-127, 128),
        np.finfo(float).max * np.append(-1, np.linspace(0.9, 1, 254)),
    ],
)
@pytest.mark.parametrize("categorical", [False, True])
def test_byte_codes_part_values_that_round_to_one_float32(values, categorical):
    ranks = np.random.default_rng(0).permutation(np.tile(np.arange(255), 2))
    assert_array_equal(code(values[ranks], categorical=categorical)[0], 1 + ranks)
