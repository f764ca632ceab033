import numpy as np
from numpy.testing import assert_allclose

from fivefold.model.predictors import Constant, Smoothed


def test_a_class_that_the_learner_lacks_gets_a_small_probability():
    smoothed = Smoothed(Constant(1, np.array([1.0, 0.0])), np.array([True, False, True]), n_rows=9)
    assert_allclose(smoothed.predict(np.zeros((1, 1))), [[0.9 + 0.1 / 3, 0.1 / 3, 0.1 / 3]])
