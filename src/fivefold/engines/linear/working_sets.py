"""Minimise ½ Σ w (y - x·β - b)² + l1 ‖β‖₁ + ½ l2 ‖β‖², with weights that sum to 1, by working sets.

Most coefficients stay zero. So a round reads X once, for the gradient and the duality gap, and then solves only for the
columns in use and those nearest to being wanted (Massias, Gramfort and Salmon, 2018). A small set is solved exactly on
its Gram matrix. A large one gets coordinate descent, unless that crawls.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.engines.linear.coordinate_descent import Columns
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.engines.linear.few_slopes import residual_sums
from fivefold.engines.linear.triangle import centred_moments
from fivefold.engines.optimize import l1_quadratic

_FEWEST_NEW_COLUMNS = 100
_SWEEPS_A_PASS = 12  # a set of this fraction of the columns is solved in about the time of one pass over all
_SMALL_SET = 256
_LARGEST_MATRIX = 2500
_FEWEST_SWEEPS = 100
_ROUNDING = 1e-15  # of the objective at zero


class Penalty(NamedTuple):
    l1: float
    l2: float
    positive: bool


class Solution(NamedTuple):
    coefficients: Array  # for the unshifted columns, with b last
    gap: float  # the objective is at most this far above its minimum
    n_rounds: int
    converged: bool


class _Point(NamedTuple):
    slopes: Array
    mean_square: float  # of the residuals
    correlations: Array  # Σ w r x, which is minus the gradient of the loss


class WorkingSets:
    """For one X, and any targets and penalties. Raises `FloatingPointError` on NaN, infinity or overflow."""

    def __init__(self, design: Design, weights: Array | None) -> None:
        self._design = design
        relative = np.ones(design.n_rows) if weights is None else weights / weights.max()
        self._shares = relative / relative.sum()
        self._padded_shares = padded(self._shares)
        sums, squares = design.moments(self._padded_shares)[:, :-1]
        if not np.isfinite(squares).all():
            raise FloatingPointError
        self._means = sums * design.has_intercept
        self._lengths = np.sqrt(np.maximum(squares - self._means**2, 0))
        self._columns = np.empty(0, np.intp)
        self._gram: Array | None = None  # of `_columns`

    def aim_at(self, y: Array, start: Array | None = None) -> None:
        """Set the target and the first slopes. Each `solve` then starts from where the last one ended."""
        origin = y[self._shares.argmax()] * self._design.has_intercept  # so that a constant y becomes exactly zero
        offset = self._shares @ (y - origin) * self._design.has_intercept
        centred = np.where(self._shares > 0, y - origin - offset, 0)
        self._y_mean, self._unit = origin + offset, np.abs(centred).max() or 1.0
        self._y = padded(centred / self._unit)
        self._mean_square = float(self._padded_shares @ self._y**2)
        slopes = np.zeros(len(self._means)) if start is None else start / self._unit * (self._lengths > 0)
        self._point = self._evaluate(slopes)

    def least_l1_for_zeros(self, positive: bool) -> float:
        """The least l1 at which every slope is zero, asked while they all are."""
        correlations = self._point.correlations
        return float((correlations if positive else np.abs(correlations)).max(initial=0) * self._unit)

    def solve(self, penalty: Penalty, tol: float, limit: int) -> Solution:
        """Stop when the gap is `tol` times y's mean square and no other column is wanted; or on gaining nothing."""
        penalty, enough = penalty._replace(l1=penalty.l1 / self._unit), tol * self._mean_square
        converged, crawls, gap = False, False, _gap(self._point, penalty)
        for n_rounds in range(1, limit + 1):  # noqa: B007
            before = self._point
            slopes, crawls = self._improve(penalty, enough / gap if gap else 1.0, crawls)
            self._point = self._evaluate(slopes)
            gap = _gap(self._point, penalty)
            converged = gap <= enough and not self._wanted_outside(penalty)
            converged = converged or _gain(before, self._point, penalty) <= _ROUNDING * self._mean_square
            if converged or deadline.expired():
                break
        slopes = self._point.slopes * self._unit
        coefficients = self._design.unshifted(np.append(slopes, self._y_mean - self._means @ slopes)[None])[0]
        return Solution(coefficients, float(gap * self._unit * self._unit), n_rounds, bool(converged))

    def _evaluate(self, slopes: Array) -> _Point:
        coefficients = np.append(slopes, -self._means @ slopes)[None]
        mean_square, (sums,) = residual_sums(self._design, coefficients, self._padded_shares, self._y)
        if not (np.isfinite(sums).all() and np.isfinite(mean_square)):
            raise FloatingPointError
        return _Point(slopes, mean_square, (sums[:-1] - self._means * sums[-1]) * (self._lengths > 0))

    def _wanted_outside(self, penalty: Penalty) -> int:
        """How many columns outside the working set are in use, or would be."""
        wanted = (_excess(self._point, penalty) > 0) | (self._point.slopes != 0)
        return int(np.count_nonzero(wanted) - np.count_nonzero(wanted[self._columns]))

    def _choose_columns(self, penalty: Penalty, n_wanted: int) -> None:
        in_use, usable = self._point.slopes != 0, np.flatnonzero(self._lengths)
        urges = np.where(in_use, np.inf, _excess(self._point, penalty) / self._lengths)[usable]
        room = in_use.sum() + max(
            _FEWEST_NEW_COLUMNS, min(max(in_use.sum(), len(usable) // _SWEEPS_A_PASS), 2 * n_wanted)
        )
        self._columns, self._gram = np.sort(usable[np.argsort(-urges, kind="stable")[:room]]), None

    def _improve(self, penalty: Penalty, share_of_gap: float, crawls: bool) -> tuple[Array, bool]:
        """Better slopes, which should leave no more than this share of the gap; and whether descent has crawled."""
        if n_wanted := self._wanted_outside(penalty):
            self._choose_columns(penalty, n_wanted)
        columns, slopes = self._columns, self._point.slopes.copy()
        start, gradient = slopes[columns], -_pulls(self._point, penalty)[columns]
        thresholds, floors = (np.full(len(columns), x) for x in (penalty.l1, 0.0 if penalty.positive else -np.inf))
        problem = l1_quadratic.Problem(start, gradient, thresholds, floors)
        if len(columns) > (_LARGEST_MATRIX if crawls else _SMALL_SET):
            # While many columns are still arriving, an exact answer would be wasted.
            share = max(min(0.1 * share_of_gap, 0.1), min(n_wanted / len(columns), 0.1), 1e-5)
            excess = _excess(self._point, penalty)[columns]
            slack = share * np.where(start != 0, np.abs(gradient + thresholds * np.sign(start)), excess).max()
            patience = max(_FEWEST_SWEEPS, min(len(columns), _LARGEST_MATRIX) // 3)  # about what the matrix would cost
            slopes[columns], is_met = self._descent.minimize(columns, problem, penalty.l2, slack, patience)
            crawls = crawls or not is_met
        elif len(columns):
            hessian = self._gram_matrix() + penalty.l2 * np.eye(len(columns))
            slopes[columns] = l1_quadratic.minimize_with_matrix(hessian, problem, 1e-6)
        return slopes, crawls

    def _gram_matrix(self) -> Array:
        if self._gram is None:
            design = self._design.of_columns(self._columns)
            self._gram = centred_moments(design, np.empty((design.n_rows, 0)), self._shares).xx
        return self._gram

    @cached_property
    def _descent(self) -> Columns:
        return Columns(self._design, self._shares, self._means, self._lengths)


def _pulls(point: _Point, penalty: Penalty) -> Array:
    """Minus the gradient of the objective's smooth part."""
    return point.correlations - penalty.l2 * point.slopes


def _excess(point: _Point, penalty: Penalty) -> NDArray[np.float64]:
    """How much harder each slope is pulled than the L1 term can hold."""
    pulls = _pulls(point, penalty)
    return (pulls if penalty.positive else np.abs(pulls)) - penalty.l1


def _gain(before: _Point, after: _Point, penalty: Penalty) -> float:
    """The fall in the objective. A quadratic's is the step times its mean gradient, which keeps the digits."""
    pulls = (_pulls(before, penalty) + _pulls(after, penalty)) / 2
    step, growth = after.slopes - before.slopes, np.abs(after.slopes) - np.abs(before.slopes)
    return float(np.sum(pulls * step - penalty.l1 * growth))


def _gap(point: _Point, penalty: Penalty) -> float:
    """The objective less the dual's, at the better of two dual points.

    One sees the L2 term as more rows of a lasso, and shrinks the residuals until they are feasible. With an L2 term
    the residuals are feasible as they are, which is the other.
    """
    (slopes, mean_square, correlations), (l1, l2, positive) = point, penalty
    excess, norm, square = _excess(point, penalty).max(), np.abs(slopes).sum(), slopes @ slopes
    shrink = l1 / (l1 + excess) if excess > 0 else 1.0
    gap = (1 - shrink) ** 2 * (mean_square + l2 * square) / 2 + l1 * norm - shrink * slopes @ _pulls(point, penalty)
    if l2:
        beyond = np.maximum((correlations if positive else np.abs(correlations)) - l1, 0)
        gap = min(gap, l1 * norm + l2 * square / 2 + beyond @ beyond / (2 * l2) - slopes @ correlations)
    return max(float(gap), 0.0)
