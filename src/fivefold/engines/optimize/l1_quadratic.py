"""Minimise gᵀ(x - x₀) + ½ (x - x₀)ᵀ H (x - x₀) + Σ tⱼ |xⱼ|, with some xⱼ held non-negative.

This is the lasso, non-negative least squares, and one step of Newton's method under an L1 penalty. Given H as a matrix,
coordinate descent (Friedman, Hastie and Tibshirani, 2010) proposes which xⱼ are zero and an active-set method
(Lawson and Hanson, 1974) finishes the rest, so correlated columns do not make it crawl. Given only products by H, it
is FISTA (Beck and Teboulle, 2009) with restarts (O'Donoghue and Candès, 2015).
"""

from typing import NamedTuple

import numpy as np

from fivefold.core import deadline, simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.engines.optimize import cholesky
from fivefold.engines.optimize.conjugate_gradient import Array, Operator

_MOST_ROUNDS = 50
_SWEEPS_A_ROUND = 30


class Problem(NamedTuple):
    """All but H. The arrays have one shape."""

    start: Float64s  # x₀
    gradient: Float64s  # g
    thresholds: Float64s  # t
    floors: Float64s  # the least that each xⱼ may be: 0 or -inf


def minimize_with_matrix(hessian: Array, problem: Problem, precision: float) -> Array:
    """Stop when a round gains no more than the fraction `precision` of all that was gained."""
    x, gradient, gained = problem.start.copy(), problem.gradient.copy(), 0.0
    for _ in range(_MOST_ROUNDS):
        gain = _descend_coordinates(hessian, problem, x, gradient, _SWEEPS_A_ROUND)
        gain += _solve_nonzeros(hessian, problem, x, gradient)
        gained += gain
        if not gain > precision * gained or deadline.expired():
            break
    return x


@kernel
def _descend_coordinates(
    hessian: Float64Matrix, problem: Problem, x: Float64s, gradient: Float64s, sweeps: int
) -> float:
    """Minimise over each coordinate in turn, updating `x` and its `gradient`. Returns the fall in the objective."""
    gain = 0.0
    for _ in range(sweeps):
        for j in range(len(x)):
            curvature, threshold = hessian[j, j], problem.thresholds[j]
            if not curvature > 0:
                continue
            pull = curvature * x[j] - gradient[j]
            best = max((pull - min(max(pull, -threshold), threshold)) / curvature, problem.floors[j])
            move = best - x[j]
            if move != 0:
                gain -= move * (gradient[j] + 0.5 * curvature * move) + threshold * (abs(best) - abs(x[j]))
                x[j] = best
                for k in range(len(x)):
                    gradient[k] += move * hessian[j, k]
    return gain


def _solve_nonzeros(hessian: Array, problem: Problem, x: Array, gradient: Array) -> float:
    """Move the non-zero xⱼ to their joint optimum, leaving at zero any that would change sign on the way.

    Updates `x` and `gradient`, and returns the fall in the objective.
    """
    free = np.flatnonzero((x != 0) & (hessian.diagonal() > 0))
    if not len(free):
        return 0.0
    block, signs = hessian[np.ix_(free, free)], np.sign(x[free])
    slope = gradient[free] + problem.thresholds[free] * signs
    factor, scales = cholesky.damped_factor(block)
    has_kink = (problem.thresholds[free] > 0) | (problem.floors[free] == 0)
    end = x[free] / scales
    _walk(factor, slope * scales, signs * has_kink, end, np.empty(len(free)))
    move = end * scales - x[free]
    gain = -float(move @ (slope + 0.5 * (block @ move)))
    if not gain > 0:
        return 0.0
    x[free] += move
    gradient += move @ hessian[free]
    return gain


@kernel
def _walk(factor: Float64Matrix, slope: Float64s, signs: Float64s, x: Float64s, step: Float64s) -> None:
    """Take Newton's step as far as the first xⱼ that would lose a non-zero sign, drop that one, and repeat.

    `factor` is the Hessian's, as `cholesky.damped_factor` gives it. All the arrays are overwritten.
    """
    while True:
        simd.copy(slope, step)
        cholesky.solve_in_place(factor, step)
        length, blocker = 1.0, -1
        for j in range(len(x)):
            if signs[j] * step[j] > 0 and x[j] / step[j] < length:
                length, blocker = max(x[j] / step[j], 0.0), j
        for j in range(len(x)):
            x[j] -= length * step[j]
            slope[j] *= 1 - length
            if signs[j] * x[j] < 0:  # by rounding
                x[j] = 0.0
        if blocker < 0:
            return
        x[blocker] = slope[blocker] = signs[blocker] = 0.0
        cholesky.drop_variable(factor, blocker, step)


def minimize_with_products(
    times: Operator, diagonal: Array, problem: Problem, precision: float, limit: int
) -> tuple[Array, int]:
    """Stop when a step's square is the fraction `precision` of the first's. Returns x and the steps taken."""
    inverse = np.divide(1, diagonal, np.zeros_like(diagonal), where=diagonal > 0)
    x = ahead = problem.start
    gradient = gradient_ahead = problem.gradient
    stiffness, streak, first_size = 1.0, 0, 0.0  # H ≤ stiffness · diagonal along every step so far
    for n_steps in range(1, limit + 1):  # noqa: B007
        while True:
            free = ahead - gradient_ahead * inverse / stiffness
            shrink = problem.thresholds * inverse / stiffness
            new = np.maximum(free - np.clip(free, -shrink, shrink), problem.floors)
            move = new - ahead
            curved, size = times(move), stiffness * np.vdot(move, diagonal * move)
            if not np.vdot(move, curved) > size > 0:
                break
            stiffness *= 2
        streak = 0 if np.vdot(move * diagonal, new - x) < 0 else streak + 1
        momentum = streak / (streak + 3)
        new_gradient = gradient_ahead + curved
        ahead, gradient_ahead = new + momentum * (new - x), new_gradient + momentum * (new_gradient - gradient)
        x, gradient, first_size = new, new_gradient, first_size or size
        if not size > precision * first_size or deadline.expired():
            break
    return x, n_steps
