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

_LEAST_EXPONENT = -300.0  # keeps the terms clear of denormal numbers, which are slow
_EDGE = 1 - 2.0**-46  # a row at the edge of a kernel's reach, but for rounding, is outside


class Bumps(NamedTuple):
    kind: int
    bandwidth: float
    weights: (
        Float64s  # in the tree's order and with room for a vector; logarithms for the kernels that reach everywhere
    )
    cutoff: float  # the log of a kernel's value, below that of the largest term, from which it may be left out
    least_square: float  # rows nearer than this do not count: above 0 to leave a row and its duplicates out


@inline
def _squares(nodes: Nodes, start: int, point: Any, bandwidth: float) -> Any:
    """In bandwidths."""
    total, scale = simd.splat(0.0, LANES), 1 / bandwidth
    for column in range(len(point)):
        gaps = (simd.load(nodes.columns[column], start, LANES) - point[column]) * scale
        total = simd.multiply_add(gaps, gaps, total)
    return total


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
def _add_leaf(nodes: Nodes, leaf: int, point: Any, bumps: Bumps, total: Any, top: float) -> Any:
    """The sum is that of `total`'s lanes times exp(`top`)."""
    end, lanes = nodes.leaf_starts[leaf + 1], on_stack(LANES, np.float64)
    for lane in range(LANES):
        lanes[lane] = lane
    for start in range(nodes.leaf_starts[leaf], end, LANES):
        squares, weights = _squares(nodes, start, point, bumps.bandwidth), simd.load(bumps.weights, start, LANES)
        counts = (simd.load(lanes, 0, LANES) < end - start) & (squares >= bumps.least_square)
        if bumps.kind > EXPONENTIAL:
            total += simd.where(counts & (squares < _EDGE), _within_reach(bumps.kind, squares) * weights, 0.0)
            continue
        logs = weights - (squares * 0.5 if bumps.kind == GAUSSIAN else simd.square_root(squares))
        logs = simd.where(counts, logs, -math.inf)
        if simd.bitmask(logs > top):
            total, top = total * math.exp(top - simd.largest(logs)), simd.largest(logs)
        total += simd.exp(max(logs - top, _LEAST_EXPONENT))
    return total, top


@kernel
def log_sums(nodes: Nodes, queries: Float64Matrix, bumps: Bumps, out: Float64s) -> None:
    n_leaves, reaches_everywhere = len(nodes.split_columns), bumps.kind <= EXPONENTIAL
    waiting, waiting_keys = on_stack(DEEPEST, np.int64), on_stack(DEEPEST, np.float64)
    for query in range(len(queries)):
        point, node, key, n_waiting = queries[query], 1, 0.0, 0
        total, top = simd.splat(0.0, LANES), -math.inf if reaches_everywhere else 0.0
        while True:
            reach = bumps.cutoff - top if reaches_everywhere else 1.0
            if key / bumps.bandwidth**2 <= (2 * reach if bumps.kind == GAUSSIAN else reach * reach):
                if node < n_leaves:
                    to_left = key_to_box(point, nodes.lows[2 * node], nodes.highs[2 * node], EUCLIDEAN)
                    to_right = key_to_box(point, nodes.lows[2 * node + 1], nodes.highs[2 * node + 1], EUCLIDEAN)
                    node, key = 2 * node + (to_right < to_left), min(to_left, to_right)
                    waiting[n_waiting], waiting_keys[n_waiting] = node ^ 1, max(to_left, to_right)
                    n_waiting += 1
                    continue
                total, top = _add_leaf(nodes, node - n_leaves, point, bumps, total, top)
            if n_waiting == 0:
                break
            n_waiting -= 1
            node, key = waiting[n_waiting], waiting_keys[n_waiting]
        out[query] = top + np.log(simd.total(total))
