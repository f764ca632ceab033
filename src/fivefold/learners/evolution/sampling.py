"""The rows that a search sees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.learners.evolution.elementary import LANES
from fivefold.learners.evolution.fitness import EXACT, Problem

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
    return Rows(X, kept, y[kept], totals / total, extremes, max(total, len(kept)))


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
    return Problem(columns, target[chosen], shares, logistic, baseline, EXACT, ridge)
