"""Growing a symmetric tree a level at a time: each takes the test that gains most over all its nodes together.

A histogram is float32, as [code][slot][gradient, hessian], so that eight nodes are scanned in one vector. A node's
slot has a bit for each level, set if it lies on the side that fewer rows took. Only those rows are added up, and the
other slots follow by subtraction.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.kernel import inline, subkernel
from fivefold.core.random import draw, uniform
from fivefold.core.simd import clear, load, pair, splat, store, total, transpose_pairs, where, widen
from fivefold.core.spans import Bytes, Float32Matrix, Float32s, Float64s, Int32s, Int64s, aligned_zeros
from fivefold.engines.trees.binning import Binned

MOST_DIRECTIONS = 3
_HISTOGRAM_BYTES = 2**27
_NOISE_WIDTH = math.sqrt(6)  # two uniform draws this wide have a variance of 1 together


class Shape(NamedTuple):
    depth: int
    n_drawn: int  # features for each tree
    n_directions: int
    stride: int  # floats for each code in a histogram
    n_codes: int  # that a histogram has room for
    l2: float
    row_fraction: float
    noise: float


class Room(NamedTuple):
    leaves: Int32s  # each row's, numbered from left to right
    features: Int64s  # those drawn for this tree come first
    has_missing: Bytes
    histograms: Float32Matrix  # for each direction and drawn feature, with a spare to make the features even
    gains: Float64s  # by code
    rows: Int32s  # those drawn for this tree
    slots: Int32s
    pairs: Float32Matrix  # their gradients and hessians, along each direction
    chosen: Int32s  # places among them of those to add up


def lay_out(
    binned: Binned, n_rows: int, n_outputs: int, depth: int, n_drawn: int, l2: float, fraction: float, noise: float
) -> tuple[Shape, Room]:
    """`binned` has its codes by column, in bytes."""
    sizes = np.diff(binned.offsets)
    n_directions, stride, n_codes = min(max(n_outputs - 1, 1), MOST_DIRECTIONS), max(16, 2**depth), int(sizes.max())
    n_drawn = min(n_drawn, max(1, _HISTOGRAM_BYTES // (4 * n_directions * stride * n_codes)))
    room = Room(
        np.zeros(n_rows, np.int32),
        np.arange(len(sizes), dtype=np.int64),
        np.array([not binned.codes[start : start + n_rows].all() for start in binned.starts], np.uint8),
        aligned_zeros((n_directions * (n_drawn + 1), n_codes * stride), np.float32),
        np.zeros(n_codes),
        np.zeros(n_rows + 1, np.int32),
        np.zeros(n_rows, np.int32),
        np.zeros((n_directions, 2 * n_rows), np.float32),
        np.zeros(n_rows + 1, np.int32),
    )
    return Shape(depth, n_drawn, n_directions, stride, n_codes, l2, fraction, noise), room


@inline
def goes_right(code: int, cut: int, is_category: bool) -> int:
    """A category's cut is the one level that goes left. Cut 0 sends only missing values right."""
    return where(cut == 0, widen(code == 0), where(is_category, widen(code != cut), widen(code > cut)))


@subkernel
def grow_symmetric(
    binned: Binned,
    shape: Shape,
    room: Room,
    weights: Float32s,
    gradients: Float32Matrix,
    seed: int,
    features: Int32s,
    cuts: Int32s,
) -> None:
    """Write each level's feature and cut, and `room.leaves`. `gradients` has a row of pairs for each output."""
    n_rows, n_features = len(room.leaves), len(room.features)
    for place in range(shape.n_drawn if shape.n_drawn < n_features else 0):
        other = place + int(uniform(draw(seed, 0), place) * (n_features - place))
        room.features[place], room.features[other] = room.features[other], room.features[place]
    n_sampled, row_seed = 0, draw(seed, 1)
    for row in range(n_rows):
        room.rows[n_sampled] = row
        n_sampled += (weights[row] > 0) & (uniform(row_seed, row) < shape.row_fraction)
    unit, floor = _project(shape, room, gradients, n_sampled, draw(seed, 2))
    clear(room.leaves)
    clear(room.slots)
    for index in range(n_sampled):
        room.chosen[index] = index
    n_chosen = n_sampled
    for level in range(shape.depth):
        _add_up(binned, shape, room, n_chosen, level)
        feature, cut = _best_test(binned, shape, room, level, unit, floor, draw(seed, 3 + level))
        features[level], cuts[level] = feature, cut
        codes, is_category = binned.codes[binned.starts[feature] :], binned.categorical[feature] != 0
        n_right = 0
        for row in range(n_rows):
            side = goes_right(codes[row], cut, is_category)
            room.leaves[row] = 2 * room.leaves[row] + side
            n_right += side
        n_chosen, commoner = 0, widen(2 * n_right > n_rows)
        for index in range(n_sampled if level < shape.depth - 1 else 0):
            is_rarer = (room.leaves[room.rows[index]] & 1) ^ commoner
            room.slots[index] += is_rarer << (level + 1)
            room.chosen[n_chosen] = index
            n_chosen += is_rarer


@inline
def _project(shape: Shape, room: Room, gradients: Float32Matrix, n_sampled: int, seed: int) -> tuple[float, float]:
    """Many classes are judged along a few random directions (Iosipoi and Vakhrushev, 2022).

    Returns the gain that noise alone gives a split, and the least hessian that float32 can tell from none.
    """
    squares = mass = 0.0
    for direction in range(shape.n_directions):
        pairs = room.pairs[direction]
        clear(pairs)
        for output in range(len(gradients)):
            along = 1.0 if len(gradients) == 1 else 2 * uniform(seed, direction * len(gradients) + output) - 1
            factors, own = pair(np.float32(along), along * along), gradients[output]
            for index in range(n_sampled):
                store(pairs, 2 * index, load(pairs, 2 * index, 2) + load(own, 2 * room.rows[index], 2) * factors)
        for index in range(n_sampled):
            squares += pairs[2 * index] * pairs[2 * index]
            mass += pairs[2 * index + 1]
    return max(squares, 1e-30) / max(mass, 1e-30), 1e-5 * mass + 1e-12


@subkernel
def _add_up(binned: Binned, shape: Shape, room: Room, n_chosen: int, level: int) -> None:
    """Two features at a time, with their loads first: see `core.simd`."""
    stride, half = shape.stride, (1 << level) & -2
    for direction in range(shape.n_directions):
        pairs, first = room.pairs[direction], direction * (shape.n_drawn + 1)
        for place in range(0, shape.n_drawn, 2):
            feature, partner = room.features[place], room.features[min(place + 1, shape.n_drawn - 1)]
            codes, other_codes = binned.codes[binned.starts[feature] :], binned.codes[binned.starts[partner] :]
            sums, other_sums = room.histograms[first + place], room.histograms[first + place + 1]
            size = stride * (binned.offsets[feature + 1] - binned.offsets[feature])
            other_size = stride * (binned.offsets[partner + 1] - binned.offsets[partner])
            if level == 0:
                clear(sums[:size])
                clear(other_sums[:other_size])
            for at in range(0, n_chosen - 1, 2):
                one, two = room.chosen[at], room.chosen[at + 1]
                row, next_row, slot, next_slot = room.rows[one], room.rows[two], room.slots[one], room.slots[two]
                a, b = codes[row] * stride + slot, other_codes[row] * stride + slot
                c, d = codes[next_row] * stride + next_slot, other_codes[next_row] * stride + next_slot
                entry, next_entry = load(pairs, 2 * one, 2), load(pairs, 2 * two, 2)
                _add(sums, a, entry)
                _add(other_sums, b, entry)
                _add(sums, c, next_entry)
                _add(other_sums, d, next_entry)
            if n_chosen & 1:
                last = room.chosen[n_chosen - 1]
                row, entry = room.rows[last], load(pairs, 2 * last, 2)
                _add(sums, codes[row] * stride + room.slots[last], entry)
                _add(other_sums, other_codes[row] * stride + room.slots[last], entry)
            _subtract(sums[:size], stride, half)
            _subtract(other_sums[:other_size], stride, half)


@inline
def _add(sums: Float32s, at: int, entry: Any) -> None:
    store(sums, at, load(sums, at, 2) + entry)


@inline
def _subtract(sums: Float32s, stride: int, half: int) -> None:
    for start in range(0, len(sums), stride):
        for at in range(start, start + (half & -8), 8):
            store(sums, at, load(sums, at, 8) - load(sums, at + half, 8))
        for at in range(start, start + (half & 7), 2):
            store(sums, at, load(sums, at, 2) - load(sums, at + half, 2))


@inline
def _nodes_at(sums: Float32s, at: int) -> Any:
    """The gradients and the hessians of eight slots."""
    return transpose_pairs(load(sums, at, 8), load(sums, at + 8, 8))


@subkernel
def _best_test(
    binned: Binned, shape: Shape, room: Room, level: int, unit: float, floor: float, seed: int
) -> tuple[int, int]:
    """A test scores the root of its gain in `unit`s, plus noise for its feature and for its cut."""
    best, best_feature, best_cut, l2 = -math.inf, room.features[0], 0, shape.l2 + floor
    for place in range(shape.n_drawn):
        feature = room.features[place]
        n_codes, is_category = binned.offsets[feature + 1] - binned.offsets[feature], binned.categorical[feature] != 0
        clear(room.gains)
        for direction in range(shape.n_directions):
            for first in range(0, 2 << level, 16):
                sums = room.histograms[direction * (shape.n_drawn + 1) + place][first:]
                left = left_mass = whole = mass = splat(np.float32(0), 8)
                for code in range(n_codes):
                    gradient, hessian = _nodes_at(sums, code * shape.stride)
                    whole, mass = whole + gradient, mass + hessian
                for code in range(n_codes):
                    gradient, hessian = _nodes_at(sums, code * shape.stride)
                    left, left_mass = (gradient, hessian) if is_category else (left + gradient, left_mass + hessian)
                    a, b, right = max(left_mass, 0.0) + l2, max(mass - left_mass, 0.0) + l2, whole - left
                    room.gains[code] += total((left * left * b + right * right * a) / (a * b))
        own_seed = draw(seed, feature)
        bias = uniform(own_seed, -1)
        for cut in range(1 - widen(room.has_missing[feature]), n_codes - 1 + widen(is_category)):
            score = math.sqrt(room.gains[cut] / unit) + shape.noise * _NOISE_WIDTH * (bias + uniform(own_seed, cut))
            if score > best:
                best, best_feature, best_cut = score, feature, cut
    return best_feature, best_cut
