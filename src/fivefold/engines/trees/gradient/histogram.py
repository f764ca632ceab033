"""Histograms of gradients: for each code of each feature, the sums over a node's rows, in fixed point.

Features stand in blocks of four, as [code][feature][2], so that the search reads four features in one cache line.
"""

from typing import Any, NamedTuple

import numpy as np

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import convert, load, prefetch, splat, store
from fivefold.core.spans import Float32s, Int32s, Int64s, UInt32s, aligned_zeros, on_stack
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
    n_full_blocks: int  # those after them are of rare features
    row_starts: Int64s  # into `rare_places`
    rare_places: Int32s  # row by row, where in a histogram the cells of rare features go


class Batch(NamedTuple):
    """Rows gathered for adding, with room to round their number up."""

    entries: Int64s
    codes: UInt32s  # of eight blocks


def new_batch() -> Batch:
    return Batch(aligned_zeros(2 * (BATCH_ROWS + 4), np.int64), aligned_zeros(8 * (BATCH_ROWS + 4), np.uint32))


def lay_out(binned: Binned, n_rows: int) -> Layout:
    """The blocks of a matrix that was binned `by_row`, without the features that are all missing or rare and empty."""
    sizes, rare = np.diff(binned.offsets), binned.rare
    narrow = np.flatnonzero((binned.shifts == 0) & (sizes > 1) & (rare.usual == 0))
    wide, seldom = np.flatnonzero(binned.shifts), np.flatnonzero(np.diff(rare.column_starts))
    if not len(narrow) + len(wide) + len(seldom):
        wide = np.flatnonzero(rare.usual == 0)[:1]
    keys = (narrow, binned.starts), (wide, sizes), (seldom, sizes)
    parts = [part[np.argsort(key[part], kind="stable")] for part, key in keys]
    features = np.concatenate([np.append(part, np.full(-len(part) % 4, NO_FEATURE)) for part in parts])
    starts = np.append(
        0, np.cumsum(8 * np.where(features == NO_FEATURE, 0, sizes[features]).reshape(-1, 4).max(axis=1))
    )
    n_narrow, n_wide = -(-len(narrow) // 4), -(-len(wide) // 4)
    code_zero = np.zeros(len(sizes) + 1, np.int32)  # the last is for NO_FEATURE
    code_zero[features] = (starts[:-1, None] + np.arange(0, 8, 2)).ravel()
    places, by_row = code_zero[rare.features] + 8 * rare.row_codes, binned.codes.view(np.uint32)
    return Layout(features, starts, n_narrow, by_row, n_rows, n_narrow + n_wide, rare.row_starts, places)


def for_blocks(layout: Layout, first_block: int, stop_block: int) -> Layout:
    """Without the rare cells of other blocks."""
    kept = (layout.rare_places >= layout.starts[first_block]) & (layout.rare_places < layout.starts[stop_block])
    return layout._replace(
        row_starts=np.append(0, np.cumsum(kept))[layout.row_starts], rare_places=layout.rare_places[kept]
    )


@inline
def _add_rare_rows(layout: Layout, gradients: Float32s, units: Units, rows: Int32s, histogram: Int64s) -> Any:
    """Returns the sum of the rows' entries."""
    total = splat(0, 2)
    for index in range(len(rows)):
        row = rows[index]
        prefetch(layout.rare_places, layout.row_starts[rows[min(index + 8, len(rows) - 1)]])
        entry = to_entry(convert(load(gradients, 2 * row, 2), np.float64), units)
        for at in range(layout.row_starts[row], layout.row_starts[row + 1]):
            store(histogram, layout.rare_places[at], load(histogram, layout.rare_places[at], 2) + entry)
        total += entry
    return total


@inline
def _add_zeros(binned: Binned, layout: Layout, block: int, total: Any, histogram: Int64s) -> None:
    """Give each rare feature's usual code whatever of the `total` its cells have left."""
    entries, cells, sums = histogram[layout.starts[block] :], splat(0, 8), on_stack(8, np.int64)
    for at in range(0, layout.starts[block + 1] - layout.starts[block], 8):
        cells += load(entries, at, 8)
    store(sums, 0, cells)
    for place in range(4):
        if layout.features[4 * block + place] != NO_FEATURE:
            at = 8 * binned.rare.usual[layout.features[4 * block + place]] + 2 * place
            store(entries, at, load(entries, at, 2) + total - load(sums, 2 * place, 2))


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
    """Add rows to some blocks of a histogram, of which any rare ones are zeros and are the layout's own.

    `gradients` holds each row's gradient and hessian side by side. A batch of rows is gathered and then added to one
    block at a time, which stays in the first-level cache. The codes of four rows are read before any is added: see
    "loads first" in `core.simd`.
    """
    n_narrow, entries, codes = layout.n_narrow_blocks, batch.entries, batch.codes
    if stop_block > max(first_block, layout.n_full_blocks):
        total = _add_rare_rows(layout, gradients, units, rows, histogram)
        for block in range(max(first_block, layout.n_full_blocks), stop_block):
            _add_zeros(binned, layout, block, total, histogram)
        stop_block = layout.n_full_blocks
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
