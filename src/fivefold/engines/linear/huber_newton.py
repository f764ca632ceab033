"""Minimise Σ w (s + s H(r / s)) + ridge ‖β‖² by Newton's method, with weights that sum to 1 and y of spread about 1.

H(z) is z² up to |z| = epsilon and a straight line beyond. The objective is convex in β and the scale s together, so it
stays convex when s is always the best for β. Three things keep Newton's method sure-footed on it:

- An outlier has no curvature, so it is lent a share of that of the parabola that bounds its loss. The share fades while
  the row stays on its side, as in the primal-dual method of Chan, Golub and Mulet (1999).
- The loss grows kinks as s nears zero, so s has a floor, lowered in stages (as in Madsen and Nielsen, 1993).
- The line search uses only slopes, which unlike values are not rounded away by an outlier such as 1e30.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from fivefold.core import deadline, simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.engines.linear.preconditioners import best_inverse
from fivefold.engines.linear.rows import CHUNK, Rows, Scratch, score_chunk
from fivefold.engines.optimize import conjugate_gradient

_FLOORS = tuple(10.0**-power for power in range(1, 9))
_ROUGH_TOL = 0.03  # for a stage whose floor binds
_FADING, _LEAST_LENT = 0.2, 1e-8
_MOST_INNER_STEPS = 300
_LONGEST_STEP = 64


class Minimum(NamedTuple):
    point: Array  # for the shifted columns, with b last
    residuals: Array
    scale: float
    n_steps: int
    converged: bool


class HuberNewton:
    def __init__(self, design: Design, y: Array, shares: Array, epsilon: float, ridge: float) -> None:
        self._design, self._y, self._shares, self._epsilon = design, padded(y), padded(shares), epsilon
        self._penalties = np.append(np.full(design.n_columns, 2 * ridge), 0)

    def minimize(self, point: Array, tol: float, limit: int) -> Minimum:
        """Until the squared Newton decrement is tol² s. Raises `FloatingPointError` on NaN, infinity or overflow."""
        residuals, lent = self._y - self._scores(point), np.ones(len(self._y))
        (floor, *lower_floors), n_steps, converged = _FLOORS, 0, False
        while n_steps < limit and not converged:
            scale = self._scale(residuals, floor)
            direction, decrement = self._newton_step(point, residuals / scale, scale, scale > floor, lent)
            change = self._scores(direction)
            length = self._line_search(point, direction, residuals, change, floor, decrement)
            point, before, residuals = point + length * direction, residuals, residuals - length * change
            stayed = (np.abs(before) > self._epsilon * scale) & (np.sign(before) == np.sign(residuals))
            lent = np.where(stayed, lent * np.maximum(length * change / before, _FADING), 1).clip(_LEAST_LENT, 1)
            if lower_floors and self._scale(residuals, floor) == floor:
                floor = lower_floors.pop(0) if decrement <= _ROUGH_TOL**2 * scale else floor
            else:
                converged = decrement <= max(tol, 1e-12) ** 2 * scale
            n_steps += 1
            if deadline.expired():
                break
        return Minimum(point, residuals[: self._design.n_rows], self._scale(residuals, floor), n_steps, converged)

    def _newton_step(self, point: Array, z: Array, scale: float, is_free: bool, lent: Array) -> tuple[Array, float]:
        """The direction and the squared decrement. The Hessian is Σ c a aᵀ + 2 ridge, less v vᵀ if s is free."""
        design, epsilon, slopes = self._design, self._epsilon, z.clip(-self._epsilon, self._epsilon)
        downhill = 2 * self._sum_of_rows(self._shares, slopes) - self._penalties * point
        curvatures = self._shares * (2 / scale) * np.where(z == slopes, 1, lent * epsilon / np.abs(z))
        v = np.zeros(design.width)
        if is_free:
            inliers = curvatures * (z == slopes)
            v = self._sum_of_rows(inliers, slopes) / math.sqrt(inliers @ slopes**2)

        def times(vector: Array) -> Array:
            return design.gram_times(vector[None], curvatures)[0] + self._penalties * vector - v * (v @ vector)

        def target(first: float) -> float:
            return first * min(0.01, math.sqrt(abs(first) / scale))

        inverse = best_inverse(design, curvatures, self._penalties, 1)
        direction = conjugate_gradient.solve(times, inverse, downhill, target, _MOST_INNER_STEPS).x
        return direction, float(direction @ downhill)

    def _line_search(
        self, point: Array, direction: Array, residuals: Array, change: Array, floor: float, decrement: float
    ) -> float:
        """Roughly where the slope, which starts at minus the decrement and only rises, is zero."""
        known, weighted, shrinkage = {0.0: -1.0}, 2 * self._shares * change, self._penalties * direction

        def slope(length: float) -> float:
            if length not in known:
                moved = residuals - length * change
                z = (moved / self._scale(moved, floor)).clip(-self._epsilon, self._epsilon)
                relative = (shrinkage @ (point + length * direction) - weighted @ z) / decrement
                known[length] = relative * (abs(relative) > 0.1)
            return known[length]

        if not decrement > 0:
            return 0.0
        short, long = 0.0, 1.0
        while slope(long) < 0 and long < _LONGEST_STEP:
            short, long = long, 4 * long
        return brentq(slope, short, long, xtol=1e-14, disp=False) if slope(long) > 0 else long

    def _scale(self, residuals: Array, floor: float) -> float:
        return _best_scale(residuals, self._shares, self._epsilon, floor)

    def _scores(self, point: Array) -> Array:
        scores = np.empty(len(self._y))
        self._design.sweep(_write_scores, point[None], scores)
        if not np.isfinite(scores).all():
            raise FloatingPointError
        return scores

    def _sum_of_rows(self, weights: Array, factors: Array) -> Array:
        return self._design.residual_sums(np.zeros((1, self._design.width)), weights, factors)[1][0]


@kernel
def _write_scores(
    rows: Rows, start: int, stop: int, point: Float64Matrix, scratch: Scratch, _unused: Float64Matrix, scores: Float64s
) -> float:
    for first in range(start, stop, CHUNK):
        score_chunk(rows, first, point, scratch)
        simd.store(scores, first, simd.load(scratch.scores[0], 0, CHUNK))
    return 0.0


@kernel
def _best_scale(residuals: Float64s, shares: Float64s, epsilon: float, floor: float) -> float:
    """The s from `floor` up at which Σ w min(r² / s², epsilon²) = 1.

    Solve as if the outliers were known, and repeat. The scale only falls, so each turn adds outliers or is the last.
    """
    scale = 1e100  # beyond which squares might overflow
    while True:
        squares = outside = simd.splat(0.0, CHUNK)
        for first in range(0, len(residuals), CHUNK):
            r, share = simd.load(residuals, first, CHUNK), simd.load(shares, first, CHUNK)
            is_outlier = max(r, 0.0 - r) > epsilon * scale
            squares += simd.where(is_outlier, 0.0, share * r * r)
            outside += simd.where(is_outlier, share, 0.0)
        smaller = math.sqrt(simd.total(squares) / (1 - epsilon * (epsilon * simd.total(outside))))
        if smaller <= floor:
            return floor
        if not smaller < scale:
            return scale
        scale = smaller
