"""Minimise Σ w (s + s H(r / s)) + ridge ‖β‖² by Newton's method, with weights that sum to 1 and y of spread about 1.

H(z) is z² up to |z| = epsilon and a straight line beyond. The objective is convex in β and the scale s together, so it
stays convex when s is always the best for β. Three things keep Newton's method sure-footed on it:

- An outlier has no curvature, so it is lent a share of that of the parabola that bounds its loss. The share fades while
  the row stays on its side, as in the primal-dual method of Chan, Golub and Mulet (1999).
- The loss grows kinks as s nears zero, so s has a floor, lowered in stages (as in Madsen and Nielsen, 1993).
- The line search uses only slopes, which unlike values are not rounded away by an outlier such as 1e30.

With more columns than rows, the Hessian is a multiple of the identity outside the span of the rows, where β never needs
to go. Conjugate gradients stay inside it if the columns are not rescaled. If the columns differ much in size, or that
crawls, dense rows are rewritten on their principal axes, which leaves the same problem in fewer columns.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from fivefold.core import deadline, simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64s
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.engines.linear.preconditioners import best_inverse, diagonal_inverse
from fivefold.engines.linear.rows import CHUNK
from fivefold.engines.optimize import conjugate_gradient

_FLOORS = tuple(10.0**-power for power in range(1, 9))
_ROUGH_TOL = 0.03  # for a stage whose floor binds
_FADING, _LEAST_LENT = 0.2, 1e-8
_MOST_INNER_STEPS, _MOST_UNSCALED_STEPS = 300, 100
_LONGEST_STEP = 64
_ROUNDING = 1e-16  # of s: to cut a remainder further would chase noise along collinear columns, without bound
_MOST_WORK_FOR_AXES = 2**32  # a few seconds, which nothing can interrupt
_ALIKE, _MOST_UNLIKE_FOR_AXES = 100, 1e8  # the widest column's range over the median's


class Minimum(NamedTuple):
    point: Array  # for the shifted columns, with b last
    residuals: Array
    scale: float
    n_steps: int
    converged: bool


class HuberNewton:
    def __init__(self, design: Design, y: Array, shares: Array, epsilon: float, ridge: float) -> None:
        self._design, self._y, self._shares, self._epsilon = design, padded(y), padded(shares), epsilon
        self._ridge, self._penalties = ridge, np.append(np.full(design.n_columns, 2 * ridge), 0)
        unlikeness = _unlikeness(design) if design.n_columns > design.n_rows else math.inf
        self._is_unscaled = unlikeness <= _ALIKE
        self._suits_axes = unlikeness <= _MOST_UNLIKE_FOR_AXES and not design.is_sparse
        self._suits_axes &= design.n_rows * design.n_values <= _MOST_WORK_FOR_AXES

    def minimize(self, point: Array, tol: float, limit: int) -> Minimum:
        """Until the squared Newton decrement is tol² s. Raises `FloatingPointError` on NaN, infinity or overflow."""
        residuals, lent = self._y - self._design.scores(point), np.ones(len(self._y))
        (floor, *lower_floors), n_steps, converged = _FLOORS, 0, False
        while n_steps < limit and not converged:
            if self._suits_axes and not self._is_unscaled:
                rest = self._minimize_on_axes(point, tol, limit - n_steps)
                return rest._replace(n_steps=n_steps + rest.n_steps)
            scale = self._scale(residuals, floor)
            direction, decrement = self._newton_step(point, residuals / scale, scale, scale > floor, lent)
            change = self._design.scores(direction)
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

    def _minimize_on_axes(self, point: Array, tol: float, limit: int) -> Minimum:
        design, rows = self._design, slice(self._design.n_rows)
        shares, shifted = self._shares[rows], design.X - design.shift
        means = shares @ shifted * design.has_intercept  # without them, one axis would only repeat the intercept
        centred = np.where(shares[:, None] > 0, shifted - means, 0)
        _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
        axes = axes[lengths >= lengths[0] * design.n_columns * np.finfo(np.float64).eps]
        narrow = Design(centred @ axes.T, np.zeros(len(axes)), design.has_intercept, design.n_threads)
        solver = HuberNewton(narrow, self._y[rows], shares, self._epsilon, self._ridge)
        minimum = solver.minimize(np.append(axes @ point[:-1], point[-1] + means @ point[:-1]), tol, limit)
        slopes = minimum.point[:-1] @ axes
        return minimum._replace(point=np.append(slopes, minimum.point[-1] - means @ slopes))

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
            return max(first * min(0.01, math.sqrt(abs(first) / scale)), _ROUNDING * scale)

        if self._is_unscaled:
            inverse = diagonal_inverse(design, curvatures, self._penalties, scaled=False)
            solved = conjugate_gradient.solve(times, inverse, downhill, target, _MOST_UNSCALED_STEPS)
            self._is_unscaled = solved.converged
        else:
            inverse = best_inverse(design, curvatures, self._penalties, 1)
            solved = conjugate_gradient.solve(times, inverse, downhill, target, _MOST_INNER_STEPS)
        return solved.x, float(solved.x @ downhill)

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

    def _sum_of_rows(self, weights: Array, factors: Array) -> Array:
        return self._design.residual_sums(np.zeros((1, self._design.width)), weights, factors)[1][0]


def _unlikeness(design: Design) -> float:
    """The largest of the columns' ranges over their median, with constant columns left out."""
    ranges = design.X.max(axis=0) - design.X.min(axis=0)
    ranges = ranges.data if design.is_sparse else ranges[ranges != 0]
    return float(ranges.max() / np.median(ranges)) if len(ranges) else 1.0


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
