"""Exact Shapley values of a sum of trees: TreeSHAP (Lundberg et al., 2020), by quadrature.

A player is one feature or several. At a test of a player that is known, a row goes its own way; at any other it goes
both ways, in the shares of the training data. Let F be the tree's mean value when each player is known with chance t.
A player's Shapley value is the integral, over t from 0 to 1, of F's derivative in its own chance (Owen, 1972). With D
players on a path that is a polynomial of a degree below D, which D / 2 Gauss-Legendre points integrate exactly.

Take a node that sends the share r of the data left. The player's earlier tests on the path let the share p through.

    swing = (1 if the row goes left, else 0) - r;  or 0 if the row failed those earlier tests
    known = t / (t + (1 - t) p)                    the chance that the player is known, given that they were passed
    left  = r + known * swing                      the chance of going left

The node adds swing * p / (t + (1 - t) p)² * reach * (mean on the left - mean on the right) to the derivative. `reach`
is multiplied down the tree and the means are mixed up it, so a tree costs nodes * D / 2 steps a row, against the
paper's leaves * D². Nothing is divided by a share, so a branch that no data took needs no care. Each lane is a row.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import clear, load, multiply_add, splat, store, where
from fivefold.core.spans import Bytes, Float64Matrix, Float64s, Int32s, Int64s, aligned_zeros
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, MISSING_RIGHT, Nodes

_LANES = 32
_POINTS = 8  # in one pass over a tree, so that memory grows only with its depth
_STEPS_A_BLOCK = 2**24
_MOST_ROWS_A_BLOCK = 2048


class _Plan(NamedTuple):
    """A node's work is kept in a slot: 0 for the root, and 2 d - 1 or 2 d for a left or right child at depth d."""

    players: Int32s  # for each feature
    slot: Int32s  # for each node
    earlier: Int32s  # for each test, the slot below the same player's last test on the path; or 0
    left_share: Float64s
    spreads: Bytes
    n_scores: int


class _Quadrature(NamedTuple):
    starts: Int64s  # of each tree's points
    counts: Int64s
    points: Float64s
    weights: Float64s


class _Room(NamedTuple):
    """One thread's scratch space. A row of a matrix has a lane for each row of data."""

    waiting: Int32s
    cells: Float64Matrix  # by feature
    totals: Float64Matrix  # by player and score
    passed: Float64Matrix  # by slot: 1 if the row passed all tests of the player that was tested last
    share: Float64s  # by slot: of the data that passed them
    swing: Float64Matrix  # by slot
    known: Float64s  # by slot and point
    gain: Float64s  # by slot and point
    reach: Float64Matrix  # by slot and point
    mean: Float64Matrix  # by slot, output and point


class TreeShap:
    """For a row, `expected` plus the sum of its values over the players is the ensemble's `scores`.

    `spreads` marks tests at which a missing value goes both ways, as in C4.5, and so at all later tests of its feature.
    Their rule must send it to a leaf, and each player must be a single feature.
    """

    def __init__(
        self,
        trees: TreeEnsemble,
        players: NDArray[np.integer],
        n_players: int,
        spreads: NDArray[np.bool_] | None = None,
    ) -> None:
        self._trees, self._n_players, n_nodes = trees, n_players, len(trees.feature)
        slot, earlier, parent, n_met = (np.zeros(n_nodes, np.int32) for _ in range(4))
        flags = np.zeros(n_nodes, np.uint8) if spreads is None else spreads.view(np.uint8)
        self._plan = _Plan(players.astype(np.int32), slot, earlier, np.empty(n_nodes), flags, len(trees.baseline))
        self.expected = trees.baseline.copy()
        _survey(trees.nodes, trees.cover, trees.values, self._plan, parent, n_met, np.empty(n_nodes), self.expected)
        counts = (np.maximum.reduceat(n_met, trees.roots).astype(np.int64) + 1) // 2
        sizes, rule_of_tree = np.unique(counts, return_inverse=True)
        points, weights = np.hstack([_gauss_legendre(size) for size in sizes.tolist()])
        self._quadrature = _Quadrature((np.cumsum(sizes) - sizes)[rule_of_tree], counts, points, weights)
        self._n_slots = int(slot.max()) + 1
        self.steps = int(np.diff(trees.roots, append=n_nodes) // 2 @ counts) * (1 + trees.values.shape[1])  # a row

    def values(self, X: NDArray[np.floating], n_threads: int = 1) -> NDArray[np.float64]:
        """(rows, players, scores)."""
        trees = self._trees
        trees._require_width(X)
        result = np.empty((len(X), self._n_players * len(trees.baseline)))

        def fill(rows: slice) -> None:
            cells, room = np.ascontiguousarray(X[rows], np.float64), self._room(result.shape[1])
            _shapley_values(cells, trees.nodes, trees.values, self._plan, self._quadrature, room, result[rows])

        size = min(_STEPS_A_BLOCK // (1 + self.steps), _MOST_ROWS_A_BLOCK, len(X) // n_threads)
        parallel_map(fill, blocks(len(X), max(1, -(-size // _LANES)) * _LANES), n_threads)
        return result.reshape(len(X), self._n_players, len(trees.baseline))

    def _room(self, n_totals: int) -> _Room:
        def lanes(count: int) -> NDArray[np.float64]:
            return aligned_zeros((count, _LANES), np.float64)

        slots, trees = self._n_slots, self._trees
        points = slots * min(_POINTS, int(self._quadrature.counts.max()))
        by_slot = lanes(slots), np.empty(slots), lanes(slots)
        by_point = np.empty(points), np.empty(points), lanes(points), lanes(points * trees.values.shape[1])
        return _Room(np.empty(slots + 2, np.int32), lanes(trees.n_features), lanes(n_totals), *by_slot, *by_point)


@cache
def _gauss_legendre(count: int) -> NDArray[np.float64]:
    """The points and the weights, on [0, 1]."""
    points, weights = np.polynomial.legendre.leggauss(count) if count else np.empty((2, 0))
    return np.array([(points + 1) / 2, weights / 2])


@kernel
def _survey(
    nodes: Nodes,
    cover: Float64s,
    values: Float64Matrix,
    plan: _Plan,
    parent: Int32s,
    n_met: Int32s,
    reach: Float64s,
    expected: Float64s,
) -> None:
    """Fill in the plan, count the players met above each node, and add each tree's mean to `expected`."""
    for tree in range(len(nodes.roots)):
        root, first_score = nodes.roots[tree], tree * values.shape[1] % len(expected)
        reach[root] = 1.0
        for node in range(root, nodes.roots[tree + 1] if tree + 1 < len(nodes.roots) else len(nodes.feature)):
            left = nodes.left[node]
            if nodes.feature[node] == LEAF:
                for output in range(values.shape[1]):
                    expected[first_score + output] += reach[node] * values[left, output]
                continue
            player, below = plan.players[nodes.feature[node]], node
            while below != root and plan.players[nodes.feature[parent[below]]] != player:
                below = parent[below]
            share = cover[left] / (cover[left] + cover[left + 1])
            share = share if 0 <= share <= 1 else 0.5  # no data came this way
            plan.earlier[node], plan.left_share[node] = plan.slot[below], share
            reach[left], reach[left + 1] = reach[node] * share, reach[node] * (1 - share)
            for side in range(2):
                parent[left + side], n_met[left + side] = node, n_met[node] + (below == root)
                plan.slot[left + side] = _left_slot(plan.slot[node]) + side


@inline
def _left_slot(slot: int) -> int:
    return (slot + 1) | 1


@inline
def _lanes(matrix: Any, index: int) -> Any:
    return load(matrix[index], 0, _LANES)


@inline
def _going_left(nodes: Nodes, node: int, cells: Any, passed: Any) -> Any:
    """`passed` in the lanes that go left, and 0 in the others."""
    threshold, none = nodes.threshold[node], splat(0.0, _LANES)
    if nodes.rule[node] == MISSING_RIGHT:
        return where(cells <= threshold, passed, none)
    if nodes.rule[node] != CATEGORY_SET:
        return where(cells > threshold, none, passed)
    going = none
    for level in range(nodes.set_starts[int(threshold)], nodes.set_starts[int(threshold) + 1]):
        going = where(cells == nodes.set_levels[level], passed, going)
    return going


@subkernel
def _go_down(nodes: Nodes, node: int, plan: _Plan, points: Float64s, weights: Float64s, room: _Room) -> None:
    """Apply a node's test, and share its reach between its children."""
    slot, earlier, r, n = plan.slot[node], plan.earlier[node], plan.left_share[node], len(points)
    left, passed, p = _left_slot(slot), _lanes(room.passed, earlier), room.share[earlier]
    cells = _lanes(room.cells, nodes.feature[node])
    going = _going_left(nodes, node, cells, passed)
    swing = going - passed * r
    if plan.spreads[node]:  # knowing that the value is missing changes nothing
        swing = where(cells == cells, swing, splat(0.0, _LANES))
    store(room.swing[slot], 0, swing)
    store(room.passed[left], 0, going)
    store(room.passed[left + 1], 0, passed - going)
    room.share[left], room.share[left + 1] = p * r, p * (1 - r)
    for point in range(n):
        t, at = points[point], slot * n + point
        inverse = 1 / (t + (1 - t) * p)
        room.known[at], room.gain[at] = t * inverse, weights[point] * p * inverse * inverse
        reach = _lanes(room.reach, at)
        reach_left = reach * multiply_add(swing, t * inverse, r)
        store(room.reach[left * n + point], 0, reach_left)
        store(room.reach[(left + 1) * n + point], 0, reach - reach_left)


@subkernel
def _go_up(nodes: Nodes, values: Float64Matrix, node: int, first_score: int, plan: _Plan, n: int, room: _Room) -> None:
    """Mix the means of a node's children at the `n` points, and add their difference to its player's totals."""
    slot, child, r, width = plan.slot[node], nodes.left[node], plan.left_share[node], values.shape[1]
    left_ends, right_ends = nodes.feature[child] == LEAF, nodes.feature[child + 1] == LEAF
    swing, first_total = _lanes(room.swing, slot), plan.players[nodes.feature[node]] * plan.n_scores + first_score
    for output in range(width):
        own, below, integral = (slot * width + output) * n, (_left_slot(slot) * width + output) * n, splat(0.0, _LANES)
        left_value = values[nodes.left[child], output] if left_ends else 0.0
        right_value = values[nodes.left[child + 1], output] if right_ends else 0.0
        for point in range(n):
            left = splat(left_value, _LANES) if left_ends else _lanes(room.mean, below + point)
            right = splat(right_value, _LANES) if right_ends else _lanes(room.mean, below + width * n + point)
            at, gap = slot * n + point, left - right
            store(room.mean[own + point], 0, multiply_add(multiply_add(swing, room.known[at], r), gap, right))
            integral = multiply_add(_lanes(room.reach, at) * room.gain[at], gap, integral)
        total = first_total + output
        store(room.totals[total], 0, multiply_add(swing, integral, _lanes(room.totals, total)))


@subkernel
def _add_tree(
    nodes: Nodes, values: Float64Matrix, tree: int, plan: _Plan, points: Float64s, weights: Float64s, room: _Room
) -> None:
    """Add these points' part of the integrals. A node waits as its complement while its children are visited."""
    for point in range(len(points)):
        store(room.reach[point], 0, splat(1.0, _LANES))
    room.waiting[0], n_waiting, first_score = nodes.roots[tree], 1, tree * values.shape[1] % plan.n_scores
    while n_waiting:
        node = room.waiting[n_waiting - 1]
        if node < 0:
            _go_up(nodes, values, ~node, first_score, plan, len(points), room)
            n_waiting -= 1
        else:
            _go_down(nodes, node, plan, points, weights, room)
            room.waiting[n_waiting - 1] = ~node
            for side in range(2):
                room.waiting[n_waiting] = child = nodes.left[node] + side
                n_waiting += nodes.feature[child] != LEAF


@kernel
def _shapley_values(
    X: Float64Matrix,
    nodes: Nodes,
    values: Float64Matrix,
    plan: _Plan,
    rule: _Quadrature,
    room: _Room,
    result: Float64Matrix,
) -> None:
    """Write each row's values to `result`, by player and then score."""
    room.share[0] = 1.0
    store(room.passed[0], 0, splat(1.0, _LANES))
    for first_row in range(0, len(X), _LANES):
        n_rows = min(_LANES, len(X) - first_row)
        for feature in range(X.shape[1]):
            for row in range(n_rows):
                room.cells[feature, row] = X[first_row + row, feature]
        for total in range(len(room.totals)):
            clear(room.totals[total])
        for tree in range(len(nodes.roots)):
            stop = rule.starts[tree] + rule.counts[tree]
            for first in range(rule.starts[tree], stop, _POINTS):
                points = rule.points[first : min(first + _POINTS, stop)]
                _add_tree(nodes, values, tree, plan, points, rule.weights[first:], room)
        for row in range(n_rows):
            for total in range(len(room.totals)):
                result[first_row + row, total] = room.totals[total, row]
