"""Prediction with a row in each byte of a vector: for many rows and small trees.

Values are coded as bytes by the model's own thresholds. A tree's leaves are numbered from left to right, and each lane
holds the first leaf below the node where its row stands. Every test of the tree is then applied to all lanes, parents
first: the rows that stand at its node and go right skip the leaves of its left child. That is more tests than a walk
makes, but each serves 128 rows in a few cycles.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.simd import load, splat, store, view, where
from fivefold.core.spans import ByteMatrix, Bytes, Float64Matrix, Float64s, Int32Matrix, Int32s, on_stack
from fivefold.engines.trees.byte_codes import MAX_BYTE_CODE, ByteCoder, byte_coder, encode_bytes
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_RIGHT, Nodes, ranges

_LANES = 128
_MAX_LEAVES = 256
_COLUMN, _FIRST_LEVEL, _STOP_LEVEL = range(3)
_FIRST_LEAF, _SKIP, _SHIFT, _LIMIT = range(4)


class Tests(NamedTuple):
    """The trees' inner nodes in order. Tree t's begin at `starts[t]`, and its leaves at `starts[t] + t`."""

    starts: Int32s
    reads: Int32Matrix  # the coded column; and, for a category set, its range in `levels`
    operands: ByteMatrix
    levels: Bytes
    leaf_values: Float64s


class LanePlan(NamedTuple):
    coder: ByteCoder
    tests: Tests

    def sums(self, X: NDArray[np.floating], baseline: NDArray[np.float64]) -> NDArray[np.float64]:
        """What `add_by_walking` gives, bit for bit."""
        padded = (-(-len(X) // _LANES) | 1) * _LANES  # an odd multiple spreads the columns over the cache's sets
        codes = np.zeros((len(self.coder.features), padded), np.uint8)
        encode_bytes(X, self.coder, codes.ravel(), np.arange(len(codes)) * padded, 1)
        sums = np.repeat(baseline, padded).reshape(-1, padded)
        _add_trees(codes, self.tests, sums)
        return sums[:, : len(X)].T


def plan_lanes(nodes: Nodes, values: NDArray[np.float64]) -> LanePlan | None:
    """`None` if a tree's leaves or a feature's thresholds do not fit a byte, or if leaves hold several values."""
    sizes = np.diff(nodes.roots, append=len(nodes.feature))
    if values.shape[1] != 1 or sizes.max() >= 2 * _MAX_LEAVES:
        return None
    inner = np.flatnonzero(nodes.feature != LEAF)
    coded = _code_tests(nodes, inner)
    if coded is None:
        return None
    coder, reads, cuts, levels = coded
    first_leaf, n_leaves = np.zeros((2, len(nodes.feature)), np.int32)
    _number_leaves(nodes, first_leaf, n_leaves)
    # Code 0, a missing value, goes left. Taking 1 from every code wraps it round to 255, which goes right. Adding 128
    # makes the comparison a signed one, the only kind that AVX2 has.
    shift = 128 - (nodes.rule[inner] == MISSING_RIGHT)
    operands = np.column_stack([first_leaf[inner], n_leaves[nodes.left[inner]], shift, cuts + shift]).astype(np.uint8)
    leaves, leaves_a_tree = np.flatnonzero(nodes.feature == LEAF), sizes // 2 + 1
    leaf_values = np.empty(len(leaves))
    places = np.repeat(np.cumsum(leaves_a_tree) - leaves_a_tree, leaves_a_tree) + first_leaf[leaves]
    leaf_values[places] = values[nodes.left[leaves], 0]
    starts = np.append(0, np.cumsum(sizes // 2)).astype(np.int32)
    return LanePlan(coder, Tests(starts, reads, operands, levels, leaf_values))


def _code_tests(nodes: Nodes, inner: NDArray[np.intp]) -> tuple[ByteCoder, NDArray, NDArray, NDArray] | None:
    """The coder; and for each test what it reads, the highest code that goes left, and its categories' codes."""
    is_set, thresholds = nodes.rule[inner] == CATEGORY_SET, nodes.threshold[inner]
    columns, column_of_test = np.unique(2 * nodes.feature[inner].astype(np.int64) + is_set, return_inverse=True)
    set_sizes = np.zeros(len(inner), np.int64)
    set_sizes[is_set] = np.diff(nodes.set_starts)[thresholds[is_set].astype(np.intp)]
    level_stops = np.cumsum(set_sizes)
    cuts, levels, all_marks = np.zeros(len(inner), np.int64), np.zeros(set_sizes.sum(), np.uint8), []
    by_column = np.split(np.argsort(column_of_test), np.cumsum(np.bincount(column_of_test)))
    for column, tests in zip(columns, by_column, strict=False):
        if column % 2:
            wanted = nodes.set_levels[ranges(nodes.set_starts[thresholds[tests].astype(np.intp)], set_sizes[tests])]
            marks, codes = np.unique(wanted, return_inverse=True)
            levels[ranges(level_stops[tests] - set_sizes[tests], set_sizes[tests])] = codes + 1
            highest_code = len(marks)
        else:
            marks, codes = np.unique(thresholds[tests], return_inverse=True)
            cuts[tests] = codes + 1
            highest_code = int(np.count_nonzero(marks < np.inf)) + 1
        if highest_code > MAX_BYTE_CODE:
            return None
        all_marks.append(marks)
    reads = np.column_stack([column_of_test, level_stops - set_sizes, level_stops]).astype(np.int32)
    return byte_coder((columns // 2).tolist(), columns % 2 == 1, all_marks), reads, cuts, levels


@kernel
def _number_leaves(nodes: Nodes, first_leaf: Int32s, n_leaves: Int32s) -> None:
    """For each node, its number of leaves and the place of the first in its tree. `first_leaf` starts as zeros."""
    for node in range(len(nodes.feature) - 1, -1, -1):
        left = nodes.left[node]
        n_leaves[node] = 1 if nodes.feature[node] == LEAF else n_leaves[left] + n_leaves[left + 1]
    for node in range(len(nodes.feature)):
        if nodes.feature[node] != LEAF:
            left = nodes.left[node]
            first_leaf[left], first_leaf[left + 1] = first_leaf[node], first_leaf[node] + n_leaves[left]


@kernel
def _add_trees(codes: ByteMatrix, tests: Tests, sums: Float64Matrix) -> None:
    """Add each tree to the next row of `sums`, in turn. Both matrices have a column for each row of data."""
    reached, none = on_stack(_LANES, np.uint8), splat(np.uint8(0), _LANES)
    for first in range(0, codes.shape[1], _LANES):
        output = 0
        for tree in range(len(tests.starts) - 1):
            leaf = none
            for test in range(tests.starts[tree], tests.starts[tree + 1]):
                reads, operands = tests.reads[test], tests.operands[test]
                code = load(codes[reads[_COLUMN]], first, _LANES)
                skip = where(leaf == operands[_FIRST_LEAF], operands[_SKIP], none)
                if reads[_FIRST_LEVEL] == reads[_STOP_LEVEL]:
                    leaf += where(view(code + operands[_SHIFT], np.int8) > np.int8(operands[_LIMIT]), skip, none)
                else:
                    for level in range(reads[_FIRST_LEVEL], reads[_STOP_LEVEL]):
                        skip = where(code == tests.levels[level], none, skip)
                    leaf += skip
            store(reached, 0, leaf)
            values, row_sums = tests.leaf_values[tests.starts[tree] + tree :], sums[output][first:]
            for row in range(_LANES):
                row_sums[row] += values[reached[row]]
            output = 0 if output + 1 == len(sums) else output + 1
