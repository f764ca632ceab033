"""Temperature scaling (Guo et al., 2017), for learners whose probabilities are too sure or too unsure."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from fivefold.metrics._inputs import Floats
from fivefold.model.predictors import smoothed

_MOST_CELLS = 200_000
_WIDEST_LOG_POWER = 7.0


def best_power(probabilities: Floats, y: NDArray[np.integer], weights: Floats, n_rows: int) -> float:
    """The power of held-out probabilities that gives the least log loss once they are smoothed."""
    some = slice(None, None, 1 + probabilities.size // _MOST_CELLS)
    probabilities, y, weights = probabilities[some], y[some], weights[some]

    def loss(log_power: float) -> float:
        return float(-weights @ np.log(smoothed(probabilities, n_rows, np.exp(log_power))[np.arange(len(y)), y]))

    # The loss is flat far from its minimum, where a search by brackets would lose its way.
    start = min(np.arange(-_WIDEST_LOG_POWER, _WIDEST_LOG_POWER + 1), key=loss)
    return float(np.exp(minimize_scalar(loss, bounds=(start - 1, start + 1), options={"xatol": 0.01}).x))
