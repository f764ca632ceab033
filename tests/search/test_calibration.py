import numpy as np
import pytest
from scipy.special import softmax

from fivefold.search.calibration import best_power


@pytest.mark.parametrize("overconfidence", [0.01, 1, 40])
def test_the_power_undoes_a_wrong_temperature(overconfidence):
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 3))
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    power = best_power(softmax(overconfidence * scores, axis=1), y, np.ones(len(y)), len(y))
    assert power * overconfidence == pytest.approx(1, abs=0.05)
