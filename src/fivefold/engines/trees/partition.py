"""Sending a node's rows to its children."""

import numpy as np

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import bitmask, copy, load, store_chosen, widen
from fivefold.core.spans import Bytes, Int32s, on_stack
from fivefold.engines.trees.binning import Binned, code_at, column_of
from fivefold.engines.trees.nodes import CATEGORY_SET
from fivefold.engines.trees.rare import COST_OF_A_LOOKUP, Rare, rare_code

_ROWS_AT_ONCE = 512


@inline
def _mark_unusual(rare: Rare, feature: int, rule: int, limit: int, marks: Bytes, mark: int) -> None:
    """The rows that do not go the way of the feature's zeros."""
    zeros_go_left = rare.usual[feature] - rule <= limit
    for at in range(rare.column_starts[feature], rare.column_starts[feature + 1]):
        marks[rare.rows[at]] = mark * ((0 <= rare.column_codes[at] - rule <= limit) != zeros_go_left)


@subkernel
def partition(
    binned: Binned,
    feature: int,
    rule: int,
    cut: int,
    listed: Int32s,
    rows: Int32s,
    spare: Int32s,
    marks: Bytes,
    mirrored: bool,
) -> int:
    """Move the rows that go left (if `mirrored`, right) to the front, keeping each side's order; return their number.

    Codes up to `cut` go left, or for a category set the `listed` ones. `marks` has a zero for each code and for each of
    `rare.n_rows`, and is left so. Codes are read well before rows are moved: see "loads first" in `core.simd`.
    """
    column, keys, n_left, n_right = column_of(binned, feature), on_stack(_ROWS_AT_ONCE, np.uint32), 0, 0
    # MISSING_RIGHT is 1: taking it from code 0 wraps round to the highest key of all.
    shift, limit = (widen(0), widen(0)) if rule == CATEGORY_SET else (rule, cut - rule)
    for index in range(len(listed)):
        marks[listed[index]] = 1
    rare, usual = binned.rare, binned.rare.usual[feature]
    by_marks = usual and rare.column_starts[feature + 1] - rare.column_starts[feature] < COST_OF_A_LOOKUP * len(rows)
    if by_marks:
        _mark_unusual(rare, feature, rule, limit, marks, 1)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[first : min(first + _ROWS_AT_ONCE, len(rows))]
        if rule == CATEGORY_SET:
            for index in range(len(some)):
                keys[index] = 1 - marks[code_at(column, some[index])]
        elif by_marks:
            for index in range(len(some)):
                keys[index] = cut + (marks[some[index]] != (usual > cut))
        elif usual:
            for index in range(len(some)):
                keys[index] = rare_code(rare, some[index], feature)
        elif column[1] == 1:
            for index in range(len(some)):
                keys[index] = column[0][some[index]]
        else:
            for index in range(len(some)):
                keys[index] = code_at(column, some[index])
        for index in range(0, len(some) - 7, 8):
            eight, go_left = load(some, index, 8), bitmask(load(keys, index, 8) - shift <= limit) ^ (255 * mirrored)
            n_left = store_chosen(rows, n_left, eight, go_left)
            n_right = store_chosen(spare, n_right, eight, 255 - go_left)
        for index in range(len(some) & -8, len(some)):
            row, goes_left = some[index], (np.uint32(keys[index] - shift) <= limit) != mirrored
            rows[n_left], spare[n_right] = row, row
            n_left, n_right = n_left + goes_left, n_right + 1 - goes_left
    for index in range(len(listed)):
        marks[listed[index]] = 0
    if by_marks:
        _mark_unusual(rare, feature, rule, limit, marks, 0)
    copy(spare[:n_right], rows[n_left:])
    return n_left
