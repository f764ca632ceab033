"""The formulas of the losses, on SIMD lanes. Learners minimise these, and `fivefold.metrics` reports the same.

A margin is a score times the sign of the row's class. An error is the prediction less the target.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.simd import exp, load_rest, multiply_add, polynomial, splat, store, where
from fivefold.core.spans import Float64s

LANES = 8
SQUARED, PINBALL, HUBER, EPSILON_INSENSITIVE, LOGISTIC, HINGE = range(6)

LEAST_LOG_ODDS = -200.0  # keeps the terms of a gradient clear of denormal numbers, which are slow
_UNDERFLOW = 708.0
_LOG1P_SERIES = tuple(2 / (2 * term + 1) for term in range(1, 17))


@inline
def _size(x: Any) -> Any:
    return max(x, 0.0 - x)


@inline
def _log1p(x: Any) -> Any:
    """log(1 + x) for x from 0 to 1, as 2 (z + z³/3 + z⁵/5 + ...) with z = x / (2 + x) ≤ 1/3."""
    z = x / (2.0 + x)
    square = max(z, 1e-9) * max(z, 1e-9)  # or its powers would pass through the denormal numbers, which are slow
    return z * multiply_add(polynomial(square, _LOG1P_SERIES), square, 2.0)


@inline
def logistic(margin: Any, least_log_odds: float) -> tuple[Any, Any, Any]:
    """log(1 + exp(-margin)); the other class's probability, which is minus the slope; and the curvature."""
    odds = exp(max(0.0 - _size(margin), least_log_odds))  # of the less likely class: at most 1
    likelier = 1.0 / (1.0 + odds)
    wrong = where(margin > 0.0, odds * likelier, likelier)
    return max(0.0 - margin, 0.0) + _log1p(odds), wrong, odds * likelier * likelier


@inline
def hinge(margin: Any) -> Any:
    return max(1.0 - margin, 0.0)


@inline
def squared(error: Any) -> tuple[Any, Any]:
    """Half the square, and its slope."""
    return 0.5 * error * error, error


@inline
def pinball(error: Any, level: float) -> tuple[Any, Any]:
    """The loss whose minimum is the quantile `level`, and its slope."""
    slope = where(error > 0.0, 1.0 - level, where(error < 0.0, -level, splat(0.0, LANES)))
    return slope * error, slope


@inline
def huber(error: Any, delta: float) -> tuple[Any, Any]:
    """Half the square up to `delta` and a straight line beyond it; and its slope."""
    slope = min(max(error, -delta), delta)
    return slope * (error - 0.5 * slope), slope


@inline
def epsilon_insensitive(error: Any, epsilon: float) -> Any:
    return max(_size(error) - epsilon, 0.0)


def row_losses(kind: int, arguments: NDArray[np.float64], shape: float = 0.0) -> NDArray[np.float64]:
    """The loss of each margin or error. `shape` is the level, delta or epsilon."""
    losses = np.empty(len(arguments) + LANES)
    _write_losses(kind, np.ascontiguousarray(arguments, np.float64), float(shape), losses)
    return losses[: len(arguments)]


@kernel
def _write_losses(kind: int, arguments: Float64s, shape: float, losses: Float64s) -> None:
    for first in range(0, len(arguments), LANES):
        x = load_rest(arguments, first, LANES)
        if kind == SQUARED:
            loss = squared(x)[0]
        elif kind == PINBALL:
            loss = pinball(x, shape)[0]
        elif kind == HUBER:
            loss = huber(x, shape)[0]
        elif kind == EPSILON_INSENSITIVE:
            loss = epsilon_insensitive(x, shape)
        elif kind == LOGISTIC:
            loss = where(x > _UNDERFLOW, 0.0, logistic(x, -_UNDERFLOW)[0])
        else:
            loss = hinge(x)
        store(losses, first, loss)
