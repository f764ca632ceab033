"""The linear problem by coordinate descent on the multipliers (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

A step sets one row's multiplier to its best value and updates w, for the cost of reading the row. Rows that rest at a
bound are left out until the rest have converged. A few dozen passes do where columns are many and alike, as in text.

LIBLINEAR penalises the intercept, to be rid of the constraint Σ share u = 0. Here a pass penalises only the intercept's
change, which keeps the steps as simple and still ends at the unpenalised solution.
"""

import math
from typing import NamedTuple

import numpy as np

from fivefold.core import deadline, simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.random import below, draw
from fivefold.core.spans import Float64s, Int32s, Int64s, aligned_zeros
from fivefold.engines.linear.design import Design, round_up
from fivefold.learners.svm.linear_problem import LinearProblem, Plane

_LANES = 8
_INTERCEPT_SQUARE = 0.1  # of the constant column, as a fraction of the mean squared length of a row
_TRIAL_PASSES, _MOST_SUPPORT = 3, 1 / 3
_WORK_OF_A_CALL = 2**22


class ShiftedRows(NamedTuple):
    values: Float64s  # if dense, with zeros that fill each row to whole vectors
    starts: Int64s
    columns: Int32s  # empty if dense
    squares: Float64s  # of each row's length

    @classmethod
    def of(cls, design: Design) -> "ShiftedRows":
        if design.is_sparse:
            values, starts = design.rows.values.astype(np.float64, copy=False), design.rows.starts
        else:
            cells = aligned_zeros((design.n_rows, round_up(design.n_columns, _LANES)), np.float64)
            np.subtract(design.X, design.shift, out=cells[:, : design.n_columns])
            values, starts = cells.ravel(), np.arange(design.n_rows + 1) * cells.shape[1]
        rows = cls(values, starts, design.rows.columns, np.empty(design.n_rows))
        _write_squares(rows)
        return rows


def solve(
    design: Design, rows: ShiftedRows, problem: LinearProblem, tol: float, passes: float, on_trial: bool
) -> Plane:
    """Until no multiplier's slope exceeds `tol`, or for the work of `passes` over all the rows.

    If `on_trial`, give up early where the support vectors far outnumber the columns and are a good part of the rows:
    descent then crawls, and Newton's method is at its best.
    """
    weights = aligned_zeros((round_up(design.n_columns, _LANES) + 1,), np.float64)
    multipliers = np.zeros(len(problem.shares))
    order = np.flatnonzero(problem.shares)
    mean_square = float(problem.shares[: design.n_rows] @ rows.squares)
    # With at least l2, a pass moves the intercept by no less than its slope, so a short move does mean convergence.
    constant = design.has_intercept * max(_INTERCEPT_SQUARE * mean_square, problem.l2)
    n_passes, n_active, threshold, spent = 0, len(order), math.inf, 0
    while n_active and spent < passes * len(order) and not (n_passes and deadline.expired()):
        visits = math.ceil(min(passes * len(order) - spent, _WORK_OF_A_CALL * design.n_rows / design.n_values))
        visits = min(visits, _TRIAL_PASSES * len(order)) if on_trial else visits
        state = weights, multipliers, order
        n_passes, n_active, threshold, visited = _descend(
            rows, problem, *state, constant, tol, visits, n_passes, n_active, threshold
        )
        spent += visited
        if on_trial and np.count_nonzero(multipliers) > max(_MOST_SUPPORT * len(order), 4 * design.n_columns):
            break
        on_trial = False
    coefficients = np.append(weights[: design.n_columns], weights[-1])[None]
    if not (np.isfinite(coefficients).all() and math.isfinite(constant)):
        raise FloatingPointError
    return Plane(coefficients, multipliers, math.ceil(min(spent / len(order), passes)), n_active == 0)


@kernel
def _write_squares(rows: ShiftedRows) -> None:
    for row in range(len(rows.squares)):
        square = 0.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            square += rows.values[at] * rows.values[at]
        rows.squares[row] = square


@inline
def _product(rows: ShiftedRows, row: int, weights: Float64s) -> float:
    start, stop = rows.starts[row], rows.starts[row + 1]
    if len(rows.columns) == 0:
        values, sums = rows.values[start:stop], simd.splat(0.0, _LANES)
        for at in range(0, len(values), _LANES):
            sums = simd.multiply_add(simd.load(values, at, _LANES), simd.load(weights, at, _LANES), sums)
        return simd.total(sums)
    total = 0.0
    for at in range(start, stop):
        total += rows.values[at] * weights[rows.columns[at]]
    return total


@inline
def _add_row(rows: ShiftedRows, row: int, factor: float, weights: Float64s) -> None:
    start, stop = rows.starts[row], rows.starts[row + 1]
    if len(rows.columns) == 0:
        for at in range(0, stop - start, _LANES):
            cells = simd.load(rows.values, start + at, _LANES)
            simd.store(weights, at, simd.multiply_add(cells, factor, simd.load(weights, at, _LANES)))
    else:
        for at in range(start, stop):
            weights[rows.columns[at]] += factor * rows.values[at]


@kernel
def _descend(
    rows: ShiftedRows,
    problem: LinearProblem,
    weights: Float64s,
    multipliers: Float64s,
    order: Int64s,
    constant: float,
    tol: float,
    visits: int,
    n_passes: int,
    n_active: int,
    threshold: float,
) -> tuple[int, int, float, int]:
    """Pass over the first `n_active` rows of `order`, until `visits` rows are read. The intercept ends `weights`.

    A row leaves when its slope holds it in place by more than `threshold`, the last pass's largest violation. Returns
    the last three arguments, with no rows active once it has converged, and the rows read.
    """
    last, visited, epsilon = len(weights) - 1, 0, problem.epsilon
    shift, inverse_l2 = 0.0, 1 / problem.l2  # the intercept's change in this pass
    for row in range(len(multipliers)):
        shift += constant * inverse_l2 * problem.shares[row] * multipliers[row]
    while visited < visits:
        anchor, seed = weights[last], draw(0, n_passes)
        for place in range(n_active - 1):
            other = place + below(seed, place, n_active - place)
            order[place], order[other] = order[other], order[place]
        visited += n_active
        is_whole, violation, n_kept = n_active == len(order), 0.0, 0
        for place in range(n_active):
            upcoming = rows.starts[order[min(place + 2, n_active - 1)]]
            for line in range(0, 32, 8):
                simd.prefetch(rows.values, upcoming + line)
            if len(rows.columns):
                simd.prefetch(rows.columns, upcoming)
                simd.prefetch(rows.columns, upcoming + 16)
            row = order[place]
            value, lower, upper = multipliers[row], problem.lower[row], problem.upper[row]
            pull = problem.targets[row] - _product(rows, row, weights) - anchor - shift - problem.softness * value
            rise = pull - (epsilon if value >= 0 else -epsilon) if value < upper else -math.inf
            fall = (epsilon if value > 0 else -epsilon) - pull if value > lower else -math.inf
            urge = max(rise, fall)
            if urge < -threshold:
                continue
            order[place], order[n_kept] = order[n_kept], row
            n_kept += 1
            if urge > 0:
                violation, reach = max(violation, urge), problem.shares[row] * inverse_l2
                curvature = max(reach * (rows.squares[row] + constant) + problem.softness, 1e-300)
                excess = pull + curvature * value
                excess -= min(max(excess, -epsilon), epsilon)
                multipliers[row] = new = min(max(excess / curvature, lower), upper)
                step = new - value
                _add_row(rows, row, reach * step, weights)
                shift += reach * step * constant
        weights[last] = anchor + shift
        n_passes, n_active, threshold = n_passes + 1, n_kept, max(violation, abs(shift))
        if threshold <= tol or n_active == 0:
            if is_whole and threshold <= tol:
                return n_passes, 0, threshold, visited
            n_active, threshold = len(order), math.inf
    return n_passes, n_active, threshold, visited
