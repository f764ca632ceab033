"""Histograms of gradients: for each code of each feature, the sums over a node's rows, in fixed point.

Features stand in blocks of four, as [code][feature][2], so that the search reads four features in one cache line.
"""

from typing import Any, NamedTuple

import numpy as np

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import convert, load, prefetch, splat, store
from fivefold.core.spans import Float32s, Int32s, Int64s, UInt32s, aligned_zeros
from fivefold.engines.trees.binning import Binned, code_at, column_of
from fivefold.engines.trees.fixed_point import Units, to_entry

NO_FEATURE = -1
BATCH_ROWS = 2048
_ROWS_AHEAD = 32


class Layout(NamedTuple):
    features: Int64s  # four for each block, padded with NO_FEATURE
    starts: Int64s  # where each block begins in a histogram, and where the last ends
    n_narrow_blocks: int  # the leading ones, whose codes all fit bytes
    by_row: UInt32s  # their codes row by row, a block in each item
    n_rows: int


class Batch(NamedTuple):
    """Rows gathered for adding, with room to round their number up."""

    entries: Int64s
    codes: UInt32s  # of eight blocks


def new_batch() -> Batch:
    return Batch(aligned_zeros(2 * (BATCH_ROWS + 4), np.int64), aligned_zeros(8 * (BATCH_ROWS + 4), np.uint32))


def lay_out(binned: Binned, n_rows: int) -> Layout:
    """The blocks of a matrix that was binned `by_row`, without the features that have only the missing code."""
    sizes = np.diff(binned.offsets)
    narrow, wide = np.flatnonzero((binned.shifts == 0) & (sizes > 1)), np.flatnonzero(binned.shifts)
    narrow, wide = narrow[np.argsort(binned.starts[narrow])], wide[np.argsort(sizes[wide], kind="stable")]
    parts = narrow, wide if sizes.max() > 1 else np.zeros(1, np.intp)
    features = np.concatenate([np.append(part, np.full(-len(part) % 4, NO_FEATURE)) for part in parts])
    lengths = 8 * np.where(features == NO_FEATURE, 0, sizes[features]).reshape(-1, 4).max(axis=1)
    return Layout(
        features, np.append(0, np.cumsum(lengths)), -(-len(narrow) // 4), binned.codes.view(np.uint32), n_rows
    )


@inline
def _add_row(block: Int64s, codes: int, entry: Any) -> None:
    for place in range(4):
        at = 8 * ((codes >> (8 * place)) & 255) + 2 * place
        store(block, at, load(block, at, 2) + entry)


@subkernel
def add_rows(
    binned: Binned,
    layout: Layout,
    gradients: Float32s,
    units: Units,
    rows: Int32s,
    first_block: int,
    stop_block: int,
    batch: Batch,
    histogram: Int64s,
) -> None:
    """Add rows to some blocks of a histogram. `gradients` holds each row's gradient and hessian side by side.

    A batch of rows is gathered and then added to one block at a time, which stays in the first-level cache. The codes
    of four rows are read before any is added: see "loads first" in `core.simd`.
    """
    n_narrow, entries, codes = layout.n_narrow_blocks, batch.entries, batch.codes
    for first_row in range(0, len(rows), BATCH_ROWS):
        n_rows = min(BATCH_ROWS, len(rows) - first_row)
        for first in range(first_block, stop_block, 8):
            by_row = layout.by_row[min(first, n_narrow) :]
            for index in range(n_rows):
                row, coming = rows[first_row + index], rows[min(first_row + index + _ROWS_AHEAD, len(rows) - 1)]
                prefetch(by_row, coming * n_narrow)
                prefetch(by_row, coming * n_narrow + 7)
                prefetch(gradients, 2 * coming)
                store(codes, 8 * index, load(by_row, row * n_narrow, 8))
                store(entries, 2 * index, to_entry(convert(load(gradients, 2 * row, 2), np.float64), units))
            store(codes, 8 * n_rows, splat(np.uint32(0), 32))
            store(entries, 2 * n_rows, splat(0, 8))
            for block in range(first, min(first + 8, stop_block, n_narrow)):
                sums, own = histogram[layout.starts[block] :], codes[block - first :]
                for index in range(0, n_rows, 4):
                    a, b, c, d = own[8 * index], own[8 * index + 8], own[8 * index + 16], own[8 * index + 24]
                    _add_row(sums, a, load(entries, 2 * index, 2))
                    _add_row(sums, b, load(entries, 2 * index + 2, 2))
                    _add_row(sums, c, load(entries, 2 * index + 4, 2))
                    _add_row(sums, d, load(entries, 2 * index + 6, 2))
        for place in range(4 * max(first_block, n_narrow), 4 * stop_block):
            if layout.features[place] != NO_FEATURE:
                column = column_of(binned, layout.features[place])
                sums = histogram[layout.starts[place >> 2] + 2 * (place & 3) :]
                for index in range(n_rows):
                    codes[index] = code_at(column, rows[first_row + index])
                for index in range(n_rows):
                    store(sums, 8 * codes[index], load(sums, 8 * codes[index], 2) + load(entries, 2 * index, 2))
