from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fivefold import InputError
from fivefold.learners.linear.predictor import LinearPredictor


@pytest.mark.parametrize("shape", [(1, 1), (5, 8), (9, 21), (40_000, 70)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_scores_follow_the_formula_on_any_threads(shape, dtype, container):
    random = np.random.default_rng(0)
    X = random.standard_normal(shape, dtype).clip(0)
    predictor = LinearPredictor(random.standard_normal((3, shape[1])), random.standard_normal(3), "identity")
    scores = predictor.predict(container(X))
    assert_allclose(scores, X @ predictor.slopes.T + predictor.intercepts, atol=1e-12)
    assert_array_equal(predictor.predict(container(X), 2), scores)


@pytest.mark.parametrize(
    "damage",
    [
        {"link": "probit"},
        {"link": "sigmoid"},
        {"intercepts": np.zeros(2)},
        {"intercepts": np.full(3, np.nan)},
        {"slopes": np.zeros(3)},
        {"slopes": np.zeros((3, 0))},
        {"slopes": np.zeros((3, 4), np.float32)},
    ],
)
def test_a_damaged_predictor_is_refused(damage):
    sound = LinearPredictor(np.zeros((3, 4)), np.zeros(3), "softmax")
    sound._check()
    with pytest.raises(InputError, match="linear step"):
        replace(sound, **damage)._check()
