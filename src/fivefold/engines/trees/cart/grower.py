"""The CART grower as Python sees it: its memory, and large trees grown a branch at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.core.spans import aligned_empty, aligned_zeros
from fivefold.core.threads import parallel_map
from fivefold.engines.trees.cart.cuts import MAX_HISTOGRAM_CODES
from fivefold.engines.trees.cart.grow import (
    LEFT,
    LISTED,
    MIDDLE,
    NODE_WIDTH,
    OUT_OF_ROOM,
    SEED,
    START,
    STOP,
    grow_branch,
)
from fivefold.engines.trees.cart.problem import ABSOLUTE, Limits, Problem, Scratch

_CELLS_A_BRANCH = 2**18  # rows times features drawn: some hundredths of a second of work


class Branch(NamedTuple):
    nodes: NDArray[np.int64]
    listed: NDArray[np.int32]


def grow_tree(problem: Problem, limits: Limits, rows: NDArray[np.int32], seed: int, n_threads: int = 1) -> Branch:
    """Grow a tree on `rows`, which are reordered so that each node's stand together.

    Large nodes are split one at a time, which lets threads share the work, and Ctrl-C or the deadline stop it.
    """
    if problem.criterion == ABSOLUTE:
        rows[:] = rows[np.argsort(problem.targets[rows, 0], kind="stable")]
    root = np.zeros(NODE_WIDTH, np.int64)
    root[STOP], root[SEED] = len(rows), seed

    def is_large(node: NDArray[np.int64]) -> bool:
        n_rows = node[STOP] - node[START]
        return not limits.max_leaves and n_rows > max(_CELLS_A_BRANCH // limits.features_a_node, 256)

    if not is_large(root):
        return _grow(problem, limits, rows, root, one_split=False)

    def grow(node: NDArray[np.int64]) -> Branch:
        own_limits = limits._replace(max_depth=0) if node is not root and deadline.expired() else limits
        return _grow(problem, own_limits, rows, node, is_large(node))

    tables, lists, n_nodes, n_listed = [root[None]], [], 1, 0
    large: list[NDArray[np.int64]] = [root]  # views into the tables, which the branches' roots then overwrite
    small: list[NDArray[np.int64]] = []  # these wait for the last wave
    while large or small:
        wave, is_last = sorted(large or small, key=lambda node: node[START] - node[STOP]), not large
        large, small = [], [] if is_last else small
        for node, (table, listed) in zip(wave, parallel_map(grow, wave, n_threads), strict=True):
            searched = table if is_last else table[:1]
            searched[:, LEFT] += (searched[:, LEFT] > 0) * (n_nodes - 1)
            searched[:, LISTED] += n_listed
            node[:] = table[0]
            tables.append(table[1:])
            lists.append(listed)
            n_nodes, n_listed = n_nodes + len(table) - 1, n_listed + len(listed)
            for child in () if is_last else table[1:]:
                (large if is_large(child) else small).append(child)
    return Branch(np.concatenate(tables), np.concatenate(lists))


def _grow(
    problem: Problem, limits: Limits, rows: NDArray[np.int32], root: NDArray[np.int64], one_split: bool
) -> Branch:
    own = slice(root[START], root[STOP])
    n_rows = int(own.stop - own.start)
    scratch = _scratch(problem, n_rows)
    max_leaves = min(
        2 if one_split else limits.max_leaves or n_rows, n_rows // limits.min_rows, 1 << min(limits.max_depth, 31)
    )
    nodes, waiting = np.empty((2 * max_leaves + 1, NODE_WIDTH), np.int64), np.empty((max_leaves + 1, 2))
    nodes[0, :MIDDLE] = root[:MIDDLE]
    room, rows_before = 2 * n_rows + len(scratch.levels), rows[own].copy()
    while True:
        listed = np.empty(room, np.int32)
        n_nodes, n_listed = grow_branch(problem, scratch, limits, rows, nodes, listed, waiting, one_split)
        if n_listed != OUT_OF_ROOM:
            return Branch(nodes[:n_nodes], listed[:n_listed])
        room, rows[own] = 4 * room, rows_before


def _scratch(problem: Problem, n_rows: int) -> Scratch:
    binned = problem.binned
    n_levels = int(np.diff(binned.offsets).max(where=binned.categorical != 0, initial=0))
    n_codes, n_absolute = max(n_levels, MAX_HISTOGRAM_CODES), n_rows + 1 if problem.criterion == ABSOLUTE else 0
    n_codes = max(n_codes, 1 + min(n_rows, np.diff(binned.rare.column_starts).max(initial=0)))
    return Scratch(
        entries=aligned_empty(4 * n_rows if problem.width == 4 else 0, np.float64),
        histogram=aligned_zeros(n_codes * problem.width, np.float64),
        packed=np.empty(n_rows * problem.on_bins, np.int64),
        packed_histogram=aligned_zeros(MAX_HISTOGRAM_CODES, np.int64),
        marks=np.zeros(max(n_codes + 64, binned.rare.n_rows), np.uint8),
        places=np.empty(binned.rare.n_rows, np.int32),
        is_present=np.zeros(len(binned.rare.column_starts), np.uint8),
        keys=np.empty(2 * n_rows + 1, np.int64),
        spare_keys=np.empty(n_rows, np.int64),
        spare_rows=np.empty(n_rows + 8, np.int32),
        total=np.empty(problem.width),
        left=np.empty(problem.width),
        features=np.arange(len(binned.starts)),
        levels=np.empty(min(n_levels, n_rows), np.int64),
        ranks=np.empty(n_levels, np.int32),
        partial_sums=np.empty(2 * n_absolute),
        losses=np.empty(n_absolute),
    )
