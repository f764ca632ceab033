"""Cuts a column of numbers into the intervals that best tell the classes apart.

An interval S of weight N is cut where the class entropy H falls most, and its halves in turn, for as long as the cut
pays for its own description (Fayyad and Irani, 1993, "Multi-interval discretization of continuous-valued attributes"):

    N gain > log(N - 1) + log(3^k - 2) - (k H(S) - k1 H(S1) - k2 H(S2)),    k being the number of classes present.

It costs a sort, and a pass over the rows for each level of cuts. We depart from the paper in one way: a column that
earns no cut is cut at its median, since it may still matter together with another, as in exclusive or.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64s, Int32s
from fivefold.engines.trees.binning import cuts_between

_TIE = 1e-10  # nats a row; closer gains are equal, so that rounding does not choose between them


def cut_points(
    values: NDArray[np.floating], y: NDArray[np.integer], weights: NDArray[np.float64] | None, n_classes: int
) -> NDArray[np.float64]:
    """Sorted thresholds; a value's bin is `searchsorted(cuts, value)`. NaN and rows of no weight are ignored.

    `y` holds indices below `n_classes`, and a weight counts as so many rows. Only a constant column gets no cut.
    """
    weights = np.ones(len(values)) if weights is None else weights
    rows = np.flatnonzero(~np.isnan(values) & (weights > 0))
    rows = rows[np.argsort(values[rows])]
    ordered, y, weights = values[rows].astype(np.float64), y[rows].astype(np.int32), weights[rows].astype(np.float64)
    if not len(rows) or ordered[0] == ordered[-1]:
        return np.empty(0)
    cuts, pending, scratch = [], [slice(0, len(rows))], np.empty((2, n_classes))
    while pending:
        part = pending.pop()
        if n_below := _paying_cut(ordered[part], y[part], weights[part], *scratch):
            cuts.append(part.start + n_below)
            pending += [slice(part.start, cuts[-1]), slice(cuts[-1], part.stop)]
    above = np.sort(cuts or [_median_cut(ordered, weights)])
    return readable_cuts(ordered[above - 1], ordered[above])


def readable_cuts(below: Any, above: Any) -> NDArray[np.float64]:
    """Midpoints without their rounding: between 0.1 and 0.7 the cut is 0.4 itself, so a model does what it prints."""
    middle = cuts_between(below, above)
    short = np.reshape([float(f"{cut:.12g}") for cut in middle.ravel().tolist()], middle.shape)
    with np.errstate(invalid="ignore", over="ignore"):
        is_near = np.abs(short - middle) <= np.maximum(1e-6 * (above - below), 2 * np.spacing(np.abs(middle)))
    return np.where(is_near & (below <= short) & (short < above), short, middle)


def as_row_counts(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Weights that sum to 1 would be one row's evidence: bring the mean of the positive ones into [1, 2^30]."""
    relative, is_positive = weights / weights.max(), weights > 0
    typical = relative[is_positive].mean()
    if 1 <= (mean := typical * weights.max()) <= 2**30:
        return weights.copy()
    return np.maximum(relative / typical, 1e-300) * np.clip(mean, 1, 2**30) * is_positive


def _median_cut(ordered: NDArray[np.float64], weights: NDArray[np.float64]) -> int:
    """The number of rows below the gap that parts the weight most evenly."""
    gaps, running = np.flatnonzero(ordered[:-1] < ordered[1:]), np.cumsum(weights)
    return int(gaps[np.argmin(np.abs(running[gaps] - running[-1] / 2))]) + 1


@inline
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 else 0.0


@inline
def _tally(y: Int32s, weights: Float64s, counts: Float64s) -> tuple[float, float, int]:
    """Fill `counts` by class; return their total, their entropy and the number of classes present."""
    for label in range(len(counts)):
        counts[label] = 0.0
    for row in range(len(y)):
        counts[y[row]] += weights[row]
    total, terms, present = 0.0, 0.0, 0
    for label in range(len(counts)):
        total += counts[label]
        terms += _x_log_x(counts[label])
        present += counts[label] > 0
    return total, (_x_log_x(total) - terms) / total, present


@kernel
def _paying_cut(ordered: Float64s, y: Int32s, weights: Float64s, below: Float64s, above: Float64s) -> int:
    """The rows below the best cut, or 0 if it does not pay. Overwrites the counts `below` and `above`."""
    total, entropy, k = _tally(y, weights, above)
    for label in range(len(below)):
        below[label] = 0.0
    best, best_gain = 0, 0.0
    weight_below, moving, change = 0.0, 0.0, 0.0  # `change` is that in the sum of c log c over both sides' counts
    for row in range(len(y) - 1):
        label = y[row]
        moving += weights[row]
        is_gap = ordered[row] < ordered[row + 1]
        # The best cut never lies within a run of one class, so a run moves at once, unless a tie ends it.
        if y[row + 1] == label and (not is_gap or _is_inside_run(ordered, row)):
            continue
        change += _x_log_x(below[label] + moving) - _x_log_x(below[label])
        change += _x_log_x(above[label] - moving) - _x_log_x(above[label])
        below[label] += moving
        above[label] -= moving
        weight_below, moving = weight_below + moving, 0.0
        if is_gap:
            gain = _x_log_x(total) - _x_log_x(weight_below) - _x_log_x(total - weight_below) + change
            if gain > best_gain + _TIE * total:
                best, best_gain = row + 1, gain
    if best == 0:
        return 0
    _, entropy_below, k_below = _tally(y[:best], weights[:best], below)
    _, entropy_above, k_above = _tally(y[best:], weights[best:], above)
    classes_cost = k * math.log(3) + math.log1p(-2 * math.exp(-k * math.log(3)))  # log(3^k - 2), without overflow
    cost = (
        math.log(max(total - 1, 1.0)) + classes_cost - (k * entropy - k_below * entropy_below - k_above * entropy_above)
    )
    return best if best_gain > cost else 0


@inline
def _is_inside_run(ordered: Float64s, row: int) -> bool:
    """Whether the rows on both sides of the gap after `row` are alone at their values."""
    return (row == 0 or ordered[row - 1] < ordered[row]) and (
        row + 2 == len(ordered) or ordered[row + 1] < ordered[row + 2]
    )
