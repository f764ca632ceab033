import numpy as np
from numpy.testing import assert_allclose

from fivefold.data.features.supervised import Supervision, TargetMeans, _tally


def test_a_row_gets_the_shrunk_mean_of_the_earlier_rows_of_its_level():
    random = np.random.default_rng(0)
    levels, turns, weights = random.integers(9, size=200), random.integers(40, size=200), random.random(200)
    supervision = Supervision.of(levels + 3 * random.normal(size=200), False, weights, list, lambda: turns)
    _, found = TargetMeans.learn(levels[:, None] * 1.0, 0, supervision, ordered=True)
    targets, weights = supervision[:2]
    earlier = (levels[:, None] == levels) & (turns[:, None] > turns)
    prior = _tally(levels, 9, targets, weights)[2]
    assert_allclose(found[:, 0], earlier @ (weights * targets[:, 0]) / (earlier @ weights + prior), atol=1e-12)
