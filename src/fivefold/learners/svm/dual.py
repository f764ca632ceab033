"""The one problem that SVC, SVR and OneClassSVM solve, with a multiplier β for each row:

    minimise  ½ βᵀKβ - tᵀβ + ε ‖β‖₁    subject to  Σ β = 0  and  lower ≤ β ≤ upper.

The model is f(x) = Σ β K(x, ·) + b. β is optimal when no multiplier can rise at a lower slope than another can fall;
the largest such difference is the violation, and -b lies between the two slopes.

The method is decomposition (Joachims, 1999). A round takes the few hundred multipliers that violate most, improves
them (`working_set`), and updates the gradient Kβ - t with the columns of K for those that moved. That is nearly all
the cost, rows * moved * columns, and it is shared among threads. Unlike LIBSVM we keep no cache of K, unless the
features are many (`kept_columns`). A stage is the rounds that cut the violation by some factor. It leaves out the rows
that rest firmly at a bound, and brings their gradient up to date once, at its end.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.learners.svm import working_set
from fivefold.learners.svm.gram import AnyGram, Indices
from fivefold.learners.svm.kernels import Array
from fivefold.learners.svm.working_set import LANES, Multipliers

NARROWEST_MARGIN = 1e-6  # of the rows' radius: the multipliers are then 1e12, and leave the gradient four digits

_FIRST_SIZE, _LARGEST_SIZE = 256, 1024  # of the working set
_MOST_FOR_ONE_ROUND = 640  # rows, whose block costs what those of half a dozen rounds do
_SWEEPS_BEFORE_GROWING = 8  # times that a stage's rounds could have covered its rows
_GAIN_OF_A_ROUND = 0.1
_GAIN_OF_A_STAGE = 0.25
_ROUNDING = 2.0**-51


class Problem(NamedTuple):
    gram: AnyGram
    targets: Array
    lower: Array
    upper: Array
    epsilon: float
    start: Array | None = None  # multipliers within the bounds, whose sum takes the place of 0


class Solution(NamedTuple):
    multipliers: Array
    intercept: float
    squared_norm: float  # ‖w‖² = βᵀKβ
    objectives: list[float]  # after each round
    n_steps: int
    converged: bool


class Inseparable(Exception):
    """Without bounds on the multipliers, the objective has no minimum that float64 can find."""


def solve(problem: Problem, tol: float, limit: int) -> Solution:
    """Until the violation is at most `tol`, or for `limit` steps. Raises `FloatingPointError` if K overflows."""
    return _Solver(problem, limit).solve(tol)


class _Solver:
    def __init__(self, problem: Problem, limit: int) -> None:
        self.gram, self.targets, self.limit = problem.gram, problem.targets, limit
        zeros = np.zeros(len(self.targets))
        self.state = Multipliers(zeros, -self.targets, problem.lower, problem.upper, problem.epsilon)
        self.is_hard = bool(np.isinf(problem.upper).any())
        self.size, self.n_steps, self.objectives = _FIRST_SIZE, 0, [0.0]
        self.is_small = len(zeros) <= _MOST_FOR_ONE_ROUND and not self.is_hard
        self.single = self.gram.single_errors is not None and not self.is_hard and not self.is_small
        self.drift = 0.0  # an estimate of the error that float32 has left in the gradient
        if problem.start is not None:
            zeros += problem.start
            self._recompute_gradient()
            self.objectives = [float(zeros @ (self.state.gradient - self.targets)) / 2]

    def solve(self, tol: float) -> Solution:
        state = self.state
        while True:
            above, below = state.slopes()
            lowest, highest = above.min(), below.max()
            violation, attainable = highest - lowest, max(tol, self._rounding())
            if not (np.isfinite(state.gradient).all() and math.isfinite(attainable)):
                raise FloatingPointError
            if self.drift > max(violation, tol) / 4 and not deadline.expired():
                self._recompute_gradient()
            elif violation <= attainable or self._must_stop():
                break
            elif self.is_small:
                self._round_of_all(attainable / 2)
            else:
                active = (above <= highest) | (below >= lowest)
                if self.is_hard:
                    active |= state.values != 0
                self._stage(active, max(attainable, _GAIN_OF_A_STAGE * violation))
        free = state.free()
        level = above[free].mean() if free.any() else np.mean([end for end in (lowest, highest) if math.isfinite(end)])
        squared_norm = float(state.values @ (state.gradient + self.targets))
        converged = violation <= max(tol, min(attainable, 1e-3 * np.abs(self.targets).max()))
        return Solution(state.values, -level, squared_norm, self.objectives[1:], self.n_steps, bool(converged))

    def _must_stop(self) -> bool:
        return self.n_steps >= self.limit or (self.n_steps > 0 and deadline.expired())

    def _rounding(self) -> float:
        """The violation that rounding alone can cause."""
        terms = self.state.values * np.sqrt(self.gram.diagonal) * math.sqrt(self.gram.diagonal.max())
        return _ROUNDING * (np.abs(self.targets).max() + np.abs(terms).sum())

    def _recompute_gradient(self) -> None:
        """In float64. The steps that remain are small, and so are the errors that float32 adds with them."""
        values = self.state.values
        support = np.flatnonzero(values)
        self.state.gradient[:] = self.gram.product(np.arange(len(values)))(support, values[support]) - self.targets
        self.drift = 0.0

    def _round_of_all(self, tol: float) -> None:
        """With no stages, whose overhead would outweigh the work on the small pairs that many classes make."""
        everyone = np.arange(len(self.targets))
        change = self._round(self.state, everyone, everyone, tol)
        moved = np.flatnonzero(change)
        self.state.gradient[:] += self.gram.product(everyone)(moved, change[moved])

    def _stage(self, is_active: NDArray[np.bool_], tol: float) -> None:
        active, resting = np.flatnonzero(is_active), np.flatnonzero(~is_active)
        state, product = self.state.at(active), self.gram.product(active, self.single)
        kept, drift, n_rounds = active[:0], 0.0, 0
        while drift <= tol and n_rounds * self.size < _SWEEPS_BEFORE_GROWING * max(len(active), self.size):
            above, below = state.slopes()
            violation = below.max() - above.min()
            if not violation > tol or (n_rounds and self._must_stop()):
                break
            chosen = _most_violating(above, below, kept, self.size)
            change = self._round(state, chosen, active[chosen], max(tol / 2, _GAIN_OF_A_ROUND * violation))
            moved = np.flatnonzero(change)
            columns, change = active[chosen[moved]], change[moved]
            state.gradient[:] += product(columns, change)
            kept = chosen[state.at(chosen).free()][: self.size * 3 // 4]
            n_rounds += 1
            if self.single and self.gram.single_errors is not None:
                drift = math.hypot(drift, np.linalg.norm(change * self.gram.single_errors[columns]))
            if self.is_hard and self._stretch(state, self.targets[active]) > 2:
                break
        else:
            self.size = min(2 * self.size, _LARGEST_SIZE)
        change = state.values - self.state.values[active]
        moved = np.flatnonzero(change)
        if len(resting):
            self.state.gradient[resting] += self.gram.product(resting, self.single)(active[moved], change[moved])
        self.state.values[active], self.state.gradient[active] = state.values, state.gradient
        self.drift = math.hypot(self.drift, drift)
        self.single &= drift <= tol

    def _round(self, state: Multipliers, chosen: Indices, rows: Indices, tol: float) -> Array:
        """Improve the chosen multipliers, and return their change."""
        count = len(chosen)
        padded = np.arange(count + -count % LANES) % count  # with copies that their bounds hold at zero
        part = state.at(chosen[padded])
        part.values[count:] = part.lower[count:] = part.upper[count:] = 0
        block = self.gram.block(rows[padded], self.single)
        self.n_steps += max(1, working_set.improve(block, part, tol, self.limit - self.n_steps))
        before, after = state.values[chosen], part.values[:count]
        state.values[chosen] = after
        rise = (after - before) @ (state.gradient[chosen] + part.gradient[:count]) / 2
        self.objectives.append(self.objectives[-1] + rise + state.epsilon * (np.abs(after) - np.abs(before)).sum())
        return after - before

    def _stretch(self, state: Multipliers, targets: Array) -> float:
        """With no bounds, scale β by the best factor, which is returned.

        β picks a point in each class's convex hull, and no margin is wider than half their distance, ‖w‖ / ‖β‖₁
        (Bennett and Bredensteiner, 2000). If the hulls overlap, stretching takes that bound to zero geometrically.
        """
        total, scores = state.values @ targets, state.gradient + targets
        squared_norm = state.values @ scores
        if not squared_norm > (NARROWEST_MARGIN * total) ** 2 * self.gram.diagonal.max():
            raise Inseparable
        factor = float(total / squared_norm)
        state.values[:] *= factor
        state.gradient[:] = factor * scores - targets
        self.objectives[-1] = -factor * float(total) / 2
        return factor


def _most_violating(above: Array, below: Array, kept: Indices, size: int) -> Indices:
    """Those most eager to rise and to fall; then `kept`, the last round's free ones. Overwrites the slopes."""
    if len(above) <= size:
        return np.arange(len(above))
    above[kept], below[kept] = np.inf, -np.inf
    half = (size - len(kept)) // 2
    is_eager = np.zeros(len(above), bool)
    is_eager[np.argpartition(above, half)[:half]] = is_eager[np.argpartition(below, -half)[-half:]] = True
    is_eager[kept] = False
    return np.concatenate([np.flatnonzero(is_eager), kept])
