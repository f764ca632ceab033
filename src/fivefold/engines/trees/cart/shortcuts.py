"""Splitting on a number from its gathered codes alone, where no value is missing: no sorting and no histogram."""

import numpy as np

from fivefold.core.kernel import inline
from fivefold.core.simd import lane, largest, load, smallest, splat, store, view, where, widen
from fivefold.core.spans import Bytes, Int32s
from fivefold.engines.trees.binning import Binned, code_at, column_of
from fivefold.engines.trees.cart.criteria import heavier_side, is_allowed
from fivefold.engines.trees.cart.cuts import draw_cut
from fivefold.engines.trees.cart.problem import COUNT, SUM, WEIGHT, Limits, Node, Problem, Scratch, Split

_SPARSE = 16
NO_CODE = 2**31 - 1


@inline
def bytes_of(problem: Problem, n_rows: int, feature: int) -> tuple[Bytes, int]:
    """Where a feature's byte codes begin, and their stride.

    A small node's rows lie a cache line apart in every column. Read by row, they share lines and stay in the cache.
    """
    if _SPARSE * n_rows * len(problem.binned.starts) < len(problem.by_row):
        return problem.by_row[feature:], len(problem.binned.starts)
    return problem.binned.codes[problem.binned.starts[feature] :], 1


@inline
def gather_codes(problem: Problem, scratch: Scratch, rows: Int32s, feature: int) -> tuple[int, int]:
    """Write the rows' codes to `scratch.spare_rows`, padded with copies of the first; return the lowest and highest."""
    (source, width, mask), codes = column_of(problem.binned, feature), scratch.spare_rows
    source, stride = (source, width) if width > 1 else bytes_of(problem, len(rows), feature)
    lowest = highest = splat(np.int32(code_at((source, stride, mask), rows[0])), 8)
    store(codes, len(rows) & -8, lowest)
    for place in range(len(rows)):
        codes[place] = code_at((source, stride, mask), rows[place])
    for first in range(0, len(rows), 8):
        lowest, highest = min(lowest, load(codes, first, 8)), max(highest, load(codes, first, 8))
    return smallest(lowest), largest(highest)


@inline
def neighbours(codes: Int32s, n_rows: int, last_left: int) -> tuple[int, int]:
    """The highest code present that goes left, and the lowest that goes right."""
    left, right = splat(np.int32(0), 8), splat(np.int32(NO_CODE), 8)
    for first in range(0, n_rows, 8):
        eight = load(codes, first, 8)
        left, right = (
            max(left, where(eight > last_left, 0, eight)),
            min(right, where(eight > last_left, eight, NO_CODE)),
        )
    return widen(largest(left)), widen(smallest(right))


@inline
def try_random_cut(
    binned: Binned,
    scratch: Scratch,
    limits: Limits,
    node: Node,
    feature: int,
    lowest: int,
    highest: int,
    seed: int,
    best: Split,
) -> Split:
    """With the cut drawn first, one pass adds up its left side."""
    codes, whole, left = scratch.spare_rows, scratch.total, splat(0.0, 4)
    last_left, drawn = draw_cut(binned, feature, lowest, highest, seed)
    for place in range(len(node.rows)):
        goes_left = view(splat(codes[place], 8) - (last_left + 1) >> 31, np.int64)  # all ones, or zero
        left += view(view(load(scratch.entries, 4 * place, 4), np.int64) & goes_left, np.float64)
    weight = lane(left, WEIGHT)
    excess = lane(left, SUM) - weight * (whole[SUM] / whole[WEIGHT])
    gain = excess * excess * whole[WEIGHT] / (weight * (whole[WEIGHT] - weight))
    if not (gain > best.bar and is_allowed(limits, whole, lane(left, COUNT), weight)):
        return best
    cut, following = neighbours(codes, len(node.rows), last_left)
    return Split(gain + node.margin, feature, heavier_side(scratch, weight), cut, following, drawn)
