"""Giving rows to their nearest centres again, after those have moved a little.

For each tile of rows and each centre we keep a slack: how much farther than its own that centre is, for every row of
the tile at least. When centres move, the slack shrinks by no more than they did (the triangle inequality, as in Elkan,
2003). Only the centres whose slack is gone are rivals, and are measured.

They are measured by products, ‖x‖² − 2 x·c + ‖c‖² about an origin among the centres, which is half the work of
differences but loses digits. A tile in which that could decide between two centres is measured again by differences.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import view
from fivefold.core.spans import Float64Matrix, Float64s, FloatMatrix, Floats, Int32s, Int64s, on_stack
from fivefold.engines.spatial.tiles import BYTES, MOST_LANES, RUN, Measure, Scratch, measure_tile, pack
from fivefold.learners.cluster.points import Array, Sums

STEP = 8  # centres whose slack is one vector


class Rows(NamedTuple):
    """In the order of the tiles. All but the weights have room for the last tile's lanes."""

    tiles: FloatMatrix
    squares: Floats  # of their distances from the origin
    labels: Int32s
    runners_up: Int32s  # or none, if they are not wanted
    weights: Float64s  # or none
    slack: FloatMatrix  # (tiles, centres), padded to whole steps with infinity; or none, to measure every centre


class Rivals(NamedTuple):
    """A row's cost at a centre is its own square, plus its product with the `factors`, plus the `constant`."""

    centres: FloatMatrix
    origin: FloatMatrix  # one row
    factors: FloatMatrix
    constants: Floats
    moves: Floats  # since the last round, padded to whole steps
    sizes: Float64s  # the centres' radius about the origin; and what its own distance from 0 adds to the terms
    rounding: float  # more than the relative error of a sum over the columns
    rounding_in_runs: float

    @classmethod
    def of(cls, centres: Array) -> "Rivals":
        (k, width), dtype, origin = centres.shape, centres.dtype, centres.mean(axis=0, keepdims=True)
        room = np.empty_like(centres), np.empty(k, dtype), np.zeros(k + -k % STEP, dtype)
        roundings = ((terms + 8) * float(np.finfo(dtype).eps) for terms in (width, min(width, RUN) + width // RUN))
        rivals = cls(centres.copy(), origin, *room, np.empty(2), *roundings)
        move_to(rivals, centres)
        return rivals


@kernel
def move_to(rivals: Rivals, centres: FloatMatrix) -> float:
    """Returns the sum of the squared moves."""
    origin, movement, widest, remoteness = rivals.origin[0], 0.0, 0.0, 0.0
    for centre in range(len(centres)):
        move = square = constant = remoteness = 0.0
        for column in range(len(origin)):
            place, middle = np.float64(centres[centre, column]), np.float64(origin[column])
            step, offset = place - rivals.centres[centre, column], place - middle
            move, square, constant = move + step * step, square + offset * offset, constant + offset * (place + middle)
            rivals.centres[centre, column], rivals.factors[centre, column] = place, -2 * offset
            remoteness += middle * middle
        rivals.constants[centre], rivals.moves[centre] = constant, math.sqrt(move) * (1 + rivals.rounding)
        movement, widest = movement + move, max(widest, square)
    rivals.sizes[0], rivals.sizes[1] = math.sqrt(widest), 4 * math.sqrt(widest) * math.sqrt(remoteness)
    return movement


@kernel
def pack_rows(
    X: FloatMatrix, order: Int64s, start: int, stop: int, origin: FloatMatrix, scratch: Scratch, rows: Rows
) -> None:
    lanes = simd.lanes_in(X, BYTES)
    for first in range(start, stop, lanes):
        pack(X, order, first, rows.tiles[first // lanes])
        measure_tile(rows.tiles[first // lanes], origin, scratch.chosen, Measure(False, X.shape[1], 0.0), scratch.costs)
        simd.store(rows.squares, first, simd.load(scratch.costs[0], 0, lanes))


@inline
def _choose(slack: Any, moves: Any, chosen: Any) -> int:
    """Shrink a tile's slack, and list the centres that have none left. Its rows' own centres never have any."""
    own_moves = simd.load(moves, 0, STEP) * 0
    for at in range(0, len(slack), STEP):
        own_moves = max(simd.where(simd.load(slack, at, STEP) > 0, own_moves, simd.load(moves, at, STEP)), own_moves)
    own_move, count = simd.largest(own_moves), 0
    places = simd.convert(view(simd.splat(0x0706050403020100, 1), np.uint8), np.int32)
    for at in range(0, len(slack), STEP):
        left = simd.load(slack, at, STEP) - (simd.load(moves, at, STEP) + own_move)
        simd.store(slack, at, left)
        count = simd.store_chosen(chosen, count, places + at, simd.bitmask(left <= 0))
    return count


@inline
def _add_products(tile: Any, p: Any, q: Any, start: int, stop: int, a: Any, b: Any) -> Any:
    lanes = simd.lanes_in(tile, BYTES)
    for column in range(start, stop):
        cells = simd.load(tile, column * lanes, lanes)
        a, b = simd.multiply_add(cells, p[column], a), simd.multiply_add(cells, q[column], b)
    return a, b


@subkernel
def _measure_by_products(tile: Floats, squares: Floats, rivals: Rivals, chosen: Int32s, costs: FloatMatrix) -> None:
    """As `measure_tile`. Each run of columns is summed apart, which also spares long sums most of their rounding."""
    lanes = simd.lanes_in(tile, BYTES)
    width, zeros = rivals.factors.shape[1], simd.filling(tile, 0, BYTES)
    for place in range(0, len(chosen), 2):
        first, second = chosen[place], chosen[min(place + 1, len(chosen) - 1)]
        own = simd.load(squares, 0, lanes)
        a, b = own + rivals.constants[first], own + rivals.constants[second]
        a, b = _add_products(tile, rivals.factors[first], rivals.factors[second], 0, min(width, RUN), a, b)
        simd.store(costs[place], 0, a)
        simd.store(costs[place + 1], 0, b)
    for start in range(RUN, width, RUN):
        for place in range(0, len(chosen), 2):
            p, q = rivals.factors[chosen[place]], rivals.factors[chosen[min(place + 1, len(chosen) - 1)]]
            a, b = _add_products(tile, p, q, start, min(width, start + RUN), zeros, zeros)
            simd.store(costs[place], 0, simd.load(costs[place], 0, lanes) + a)
            simd.store(costs[place + 1], 0, simd.load(costs[place + 1], 0, lanes) + b)


@inline
def _two_least(costs: Any, chosen: Any) -> Any:
    """For each lane: the least cost, the first centre that has it, and the second least."""
    least = second = simd.filling(costs, math.inf, BYTES)
    labels = simd.filling(costs, chosen[0], BYTES)
    for place in range(len(chosen)):
        own = simd.load(costs[place], 0, simd.lanes_in(costs, BYTES))
        labels = simd.where(own < least, chosen[place], labels)
        least, second = min(own, least), min(max(own, least), second)
    return least, simd.convert(labels, np.int32), second


@inline
def _write_slack(costs: Any, chosen: Any, best: Any, doubt: float, rounding: float, slack: Any) -> None:
    """A row at most u from its own centre, and g more in the square from another, is √(u² + g) − u farther from it."""
    farthest = max(simd.splat(simd.largest(best), 1), 0.0) + doubt  # as a vector, so that it keeps its type
    reach = simd.square_root(farthest) * (1 + rounding)
    for place in range(len(chosen)):
        gap = simd.smallest(simd.load(costs[place], 0, simd.lanes_in(costs, BYTES)) - best)
        far = simd.square_root(max(farthest + gap - 2 * doubt, farthest))
        simd.store(slack, chosen[place], far * (1 - rounding) - reach)


@inline
def _runners_up(costs: Any, chosen: Any, second: Any) -> Any:
    found = simd.filling(costs, 0, BYTES)
    for place in range(len(chosen)):
        found = simd.where(simd.load(costs[place], 0, simd.lanes_in(costs, BYTES)) == second, chosen[place], found)
    return simd.convert(found, np.int32)


@inline
def _move_row(cells: Any, weight: float, old: int, new: int, anchors: Any, sums: Sums) -> None:
    """`cells` is the row's tile, from its own lane on."""
    lanes, width = simd.lanes_in(cells, BYTES), anchors.shape[1]
    left, joined, old_anchor, new_anchor = sums.offsets[old], sums.offsets[new], anchors[old], anchors[new]
    for at in range(0, width - 1, 2):
        two = simd.convert(simd.pair(cells[at * lanes], cells[(at + 1) * lanes]), np.float64)
        less = simd.load(left, at, 2) - (two - simd.load(old_anchor, at, 2)) * weight
        more = simd.load(joined, at, 2) + (two - simd.load(new_anchor, at, 2)) * weight
        simd.store(left, at, less)
        simd.store(joined, at, more)
    for at in range(width - width % 2, width):
        left[at] -= (cells[at * lanes] - old_anchor[at]) * weight
        joined[at] += (cells[at * lanes] - new_anchor[at]) * weight
    sums.weights[old] -= weight
    sums.weights[new] += weight
    sums.counts[old] -= weight > 0
    sums.counts[new] += weight > 0


@inline
def _place_of(centre: int, chosen: Any) -> int:
    low, length = 0, len(chosen)
    while length > 1:
        low, length = simd.where(chosen[low + length // 2] <= centre, low + length // 2, low), length - length // 2
    return low


@kernel
def reassign(
    rows: Rows, start: int, stop: int, rivals: Rivals, anchors: Float64Matrix, scratch: Scratch, sums: Sums
) -> tuple[float, float]:
    """Update some rows' labels and slack. Unless there are no `anchors`, add the changes to `sums`.

    Returns the weight that changed cluster, and the fall of the error.
    """
    costs, reassigned, fall = scratch.costs, 0.0, 0.0
    lanes, before, chosen = simd.lanes_in(costs, BYTES), on_stack(MOST_LANES, np.int32), scratch.chosen
    for first in range(start, stop, lanes):
        tile = rows.tiles[first // lanes]
        count = _choose(rows.slack[first // lanes], rivals.moves, chosen) if len(rows.slack) else len(rivals.centres)
        if count < 2:
            continue
        _measure_by_products(tile, rows.squares[first:], rivals, chosen[:count], costs)
        best, labels, second = _two_least(costs, chosen[:count])
        span = math.sqrt(simd.largest(simd.load(rows.squares, first, lanes))) + rivals.sizes[0]
        doubt = rivals.rounding_in_runs * (span * span + rivals.sizes[1])
        if not simd.smallest(second - best) > 2 * doubt:
            measure_tile(tile, rivals.centres, chosen[:count], Measure(False, rivals.centres.shape[1], 0.0), costs)
            (best, labels, second), doubt = _two_least(costs, chosen[:count]), 0.0
        if len(rows.slack):
            _write_slack(costs, chosen[:count], best, doubt, rivals.rounding, rows.slack[first // lanes])
        if len(rows.runners_up):
            simd.store(rows.runners_up, first, _runners_up(costs, chosen[:count], second))

        old_labels = simd.load(rows.labels, first, lanes)
        changed = simd.bitmask(labels != old_labels) if len(anchors) else 0
        simd.store(before, 0, old_labels)
        simd.store(rows.labels, first, labels)
        simd.store(costs[count], 0, best)
        while simd.lowest_one(changed) < min(lanes, stop - first):
            lane, changed = simd.lowest_one(changed), changed & (changed - 1)
            weight, old = rows.weights[first + lane] if len(rows.weights) else 1.0, before[lane]
            place = old if count == len(rivals.centres) else _place_of(old, chosen[:count])
            reassigned, fall = reassigned + weight, fall + weight * (costs[place, lane] - costs[count, lane])
            _move_row(tile[lane:], weight, old, rows.labels[first + lane], anchors, sums)
    return reassigned, fall
