"""Putting a node's rows, or its bins, in the order of one feature."""

from typing import Any

import numpy as np

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import bit_length, bitmask, clear, copy, count_ones, lane, load, lowest_one, splat, store, view
from fivefold.core.spans import Int32s, Int64s, on_stack
from fivefold.engines.trees.binning import code_at, column_of
from fivefold.engines.trees.cart.problem import COUNT, DEVIANCE, WEIGHT, WIDE_SUMS, Problem, Scratch

LOW_HALF = 2**32 - 1
FEW_KEYS = 32
_DIGIT_BITS = 11
_COUNTERS = 2**_DIGIT_BITS


@subkernel
def sort_keys(keys: Int64s, spare: Int64s, places: Int32s) -> None:
    """Sort keys whose low halves differ. Those of one code keep their order, or take that of the low halves."""
    n_keys = len(keys)
    if n_keys <= FEW_KEYS:
        # A key's place is the number of smaller keys, which a few vector comparisons count with no branch.
        padded = on_stack(FEW_KEYS, np.int64)
        store(padded, 0, splat(2**63 - 1, FEW_KEYS))
        for index in range(n_keys):
            padded[index], places[index] = keys[index], 0
        for first in range(0, n_keys, 16):
            others = load(padded, first, 16)
            for index in range(n_keys):
                places[index] += count_ones(bitmask(others < padded[index]))
        for index in range(n_keys):
            keys[places[index]] = padded[index]
        return
    lowest = highest = keys[0]
    for index in range(n_keys):
        lowest, highest = min(lowest, keys[index]), max(highest, keys[index])
    # A radix sort from the lowest digit, with digits no larger than the number of keys can pay for.
    n_bits = bit_length((highest >> 32) - (lowest >> 32))
    n_passes = -(-n_bits // min(_DIGIT_BITS, bit_length(n_keys)))
    digit_bits, source, target = -(-n_bits // max(n_passes, 1)), keys, spare[:n_keys]
    for number in range(n_passes):
        _sort_by_digit(source, target, places, lowest & ~LOW_HALF, 32 + number * digit_bits, (1 << digit_bits) - 1)
        source, target = target, source
    if n_passes & 1:
        copy(source, keys)


@inline
def _sort_by_digit(source: Int64s, target: Int64s, places: Int32s, origin: int, shift: int, mask: int) -> None:
    """A stable counting sort. It takes four keys at a time: see "loads first" in `core.simd`."""
    counters, n_keys, before = on_stack(_COUNTERS, np.int32), len(source), 0
    clear(counters[: mask + 1])
    for first in range(0, n_keys - 3, 4):
        digits = view(view(load(source, first, 4) - origin, np.uint64) >> shift, np.int64) & mask
        for index in range(4):
            places[first + index] = place = counters[lane(digits, index)]
            counters[lane(digits, index)] = place + 1
    for index in range(n_keys & -4, n_keys):
        places[index] = place = counters[((source[index] - origin) >> shift) & mask]
        counters[((source[index] - origin) >> shift) & mask] = place + 1
    for digit in range(mask + 1):
        counters[digit], before = before, before + counters[digit]
    for index in range(n_keys):
        places[index] += counters[((source[index] - origin) >> shift) & mask]
    for first in range(0, n_keys - 3, 4):
        a, b, c, d, four = (
            places[first],
            places[first + 1],
            places[first + 2],
            places[first + 3],
            load(source, first, 4),
        )
        target[a], target[b], target[c], target[d] = lane(four, 0), lane(four, 1), lane(four, 2), lane(four, 3)
    for index in range(n_keys & -4, n_keys):
        target[places[index]] = source[index]


@inline
def add_wide(problem: Problem, rows: Int32s, place: int, statistics: Any) -> None:
    """Add a row to wide statistics. Squared errors are taken from the node's first row, so that offsets cancel."""
    weight, target = problem.weights[rows[place]], problem.targets[rows[place]]
    statistics[COUNT] += 1
    statistics[WEIGHT] += weight
    if problem.one_hot:
        statistics[WIDE_SUMS + int(target[0])] += weight
        return
    for output in range(problem.n_sums):
        origin = 0.0 if problem.criterion == DEVIANCE else problem.targets[rows[0], output]
        statistics[WIDE_SUMS + output] += weight * (target[output] - origin)


@inline
def add_to_bin(problem: Problem, scratch: Scratch, rows: Int32s, place: int, number: int) -> None:
    sums = scratch.histogram[problem.width * number :]
    if problem.width == 4:
        store(sums, 0, load(sums, 0, 4) + load(scratch.entries, 4 * place, 4))
    else:
        add_wide(problem, rows, place, sums)


@subkernel
def keys_of_rows(problem: Problem, scratch: Scratch, rows: Int32s, feature: int) -> None:
    column = column_of(problem.binned, feature)
    for place in range(len(rows)):
        scratch.keys[place] = (code_at(column, rows[place]) << 32) | place
    sort_keys(scratch.keys[: len(rows)], scratch.spare_keys, scratch.spare_rows)


@subkernel
def keys_of_bins(problem: Problem, scratch: Scratch, rows: Int32s, feature: int, keys: Int64s) -> int:
    """Add the rows to the histogram, write a key for each bin that they occupy, and return the number of those."""
    column, codes = column_of(problem.binned, feature), scratch.spare_rows
    marks = scratch.marks
    for place in range(len(rows)):
        codes[place] = code_at(column, rows[place])
    for place in range(len(rows)):
        code = codes[place]
        marks[code] = 1
        add_to_bin(problem, scratch, rows, place, code)
    n_keys = 0
    for first in range(0, problem.binned.offsets[feature + 1] - problem.binned.offsets[feature], 64):
        occupied = bitmask(load(marks, first, 64) != 0)
        store(marks, first, splat(np.uint8(0), 64))
        while occupied:
            code = first + lowest_one(occupied)
            keys[n_keys], n_keys, occupied = (code << 32) | code, n_keys + 1, occupied & (occupied - 1)
    return n_keys


@inline
def clear_bins(problem: Problem, scratch: Scratch, keys: Int64s) -> None:
    if 6 * len(keys) * problem.width > len(scratch.histogram):
        clear(scratch.histogram)
        return
    for offset in range(0, problem.width, 4):
        for index in range(len(keys)):
            store(scratch.histogram, problem.width * (keys[index] & LOW_HALF) + offset, splat(0.0, 4))
