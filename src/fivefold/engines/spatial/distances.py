"""The distances, as keys: numbers that order rows as the distance does and are cheaper to compute.

metric      key                                     distance
euclidean   Σ (a − b)²                              √key
manhattan   Σ |a − b|                               key
cosine      2 − 2 a·b, for rows of length 1 or 0    key / 2
another p   stretch · (Σ |a − b|^p)^(2/p)           √(key / stretch)

A small cosine key is computed as Σ (a − b)², which is the same without the cancellation. That sum is never more than
the key, but for rounding, so whatever bounds Euclidean keys from below serves for cosine too. The stretch does the same
for Minkowski's other orders, of which p = ∞ is the largest |a − b|. Kernels know a metric by its p, and cosine by 0.

Sums are in float64, with no fused operations, and column c goes to partial sum c mod 16. So a key has the same bits on
every processor, and for dense and sparse rows.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Float64s, Floats, Int64s, on_stack

Metric = Literal["euclidean", "manhattan", "cosine"]
EUCLIDEAN, MANHATTAN, COSINE = 2.0, 1.0, 0.0
CODES = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "cosine": COSINE}

LANES = 8
UNDERFLOW = 1e-300  # more than a sum can lose to numbers too small for float64
_PARTIAL_SUMS = 2 * LANES


class SparseLines(NamedTuple):
    """The rows of a CSR matrix, or the columns of a CSC one. Places ascend within a line."""

    values: Float64s
    places: Int64s
    starts: Int64s

    @classmethod
    def of(cls, matrix: Any) -> "SparseLines":
        return cls(matrix.data, matrix.indices.astype(np.int64, copy=False), matrix.indptr.astype(np.int64, copy=False))


@kernel
def _stretch(metric: float, n_columns: int) -> float:
    """More than the squared ratio of a Euclidean length to this metric's, which is at most n_columns^(1 − 2/p).

    It is a power of two, so it costs no digit.
    """
    if metric <= EUCLIDEAN:
        return 1.0 if metric == EUCLIDEAN else 2.0
    bits = simd.bit_length(n_columns)
    return float(1 << (bits if metric > 4 else (bits + 1) // 2))


def distances_from(keys: Any, metric: float, n_columns: int) -> Any:
    if metric in (MANHATTAN, COSINE):
        return keys / 2 if metric == COSINE else keys
    return np.sqrt(keys / _stretch(metric, n_columns))


def largest_key_within(radius: float, metric: float, n_columns: int) -> float:
    """So that a row is within a radius exactly when the distance reported for it is."""
    if metric in (MANHATTAN, COSINE):
        return 2 * radius if metric == COSINE else radius
    key = radius * radius
    while math.sqrt(key) > radius:
        key = math.nextafter(key, 0)
    while key < math.inf and math.sqrt(math.nextafter(key, math.inf)) <= radius:
        key = math.nextafter(key, math.inf)
    return key * _stretch(metric, n_columns)


@inline
def rounding_of(n_terms: int) -> float:
    """More than the relative error of a float64 sum of so many terms, in any order."""
    return (n_terms + 16) * 2.0**-50


@inline
def term(difference: Any, metric: float) -> Any:
    return max(difference, 0.0 - difference) if metric == MANHATTAN else difference * difference


@inline
def _dense_sum(query: Any, row: Any, metric: float) -> float:
    """Of the terms or, for cosine, of the products. The two halves of the partial sums take turns."""
    due = resting = simd.splat(0.0, LANES)
    whole = len(row) - len(row) % LANES
    for column in range(0, whole, LANES):
        a, b = simd.load(query, column, LANES), simd.convert(simd.load(row, column, LANES), np.float64)
        due, resting = resting, due + (a * b if metric == COSINE else term(a - b, metric))
    a, b = simd.load_rest(query, whole, LANES), simd.convert(simd.load_rest(row, whole, LANES), np.float64)
    return simd.total(resting + (due + (a * b if metric == COSINE else term(a - b, metric))))


@inline
def _minkowski_key(query: Any, row: Any, p: float) -> float:
    distance = 0.0
    for column in range(len(row)):
        distance = max(distance, abs(query[column] - row[column]))
    if p < math.inf and 0 < distance < math.inf:
        total = 0.0
        for column in range(len(row)):
            total += (abs(query[column] - row[column]) / distance) ** p  # of the largest, so that no power overflows
        distance *= total ** (1 / p)
    return distance * distance * _stretch(p, len(row))


@subkernel
def key_between(query: Float64s, row: Floats, metric: float) -> float:
    if metric > MANHATTAN and metric != EUCLIDEAN:
        return _minkowski_key(query, row, metric)
    if metric == COSINE:
        key = 2 - 2 * _dense_sum(query, row, metric)
        if key >= 1:
            return min(key, 4.0)
        metric = EUCLIDEAN
    return _dense_sum(query, row, metric)


@subkernel
def _sparse_sum(queries: SparseLines, query: int, rows: SparseLines, row: int, metric: float) -> float:
    sums = on_stack(_PARTIAL_SUMS, np.float64)
    simd.clear(sums)
    left, left_end = queries.starts[query], queries.starts[query + 1]
    right, right_end = rows.starts[row], rows.starts[row + 1]
    while left < left_end or right < right_end:
        in_left = right == right_end or (left < left_end and queries.places[left] <= rows.places[right])
        column = queries.places[left] if in_left else rows.places[right]
        in_right = right < right_end and rows.places[right] == column
        a, b = queries.values[left] if in_left else 0.0, rows.values[right] if in_right else 0.0
        sums[column % _PARTIAL_SUMS] += a * b if metric == COSINE else term(a - b, metric)
        left, right = left + in_left, right + in_right
    return simd.total(simd.load(sums, 0, _PARTIAL_SUMS))


@inline
def sparse_key_between(queries: SparseLines, query: int, rows: SparseLines, row: int, metric: float) -> float:
    if metric == COSINE:
        key = 2 - 2 * _sparse_sum(queries, query, rows, row, metric)
        if key >= 1:
            return min(key, 4.0)
        metric = EUCLIDEAN
    return _sparse_sum(queries, query, rows, row, metric)


def normalize(rows: Any) -> None:
    """Scale each row of a dense or CSR float64 matrix to length 1, in place. Rows of zeros stay so."""
    if isinstance(rows, np.ndarray):
        starts: NDArray[np.int64] = np.arange(len(rows) + 1) * rows.shape[1]
        _normalize(rows.reshape(-1), starts)
    else:
        _normalize(rows.data, rows.indptr.astype(np.int64))


@kernel
def _normalize(values: Float64s, starts: Int64s) -> None:
    for row in range(len(starts) - 1):
        cells, largest, squares = values[starts[row] : starts[row + 1]], 0.0, 0.0
        for at in range(len(cells)):
            largest = max(largest, abs(cells[at]))
        if largest > 0:
            for at in range(len(cells)):
                cells[at] /= largest  # so that no square overflows
                squares += cells[at] * cells[at]
            for at in range(len(cells)):
                cells[at] /= math.sqrt(squares)
