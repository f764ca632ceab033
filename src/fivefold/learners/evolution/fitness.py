"""How well a program fits, once its constants are fitted.

The trees of a program are the terms of b + Σ cₖ termₖ(x). The outer constants b and c come from Newton's method, which
for squared error is one step. Those inside the terms move by Gauss-Newton steps with the outer ones projected out
(Kaufman, 1975): each term's derivative joins the regression as one more column.

The misfit is minus twice the log likelihood of a row, up to a constant: ln(mean squared error), or twice the log loss.
"""

import math
from typing import NamedTuple

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Float64Matrix, Float64s, Int32s, aligned_zeros, on_stack
from fivefold.learners.evolution.elementary import LANES, exp, log
from fivefold.learners.evolution.programs import CONSTANT, run, tree_end

_MOST_TUNED = 8  # constants in one program
_NUDGE = 1e-7  # relative, for derivatives by finite differences
_COLLINEAR = 1e-11  # of a column's variance, left unexplained by those before it
_FLAT = 1e-22  # a column's variance over its squared mean
_SCORES, _SLOPES, _CURVATURES, _WEIGHTED = range(4)
_MEANS, _SCALES, _SOLUTION, _STEP, COEFFICIENTS = range(5)


class Problem(NamedTuple):
    """Rows are padded to a multiple of LANES with copies of no weight."""

    columns: Float64Matrix  # (columns, rows)
    target: Float64s  # standardised; or, for classes, ±1
    weights: Float64s  # sum to 1
    logistic: bool
    baseline: float  # the best constant score
    floor: float  # the least squared error that counts
    ridge: float  # on the standardised terms, so that separable classes have finite log odds


class Scratch(NamedTuple):
    stack: Float64Matrix
    by_row: Float64Matrix
    by_term: Float64Matrix  # `fit` leaves the COEFFICIENTS here: last term first, then the intercept
    hessian: Float64Matrix


def scratch_for(n_rows: int, max_size: int) -> Scratch:
    depth = max_size // 2 + 2 * _MOST_TUNED + max_size // 4
    shapes = (depth, n_rows), (4, n_rows), (5, depth), (depth, depth)
    return Scratch(*(aligned_zeros(shape, np.float64) for shape in shapes))


@inline
def _dot(left: Float64s, right: Float64s) -> float:
    sums = simd.splat(0.0, LANES)
    for row in range(0, len(left), LANES):
        sums += simd.load(left, row, LANES) * simd.load(right, row, LANES)
    return simd.total(sums)


@inline
def _fill(column: Float64s, value: float) -> None:
    for row in range(0, len(column), LANES):
        simd.store(column, row, simd.splat(value, LANES))


@inline
def _add_multiple(column: Float64s, factor: float, other: Float64s) -> None:
    for row in range(0, len(column), LANES):
        simd.store(column, row, simd.load(column, row, LANES) + factor * simd.load(other, row, LANES))


@inline
def _standardise(column: Float64s, weights: Float64s) -> tuple[float, float]:
    """Returns the mean and the factor, which is 0 for a flat column and NaN for one that is not finite."""
    mean, squares = _dot(column, weights), simd.splat(0.0, LANES)
    for row in range(0, len(column), LANES):
        centred = simd.load(column, row, LANES) - mean
        squares += centred * centred * simd.load(weights, row, LANES)
    variance = simd.total(squares)
    scale = 1 / math.sqrt(variance) if variance > _FLAT * mean * mean + 1e-290 else 0.0
    for row in range(0, len(column), LANES):
        simd.store(column, row, (simd.load(column, row, LANES) - mean) * scale)
    return mean, scale + 0 * variance


@kernel
def mean_loss(problem: Problem, scores: Float64s, by_row: Float64Matrix) -> float:
    """Half the squared error, or the log loss. Writes each row's weighted slope and curvature."""
    sums = simd.splat(0.0, LANES)
    for row in range(0, len(scores), LANES):
        score, target = simd.load(scores, row, LANES), simd.load(problem.target, row, LANES)
        weight = simd.load(problem.weights, row, LANES)
        if problem.logistic:  # as `engines.losses.logistic`, but never fused
            margin = score * target
            odds = exp(max(-200.0, min(margin, 0.0 - margin)))
            likelier = 1.0 / (1.0 + odds)
            loss = max(0.0, 0.0 - margin) + log(1.0 + odds)
            slope = (0.0 - target) * simd.where(margin > 0.0, odds * likelier, likelier)
            curvature = weight * odds * likelier * likelier
        else:
            slope, curvature = score - target, weight
            loss = 0.5 * slope * slope
        sums += weight * loss
        simd.store(by_row[_SLOPES], row, weight * slope)
        simd.store(by_row[_CURVATURES], row, curvature)
    return simd.total(sums)


@inline
def _solve(lower: Float64Matrix, vector: Float64s) -> None:
    """Solve by LDLᵀ, in place. A variable that repeats those before it gets 0. The diagonal becomes 1 / D."""
    for i in range(len(vector)):
        pivot = lower[i, i]
        for j in range(i):
            for k in range(j):
                lower[i, j] -= lower[i, k] * lower[k, j]
            lower[j, i] = lower[i, j] * lower[j, j]  # Lᵀ goes above the diagonal
            pivot -= lower[i, j] * lower[j, i]
            vector[i] -= lower[j, i] * vector[j]
        lower[i, i] = 1 / pivot if pivot > _COLLINEAR * lower[i, i] else 0.0
    for i in range(len(vector) - 1, -1, -1):
        vector[i] *= lower[i, i]
        for j in range(i + 1, len(vector)):
            vector[i] -= lower[i, j] * vector[j]


@inline
def _newton_step(problem: Problem, scratch: Scratch, count: int) -> None:
    """For `count` columns and the ones after them."""
    stack, by_row, by_term, hessian = scratch
    weighted, step = by_row[_WEIGHTED], by_term[_STEP][: count + 1]
    for i in range(count + 1):
        for row in range(0, len(weighted), LANES):
            simd.store(weighted, row, simd.load(stack[i], row, LANES) * simd.load(by_row[_CURVATURES], row, LANES))
        for j in range(i + 1):
            hessian[i, j] = _dot(weighted, stack[j])
        ridge = problem.ridge * (i < count)
        hessian[i, i] += ridge
        step[i] = _dot(by_row[_SLOPES], stack[i]) + ridge * by_term[_SOLUTION, i]
    _solve(hessian, step)


@subkernel
def _regress(problem: Problem, scratch: Scratch, count: int, bar: float) -> float:
    """The misfit of the first `count` columns of the stack. It may stop early if it will stay above `bar`."""
    stack, by_row, by_term, _ = scratch
    solution, scores = by_term[_SOLUTION], by_row[_SCORES]
    if count < 0:
        return math.inf
    for i in range(count):
        by_term[_MEANS, i], by_term[_SCALES, i] = _standardise(stack[i], problem.weights)
        solution[i] = 0.0
        if not by_term[_SCALES, i] >= 0:
            return math.inf
    _fill(stack[count], 1.0)
    _fill(scores, problem.baseline)
    solution[count] = problem.baseline
    loss = before = mean_loss(problem, scores, by_row)
    stride = 1.0
    for _attempt in range(30):
        if stride > 0:
            _newton_step(problem, scratch, count)
        loss = 0.0
        for i in range(count + 1):
            solution[i] -= stride * by_term[_STEP, i]
            _add_multiple(scores, -stride * by_term[_STEP, i], stack[i])
            loss += 0.5 * problem.ridge * solution[i] * solution[i] * (i < count)
        loss += mean_loss(problem, scores, by_row)
        gain = before - loss
        if not problem.logistic or abs(gain) < 1e-3 * loss or (gain > 0 and 2 * (loss - 2 * gain) > bar):
            break
        # After an overshoot, go back half of the way.
        stride, before = (1.0, loss) if gain > 0 else (-0.5 * abs(stride), before)
    by_term[COEFFICIENTS, count] = solution[count]
    for i in range(count):
        by_term[COEFFICIENTS, i] = solution[i] * by_term[_SCALES, i]
        by_term[COEFFICIENTS, count] -= by_term[COEFFICIENTS, i] * by_term[_MEANS, i]
    if not loss < math.inf:
        return math.inf
    return 2 * loss if problem.logistic else math.log(max(2 * loss, problem.floor))


@subkernel
def _gauss_newton(
    problem: Problem, scratch: Scratch, codes: Int32s, values: Float64s, places: Int32s, moves: Float64s
) -> int:
    """Write the places of the inner constants and a move for each; return how many there are."""
    stack, owners = scratch.stack, on_stack(_MOST_TUNED, np.int64)
    n_terms = run(codes, values, problem.columns, stack, 0, False)
    count, term, start, stop = 0, n_terms, 0, 0
    for at in range(len(codes)):
        if at == stop:
            term, start, stop = term - 1, at, tree_end(codes, at)
        if codes[at] == CONSTANT and count < _MOST_TUNED:
            value = values[at]
            places[count], owners[count], moves[count] = at, term, _NUDGE * value
            values[at] += moves[count]
            run(codes[start:stop], values[start:stop], problem.columns, stack, n_terms + count, False)
            values[at] = value
            _add_multiple(stack[n_terms + count], -1.0, stack[term])
            count += 1
    if _regress(problem, scratch, n_terms + count, math.inf) == math.inf:
        return 0
    coefficients = scratch.by_term[COEFFICIENTS]
    for index in range(count):
        outer = coefficients[owners[index]]
        moves[index] *= coefficients[n_terms + index] / outer if outer else 0.0
    return count


@kernel
def fit(problem: Problem, scratch: Scratch, codes: Int32s, values: Float64s, bar: float) -> float:
    """The misfit with the best outer constants; infinite if the program is wild."""
    return _regress(problem, scratch, run(codes, values, problem.columns, scratch.stack, 0, True), bar)


@kernel
def tune(problem: Problem, scratch: Scratch, codes: Int32s, values: Float64s, misfit: float, enough: float) -> float:
    """Improve the inner constants in place, while a step gains `enough`; return the new misfit."""
    places, moves = on_stack(_MOST_TUNED, np.int32), on_stack(_MOST_TUNED, np.float64)
    origins = on_stack(_MOST_TUNED, np.float64)
    for _step in range(12):
        count, before = _gauss_newton(problem, scratch, codes, values, places, moves), misfit
        for index in range(count):
            origins[index] = values[places[index]]
        for stride in (1.0, 0.25, 0.0):
            for index in range(count):
                values[places[index]] = origins[index] + stride * moves[index] if stride else origins[index]
            if stride and count:
                misfit = min(before, fit(problem, scratch, codes, values, before))
            if misfit < before:
                break
        if not before - misfit > enough:
            break
    return misfit
