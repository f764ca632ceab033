"""Figures for predicted values."""

import math

import numpy as np

from fivefold.metrics.intervals import Estimate, Floats, UndefinedError, on_log_scale, positive_mean


def rmse(y: Floats, predicted: Floats, weights: Floats) -> Estimate:
    return Estimate(*map(math.sqrt, positive_mean((y - predicted) ** 2, weights)))


def mae(y: Floats, predicted: Floats, weights: Floats) -> Estimate:
    return positive_mean(np.abs(y - predicted), weights)


def r2(y: Floats, predicted: Floats, weights: Floats) -> Estimate:
    """One less the ratio of the squared errors to the squared deviations from the mean."""
    if y.min() == y.max():
        raise UndefinedError("the target is the same in every row")
    errors = weights * (y - predicted) ** 2
    deviations = weights * (y - np.average(y, weights=weights)) ** 2
    ratio = float(errors.sum() / deviations.sum())
    unexplained = on_log_scale(ratio, (errors - ratio * deviations) / deviations.sum())
    return Estimate(1 - ratio, 1 - unexplained.high, 1 - unexplained.low)
