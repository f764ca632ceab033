import numpy as np
from numpy.testing import assert_array_equal

from fivefold.data.features.quantiles import Quantiles


def test_bins_hold_equal_shares_and_keep_rare_ends_apart():
    order = np.arange(70.0)
    X = np.column_stack([order**3, order > 67, order > 1, np.full(70, np.nan), order % 3])
    step = Quantiles.learn(X, np.array([False, False, False, False, True]))
    codes = step.apply(X)
    assert np.bincount(codes[:, 0].astype(int)).tolist() == [0, 18, 17, 17, 18]
    assert_array_equal(codes[:, 1:], np.nan_to_num(X[:, 1:] + 1))
    assert_array_equal(step.apply(np.array([[1e9, -5, np.nan, 3, 7]])), [[4, 1, 0, 1, 8]])
