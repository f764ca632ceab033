"""Limited-memory BFGS (Liu and Nocedal, 1989): Newton's step, with the curvature read from the last few gradients."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fivefold.core import deadline
from fivefold.core.spans import Float64s

_MEMORY = 10
_SUFFICIENT_FALL = 1e-4
_MOST_HALVINGS = 30


class Minimum(NamedTuple):
    point: Float64s
    values: list[float]  # after each step
    converged: bool


def minimize(
    evaluate: Callable[[Float64s], tuple[float, Float64s]],
    point: Float64s,
    tol: float,
    most_steps: int,
    most_calls: float = math.inf,
    least_fall: float = 0.0,
) -> Minimum:
    """Until no slope exceeds `tol`, or no step downhill lowers the value. `evaluate` gives a value and its gradient.

    It also stops when ten steps have lowered the value by less than the share `least_fall`.
    """
    value, gradient = evaluate(point)
    history: deque[tuple[Float64s, Float64s, float]] = deque(maxlen=_MEMORY)
    values: list[float] = []
    while np.abs(gradient).max() > tol:
        if len(values) == most_steps or most_calls <= 0 or deadline.expired():
            return Minimum(point, values or [value], False)
        step = -_times_inverse_hessian(gradient, history)
        for _ in range(_MOST_HALVINGS):
            new_value, new_gradient = evaluate(point + step)
            most_calls -= 1
            if new_value < value + _SUFFICIENT_FALL * _dot(step, gradient):
                break
            step /= 2
        else:
            if not history:
                break
            history.clear()
            continue
        change = new_gradient - gradient
        if (curvature := _dot(step, change)) > 0:
            history.append((step, change, curvature))
        else:  # the function bends down here, so what was learnt of it no longer holds
            history.clear()
        point, value, gradient = point + step, new_value, new_gradient
        values.append(value)
        if len(values) > _MEMORY and values[-1 - _MEMORY] - value < least_fall * abs(value):
            break
    return Minimum(point, values or [value], bool(np.isfinite(value) and np.isfinite(gradient).all()))


def _times_inverse_hessian(gradient: Float64s, history: deque[tuple[Float64s, Float64s, float]]) -> Float64s:
    if not history:
        return gradient / np.sqrt(_dot(gradient, gradient))
    result, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(_dot(step, result) / curvature)
        result -= shares[-1] * change
    _, change, curvature = history[-1]
    result *= curvature / _dot(change, change)
    for step, change, curvature in history:
        result += (shares.pop() - _dot(change, result) / curvature) * step
    return result


def _dot(first: Float64s, second: Float64s) -> float:
    """Not by BLAS, whose rounding depends on its threads."""
    return float((first * second).sum())
