"""Growing isolation trees: each cut is at random, in a random column that varies among the node's rows.

Rows missing a number go to one side together, drawn by the sides' sizes. Categories are dealt to the sides at random,
and any that the node has not seen go with the missing ones, or else with the smaller side.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import random, simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import view
from fivefold.core.spans import Bytes, Float64s, FloatMatrix, Int32s, Int64s
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_LEFT, MISSING_RIGHT, Nodes


class Tree(NamedTuple):
    nodes: Nodes  # a leaf's `left` is not set
    sizes: NDArray[np.int64]  # of each node's rows
    depths: NDArray[np.int64]


class _Room(NamedTuple):
    starts: Int64s  # of each node's rows
    sizes: Int64s
    depths: Int64s
    cells: Float64s  # one column of a node's rows
    goes_left: Bytes


def grow(
    X: Any, rows: NDArray[np.int64], columns: NDArray[np.int32], categorical: NDArray[np.bool_], seed: int
) -> Tree:
    """`rows` and `columns` are overwritten."""
    deepest, most = math.ceil(math.log2(max(len(rows), 2))), 2 * len(rows)
    by_node: tuple[Any, Any, Any, Any] = (
        np.full(most, LEAF, np.int32),
        np.zeros(most),
        np.zeros(most, np.uint8),
        np.zeros(most, np.int32),
    )
    levels = np.empty(len(rows) * deepest * bool(categorical.any()))
    nodes = Nodes(np.zeros(1, np.int32), *by_node, np.zeros(most, np.int64), levels)
    starts, sizes, depths = np.zeros((3, most), np.int64)
    room = _Room(starts, sizes, depths, np.empty(len(rows)), np.empty(len(rows), np.uint8))
    n_nodes, n_sets = _grow(X, rows, columns, categorical.view(np.uint8), deepest, seed, room, nodes)
    set_starts = nodes.set_starts[: n_sets + 1]
    feature, threshold, rule, left = (array[:n_nodes] for array in by_node)
    kept = Nodes(nodes.roots, feature, threshold, rule, left, set_starts, levels[: set_starts[-1]])
    return Tree(kept, sizes[:n_nodes], depths[:n_nodes])


@inline
def _gather(X: Any, rows: Any, column: int, cells: Any) -> tuple[float, float, int]:
    """Returns the least and the greatest, and how many are missing."""
    low, high, n_missing = math.inf, -math.inf, 0
    for at in range(len(rows)):
        cell = cells[at] = X[rows[at], column]
        if cell == cell:
            low, high = min(low, cell), max(high, cell)
        else:
            n_missing += 1
    return low, high, n_missing


@subkernel
def _cut_number(cells: Float64s, low: float, high: float, seed: int, goes_left: Bytes) -> tuple[float, int]:
    """Returns the threshold and the rule."""
    share, bottom, top = random.uniform(seed, 0), max(low, -1e308), min(high, 1e308)
    threshold = (1 - share) * bottom + share * top
    threshold, n_left, n_present = threshold if low <= threshold < high else low, 0, 0
    for at in range(len(cells)):
        n_left, n_present = n_left + (cells[at] <= threshold), n_present + (cells[at] == cells[at])
    missing_left = low < high and random.below(seed, 1, n_present) < n_left
    for at in range(len(cells)):
        goes_left[at] = cells[at] <= threshold or (missing_left and cells[at] != cells[at])
    return threshold, MISSING_LEFT if missing_left else MISSING_RIGHT


@inline
def _bits_of(value: float) -> Any:
    return simd.lane(view(simd.splat(value + 0.0, 1), np.int64), 0)  # adding 0 makes -0 and 0 alike


@subkernel
def _cut_category(cells: Float64s, n_missing: int, seed: int, goes_left: Bytes, levels: Float64s) -> int:
    """Write the levels that go left, in order, and return how many they are."""
    n_left, attempt = 0, 0
    while n_left == 0 or n_left == len(cells):
        n_left, attempt, deal = 0, attempt + 1, random.draw(seed, attempt)
        for at in range(len(cells)):
            goes_left[at] = cells[at] == cells[at] and random.uniform(deal, _bits_of(cells[at])) < 0.5
            n_left += goes_left[at]
    turns, count = n_missing == 0 and 2 * n_left < len(cells), 0
    for at in range(len(cells)):
        goes_left[at] = goes_left[at] != turns
        if goes_left[at]:
            place = count
            while place and levels[place - 1] > cells[at]:
                place -= 1
            if not (place and levels[place - 1] == cells[at]):
                for later in range(count, place, -1):
                    levels[later] = levels[later - 1]
                levels[place], count = cells[at], count + 1
    return count


@kernel
def _grow(
    X: FloatMatrix,
    rows: Int64s,
    columns: Int32s,
    categorical: Bytes,
    deepest: int,
    seed: int,
    room: _Room,
    nodes: Nodes,
) -> tuple[int, int]:
    """Level by level. Returns how many nodes and category sets it wrote."""
    node, n_nodes, n_sets, room.sizes[0] = -1, 1, 0, len(rows)
    while (node := node + 1) < n_nodes:
        start, size, stream = room.starts[node], room.sizes[node], random.draw(seed, node)
        own, cells, column, low, high, n_missing = rows[start : start + size], room.cells[:size], LEAF, 0.0, 0.0, 0
        for place in range(len(columns) if size > 1 and room.depths[node] < deepest else 0):
            drawn = place + random.below(stream, 2 + place, len(columns) - place)
            columns[place], columns[drawn] = columns[drawn], columns[place]
            low, high, n_missing = _gather(X, own, columns[place], cells)
            if low < high or 0 < n_missing < size:
                column = columns[place]
                break
        if column == LEAF:
            continue
        if categorical[column]:
            first = nodes.set_starts[n_sets]
            count = _cut_category(cells, n_missing, random.draw(stream, 0), room.goes_left, nodes.set_levels[first:])
            nodes.threshold[node], nodes.rule[node], nodes.set_starts[n_sets + 1] = n_sets, CATEGORY_SET, first + count
            n_sets += 1
        else:
            nodes.threshold[node], nodes.rule[node] = _cut_number(cells, low, high, stream, room.goes_left)
        n_left = 0
        for at in range(size):
            row, goes_left = own[at], room.goes_left[at]
            own[at], own[n_left] = own[n_left if goes_left else at], row if goes_left else own[n_left]
            n_left += goes_left
        nodes.feature[node], nodes.left[node] = column, n_nodes
        room.starts[n_nodes], room.starts[n_nodes + 1] = start, start + n_left
        room.sizes[n_nodes], room.sizes[n_nodes + 1] = n_left, size - n_left
        room.depths[n_nodes] = room.depths[n_nodes + 1] = room.depths[node] + 1
        n_nodes += 2
    return n_nodes, n_sets
