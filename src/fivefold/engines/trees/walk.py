"""Prediction by walking from the root: for deep trees and for few rows.

A walk is a chain of dependent loads with a branch that cannot be predicted. So many walks take a step in turn, with no
branch: over many rows of one tree, or many trees of one row.
"""

import numpy as np

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import where
from fivefold.core.spans import Float64Matrix, Float64s, FloatMatrix, Int32Matrix, Int32s, on_stack
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_RIGHT, Nodes

_WALKS = 256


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
    walks, rows, n_walking = on_stack(_WALKS, np.int32), on_stack(_WALKS, np.int64), 0
    for tree in range(len(roots)):
        for index in range(n_rows):
            walk = tree * n_rows + index
            reached[walk], rows[walk], walks[n_walking] = roots[tree], first_row + index, walk
            n_walking += nodes.feature[roots[tree]] != LEAF
    while n_walking:
        n_stepping, n_walking = n_walking, 0
        for index in range(n_stepping):
            walk = walks[index]
            node = reached[walk]
            value, threshold, rule = X[rows[walk], nodes.feature[node]], nodes.threshold[node], nodes.rule[node]
            if rule == CATEGORY_SET:
                goes_right = not _is_in_set(nodes, int(threshold), value)
            else:
                goes_right = (value > threshold) | ((value != value) & (rule == MISSING_RIGHT))
            child = nodes.left[node] + goes_right
            reached[walk], walks[n_walking] = child, walk
            n_walking += nodes.feature[child] != LEAF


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
