"""Newton's method for f(B) + λ Σ |B|, where f is smooth and convex and the last column of B goes unpenalised.

Each step minimises f's quadratic expansion, only as exactly as the distance from the optimum deserves, and then
backtracks. Without the L1 term that is conjugate gradients (Dembo and Steihaug, 1983). With it, it is a lasso over a
working set of columns, as in Yuan, Ho and Lin (2012). The test for stopping is the Newton decrement, which unlike the
gradient does not depend on the units of the columns: at `tol` the objective is about tol² / 2 above its minimum.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.engines.optimize import conjugate_gradient, l1_quadratic
from fivefold.engines.optimize.conjugate_gradient import Array, Operator

_MOST_INNER_STEPS = 300
_MOST_HALVINGS = 50
_SUFFICIENT_FALL = 1e-4  # Armijo's fraction of the predicted fall
_ROUNDING = 1e-14  # of the objective
_SHORT_STEP = 1e-4  # a squared decrement, as a fraction of the objective, that leaves the Hessian much as it was
_FEWEST_NEW_COLUMNS = 100
_LARGEST_MATRIX = 1200


class Curvature(Protocol):
    """f's Hessian at one point."""

    def times(self, direction: Array) -> Array: ...

    def preconditioner(self) -> Operator: ...

    def diagonal(self) -> Array: ...

    def matrix(self) -> Array: ...

    def of_columns(self, columns: NDArray[np.intp]) -> "Curvature":
        """With respect to these columns of B and the last."""


class Expansion(NamedTuple):
    value: float
    gradient: Array
    curvature: Curvature


class Minimum(NamedTuple):
    point: Array
    values: list[float]  # of the objective, after each step
    converged: bool


class _Step(NamedTuple):
    direction: Array
    slope: float  # of the whole objective along `direction`
    unexplored: float  # an estimate of what an exact step would add to the squared decrement


def minimize(expand: Callable[[Array], Expansion], start: Array, l1: float, tol: float, limit: int) -> Minimum:
    """Raises `FloatingPointError` if f or its derivatives are not finite at `start`."""

    def objective(point: Array, expansion: Expansion) -> float:
        return expansion.value + l1 * np.abs(point[:, :-1]).sum()

    point, here, previous = start, expand(start), np.inf
    precondition, values = None, list[float]()
    for _ in range(limit):
        if not np.isfinite(here.gradient).all():
            raise FloatingPointError
        if l1:
            step = _l1_step(point, here, l1)
        else:
            if precondition is None or previous > _SHORT_STEP * here.value:
                precondition = here.curvature.preconditioner()
            elif np.vdot(here.gradient, precondition(here.gradient)) <= (tol / 30) ** 2:
                return Minimum(point, values, True)
            step = _smooth_step(here, precondition, tol)
        decrement = step.unexplored - step.slope
        if not np.isfinite(decrement):
            raise FloatingPointError
        value = objective(point, here)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            trial = point + length * step.direction
            there = expand(trial)
            if objective(trial, there) <= value * (1 + _ROUNDING) + _SUFFICIENT_FALL * length * step.slope:
                point, here = trial, there
                break
            if decrement <= tol**2 or deadline.expired():
                break
        else:
            return Minimum(point, [*values, value], False)
        values.append(objective(point, here))
        lost_in_rounding = previous <= decrement <= _ROUNDING * value
        if decrement <= tol**2 or lost_in_rounding:
            return Minimum(point, values, True)
        if deadline.expired():
            return Minimum(point, values, False)
        previous = decrement
    return Minimum(point, values, False)


def _smooth_step(here: Expansion, precondition: Operator, tol: float) -> _Step:
    def target(first: float) -> float:
        # A fraction that shrinks with the gradient makes convergence faster than linear.
        return max(first * min(0.05, np.sqrt(abs(first))), (tol / 10) ** 2)

    solved = conjugate_gradient.solve(here.curvature.times, precondition, -here.gradient, target, _MOST_INNER_STEPS)
    return _Step(solved.x, float(np.vdot(here.gradient, solved.x)), solved.remainder)


def _l1_step(point: Array, here: Expansion, l1: float) -> _Step:
    columns, is_complete = _working_set(point[:, :-1], here.gradient[:, :-1], l1)
    curvature, chosen = here.curvature.of_columns(columns), np.append(columns, -1)
    start, gradient = point[:, chosen], here.gradient[:, chosen]
    thresholds = np.full(start.shape, l1)
    thresholds[:, -1] = 0
    problem = l1_quadratic.Problem(start, gradient, thresholds, np.full(start.shape, -np.inf))
    if start.size <= _LARGEST_MATRIX:
        flat = l1_quadratic.Problem(*(part.ravel() for part in problem))
        end = l1_quadratic.minimize_with_matrix(curvature.matrix(), flat, 1e-3).reshape(start.shape)
    else:
        end, _ = l1_quadratic.minimize_with_products(
            curvature.times, curvature.diagonal(), problem, 1e-3, _MOST_INNER_STEPS
        )
    direction = np.zeros_like(point)
    direction[:, chosen] = end - start
    slope = np.vdot(gradient, end - start) + np.vdot(thresholds, np.abs(end) - np.abs(start))
    return _Step(direction, float(slope), 0.0 if is_complete else here.value)


def _working_set(point: Array, gradient: Array, l1: float) -> tuple[NDArray[np.intp], bool]:
    """The columns in use, and as many again of those that most want to be; and whether that is all that want to."""
    in_use = point.any(axis=0)
    pull = np.where(in_use, np.inf, np.abs(gradient).max(axis=0))
    wanted = np.flatnonzero(pull > l1)
    room = in_use.sum() + max(in_use.sum(), _FEWEST_NEW_COLUMNS)
    return np.sort(wanted[np.argsort(-pull[wanted], kind="stable")[:room]]), bool(len(wanted) <= room)
