"""A k-d tree (Friedman, Bentley and Finkel, 1977), for rows of few columns.

Each node halves its rows at the median of their most varied column, and knows the box that holds them. Building costs
n log n. A query skips any box that is too far to matter, and costs about log n, times a factor that grows exponentially
with the columns.

The tree is complete, so it needs no links: the root is node 1, and node i has children 2i and 2i + 1. Leaves are large,
because one vector measures many of their rows at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Float64Matrix, Float64s, Int64s, aligned_zeros
from fivefold.core.threads import parallel_map
from fivefold.engines.spatial.distances import COSINE, LANES, rounding_of, term
from fivefold.engines.spatial.found import NO_ROW, precedes

_SAMPLED_ROWS = 32  # to choose a node's column from
_LEVELS_OF_A_BRANCH = 9  # which one thread builds in one call
DEEPEST = 64


class Nodes(NamedTuple):
    rows: Float64Matrix  # as given
    order: Int64s  # their numbers, leaf after leaf
    leaf_starts: Int64s  # in that order, and the end of the last
    split_columns: Int64s  # for each node that is no leaf
    split_values: Float64s
    lows: Float64Matrix  # each node's box, padded with zeros to whole vectors
    highs: Float64Matrix
    first_rows: Int64s  # each node's lowest row number, so that a query need not visit every one of many duplicates


class KDTree:
    def __init__(self, rows: Any, most_rows_of_a_leaf: int, n_threads: int) -> None:
        n_rows, n_columns = rows.shape
        depth = ((n_rows - 1) // most_rows_of_a_leaf).bit_length()
        n_leaves, padded = 1 << depth, n_columns + -n_columns % LANES
        self.nodes = nodes = Nodes(
            rows.astype(np.float64, copy=False),
            np.arange(n_rows),
            np.arange(n_leaves + 1) * n_rows >> depth,
            np.zeros(n_leaves, np.int64),
            np.zeros(n_leaves),
            aligned_zeros((2 * n_leaves, padded), np.float64),
            aligned_zeros((2 * n_leaves, padded), np.float64),
            np.zeros(2 * n_leaves, np.int64),
        )
        scratch, trunk = np.empty(n_rows), max(depth - _LEVELS_OF_A_BRANCH, 0)
        for level in range(trunk):
            parallel_map(lambda node: _grow(nodes, node, 1, scratch), range(1 << level, 2 << level), n_threads)
        parallel_map(lambda node: _grow(nodes, node, DEEPEST, scratch), range(1 << trunk, 2 << trunk), n_threads)
        for level in reversed(range(depth)):
            parents, children = slice(1 << level, 2 << level), slice(2 << level, 4 << level)
            for field, join in ((nodes.lows, np.minimum), (nodes.highs, np.maximum), (nodes.first_rows, np.minimum)):
                field[parents] = join(field[children][::2], field[children][1::2])

    def leaves_of(self, queries: Any) -> NDArray[np.int64]:
        leaves = np.empty(len(queries), np.int64)
        _descend(queries, self.nodes.split_columns, self.nodes.split_values, leaves)
        return leaves


@subkernel
def _most_varied_column(rows: Float64Matrix, members: Int64s) -> int:
    best, most, step = 0, -1.0, max(len(members) // _SAMPLED_ROWS, 1)
    for column in range(rows.shape[1]):
        origin, total, squares, count = rows[members[0], column], 0.0, 0.0, 0
        for at in range(0, len(members), step):
            offset = rows[members[at], column] - origin
            total, squares, count = total + offset, squares + offset * offset, count + 1
        variation = squares - total * total / count
        if variation > most:
            best, most = column, variation
    return best


@subkernel
def _select(values: Float64s, members: Int64s, rank: int) -> None:
    """Reorder both so that the `rank` smallest come first, and then the next (Hoare's FIND). Ties go by row."""
    low, high, draw = 0, len(values) - 1, 1
    while low < high:
        draw = draw * 48271 % 2147483647  # Lehmer's generator: sorted rows must not make bad pivots
        chosen = low + draw % (high - low + 1)
        pivot, pivot_row = values[chosen], members[chosen]
        values[chosen], members[chosen] = values[high], members[high]
        border = low
        for at in range(low, high):  # always swapping, so that there is no branch to mispredict
            value, row = values[at], members[at]
            values[at], members[at] = values[border], members[border]
            values[border], members[border] = value, row
            border += precedes(value, row, pivot, pivot_row)
        values[high], members[high] = values[border], members[border]
        values[border], members[border] = pivot, pivot_row
        if border <= rank:
            low = border + 1
        if border >= rank:
            high = border - 1


@subkernel
def _fill_leaf(nodes: Nodes, node: int, start: int, end: int) -> None:
    first_row = NO_ROW
    for at in range(start, end):
        first_row = min(first_row, nodes.order[at])
    nodes.first_rows[node] = first_row
    for column in range(nodes.rows.shape[1]):
        low, high = np.inf, -np.inf
        for at in range(start, end):
            value = nodes.rows[nodes.order[at], column]
            low, high = min(low, value), max(high, value)
        nodes.lows[node, column], nodes.highs[node, column] = low, high


@kernel
def _grow(nodes: Nodes, root: int, n_levels: int, scratch: Float64s) -> None:
    """Split so many levels from `root` down, or until the leaves, which get their rows and boxes."""
    n_leaves = len(nodes.split_columns)
    for level in range(n_levels):
        height = simd.bit_length(n_leaves) - simd.bit_length(root) - level
        for node in range(root << level, (root + 1) << level):
            leaf = (node << height) - n_leaves
            start, end = nodes.leaf_starts[leaf], nodes.leaf_starts[leaf + (1 << height)]
            if height == 0:
                _fill_leaf(nodes, node, start, end)
                continue
            members, values = nodes.order[start:end], scratch[start:end]
            column = _most_varied_column(nodes.rows, members)
            for at in range(len(members)):
                values[at] = nodes.rows[members[at], column]
            middle = nodes.leaf_starts[leaf + (1 << height - 1)] - start
            _select(values, members, middle)
            nodes.split_columns[node], nodes.split_values[node] = column, values[middle]
        if height == 0:
            return


@kernel
def _descend(queries: Float64Matrix, split_columns: Int64s, split_values: Float64s, leaves: Int64s) -> None:
    for query in range(len(queries)):
        node = 1
        while node < len(split_columns):
            node = 2 * node + (queries[query, split_columns[node]] >= split_values[node])
        leaves[query] = node


@inline
def key_to_box(point: Any, lows: Any, highs: Any, metric: float) -> float:
    """Summed as `key_between` sums, so that not even rounding puts it above the key of a row inside."""
    due = resting = simd.splat(0.0, LANES)
    for column in range(0, len(lows), LANES):
        cells = simd.load_rest(point, column, LANES)
        gaps = max(max(simd.load(lows, column, LANES) - cells, cells - simd.load(highs, column, LANES)), 0.0)
        due, resting = resting, due + term(gaps, metric)
    key = simd.total(due + resting)
    return key * (1 - rounding_of(len(point))) if metric == COSINE else key
