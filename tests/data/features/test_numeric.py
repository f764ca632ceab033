import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fivefold.data.features.numeric import Numeric

NAN = np.nan


def test_numbers_are_standardised_and_the_rest_indicated():
    X = np.array([[1, 2], [3, 2], [NAN, 0], [NAN, 2], [NAN, NAN], [NAN, 0]])
    encoding = Numeric.learn(X, np.array([False, True]))
    # The number; whether it is missing; the categories from the commonest: 2, 0, missing.
    expected = [[2, 0, 1, 0, 0], [0, 1, 0, 0, 1], [0, 0, 0, 0, 0]]
    assert_array_equal(encoding.apply(np.array([[4, 2], [NAN, NAN], [2, 1]])), expected)


def test_shift_and_scale_change_nothing_and_the_input_is_left_alone():
    X = np.random.default_rng(0).integers(0, 50, (99, 3)).astype(float)
    X[::7, 1] = NAN
    moved = X * [1, 1e-30, 1e30] + [1e9, 0, 0]
    X.flags.writeable = moved.flags.writeable = False
    encoded = [Numeric.learn(matrix, np.zeros(3, bool)).apply(matrix) for matrix in (X, moved)]
    assert_allclose(*encoded, atol=1e-7)


@pytest.mark.filterwarnings("error")
def test_degenerate_columns_encode_as_finite_numbers():
    X = np.array([[0.1, NAN, 1e308, 0], [0.1, NAN, -1e308, 0], [0.1, NAN, 1e308, 0]])
    encoded = Numeric.learn(X, np.zeros(4, bool)).apply(np.array([[5.0, 5, 1e308, 5]]))
    assert np.isfinite(encoded).all() and not encoded[0, [0, 1, 3]].any()


def test_many_levels_keep_only_the_commonest():
    X = np.append(np.arange(5000), [4999] * 9).astype(float)[:, None]
    encoding = Numeric.learn(X, np.array([True]))
    assert encoding.n_outputs == 100 and encoding.levels[0] == 4999
