"""The criteria: a node's loss, and the best place to cut a list of keys.

A later cut must win by a margin, so that rounding, which differs between a weight of 3 and three rows, settles no tie.
"""

import math
from typing import Any

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import bit_length, bitmask, clear, interleave, lane, load, log, pair, splat, store, total, where
from fivefold.core.spans import Float64s, Int32s, Int64s
from fivefold.engines.trees.cart.keys import LOW_HALF, add_wide
from fivefold.engines.trees.cart.problem import (
    ABSOLUTE,
    COUNT,
    DEVIANCE,
    SQUARES,
    SUM,
    WEIGHT,
    WIDE_SUMS,
    Limits,
    Node,
    Problem,
    Scratch,
)
from fivefold.engines.trees.nodes import MISSING_LEFT, MISSING_RIGHT

_TINY = 1e-300


@subkernel
def summarise(problem: Problem, scratch: Scratch, rows: Int32s) -> tuple[float, float]:
    """Fill `scratch.total` and `scratch.entries`. Returns the loss, which is 0 only if all targets are equal, and for
    the absolute error the median. Its rows must be in the order of their targets."""
    if problem.width > 4:
        return _summarise_wide(problem, scratch, rows), 0.0
    origin, sums = problem.targets[rows[0], 0], splat(0.0, 4)
    for place in range(len(rows)):
        weight, offset = problem.weights[rows[place]], problem.targets[rows[place], 0] - origin
        entry = interleave(pair(1.0, weight * offset), pair(weight, weight * offset * offset))
        store(scratch.entries, 4 * place, entry)
        sums += entry
    store(scratch.total, 0, sums)
    if problem.criterion != ABSOLUTE:
        squares = lane(sums, SQUARES)
        return max(squares - lane(sums, SUM) * lane(sums, SUM) / lane(sums, WEIGHT), squares * 1e-16), 0.0
    half, middle, below = lane(sums, WEIGHT) / 2, 0, scratch.entries[WEIGHT]
    while below < half * (1 - 1e-12):
        middle += 1
        below += scratch.entries[4 * middle + WEIGHT]
    median = problem.targets[rows[middle], 0]
    if below <= half * (1 + 1e-12):
        median += (problem.targets[rows[middle + 1], 0] - median) / 2
    loss = 0.0
    for place in range(len(rows)):
        loss += problem.weights[rows[place]] * abs(problem.targets[rows[place], 0] - median)
    return loss, median


@inline
def _summarise_wide(problem: Problem, scratch: Scratch, rows: Int32s) -> float:
    statistics, mixed, loss = scratch.total, False, 0.0
    clear(statistics)
    for place in range(len(rows)):
        add_wide(problem, rows, place, statistics)
        for output in range(problem.targets.shape[1]):
            mixed |= problem.targets[rows[place], output] != problem.targets[rows[0], output]
    if not mixed:
        return 0.0
    for output in range(problem.n_sums):
        own = statistics[WIDE_SUMS + output]
        mean = own / statistics[WEIGHT]
        if problem.one_hot:
            loss += -own * math.log(max(mean, _TINY)) if problem.criterion == DEVIANCE else own * (1 - mean)
            continue
        for place in range(len(rows)):
            weight, target = problem.weights[rows[place]], problem.targets[rows[place], output]
            if problem.criterion != DEVIANCE:
                loss += weight * (target - problem.targets[rows[0], output] - mean) ** 2
            elif target > 0:
                loss += weight * target * math.log(target / mean)
    return max(loss, _TINY)


@inline
def is_allowed(limits: Limits, node: Float64s, count: float, weight: float) -> bool:
    enough_rows = min(count, node[COUNT] - count) >= limits.min_rows
    return enough_rows & (min(weight, node[WEIGHT] - weight) > limits.min_weight)


@inline
def heavier_side(scratch: Scratch, left_weight: float) -> int:
    """The rule for a node with no missing values: any that come later go with most of the weight."""
    return where(2 * left_weight <= scratch.total[WEIGHT] * (1 + 1e-12), MISSING_RIGHT, MISSING_LEFT)


@inline
def sweep(
    problem: Problem, scratch: Scratch, limits: Limits, node: Node, keys: Int64s, by_bins: bool, only: int, bar: float
) -> tuple[float, int, float]:
    """Try every cut between two codes, or if cuts are random, the one after `keys[only]`.

    Returns the greatest fall in loss, the place of the last key to its left, and the weight there. The place is -1
    unless the fall is above `bar`. The keys are of the histogram or of the node's rows.
    """
    first, last = (only, only) if limits.random_cuts else (0, len(keys) - 2)
    if problem.criterion == ABSOLUTE:
        return _sweep_absolute(scratch, keys, first, last, node.loss, limits, bar, node.margin)
    if problem.width > 4:
        rows = node.rows[: 0 if by_bins else len(node.rows)]
        return _sweep_wide(problem, scratch, rows, keys, first, last, limits, bar, node.margin)
    table = scratch.histogram if by_bins else scratch.entries
    return _sweep_squared(table, keys, first, last, scratch.total, limits, bar, node.margin)


@inline
def _entry(table: Float64s, keys: Int64s, index: int) -> Any:
    return load(table, 4 * (keys[index] & LOW_HALF), 4)


@subkernel
def _sweep_squared(
    table: Float64s, keys: Int64s, first: int, last: int, node: Float64s, limits: Limits, bar: float, margin: float
) -> tuple[float, int, float]:
    """For one column. The fall in squared error is (S_L - W_L S / W)² W / (W_L W_R).

    Most cuts fall below the bar, so they are screened four at a time, with no division.
    """
    left, whole, mean, best = splat(0.0, 4), node[WEIGHT], node[SUM] / node[WEIGHT], -1
    for index in range(first):
        left += _entry(table, keys, index)
    best_weight, bar, margin, start = 0.0, bar / whole, margin / whole, first
    while start <= last:
        while start + 3 <= last:
            a = left + _entry(table, keys, start)
            b = a + _entry(table, keys, start + 1)
            c = b + _entry(table, keys, start + 2)
            d = c + _entry(table, keys, start + 3)
            weights = interleave(pair(lane(a, WEIGHT), lane(c, WEIGHT)), pair(lane(b, WEIGHT), lane(d, WEIGHT)))
            sums = interleave(pair(lane(a, SUM), lane(c, SUM)), pair(lane(b, SUM), lane(d, SUM)))
            excesses = sums - weights * mean
            if bitmask(excesses * excesses > (weights * (whole - weights)) * bar):
                break
            left, start = d, start + 4
        for index in range(start, min(start + 4, last + 1)):
            left += _entry(table, keys, index)
            weight = lane(left, WEIGHT)
            excess = lane(left, SUM) - weight * mean
            gain = excess * excess / (weight * (whole - weight))
            allowed = ((keys[index] ^ keys[index + 1]) > LOW_HALF) & is_allowed(limits, node, lane(left, COUNT), weight)
            better = allowed & (gain > bar)
            bar, best, best_weight = (
                where(better, gain + margin, bar),
                where(better, index, best),
                where(better, weight, best_weight),
            )
        start += 4
    return (bar - margin) * whole, best, best_weight


@inline
def _own_deviance(sums: Any, weight: float) -> Any:
    """The part of the deviance that depends on how rows are grouped, with its sign changed."""
    return sums * log(max(sums / weight, _TINY))


@subkernel
def _sweep_wide(
    problem: Problem,
    scratch: Scratch,
    rows: Int32s,
    keys: Int64s,
    first: int,
    last: int,
    limits: Limits,
    bar: float,
    margin: float,
) -> tuple[float, int, float]:
    """For several columns, or the deviance. The keys are of `rows`, or of the histogram if there are none."""
    left, node, best, best_weight, unsplit = scratch.left, scratch.total, -1, 0.0, splat(0.0, 4)
    clear(left)
    for at in range(WIDE_SUMS, problem.width if problem.criterion == DEVIANCE else 0, 4):
        unsplit += _own_deviance(load(node, at, 4), node[WEIGHT])
    for index in range(last + 1):
        if len(rows):
            add_wide(problem, rows, keys[index] & LOW_HALF, left)
        else:
            for at in range(0, problem.width, 4):
                own = load(scratch.histogram, problem.width * (keys[index] & LOW_HALF) + at, 4)
                store(left, at, load(left, at, 4) + own)
        weight, other = left[WEIGHT], node[WEIGHT] - left[WEIGHT]
        if (
            index < first
            or not (keys[index] ^ keys[index + 1]) >> 32
            or not is_allowed(limits, node, left[COUNT], weight)
        ):
            continue
        terms, emptied = splat(0.0, 4), 0
        for at in range(WIDE_SUMS, problem.width, 4):
            sums, whole = load(left, at, 4), load(node, at, 4)
            if problem.criterion == DEVIANCE:
                terms += _own_deviance(sums, weight) + _own_deviance(max(whole - sums, 0.0), other)
                emptied |= bitmask(min(sums, whole - sums) < whole * 1e-12)
            else:
                excess = sums - whole * (weight / node[WEIGHT])
                terms += excess * excess
        gain = (
            total(terms - unsplit) if problem.criterion == DEVIANCE else total(terms) * node[WEIGHT] / (weight * other)
        )
        if gain > bar and (problem.one_hot or not emptied):  # a Poisson mean of zero would rule out every count
            bar, best, best_weight = gain + margin, index, weight
    return bar - margin, best, best_weight


@subkernel
def _sweep_absolute(
    scratch: Scratch, keys: Int64s, first: int, last: int, loss: float, limits: Limits, bar: float, margin: float
) -> tuple[float, int, float]:
    """The keys are of rows, whose places rank their targets. So a Fenwick tree over places gives the median of the rows
    added so far, and the sums below it, in log n steps. One pass adds from the right and one from the left."""
    n_rows, tree, entries = len(keys), scratch.partial_sums, scratch.entries
    best, best_weight = -1, 0.0
    for from_left in range(2):
        clear(tree[: 2 * n_rows + 2])
        added = pair(0.0, 0.0)
        for step in range(last + 1 if from_left else n_rows - 1 - first):
            index = step if from_left else n_rows - 1 - step
            entry, at = load(entries, 4 * (keys[index] & LOW_HALF) + WEIGHT, 2), (keys[index] & LOW_HALF) + 1
            added += entry
            while at <= n_rows:
                store(tree, 2 * at, load(tree, 2 * at, 2) + entry)
                at += at & -at
            cut, weight = index - 1 + from_left, lane(added, 0)
            if cut < first or cut > last or not (keys[cut] ^ keys[cut + 1]) >> 32:
                continue
            below, place = pair(0.0, 0.0), 0
            for level in range(bit_length(n_rows) - 1, -1, -1):
                further = place + (1 << level)
                if further < n_rows:
                    more = below + load(tree, 2 * further, 2)
                    short = 2 * lane(more, 0) < weight
                    below, place = where(short, more, below), where(short, further, place)
            median = entries[4 * place + SUM] / entries[4 * place + WEIGHT]
            own_loss = lane(added, 1) - 2 * lane(below, 1) + median * (2 * lane(below, 0) - weight)
            if not from_left:
                scratch.losses[cut] = own_loss
            elif loss - own_loss - scratch.losses[cut] > bar and is_allowed(limits, scratch.total, cut + 1.0, weight):
                bar, best, best_weight = loss - own_loss - scratch.losses[cut] + margin, cut, weight
    return bar - margin, best, best_weight
