"""How kernels read a matrix, dense or sparse: eight rows at a time, while those rows stay in the nearest cache.

A pass calls `score_chunk`, turns the scores into one factor for each row, and calls `add_chunk`. That is the product
with X and the product with its transpose for one reading of X from memory. Scores and factors have a row for each
output and a SIMD lane for each row of the chunk.
"""

from typing import Any, NamedTuple

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import inline, subkernel
from fivefold.core.spans import Float64Matrix, Float64s, Floats, Int32s, Int64s

CHUNK = 8
LANES = 8  # on every processor, so that all add in the same order
# A chunk of wider rows overflows the nearest cache as float64, so for one output they are read from X itself.
FEWEST_COLUMNS_IN_PLACE = 256


class Rows(NamedTuple):
    """The matrix [X - shift, constant]. A sparse X is stored already shifted."""

    values: Floats  # row after row
    starts: Int64s  # of each sparse row in `values`; empty if dense
    columns: Int32s  # of each sparse value
    shift: Float64s  # padded with zeros as `Scratch.chunk` is
    constant: float  # 1 with an intercept, else 0
    n_rows: int
    n_columns: int


class Scratch(NamedTuple):
    chunk: Float64Matrix  # (CHUNK, n_columns + 1 padded to LANES), as wide as the sums; or no rows, to read in place
    scores: Float64Matrix  # (outputs, CHUNK)


@subkernel
def _dense_scores(coefficients: Float64Matrix, scratch: Scratch) -> None:
    chunk = scratch.chunk
    for output in range(len(coefficients)):
        for row in range(0, CHUNK, 4):  # four sums at once hide the latency of each
            a = b = c = d = simd.splat(0.0, LANES)
            for column in range(0, chunk.shape[1], LANES):
                factor = simd.load(coefficients[output], column, LANES)
                a = simd.multiply_add(simd.load(chunk[row], column, LANES), factor, a)
                b = simd.multiply_add(simd.load(chunk[row + 1], column, LANES), factor, b)
                c = simd.multiply_add(simd.load(chunk[row + 2], column, LANES), factor, c)
                d = simd.multiply_add(simd.load(chunk[row + 3], column, LANES), factor, d)
            scratch.scores[output, row] = simd.total(a)
            scratch.scores[output, row + 1] = simd.total(b)
            scratch.scores[output, row + 2] = simd.total(c)
            scratch.scores[output, row + 3] = simd.total(d)


@subkernel
def _add_dense(scratch: Scratch, sums: Float64Matrix) -> None:
    for output in range(len(sums)):
        factors = simd.load(scratch.scores[output], 0, CHUNK)
        for column in range(0, sums.shape[1], LANES):
            total = simd.load(sums[output], column, LANES)
            for row in range(CHUNK):
                total = simd.multiply_add(simd.load(scratch.chunk[row], column, LANES), simd.lane(factors, row), total)
            simd.store(sums[output], column, total)


@inline
def _four_rows(rows: Any, first: int) -> Any:
    """The last is repeated if they run out."""
    width, last = rows.n_columns, rows.n_rows - 1
    a, b = min(first, last) * width, min(first + 1, last) * width
    c, d = min(first + 2, last) * width, min(first + 3, last) * width
    return (
        rows.values[a : a + width],
        rows.values[b : b + width],
        rows.values[c : c + width],
        rows.values[d : d + width],
    )


@inline
def _shifted(row: Any, column: int, shift: Any) -> Any:
    return simd.convert(simd.load(row, column, LANES), np.float64) - shift


@subkernel
def _scores_in_place(rows: Rows, first: int, coefficients: Float64s, scores: Float64s) -> None:
    width = rows.n_columns
    whole = width - width % LANES
    for offset in range(0, CHUNK, 4):
        p, q, r, s = _four_rows(rows, first + offset)
        a = b = c = d = simd.splat(0.0, LANES)
        for column in range(0, whole, LANES):
            factor, shift = simd.load(coefficients, column, LANES), simd.load(rows.shift, column, LANES)
            a = simd.multiply_add(_shifted(p, column, shift), factor, a)
            b = simd.multiply_add(_shifted(q, column, shift), factor, b)
            c = simd.multiply_add(_shifted(r, column, shift), factor, c)
            d = simd.multiply_add(_shifted(s, column, shift), factor, d)
        scores[offset], scores[offset + 1] = simd.total(a), simd.total(b)
        scores[offset + 2], scores[offset + 3] = simd.total(c), simd.total(d)
    for offset in range(min(CHUNK, rows.n_rows - first)):
        row, rest = rows.values[(first + offset) * width :], rows.constant * coefficients[width]
        for column in range(whole, width):
            rest += (row[column] - rows.shift[column]) * coefficients[column]
        scores[offset] += rest


@subkernel
def _add_in_place(rows: Rows, first: int, factors: Float64s, sums: Float64s) -> None:
    width = rows.n_columns
    whole = width - width % LANES
    for offset in range(0, CHUNK, 4):
        p, q, r, s = _four_rows(rows, first + offset)
        a, b, c, d = factors[offset], factors[offset + 1], factors[offset + 2], factors[offset + 3]
        for column in range(0, whole, LANES):
            total, shift = simd.load(sums, column, LANES), simd.load(rows.shift, column, LANES)
            total = simd.multiply_add(_shifted(p, column, shift), a, total)
            total = simd.multiply_add(_shifted(q, column, shift), b, total)
            total = simd.multiply_add(_shifted(r, column, shift), c, total)
            simd.store(sums, column, simd.multiply_add(_shifted(s, column, shift), d, total))
    for offset in range(min(CHUNK, rows.n_rows - first)):
        row = rows.values[(first + offset) * width :]
        for column in range(whole, width):
            sums[column] += (row[column] - rows.shift[column]) * factors[offset]
        sums[width] += rows.constant * factors[offset]


@subkernel
def unpack_row(rows: Rows, row: int, upcoming: int, out: Float64s) -> None:
    """Write a dense row to `out` as shifted float64, and start fetching the row `upcoming`."""
    width = rows.n_columns
    values = rows.values[row * width : (row + 1) * width]
    whole = width - width % LANES
    for column in range(0, whole, LANES):
        simd.prefetch(rows.values, upcoming * width + column)
        simd.store(out, column, _shifted(values, column, simd.load(rows.shift, column, LANES)))
    simd.prefetch(rows.values, upcoming * width + whole)
    for column in range(whole, width):
        out[column] = values[column] - rows.shift[column]
    out[width] = rows.constant


@subkernel
def score_chunk(rows: Rows, first: int, coefficients: Float64Matrix, scratch: Scratch) -> None:
    """Overwrite the scratch with the scores of the rows from `first` on. Lanes past the last row are stale."""
    count = min(CHUNK, rows.n_rows - first)
    if len(rows.starts) == 0 and len(scratch.chunk) == 0:
        _scores_in_place(rows, first, coefficients[0], scratch.scores[0])
        return
    if len(rows.starts) == 0:
        for offset in range(count):
            unpack_row(rows, first + offset, first + offset + CHUNK, scratch.chunk[offset])
        _dense_scores(coefficients, scratch)
        return
    for output in range(len(coefficients)):
        for offset in range(count):
            score = rows.constant * coefficients[output, rows.n_columns]
            for at in range(rows.starts[first + offset], rows.starts[first + offset + 1]):
                score += rows.values[at] * coefficients[output, rows.columns[at]]
            scratch.scores[output, offset] = score


@subkernel
def add_chunk(rows: Rows, first: int, scratch: Scratch, sums: Float64Matrix) -> None:
    """Add to `sums` each row just scored, times its factor in `scratch.scores`, which must be 0 past the last row."""
    if len(rows.starts) == 0 and len(scratch.chunk) == 0:
        _add_in_place(rows, first, scratch.scores[0], sums[0])
        return
    if len(rows.starts) == 0:
        _add_dense(scratch, sums)
        return
    for output in range(len(sums)):
        for offset in range(min(CHUNK, rows.n_rows - first)):
            factor = scratch.scores[output, offset]
            sums[output, rows.n_columns] += factor * rows.constant
            for at in range(rows.starts[first + offset], rows.starts[first + offset + 1]):
                sums[output, rows.columns[at]] += factor * rows.values[at]
