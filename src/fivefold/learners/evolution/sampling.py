"""The rows that a search sees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.learners.evolution.elementary import LANES
from fivefold.learners.evolution.fitness import Problem

EXACT = 1e-22  # of the target's variance: a smaller squared error is our own rounding
_HIGHEST_FLOOR = 1e-12
_RIDGE = 0.01  # against the sum of the rows' losses
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Rows(NamedTuple):
    """The distinct rows of some weight, shuffled by their contents: order and repeats then change no draw."""

    X: NDArray[Any]  # all the rows
    kept: NDArray[np.intp]
    y: NDArray[Any]  # of those kept, as the rest are
    shares: NDArray[np.float64]  # of the total weight
    extremes: NDArray[np.intp]  # where columns are least and greatest
    evidence: float  # how many observations they stand for
    ranges: NDArray[np.float64]  # (2, columns): the least and the greatest


def distinct_rows(X: NDArray[Any], y: NDArray[Any], weights: NDArray[np.float64] | None) -> Rows:
    weights = np.ones(len(y)) if weights is None else weights
    present = np.flatnonzero(weights)
    digests = np.zeros(len(present), np.uint64)
    for column in (*X.T, y):
        digests += column[present].astype(np.float64).view(np.uint64)
        for _ in range(2):
            digests = (digests ^ (digests >> np.uint64(32))) * _MIXER
    _, first, groups = np.unique(digests, return_index=True, return_inverse=True)
    kept, totals = present[first], np.bincount(groups, weights[present])
    extremes = np.array([(cells.argmin(), cells.argmax()) for cells in (column[kept] for column in X.T)]).ravel()
    total = float(totals.sum())
    cells = X[kept[extremes], np.arange(X.shape[1]).repeat(2)]
    ranges = np.ascontiguousarray(cells.reshape(-1, 2).T, np.float64)
    return Rows(X, kept, y[kept], totals / total, extremes, max(total, len(kept)), ranges)


def _floor(rows: Rows) -> float:
    """The share of the target's variance that may be only the data's rounding, as with float32 or a large offset.

    Below it, formulas would compete to mimic that rounding with their own.
    """
    with np.errstate(all="ignore"):
        y_type = np.float32 if (rows.y.astype(np.float32) == rows.y).all() else np.float64
        steps = np.append(np.full(rows.X.shape[1], np.finfo(rows.X.dtype).eps), np.finfo(y_type).eps)
        low, high = np.column_stack([rows.ranges, [rows.y.min(), rows.y.max()]])
        blurs = 2 * steps * np.maximum(-low, high) / (high - low)
    return float(np.clip(blurs.max(initial=0, where=low < high) ** 2, EXACT, _HIGHEST_FLOOR))


def _sample(rows: Rows, strata: NDArray[Any], limit: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """About `limit` rows, with weights that stand for all.

    A rare class keeps its rows. So do the columns' extremes, where a formula is likeliest to break.
    """
    if len(strata) <= limit:
        return np.arange(len(strata)), rows.shares
    strata = strata.astype(int)
    strata[rows.extremes[: limit // 8]] = 2
    groups = sorted((np.flatnonzero(strata == stratum) for stratum in np.unique(strata)), key=len)
    chosen, shares = [], []
    for index, group in enumerate(groups):
        chosen.append(group[: limit // (len(groups) - index)])
        shares.append(rows.shares[chosen[-1]] * (rows.shares[group].sum() / rows.shares[chosen[-1]].sum()))
        limit -= len(chosen[-1])
    return np.concatenate(chosen), np.concatenate(shares)


def pose(rows: Rows, target: NDArray[np.float64], logistic: bool, baseline: float, limit: int) -> Problem:
    chosen, shares = _sample(rows, (target > 0) & logistic, limit)
    padding = np.zeros(-len(chosen) % LANES, int)
    chosen, shares = np.append(chosen, chosen[padding]), np.append(shares, padding)
    columns = np.ascontiguousarray(rows.X[rows.kept[chosen]].T, np.float64)
    ridge = logistic * _RIDGE / min(rows.evidence, 1e4)
    return Problem(columns, target[chosen], shares, logistic, baseline, _floor(rows), ridge)
