"""What a search has found so far for a block of queries: for each, a heap with its farthest row on top.

Rows are ordered by key and then by number, so the outcome does not depend on the order in which they are offered.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Float64s, Int64s

NO_ROW = 2**62


class Found(NamedTuple):
    keys: Float64s  # the heaps, end to end; an empty place holds infinity and NO_ROW
    rows: Int64s
    starts: Int64s  # of each query's heap, and the end of the last
    limits: Float64s  # a query wants no row with a larger key,
    last_rows: Int64s  # nor one with that key and a larger number,
    own_rows: Int64s  # nor this one
    counts: Int64s  # the rows that were wanted when offered
    narrows: bool  # whether limits fall to the top of the heap; if not, a radius is being searched

    @classmethod
    def empty(cls, room: NDArray[np.int64], own_rows: NDArray[np.int64], fixed_limit: float | None) -> "Found":
        starts = np.concatenate([[0], np.cumsum(room)])
        limits = np.full(len(room), np.inf if fixed_limit is None else fixed_limit)
        heaps = np.full(starts[-1], np.inf), np.full(starts[-1], NO_ROW)
        last_rows, counts = np.full(len(room), NO_ROW), np.zeros(len(room), np.int64)
        return cls(*heaps, starts, limits, last_rows, own_rows, counts, fixed_limit is None)


@inline
def precedes(key: float, row: int, other_key: float, other_row: int) -> Any:
    return (key < other_key) | ((key == other_key) & (row < other_row))


@subkernel
def _replace_top(keys: Float64s, rows: Int64s, key: float, row: int) -> None:
    hole, child = 0, 1
    while child < len(keys):
        sibling = min(child + 1, len(keys) - 1)
        child = simd.where(precedes(keys[child], rows[child], keys[sibling], rows[sibling]), sibling, child)
        if not precedes(key, row, keys[child], rows[child]):
            break
        keys[hole], rows[hole] = keys[child], rows[child]
        hole, child = child, 2 * child + 1
    keys[hole], rows[hole] = key, row


@subkernel
def offer(found: Found, query: int, key: float, row: int) -> None:
    """No row may be offered to a query twice."""
    if precedes(key, row, found.limits[query], found.last_rows[query]) and row != found.own_rows[query]:
        start, end = found.starts[query], found.starts[query + 1]
        _replace_top(found.keys[start:end], found.rows[start:end], key, row)
        found.counts[query] += 1
        if found.narrows:
            found.limits[query], found.last_rows[query] = found.keys[start], found.rows[start]


@kernel
def sort_heaps(keys: Float64s, rows: Int64s, starts: Int64s) -> None:
    """Nearest first, and empty places last."""
    for query in range(len(starts) - 1):
        start = starts[query]
        for end in range(starts[query + 1] - 1, start, -1):
            key, row = keys[end], rows[end]
            keys[end], rows[end] = keys[start], rows[start]
            _replace_top(keys[start:end], rows[start:end], key, row)
