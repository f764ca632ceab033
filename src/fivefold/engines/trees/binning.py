"""The binner: each column of X becomes a column of small whole numbers, its codes.

Code 0 is a missing value. The others number a feature's bins in order, or its categories. With no limit on the bins
each distinct value has its own, so that splitting on codes is splitting on exact values.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.simd import lane, load, view
from fivefold.core.spans import ByteMatrix, Bytes, Float64s, Int64s, aligned_zeros
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.byte_codes import MAX_BYTE_CODE, byte_coder, encode_bytes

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
    X: NDArray[np.floating],
    categorical: NDArray[np.bool_],
    weights: NDArray[np.float64] | None,
    max_bins: int | None,
    n_threads: int,
    min_category_rows: int = 1,
    by_row: bool = False,
) -> Binned:
    """Code X. Rows of no weight do not shape the bins; categories with too few rows count as missing.

    Codes are stored by column. With `by_row`, those of one byte come first instead, in rows of whole 4-byte words.
    """
    n_rows, n_features = X.shape
    counted = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
    sample = counted if max_bins is None else _sample(counted, n_rows)
    masses = None if weights is None or max_bins is None or np.ptp(weights[sample]) == 0 else weights[sample]
    n_threads = n_threads if X.size > _CELLS_A_TASK // 4 else 1

    def find_bins(feature: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        if categorical[feature]:
            levels = _common_values(X[counted, feature], min_category_rows)
            return levels, levels
        return number_bins(X[sample, feature], masses, max_bins)

    return coded(X, parallel_map(find_bins, range(n_features), n_threads), categorical, n_threads, by_row)


def coded(
    X: NDArray[np.floating], bins: list[tuple[Any, Any]], categorical: NDArray[np.bool_], n_threads: int, by_row: bool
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
    binned = Binned(codes, starts, strides, spare_starts, shifts, categorical.astype(np.uint8), offsets, low, high)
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


def _sample(rows: slice | NDArray[np.intp], n_rows: int) -> slice | NDArray[np.intp]:
    """One row from each of many equal stretches, at a random place, so that no period in the data is favoured."""
    available = n_rows if isinstance(rows, slice) else len(rows)
    if available <= _SAMPLE_ROWS:
        return rows
    edges = np.arange(_SAMPLE_ROWS + 1) * available // _SAMPLE_ROWS
    chosen = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    return chosen if isinstance(rows, slice) else rows[chosen]


def _common_values(values: NDArray[np.floating], min_rows: int) -> NDArray[np.float64]:
    levels, counts = np.unique(values, return_counts=True)
    return levels[(counts >= min_rows) & ~np.isnan(levels)].astype(np.float64)


def number_bins(
    values: NDArray[np.floating], masses: NDArray[np.float64] | None, max_bins: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The least and the greatest value of each bin."""
    order = None if masses is None else np.argsort(values)
    values = np.sort(values) if order is None else values[order]
    values = values[: np.searchsorted(values, values.dtype.type(np.nan))]
    if not len(values):
        return np.empty(0), np.empty(0)
    ends = np.flatnonzero(np.append(values[1:] != values[:-1], True))
    if max_bins is not None and len(ends) > max_bins:
        cumulative: Any = ends + 1.0 if masses is None else np.cumsum(masses[order])[ends]
        chosen = np.empty(max_bins, np.int64)
        ends = ends[chosen[: _share_out(cumulative, chosen)]]
    return values[np.append(0, ends[:-1] + 1)].astype(np.float64), values[ends].astype(np.float64)


@kernel
def _share_out(cumulative: Float64s, lasts: Int64s) -> int:
    """Group distinct values, given by their cumulative mass, into at most `len(lasts)` bins of about equal mass.

    A value heavier than an even share has a bin to itself, and the rest share the other bins: plain quantiles would
    waste most bins on a column that is mostly zero. Writes each bin's last value; returns the number of bins.
    """
    slack = 1 - 1e-9  # so that rounding in the masses decides nothing
    light_mass, light_bins, before = cumulative[len(cumulative) - 1], len(lasts), 0.0
    heavy = slack * light_mass / light_bins
    for value in range(len(cumulative)):
        if cumulative[value] - before >= heavy:
            light_mass -= cumulative[value] - before
            light_bins -= 1
        before = cumulative[value]
    n_bins, closed, before = 0, 0.0, 0.0
    share = slack * light_mass / max(light_bins, 1)
    for value in range(len(cumulative) - 1):
        here = cumulative[value]
        is_heavy, next_is_heavy = here - before >= heavy, cumulative[value + 1] - here >= heavy
        light_mass -= 0.0 if is_heavy else here - before
        before = here
        if n_bins < len(lasts) - 1 and (is_heavy or here - closed >= (share / 2 if next_is_heavy else share)):
            lasts[n_bins] = value
            n_bins, closed = n_bins + 1, here
            light_bins -= not is_heavy
            share = slack * light_mass / max(light_bins, 1)
    lasts[n_bins] = len(cumulative) - 1
    return n_bins + 1


def _marks(binned: Binned, feature: int) -> NDArray[np.float64]:
    bins = slice(binned.offsets[feature] + 1, binned.offsets[feature + 1])
    low, high = binned.low[bins], binned.high[bins]
    return low if binned.categorical[feature] else cuts_between(high[:-1], low[1:])


def _encode(X: NDArray[np.floating], binned: Binned, n_threads: int) -> None:
    # A feature with no bins keeps the code 0 throughout, even in rows of no weight that have a value.
    narrow = np.flatnonzero((binned.shifts == 0) & (np.diff(binned.offsets) > 1))
    coder = byte_coder(narrow.tolist(), binned.categorical[narrow] != 0, [_marks(binned, f) for f in narrow.tolist()])

    def encode_rows(rows: slice) -> None:
        stride = int(binned.strides[narrow[0]])
        encode_bytes(X[rows], coder, binned.codes, binned.starts[narrow] + rows.start * stride, stride)

    def encode_wide(feature: int) -> None:
        marks, start, shift = _marks(binned, feature), binned.starts[feature], binned.shifts[feature]
        values = X[:, feature].astype(np.float64)
        order = np.argsort(values)  # searching in order is several times faster than at random
        values = values[order]
        below = np.searchsorted(marks, values)
        known = np.append(marks, np.nan)[below] == values if binned.categorical[feature] else values == values
        binned.codes[start : start + (len(X) << shift)].view(f"<u{1 << shift}")[order] = (below + 1) * known

    if len(narrow):
        parallel_map(encode_rows, blocks(len(X), max(256, _CELLS_A_TASK // len(narrow))), n_threads)
    parallel_map(encode_wide, np.flatnonzero(binned.shifts).tolist(), n_threads)


@kernel
def copy_by_row(binned: Binned, by_row: ByteMatrix) -> None:
    """Fill `by_row` from columns. Only the features whose codes fit a byte come out right."""
    for first in range(0, len(by_row), 256):
        for place in range(len(binned.starts)):
            codes = binned.codes[binned.starts[place] :]
            for row in range(first, min(first + 256, len(by_row))):
                by_row[row, place] = codes[row]
