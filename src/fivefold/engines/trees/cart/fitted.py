"""From a table to CART trees in the flat layout: scaling the problem, pruning, and the leaves' values."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s, Int32s, Int64s
from fivefold.engines.trees.binning import Binned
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
        self, binned: Binned, y: NDArray, n_classes: int, criterion: str, limits: Limits, penalties: Penalties
    ) -> None:
        self.n_classes, self.limits, self._penalties = n_classes, limits, penalties
        targets, code = y.reshape(len(y), -1).astype(np.float64), CRITERIA[criterion]
        self._unit = 1.0 if n_classes else _power_of_two_near(targets)
        targets /= self._unit
        # Two classes under Gini need only the second's indicator, whose squared error is half the impurity.
        one_hot = n_classes > 2 or (n_classes > 0 and code == DEVIANCE)
        n_sums = n_classes if one_hot else targets.shape[1]
        width = 4 if n_sums == 1 and code != DEVIANCE else WIDE_SUMS + n_sums + -n_sums % 4
        self._problem = Problem(binned, targets, np.empty(0), code, one_hot, n_sums, width)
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
        fields = np.ascontiguousarray(table.T)
        floats, is_inner = fields.view(np.float64), fields[grow.LEFT] != 0
        left, leaves = fields[grow.LEFT].astype(np.int32), np.flatnonzero(~is_inner)
        if self.n_classes:
            left[leaves] = problem.targets[rows[fields[grow.START, leaves]], 0]
            leaves = leaves[floats[grow.LOSS, leaves] > 0]
        left[leaves] = self.n_classes + np.arange(len(leaves))
        medians = floats[grow.MEDIAN, : len(table) * (problem.criterion == ABSOLUTE)] * self._unit
        if len(medians):
            values = medians[leaves, None]
        else:
            values = np.zeros((len(leaves), self.n_classes or problem.n_sums))
            starts, stops = fields[grow.START, leaves], fields[grow.STOP, leaves]
            _leaf_means(problem.targets, problem.weights, self.n_classes > 0, rows, starts, stops, values)
            values *= self._unit
        rule, threshold = (fields[grow.RULE] * is_inner).astype(np.uint8), np.where(is_inner, floats[grow.THRESHOLD], 0)
        sets = np.flatnonzero(rule == CATEGORY_SET)
        threshold[sets], sizes = np.arange(len(sets)), fields[grow.N_LISTED, sets]
        codes = listed[ranges(fields[grow.LISTED, sets], sizes)]
        feature = np.where(is_inner, fields[grow.FEATURE], LEAF).astype(np.int32)
        level_sets = category_sets(problem.binned, feature[sets], sizes, codes)
        gains = np.bincount(feature + 1, floats[grow.GAIN], len(problem.binned.starts) + 1)[1:]
        return CartTree(
            Nodes(np.zeros(1, np.int32), feature, threshold, rule, left, *level_sets),
            values,
            cover=floats[grow.WEIGHT] * weight_unit,
            n_rows=(fields[grow.STOP] - fields[grow.START]).astype(np.int32),
            impurity=floats[grow.LOSS] / floats[grow.WEIGHT] * self._impurity_unit,
            medians=medians,
            importances=gains / (gains.sum() or 1.0),
        )

    def assemble(self, trees: Sequence[CartTree]) -> TreeEnsemble:
        """The mean of some trees. All leaves of one class share a row of values: most of a forest's leaves do."""
        parts, n_values = [], 0
        for tree in trees:
            own_values = (tree.nodes.feature == LEAF) & (tree.nodes.left >= self.n_classes)
            parts.append(tree.nodes._replace(left=tree.nodes.left + own_values * np.int32(n_values)))
            n_values += len(tree.values)
        width = trees[0].values.shape[1]
        values = np.concatenate([np.eye(self.n_classes, width), *(tree.values for tree in trees)])
        cover = np.concatenate([tree.cover for tree in trees])
        return TreeEnsemble(*join(parts), cover, values, np.zeros(width), "mean", len(self._problem.binned.starts))


@kernel
def _leaf_means(
    targets: Float64Matrix,
    weights: Float64s,
    one_hot: bool,
    rows: Int32s,
    starts: Int64s,
    stops: Int64s,
    means: Float64Matrix,
) -> None:
    """Add up from each leaf's first target, so that equal targets give that very number. `means` starts as zeros."""
    for leaf in range(len(starts)):
        mean, origin, mass = means[leaf], targets[rows[starts[leaf]]], 0.0
        for index in range(starts[leaf], stops[leaf]):
            weight, target = weights[rows[index]], targets[rows[index]]
            mass += weight
            if one_hot:
                mean[int(target[0])] += weight
            else:
                for output in range(len(mean)):
                    mean[output] += weight * (target[output] - origin[output])
        for output in range(len(mean)):
            mean[output] = mean[output] / mass + (0.0 if one_hot else origin[output])
