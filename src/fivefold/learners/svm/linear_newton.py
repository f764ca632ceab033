"""The linear problem by Newton's method on w (Keerthi and DeCoste, 2005), whatever the scales of the columns.

A squared loss is smooth enough as it is. The others have a corner, so they go through the method of multipliers
(Rockafellar, 1976): subtracting ½ softness (u - anchor)² inside the loss rounds the corner; minimise that, move the
anchors to the new multipliers, and repeat with less softness. The fixed point is the exact solution. Only the rows on
the rounded part have curvature, so the Hessian is cheap.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline, simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.engines.linear.log_loss import RowCurvature
from fivefold.engines.linear.rows import CHUNK, Rows, Scratch, add_chunk, score_chunk
from fivefold.engines.optimize import newton
from fivefold.engines.optimize.conjugate_gradient import Operator
from fivefold.learners.svm.linear_problem import LinearProblem, Plane

_FIRST_SOFTNESS, _LEAST_SOFTNESS, _HARDENING = 0.5, 1e-5, 0.25
_LOOSEST_TOL = 1e-2
_INTERCEPT_DAMPING = 1e-3  # of a row's curvature: with no curved row, Newton's step in b would be endless
_ROUNDING = 1e-14
_MOST_CURVED_TO_COPY = 1 / 3


class _Rounded:
    """The objective with its corners rounded. `expand` leaves the rows' residuals and multipliers behind."""

    def __init__(self, design: Design, problem: LinearProblem, anchors: Array) -> None:
        self.design, self.problem, self.anchors = design, problem, anchors
        self.per_row, self.point = np.empty((3, len(anchors))), np.empty(0)

    def expand(self, coefficients: Array) -> newton.Expansion:
        design, problem = self.design, self.problem
        loss, gradient = design.sweep(_sweep, coefficients, problem, self.anchors, self.per_row)
        self.point = coefficients
        penalties = np.append(np.full(design.n_columns, problem.l2), 0)
        shrinkage = penalties * coefficients
        penalties[-1] = _INTERCEPT_DAMPING / (problem.softness * design.n_rows)
        curvature = _Curvature(RowCurvature(design, penalties, self.per_row[2].copy()))
        return newton.Expansion(loss + 0.5 * float(np.vdot(shrinkage, coefficients)), gradient + shrinkage, curvature)

    def residuals_and_multipliers(self, coefficients: Array) -> tuple[Array, Array]:
        if coefficients is not self.point:
            self.expand(coefficients)
        return self.per_row[0], self.per_row[1].copy()


class _Curvature:
    """Reads only the curved rows. They are picked out on first use, which most points of a line search never reach."""

    def __init__(self, whole: RowCurvature) -> None:
        self.whole = whole

    @cached_property
    def _compact(self) -> RowCurvature:
        design, variances = self.whole.design, self.whole.variances
        curved = np.flatnonzero(variances != 0)
        if len(curved) > _MOST_CURVED_TO_COPY * design.n_rows:
            return self.whole
        curved = curved if len(curved) else np.zeros(1, np.intp)
        fewer = Design(design.X[curved], design.shift, design.has_intercept, design.n_threads)
        return RowCurvature(fewer, self.whole.penalties, padded(variances[curved]))

    def times(self, direction: Array) -> Array:
        return self._compact.times(direction)

    def preconditioner(self) -> Operator:
        return self._compact.preconditioner()

    def diagonal(self) -> Array:
        return self._compact.diagonal()

    def matrix(self) -> Array:
        return self._compact.matrix()

    def of_columns(self, columns: NDArray[np.intp]) -> RowCurvature:
        return self._compact.of_columns(columns)


def solve(design: Design, problem: LinearProblem, start: Plane, tol: float, limit: int) -> Plane:
    """Go on from `start`, until it has taken `limit` steps in all."""
    return (_solve_smooth if problem.softness else _solve_cornered)(design, problem, start, max(tol, _ROUNDING), limit)


def _solve_smooth(design: Design, problem: LinearProblem, start: Plane, tol: float, limit: int) -> Plane:
    """To within about `tol`² of the minimum, relatively; so where that turns out to be small, we go on."""
    loss, point, n_steps = _Rounded(design, problem, np.zeros(len(problem.shares))), start.coefficients, start.n_steps
    size, converged = 1.0, False
    while n_steps < limit and not converged:
        minimum = newton.minimize(loss.expand, point, problem.l1, tol * math.sqrt(size), limit - n_steps)
        point, n_steps = minimum.point, n_steps + max(1, len(minimum.values))
        assumed, size = size, max(min(minimum.values, default=size), _ROUNDING)
        converged = minimum.converged and assumed <= 10 * size
        if deadline.expired():
            break
    return Plane(point, loss.residuals_and_multipliers(point)[1], n_steps, converged)


def _solve_cornered(design: Design, problem: LinearProblem, start: Plane, tol: float, limit: int) -> Plane:
    """To a relative duality gap of `tol`. Each rounded problem is solved only as exactly as the gap deserves."""
    point, anchors, n_steps = start.coefficients, start.multipliers, start.n_steps
    softness, size, gap, converged = _FIRST_SOFTNESS, 1.0, 1.0, False
    while n_steps < limit and not converged:
        rounded = _Rounded(design, problem._replace(softness=softness), anchors)
        inner_tol = max(tol, min(gap, _LOOSEST_TOL)) * math.sqrt(size)
        minimum = newton.minimize(rounded.expand, point, 0.0, inner_tol, limit - n_steps)
        point, n_steps, softness = minimum.point, n_steps + 1, max(softness * _HARDENING, _LEAST_SOFTNESS)
        residuals, anchors = rounded.residuals_and_multipliers(point)
        excesses = np.maximum(np.abs(residuals) - problem.epsilon, 0)
        losses = excesses * np.where(residuals > 0, problem.upper, -problem.lower)
        size = max(problem.shares @ losses + 0.5 * problem.l2 * np.square(point[0, :-1]).sum(), _ROUNDING)
        slack = problem.shares @ (losses - anchors * residuals + problem.epsilon * np.abs(anchors))
        gap = max(slack - _ROUNDING, 0) / size
        converged = minimum.converged and gap <= tol and inner_tol**2 <= tol * size
        if deadline.expired():
            break
    return Plane(point, anchors, n_steps, converged)


@kernel
def _sweep(
    rows: Rows,
    start: int,
    stop: int,
    coefficients: Float64Matrix,
    scratch: Scratch,
    gradient: Float64Matrix,
    problem: LinearProblem,
    anchors: Float64s,
    per_row: Float64Matrix,
) -> float:
    """Returns the loss, adds to `gradient`, and overwrites `per_row` with residuals, multipliers and curvatures."""
    losses, stiffness = simd.splat(0.0, CHUNK), 1 / problem.softness
    for first in range(start, stop, CHUNK):
        score_chunk(rows, first, coefficients, scratch)
        share = simd.load(problem.shares, first, CHUNK)
        residual = simd.load(problem.targets, first, CHUNK) - simd.load(scratch.scores[0], 0, CHUNK)
        pull = residual + simd.load(anchors, first, CHUNK) * problem.softness
        excess = pull - min(max(pull, -problem.epsilon), problem.epsilon)
        wanted = excess * stiffness
        multiplier = min(max(wanted, simd.load(problem.lower, first, CHUNK)), simd.load(problem.upper, first, CHUNK))
        is_curved = (multiplier == wanted) & (max(pull, 0.0 - pull) >= problem.epsilon)
        simd.store(per_row[0], first, residual)
        simd.store(per_row[1], first, multiplier)
        simd.store(per_row[2], first, simd.where(is_curved, share * stiffness, 0.0))
        simd.store(scratch.scores[0], 0, (0.0 - share) * multiplier)
        add_chunk(rows, first, scratch, gradient)
        losses += share * multiplier * (excess - 0.5 * problem.softness * multiplier)
    return simd.total(losses)
