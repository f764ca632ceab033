"""The dual problem on a few hundred multipliers, whose block of K is at hand.

Sequential minimal optimisation (Platt, 1998) moves two multipliers at a time, the second chosen for the greatest fall
in the objective (Fan, Chen and Lin, 2005). Where K is nearly singular, as with a large C, that zigzags for millions of
steps; so when it is slow, Newton's method moves all the multipliers that are between their bounds together.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.engines.optimize.cholesky import drop_variable, solve_in_place
from fivefold.learners.svm.kernels import Array

LANES = 8

_PAIRS_A_ROW = 8  # before Newton's method is tried
_LEAST_CURVATURE = 1e-14  # of the largest value of K
_DAMPING = 1e-15  # likewise, for each row


class Multipliers(NamedTuple):
    values: Float64s
    gradient: Float64s  # K β - t
    lower: Float64s
    upper: Float64s
    epsilon: float

    def at(self, rows: Any) -> "Multipliers":
        return Multipliers(self.values[rows], self.gradient[rows], self.lower[rows], self.upper[rows], self.epsilon)

    def slopes(self) -> tuple[Array, Array]:
        """The objective's slope just above each multiplier, and just below: infinite beyond a bound."""
        above, below = np.empty((2, len(self.values)))
        _write_slopes(self, above, below)
        return above, below

    def free(self) -> Any:
        """Which are at no bound, and not at the kink that ε‖β‖₁ has at 0."""
        return (self.lower < self.values) & (self.values < self.upper) & (self.values != 0)


def improve(block: Array, state: Multipliers, tol: float, limit: int) -> int:
    """Overwrite the values and gradient, whose length is a multiple of `LANES`. Returns the number of steps."""
    diagonal, patience = block.diagonal().copy(), _PAIRS_A_ROW * len(block)
    scale = max(np.abs(diagonal).max(), 1e-150)
    offsets = np.empty((2, len(block)))
    n_steps = _move_pairs(block, diagonal, state, offsets, _LEAST_CURVATURE * scale, tol, min(limit, patience))
    if patience == n_steps < limit:
        _move_free(block, state, scale)
    return n_steps


def _move_free(block: Array, state: Multipliers, scale: float) -> None:
    free = np.flatnonzero(state.free())
    if len(free) < 2:
        return
    # As the steps sum to zero, a constant added to K changes nothing, and it spares the factor one singular direction.
    matrix = block[np.ix_(free, free)] + scale
    matrix.flat[:: len(free) + 1] += _DAMPING * scale * len(free)
    factor, is_indefinite = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if is_indefinite:
        return
    part = state.at(free)
    lower, upper = np.where(part.values > 0, 0, part.lower), np.where(part.values < 0, 0, part.upper)
    slopes = part.gradient + state.epsilon * np.sign(part.values)
    on_one_side = Multipliers(part.values, slopes - slopes.mean(), lower, upper, 0.0)  # of the kink at 0
    _newton_steps(factor.T, on_one_side, np.empty((3, len(free))))
    change = part.values - state.values[free]
    effect = change @ block[free]
    if change @ (slopes + effect[free] / 2) < 0:  # which rounding can spoil
        state.values[free] = part.values
        state.gradient[:] += effect


@inline
def _offsets(state: Any, row: int) -> tuple[float, float]:
    """What to add to the gradient for the slopes above and below a multiplier."""
    value, epsilon = state.values[row], state.epsilon
    above = simd.where(value < state.upper[row], simd.where(value >= 0, epsilon, -epsilon), math.inf)
    return above, simd.where(value > state.lower[row], simd.where(value > 0, epsilon, -epsilon), -math.inf)


@kernel
def _write_slopes(state: Multipliers, above: Float64s, below: Float64s) -> None:
    for row in range(len(above)):
        up, down = _offsets(state, row)
        above[row], below[row] = state.gradient[row] + up, state.gradient[row] + down


@inline
def _place_of_largest(values: Any, starts: Any) -> int:
    """From each lane's largest value and the start of the vector that held it."""
    lane = simd.lowest_one(simd.bitmask(values == simd.largest(values))) % LANES
    return simd.lane(starts, lane) + lane


@kernel
def _move_pairs(
    block: Float64Matrix,
    diagonal: Float64s,
    state: Multipliers,
    offsets: Float64Matrix,
    least_curvature: float,
    tol: float,
    limit: int,
) -> int:
    """Step until no pair's slopes differ by more than `tol`. Overwrites `offsets`."""
    values, gradient, up, down = state.values, state.gradient, offsets[0], offsets[1]
    for row in range(len(values)):
        up[row], down[row] = _offsets(state, row)
    rising, falling, step = 0, 0, 0.0
    for n_steps in range(limit + 1):
        # Apply the last step to the gradient, and find the multiplier that most wants to rise.
        best = highest = simd.splat(-math.inf, LANES)
        starts = simd.splat(0, LANES)
        for at in range(0, len(values), LANES):
            effect = simd.load(block[rising], at, LANES) - simd.load(block[falling], at, LANES)
            slope = simd.multiply_add(effect, step, simd.load(gradient, at, LANES))
            simd.store(gradient, at, slope)
            pull = 0.0 - (slope + simd.load(up, at, LANES))
            starts, best = simd.where(pull > best, at, starts), max(pull, best)
            highest = max(slope + simd.load(down, at, LANES), highest)
        rising, lowest = _place_of_largest(best, starts), -simd.largest(best)
        if n_steps == limit or not simd.largest(highest) - lowest > tol:
            return n_steps

        # Its partner: the objective falls by gap² / (2 curvature).
        best = simd.splat(-1.0, LANES)
        for at in range(0, len(values), LANES):
            gaps = max(simd.load(gradient, at, LANES) + simd.load(down, at, LANES) - lowest, 0.0)
            curvatures = simd.load(diagonal, at, LANES) + diagonal[rising] - 2.0 * simd.load(block[rising], at, LANES)
            fall = gaps / max(curvatures, least_curvature) * gaps
            starts, best = simd.where(fall > best, at, starts), max(fall, best)
        falling = _place_of_largest(best, starts)

        curvature = max(diagonal[rising] + diagonal[falling] - 2 * block[rising, falling], least_curvature)
        ceiling = 0.0 if values[rising] < 0 else state.upper[rising]
        floor = 0.0 if values[falling] > 0 else state.lower[falling]
        room_above, room_below = ceiling - values[rising], values[falling] - floor
        step = min((gradient[falling] + down[falling] - lowest) / curvature, min(room_above, room_below))
        values[rising] = ceiling if step == room_above else min(values[rising] + step, ceiling)
        values[falling] = floor if step == room_below else max(values[falling] - step, floor)
        up[rising], down[rising] = _offsets(state, rising)
        up[falling], down[falling] = _offsets(state, falling)
    return limit


@kernel
def _newton_steps(factor: Float64Matrix, state: Multipliers, scratch: Float64Matrix) -> None:
    """Head for the minimum with Σ β fixed; hold each multiplier that meets a bound, and go on with the others.

    `factor` is the Cholesky triangle of K. Overwrites it, the values, the gradient and `scratch`.
    """
    values, gradient, direction, balance = state.values, state.gradient, scratch[0], scratch[1]
    for _ in range(len(values) - 1):
        for row in range(len(values)):
            is_free = state.lower[row] < state.upper[row]
            direction[row], balance[row] = gradient[row] * is_free, is_free
        solve_in_place(factor, direction)
        solve_in_place(factor, balance)
        excess = weight = 0.0
        for row in range(len(values)):
            excess, weight = excess + direction[row], weight + balance[row]
        length, blocked, bound = 1.0, -1, 0.0
        for row in range(len(values)):
            direction[row] = balance[row] * (excess / weight) - direction[row]
            ahead = state.upper[row] if direction[row] > 0 else state.lower[row]
            if direction[row] != 0 and (ahead - values[row]) / direction[row] < length:
                length, blocked, bound = (ahead - values[row]) / direction[row], row, ahead
        for row in range(len(values)):
            values[row] = min(max(values[row] + length * direction[row], state.lower[row]), state.upper[row])
            gradient[row] = (1 - length) * (gradient[row] - excess / weight)  # less a constant, which has no effect
        if blocked < 0:
            return
        values[blocked] = state.lower[blocked] = state.upper[blocked] = bound
        drop_variable(factor, blocked, scratch[2])
