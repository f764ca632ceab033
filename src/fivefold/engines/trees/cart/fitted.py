"""From a table to CART trees in the flat layout: scaling the problem, pruning, and the leaves' values."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Bytes, Float64Matrix, Float64s, Int32s, Int64Matrix, reinterpret
from fivefold.engines.trees.binning import Binned, copy_by_row
from fivefold.engines.trees.cart import grow
from fivefold.engines.trees.cart.grower import grow_tree
from fivefold.engines.trees.cart.problem import ABSOLUTE, DEVIANCE, SQUARED, WIDE_SUMS, Limits, Problem
from fivefold.engines.trees.cart.pruning import prune
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, Nodes, category_sets, join, ranges

CRITERIA = {
    "gini": SQUARED,
    "entropy": DEVIANCE,
    "log_loss": DEVIANCE,
    "squared_error": SQUARED,
    "friedman_mse": SQUARED,
    "absolute_error": ABSOLUTE,
    "poisson": DEVIANCE,
}


class Penalties(NamedTuple):
    """The limits that are shares of a tree's total weight."""

    min_weight_fraction: float
    min_impurity_decrease: float
    ccp_alpha: float


class CartTree(NamedTuple):
    nodes: Nodes  # a leaf of one class points at that class; any other at `n_classes` plus its row in `values`
    values: NDArray[np.float64]
    cover: NDArray[np.float64]
    n_rows: NDArray[np.int32]
    impurity: NDArray[np.float64]
    medians: NDArray[np.float64]  # by node, for the absolute error only
    importances: NDArray[np.float64]


def _power_of_two_near(values: NDArray[np.float64]) -> float:
    return math.ldexp(1.0, math.frexp(max(values.max(), -values.min()))[1] - 1)


class Cart:
    """One problem, on which any number of trees can be grown at once. `n_classes` is 0 for regression.

    Targets and weights are divided by powers of two, which is exact, so that their squares stay in range.
    """

    def __init__(
        self,
        binned: Binned,
        y: NDArray,
        n_classes: int,
        criterion: str,
        limits: Limits,
        penalties: Penalties,
        on_bins: bool,
    ) -> None:
        self.n_classes, self.limits, self._penalties = n_classes, limits, penalties
        targets, code = y.reshape(len(y), -1).astype(np.float64), CRITERIA[criterion]
        self._unit = 1.0 if n_classes else _power_of_two_near(targets)
        targets /= self._unit
        # Two classes under Gini need only the second's indicator, whose squared error is half the impurity.
        one_hot = n_classes > 2 or (n_classes > 0 and code == DEVIANCE)
        n_sums = n_classes if one_hot else targets.shape[1]
        width = 4 if n_sums == 1 and code != DEVIANCE else WIDE_SUMS + n_sums + -n_sums % 4
        has_rows = on_bins and width == 4 and not binned.rare.n_rows
        by_row = np.empty(len(y) * len(binned.starts) * has_rows + 3, np.uint8)
        copy_by_row(binned, by_row[:-3].reshape(-1, len(binned.starts)))
        self._problem = Problem(binned, by_row, targets, np.empty(0), code, one_hot, n_sums, width, on_bins)
        if n_classes:
            self._impurity_unit = 1 / math.log(2) if code == DEVIANCE else 1.0 if one_hot else 2.0
        else:
            self._impurity_unit = self._unit * (self._unit if code == SQUARED else 1) / n_sums
        self._impurity_unit = min(max(self._impurity_unit, 1e-300), 1e300)

    def grow(self, weights: NDArray[np.float64], seed: int, n_threads: int = 1) -> CartTree:
        weight_unit = _power_of_two_near(weights)
        problem = self._problem._replace(weights=weights / weight_unit)
        rows, total = np.flatnonzero(problem.weights > 1e-100).astype(np.int32), float(problem.weights.sum())
        limits = self.limits._replace(
            min_weight=self._penalties.min_weight_fraction * total * (1 - 1e-12),
            min_gain=self._penalties.min_impurity_decrease * total / self._impurity_unit,
        )
        table, listed = grow_tree(problem, limits, rows, seed, n_threads)
        if self._penalties.ccp_alpha:
            alpha = min(self._penalties.ccp_alpha * total / self._impurity_unit, 1e300)
            kept, left = prune(table[:, grow.LEFT], table.view(np.float64)[:, grow.LOSS], alpha)
            table = table[kept]
            table[:, grow.LEFT] = left
        return self._flatten(problem, table, listed, rows, weight_unit)

    def _flatten(
        self,
        problem: Problem,
        table: NDArray[np.int64],
        listed: NDArray[np.int32],
        rows: NDArray[np.int32],
        weight_unit: float,
    ) -> CartTree:
        n_nodes, n_classes, n_features = len(table), self.n_classes, len(problem.binned.starts)
        feature, left, n_rows, valued = np.empty((4, n_nodes), np.int32)
        threshold, cover, impurity = np.empty((3, n_nodes))
        rule, gains = np.empty(n_nodes, np.uint8), np.zeros(n_features)
        columns = _Columns(feature, threshold, rule, left, cover, n_rows, impurity)
        valued = valued[: _unpack(table, problem.targets, rows, n_classes, columns, gains, valued)]
        medians = table[: n_nodes * (problem.criterion == ABSOLUTE), grow.MEDIAN].view(np.float64) * self._unit
        if len(medians):
            values = medians[valued, None]
        else:
            values = np.zeros((len(valued), n_classes or problem.n_sums))
            _leaf_means(table, valued, problem.targets, problem.weights, n_classes > 0, rows, values)
            values *= self._unit
        sets = np.flatnonzero(rule == CATEGORY_SET)
        threshold[sets], sizes = np.arange(len(sets)), table[sets, grow.N_LISTED]
        level_sets = category_sets(
            problem.binned, feature[sets], sizes, listed[ranges(table[sets, grow.LISTED], sizes)]
        )
        cover *= weight_unit
        impurity *= self._impurity_unit
        nodes = Nodes(np.zeros(1, np.int32), feature, threshold, rule, left, *level_sets)
        return CartTree(nodes, values, cover, n_rows, impurity, medians, gains / (gains.sum() or 1.0))

    def assemble(self, trees: Sequence[CartTree]) -> TreeEnsemble:
        return assemble(trees, self.n_classes, len(self._problem.binned.starts))


def assemble(trees: Sequence[CartTree], n_classes: int, n_features: int) -> TreeEnsemble:
    """The mean of some trees. All leaves of one class share a row of values: most of a forest's leaves do."""
    parts, n_values = [], 0
    for tree in trees:
        own_values = (tree.nodes.feature == LEAF) & (tree.nodes.left >= n_classes)
        parts.append(tree.nodes._replace(left=tree.nodes.left + own_values * np.int32(n_values)))
        n_values += len(tree.values)
    width = trees[0].values.shape[1]
    values = np.concatenate([np.eye(n_classes, width), *(tree.values for tree in trees)])
    cover = np.concatenate([tree.cover for tree in trees])
    return TreeEnsemble(*join(parts), cover, values, np.zeros(width), "mean", n_features)


class _Columns(NamedTuple):
    feature: Int32s
    threshold: Float64s
    rule: Bytes
    left: Int32s
    cover: Float64s
    n_rows: Int32s
    impurity: Float64s


@kernel
def _unpack(
    table: Int64Matrix,
    targets: Float64Matrix,
    rows: Int32s,
    n_classes: int,
    columns: _Columns,
    gains: Float64s,
    valued: Int32s,
) -> int:
    """Fill the columns and the gains by feature. Lists the leaves that need values of their own, and counts them."""
    n_valued = 0
    for number in range(len(table)):
        node, floats = table[number], reinterpret(table[number], np.float64)
        columns.cover[number], columns.impurity[number] = floats[grow.WEIGHT], floats[grow.LOSS] / floats[grow.WEIGHT]
        columns.n_rows[number] = node[grow.STOP] - node[grow.START]
        if node[grow.LEFT]:
            columns.feature[number], columns.threshold[number] = node[grow.FEATURE], floats[grow.THRESHOLD]
            columns.rule[number], columns.left[number] = node[grow.RULE], node[grow.LEFT]
            below = reinterpret(table[node[grow.LEFT]], np.float64), reinterpret(table[node[grow.LEFT] + 1], np.float64)
            gains[node[grow.FEATURE]] += max(floats[grow.LOSS] - below[0][grow.LOSS] - below[1][grow.LOSS], 0.0)
            continue
        columns.feature[number], columns.threshold[number], columns.rule[number] = LEAF, 0.0, 0
        if n_classes and floats[grow.LOSS] == 0:
            columns.left[number] = int(targets[rows[node[grow.START]], 0])
        else:
            columns.left[number], valued[n_valued], n_valued = n_classes + n_valued, number, n_valued + 1
    return n_valued


@kernel
def _leaf_means(
    table: Int64Matrix,
    leaves: Int32s,
    targets: Float64Matrix,
    weights: Float64s,
    one_hot: bool,
    rows: Int32s,
    means: Float64Matrix,
) -> None:
    """Add up from each leaf's first target, so that equal targets give that very number. `means` starts as zeros."""
    for leaf in range(len(leaves)):
        start, stop = table[leaves[leaf], grow.START], table[leaves[leaf], grow.STOP]
        mean, origin, mass = means[leaf], targets[rows[start]], 0.0
        for index in range(start, stop):
            weight, target = weights[rows[index]], targets[rows[index]]
            mass += weight
            if one_hot:
                mean[int(target[0])] += weight
            else:
                for output in range(len(mean)):
                    mean[output] += weight * (target[output] - origin[output])
        for output in range(len(mean)):
            mean[output] = mean[output] / mass + (0.0 if one_hot else origin[output])
