"""The binner: each column of X becomes a column of small whole numbers, its codes.

Code 0 is a missing value. The others number a feature's bins in order, or its categories. With no limit on the bins
each distinct value has its own, so that splitting on codes is splitting on exact values.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.simd import bit_length, lane, load, view, where
from fivefold.core.spans import ByteMatrix, Bytes, Float64s, FloatMatrix, Int64s, UInt32s, aligned_zeros, reinterpret
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.bin_edges import Bins, number_bins
from fivefold.engines.trees.byte_codes import MAX_BYTE_CODE, byte_coder, encode_bytes
from fivefold.engines.trees.rare import Rare, code_rare, find_rare

_SAMPLE_ROWS = 200_000  # enough to place a bin's edges to a few percent of its width
_CELLS_A_TASK = 2**19
_ROW_PADDING = 32  # bytes that may be read past the last row
_BYTES_IN_CACHE = 2**20  # a matrix this small is read as fast by row as by column
_SPARE_BYTES = 2**22  # or a quarter of the matrix, if that is more


class Binned(NamedTuple):
    """A coded matrix."""

    codes: Bytes  # feature f's begin at starts[f], lie strides[f] bytes apart, and take 2**shifts[f] bytes each
    starts: Int64s
    strides: Int64s
    spare_starts: Int64s  # of unused columns of bytes, which take no memory until they are written
    shifts: Int64s
    categorical: Bytes
    offsets: Int64s  # code c of feature f is described at offsets[f] + c in `low` and `high`
    low: Float64s  # the least value in each bin; NaN for code 0
    high: Float64s
    rare: Rare  # such features have no place in `codes`


@inline
def column_of(binned: Binned, feature: int) -> Any:
    """What `code_at` needs to read one feature."""
    return binned.codes[binned.starts[feature] :], binned.strides[feature], (1 << (8 << binned.shifts[feature])) - 1


@inline
def code_at(column: Any, row: int) -> int:
    """Read four bytes and mask them, so that one loop serves codes of every width."""
    codes, stride, mask = column
    return np.int64(lane(view(load(codes, np.int64(row) * stride, 4), np.uint32), 0)) & mask


def cuts_between(below: NDArray[np.float64], above: NDArray[np.float64]) -> NDArray[np.float64]:
    """Thresholds t with below <= t < above: the midpoint, unless rounding or an infinity spoils it."""
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.where((below <= middle) & (middle < above), middle, below)


def bin_matrix(
    X: Any,
    categorical: NDArray[np.bool_],
    weights: NDArray[np.float64] | None,
    max_bins: int | None,
    n_threads: int,
    fewest_rows: int = 1,
    by_row: bool = False,
    with_rare: bool = False,
) -> Binned:
    """Code X, dense or CSR. Rows of no weight do not shape the bins; categories of too few rows count as missing.

    Codes are stored by column. With `by_row`, those of one byte come first instead, in rows of whole 4-byte words.
    """
    n_threads = n_threads if math.prod(X.shape) > _CELLS_A_TASK // 4 else 1
    if with_rare and (found := find_rare(X, categorical, weights, n_threads)):
        is_rare, cells = found
        others = np.flatnonzero(~is_rare)
        in_full = X.take(others, axis=1) if isinstance(X, np.ndarray) else X[:, others]
        binned = bin_matrix(in_full, categorical[others], weights, max_bins, n_threads, fewest_rows, by_row)
        return _joined(binned, *code_rare(is_rare, cells, X.shape[0], weights, max_bins, fewest_rows))
    X = X if isinstance(X, np.ndarray) else X.toarray()
    counted = np.arange(len(X)) if weights is None or weights.all() else np.flatnonzero(weights)
    sample = counted if max_bins is None else _sample(counted)
    masses = None if weights is None or max_bins is None or np.ptp(weights[sample]) == 0 else weights[sample]
    numbers = iter(number_bins(X, sample, np.flatnonzero(~categorical), masses, max_bins, n_threads))

    def levels_of(feature: int) -> Bins:
        levels, counts = np.unique(X[:, feature][counted], return_counts=True)
        common = levels[(counts >= fewest_rows) & ~np.isnan(levels)].astype(np.float64)
        return common, common

    categories = iter(parallel_map(levels_of, np.flatnonzero(categorical).tolist(), n_threads))
    bins = [next(categories if is_category else numbers) for is_category in categorical]
    return coded(X, bins, categorical, n_threads, by_row)


def _joined(others: Binned, rare: Rare, sizes: NDArray[np.int64], edges: NDArray[np.float64]) -> Binned:
    """With the rare features put back among the others."""
    is_rare = rare.usual != 0
    sizes[~is_rare] = np.diff(others.offsets)

    def spread(values: NDArray[Any]) -> NDArray[Any]:
        result = np.zeros(len(is_rare), values.dtype)
        result[~is_rare] = values
        return result

    low, high = both = np.empty((2, sizes.sum()))
    both[:, is_rare.repeat(sizes)], both[:, (~is_rare).repeat(sizes)] = edges, (others.low, others.high)
    by_feature = {name: spread(getattr(others, name)) for name in ("starts", "strides", "shifts", "categorical")}
    return others._replace(offsets=np.append(0, np.cumsum(sizes)), low=low, high=high, rare=rare, **by_feature)


def coded(
    X: NDArray[np.floating], bins: list[Bins], categorical: NDArray[np.bool_], n_threads: int, by_row: bool
) -> Binned:
    """By these bins: for each column, the least and the greatest value of each."""
    sizes = np.array([len(low) for low, _ in bins])
    shifts = (sizes > MAX_BYTE_CODE).astype(np.int64) + (sizes > 2**16 - 1)
    # Features of one kind and about as many codes stand together, so that a block of four wastes little.
    order = np.lexsort((sizes, categorical))
    in_rows = order[(shifts[order] == 0) & (sizes[order] > 0) & by_row]
    codes, starts, strides, spare_starts = _allocate(len(X), shifts, in_rows)
    missing = np.full(1, np.nan)
    low, high = (np.concatenate([part for each in bins for part in (missing, each[side])]) for side in (0, 1))
    offsets = np.append(0, np.cumsum(sizes + 1))
    kinds, no_rare = categorical.astype(np.uint8), Rare.none(len(bins))
    binned = Binned(codes, starts, strides, spare_starts, shifts, kinds, offsets, low, high, no_rare)
    _encode(X, binned, n_threads)
    return binned


def _allocate(n_rows: int, shifts: NDArray[np.int64], in_rows: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
    """The first four fields of `Binned`: rows of the features `in_rows`, then the others' columns, then spare ones."""
    row_bytes, strides = len(in_rows) + -len(in_rows) % 4, 1 << shifts
    n_spare = min(len(in_rows), max(row_bytes // 4, _SPARE_BYTES // n_rows)) * (n_rows * row_bytes > _BYTES_IN_CACHE)
    lengths = np.append(n_rows << shifts, np.full(n_spare, n_rows)) + 3  # `code_at` reads 3 bytes past a column's end
    lengths[in_rows] = 0
    ends = np.cumsum((np.append(n_rows * row_bytes + _ROW_PADDING, lengths) + 63) & -64)
    starts, spare_starts = np.split(ends[:-1], [len(shifts)])
    starts[in_rows], strides[in_rows] = np.arange(len(in_rows)), row_bytes
    return aligned_zeros(int(ends[-1]), np.uint8), starts, strides, spare_starts


def _sample(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """One row from each of many equal stretches, at a random place, so that no period in the data is favoured."""
    if len(rows) <= _SAMPLE_ROWS:
        return rows
    edges = np.arange(_SAMPLE_ROWS + 1) * len(rows) // _SAMPLE_ROWS
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def _encode(X: NDArray[np.floating], binned: Binned, n_threads: int) -> None:
    cuts, offsets = cuts_between(binned.high[:-1], binned.low[1:]), binned.offsets.tolist()

    def marks_of(feature: int) -> NDArray[np.float64]:
        first, stop = offsets[feature] + 1, offsets[feature + 1]
        return binned.low[first:stop] if binned.categorical[feature] else cuts[first : stop - 1]

    # A feature with no bins keeps the code 0 throughout, even in rows of no weight that have a value.
    narrow = np.flatnonzero((binned.shifts == 0) & (np.diff(binned.offsets) > 1))
    coder = byte_coder(narrow.tolist(), binned.categorical[narrow] != 0, [marks_of(f) for f in narrow.tolist()])

    def encode_rows(rows: slice) -> None:
        stride = int(binned.strides[narrow[0]])
        encode_bytes(X[rows], coder, binned.codes, binned.starts[narrow] + rows.start * stride, stride)

    def encode_wide(feature: int) -> None:
        values, keys, codes = np.empty(len(X)), np.empty(len(X), np.int64), np.empty(len(X), np.uint32)
        _read_with_keys(X, feature, values, keys)
        keys.sort()
        _encode_in_order(values, keys, marks_of(feature), bool(binned.categorical[feature]), codes)
        start, shift = binned.starts[feature], binned.shifts[feature]
        binned.codes[start : start + (len(X) << shift)].view(f"<u{1 << shift}")[:] = codes

    if len(narrow):
        parallel_map(encode_rows, blocks(len(X), max(256, _CELLS_A_TASK // len(narrow))), n_threads)
    parallel_map(encode_wide, np.flatnonzero(binned.shifts).tolist(), n_threads)


@kernel
def _read_with_keys(X: FloatMatrix, feature: int, values: Float64s, keys: Int64s) -> None:
    """A key is the value's leading bits and then its row. Sorting those is several times faster than `argsort`."""
    for row in range(len(X)):
        values[row] = X[row, feature]
        bits = reinterpret(values, np.int64)[row]
        keys[row] = (bits ^ (bits >> 63 & 2**63 - 1)) & -(1 << bit_length(len(X))) | row  # negatives run backwards


@kernel
def _encode_in_order(values: Float64s, keys: Int64s, marks: Float64s, categorical: bool, codes: UInt32s) -> None:
    """As `encode_bytes`. The sorted keys nearly sort the values, so a code is seldom more than 1 past the last."""
    below, last = 0, len(marks) - 1
    for index in range(len(keys)):
        row = keys[index] & (1 << bit_length(len(keys))) - 1
        value = values[row]
        below = min(below + (marks[min(below, last)] < value), len(marks))
        if (below and not marks[below - 1] < value) or (below <= last and marks[below] < value):
            below, length = 0, len(marks) + 1
            while length > 1:
                half = length >> 1
                below, length = where(marks[below + half - 1] < value, below + half, below), length - half
        codes[row] = (below + 1) * (marks[min(below, last)] == value if categorical else value == value)


@kernel
def copy_by_row(binned: Binned, by_row: ByteMatrix) -> None:
    """Fill `by_row` from columns. Only the features whose codes fit a byte come out right."""
    for first in range(0, len(by_row), 256):
        for place in range(len(binned.starts)):
            codes = binned.codes[binned.starts[place] :]
            for row in range(first, min(first + 256, len(by_row))):
                by_row[row, place] = codes[row]
