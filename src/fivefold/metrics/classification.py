"""Figures for predicted probabilities.

`y` holds each row's column in `probabilities`, or -1 for a class that the model does not know.
"""

import numpy as np
from numpy.typing import NDArray

from fivefold.metrics.intervals import Estimate, Floats, UndefinedError, positive_mean, share_of

Classes = NDArray[np.integer]

_LEAST_PROBABILITY = 1e-15


def log_loss(y: Classes, probabilities: Floats, weights: Floats) -> Estimate:
    of_truth = np.where(y >= 0, probabilities[np.arange(len(y)), y], 0)
    return positive_mean(-np.log(np.clip(of_truth, _LEAST_PROBABILITY, 1)), weights)


def accuracy(y: Classes, probabilities: Floats, weights: Floats) -> Estimate:
    return share_of(probabilities.argmax(axis=1) == y, weights)


def precision(y: Classes, probabilities: Floats, weights: Floats, positive: int = 1) -> Estimate:
    flagged = probabilities.argmax(axis=1) == positive
    if not flagged.any():
        raise UndefinedError("no row is predicted to be of the positive class")
    return share_of(y[flagged] == positive, weights[flagged])


def recall(y: Classes, probabilities: Floats, weights: Floats, positive: int = 1) -> Estimate:
    actual = y == positive
    if not actual.any():
        raise UndefinedError("no row is of the positive class")
    return share_of(probabilities[actual].argmax(axis=1) == positive, weights[actual])


def f1(y: Classes, probabilities: Floats, weights: Floats, positive: int = 1) -> Estimate:
    """F1 is 2J / (1 + J), where J is the share of true positives among the rows that are positive or flagged."""
    flagged, actual = probabilities.argmax(axis=1) == positive, y == positive
    either = flagged | actual
    if not either.any():
        raise UndefinedError("no row is of the positive class, or predicted to be")
    return Estimate(*(2 * share / (1 + share) for share in share_of((flagged & actual)[either], weights[either])))
