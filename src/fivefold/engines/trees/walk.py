"""Prediction by walking from the root: for deep trees and for few rows.

A walk is a chain of dependent loads with a branch that cannot be predicted. So many walks take a step in turn, with no
branch: many rows in one tree, or one row in many trees. Between steps, those that have ended are set aside.
"""

import numpy as np

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import bitmask, load, store_chosen, where
from fivefold.core.spans import Float64Matrix, Float64s, FloatMatrix, Int32Matrix, Int32s, on_stack
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_RIGHT, Nodes

_WALKS = 256
_ROOM = _WALKS + 8


@inline
def _is_in_set(nodes: Nodes, number: int, value: float) -> bool:
    first = nodes.set_starts[number]
    length = nodes.set_starts[number + 1] - first
    while length > 1:
        half = length >> 1
        first = where(nodes.set_levels[first + half] <= value, first + half, first)
        length -= half
    return nodes.set_levels[first] == value


@subkernel
def _walk(X: FloatMatrix, nodes: Nodes, first_row: int, n_rows: int, roots: Int32s, reached: Int32s) -> None:
    """Write the leaf of row `first_row + i` in tree t to `reached[t * n_rows + i]`."""
    rows, walks, at, features = (
        on_stack(_ROOM, np.int32),
        on_stack(_ROOM, np.int32),
        on_stack(_ROOM, np.int32),
        on_stack(_ROOM, np.int32),
    )
    ended, ended_at, n_walking, n_ended = on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32), n_rows * len(roots), 0
    for tree in range(len(roots)):
        for index in range(n_rows):
            walk = tree * n_rows + index
            rows[walk], walks[walk], at[walk], features[walk] = index, walk, roots[tree], nodes.feature[roots[tree]]
    while n_walking:
        n_before, n_walking = n_walking, 0
        for first in range(0, n_before, 8):
            own_walks, own_nodes, own_features = load(walks, first, 8), load(at, first, 8), load(features, first, 8)
            in_use = (1 << min(8, n_before - first)) - 1
            going_on = bitmask(own_features != LEAF) & in_use
            store_chosen(ended, n_ended, own_walks, in_use - going_on)
            n_ended = store_chosen(ended_at, n_ended, own_nodes, in_use - going_on)
            store_chosen(walks, n_walking, own_walks, going_on)
            store_chosen(at, n_walking, own_nodes, going_on)
            n_walking = store_chosen(features, n_walking, own_features, going_on)
        for index in range(n_walking):
            node, value = at[index], X[first_row + rows[walks[index]], features[index]]
            threshold, rule = nodes.threshold[node], nodes.rule[node]
            if rule == CATEGORY_SET:
                goes_right = not _is_in_set(nodes, int(threshold), value)
            elif value != value:
                goes_right = rule == MISSING_RIGHT
            else:
                goes_right = value > threshold
            child = nodes.left[node] + goes_right
            at[index], features[index] = child, nodes.feature[child]
    for index in range(n_ended):
        reached[ended[index]] = ended_at[index]


@kernel
def add_by_walking(
    X: FloatMatrix, nodes: Nodes, values: Float64Matrix, baseline: Float64s, sums: Float64Matrix
) -> None:
    """Set each row of `sums` to the baseline plus its leaves' values. Trees take the columns of `sums` in turn."""
    reached, width = on_stack(_WALKS, np.int32), values.shape[1]
    for row in range(len(X)):
        for column in range(len(baseline)):
            sums[row, column] = baseline[column]
    trees_at_once = max(1, _WALKS // max(len(X), 1))
    for first_tree in range(0, len(nodes.roots), trees_at_once):
        roots = nodes.roots[first_tree : min(first_tree + trees_at_once, len(nodes.roots))]
        for first_row in range(0, len(X), _WALKS):
            n_rows, column = min(_WALKS, len(X) - first_row), first_tree * width % len(baseline)
            _walk(X, nodes, first_row, n_rows, roots, reached)
            for tree in range(len(roots)):
                for index in range(n_rows):
                    leaf, row_sums = values[nodes.left[reached[tree * n_rows + index]]], sums[first_row + index]
                    row_sums[column] += leaf[0]
                    for output in range(1, width):
                        row_sums[column + output] += leaf[output]
                column = 0 if column + width == len(baseline) else column + width


@kernel
def find_leaves(X: FloatMatrix, nodes: Nodes, leaves: Int32Matrix) -> None:
    """Write the leaf that each row reaches in each tree, counted from the tree's root."""
    reached = on_stack(_WALKS, np.int32)
    for tree in range(len(nodes.roots)):
        for first_row in range(0, len(X), _WALKS):
            n_rows = min(_WALKS, len(X) - first_row)
            _walk(X, nodes, first_row, n_rows, nodes.roots[tree : tree + 1], reached)
            for index in range(n_rows):
                leaves[first_row + index, tree] = reached[index] - nodes.roots[tree]
