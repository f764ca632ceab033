"""One number that corrects a model's outputs, fitted on held-out rows: a power for classes, a factor for a target."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from fivefold.metrics._inputs import Floats
from fivefold.search.objective import Objective

_MOST_CELLS = 100_000
_WIDEST_LOG_POWER = 7.0
_HALVINGS = 6  # which find the power to within 1%


class PoweredLoss:
    """The summed log loss of probabilities, once they are raised to a power and smoothed as `Smoothed` does."""

    def __init__(self, probabilities: Floats, y: NDArray[np.integer], weights: Floats, n_rows: int) -> None:
        some = slice(None, None, 1 + probabilities.size // _MOST_CELLS)
        logs = np.log(np.maximum(probabilities[some].T, 1e-300), order="C")
        self._logs = logs - logs.max(axis=0)
        self._true = y[some], np.arange(logs.shape[1])
        self._weights, self._n_rows = weights[some] * some.step, n_rows

    def __call__(self, power: float) -> float:
        odds = np.exp(np.maximum(power * self._logs, -80))
        chances = (odds[self._true] / odds.sum(axis=0) * self._n_rows + 1 / len(odds)) / (self._n_rows + 1)
        return float(-(self._weights * np.log(chances)).sum())


def best_power(probabilities: Floats, y: NDArray[np.integer], weights: Floats, n_rows: int, doubt: float = 3) -> float:
    """Temperature scaling (Guo et al., 2017). `doubt` is the spread of a normal prior on the power's log.

    Without the prior, a few rows that happen to hold no mistake would make any model certain.
    """
    powered = PoweredLoss(probabilities, y, weights, n_rows)

    @cache
    def loss(log_power: float) -> float:
        return powered(np.exp(log_power)) + (log_power / doubt) ** 2 / 2

    # The loss is flat far from its minimum, so a coarse grid comes first.
    widest = min(_WIDEST_LOG_POWER, np.ceil(3 * doubt))
    best = min(np.arange(-widest, widest + 1), key=loss)
    for step in 0.5 ** np.arange(1, _HALVINGS + 1):
        best = min(best, best - step, best + step, key=loss)
    return float(np.exp(best))


def best_factor(predictions: Floats, objective: Objective) -> float:
    """By least squares. The absolute error wants the median, which a transform of the target keeps."""
    weighted = objective.weights * predictions
    size = (weighted * predictions).sum()
    return float((weighted * objective.y).sum() / size) if size > 0 and objective.kind == "squared error" else 1.0
