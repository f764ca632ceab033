"""Histograms of gradients: for each code of each feature, the sums over a node's rows.

An entry is two int64: the gradient in fixed point, and the hessian in fixed point above the count of rows. One vector
addition updates all three. Integers add exactly, so neither the order of rows nor their sharing among threads changes
a sum, and a sibling's histogram is exactly its parent's less the other child's.

Features stand in blocks of four, as [code][feature][2], so that the search reads four features in one cache line.
"""

from typing import Any, NamedTuple

import numpy as np

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import bit_length, convert, lane, load, pair, prefetch, round_to_int64, splat, store, view
from fivefold.core.spans import ByteMatrix, Float32s, Int32s, Int64s, aligned_zeros
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.binning import Binned, code_at, column_of

NO_FEATURE = -1
_BLOCKS_IN_CACHE = 16  # 256 kB of histogram, and one cache line of a row
_ROWS_AHEAD = 16


class Layout(NamedTuple):
    features: Int64s  # four for each block, padded with NO_FEATURE
    starts: Int64s  # where each block begins in a histogram, and where the last ends
    by_row: ByteMatrix  # the codes of the leading blocks, all those that fit bytes, row by row


class Units(NamedTuple):
    """The fixed point of one tree."""

    gradient: float  # what 1.0 becomes
    hessian: float
    count_bits: int


def lay_out(binned: Binned, n_rows: int, n_threads: int) -> Layout:
    """Put features of the same kind and about the same number of codes together, and leave out those with one."""
    sizes = np.diff(binned.offsets)
    order = np.lexsort((sizes, binned.categorical, binned.shifts))
    order = order[sizes[order] > 1] if sizes.max() > 1 else order[:1]
    features = np.append(order, np.full(-len(order) % 4, NO_FEATURE))
    by_block = np.append(order, np.full(-len(order) % 4, order[-1])).reshape(-1, 4)
    n_narrow = np.count_nonzero(binned.shifts[by_block].max(axis=1) == 0)
    layout = Layout(
        features,
        np.append(0, np.cumsum(8 * sizes[by_block].max(axis=1))),
        aligned_zeros((n_rows, 4 * n_narrow), np.uint8),
    )
    columns = binned.starts[order[: 4 * n_narrow]]
    pieces = blocks(n_rows, 2**20 // len(features) + 1)
    parallel_map(lambda rows: _transpose(binned, columns + rows.start, layout.by_row[rows]), pieces, n_threads)
    return layout


@kernel
def _transpose(binned: Binned, columns: Int64s, by_row: ByteMatrix) -> None:
    for first in range(0, len(by_row), 256):
        for place in range(len(columns)):
            codes = binned.codes[columns[place] :]
            for row in range(first, min(first + 256, len(by_row))):
                by_row[row, place] = codes[row]


@inline
def _power_of_two_below(value: float) -> float:
    return lane(view(view(splat(value, 2), np.int64) & (0x7FF << 52), np.float64), 0)


@inline
def units_for(gradient_sum: float, hessian_sum: float, n_rows: int) -> Units:
    """The finest fixed point in which no sum overflows, given the sums of the sizes of all gradients and hessians.

    Scaling by the sum, not by the largest value times the rows, keeps the digits of ordinary rows beside outliers.
    """
    count_bits = bit_length(n_rows)
    gradient = _power_of_two_below(2.0**50 / max(gradient_sum, 1e-30))
    return Units(gradient, _power_of_two_below((1 << min(50, 62 - count_bits)) / max(hessian_sum, 1e-30)), count_bits)


@inline
def _entry(gradients: Float32s, row: int, units: Units) -> Any:
    fixed = round_to_int64(convert(load(gradients, 2 * row, 2), np.float64) * pair(units.gradient, units.hessian))
    return (fixed << pair(0, units.count_bits)) | pair(0, 1)


@subkernel
def add_rows(
    binned: Binned,
    layout: Layout,
    gradients: Float32s,
    units: Units,
    rows: Int32s,
    first_block: int,
    stop_block: int,
    histogram: Int64s,
) -> None:
    """Add rows to some blocks of a histogram. `gradients` holds each row's gradient and hessian side by side."""
    n_narrow = layout.by_row.shape[1] // 4
    for first in range(first_block, min(stop_block, n_narrow), _BLOCKS_IN_CACHE):
        stop = min(first + _BLOCKS_IN_CACHE, stop_block, n_narrow)
        for index in range(len(rows)):
            coming = rows[min(index + _ROWS_AHEAD, len(rows) - 1)]
            prefetch(layout.by_row[coming], 4 * first)
            prefetch(layout.by_row[coming], 4 * stop - 1)
            prefetch(gradients, 2 * coming)
            entry, codes = _entry(gradients, rows[index], units), layout.by_row[rows[index]]
            for block in range(first, stop):
                entries = histogram[layout.starts[block] :]
                for place in range(4):
                    at = 8 * np.int64(codes[4 * block + place]) + 2 * place
                    store(entries, at, load(entries, at, 2) + entry)
    for place in range(4 * max(first_block, n_narrow), 4 * stop_block):
        if layout.features[place] != NO_FEATURE:
            column = column_of(binned, layout.features[place])
            entries = histogram[layout.starts[place >> 2] + 2 * (place & 3) :]
            for index in range(len(rows)):
                at = 8 * code_at(column, rows[index])
                store(entries, at, load(entries, at, 2) + _entry(gradients, rows[index], units))
