"""Figures for predicted values. With several targets, each is the mean of its figures for one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.engines import losses
from fivefold.metrics._figure import Figure, UndefinedError, average, mean_of, metric
from fivefold.metrics._inputs import Floats, as_numbers, as_shares, require_choice, require_number


def _by_target(
    judge: Callable[[Floats, Floats, Floats], Figure], y_true: Any, y_pred: Any, sample_weight: Any, multioutput: Any
) -> Figure | Floats:
    """`judge` takes one target's values, the errors and the weights."""
    y = as_numbers("y_true", y_true, matrix=True)
    predicted = as_numbers("y_pred", y_pred, len(y), matrix=True)
    if predicted.shape != y.shape:
        raise InputError(f"y_pred has shape {predicted.shape}, but y_true has shape {y.shape}")
    weights = as_shares(sample_weight, len(y))
    targets = zip(y.reshape(len(y), -1).T, (predicted - y).reshape(len(y), -1).T, strict=True)
    figures = [judge(values, errors, weights) for values, errors in targets]
    if isinstance(multioutput, str):
        require_choice("multioutput", multioutput, "uniform_average", "raw_values")
        return np.array([figure.value for figure in figures]) if multioutput == "raw_values" else average(figures)
    parts = as_numbers("multioutput", multioutput)
    if len(parts) != len(figures) or parts.min() < 0 or not parts.any():
        raise InputError(f"multioutput must hold {len(figures)} weights, one for each target")
    return average(figures, parts)


def _mean_loss(kind: int, shape: float = 0.0, factor: float = 1.0) -> Callable[[Floats, Floats, Floats], Figure]:
    return lambda _, errors, weights: mean_of(factor * losses.row_losses(kind, errors, shape), weights)


@metric
def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Figure | Floats:
    """The mean square of the prediction less the true value.

    For several targets, `multioutput` is "uniform_average", "raw_values" for an array, or a weight for each.
    """
    return _by_target(_mean_loss(losses.SQUARED, factor=2), y_true, y_pred, sample_weight, multioutput)


@metric
def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Figure | Floats:
    """The root of the mean squared error, in the target's own unit."""

    def judge(y: Floats, errors: Floats, weights: Floats) -> Figure:
        unit = _unit_of(errors, weights)
        return _mean_loss(losses.SQUARED, factor=2)(y, errors / unit, weights).then(lambda mean: unit * math.sqrt(mean))

    return _by_target(judge, y_true, y_pred, sample_weight, multioutput)


@metric
def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Figure | Floats:
    """The mean distance between the prediction and the true value."""
    return _by_target(_mean_loss(losses.PINBALL, 0.5, factor=2), y_true, y_pred, sample_weight, multioutput)


@metric
def huber_loss(
    y_true: Any, y_pred: Any, *, delta: float = 1.0, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Figure | Floats:
    """The mean of r² for errors of size r up to `delta`, and of `delta` (2 r - `delta`) beyond: twice SciPy's form.

    `multioutput` is as in `mean_squared_error`.
    """
    judge = _mean_loss(losses.HUBER, require_number("delta", delta, 0, ends=False), factor=2)
    return _by_target(judge, y_true, y_pred, sample_weight, multioutput)


@metric
def epsilon_insensitive_loss(
    y_true: Any, y_pred: Any, *, epsilon: float = 0.1, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Figure | Floats:
    """The mean of how far each error's size exceeds `epsilon`, which support vector regression minimises.

    `multioutput` is as in `mean_squared_error`.
    """
    judge = _mean_loss(losses.EPSILON_INSENSITIVE, require_number("epsilon", epsilon, 0))
    return _by_target(judge, y_true, y_pred, sample_weight, multioutput)


@metric
def mean_pinball_loss(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, alpha: float = 0.5, multioutput: Any = "uniform_average"
) -> Figure | Floats:
    """The mean size of the errors, times `alpha` where the prediction is too low and 1 - `alpha` where too high.

    The quantile `alpha` minimises it.
    """
    judge = _mean_loss(losses.PINBALL, require_number("alpha", alpha, 0, 1))
    return _by_target(judge, y_true, y_pred, sample_weight, multioutput)


@metric
def r2_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Figure | Floats:
    """One less the ratio of the squared errors to the squared deviations of the true values from their mean."""

    def judge(y: Floats, errors: Floats, weights: Floats) -> Figure:
        deviations = y - y[weights.argmax()]
        if not deviations[weights > 0].any():
            raise UndefinedError("the target is the same in every row")
        deviations -= np.average(deviations, weights=weights)
        unit = _unit_of(deviations, weights)
        if np.abs(errors[weights > 0]).max() * 1e-150 > unit:
            raise UndefinedError("the errors are over 1e150 times the spread of the target")
        unexplained, total = (weights * np.where(weights > 0, part / unit, 0) ** 2 for part in (errors, deviations))
        ratio = float(unexplained.sum() / total.sum())
        return Figure(ratio, lambda: (unexplained - ratio * total) / total.sum(), "size").then(lambda ratio: 1 - ratio)

    return _by_target(judge, y_true, y_pred, sample_weight, multioutput)


def _unit_of(values: Floats, weights: Floats) -> float:
    """A power of two in which their squares neither overflow nor vanish."""
    return math.ldexp(1.0, math.frexp(np.abs(values).max(where=weights > 0, initial=0))[1] - 1)
