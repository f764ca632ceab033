"""The flat layout of fitted trees.

A node's children stand side by side, after it. A row goes right if its value is above the threshold. The node's rule
says where a missing value goes, or that the feature is a category: then the levels of one set go left, and all else,
missing and unseen values too, goes right.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.spans import Bytes, Float64s, Int32s, Int64s
from fivefold.engines.trees.binning import Binned

LEAF = -1
MISSING_LEFT, MISSING_RIGHT, CATEGORY_SET = 0, 1, 2


class Nodes(NamedTuple):
    """Any number of trees, end to end."""

    roots: Int32s
    feature: Int32s  # or LEAF
    threshold: Float64s  # or the number of a category set
    rule: Bytes
    left: Int32s  # the left child; for a leaf, its row in a table of values
    set_starts: Int64s  # set s is set_levels[set_starts[s] : set_starts[s + 1]], sorted
    set_levels: Float64s


def ranges(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """The ranges from each start, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def category_sets(
    binned: Binned, features: NDArray[np.integer], sizes: NDArray[np.integer], codes: NDArray[np.integer]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """`set_starts` and `set_levels`, from each set's feature and size, and all their codes end to end."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    levels = binned.low[binned.offsets[features][owner] + codes]
    return np.append(0, np.cumsum(sizes, dtype=np.int64)), levels[np.lexsort((levels, owner))]


def join(parts: Sequence[Nodes]) -> Nodes:
    """Put trees end to end. Leaves keep their rows of values."""
    roots, feature, threshold, rule, left, _, levels = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    set_sizes = np.concatenate([np.diff(part.set_starts) for part in parts])
    first_node = first_set = first_root = 0
    for part in parts:
        own = slice(first_node, first_node + len(part.feature))
        roots[first_root : first_root + len(part.roots)] += first_node
        left[own] += (part.feature != LEAF) * np.int32(first_node)
        if first_set:
            threshold[own][part.rule == CATEGORY_SET] += first_set
        first_node, first_set, first_root = own.stop, first_set + len(part.set_starts) - 1, first_root + len(part.roots)
    return Nodes(roots, feature, threshold, rule, left, np.append(0, np.cumsum(set_sizes)), levels)


def extent(nodes: Nodes, first: int, stop: int) -> slice:
    """The nodes of the trees from `first` up to `stop`."""
    return slice(int(nodes.roots[first]), int(nodes.roots[stop]) if stop < len(nodes.roots) else len(nodes.feature))


def some_trees(nodes: Nodes, first: int, stop: int) -> Nodes:
    """The trees from `first` up to `stop`. They share the category sets of the whole."""
    own = extent(nodes, first, stop)
    feature, start = nodes.feature[own], np.int32(own.start)
    return nodes._replace(
        roots=nodes.roots[first:stop] - start,
        feature=feature,
        threshold=nodes.threshold[own],
        rule=nodes.rule[own],
        left=nodes.left[own] - (feature != LEAF) * start,
    )
