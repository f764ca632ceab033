"""The trees of ID3 and C4.5 as binary ones, so that TreeSHAP explains them too.

A node of many branches becomes a binary search among their keys. Every test of that search asks about the same column,
so a row takes each branch with the same chance as before, whether or not the column is known.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_RIGHT
from fivefold.learners.rules.multiway_tree import MultiwayTree
from fivefold.metrics._inputs import Floats

# What a binary node stands for: a node of the tree; a row that stops there; or the choice among some of its branches.
_NODE, _STOP, _SEARCH = range(3)


def as_binary(tree: MultiwayTree) -> tuple[TreeEnsemble, NDArray[np.bool_]]:
    """And the tests at which a missing value is spread over the branches. But for those, it predicts the same."""
    columns, keys, starts = tree.column.tolist(), tree.key.tolist(), tree.child_starts.tolist()
    weights, by_category = tree.weight.tolist(), tree.by_category.tolist()
    tasks, covers = [(_NODE, 0, 0, 0)], [weights[0]]
    tests: list[tuple[int, float, int, int]] = []  # feature, threshold, rule and left child
    levels: list[float] = []
    spreading = []

    def branches(node: int, first: int, stop: int) -> None:
        """With none, the row stops at the node, as no training row did."""
        is_settled = stop - first == 1 and (not by_category[node] or math.isnan(keys[first]))
        tasks.append((_NODE, first, 0, 0) if is_settled else (_SEARCH if first < stop else _STOP, node, first, stop))
        covers.append(sum(weights[first:stop]))

    for task, node, first, stop in tasks:  # which grows as it is read
        if task == _STOP or columns[node] == LEAF:
            tests.append((LEAF, 0.0, 0, node))
        elif task == _NODE:  # missing values go right
            first, stop = starts[node : node + 2]
            missing = stop - math.isnan(keys[stop - 1])
            if missing == stop and tree.spreads_missing:
                spreading.append(len(tests))
            tests.append((columns[node], math.inf, MISSING_RIGHT, len(tasks)))
            branches(node, first, missing)
            branches(node, missing, stop)
        elif stop - first > 1:
            middle = (first + stop) // 2
            tests.append((columns[node], keys[middle - 1], MISSING_RIGHT, len(tasks)))
            branches(node, first, middle)
            branches(node, middle, stop)
        else:  # the search has ended at one category, which may not be the row's
            tests.append((columns[node], len(levels), CATEGORY_SET, len(tasks)))
            levels.append(keys[first])
            tasks += [(_NODE, first, 0, 0), (_STOP, node, 0, 0)]
            covers += [weights[first], 0.0]

    feature, threshold, rule, left = zip(*tests, strict=True)
    binary = TreeEnsemble(
        roots=np.zeros(1, np.int32),
        feature=np.array(feature, np.int32),
        threshold=np.array(threshold, np.float64),
        rule=np.array(rule, np.uint8),
        left=np.array(left, np.int32),
        set_starts=np.arange(len(levels) + 1, dtype=np.int64),
        set_levels=np.array(levels, np.float64),
        cover=np.array(covers, np.float64),
        values=_probabilities(tree),
        baseline=np.zeros(tree.n_outputs),
        link="sum",
        n_features=tree.n_inputs,
    )
    return binary, np.isin(np.arange(len(tests)), spreading)


def _probabilities(tree: MultiwayTree) -> Floats:
    """For a row that ends at each node."""
    counts = np.tile(tree.prior, (len(tree.column), 1))
    counts[np.arange(len(counts)).repeat(np.diff(tree.count_starts)), tree.count_labels] += tree.counts
    return counts / (tree.weight[:, None] + 1)
