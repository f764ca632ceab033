"""Exact Gini stumps on columns of numbers, for weights that change while the rows do not.

Each column is sorted once, so a stump costs rows x features x (classes - 1) with no sorting. With weights that sum to
1, a cut lowers the impurity by Σₖ (Lₖ - L pₖ)² / (L (1 - L)): L is the weight to its left, Lₖ that of class k there,
and pₖ the class's share of all rows. Eight columns are swept at once, one in each SIMD lane.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64Matrix, Float64s, FloatMatrix, Int32s, Int64s, aligned_empty, aligned_zeros
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.binning import cuts_between
from fivefold.engines.trees.cart.fitted import CartTree
from fivefold.engines.trees.nodes import LEAF, MISSING_LEFT, MISSING_RIGHT, Nodes

_LANES = 8
_FEWEST_CELLS_FOR_THREADS = 2**17
_MARGIN = 1e-11  # of the impurity: closer gains count as equal and the first wins, so that rounding settles no tie
_LIGHTEST_SIDE = 1e-12  # below this, 1 - L is only rounding


class _Sorted(NamedTuple):
    """Eight columns, interleaved: the i-th smallest value of a lane's column is at `8 * i + lane`."""

    rows: Int32s
    marks: Int32s  # twice the row's class, plus 1 if the next value is larger


class Stumps:
    def __init__(
        self, X: NDArray[np.floating], y: NDArray[np.int32], n_classes: int, counted: NDArray[np.bool_], n_threads: int
    ) -> None:
        """X has no missing values. Only the `counted` rows will ever have weight."""
        self._X, self._y, self._n_classes, self._counted = X, y, n_classes, counted
        self._n_threads = n_threads if X.size >= _FEWEST_CELLS_FOR_THREADS else 1
        self._groups = parallel_map(self._sort, blocks(X.shape[1], _LANES), self._n_threads)

    def _sort(self, features: slice) -> _Sorted:
        counted, columns = np.flatnonzero(self._counted), np.ascontiguousarray(self._X[:, features]).T
        rows, marks = np.zeros((2, _LANES, len(counted)), np.int32)
        for lane, column in enumerate(columns):
            values = column[counted]
            order = _order_of(values)
            values, order = values[order], counted[order]
            rows[lane], marks[lane] = order, 2 * self._y[order] + np.append(values[1:] > values[:-1], False)
        return _Sorted(rows.T.ravel(), marks.T.ravel())

    def grow(self, weights: NDArray[np.float64]) -> tuple[CartTree, NDArray[np.intp]]:
        """The best stump for weights that sum to 1, and the class that it gives each row."""
        shares = np.bincount(self._y, weights, self._n_classes).astype(np.float64)
        margin = _MARGIN * float(np.sum(shares * (1 - shares)))

        def sweep(group: _Sorted) -> NDArray[np.float64]:
            best = aligned_empty(2 * _LANES, np.float64)
            _sweep(group, weights, shares, margin, aligned_zeros(len(shares) * _LANES, np.float64), best)
            return best.reshape(2, _LANES)

        gains, places = np.hstack(parallel_map(sweep, self._groups, self._n_threads))
        feature = int(np.argmax(gains >= gains.max() - margin))
        if gains[feature] < 0 or np.count_nonzero(shares) == 1:
            return self._as_tree(shares[None], [self._counted.sum()]), np.full(len(weights), shares.argmax())
        place, in_order = int(places[feature]), self._groups[feature // _LANES].rows[feature % _LANES :: _LANES]
        threshold = float(cuts_between(*self._X[in_order[place : place + 2], feature].astype(np.float64)))
        side, sides = np.empty(len(weights), np.int64), np.zeros((2, len(shares)))
        _part(self._X, feature, threshold, self._y, weights, side, sides)
        n_rows = [len(in_order), place + 1, len(in_order) - place - 1]
        tree = self._as_tree(np.vstack([shares, sides]), n_rows, feature, threshold)
        return tree, tree.values.argmax(axis=1)[side]

    def _as_tree(self, masses: NDArray[np.float64], n_rows: Any, feature: int = LEAF, threshold: float = 0) -> CartTree:
        """From each node's weight by class: the root's, then its children's if it has any."""
        n_nodes, cover, importances = len(masses), masses.sum(axis=1), np.zeros(self._X.shape[1])
        values, features, left = masses / cover[:, None], np.full(n_nodes, LEAF, np.int32), np.empty(n_nodes, np.int32)
        thresholds, rules, leaves = np.zeros(n_nodes), np.zeros(n_nodes, np.uint8), slice(n_nodes // 2, None)
        left[leaves] = self._n_classes + np.arange(len(left[leaves]))
        if feature != LEAF:
            features[0], thresholds[0], left[0], importances[feature] = feature, threshold, 1, 1.0
            rules[0] = MISSING_RIGHT if cover[1] <= cover[2] * (1 + 1e-12) else MISSING_LEFT
        nodes = Nodes(np.zeros(1, np.int32), features, thresholds, rules, left, np.zeros(1, np.int64), np.empty(0))
        impurity = (values * (1 - values)).sum(axis=1)
        return CartTree(nodes, values[leaves], cover, np.array(n_rows, np.int32), impurity, np.empty(0), importances)


def _order_of(values: NDArray[np.floating]) -> NDArray[np.intp]:
    """As `argsort`. Float32 leaves room in one integer for a value and its place, and integers sort far faster."""
    if values.dtype != np.float32:
        return np.argsort(values)
    bits = values.view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(values))
    keys.sort()
    return keys & 0xFFFFFFFF


@kernel
def _part(
    X: FloatMatrix, feature: int, threshold: float, y: Int32s, weights: Float64s, side: Int64s, sides: Float64Matrix
) -> None:
    """Write each row's side, and add its weight to `sides`, by side and class."""
    for row in range(len(X)):
        side[row] = X[row, feature] > threshold
    for row in range(len(X)):
        sides[side[row], y[row]] += weights[row]


@inline
def _every_other(weights: Float64s, rows: Int32s, at: int) -> Any:
    """The weights of four rows, by plain loads: many processors' own gather is several times slower."""
    a, b, c, d = weights[rows[at]], weights[rows[at + 2]], weights[rows[at + 4]], weights[rows[at + 6]]
    return simd.interleave(simd.pair(a, c), simd.pair(b, d))


@kernel
def _sweep(
    group: _Sorted, weights: Float64s, shares: Float64s, margin: float, excesses: Float64s, best: Float64s
) -> None:
    """Write to `best` each lane's greatest gain, or -1 if it has no cut; then the place of the last row to the left.

    `excesses` starts as zeros, and holds Lₖ - L pₖ for each class but the first, whose own is minus their sum.
    """
    left = places = simd.splat(0.0, _LANES)
    gains = bars = simd.splat(-1.0, _LANES)
    for at in range(0, len(group.rows), _LANES):
        weight = simd.interleave(_every_other(weights, group.rows, at), _every_other(weights, group.rows, at + 1))
        marks = simd.load(group.marks, at, _LANES)
        left += weight
        squares = total = simd.splat(0.0, _LANES)
        for label in range(1, len(shares)):
            own = simd.where(marks >> 1 == label, weight, 0.0) - weight * shares[label]
            excess = simd.load(excesses, label * _LANES, _LANES) + own
            simd.store(excesses, label * _LANES, excess)
            squares, total = squares + excess * excess, total + excess
        squares, spread = squares + total * total, max(left * (1.0 - left), _LIGHTEST_SIDE)
        better = (squares > bars * spread) & (marks & 1 != 0)
        if simd.bitmask(better):  # seldom, so most cuts need no division
            gains = simd.where(better, squares / spread, gains)
            bars, places = gains + margin, simd.where(better, float(at // _LANES), places)
    simd.store(best, 0, gains)
    simd.store(best, _LANES, places)
