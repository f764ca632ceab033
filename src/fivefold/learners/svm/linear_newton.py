"""The linear problem by Newton's method on w (Keerthi and DeCoste, 2005), whatever the scales of the columns.

A squared loss is smooth enough as it is. The others have a corner, so they go through the method of multipliers
(Rockafellar, 1976): subtracting ½ softness (u - anchor)² inside the loss rounds the corner; minimise that, move the
anchors to the new multipliers, and repeat with less softness. The fixed point is the exact solution. Only the rows on
the rounded part have curvature, so the Hessian is cheap.
"""

import math

import numpy as np

from fivefold.core import deadline, simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.engines.linear.log_loss import _SigmoidCurvature as RowCurvature
from fivefold.engines.linear.rows import CHUNK, Rows, Scratch, add_chunk, score_chunk
from fivefold.engines.optimize import newton
from fivefold.learners.svm.linear_problem import LinearProblem, Plane

_FIRST_SOFTNESS, _LEAST_SOFTNESS, _HARDENING = 0.5, 1e-5, 0.25
_LOOSEST_TOL = 1e-2
_INTERCEPT_DAMPING = 1e-3  # of a row's curvature: with no curved row, Newton's step in b would be endless
_ROUNDING = 1e-14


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
        curvature = _Curvature(design, penalties, self.per_row[2].copy())
        return newton.Expansion(loss + 0.5 * float(np.vdot(shrinkage, coefficients)), gradient + shrinkage, curvature)

    def residuals_and_multipliers(self, coefficients: Array) -> tuple[Array, Array]:
        if coefficients is not self.point:
            self.expand(coefficients)
        return self.per_row[0], self.per_row[1].copy()


class _Curvature(RowCurvature):
    def preconditioner(self):  # type: ignore[no-untyped-def]
        self._drop_flat_rows()
        return super().preconditioner()

    def times(self, direction: Array) -> Array:
        self._drop_flat_rows()
        return super().times(direction)

    def _drop_flat_rows(self) -> None:
        """Once, and only for the points that a line search accepts."""
        if not vars(self).setdefault("is_compact", False):
            self.is_compact, design = True, self.design
            curved = np.flatnonzero(self.variances != 0)
            if 3 * len(curved) < design.n_rows:
                curved = curved if len(curved) else np.zeros(1, np.intp)
                self.design = Design(design.X[curved], design.shift, design.has_intercept, design.n_threads)
                self.variances = padded(self.variances[curved])


def solve(design: Design, problem: LinearProblem, start: Plane, tol: float, limit: int) -> Plane:
    """A squared loss ends within about `tol`² of its minimum, and the others with a duality gap of `tol`, relatively."""
    point, anchors, objectives = start.coefficients, start.multipliers, list(start.objectives)
    softness, size, gap = problem.softness or _FIRST_SOFTNESS, 1.0, 0.0 if problem.softness else 1.0
    while len(objectives) < limit:
        rounded = _Rounded(design, problem._replace(softness=softness), anchors * (problem.softness == 0))
        inner_tol = max(tol, min(gap, _LOOSEST_TOL), _ROUNDING) * math.sqrt(size)
        minimum = newton.minimize(rounded.expand, point, problem.l1, inner_tol, limit - len(objectives))
        point = minimum.point
        residuals, anchors = rounded.residuals_and_multipliers(point)
        if problem.softness:
            objectives += minimum.values
            objective = objectives[-1]
        else:
            sizes = np.maximum(np.abs(residuals) - problem.epsilon, 0)
            losses = sizes * np.where(residuals > 0, problem.upper, -problem.lower)
            objective = problem.shares @ losses + 0.5 * problem.l2 * np.square(point[0, :-1]).sum()
            objectives.append(objective)
            slack = problem.shares @ (losses - anchors * residuals + problem.epsilon * np.abs(anchors))
            gap = max(slack - _ROUNDING, 0) / max(objective, _ROUNDING)
            softness = max(softness * _HARDENING, _LEAST_SOFTNESS)
        size = max(objective, _ROUNDING)
        if minimum.converged and gap <= tol and inner_tol**2 <= max(tol if gap else 10 * tol**2, _ROUNDING**2 * 10) * size:
            return Plane(point, anchors, objectives, True)
        if deadline.expired():
            break
    return Plane(point, anchors, objectives, False)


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
