"""C4.5: a tree grown by gain ratio, then pruned by a pessimistic estimate of its errors.

A node asks for a category's value, or whether a number is above a threshold. Among the questions of at least average
gain it takes the one of greatest gain ratio (Quinlan, 1993, "C4.5: programs for machine learning"):

    gain = known share x (H(S) - sum over branches b of |S_b| / |S| H(S_b)),    S being the rows whose value is known
    gain ratio = gain / H(the branches' shares, with the unknown rows as one more)

A threshold's gain is less log(thresholds tried) / rows (Quinlan, 1996, "Improved use of continuous attributes in
C4.5"). A row whose value is missing goes down every branch, in parts. Growing costs about rows x columns x depth.

Departures: thresholds are midpoints; parts under a hundredth of a row are dropped; a node may ask whether a value is
missing; pruning uses the exact binomial limit, and replaces subtrees by leaves but never raises them.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainccinv

from fivefold.base.parameters import FLAG, NONE, real, whole
from fivefold.engines.discretize import readable_cuts
from fivefold.learners.rules.coding import CodedTable
from fivefold.learners.rules.estimator import MultiwayTreeClassifier
from fivefold.learners.rules.gains import TIE, Questions, Scores
from fivefold.learners.rules.growing import OpenNodes, grow
from fivefold.learners.rules.multiway_tree import LEAF, MultiwayTree

_MANY_LEVELS = 0.3  # of the rows; a category with more does not count towards the average gain
_ERRORS_FORGIVEN = 0.1  # a leaf replaces a subtree even if it makes this many more


class C45Classifier(MultiwayTreeClassifier):
    """A tree grown by gain ratio, and then pruned by its estimated errors.

    A lower `confidence` prunes more, and `None` not at all. At least two branches of a split must have
    `min_samples_leaf` rows, and no row is asked more than `max_depth` questions. `ask_if_missing` lets a node ask
    whether a value is missing. `categorical_features` lists the columns of codes to read as categories, as text always
    is. `class_weight` is "balanced" or a weight for each label.

    Fitted: `classes_`; and for each column at the root, `gains_` in bits and `gain_ratios_`.
    """

    _rules: ClassVar = {
        "confidence": real(0, 0.5, "(]") | NONE,
        "min_samples_leaf": whole(1, 2**53),
        "ask_if_missing": FLAG,
    }

    def __init__(
        self,
        *,
        confidence: float | None = 0.25,
        min_samples_leaf: int = 2,
        max_depth: int | None = None,
        ask_if_missing: bool = True,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, table: CodedTable, n_threads: int) -> MultiwayTree:
        n_columns = len(table.levels)
        gappy = np.flatnonzero((table.codes.max(axis=1) == table.n_levels) & self.ask_if_missing)
        table = _with_presence(table, gappy)
        is_presence = np.arange(len(table.levels)) >= n_columns
        unknown, by_threshold = np.where(is_presence, -1, table.n_levels), ~(table.categorical | is_presence)
        is_averaged = ~table.categorical | (table.n_levels < _MANY_LEVELS * table.weights.sum())
        questions = Questions(
            table.codes,
            table.n_levels + 1,
            unknown,
            by_threshold.view(np.uint8),
            table.n_classes,
            self.min_samples_leaf,
        )
        tree, root = grow(
            table,
            questions,
            partial(_gain_ratios, gappy, is_averaged[:, None]),
            lambda column, below, above: readable_cuts(table.levels[column][below], table.levels[column][above]),
            max_depth=self.max_depth,
            min_weight=2 * self.min_samples_leaf,
            n_threads=n_threads,
        )
        gains = np.maximum(root.gain[:n_columns, 0], 0)
        self.gains_ = gains / math.log(2)
        self.gain_ratios_ = gains / np.maximum(root.split_information[:n_columns, 0], TIE)
        source = np.concatenate([np.arange(n_columns), gappy, [LEAF]]).astype(np.int32)
        tree = replace(tree, n_columns=n_columns, column=source[tree.column], spreads_missing=True)
        return tree if self.confidence is None else _pruned(tree, self.confidence)


def _with_presence(table: CodedTable, columns: NDArray[np.intp]) -> CodedTable:
    """Add a copy of these columns in which all values are alike, so that it tells only whether they are missing."""
    if not len(columns):
        return table
    return table._replace(
        codes=np.vstack([table.codes, table.codes[columns] == table.n_levels[columns, None]]),
        levels=table.levels + [np.zeros(1)] * len(columns),
        categorical=np.pad(table.categorical, (0, len(columns))),
    )


def _gain_ratios(
    gappy: NDArray[np.intp], is_averaged: NDArray[np.bool_], scores: Scores, nodes: OpenNodes
) -> NDArray[np.float64]:
    """The last columns tell whether the `gappy` ones are present."""
    # Gaps that fall at random are better spread, so asking about them must first pay log(rows) for each free share.
    # Once they have been spread it is too late to ask, so a question that pays goes just ahead of its column's.
    gain, cost = scores.gain.copy(), (nodes.n_classes - 1) * np.log(nodes.weight) / nodes.weight
    presence = slice(len(gain) - len(gappy), None)
    gain[presence] -= np.where(nodes.asked[gappy], np.inf, cost)
    is_possible = gain > -TIE
    counted = is_possible & is_averaged
    average = np.where(counted, gain, 0).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
    ratio = np.where(is_possible & (gain >= average - TIE), gain / np.maximum(scores.split_information, TIE), -np.inf)
    ratio[presence] = np.where(is_possible[presence], np.maximum(ratio[presence], ratio[gappy] + 2 * TIE), -np.inf)
    return ratio


def pessimistic_errors(weight: Any, right: Any, confidence: float) -> NDArray[np.float64]:
    """The weight times the error rate at which so few errors would have a chance of only `confidence`."""
    return weight * betainccinv(weight - right + 1, right, confidence)


def _pruned(tree: MultiwayTree, confidence: float) -> MultiwayTree:
    """From the bottom up, make a leaf of each node that would err no more than its branches."""
    errors = pessimistic_errors(tree.weight, np.maximum.reduceat(tree.counts, tree.count_starts[:-1]), confidence)
    n_children, n_counts, layers = np.diff(tree.child_starts), np.diff(tree.count_starts), tree.layers()
    splits = tree.column != LEAF
    for layer, below in zip(layers[-2::-1], layers[:0:-1], strict=True):
        nodes = layer.start + np.flatnonzero(splits[layer])
        starts = tree.child_starts[nodes] - below.start
        # As a rate, because the branches may have dropped small parts of rows.
        rate = np.add.reduceat(errors[below], starts) / np.add.reduceat(tree.weight[below], starts)
        splits[nodes] = errors[nodes] > rate * tree.weight[nodes] + _ERRORS_FORGIVEN
        errors[nodes] = np.where(splits[nodes], rate * tree.weight[nodes], errors[nodes])
    kept = np.ones(len(splits), bool)
    for layer, below in pairwise(layers):
        kept[below] = np.repeat(kept[layer] & splits[layer], n_children[layer])
    return replace(
        tree,
        column=np.where(splits, tree.column, LEAF)[kept],
        by_category=(tree.by_category * splits)[kept],
        key=tree.key[kept],
        weight=tree.weight[kept],
        child_starts=np.cumsum(np.append(1, (n_children * splits)[kept])),
        count_starts=np.cumsum(np.append(0, n_counts[kept])),
        count_labels=tree.count_labels[kept.repeat(n_counts)],
        counts=tree.counts[kept.repeat(n_counts)],
    )
