"""Search in a k-d tree: the nearest box first, and none that is farther than the rows already found.

A step goes down three levels, and measures eight boxes in one vector. A leaf's rows are screened in float32, from the
corner of their box and in units of its width, which keeps their digits wherever the box is. Both allow for their own
rounding, and the rows that are left are measured exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.simd import view
from fivefold.core.spans import Float32Matrix, Float64Matrix, Float64s, aligned_empty, aligned_zeros, on_stack
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.spatial.distances import MANHATTAN, UNDERFLOW, key_between, rounding_of, term
from fivefold.engines.spatial.found import Found, offer, precedes
from fivefold.engines.spatial.kd_tree import DEEPEST, KDTree, Nodes, key_to_box

_LEAF = 64  # the most rows of one
_MOST_WAITING = 3 * DEEPEST
_LEAVES_OF_A_CALL = 1024
_TAKEN = 2**31 - 1


class Screens(NamedTuple):
    boxes: Float64Matrix  # row i is of nodes 8i to 8i + 7: for each column, their lows and then their highs
    tiles: Float32Matrix  # a row for each leaf: its cells, column after column
    scales: Float64s  # of each leaf


class TreeSearch(KDTree):
    def __init__(self, rows: Any, metric: float, n_threads: int) -> None:
        super().__init__(rows, _LEAF, n_threads)
        nodes, n_leaves, width = self.nodes, len(self.nodes.split_columns), rows.shape[1]
        self._metric, self.queries_of_a_block = metric, int(np.clip(2**31 // rows.size, 8, 1024))
        boxes = aligned_zeros((-(-n_leaves // 4), width, 2, 8), np.float64)
        for side, ends in enumerate((nodes.lows, nodes.highs)):
            by_eights = ends[:, :width].reshape(len(boxes), -1, width).transpose(0, 2, 1)
            boxes[:, :, side, : by_eights.shape[2]] = by_eights
        tiles = aligned_empty((n_leaves, width * _LEAF), np.float32)
        self._screens = screens = Screens(boxes.reshape(len(boxes), -1), tiles, np.empty(n_leaves))
        parts = blocks(n_leaves, _LEAVES_OF_A_CALL)
        parallel_map(lambda part: _fill_tiles(nodes, part.start, part.stop, screens), parts, n_threads)

    def search(self, queries: Any, found: Found) -> None:
        _search(self.nodes, self._screens, queries, self._metric, found)


@kernel
def _fill_tiles(nodes: Nodes, first: int, stop: int, screens: Screens) -> None:
    for leaf in range(first, stop):
        lows, highs, width = nodes.lows[len(screens.tiles) + leaf], nodes.highs[len(screens.tiles) + leaf], 1e-150
        for column in range(len(lows)):
            width = max(width, highs[column] - lows[column])
        screens.scales[leaf], members = 1 / width, nodes.order[nodes.leaf_starts[leaf] : nodes.leaf_starts[leaf + 1]]
        simd.clear(screens.tiles[leaf])
        for place in range(len(members)):
            row = nodes.rows[members[place]]
            for column in range(len(row)):
                screens.tiles[leaf, column * _LEAF + place] = (row[column] - lows[column]) * screens.scales[leaf]


@inline
def _rough_limit(limit: float, scale: float, width: int, metric: float) -> int:
    """The bits of a float32 that no row within the limit exceeds in `_search_leaf`."""
    rounding = (width + 8) * 2.0**-23
    reach = (limit if metric == MANHATTAN else math.sqrt(limit + UNDERFLOW)) * scale * (1 + rounding) + rounding
    return simd.lane(view(simd.splat(np.float32(term(reach, metric)), 1), np.int32), 0) | (_LEAF - 1)


@inline
def _search_leaf(
    nodes: Nodes, screens: Screens, leaf: int, places: Any, point: Any, metric: float, found: Found, query: int
) -> None:
    """Nearest first, so that few are offered. Each rough key carries its row's place in its lowest bits."""
    lows, scale, start = nodes.lows[len(screens.tiles) + leaf], screens.scales[leaf], nodes.leaf_starts[leaf]
    sums = simd.splat(np.float32(0), _LEAF)
    for column in range(len(point)):
        gaps = simd.load(screens.tiles[leaf], column * _LEAF, _LEAF) - (point[column] - lows[column]) * scale
        sums = sums + term(gaps, metric) if metric == MANHATTAN else simd.multiply_add(gaps, gaps, sums)
    for place in range(0, _LEAF, 8):
        simd.prefetch(nodes.order, start + place)
    own_places = simd.load(places, 0, _LEAF)
    keys = (view(sums, np.int32) & -_LEAF) | own_places
    keys = simd.where(own_places < nodes.leaf_starts[leaf + 1] - start, keys, _TAKEN)
    least = simd.smallest(keys)
    while least <= _rough_limit(found.limits[query], scale, len(point), metric):
        row = nodes.order[start + (least & (_LEAF - 1))]
        keys = simd.where(keys == least, _TAKEN, keys)
        least = simd.smallest(keys)
        simd.prefetch(nodes.rows[nodes.order[min(start + (least & (_LEAF - 1)), len(nodes.order) - 1)]], 0)
        offer(found, query, key_between(point, nodes.rows[row], metric), row)


@inline
def _keys_to_boxes(boxes: Any, point: Any, metric: float) -> Any:
    keys = simd.splat(0.0, 8)
    for column in range(len(point)):
        below, above = (
            simd.load(boxes, 16 * column, 8) - point[column],
            point[column] - simd.load(boxes, 16 * column + 8, 8),
        )
        keys += term(max(max(below, above), 0.0), metric)
    return keys


@inline
def _may_hold_wanted(nodes: Nodes, node: int, key: float, point: Any, metric: float, found: Found, query: int) -> bool:
    """Where the rough key leaves it open, the exact one and the rows' numbers spare a visit to every duplicate."""
    limit, rounding = found.limits[query], rounding_of(len(point))
    if key < limit * (1 - rounding) or key > limit * (1 + 2 * rounding) + UNDERFLOW:
        return key < limit
    key = key_to_box(point, nodes.lows[node], nodes.highs[node], metric)
    return precedes(key, nodes.first_rows[node], limit, found.last_rows[query])


@kernel
def _search(nodes: Nodes, screens: Screens, queries: Float64Matrix, metric: float, found: Found) -> None:
    """Node 0 stands above the root, and leads to the level from which steps of three end at the leaves."""
    n_leaves, places, eight = len(screens.tiles), on_stack(_LEAF, np.int32), on_stack(8, np.float64)
    waiting, waiting_keys = on_stack(_MOST_WAITING, np.int64), on_stack(_MOST_WAITING, np.float64)
    n_first, margin = 1 << (simd.bit_length(n_leaves) - 1) % 3, 1 + 2 * rounding_of(queries.shape[1])
    for place in range(_LEAF):
        places[place] = place
    for query in range(len(queries)):
        point, node, n_waiting = queries[query], 0, 0
        while node >= 0:
            if node >= n_leaves:
                _search_leaf(nodes, screens, node - n_leaves, places, point, metric, found, query)
            else:
                keys = _keys_to_boxes(screens.boxes[node], point, metric)
                near = simd.bitmask(keys <= found.limits[query] * margin + UNDERFLOW)
                left = near = near if node else near & ((1 << n_first) - 1 << n_first)
                simd.store(eight, 0, keys)
                while left:  # the farthest goes to the bottom of the stack, and of equals the last
                    lane, left = simd.lowest_one(left), left & (left - 1)
                    before = (simd.bitmask(keys > eight[lane]) & near) | (simd.bitmask(keys == eight[lane]) & left)
                    place = n_waiting + simd.count_ones(before)
                    waiting[place], waiting_keys[place] = 8 * node + lane, eight[lane]
                n_waiting += simd.count_ones(near)
            node = -1
            while node < 0 and n_waiting:
                n_waiting -= 1
                if _may_hold_wanted(nodes, waiting[n_waiting], waiting_keys[n_waiting], point, metric, found, query):
                    node = waiting[n_waiting]
