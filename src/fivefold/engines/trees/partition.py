"""Sending a node's rows to its children."""

from fivefold.core.kernel import subkernel
from fivefold.core.simd import copy, prefetch
from fivefold.core.spans import Bytes, Int32s
from fivefold.engines.trees.binning import Binned, code_at, column_of
from fivefold.engines.trees.nodes import CATEGORY_SET

_ROWS_AHEAD = 64


@subkernel
def partition(
    binned: Binned, feature: int, rule: int, cut: int, listed: Int32s, rows: Int32s, spare: Int32s, marks: Bytes
) -> int:
    """Move the rows that go left to the front, keeping the order on each side; return how many they are.

    Codes up to `cut` go left, or for a category set the `listed` ones. `marks` has a zero for each code, and is left
    so. Each row is written to both sides and one side advances, so there is no branch to mispredict.
    """
    column, n_rows, n_right = column_of(binned, feature), len(rows), 0
    if rule == CATEGORY_SET:
        for index in range(len(listed)):
            marks[listed[index]] = 1
        for index in range(n_rows):
            row = rows[index]
            rows[index - n_right], spare[n_right] = row, row
            n_right += 1 - marks[code_at(column, row)]
        for index in range(len(listed)):
            marks[listed[index]] = 0
    else:
        # MISSING_RIGHT is 1: taking it from code 0 wraps round to the highest code of all.
        limit = cut - rule
        for index in range(n_rows):
            prefetch(column[0], rows[min(index + _ROWS_AHEAD, n_rows - 1)] << column[1])
            row = rows[index]
            rows[index - n_right], spare[n_right] = row, row
            n_right += (code_at(column, row) - rule) & 0xFFFFFFFF > limit
    copy(spare[:n_right], rows[n_rows - n_right :])
    return n_rows - n_right
