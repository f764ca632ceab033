"""The binner: each column of X becomes a column of small whole numbers, its codes.

Code 0 is a missing value. The others number a feature's bins in order, or its categories. With no limit on the bins
each distinct value has its own, so that splitting on codes is splitting on exact values.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel
from fivefold.core.simd import lane, load, view
from fivefold.core.spans import ByteMatrix, Bytes, Float64s, Int64s
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.byte_codes import MAX_BYTE_CODE, byte_coder, encode_bytes

_SAMPLE_ROWS = 200_000  # enough to place a bin's edges to a few percent of its width
_CELLS_A_TASK = 2**19


class Binned(NamedTuple):
    """A coded matrix, stored by column."""

    codes: Bytes  # feature f's begin at starts[f], and take 2**shifts[f] bytes each
    starts: Int64s
    shifts: Int64s
    categorical: Bytes
    offsets: Int64s  # code c of feature f is described at offsets[f] + c in `low` and `high`
    low: Float64s  # the least value in each bin; NaN for code 0
    high: Float64s


@inline
def column_of(binned: Binned, feature: int) -> Any:
    """What `code_at` needs to read one feature."""
    shift = binned.shifts[feature]
    return binned.codes[binned.starts[feature] :], shift, (1 << (8 << shift)) - 1


@inline
def code_at(column: Any, row: int) -> int:
    """Read four bytes and mask them, so that one loop serves codes of every width."""
    codes, shift, mask = column
    return np.int64(lane(view(load(codes, np.int64(row) << shift, 4), np.uint32), 0)) & mask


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
) -> Binned:
    """Code X. Rows of no weight do not shape the bins; categories with too few rows count as missing."""
    n_rows, n_features = X.shape
    counted = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
    sample = counted if max_bins is None else _sample(counted, n_rows)
    masses = None if weights is None or max_bins is None or np.ptp(weights[sample]) == 0 else weights[sample]
    n_threads = n_threads if X.size > _CELLS_A_TASK // 4 else 1

    def find_bins(feature: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        if categorical[feature]:
            levels = _common_values(X[counted, feature], min_category_rows)
            return levels, levels
        return _number_bins(X[sample, feature], masses, max_bins)

    bins = parallel_map(find_bins, range(n_features), n_threads)
    sizes = np.array([len(low) for low, _ in bins])
    shifts = (sizes > MAX_BYTE_CODE).astype(np.int64) + (sizes > 2**16 - 1)
    ends = np.cumsum(((n_rows << shifts) + 3 + 64) & -64)  # `code_at` reads 3 bytes past a column's end
    missing = np.full(1, np.nan)
    low, high = (np.concatenate([part for each in bins for part in (missing, each[side])]) for side in (0, 1))
    offsets = np.append(0, np.cumsum(sizes + 1))
    binned = Binned(
        np.zeros(ends[-1], np.uint8), np.append(0, ends[:-1]), shifts, categorical.astype(np.uint8), offsets, low, high
    )
    _encode(X, binned, n_threads)
    return binned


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


def _number_bins(
    values: NDArray[np.floating], masses: NDArray[np.float64] | None, max_bins: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The least and the greatest value of each bin."""
    order = None if masses is None else np.argsort(values)
    values = np.sort(values) if order is None else values[order]
    values = values[: np.searchsorted(values, values.dtype.type(np.nan))]
    if not len(values):
        return np.empty(0), np.empty(0)
    ends = np.append(np.flatnonzero(values[1:] != values[:-1]), len(values) - 1)
    if max_bins is not None and len(ends) > max_bins:
        cumulative = ends + 1.0 if masses is None else np.cumsum(masses[order])[ends]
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
        encode_bytes(X[rows], coder, binned.codes, binned.starts[narrow] + rows.start)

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


def copy_by_row(binned: Binned, features: NDArray[np.intp], by_row: NDArray[np.uint8], n_threads: int) -> None:
    """Fill the first columns of `by_row` with the codes of features that fit a byte."""
    pieces = blocks(len(by_row), 2 * _CELLS_A_TASK // (len(features) + 1) + 1)
    parallel_map(lambda rows: _transpose(binned, binned.starts[features] + rows.start, by_row[rows]), pieces, n_threads)


@kernel
def _transpose(binned: Binned, columns: Int64s, by_row: ByteMatrix) -> None:
    for first in range(0, len(by_row), 256):
        for place in range(len(columns)):
            codes = binned.codes[columns[place] :]
            for row in range(first, min(first + 256, len(by_row))):
                by_row[row, place] = codes[row]
