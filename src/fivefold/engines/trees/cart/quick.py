"""Splitting on binned numbers in 32 bits: most of a forest's work, for the squared error of one column.

A row is one int64: its weighted target, less the node's mean, above its weight, both scaled so that the node's sums
fill 30 bits. Gains are then good to about a millionth, and closer ones count as equal. Single trees do not come here.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import (
    clear,
    convert,
    lane,
    largest,
    load,
    pair,
    round_to_int64,
    smallest,
    splat,
    store,
    transpose_pairs,
    view,
    where,
    widen,
)
from fivefold.core.spans import Bytes, Int32s, Int64s, on_stack, reinterpret
from fivefold.engines.trees.cart.criteria import heavier_side
from fivefold.engines.trees.cart.cuts import cut_split
from fivefold.engines.trees.cart.keys import LOW_HALF
from fivefold.engines.trees.cart.problem import SUM, WEIGHT, Limits, Node, Problem, Scratch, Split
from fivefold.engines.trees.cart.shortcuts import NO_CODE, bytes_of, neighbours
from fivefold.engines.trees.fixed_point import power_of_two_below
from fivefold.engines.trees.nodes import MISSING_LEFT, MISSING_RIGHT

FEW_ROWS = 32  # up to here, comparing all pairs is cheaper than a histogram
_TOLERANCE = 2e-6
_EIGHTH_OF_LANE = 0x0703060205010400  # a byte each, as `transpose_pairs` leaves them


class Scale(NamedTuple):
    total: int  # of the packed rows
    least_weight: float  # that each side must exceed, in packed units
    to_gain: float


@inline
def pack_rows(scratch: Scratch, limits: Limits, node: Node) -> Scale:
    """Fill `scratch.packed`. By Cauchy and Schwarz, the root of weight times loss bounds the sum of the sizes."""
    weight, mean = scratch.total[WEIGHT], scratch.total[SUM] / scratch.total[WEIGHT]
    weight_unit = power_of_two_below(2.0**30 / weight)
    sum_unit, total = 2.0**30 / max(math.sqrt(weight * node.loss), 1e-140), 0
    for place in range(len(node.rows)):
        own_weight, own_sum = scratch.entries[4 * place + WEIGHT], scratch.entries[4 * place + SUM]
        fixed = round_to_int64(pair(max(own_weight * weight_unit, 1.0), (own_sum - own_weight * mean) * sum_unit))
        scratch.packed[place] = packed = (lane(fixed, 1) << 32) | lane(fixed, 0)
        total += packed
    least_weight = limits.min_weight * weight_unit * (1 - _TOLERANCE)  # rounding must not lose a leaf on the limit
    return Scale(total, least_weight, (total & LOW_HALF) * weight_unit / sum_unit / sum_unit)


@inline
def _scores(weights: Any, sums: Any, total: int, least_left: float, least_right: float) -> Any:
    """The gains of cuts, less the factor `to_gain`, from their left sums in int32 lanes; -1 for a cut not allowed."""
    others = (total & LOW_HALF) - weights
    left, right = convert(weights, np.float32), convert(others, np.float32)
    excess = convert(sums, np.float32) - left * ((total >> 32) / (total & LOW_HALF))
    allowed = (weights > int(least_left)) & (others > int(least_right))
    return where(allowed, excess * excess / (left * right), -1.0)


@inline
def _tied_with(score: float, node: Node, scale: Scale) -> float:
    return max(score * (1 - _TOLERANCE) - node.margin / scale.to_gain, 0.0)


@inline
def _bar_after(score: float, node: Node, scale: Scale) -> float:
    return score * scale.to_gain * (1 + _TOLERANCE) + node.margin


@inline
def _side(scratch: Scratch, left_weight: int, scale: Scale) -> int:
    return heavier_side(scratch, left_weight / (scale.total & LOW_HALF) * scratch.total[WEIGHT])


@inline
def try_all_pairs(scratch: Scratch, limits: Limits, node: Node, scale: Scale, feature: int, best: Split) -> Split:
    """Each lane cuts at one row's gathered code, and every row adds itself to the lanes where it goes left."""
    codes, halves, n_rows = scratch.spare_rows, reinterpret(scratch.packed, np.int32), len(node.rows)
    scores, top = on_stack(FEW_ROWS, np.float32), splat(np.float32(-1), 8)
    for first in range(0, n_rows, 8):
        cuts = load(codes, first, 8)
        weights = sums = n_right = splat(np.int32(0), 8)
        for place in range(n_rows):
            goes_right = cuts < codes[place]
            n_right += convert(goes_right, np.int32)
            weights += where(goes_right, 0, splat(halves[2 * place], 8))
            sums += where(goes_right, 0, splat(halves[2 * place + 1], 8))
        score = _scores(weights, sums, scale.total, scale.least_weight, scale.least_weight)
        score = where(min(n_right, n_rows - n_right) >= limits.min_rows, score, -1.0)
        store(scores, first, score)
        top = max(top, score)
    best_score, tied, weight = largest(top), splat(np.int32(NO_CODE), 8), 0
    if best_score < 0 or best_score * scale.to_gain <= best.bar:
        return best
    for first in range(0, n_rows, 8):
        is_tied = load(scores, first, 8) >= _tied_with(best_score, node, scale)
        tied = min(tied, where(is_tied, load(codes, first, 8), NO_CODE))
    cut, following = neighbours(codes, n_rows, smallest(tied))
    for place in range(n_rows):
        weight += halves[2 * place] * (codes[place] <= cut)
    return Split(_bar_after(best_score, node, scale), feature, _side(scratch, weight, scale), cut, following, math.nan)


@inline
def _slot(code: int) -> int:
    """Where a bin stands. The sweep has 32 steps, and each of its eight lanes takes an eighth of the codes."""
    return ((code << 3) | (code >> 5)) & 255


@inline
def _add_rows(histogram: Int64s, codes: Bytes, packed: Int64s) -> None:
    """Eight codes come in one load: see "loads first" in `core.simd`."""
    for first in range(0, len(codes) - 7, 8):
        eight = load(codes, first, 8)
        slots = lane(view((eight << 3) | (eight >> 5), np.int64), 0)
        for index in range(8):
            histogram[(slots >> (8 * index)) & 255] += packed[first + index]
    for place in range(len(codes) & -8, len(codes)):
        histogram[_slot(widen(codes[place]))] += packed[place]


@inline
def _weight_short_of(n_rows: int, histogram: Int64s, counts: Int32s, code: int, step: int) -> float:
    """The weight of the bins from `code` on that together still hold fewer than `n_rows` rows."""
    weight = 0
    while counts[code] < n_rows:
        weight += histogram[_slot(code)] & LOW_HALF if counts[code] else 0  # slots past the last code are stale
        n_rows, code = n_rows - counts[code], (code + step) & 255
    return float(weight)


@subkernel
def try_histogram(
    problem: Problem, scratch: Scratch, limits: Limits, node: Node, scale: Scale, feature: int, best: Split
) -> tuple[bool, Split]:
    """Whether the feature varies here, and the better of `best` and its best cut."""
    binned, histogram, counts = problem.binned, scratch.packed_histogram, on_stack(256, np.int32)
    source, stride = bytes_of(problem, len(node.rows), feature)
    codes = reinterpret(scratch.spare_rows, np.uint8)[: len(node.rows)]
    for place in range(len(codes)):
        codes[place] = source[node.rows[place] * stride]
    scores, lefts, starts = on_stack(256, np.float32), on_stack(256, np.int32), on_stack(8, np.int64)
    n_steps, eighths = min(32, binned.offsets[feature + 1] - binned.offsets[feature]), splat(0, 8)
    for step in range(n_steps):
        store(histogram, 8 * step, eighths)
    _add_rows(histogram, codes, scratch.packed)
    if histogram[_slot(widen(codes[0]))] == scale.total:
        return False, best
    for step in range(n_steps):
        eighths += load(histogram, 8 * step, 8)
    if limits.min_rows > 1:
        clear(counts)
        for place in range(len(node.rows)):
            counts[codes[place]] += 1
    for rule in range(MISSING_LEFT, MISSING_RIGHT + (histogram[0] != 0)):
        least_left = least_right = scale.least_weight
        if limits.min_rows > 1:
            least_left = max(least_left, _weight_short_of(limits.min_rows, histogram, counts, rule, 1))
            least_right = max(least_right, _weight_short_of(limits.min_rows, histogram, counts, (rule - 1) & 255, -1))
        before, top = -rule * histogram[0], splat(np.float32(-1), 8)
        for eighth in range(8):
            starts[eighth], before = before, before + lane(eighths, eighth)
        first, second = load(starts, 0, 4), load(starts, 4, 4)
        for step in range(n_steps):
            first, second = first + load(histogram, 8 * step, 4), second + load(histogram, 8 * step + 4, 4)
            weights, sums = transpose_pairs(view(first, np.int32), view(second, np.int32))
            score = _scores(weights, sums, scale.total, least_left, least_right)
            store(scores, 8 * step, score)
            store(lefts, 8 * step, weights)
            top = max(top, score)
        best_score, tied = largest(top), splat(np.int32(256), 8)
        if best_score < 0 or best_score * scale.to_gain <= best.bar:
            continue
        for step in range(n_steps - 1, -1, -1):
            tied = where(load(scores, 8 * step, 8) >= _tied_with(best_score, node, scale), step, tied)
        cut = widen(smallest(tied + 32 * convert(view(splat(_EIGHTH_OF_LANE, 1), np.uint8), np.int32)))
        following, n_codes = cut + 1, binned.offsets[feature + 1] - binned.offsets[feature]
        while following < n_codes and histogram[_slot(following)] == 0:
            following += 1
        weight = lefts[8 * (cut & 31) + 2 * (cut >> 5 & 3) + (cut >> 7)]
        side = rule if histogram[0] else _side(scratch, weight, scale)
        best = cut_split(
            _bar_after(best_score, node, scale), feature, side, cut, following * (following < n_codes), math.nan
        )
    return True, best
