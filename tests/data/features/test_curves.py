import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, rankdata

from fivefold.data.features.curves import Ramps, Ranks


def columns():
    """A skewed number, one of two values, and a column that is no number."""
    random = np.random.default_rng(0)
    return np.column_stack([random.lognormal(size=2000), random.integers(2, size=2000), random.normal(size=2000)])


def test_ranks_are_normal_scores_and_flat_beyond_the_training_range():
    X = columns()
    ranks = Ranks.learn(X, 2)
    found, expected = ranks.apply(X.copy()), norm.ppf((rankdata(X[:, :2], axis=0) - 0.5) / len(X))
    inner = np.abs(expected[:, 0]) < 1.5
    assert_allclose(found[inner, :2], expected[inner], atol=0.05)
    assert_array_equal(found[:, 2], X[:, 2])
    assert_array_equal(ranks.apply(np.array([[1e9, -5.0, 0.0]]))[0, :2], [found[:, 0].max(), found[:, 1].min()])


def test_ramps_add_up_to_their_number_and_share_its_rows_evenly():
    X = columns()
    ramps = Ramps.learn(X, 2)
    wider = ramps.apply(X)
    assert_array_equal(wider[:, :3], X)
    assert set(ramps.owners) == {0}
    assert_allclose(X[:, 0].min() + (wider[:, 3:] + 0.5) @ ramps.widths, X[:, 0])
    assert_allclose((np.abs(wider[:, 3:]) < 0.5).mean(axis=0), 1 / len(ramps.owners), atol=0.002)
    assert_array_equal(ramps.apply(np.array([[1e9, 1.0, 0.0]]))[0, 3:], 0.5)
