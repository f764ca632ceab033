"""log Σ weight · K(‖query − row‖ / bandwidth), over the rows of a k-d tree.

A query visits the nearer child first. It skips a box that is out of the kernel's reach, or so far that all such boxes
together could not change the sum's last digit. The two kernels that reach everywhere are summed relative to the largest
term so far, so the logarithm is exact where the sum itself would underflow.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64Matrix, Float64s, on_stack
from fivefold.engines.spatial.distances import EUCLIDEAN
from fivefold.engines.spatial.kd_tree import DEEPEST, Nodes, key_to_box
from fivefold.learners.density.shapes import COSINE, EXPONENTIAL, GAUSSIAN, TOPHAT

LANES = 16
MOST_ROWS_OF_A_LEAF = 256

_ROOM_OF_A_LEAF = MOST_ROWS_OF_A_LEAF + LANES
_LEAST_EXPONENT = -300.0  # keeps the terms clear of denormal numbers, which are slow
_EDGE = 1 - 2.0**-46  # a row at the edge of a kernel's reach, but for rounding, is outside


class Bumps(NamedTuple):
    kind: int
    bandwidth: float
    columns: Float64Matrix  # the rows in the tree's order, transposed, with room for a vector to overrun
    weights: Float64s  # likewise; logarithms for the kernels that reach everywhere
    cutoff: float  # the log of a kernel's value, below that of the sum so far, from which it may be left out
    least_square: float  # rows nearer than this do not count: above 0 to leave a row and its duplicates out


@inline
def _squares(bumps: Bumps, start: int, point: Any) -> Any:
    """In bandwidths."""
    total = simd.splat(0.0, LANES)
    for column in range(len(point)):
        gaps = simd.load(bumps.columns[column], start, LANES) - point[column]
        total = simd.multiply_add(gaps, gaps, total)
    return total * (1 / (bumps.bandwidth * bumps.bandwidth))


@inline
def _within_reach(kind: int, squares: Any) -> Any:
    values = simd.splat(1.0, LANES)
    if kind < TOPHAT:
        values = 1.0 - simd.square_root(squares)
    if kind == COSINE:  # as sin(π (1 − r) / 2), which keeps its digits at the edge
        angle, values = values * (math.pi / 2), simd.splat(1.0, LANES)
        for step in range(20, 0, -2):
            values = 1.0 - values * (angle * angle) * (1 / (step * (step + 1)))
        values = values * angle
    for _ in range(kind - TOPHAT):
        values = values * (1.0 - squares)
    return values


@inline
def _add_within_reach(first: int, stop: int, point: Any, bumps: Bumps) -> float:
    lanes, total = on_stack(LANES, np.float64), simd.splat(0.0, LANES)
    for lane in range(LANES):
        lanes[lane] = lane
    for start in range(first, stop, LANES):
        squares, weights = _squares(bumps, start, point), simd.load(bumps.weights, start, LANES)
        counts = (simd.load(lanes, 0, LANES) < stop - start) & (squares >= bumps.least_square) & (squares < _EDGE)
        total += simd.where(counts, _within_reach(bumps.kind, squares) * weights, 0.0)
    return simd.total(total)


@inline
def _add_exponentials(first: int, stop: int, point: Any, bumps: Bumps, total: float, top: float) -> Any:
    """The sum is `total` times exp(`top`). Two short loops overlap their steps better than one long."""
    logs, highest = on_stack(_ROOM_OF_A_LEAF, np.float64), simd.splat(top, LANES)
    for start in range(first, stop, LANES):
        squares, weights = _squares(bumps, start, point), simd.load(bumps.weights, start, LANES)
        own = (
            simd.multiply_add(squares, -0.5, weights) if bumps.kind == GAUSSIAN else weights - simd.square_root(squares)
        )
        if bumps.least_square:
            own = simd.where(squares >= bumps.least_square, own, -math.inf)
        simd.store(logs, start - first, own)
        highest = max(own, highest)  # rows of the next leaf may count here, since they are terms of the sum too
    simd.store(logs, stop - first, simd.splat(-math.inf, LANES))
    if simd.largest(highest) > top:
        total, top = total * math.exp(top - simd.largest(highest)), simd.largest(highest)
    sums = simd.splat(0.0, 4)  # so few lanes that the series stays in registers
    for start in range(0, stop - first, 4):
        sums += simd.exp_in_range(max(simd.load(logs, start, 4) - top, _LEAST_EXPONENT))
    return total + simd.total(sums), top


@kernel
def log_sums(nodes: Nodes, queries: Float64Matrix, bumps: Bumps, out: Float64s) -> None:
    n_leaves, reaches_everywhere = len(nodes.split_columns), bumps.kind <= EXPONENTIAL
    waiting, waiting_keys = on_stack(DEEPEST, np.int64), on_stack(DEEPEST, np.float64)
    for query in range(len(queries)):
        point, node, key, n_waiting = queries[query], 1, 0.0, 0
        total, top = 0.0, -math.inf if reaches_everywhere else 0.0
        reach = math.inf if reaches_everywhere else 1.0
        while True:
            if key / bumps.bandwidth**2 <= (2 * reach if bumps.kind == GAUSSIAN else reach * reach):
                if node < n_leaves:
                    to_left = key_to_box(point, nodes.lows[2 * node], nodes.highs[2 * node], EUCLIDEAN)
                    to_right = key_to_box(point, nodes.lows[2 * node + 1], nodes.highs[2 * node + 1], EUCLIDEAN)
                    node, key = 2 * node + (to_right < to_left), min(to_left, to_right)
                    waiting[n_waiting], waiting_keys[n_waiting] = node ^ 1, max(to_left, to_right)
                    n_waiting += 1
                    continue
                first, stop = nodes.leaf_starts[node - n_leaves], nodes.leaf_starts[node - n_leaves + 1]
                if reaches_everywhere:
                    total, top = _add_exponentials(first, stop, point, bumps, total, top)
                    reach = bumps.cutoff - top - (math.log(total) if total > 1 else 0.0)
                else:
                    total += _add_within_reach(first, stop, point, bumps)
            if n_waiting == 0:
                break
            n_waiting -= 1
            node, key = waiting[n_waiting], waiting_keys[n_waiting]
        out[query] = top + np.log(total)
