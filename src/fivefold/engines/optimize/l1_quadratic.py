"""Minimise gᵀ(x - x₀) + ½ (x - x₀)ᵀ H (x - x₀) + Σ tⱼ |xⱼ|, with some xⱼ held non-negative.

This is the lasso, non-negative least squares, and one step of Newton's method under an L1 penalty. Given H as a matrix,
coordinate descent (Friedman, Hastie and Tibshirani, 2010) finds which xⱼ are zero and a Cholesky solve finishes the
rest, so correlated columns do not make it crawl. Given only products by H, it is FISTA (Beck and Teboulle, 2009) with
restarts (O'Donoghue and Candès, 2015).
"""

from typing import NamedTuple

import numpy as np

from fivefold.core import deadline
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.engines.optimize import cholesky
from fivefold.engines.optimize.conjugate_gradient import Array, Operator

_MOST_ROUNDS = 200
_SWEEPS_A_ROUND = 30
_SOLVES_A_ROUND = 10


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
        for _ in range(_SOLVES_A_ROUND):
            more, blocked = _solve_nonzeros(hessian, problem, x, gradient)
            gain += more
            if not blocked or deadline.expired():
                break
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


def _solve_nonzeros(hessian: Array, problem: Problem, x: Array, gradient: Array) -> tuple[float, bool]:
    """Move the non-zero xⱼ towards their joint optimum, stopping any that would change sign at zero.

    Updates `x` and `gradient`. Returns the fall in the objective, and whether a zero blocked the way.
    """
    free = np.flatnonzero((x != 0) & (hessian.diagonal() > 0))
    if not len(free):
        return 0.0, False
    block, here = hessian[np.ix_(free, free)], x[free]
    slope = gradient[free] + problem.thresholds[free] * np.sign(here)
    step = -cholesky.damped_solver(block)(slope)
    has_kink = (problem.thresholds[free] > 0) | (problem.floors[free] == 0)
    reach = np.divide(-here, step, np.full(len(free), np.inf), where=has_kink & (here * step < 0))
    # Going as far as the first zero always gains. Going further zeroes several at once, and may gain more.
    first = min(reach.min(), 1.0)
    lengths = np.geomspace(first, 1, 8)[:, None] if 0 < first < 1 else np.array([[first]])
    moves = np.where(reach <= lengths, -here, lengths * step)
    gains = -np.sum(moves * (slope + 0.5 * moves @ block), axis=1)
    best = gains.argmax()
    if not gains[best] > 0:
        return 0.0, False
    x[free] += moves[best]
    gradient += moves[best] @ hessian[free]
    return gains[best], first < 1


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
